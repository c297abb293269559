/* The parts that the views of batches, jobs and triggers share. */
#pragma once

#include "ctl/json.h"

/* Calls a method of the queue that gives an array of structs, and names their members. With --json it also
 * prints the list. */
int list_named(Ctl *ctl, const char *member, const char *const *keys, json_t **list);
int list_asked(Ctl *ctl, const Question *question, const char *const *keys, json_t **list);
char *json_join(json_t *texts, const char *separator);

void print_pairs(const char *label, json_t *pairs);
/* A description's command line, parameters and options. */
void print_request(json_t *described);
/* A table of declared parameters or settings. */
void print_declared(const char *heading, json_t *params);
