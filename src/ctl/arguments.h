/* The command line, read and explained from the tables of verbs. */
#pragma once

#include "ctl/ctl.h"

/* Gives the verb; or NULL if there is nothing more to do, as after --help. */
int command_line_parse(Ctl *ctl, char **argv, const Verb **verb);

/* What may come after the first words of a command line. */
typedef struct {
    const Verb *verb;
    const TrancheParam *flag; /* that still lacks its value */
    GPtrArray *verbs, *flags; /* the next words of verbs' names; options with their dashes */
} Outlook;

/* Whether those words make sense. */
bool command_line_survey(Ctl *ctl, char **argv, Outlook *outlook);
