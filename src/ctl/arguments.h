/* The command line, read and explained from the tables of verbs. */
#pragma once

#include "ctl/ctl.h"

/* Gives the verb; or NULL if there is nothing more to do, as after --help. */
int command_line_parse(Ctl *ctl, char **argv, const Verb **verb);
