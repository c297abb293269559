#include "common/options.h"
#include "common/times.h"
#include "ctl/json.h"
#include "ctl/table.h"

/* What a plain "list" shows of a long queue. */
#define GLANCE 20
#define PAGE 1000

typedef struct {
    const Arguments *filter;
    uint64_t after;
    uint32_t limit;
} Page;

static void append_page(sd_bus_message *message, const void *data) {
    const Page *page = data;
    bus_append_arguments(message, page->filter);
    bus_append(message, "tu", page->after, page->limit);
}

static void row_add(Table *table, const json_t *batch, Usec now) {
    Usec started = json_int(batch, "started_at");
    table_cell(table, "%" PRId64, json_int(batch, "id"));
    table_cell(table, "%s", json_text(batch, "job"));
    table_cell(table, "%s", json_text(batch, "owner"));
    table_state(table, json_text(batch, "status"));
    table_cell(table, "%s", span_phrase(MAX(now - json_int(batch, "submitted_at"), 0)).text);
    table_cell(table, "%s",
               started ? span_phrase(MAX((json_int(batch, "ended_at") ?: now) - started, 0)).text : "-");
    table_cell(table, "%s", json_text(batch, "summary"));
    table_cell(table, "%s", json_text(batch, "reason"));
}

/* Gives the number of rows. JSON is written as it comes, so that a long list takes no memory. */
static int64_t page_print(const Ctl *ctl, sd_bus_message *reply, Table *table, int64_t before) {
    static const char *const keys[] = {"id",       "job",          "owner",      "status",
                                       "priority", "submitted_at", "started_at", "ended_at",
                                       "reason",   "summary",      NULL};
    g_autoptr(json_t) rows = json_from_message(reply);
    Usec now = g_get_real_time();
    size_t index;
    json_t *row;
    json_array_foreach(rows, index, row) {
        g_autoptr(json_t) batch = json_name_items(row, keys);
        if (table) {
            row_add(table, batch, now);
            continue;
        }
        json_spell_times(batch);
        g_autofree char *text = json_dumps(batch, JSON_COMPACT);
        printf("%s%s", before || index ? ",\n" : "[", text);
    }
    if (table)
        table_print(table);
    return (int64_t)json_array_size(rows);
}

static int verb_list(Ctl *ctl) {
    bool plain = !ctl_flag(ctl, "all") && ctl->passed->given->len == 0, by_status = ctl_flag(ctl, "all");
    ARRAY_FOREACH(Given, given, ctl->passed->given)
        by_status |= streq(given->name, "status");
    if (!by_status)
        arguments_add(ctl->passed, "status", "open", GIVEN_TEXT);

    int64_t limit = record_number(record_of(ctl->flags), "limit", plain && !ctl->json ? GLANCE : INT64_MAX),
            shown = 0;
    g_autoptr(Table) table =
        ctl->json ? NULL : TABLE(">ID", "JOB", "OWNER", "STATUS", ">AGE", ">TOOK", "~WHAT", "~REASON");
    Page page = {ctl->passed, 0, 0};
    do {
        g_autoptr(sd_bus_message) reply = NULL;
        page.limit = (uint32_t)MIN(limit - shown, PAGE);
        if (client_call(ctl, ASK_QUEUE("ListBatches", append_page, &page, .repeatable = true), &reply) < 0)
            return -EINVAL;
        shown += page_print(ctl, reply, table, shown);
        if (sd_bus_message_read_basic(reply, 't', &page.after) <= 0)
            return fault_failed(&ctl->fault, "the queue's answer is malformed");
    } while (page.after && shown < limit);

    fflush(stdout);
    if (ctl->json)
        puts(shown ? "]" : "[]");
    else if (shown == 0)
        fputs(by_status ? "No batches.\n" : "No open batches. --all also lists those that have ended.\n",
              stderr);
    else if (page.after && !ctl_value(ctl, "limit"))
        fprintf(stderr, "These are the first %d. \"--status open\" lists them all.\n", GLANCE);
    return 0;
}

static const TrancheParam list_flags[] = {
    {"all", TRANCHE_BOOLEAN, .description = "Also those that have ended"},
    {"limit", TRANCHE_INTEGER, .description = "At most this many", .min = 1, .max = INT64_MAX},
    {0},
};

const Verb list_verbs[] = {
    {"list", "[OPTIONS]", "List batches", verb_list, 0, 0, list_flags, filter_options},
    {0},
};
