/* The engine's copy of what is known of each step. Changes gather, and are stored together by a flush. */
#pragma once

#include "common/fault.h"
#include "common/steps.h"

/* Sends an "ask", and gives its reply once that is durable. The reply lasts until the next call. */
typedef Record Asker(const char *op, Record fields);

typedef struct Ledger Ledger;

typedef struct {
    char *key;
    GString *fields;
    bool changed;
} Entry;

Ledger *ledger_new(Asker *ask, bool resume);
void ledger_free(Ledger *ledger);

/* NULL if there is none. */
Entry *ledger_find(Ledger *ledger, const char *key);
/* Creates it if need be, and marks it as changed. */
Entry *ledger_edit(Ledger *ledger, const char *key);
/* Every entry whose key starts with this. */
void ledger_forget(Ledger *ledger, const char *prefix);
bool ledger_has_finished_within(Ledger *ledger, const char *key);

/* Long lists that belong to a step, as a record of "value" fields. */
void ledger_put_list(Ledger *ledger, const char *key, Record values);
GString *ledger_get_list(Ledger *ledger, const char *key);

/* `state` is "expect" and "put" fields that go with it. Gives 0, or 1 for a conflict, when nothing is stored.
 */
int ledger_flush(Ledger *ledger, Record state, Fault *fault);

/* These take NULL for an entry. Names start with a dot. */
const char *entry_get(const Entry *entry, const char *name);
int64_t entry_number(const Entry *entry, const char *name);
/* Replaces all fields of that name; NULL just removes them. */
void entry_set(Entry *entry, const char *name, const char *value);
void entry_set_number(Entry *entry, const char *name, int64_t value);
