/* Readers that need no input file. */
#include "formulas.h"
#include "stages.h"

#include <glob.h>
#include <sys/stat.h>

typedef struct {
    Formulas formulas;
    uint64_t done, rows;
} Generator;

static TrancheResult generate_describe(TrancheContext *context) {
    Generator *generator = NEW(context, Generator, 1);
    TrancheColumn number = {"n", TRANCHE_INTEGER};
    *generator = (Generator){formulas_describe(context, "columns", number),
                             .rows = (uint64_t)tranche_get_integer(context, "rows")};
    if (generator->formulas.count == 0)
        tranche_add_column(context, number.name, number.type);
    tranche_set_plan(context, generator);
    return TRANCHE_FINISHED;
}

static TrancheResult generate_init(TrancheContext *context) {
    ((Generator *)tranche_plan(context))->done = resume_number(context);
    return TRANCHE_FINISHED;
}

static TrancheResult generate_run(TrancheContext *context, uint32_t rows) {
    Generator *generator = tranche_plan(context);
    Cell *numbers = NEW(context, Cell, rows = (uint32_t)MIN(rows, generator->rows - generator->done));
    for (uint32_t row = 0; row < rows; row++)
        numbers[row] = (Cell){.integer = (int64_t)(generator->done + row + 1)};
    hand_over(context, numbers, rows);
    tranche_progress(context, generator->done += rows, generator->rows);
    return TRANCHE_FINISHED;
}

static TrancheResult generate_decode(TrancheContext *context) {
    const Formulas *formulas = &((Generator *)tranche_plan(context))->formulas;
    const TrancheBlock *numbers = tranche_work(context);
    tranche_put_block(context, 0, NULL, numbers->rows,
                      formulas_evaluate(context, formulas, numbers) + (formulas->count > 0));
    return TRANCHE_FINISHED;
}

static TrancheResult generate_save(TrancheContext *context) {
    return checkpoint_number(context, ((Generator *)tranche_plan(context))->done);
}

const TrancheStage generate_stage = {
    "generate",
    "1",
    "Make rows from their number n",
    (const TrancheParam[]){{"rows", TRANCHE_INTEGER, TRANCHE_REQUIRED, "How many", .max = INT64_MAX},
                           {"columns", TRANCHE_STRING, TRANCHE_MAP | TRANCHE_EXPRESSION,
                            "COLUMN: EXPRESSION; without them, just n"},
                           {0}},
    STOCK | TRANCHE_STAGE_SEEKS,
    .describe = generate_describe,
    generate_init,
    .run = generate_run,
    .decode = generate_decode,
    .save = generate_save,
};

typedef struct {
    glob_t found;
    size_t next;
} Listing;

static TrancheResult list_describe(TrancheContext *context) {
    tranche_set_plan(context, NEW_ZEROS(context, Listing, 1));
    tranche_add_column(context, "path", TRANCHE_STRING);
    tranche_add_column(context, "name", TRANCHE_STRING);
    tranche_add_column(context, "size", TRANCHE_INTEGER);
    tranche_add_column(context, "modified", TRANCHE_TIMESTAMP);
    return TRANCHE_FINISHED;
}

static TrancheResult list_init(TrancheContext *context) {
    Listing *listing = tranche_plan(context);
    const char *path = tranche_get_string(context, "path");
    g_autoptr(GString) pattern = g_string_new(NULL);
    bool folder = g_file_test(path, G_FILE_TEST_IS_DIR), exists = g_file_test(path, G_FILE_TEST_EXISTS);
    for (const char *at = path; *at; at++)
        g_string_append_printf(pattern, exists && strchr("\\*?[{", *at) ? "\\%c" : "%c", *at);
    g_string_append(pattern, !folder ? "" : g_str_has_suffix(path, "/") ? "*" : "/*");
    int status = glob(pattern->str, GLOB_ERR | GLOB_BRACE, NULL, &listing->found);
    if (status == GLOB_NOMATCH && !strpbrk(pattern->str, "*?[{"))
        return REFUSE(context, "cannot list %s: %s", path, g_strerror(ENOENT));
    return status == 0 || status == GLOB_NOMATCH
               ? TRANCHE_FINISHED
               : FAIL(context, "cannot list %s: %s", path, g_strerror(errno));
}

static TrancheResult list_read(TrancheContext *context) {
    Listing *listing = tranche_plan(context);
    struct stat status;
    while (listing->next < listing->found.gl_pathc) {
        const char *path = listing->found.gl_pathv[listing->next++];
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        tranche_progress(context, listing->next, listing->found.gl_pathc);
        g_autofree char *shown = g_utf8_make_valid(path, -1);
        if (!streq(shown, path))
            return REFUSE(context, "the name of %s is not UTF-8", shown);
        tranche_set_text(context, 0, path);
        tranche_set_text(context, 1, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
        tranche_set_integer(context, 2, status.st_size);
        tranche_set_integer(context, 3,
                            status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000);
        break;
    }
    return TRANCHE_FINISHED;
}

static void list_stop(TrancheContext *context) {
    globfree(&((Listing *)tranche_plan(context))->found);
}

const TrancheStage list_files_stage = {
    "list-files",
    "1",
    "Give a row for each file, with its path, name, size and time",
    (const TrancheParam[]){
        {"path", TRANCHE_PATH, TRANCHE_REQUIRED | TRANCHE_PATTERN, "A folder, or a pattern"}, {0}},
    STOCK,
    .describe = list_describe,
    list_init,
    .stop = list_stop,
    .read = list_read,
};
