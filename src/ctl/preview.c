#include "ctl/preview.h"

#include "common/text.h"
#include "ctl/json.h"
#include "ctl/table.h"

/* Every cell is text or null, so that no reader of JSON rounds a number. */
static json_t *preview_json(Record answer) {
    json_t *columns = json_array(), *rows = json_array(), *rejected = json_array(), *row = NULL;
    RECORD_FOREACH(name, answer, "heading")
        json_array_append_new(columns,
                              json_pack("{ss?ss}", "name", name, "type",
                                        record_get(record_section(answer, "heading", name), "type")));
    for (const char *field = NULL; (field = record_next_field(answer, field));) {
        if (!field_value(field, "cell") && !field_value(field, "null"))
            continue;
        if (!row || json_array_size(row) == json_array_size(columns))
            json_array_append_new(rows, row = json_array());
        json_array_append_new(row, json_string(field_value(field, "cell")) ?: json_null());
    }
    RECORD_FOREACH(text, answer, "rejected")
        json_array_append_new(rejected, json_string(text));
    return json_pack("{sososo}", "columns", columns, "rows", rows, "rejected", rejected);
}

static void rows_print(json_t *columns, json_t *rows) {
    g_autoptr(GPtrArray) headings = g_ptr_array_new_null_terminated(8, g_free, true);
    size_t i, j;
    json_t *column, *row, *cell;
    json_array_foreach(columns, i, column) {
        g_autofree char *name = text_display(json_text(column, "name"), 80);
        g_ptr_array_add(
            headings,
            g_strconcat(text_in_list(json_text(column, "type"), "integer|decimal|float") ? ">" : "~", name,
                        NULL));
    }
    g_autoptr(Table) table = table_new((const char *const *)headings->pdata);
    json_array_foreach(columns, i, column)
        table_cell(table, "(%s)", json_text(column, "type"));
    json_array_foreach(rows, i, row)
        json_array_foreach(row, j, cell)
            table_cell(table, "%s", json_string_value(cell) ?: "NULL");
    table_print(table);
}

void preview_print(const Ctl *ctl, Record answer) {
    g_autoptr(json_t) preview = preview_json(answer);
    if (ctl->json) {
        json_print(preview);
        return;
    }
    rows_print(json_object_get(preview, "columns"), json_object_get(preview, "rows"));
    fflush(stdout);
    RECORD_FOREACH(text, answer, "rejected")
        fprintf(stderr, "Rejected: %s\n", text);
}
