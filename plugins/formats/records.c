#include "records.h"

#include <glob.h>
#include <isa-l/crc.h>
#include <sys/stat.h>

/* With its cells, a chunk should stay within a processor's own cache. */
#define CHUNK_BYTES (128 * KIB)
/* A pipeline that asks for unusually many rows gets a larger chunk. */
#define ROW_BYTES ((size_t)32)

static TrancheResult source_add(TrancheContext *context, const char *path, bool with_header, GArray *sources,
                                GChecksum *sum) {
    struct stat status;
    if (stat(path, &status) < 0)
        return tranche_result(context, errno == ENOENT ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR,
                              "cannot read %s: %s", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return REFUSE(context,
                      S_ISDIR(status.st_mode)
                          ? "%s is a folder; name its files, as in %s/*.csv"
                          : "%s is not a regular file, so it could not be read again after a cut-off",
                      path, path);
    Source source = {string_copy(context, path), (uint64_t)status.st_size};
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    g_checksum_update(sum, (const guchar *)path, -1);
    g_checksum_update(sum, (const guchar *)facts, sizeof facts);
    if (!rejects_expand(context, &source, with_header, sources))
        g_array_append_val(sources, source);
    return TRANCHE_FINISHED;
}

/* A file whose name looks like a pattern is still that file. */
static TrancheResult pattern_add(TrancheContext *context, const char *pattern, bool with_header,
                                 GArray *sources, GChecksum *sum) {
    bool exists = g_file_test(pattern, G_FILE_TEST_EXISTS);
    if (exists || (!strpbrk(pattern, "*?[{\\") && !tranche_checking(context)))
        return source_add(context, pattern, with_header, sources, sum);
    glob_t found;
    int status = glob(pattern, GLOB_ERR | GLOB_BRACE, NULL, &found);
    TrancheResult r = status == 0 || tranche_checking(context) ? TRANCHE_FINISHED
                      : status == GLOB_NOMATCH || errno == ENOENT
                          ? REFUSE(context, "no file matches %s", pattern)
                          : FAIL(context, "cannot list %s: %s", pattern, g_strerror(errno));
    for (size_t i = 0; status == 0 && !r && i < found.gl_pathc; i++)
        r = source_add(context, found.gl_pathv[i], with_header, sources, sum);
    globfree(&found);
    return r;
}

TrancheResult files_describe(TrancheContext *context, Files *files, bool with_header) {
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(Source));
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    TrancheResult r = TRANCHE_FINISHED;
    tranche_set_plan(context, files);
    files->encoding = tranche_get_string(context, "encoding");
    for (uint32_t i = 0; !r && tranche_get_item(context, "path", i); i++)
        r = pattern_add(context, tranche_get_item(context, "path", i), with_header, sources, sum);
    tranche_fingerprint(context, g_checksum_get_string(sum));
    files->count = sources->len;
    files->sources = NEW(context, Source, files->count);
    files->layouts = NEW_ZEROS(context, const Layout *, files->count);
    for (size_t i = 0; i < files->count; i++)
        files->bytes_in_all += (files->sources[i] = g_array_index(sources, Source, i)).size;
    files->record_size = 64;
    if (files->count == 0)
        tranche_more_columns(context);
    return r;
}

void files_add_column(TrancheContext *context, Files *files) {
    const char *name = tranche_get_string(context, "file-column");
    files->file_column = name ? tranche_add_column(context, name, TRANCHE_STRING) : -1;
}

static void consume(Files *files, const char *text, size_t size) {
    files->sum = crc32_gzip_refl(files->sum, (const unsigned char *)text, size);
    files->consumed += size;
}

static TrancheResult file_open(TrancheContext *context, Files *files) {
    const Layout *layout = files->layouts[files->current];
    char *head = tranche_alloc(context, layout->skip + 4);
    size_t got = 0;
    TrancheResult r = stream_open(context, &files->sources[files->current], files->encoding, &files->stream)
                          ?: stream_read(context, files->stream, head, layout->skip + 4, &got);
    if (r || got < layout->skip)
        return r ?: REFUSE(context, "%s has changed while it was read", files->sources[files->current].path);
    consume(files, head, layout->skip);
    files->rest = g_string_append_len(files->rest ?: g_string_new(NULL), head + layout->skip,
                                      (gssize)(got - layout->skip));
    files->line = layout->line;
    files->drained = false;
    return TRANCHE_FINISHED;
}

static void file_close(Files *files) {
    g_clear_pointer(&files->stream, stream_close);
    files->bytes_before += files->sources[files->current++].size;
}

/* What is left over, and enough more for `size`. At the end of the file, the last line gets its line end. */
static TrancheResult chunk_fill(TrancheContext *context, Files *files, size_t size, Chunk *chunk) {
    size_t held = files->rest->len, wanted = files->drained || held >= size ? 0 : MAX(size - held, 64),
           got = 0;
    char *text = memcpy(tranche_alloc(context, held + wanted + 2 * TRANCHE_PADDING), files->rest->str, held);
    TrancheResult r =
        wanted ? stream_read(context, files->stream, text + held, wanted, &got) : TRANCHE_FINISHED;
    files->drained |= got + 3 < wanted;
    size = held + got;
    if (files->drained && size > 0 && text[size - 1] != '\n' && text[size - 1] != '\r')
        text[size++] = '\n';
    /* A line feed may be about to follow. */
    bool waits = !files->drained && size > 0 && text[size - 1] == '\r';
    memset(text + size - waits, 0, TRANCHE_PADDING + 1);
    Word *words = NEW(context, Word, size / 64 + 1);
    const Layout *layout = files->layouts[files->current];
    *chunk = (Chunk){text,        size,
                     words,       scan_text(scan_forms(), text, size / 64 + 1, layout->dialect, words),
                     files->line, &files->sources[files->current],
                     layout};
    if (waits)
        text[size - 1] = '\r';
    return r;
}

static uint64_t lines_before(const Chunk *chunk, size_t position) {
    const Word *word = &chunk->words[position / 64];
    return word->lines + (unsigned)__builtin_popcountll(word->breaks & ((UINT64_C(1) << position % 64) - 1));
}

/* Leaves what follows the chunk's first `records` for the next one. */
static void chunk_cut(Files *files, Chunk *chunk, uint32_t records) {
    size_t used = 0;
    for (size_t index = chunk->size / 64, count = chunk->scan.records; records > 0 && !used; index--)
        for (uint64_t ends = chunk->words[index].ends; ends && !used; count--) {
            unsigned last = 63 - (unsigned)__builtin_clzll(ends);
            ends ^= UINT64_C(1) << last;
            used = count == records ? after_end(chunk->text, (uint32_t)(index * 64 + last)) : 0;
        }
    g_string_append_len(g_string_truncate(files->rest, 0), chunk->text + used, (gssize)(chunk->size - used));
    consume(files, chunk->text, used);
    files->line += lines_before(chunk, used);
    chunk->size = used;
    chunk->scan.records = records;
}

static TrancheResult refuse_endless(TrancheContext *context, const Files *files, const Chunk *chunk) {
    if (chunk->scan.in_quotes)
        return REFUSE(context, "%s, line %" PRIu64 ": a quote that opens in this row is %s",
                      chunk->source->path, chunk->line,
                      files->drained ? "never closed" : "not closed within 16 MiB, the limit for a row");
    return REFUSE(context, "%s, line %" PRIu64 ": the row is longer than the limit of %zu MiB",
                  chunk->source->path, chunk->line, RECORD_BYTES_MAX / MIB);
}

TrancheResult files_run(TrancheContext *context, uint32_t rows) {
    Files *files = tranche_plan(context);
    Chunk *chunk = NEW(context, Chunk, 1);
    size_t size = MIN(MAX(CHUNK_BYTES, rows * ROW_BYTES), rows * files->record_size + 64);
    while (files->current < files->count) {
        TrancheResult r = (files->stream ? TRANCHE_FINISHED : file_open(context, files))
                              ?: chunk_fill(context, files, size, chunk);
        if (r)
            return r;
        bool none = chunk->scan.records == 0;
        if (none && chunk->size > 0 && (files->drained || chunk->size > RECORD_BYTES_MAX))
            return refuse_endless(context, files, chunk);
        size = MIN(4 * MAX(size, chunk->size), RECORD_BYTES_MAX + 64);
        chunk_cut(files, chunk, MIN(chunk->scan.records, rows));
        if (none && files->drained)
            file_close(files);
        if (none)
            continue;
        files->record_size = chunk->size / chunk->scan.records + 1;
        tranche_progress(context, files->bytes_before + stream_offset(files->stream), files->bytes_in_all);
        tranche_set_work(context, chunk);
        tranche_took(context, chunk->scan.records);
        break;
    }
    return TRANCHE_FINISHED;
}

TrancheResult files_save(TrancheContext *context) {
    const Files *files = tranche_plan(context);
    g_autofree char *text = g_strdup_printf("%" PRIu64 " %08x", files->consumed, files->sum);
    tranche_checkpoint(context, text);
    return TRANCHE_FINISHED;
}

void files_locate(TrancheContext *context, uint32_t row, TranchePlace *place) {
    const Chunk *chunk = tranche_work(context);
    *place = (TranchePlace){
        chunk->source->path, chunk->layout->header, chunk->line + lines_before(chunk, chunk->starts[row]),
        cell_text(chunk->text + chunk->starts[row], chunk->ends[row] - chunk->starts[row])};
}

void files_stop(TrancheContext *context) {
    Files *files = tranche_plan(context);
    g_clear_pointer(&files->stream, stream_close);
    if (files->rest)
        g_string_free(g_steal_pointer(&files->rest), true);
}

void chunk_put(TrancheContext *context, const Chunk *chunk, const Cell **columns, uint32_t rows) {
    const Files *files = tranche_plan(context);
    bool valid = chunk->scan.ascii || utf8_prefix(chunk->text, chunk->size) == chunk->size;
    for (uint32_t row = 0; !valid && row < rows; row++) {
        size_t size = chunk->ends[row] - chunk->starts[row],
               good = utf8_prefix(chunk->text + chunk->starts[row], size);
        if (good < size)
            tranche_reject(context, row,
                           "near its byte %zu the row is not UTF-8; set encoding to the file's own, such as "
                           "windows-1252",
                           good + 1);
    }
    if (files->file_column >= 0) {
        const char *path = string_taken(context, g_utf8_make_valid(chunk->source->path, -1));
        Cell *cells = NEW(context, Cell, rows), cell = cell_text(path, strlen(path));
        for (uint32_t row = 0; row < rows; row++)
            cells[row] = cell;
        columns[files->file_column] = cells;
    }
    tranche_put_block(context, 0, NULL, rows, columns);
}
