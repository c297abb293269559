/* Stages: the part of the plugin interface that is for pipelines. See tranche-stage(3).
 *
 * There are two levels. A stage may take and give a row at a time, most easily as a reader, a processor or a
 * writer; or it may work on whole blocks of columns. Both see the same cells.
 *
 * The rules at the top of plugin.h hold here too. So do its getters, its log and tranche_result(). */
#ifndef TRANCHE_STAGE_H
#define TRANCHE_STAGE_H

#include <tranche/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TRANCHE_VALUE = 0,
    TRANCHE_NULL = 1,
    TRANCHE_BAD = 2 /* the text says why. Giving such a cell rejects its row */
};

/* While a job is being checked: the type of a column that is not known yet. */
#define TRANCHE_UNKNOWN 255
/* In a string's scale: the text is a JSON value other than a string. */
#define TRANCHE_JSON 1
/* So many bytes after a cell's text can be read. Memory from tranche_alloc() has them. */
#define TRANCHE_PADDING 64

/* One value, of its column's type. A cell points to other memory exactly if its size is not 0, and that
 * memory lasts as long as its block.
 *
 *   string, bytes   text and size, with no NUL at the end
 *   integer         integer; so are a boolean, a date (days since 1970) and a timestamp (microseconds, UTC)
 *   decimal         integer / 10^scale; or, if that does not fit, its digits as text
 *   float           real */
typedef struct TrancheCell {
    __extension__ union {
        int64_t integer;
        double real;
        const char *text;
    };
    uint32_t size;
    uint16_t scale;
    uint16_t mark;
} TrancheCell;

/* columns[column][row]. With TRANCHE_STAGE_SPARSE, a column that the stage did not ask for may be NULL. */
typedef struct TrancheBlock {
    uint32_t rows;
    uint32_t width;
    const TrancheCell *const *columns;
} TrancheBlock;

typedef struct TrancheColumn {
    const char *name;
    TrancheType type;
} TrancheColumn;

/* Where a row came from. `file` and `header` must last until stop, and `raw` as long as the block. */
typedef struct TranchePlace {
    const char *file;
    const char *header; /* what must stand above the raw text, for it to be read again */
    uint64_t line;
    TrancheCell raw;
} TranchePlace;

/* How values are spelt in text. All zeros is the plain spelling. */
typedef struct TrancheSpelling {
    const char *decimal;     /* "." or "," */
    const char *date_format; /* as for strptime(3), or like DD/MM/YYYY */
    const char *timezone;    /* of times that name none */
} TrancheSpelling;

enum {
    TRANCHE_INPUT = 0,
    TRANCHE_OUTPUT = 1,
    TRANCHE_TABLE = 2 /* an input that has all its rows before any other input gets one */
};

/* Inputs and outputs are each numbered from 0. The first input is wired by "from", and any other by the
 * setting of its name. All outputs have the same columns. Every stage also has the output "error". */
typedef struct TranchePort {
    const char *name;
    uint32_t kind;
    uint32_t min_rows, max_rows; /* of an input; a max_rows of 0 is no limit */
} TranchePort;

/* A stage's flags. It can also have TRANCHE_JOB_REPEATABLE: after a cut-off, it is safe to go back to the
 * last checkpoint unasked. */
enum {
    TRANCHE_STAGE_PARALLEL = 1 << 4,        /* any number of copies may work side by side, in any order */
    TRANCHE_STAGE_ONE_COPY = 1 << 5,        /* it refuses "copies" */
    TRANCHE_STAGE_SPARSE = 1 << 6,          /* it reads only the columns that it looked up in describe */
    TRANCHE_STAGE_HOLDS = 1 << 7,           /* it gives rows only from run */
    TRANCHE_STAGE_REMEMBERS = 1 << 8,       /* it cannot save what it has seen, so a resume shows it again */
    TRANCHE_STAGE_SEEKS = 1 << 9,           /* a reader that goes on from tranche_resume_data() */
    TRANCHE_STAGE_NEVER_REJECTS = 1 << 10,  /* so rows need not carry their place to it */
    TRANCHE_STAGE_ALL_OR_NOTHING = 1 << 11, /* a receive that fails has done nothing: find the bad rows */
    TRANCHE_STAGE_GIVES_OUTPUTS = 1 << 12,  /* it calls tranche_output() */
    TRANCHE_STAGE_MAY_END = 1 << 13,        /* it is of use even if nothing reads its rows */
    TRANCHE_STAGE_REMOTE = 1 << 14          /* each block costs a round trip, so blocks should be large */
};

/* Every call may be NULL. Unless stated otherwise, a copy gets its calls one at a time and its rows in order,
 * though not always in the same thread. */
typedef struct TrancheStage {
    const char *name;
    const char *version;
    const char *description;
    const TrancheParam *settings;
    uint32_t flags;
    /* Ends with a NULL name. Without it, a stage has "in" unless it only gives rows, and "out" unless it has
     * write. */
    const TranchePort *ports;

    /* Declares the output's columns, and changes nothing. Without it they are those of the input. */
    TrancheResult (*describe)(TrancheContext *context);
    /* For each copy. */
    TrancheResult (*init)(TrancheContext *context);
    /* Instead of stop and init, between the turns of a loop and after an abort. */
    TrancheResult (*reset)(TrancheContext *context);
    /* Its pipeline, or a try or a loop around that, has failed. */
    void (*abort)(TrancheContext *context);
    /* If init was called. */
    void (*stop)(TrancheContext *context);

    /* The easy forms, for one row. TRANCHE_FUNCTIONAL_ERROR rejects that row. */
    TrancheResult (*read)(TrancheContext *context);    /* sets cells; at the end it sets none */
    TrancheResult (*process)(TrancheContext *context); /* reads and sets cells */
    TrancheResult (*write)(TrancheContext *context);

    /* Rows have come to an input. */
    TrancheResult (*receive)(TrancheContext *context, uint32_t port, const TrancheBlock *block);
    /* Once all inputs have ended, again and again until it gives no rows. It gives at most `rows`. */
    TrancheResult (*run)(TrancheContext *context, uint32_t rows);
    /* Before receive, and beside any other call: the share of the work that needs no order. */
    TrancheResult (*prepare)(TrancheContext *context, uint32_t port, const TrancheBlock *block);
    /* After a run that called tranche_took(), and beside any other call: gives those rows. */
    TrancheResult (*decode)(TrancheContext *context);
    /* Says where a row of a reader's last block stands. */
    void (*locate)(TrancheContext *context, uint32_t row, TranchePlace *place);

    /* At a checkpoint: makes its work durable, and calls tranche_checkpoint() with what it needs to go on. */
    TrancheResult (*save)(TrancheContext *context);
    /* Once the checkpoint is stored: commits its rows together with `token`. See tranche_committed(). */
    TrancheResult (*commit)(TrancheContext *context, const char *token);
    /* After the last commit: makes the result visible. After a crash it is called again, with no describe or
     * init, so it may use only its settings and tranche_resume_data(). */
    TrancheResult (*publish)(TrancheContext *context);
} TrancheStage;

#define TRANCHE_STAGES(list)                                                                                 \
    .stage_size = sizeof(TrancheStage), .port_size = sizeof(TranchePort), .stages = (list)

typedef struct TrancheExpression TrancheExpression;
typedef struct TrancheConverter TrancheConverter;

/* The host's side. Plugins use the functions after it. */
typedef struct TrancheStageHost {
    uint32_t size;
    void (*problem)(TrancheContext *, const char *format, va_list arguments);
    int64_t (*number)(TrancheContext *, const char *name);
    void **(*pointer)(TrancheContext *, char which);
    void *(*alloc)(TrancheContext *, size_t size);
    const TrancheColumn *(*columns)(TrancheContext *, uint32_t port, uint32_t *count);
    int32_t (*find_column)(TrancheContext *, uint32_t port, const char *name, int32_t needed);
    int32_t (*same_name)(const char *a, const char *b);
    void (*keep_column)(TrancheContext *, int32_t column, const char *name);
    int32_t (*add_column)(TrancheContext *, const char *name, TrancheType type, int32_t port, int32_t column);
    int32_t (*wanted)(TrancheContext *, int32_t added);
    int32_t (*column_type)(TrancheContext *, const char *name);
    TrancheExpression *(*compile)(TrancheContext *, const char *text, int32_t condition,
                                  const TrancheColumn *columns, uint32_t count, TrancheType *type);
    const TrancheCell *(*evaluate)(TrancheContext *, const TrancheExpression *, const TrancheBlock *);
    const TrancheCell *(*bound)(TrancheContext *, uint32_t index, TrancheType *type);
    TrancheConverter *(*converter)(TrancheContext *, TrancheType from, TrancheType to,
                                   const TrancheSpelling *);
    void (*convert)(TrancheContext *, const TrancheConverter *, const TrancheCell *in, TrancheCell *out,
                    uint32_t count);
    int32_t (*compare)(TrancheType type, const TrancheCell *a, const TrancheCell *b);
    TrancheCell (*add)(TrancheContext *, TrancheType type, TrancheCell a, TrancheCell b);
    void (*put_block)(TrancheContext *, uint32_t port, const uint32_t *rows, uint32_t count,
                      const TrancheCell *const *added);
    void (*reject)(TrancheContext *, uint32_t row, const char *format, va_list arguments);
    void (*took)(TrancheContext *, uint32_t records);
    void (*enough)(TrancheContext *, uint32_t rows);
    const TrancheCell *(*pack)(TrancheContext *, uint32_t port, const TrancheBlock *);
    const TrancheBlock *(*unpack)(TrancheContext *, uint32_t port, const TrancheCell *packed, uint32_t count);
    int32_t (*get_row)(TrancheContext *);
    TrancheCell (*get_cell)(TrancheContext *, int32_t column);
    const char *(*get_text)(TrancheContext *, int32_t column);
    void (*set_cell)(TrancheContext *, int32_t added, TrancheCell cell);
    void (*set_text)(TrancheContext *, int32_t added, const char *text);
    void (*put_row)(TrancheContext *, int32_t port);
} TrancheStageHost;

#define TRANCHE_ROWS(context) (TRANCHE_HOST(context)->stages)

/* Settings. Those with TRANCHE_MAP are read with these two. */

static inline const char *tranche_get_key(TrancheContext *context, const char *name, uint32_t index) {
    return tranche_get_item(context, name, 2 * index);
}

static inline const char *tranche_get_value(TrancheContext *context, const char *name, uint32_t index) {
    return tranche_get_item(context, name, 2 * index + 1);
}

/* The value of the placeholder $index in a setting with TRANCHE_SQL, from 1; NULL past the last. */
static inline const TrancheCell *tranche_bound(TrancheContext *context, uint32_t index, TrancheType *type) {
    return TRANCHE_ROWS(context)->bound(context, index, type);
}

/* "FILE:LINE" of the stage in its job. */
static inline const char *tranche_location(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "location");
}

/* Letters and digits that name this stage of this step of this batch, the same in every attempt. NULL if the
 * run cannot be resumed. */
static inline const char *tranche_run_name(TrancheContext *context) {
    return TRANCHE_HOST(context)->fact(context, "run");
}

/* Which copy this is, from 0. */
static inline uint32_t tranche_copy(TrancheContext *context) {
    return (uint32_t)TRANCHE_ROWS(context)->number(context, "copy");
}

/* How many bytes it may hold before it spills, unless its settings say otherwise. */
static inline size_t tranche_memory(TrancheContext *context) {
    return (size_t)TRANCHE_ROWS(context)->number(context, "memory");
}

/* Memory. From describe and init it lasts until the run ends, and from other calls as long as the block. It
 * is not cleared. */
static inline void *tranche_alloc(TrancheContext *context, size_t size) {
    return TRANCHE_ROWS(context)->alloc(context, size);
}

/* What describe has worked out, for all copies. Each copy has its own tranche_data() too. */
static inline void tranche_set_plan(TrancheContext *context, void *plan) {
    *TRANCHE_ROWS(context)->pointer(context, 'p') = plan;
}

static inline void *tranche_plan(TrancheContext *context) {
    return *TRANCHE_ROWS(context)->pointer(context, 'p');
}

/* What prepare hands to receive, and run to decode and locate. */
static inline void tranche_set_work(TrancheContext *context, void *work) {
    *TRANCHE_ROWS(context)->pointer(context, 'w') = work;
}

static inline void *tranche_work(TrancheContext *context) {
    return *TRANCHE_ROWS(context)->pointer(context, 'w');
}

/* For describe. A call that fails has reported its own problem, so describe may just go on. */

/* Reports a mistake at the line of the setting that was read last. */
TRANCHE_PRINTF(2) static inline void tranche_problem(TrancheContext *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    TRANCHE_ROWS(context)->problem(context, format, arguments);
    va_end(arguments);
}

/* Whether the job is only being checked, so that its files need not exist yet. */
static inline int32_t tranche_checking(TrancheContext *context) {
    return (int32_t)TRANCHE_ROWS(context)->number(context, "checking");
}

/* While checking: the output may have more columns than were declared. */
static inline void tranche_more_columns(TrancheContext *context) {
    TRANCHE_HOST(context)->note(context, "open", "true");
}

/* While checking: whether an input may have more columns than are known. */
static inline int32_t tranche_has_more_columns(TrancheContext *context, uint32_t port) {
    return (int32_t)(TRANCHE_ROWS(context)->number(context, "open") >> port & 1);
}

/* Text that changes when the input does, such as a file's size and time. A resume compares it. */
static inline void tranche_fingerprint(TrancheContext *context, const char *text) {
    TRANCHE_HOST(context)->note(context, "fingerprint", text);
}

/* For a reader whose settings decide whether it has TRANCHE_STAGE_SEEKS: now it has. */
static inline void tranche_seeks(TrancheContext *context) {
    TRANCHE_HOST(context)->note(context, "seeks", "true");
}

/* The columns of an input. In describe, the array lasts until the next column is looked up. */
static inline const TrancheColumn *tranche_columns(TrancheContext *context, uint32_t port, uint32_t *count) {
    return TRANCHE_ROWS(context)->columns(context, port, count);
}

/* The index of a column that it reads, or -1. A NULL name says that it reads them all. */
static inline int32_t tranche_column(TrancheContext *context, uint32_t port, const char *name) {
    return TRANCHE_ROWS(context)->find_column(context, port, name, 1);
}

/* The same, for a column that it only keeps or leaves out. */
static inline int32_t tranche_find_column(TrancheContext *context, uint32_t port, const char *name) {
    return TRANCHE_ROWS(context)->find_column(context, port, name, 0);
}

/* Whether two names differ only in letter case, spaces, "-" and "_". */
static inline int32_t tranche_same_name(TrancheContext *context, const char *a, const char *b) {
    return TRANCHE_ROWS(context)->same_name(a, b);
}

/* The type with this name, or -1. */
static inline int32_t tranche_column_type(TrancheContext *context, const char *name) {
    return TRANCHE_ROWS(context)->column_type(context, name);
}

/* Passes a column of the first input on, under its own name if `name` is NULL. */
static inline void tranche_keep_column(TrancheContext *context, int32_t column, const char *name) {
    if (column >= 0)
        TRANCHE_ROWS(context)->keep_column(context, column, name);
}

static inline void tranche_keep_columns(TrancheContext *context) {
    TRANCHE_ROWS(context)->keep_column(context, -1, NULL);
}

/* Says that it would also keep any column that it has not heard of. tranche_keep_columns() implies this. */
static inline void tranche_keep_others(TrancheContext *context) {
    TRANCHE_ROWS(context)->keep_column(context, -2, NULL);
}

/* Declares a column that it fills itself, in the place of any kept one of that name. Added columns are
 * numbered from 0, and this gives the number. */
static inline int32_t tranche_add_column(TrancheContext *context, const char *name, TrancheType type) {
    return TRANCHE_ROWS(context)->add_column(context, name, type, -1, -1);
}

/* The same for a copy of an input's column, which is then read only if this one is wanted. */
static inline int32_t tranche_add_copy(TrancheContext *context, const char *name, uint32_t port,
                                       int32_t column) {
    return TRANCHE_ROWS(context)->add_column(context, name, TRANCHE_STRING, (int32_t)port, column);
}

/* From init on: whether a later stage reads this added column. With -1: whether it takes whatever there is.
 */
static inline int32_t tranche_wanted(TrancheContext *context, int32_t added) {
    return TRANCHE_ROWS(context)->wanted(context, added);
}

/* An expression over the first input. It lasts until the run ends. */
static inline TrancheExpression *tranche_expression(TrancheContext *context, const char *text,
                                                    TrancheType *type) {
    return TRANCHE_ROWS(context)->compile(context, text, 0, NULL, 0, type);
}

static inline TrancheExpression *tranche_condition(TrancheContext *context, const char *text) {
    return TRANCHE_ROWS(context)->compile(context, text, 1, NULL, 0, NULL);
}

/* An expression over other columns. One with a NULL name stands for the first input's columns. */
static inline TrancheExpression *tranche_expression_over(TrancheContext *context, const char *text,
                                                         const TrancheColumn *columns, uint32_t count,
                                                         TrancheType *type) {
    return TRANCHE_ROWS(context)->compile(context, text, 0, columns, count, type);
}

/* From one type to another, text included. `spelling` may be NULL. It lasts until the run ends. */
static inline TrancheConverter *tranche_converter(TrancheContext *context, TrancheType from, TrancheType to,
                                                  const TrancheSpelling *spelling) {
    return TRANCHE_ROWS(context)->converter(context, from, to, spelling);
}

/* A row at a time. */

/* In receive: moves to the next row, or gives 0. */
static inline int32_t tranche_get_row(TrancheContext *context) {
    return TRANCHE_ROWS(context)->get_row(context);
}

static inline TrancheCell tranche_get_cell(TrancheContext *context, int32_t column) {
    return TRANCHE_ROWS(context)->get_cell(context, column);
}

/* Any cell as a C string, or NULL for null. */
static inline const char *tranche_get_text(TrancheContext *context, int32_t column) {
    return TRANCHE_ROWS(context)->get_text(context, column);
}

/* An added column that is not set is null. What the cell points to is copied. */
static inline void tranche_set_cell(TrancheContext *context, int32_t added, TrancheCell cell) {
    TRANCHE_ROWS(context)->set_cell(context, added, cell);
}

static inline void tranche_set_integer(TrancheContext *context, int32_t added, int64_t integer) {
    TrancheCell cell = {{integer}, 0, 0, TRANCHE_VALUE};
    tranche_set_cell(context, added, cell);
}

/* Text is read as the column's type. */
static inline void tranche_set_text(TrancheContext *context, int32_t added, const char *text) {
    TRANCHE_ROWS(context)->set_text(context, added, text);
}

/* Gives the kept columns of the current row and the cells that were set. read and process do this by
 * themselves, to the first output, unless they call this or tranche_drop_row(). */
static inline void tranche_put_row(TrancheContext *context, uint32_t port) {
    TRANCHE_ROWS(context)->put_row(context, (int32_t)port);
}

static inline void tranche_drop_row(TrancheContext *context) {
    TRANCHE_ROWS(context)->put_row(context, -1);
}

/* Whole blocks. */

/* Gives `count` rows. Their kept columns are those of the input's `rows`, which must not descend; NULL stands
 * for 0, 1, 2 and so on. `added` has `count` cells for each added column; one that is not wanted may be NULL.
 * They are not copied. Rejected rows are left out. */
static inline void tranche_put_block(TrancheContext *context, uint32_t port, const uint32_t *rows,
                                     uint32_t count, const TrancheCell *const *added) {
    TRANCHE_ROWS(context)->put_block(context, port, rows, count, added);
}

/* A row of the input; in run and decode, one of those that it is about to give. */
TRANCHE_PRINTF(3)
static inline void tranche_reject(TrancheContext *context, uint32_t row, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    TRANCHE_ROWS(context)->reject(context, row, format, arguments);
    va_end(arguments);
}

/* A cell for each row. A row's error is a cell marked TRANCHE_BAD. */
static inline const TrancheCell *
tranche_evaluate(TrancheContext *context, const TrancheExpression *expression, const TrancheBlock *block) {
    return TRANCHE_ROWS(context)->evaluate(context, expression, block);
}

/* `out` may be `in`. */
static inline void tranche_convert(TrancheContext *context, const TrancheConverter *converter,
                                   const TrancheCell *in, TrancheCell *out, uint32_t count) {
    TRANCHE_ROWS(context)->convert(context, converter, in, out, count);
}

/* Of two values: below, at or above 0. */
static inline int32_t tranche_compare(TrancheContext *context, TrancheType type, const TrancheCell *a,
                                      const TrancheCell *b) {
    return TRANCHE_ROWS(context)->compare(type, a, b);
}

/* Of two decimals or two floats. */
static inline TrancheCell tranche_add(TrancheContext *context, TrancheType type, TrancheCell a,
                                      TrancheCell b) {
    return TRANCHE_ROWS(context)->add(context, type, a, b);
}

/* In run: it has taken so many records, and decode will give their rows. */
static inline void tranche_took(TrancheContext *context, uint32_t records) {
    TRANCHE_ROWS(context)->took(context, records);
}

/* In receive: it needs no rows past the first `rows` of this block, so reading may stop. */
static inline void tranche_enough(TrancheContext *context, uint32_t rows) {
    TRANCHE_ROWS(context)->enough(context, rows);
}

/* For a stage that holds rows: each row of an input's block as bytes, with all that is needed of it later. */
static inline const TrancheCell *tranche_pack(TrancheContext *context, uint32_t port,
                                              const TrancheBlock *block) {
    return TRANCHE_ROWS(context)->pack(context, port, block);
}

/* The cells point into `packed`, and a null there gives nulls. In run and decode, rows of the first input
 * become the input that tranche_put_block() keeps columns from. */
static inline const TrancheBlock *tranche_unpack(TrancheContext *context, uint32_t port,
                                                 const TrancheCell *packed, uint32_t count) {
    return TRANCHE_ROWS(context)->unpack(context, port, packed, count);
}

/* Restarts. */

/* Whether these rows were dealt with before the checkpoint, and come again only to rebuild a stage's state.
 */
static inline int32_t tranche_replaying(TrancheContext *context) {
    return (int32_t)TRANCHE_ROWS(context)->number(context, "replaying");
}

/* In save: whether the input has ended, so that publish comes next. */
static inline int32_t tranche_complete(TrancheContext *context) {
    return (int32_t)TRANCHE_ROWS(context)->number(context, "complete");
}

/* In the init of a stage with commit: the token that it last committed, or NULL. It is then given exactly the
 * rows that it lacks. Gives whether the token is of this run; if not, it starts anew. */
static inline int32_t tranche_committed(TrancheContext *context, const char *token) {
    TRANCHE_HOST(context)->note(context, "committed", token);
    return (int32_t)TRANCHE_ROWS(context)->number(context, "committed");
}

/* Marks the error that is about to be returned as one that may pass, so that the pipeline tries again from
 * its last checkpoint: return tranche_transient(context, tranche_result(...)); */
static inline TrancheResult tranche_transient(TrancheContext *context, TrancheResult result) {
    tranche_error_code(context, "transient");
    return result;
}

#ifdef __cplusplus
}
#endif

#endif
