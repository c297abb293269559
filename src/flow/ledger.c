#include "flow/ledger.h"

struct Ledger {
    Asker *ask;
    GTree *entries;
    GPtrArray *changed; /* keys */
    GString *forgotten; /* "forget" fields */
};

static void entry_free(void *data) {
    Entry *entry = data;
    g_free(entry->key);
    record_free(entry->fields);
    g_free(entry);
}

static int compare_keys(const void *a, const void *b, void *unused) {
    return strcmp(a, b);
}

static Entry *entry_add(Ledger *ledger, const char *key, Record fields) {
    Entry *entry = g_memdup2(&(Entry){g_strdup(key), .fields = record_copy(fields)}, sizeof(Entry));
    g_tree_replace(ledger->entries, entry->key, entry);
    return entry;
}

Ledger *ledger_new(Asker *ask, bool resume) {
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){ask, g_tree_new_full(compare_keys, NULL, NULL, entry_free),
                       g_ptr_array_new_with_free_func(g_free), g_string_new(NULL)};
    g_autoptr(GString) after = g_string_new(NULL);
    while (resume) {
        Record page = ask("load", record_of(after));
        RECORD_FOREACH(key, page, "step") {
            entry_add(ledger, key, step_fields(page, key));
            record_put(g_string_truncate(after, 0), "after", key);
        }
        resume = record_flag(page, "more");
    }
    return ledger;
}

void ledger_free(Ledger *ledger) {
    g_tree_unref(ledger->entries);
    g_ptr_array_unref(ledger->changed);
    record_free(ledger->forgotten);
    g_free(ledger);
}

Entry *ledger_find(Ledger *ledger, const char *key) {
    return g_tree_lookup(ledger->entries, key);
}

Entry *ledger_edit(Ledger *ledger, const char *key) {
    Entry *entry = ledger_find(ledger, key) ?: entry_add(ledger, key, (Record){0});
    if (!entry->changed)
        g_ptr_array_add(ledger->changed, g_strdup(key));
    entry->changed = true;
    return entry;
}

/* The entry at a node, if its key has this prefix. */
static Entry *entry_within(GTreeNode *node, const char *prefix) {
    return node && g_str_has_prefix(g_tree_node_key(node), prefix) ? g_tree_node_value(node) : NULL;
}

void ledger_forget(Ledger *ledger, const char *prefix) {
    bool any = false;
    for (Entry *entry; (entry = entry_within(g_tree_lower_bound(ledger->entries, prefix), prefix));
         any = true)
        g_tree_remove(ledger->entries, entry->key);
    if (any)
        record_put(ledger->forgotten, "forget", prefix);
}

bool ledger_has_finished_within(Ledger *ledger, const char *key) {
    const Entry *entry;
    for (GTreeNode *node = g_tree_upper_bound(ledger->entries, key); (entry = entry_within(node, key));
         node = g_tree_node_next(node))
        if (g_str_has_prefix(entry_get(entry, ".status") ?: "", "finished"))
            return true;
    return false;
}

void ledger_put_list(Ledger *ledger, const char *key, Record values) {
    g_autofree char *prefix = g_strconcat(key, "+", NULL);
    ledger_forget(ledger, prefix);
    Entry *part = NULL;
    unsigned count = 0;
    RECORD_FOREACH(value, values, "value") {
        if (!part || part->fields->len > STEPS_PART_BYTES / 2) {
            g_autofree char *own = g_strdup_printf("%s%05x", prefix, count++);
            part = ledger_edit(ledger, own);
        }
        record_put(part->fields, ".value", value);
    }
}

GString *ledger_get_list(Ledger *ledger, const char *key) {
    g_autofree char *prefix = g_strconcat(key, "+", NULL);
    GString *values = g_string_new(NULL);
    const Entry *part;
    for (GTreeNode *node = g_tree_lower_bound(ledger->entries, prefix); (part = entry_within(node, prefix));
         node = g_tree_node_next(node))
        RECORD_FOREACH(value, record_of(part->fields), ".value")
            record_put(values, "value", value);
    return values;
}

int ledger_flush(Ledger *ledger, Record state, Fault *fault) {
    if (ledger->changed->len == 0 && ledger->forgotten->len == 0 && state.size == 0)
        return 0;
    /* What is forgotten goes first: any entry that is still here was made after that. */
    g_autoptr(GString) part = record_copy(record_of(ledger->forgotten));
    for (unsigned i = 0; i <= ledger->changed->len; i++) {
        bool last = i == ledger->changed->len;
        const Entry *entry = last ? NULL : ledger_find(ledger, ledger->changed->pdata[i]);
        if (last)
            record_append(part, state);
        if (last || part->len > STEPS_PART_BYTES) {
            Record reply = ledger->ask("save", record_of(part));
            if (record_get(reply, "refused") || record_flag(reply, "conflict"))
                return record_get(reply, "refused") ? fault_failed(fault, "%s", record_get(reply, "refused"))
                                                    : 1;
            g_string_truncate(part, 0);
        }
        if (entry) {
            record_put(part, "step", entry->key);
            record_append(part, record_of(entry->fields));
        }
    }
    POINTERS_FOREACH(const char, key, ledger->changed) {
        Entry *entry = ledger_find(ledger, key);
        if (entry)
            entry->changed = false;
    }
    g_ptr_array_set_size(ledger->changed, 0);
    g_string_truncate(ledger->forgotten, 0);
    return 0;
}

const char *entry_get(const Entry *entry, const char *name) {
    return entry ? record_get(record_of(entry->fields), name) : NULL;
}

int64_t entry_number(const Entry *entry, const char *name) {
    return entry ? record_number(record_of(entry->fields), name, 0) : 0;
}

void entry_set(Entry *entry, const char *name, const char *value) {
    record_remove(entry->fields, name);
    record_put(entry->fields, name, value);
}

void entry_set_number(Entry *entry, const char *name, int64_t value) {
    record_remove(entry->fields, name);
    record_put_number(entry->fields, name, value);
}
