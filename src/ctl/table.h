/* Aligned tables and labelled lines, in colour on a terminal. All text is made safe to show here. */
#pragma once

#include "common/base.h"

typedef struct libscols_table Table;

/* A heading that starts with ">" is aligned right, and one that starts with "~" is cut to fit a terminal. */
Table *table_new(const char *const *headings);
#define TABLE(...) table_new((const char *[]){__VA_ARGS__, NULL})
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Fills the next cell, and starts a row where one is needed. */
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A cell coloured by what it says: a status, or the state of a queue or a plugin. */
void table_state(Table *table, const char *state);
/* Prints the rows and drops them. The headings are printed once. */
void table_print(Table *table);

/* "● TITLE", with the dot in the colour of the state. */
void print_title(const char *state, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* "   Label: text". An empty label continues the one before. */
void print_field(const char *label, const char *format, ...) G_GNUC_PRINTF(2, 3);
void print_state(const char *label, const char *state, const char *detail);
