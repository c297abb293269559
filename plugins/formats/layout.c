#include "layout.h"

#define SAMPLE_BYTES (16 * KIB)
#define SAMPLE_RECORDS 40

typedef struct {
    const char *start, *end;
    GPtrArray *fields;
    unsigned filled, width; /* fields with text; and fields up to the last of those */
} Line;

/* The start of a file, as one separator divides it. */
typedef struct {
    char separator;
    Line lines[SAMPLE_RECORDS];
    unsigned count, header, agree;
    bool has_names; /* its header has every column that the settings name */
} Reading;

static void reading_clear(Reading *reading) {
    for (unsigned i = 0; i < reading->count; i++)
        g_ptr_array_unref(reading->lines[i].fields);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static const char *next_line(const char *at, const char *end) {
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at == end ? end : at + after_end(at, 0);
}

/* After ", " a quote is not at the start of its field, so it is still there. */
static char *name_tidy(char *name) {
    for (char *hard; (hard = strstr(name, "\xc2\xa0")); *hard = ' ')
        memmove(hard, hard + 1, strlen(hard));
    size_t size = strlen(g_strstrip(name));
    if (size >= 2 && *name == '"' && name[size - 1] == '"') {
        memmove(name, name + 1, size - 2);
        name[size - 2] = '\0';
    }
    return name;
}

static void lines_read(Reading *reading, const char *at, const char *end, bool whole) {
    while (at < end && reading->count < SAMPLE_RECORDS) {
        Line line = {at, .fields = g_ptr_array_new_with_free_func(g_free)};
        line.end = fields_read(at, end, reading->separator, line.fields);
        bool complete = line.end && (whole || end - line.end > 1);
        for (unsigned i = 0; complete && i < line.fields->len; i++) {
            bool filled = *name_tidy(line.fields->pdata[i]);
            line.filled += filled;
            line.width = filled ? i + 1 : line.width;
        }
        if (line.filled > 0)
            reading->lines[reading->count++] = line;
        else
            g_ptr_array_unref(line.fields);
        at = complete ? next_line(line.end, end) : end;
    }
}

static bool has_names(TrancheContext *context, const Line *line) {
    for (uint32_t i = 0; tranche_get_key(context, "types", i); i++) {
        bool found = false;
        for (unsigned j = 0; j < line->width; j++)
            found = found ||
                    tranche_same_name(context, line->fields->pdata[j], tranche_get_key(context, "types", i));
        if (!found)
            return false;
    }
    return tranche_get_key(context, "types", 0);
}

static unsigned usual_size(const Reading *reading) {
    unsigned best = 0, most = 0;
    for (unsigned i = 0; i < reading->count; i++) {
        unsigned size = reading->lines[i].fields->len, count = 0;
        for (unsigned j = 0; j < reading->count; j++)
            count += reading->lines[j].fields->len == size;
        best = count >= most ? size : best;
        most = MAX(most, count);
    }
    return best;
}

static bool could_be_names(const Line *line) {
    for (unsigned i = 0; i < line->width; i++) {
        const char *text = line->fields->pdata[i];
        if (!text[strspn(text, "0123456789+-.,:/ ")])
            return false;
    }
    return line->width >= 2;
}

/* Lines are a title only if they do not fit the table, and the first line that does could be its header. A
 * spreadsheet pads a title with separators. */
static unsigned title_lines(const Reading *reading) {
    unsigned size = usual_size(reading), widest = 0;
    for (unsigned i = 0; i < reading->count; i++) {
        const Line *line = &reading->lines[i];
        if (line->fields->len == size && (line->width > 1 || size == 1) &&
            !(2 * line->width <= size && i + 1 < reading->count))
            return could_be_names(line) && (line->width == size || widest < line->width) &&
                           line->width != widest
                       ? i
                       : 0;
        widest = MAX(widest, line->width);
    }
    return 0;
}

static void reading_judge(TrancheContext *context, Reading *reading, bool seeks_header) {
    for (unsigned i = 0; seeks_header && i < reading->count && !reading->has_names; i++)
        if ((reading->has_names = has_names(context, &reading->lines[i])))
            reading->header = i;
    unsigned title = seeks_header ? title_lines(reading) : 0;
    if (!reading->has_names || (title > reading->header && has_names(context, &reading->lines[title])))
        reading->header = title;
    const Line *header = &reading->lines[reading->header];
    for (unsigned i = reading->header; i < reading->count && header->fields->len > 1; i++)
        reading->agree +=
            reading->lines[i].fields->len >= header->width && reading->lines[i].width <= header->fields->len;
}

static int reading_compare(const Reading *a, const Reading *b) {
    const Line *x = &a->lines[a->header], *y = &b->lines[b->header];
    if (!a->count || !b->count)
        return (a->count > 0) - (b->count > 0);
    if (a->has_names != b->has_names || !a->agree != !b->agree)
        return a->has_names != b->has_names ? a->has_names - b->has_names : !b->agree - !a->agree;
    /* A title may have a comma in it, and then few lines agree with it. */
    if (x->start != y->start && a->agree != b->agree)
        return (int)a->agree - (int)b->agree;
    return (a->agree > 1) - (b->agree > 1) ?: x->start != y->start ? (x->start < y->start ? 1 : -1)
           : (int)a->agree - (int)b->agree ?: (int)x->width - (int)y->width;
}

/* As in "id, name", where the rows are then typed in the same way. */
static bool is_spaced(const Line *header, char separator) {
    unsigned gaps = 0;
    bool quoted = false;
    for (const char *at = header->start; at < header->end; at++)
        gaps += !(quoted ^= *at == '"') && *at == separator && at[1] == ' ';
    return header->width > 1 && gaps >= header->width - 1;
}

static uint64_t line_at(const char *text, const char *at) {
    uint64_t line = 1;
    for (; text < at; line++)
        text = next_line(text, at);
    return line;
}

static TrancheResult names_take(TrancheContext *context, const Source *source, const char *text,
                                const Line *line, Layout *layout) {
    bool has_header = tranche_get_boolean(context, "header");
    uint32_t given = item_count(context, "columns");
    size_t size = (size_t)(line->end - line->start);
    if (memchr(line->start, '\0', size) || (has_header && utf8_prefix(line->start, size) < size))
        return REFUSE(
            context,
            g_str_has_prefix(text, "PK\3\4")
                ? "%s is a zip file or a workbook: save it as CSV"
                : "%s, line %" PRIu64
                  ": it is not UTF-8; set encoding to the file's own, such as windows-1252 or utf-16le",
            source->path, line_at(text, line->start));
    layout->width = given ?: has_header ? line->width : line->fields->len;
    layout->names = NEW(context, const char *, layout->width);
    for (uint32_t i = 0; i < layout->width; i++) {
        const char *name = given        ? tranche_get_item(context, "columns", i)
                           : has_header ? line->fields->pdata[i]
                                        : "";
        layout->names[i] =
            *name ? string_copy(context, name) : string_taken(context, g_strdup_printf("column_%u", i + 1));
    }
    if (has_header)
        layout->header = text_copy(context, line->start, size);
    return TRANCHE_FINISHED;
}

static TrancheResult layout_choose(TrancheContext *context, const Source *source, const GString *sample,
                                   bool whole, Layout *layout) {
    const char *text = sample->str, *at = text, *end = text + sample->len,
               *skip = tranche_get_string(context, "skip");
    bool has_header = tranche_get_boolean(context, "header");
    char separators[] = ",;\t|", given;
    if (separator_given(context, &given))
        return TRANCHE_FUNCTIONAL_ERROR;
    for (int64_t i = source->text ? 0 : tranche_get_integer(context, "skip"); i > 0 && at < end; i--)
        at = next_line(at, end);
    /* As Excel reads and writes it. */
    if (g_ascii_strncasecmp(at, "sep=", 4) == 0 && at[4] && (at[5] == '\n' || at[5] == '\r')) {
        given = given ?: at[4];
        at = next_line(at, end);
    }
    if (given || streq(tranche_get_string(context, "decimal"), ","))
        g_strlcpy(separators, given ? (char[]){given, 0} : ";,\t|", sizeof separators);

    g_auto(Reading) best = {0};
    char rival = 0;
    for (const char *separator = separators; *separator; separator++) {
        if (separator > separators && !memchr(at, *separator, (size_t)(end - at)))
            continue;
        Reading reading = {*separator};
        lines_read(&reading, at, end, whole);
        if (reading.count > 0)
            reading_judge(context, &reading, has_header && !skip && !source->text);
        int order = reading_compare(&reading, &best);
        rival = order > 0 ? 0 : order == 0 && reading.agree > 0 ? *separator : rival;
        reading_clear(order > 0 ? &best : &reading);
        best = order > 0 ? reading : best;
    }
    *layout = (Layout){{best.separator ?: ','}, sample->len, .line = 1};
    if (best.count == 0)
        return whole && at + strspn(at, " \t\r\n,;|\"") < end
                   ? REFUSE(context, "%s, line %" PRIu64 ": a quote that opens in this row is never closed",
                            source->path, line_at(text, at))
                   : TRANCHE_FINISHED;
    if (rival)
        return REFUSE(context, "%s: its separator could be \"%c\" or \"%c\"; set separator", source->path,
                      best.separator, rival);
    const Line *first = &best.lines[best.header];
    if (best.header > 0)
        tranche_log(context, TRANCHE_INFO, "%s: the header is taken to be line %" PRIu64 ", below a title",
                    source->path, line_at(text, first->start));
    at = has_header ? next_line(first->end, end) : at;
    layout->dialect.spaced = has_header && is_spaced(first, best.separator);
    layout->skip = (size_t)(at - text);
    layout->line = line_at(text, at);
    return names_take(context, source, text, first, layout);
}

TrancheResult layout_find(TrancheContext *context, const Files *files, const Source *source, Layout *like,
                          Layout **found) {
    g_autoptr(GString) sample = g_string_new(NULL);
    Layout layout;
    bool whole = false;
    size_t known = like && like->header ? strlen(like->header) : 0;
    if (known > 0 && like->skip <= known + 2 &&
        source_peek(context, source, files->encoding, known + 8, sample, &whole) == 0 &&
        sample->len > known && memcmp(sample->str, like->header, known) == 0 &&
        strchr("\r\n", sample->str[known]) && after_end(sample->str, (uint32_t)known) == like->skip) {
        *found = like;
        return TRANCHE_FINISHED;
    }
    for (size_t size = SAMPLE_BYTES;; size *= 32) {
        TrancheResult r = source_peek(context, source, files->encoding, size, sample, &whole)
                              ?: layout_choose(context, source, sample, whole, &layout);
        if (r || (layout.width == 0 && !whole && size >= RECORD_BYTES_MAX))
            return r
                       ?: REFUSE(context,
                                 "%s: its first row does not end within the limit of %zu MiB; a quote may "
                                 "never be closed",
                                 source->path, RECORD_BYTES_MAX / MIB);
        if (layout.width > 0 || whole)
            break;
    }
    *found = memcpy(NEW(context, Layout, 1), &layout, sizeof layout);
    return TRANCHE_FINISHED;
}
