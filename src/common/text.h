/* Users' bytes, made safe to show. */
#pragma once

#include "common/record.h"

/* Whether sd-bus takes it as a string: UTF-8 without noncharacters. */
bool text_is_valid(const char *text);
/* Valid text, with "\xNN" for stray bytes and control characters, cut with "..." after `max` bytes. */
char *text_display(const char *text, size_t max);
/* Appends a word, after a space if need be, quoted as a shell would need it. */
void text_append_word(GString *line, const char *word);
/* [A-Za-z_][A-Za-z0-9_]* and any `also` after the first, up to NAME_BYTES_MAX. */
bool text_is_name(const char *text, const char *also);
/* Equal but for letter case, "-" and "_". */
bool text_same_name(const char *a, const char *b);
/* Whether a word is among those in "a|b|c". */
bool text_in_list(const char *word, const char *list);

/* Finds the known name that a mistyped one was most likely meant to be. */
typedef struct {
    const char *typed;
    size_t distance;
    char text[96]; /* "; did you mean NAME?", or "" */
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *known);
