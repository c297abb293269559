#include "ctl/table.h"

#include "common/text.h"

#include <libsmartcols.h>
#include <locale.h>

#define RESET "\033[0m"

static bool use_colour(void) {
    return isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") && !streq(getenv("TERM"), "dumb");
}

static const char *colour_of(const char *state) {
    static const char *const colours[][2] = {
        {"finished|active|loaded", "\033[32m"},
        {"running", "\033[1;32m"},
        {"finished-with-warnings|held|awaiting-approval|aborted|paused|skipped|disabled|starting",
         "\033[33m"},
        {"functional-error|technical-error|interrupted|broken|failing", "\033[1;31m"},
    };
    for (size_t i = 0; use_colour() && i < G_N_ELEMENTS(colours); i++)
        if (text_in_list(state, colours[i][0]))
            return colours[i][1];
    return NULL;
}

Table *table_new(const char *const *headings) {
    /* Widths are counted in UTF-8, which is what the queue sends. */
    setlocale(LC_CTYPE, "C.UTF-8");
    Table *table = scols_new_table();
    scols_table_enable_colors(table, use_colour());
    /* The cells are escaped already. */
    scols_table_enable_noencoding(table, true);
    for (; *headings; headings++) {
        int flags = **headings == '>' ? SCOLS_FL_RIGHT : **headings == '~' ? SCOLS_FL_TRUNC : 0;
        scols_table_new_column(table, *headings + (flags != 0), 0, flags);
    }
    return table;
}

void table_free(Table *table) {
    scols_unref_table(table);
}

static struct libscols_cell *next_cell(Table *table) {
    static struct libscols_line *line;
    static size_t column;
    if (scols_table_is_empty(table) || column == scols_table_get_ncols(table)) {
        line = scols_table_new_line(table, NULL);
        column = 0;
    }
    return scols_line_get_cell(line, column++);
}

static char *shown(const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_display(text, SIZE_MAX);
}

void table_cell(Table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    scols_cell_refer_data(next_cell(table), shown(format, arguments));
    va_end(arguments);
}

void table_state(Table *table, const char *state) {
    struct libscols_cell *cell = next_cell(table);
    scols_cell_set_data(cell, state);
    scols_cell_set_color(cell, colour_of(state));
}

void table_print(Table *table) {
    if (scols_table_is_empty(table))
        return;
    scols_print_table(table);
    scols_table_remove_lines(table);
    scols_table_enable_noheadings(table, true);
}

static void print_coloured(const char *state, const char *text) {
    const char *colour = colour_of(state);
    printf("%s%s%s", colour ?: "", text, colour ? RESET : "");
}

void print_title(const char *state, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = shown(format, arguments);
    va_end(arguments);
    print_coloured(state, "●");
    printf(" %s\n", text);
}

void print_field(const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = shown(format, arguments);
    va_end(arguments);
    printf("%12s%c %s\n", label, *label ? ':' : ' ', text);
}

void print_state(const char *label, const char *state, const char *detail) {
    g_autofree char *text = text_display(detail, SIZE_MAX);
    printf("%12s: ", label);
    print_coloured(state, state);
    printf(*text ? " (%s)\n" : "%s\n", text);
}
