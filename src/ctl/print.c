#include "ctl/print.h"

#include "common/text.h"
#include "ctl/table.h"

int list_named(Ctl *ctl, const char *member, const char *const *keys, json_t **list) {
    return list_asked(ctl, ASK_QUEUE(member, .repeatable = true), keys, list);
}

int list_asked(Ctl *ctl, const Question *question, const char *const *keys, json_t **list) {
    g_autoptr(json_t) rows = NULL;
    if (json_call(ctl, question, &rows) < 0)
        return -EINVAL;
    size_t index;
    json_t *row;
    *list = json_array();
    json_array_foreach(rows, index, row)
        json_array_append_new(*list, json_name_items(row, keys));
    if (ctl->json)
        json_print(*list);
    return 0;
}

char *json_join(json_t *texts, const char *separator) {
    GString *joined = g_string_new(NULL);
    size_t index;
    json_t *text;
    json_array_foreach(texts, index, text)
        g_string_append(g_string_append(joined, index ? separator : ""), json_string_value(text));
    return g_string_free(joined, false);
}

void print_declared(const char *heading, json_t *params) {
    g_autoptr(Table) table = TABLE(heading, "TYPE", "DEFAULT", "DESCRIPTION");
    size_t index;
    json_t *param;
    json_array_foreach(params, index, param) {
        g_autofree char *choices = json_join(json_object_get(param, "choices"), "|");
        table_cell(table, "%s", json_text(param, "name"));
        table_cell(table, "%s%s", *choices ? choices : json_text(param, "type"),
                   json_is_true(json_object_get(param, "list")) ? "..." : "");
        table_cell(table, "%s",
                   json_is_true(json_object_get(param, "required")) ? "(required)"
                                                                    : json_text(param, "default"));
        table_cell(table, "%s", json_text(param, "description"));
    }
    if (json_array_size(params) > 0)
        putchar('\n');
    table_print(table);
}

void print_pairs(const char *label, json_t *pairs) {
    const char *key;
    json_t *value, *item;
    size_t index;
    json_object_foreach(pairs, key, value) {
        g_autoptr(json_t) items = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
        json_array_foreach(items, index, item) {
            print_field(label, "%s=%s", key, json_string_value(item));
            label = "";
        }
    }
}

static void print_command(json_t *argv) {
    g_autoptr(GString) line = g_string_new(NULL);
    size_t index;
    json_t *word;
    json_array_foreach(argv, index, word)
        text_append_word(line, json_string_value(word));
    if (argv)
        print_field("Command", "%s", line->str);
}

void print_request(json_t *described) {
    print_command(json_object_get(described, "argv"));
    print_pairs("Parameters", json_object_get(described, "params"));
    print_pairs("Options", json_object_get(described, "options"));
}
