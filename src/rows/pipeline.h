/* What the parts of the engine for rows share. */
#pragma once

#include "expr/expr.h"
#include "rows/rows.h"

#include <stdatomic.h>

#define BLOCK_ROWS_MAX 4096
#define CHECKPOINT_BYTES_MAX (128 * KIB)
#define NO_CUT INT64_MAX

typedef struct Stage Stage;
typedef struct Phase Phase;
typedef struct Worker Worker;

/* An origin is the index, in its source's block, of the row that a row stems from. */
typedef struct {
    TrancheBlock view;
    const uint32_t *origins;
} Block;

typedef struct {
    GArray *columns, *wanted; /* of TrancheColumn, and of bool */
    bool open;                /* while checking: there may be more */
    bool wants_rest;          /* a writer would take any further column too */
} Schema;

/* Where a column of a stage's output comes from. Each is an index or -1. */
typedef struct {
    int kept, added;
    int port, copied; /* for an added copy */
} Recipe;

/* Lets blocks through in their order. */
typedef struct {
    _Alignas(64) _Atomic uint64_t next;
} Gate;

typedef struct {
    Stage *from;
    unsigned outlet;
    unsigned share, shares;  /* when rows are dealt out */
    unsigned *map;           /* for each column, that of the outlet */
    uint64_t offered, taken; /* as of the last block that is through */
    uint64_t seen, passed;   /* the same at the intake, which runs ahead, and again in a replay */
} Edge;

typedef struct {
    const TranchePort *port;
    GPtrArray *edges;
    Schema schema;
} Inlet;

typedef struct {
    const char *name;
    bool wired;
} Outlet;

typedef enum {
    MERGE_MIXED,
    MERGE_ORDERED,
    MERGE_PRIORITY,
} Merge;

typedef struct {
    const TrancheParam *param;
    const char *value;
    unsigned line;
} Setting;

typedef struct {
    Gate gate;
    void *data;
    char *saved; /* by its last save */
    bool started;
} Copy;

typedef enum {
    COUNT_MADE, /* by run, with those that it rejects */
    COUNT_ARRIVED,
    COUNT_GIVEN,
    COUNT_DIVERTED, /* to its error port */
    COUNT_REJECTED,
    COUNTS,
} Count;

struct Stage {
    Gate intake;
    Pipeline *pipeline;
    const char *name;
    Record fields;
    int number;     /* in the plan; -1 if the engine has added it */
    unsigned index; /* among all */
    unsigned line;
    TrancheStage calls;
    GArray *settings;
    Merge merge;
    bool unknown;             /* while checking: it cannot be described */
    GArray *inlets, *outlets; /* the last outlet is that for errors */
    Stage *viewport;
    GPtrArray *inner;

    Schema output, errors;
    GArray *recipes;
    unsigned added;
    bool keeps_all, described;
    bool carries_place, carries_raw;
    bool is_side; /* its rows only fill tables */
    void *plan;
    char *fingerprint;
    bool input_changed;

    GPtrArray *feeds; /* the phases in which it gives rows */
    Copy *copies;
    unsigned copy_count;
    bool counts_intake;
    bool replayed;
    uint64_t has;               /* of a writer that commits: the rows that it need not be given again */
    bool owns_token;            /* and whether it got them in this run */
    _Atomic uint64_t failed_at; /* the first block that came here with a failure */
    bool closed;
    uint64_t counts[COUNTS];
    _Atomic double fraction;
};

/* One source, with the stages that its rows stream through. */
struct Phase {
    Stage *source;
    GPtrArray *stages, *after;
    uint64_t position, digest;
    uint64_t done; /* the position at the last checkpoint */
    char *mark;    /* and the state of the input there */
    unsigned copy;
    bool cut; /* it ended before its source did */
    bool verifies;
    unsigned visit;
};

typedef struct {
    TrancheResult result;
    char code[72], text[1536];
} Failure;

typedef struct {
    const Stage *stage;
    uint32_t row, origin;
    const char *reason;
    Block input;
} Reject;

/* Rows that are given one at a time. */
typedef struct {
    uint32_t *rows;
    Cell **added;
    uint32_t count, room;
} RowBuffer;

/* A stage as one thread has it. To a plugin this is its TrancheContext. */
typedef struct {
    const TrancheHost *host;
    Stage *stage;
    Worker *worker;
    Arena *arena;
    unsigned copy, line;
    void *work;
    char *reason, *code;

    bool sourcing, unpacked;
    unsigned port;
    Block input;
    Block *given; /* for each outlet */
    GArray *rejects;
    uint32_t took;

    int64_t row;
    Cell *pending;
    bool touched, settled; /* a cell of the row is set; the row is put or dropped */
    RowBuffer *buffers;
} Hand;

typedef struct {
    uint64_t *counter;
    const uint32_t *origins;
    uint32_t rows;
} Tally;

enum {
    PLACE_LINE,
    PLACE_FILE,
    PLACE_HEADER,
    PLACE_RAW,
    PLACE_PARTS,
};

/* A thread, and the block that it carries. */
struct Worker {
    _Alignas(64) Pipeline *pipeline;
    unsigned index;
    Arena arena;
    Hand *hands;
    uint32_t *identity, identity_size;

    Phase *phase;
    uint64_t serial, position;
    const Cell *places[PLACE_PARTS]; /* of rows that were held */
    GArray *rejects, *tallies;
    GPtrArray *closers;
    int64_t cut; /* the last origin that a stage with enough still needs */
    Failure failure;
};

typedef struct {
    uint64_t read, written, rejected, filtered;
} Totals;

typedef enum {
    MODE_RUN,
    MODE_CHECK,
    MODE_PREVIEW,
} Mode;

struct Pipeline {
    const RowsHost *host;
    Mode mode;
    GString *plan_text;
    Record plan; /* the step's own fields */
    Arena arena;
    GPtrArray *all, *stages; /* the second lacks those within viewports, and that for rejects */
    Stage *rejects;
    GPtrArray *phases, *expressions;
    GString *problems, *outputs, *shown;
    GMutex host_lock;

    Worker *workers;
    unsigned threads;
    GMutex gate_lock;
    GCond gate_moved;
    atomic_uint sleepers;

    unsigned phase;
    bool replaying, complete, committed, aborted;
    const char *nonce;
    Totals stored;       /* at the last checkpoint */
    GString *checkpoint; /* the last, or NULL */
    uint64_t rejected;
    char *first_reject;
    Failure failure;
    Usec started, reported_at, log_at;
    uint64_t read_at_start;
    double fraction_at_start;
};

#define INLET(stage, index) (&g_array_index((stage)->inlets, Inlet, index))
#define OUTLET(stage, index) (&g_array_index((stage)->outlets, Outlet, index))
#define COLUMN(schema, index) (&g_array_index((schema)->columns, TrancheColumn, index))
#define WANTED(schema, index) g_array_index((schema)->wanted, bool, index)

static inline Hand *hand_of(TrancheContext *context) {
    return (Hand *)(void *)context;
}

static inline TrancheContext *context_of(Hand *hand) {
    return (TrancheContext *)(void *)hand;
}

static inline unsigned error_outlet(const Stage *stage) {
    return stage->outlets->len - 1;
}

static inline bool stage_is_reader(const Stage *stage) {
    return stage->inlets->len == 0;
}

static inline bool stage_is_writer(const Stage *stage) {
    return stage->outlets->len == 1;
}

static inline bool stage_has(const Stage *stage, uint32_t flag) {
    return stage->calls.flags & flag;
}

static inline Schema *outlet_schema(Stage *stage, unsigned outlet) {
    return outlet == error_outlet(stage) ? &stage->errors : &stage->output;
}

/* plan.c */
Pipeline *pipeline_new(const RowsHost *host, Record plan, Mode mode);
void pipeline_free(Pipeline *pipeline);
/* `calls` is NULL for a type that the host finds. */
Stage *stage_new(Pipeline *pipeline, const char *name, const TrancheStage *calls, Record fields);
Edge *stage_wire(Stage *stage, unsigned inlet, Stage *from, unsigned outlet);
void stage_complain(Stage *stage, unsigned line, const char *format, ...) G_GNUC_PRINTF(3, 4);
void files_check_distinct(Pipeline *pipeline);
/* Makes copies, threads and hands, once all stages are there. */
void pipeline_staff(Pipeline *pipeline);
void pipeline_dismiss(Pipeline *pipeline);

/* calls.c */
void hand_init(Hand *hand, Stage *stage, Worker *worker);
/* The hand for a call outside any block. */
Hand *hand_for_copy(Stage *stage, unsigned copy);
/* Gives whether the call went well, and otherwise fills in the failure unless it has one. */
bool hand_judge(Hand *hand, TrancheResult result, Failure *failure);
void failure_set(Failure *failure, TrancheResult result, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void pipeline_log(Pipeline *pipeline, TrancheLevel level, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* columns.c */
void schema_init(Schema *schema);
void schema_clear(Schema *schema);
int schema_find(const Schema *schema, const char *name);
int schema_add(Schema *schema, const char *name, TrancheType type);
void schema_copy(Schema *schema, const Schema *from);
void schema_want_all(Schema *schema);
int32_t names_match(const char *a, const char *b);
int32_t columns_find(TrancheContext *context, uint32_t port, const char *name, int32_t needed);
void columns_keep(TrancheContext *context, int32_t column, const char *name);
int32_t columns_add(TrancheContext *context, const char *name, TrancheType type, int32_t port,
                    int32_t column);
int32_t columns_wanted(TrancheContext *context, int32_t added);
Expr *columns_compile(TrancheContext *context, const char *text, int32_t condition,
                      const TrancheColumn *columns, uint32_t count, TrancheType *type);

/* describe.c */
void stage_settle_columns(Stage *stage);
/* Passes what is wanted of its outputs on to its inputs. */
void stage_settle_wants(Stage *stage);
/* Gives whether there is no problem. */
bool pipeline_describe(Pipeline *pipeline);

/* phases.c */
void phases_plan(Pipeline *pipeline);
void phase_free(Phase *phase);
/* Whether a stage's rows are of any more use. */
bool stage_is_needed(const Stage *stage);

/* block.c */
const uint32_t *worker_identity(Worker *worker, uint32_t rows);
/* `rows` may be NULL for the first `count`. */
Block block_select(Arena *arena, Block block, const uint32_t *rows, uint32_t count);
/* By origin; of equal ones, those of `a` come first. */
Block block_merge(Arena *arena, Block a, Block b);
void block_put(TrancheContext *context, uint32_t port, const uint32_t *rows, uint32_t count,
               const Cell *const *added);
void hand_reject(Hand *hand, uint32_t row, const char *reason);

/* pack.c */
const Cell *block_pack(TrancheContext *context, uint32_t port, const TrancheBlock *block);
const TrancheBlock *block_unpack(TrancheContext *context, uint32_t port, const Cell *packed, uint32_t count);

/* rowwise.c */
int32_t row_get(TrancheContext *context);
Cell row_get_cell(TrancheContext *context, int32_t column);
const char *row_get_text(TrancheContext *context, int32_t column);
void row_set_cell(TrancheContext *context, int32_t added, Cell cell);
void row_set_text(TrancheContext *context, int32_t added, const char *text);
void row_put(TrancheContext *context, int32_t port);
/* These call the stage in whichever form it has, and leave its rows and rejects in the hand. */
void hand_begin(Hand *hand, unsigned copy);
bool hand_prepare(Hand *hand, unsigned port, Block input);
bool hand_receive(Hand *hand);
bool hand_run(Hand *hand, uint32_t rows);
bool hand_decode(Hand *hand);

/* rejects.c */
TranchePlace worker_locate(Worker *worker, uint32_t origin);
/* Moves a hand's rejects to its error port, or to the worker. */
void rejects_route(Hand *hand);
void rejects_add_stage(Pipeline *pipeline);
/* In order: counts and writes the worker's rejects. */
void rejects_settle(Worker *worker, int64_t cut);
void rejects_judge_share(Pipeline *pipeline);

/* carry.c */
void gate_wait(Pipeline *pipeline, Gate *gate, uint64_t serial);
void gate_pass(Pipeline *pipeline, Gate *gate, uint64_t next);
void worker_begin(Worker *worker, Phase *phase);
/* Takes the source's block through the phase's stages. */
void worker_carry(Worker *worker);
/* In order: makes the block count. Gives whether more rows are needed. */
bool worker_settle(Worker *worker);

/* drive.c. With `replaying`, it goes only as far as the checkpoint. */
void phase_drive(Pipeline *pipeline, Phase *phase);

/* checkpoint.c */
void checkpoint_take(Pipeline *pipeline);
void checkpoint_load(Pipeline *pipeline);
/* After describe: refuses if the columns are not the same. */
void checkpoint_compare(Pipeline *pipeline);
/* Where a phase's input stands. */
char *checkpoint_mark(Pipeline *pipeline, Phase *phase);

/* replay.c */
#define FRESH_START "restart with --fresh to begin again"
/* After the writers' init: which stages must see their rows again. */
void replay_plan(Pipeline *pipeline);
/* Brings every stage to where it was at the checkpoint, or refuses. */
void replay_run(Pipeline *pipeline);
/* Notes how many rows a writer's token stands for. */
void replay_take_token(Stage *stage, const char *token);

/* progress.c */
Totals pipeline_totals(const Pipeline *pipeline);
uint64_t inlet_rows_taken(const Inlet *inlet);
Totals totals_read(Record record);
void totals_write(Totals totals, GString *out);
void progress_begin(Pipeline *pipeline);
void progress_report(Pipeline *pipeline);

/* run.c */
/* For one copy, in a viewport. */
bool stage_restart(Hand *hand);
/* From init to the last row. */
void pipeline_work(Pipeline *pipeline, Pipeline *last);
