#include "stream.h"

#include <fcntl.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>

#define HELD_BYTES (64 * KIB)
#define NO_DECODER ((iconv_t)-1)

typedef struct {
    char *bytes;
    size_t start, end;
} Held;

struct Stream {
    const Source *source;
    const char *encoding;
    int fd;
    uint64_t offset, line;
    struct inflate_state *zip;
    bool zip_open; /* a member has begun and has not ended */
    iconv_t decoder;
    Held raw, plain; /* read ahead: before and after the unzipping */
};

static size_t held_take(Held *held, char *buffer, size_t size) {
    size = MIN(size, held->end - held->start);
    memcpy(buffer, held->bytes + held->start, size);
    held->start += size;
    return size;
}

static TrancheResult read_raw(TrancheContext *context, Stream *stream, char *buffer, size_t size,
                              size_t *got) {
    const Source *source = stream->source;
    for (*got = 0; *got < size;) {
        ssize_t count = source->text ? (ssize_t)MIN(size - *got, source->size - stream->offset)
                                     : read(stream->fd, buffer + *got, size - *got);
        if (count < 0)
            return FAIL(context, "cannot read %s: %s", source->path, g_strerror(errno));
        if (count == 0)
            break;
        if (source->text)
            memcpy(buffer + *got, source->text + stream->offset, (size_t)count);
        *got += (size_t)count;
        stream->offset += (size_t)count;
    }
    return TRANCHE_FINISHED;
}

/* A file may have several members, one after another. */
static TrancheResult read_zipped(TrancheContext *context, Stream *stream, char *buffer, size_t size,
                                 size_t *got) {
    struct inflate_state *zip = stream->zip;
    Held *raw = &stream->raw;
    for (*got = 0; *got < size;) {
        if (raw->start == raw->end) {
            TrancheResult r = read_raw(context, stream, raw->bytes, HELD_BYTES, &raw->end);
            raw->start = 0;
            if (r || (raw->end == 0 && !stream->zip_open))
                return r;
        }
        if (!stream->zip_open) {
            isal_inflate_init(zip);
            zip->crc_flag = ISAL_GZIP;
        }
        zip->next_in = (uint8_t *)raw->bytes + raw->start;
        zip->avail_in = (uint32_t)(raw->end - raw->start);
        zip->next_out = (uint8_t *)buffer + *got;
        zip->avail_out = (uint32_t)(size - *got);
        int r = isal_inflate(zip);
        stream->zip_open = zip->block_state != ISAL_BLOCK_FINISH;
        if (r != ISAL_DECOMP_OK || (raw->end == 0 && stream->zip_open && zip->avail_out == size - *got))
            return REFUSE(context, "%s: its gzip data is %s", stream->source->path,
                          r ? "damaged" : "cut short");
        raw->start = raw->end - zip->avail_in;
        *got = size - zip->avail_out;
    }
    return TRANCHE_FINISHED;
}

static TrancheResult read_plain(TrancheContext *context, Stream *stream, char *buffer, size_t size,
                                size_t *got) {
    return (stream->zip ? read_zipped : read_raw)(context, stream, buffer, size, got);
}

static TrancheResult read_decoded(TrancheContext *context, Stream *stream, char *buffer, size_t size,
                                  size_t *got) {
    Held *plain = &stream->plain;
    for (char *out = buffer;;) {
        char *in = plain->bytes + plain->start, *before = out;
        size_t left = plain->end - plain->start, room = size - (size_t)(out - buffer), more;
        int error = iconv(stream->decoder, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        for (; (before = memchr(before, '\n', (size_t)(out - before))); before++)
            stream->line++;
        *got = (size_t)(out - buffer);
        plain->start = plain->end - left;
        if (error == E2BIG)
            return TRANCHE_FINISHED;
        memmove(plain->bytes, in, left);
        TrancheResult r = read_plain(context, stream, plain->bytes + left, HELD_BYTES - left, &more);
        *plain = (Held){plain->bytes, 0, left + (r ? 0 : more)};
        if (!r && (error == EILSEQ || (left > 0 && more == 0)))
            return REFUSE(context,
                          "%s, line %" PRIu64 ": its bytes are not %s; set encoding to the file's own",
                          stream->source->path, stream->line + 1, stream->encoding);
        if (r || more == 0)
            return r;
    }
}

TrancheResult stream_read(TrancheContext *context, Stream *stream, char *buffer, size_t size, size_t *got) {
    if (stream->decoder != NO_DECODER)
        return read_decoded(context, stream, buffer, size, got);
    size_t held = held_take(&stream->plain, buffer, size);
    TrancheResult r = read_plain(context, stream, buffer + held, size - held, got);
    *got += held;
    return r;
}

/* A mark says what the file is, whatever the setting expects. */
static TrancheResult choose_decoder(TrancheContext *context, Stream *stream) {
    static const char *const marks[][2] = {
        {"\xef\xbb\xbf", "UTF-8"}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}};
    Held *plain = &stream->plain;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (plain->end >= strlen(marks[i][0]) &&
            memcmp(plain->bytes, marks[i][0], strlen(marks[i][0])) == 0) {
            plain->start = strlen(marks[i][0]);
            stream->encoding = marks[i][1];
        }
    }
    const char *name = stream->encoding;
    if (!name || g_ascii_strcasecmp(name, "UTF-8") == 0 || g_ascii_strcasecmp(name, "UTF8") == 0)
        return TRANCHE_FINISHED;
    stream->decoder = iconv_open("UTF-8", g_ascii_strcasecmp(name, "latin-1") == 0 ? "latin1" : name);
    return stream->decoder != NO_DECODER
               ? TRANCHE_FINISHED
               : REFUSE(context, "there is no encoding \"%.80s\"; \"iconv -l\" lists those that there are",
                        name);
}

TrancheResult stream_open(TrancheContext *context, const Source *source, const char *encoding,
                          Stream **opened) {
    g_autoptr(Stream) stream = g_new(Stream, 1);
    /* The rejects were decoded already, unless they were rejected for their bytes. */
    bool decoded = source->text && g_utf8_validate_len(source->text, source->size, NULL);
    *stream = (Stream){source, decoded ? NULL : encoding, -1, .decoder = NO_DECODER,
                       .plain.bytes = g_malloc(HELD_BYTES)};
    if (!source->text && (stream->fd = open(source->path, O_RDONLY | O_CLOEXEC)) < 0)
        return FAIL(context, "cannot read %s: %s", source->path, g_strerror(errno));
    Held *plain = &stream->plain;
    TrancheResult r = read_raw(context, stream, plain->bytes, 4 * KIB, &plain->end);
    if (!r && plain->end >= 2 && memcmp(plain->bytes, "\x1f\x8b", 2) == 0) {
        stream->zip = g_new(struct inflate_state, 1);
        stream->raw = *plain;
        plain->bytes = g_malloc(HELD_BYTES);
        r = read_zipped(context, stream, plain->bytes, 4 * KIB, &plain->end);
    }
    if (r || (r = choose_decoder(context, stream)))
        return r;
    *opened = g_steal_pointer(&stream);
    return TRANCHE_FINISHED;
}

void stream_close(Stream *stream) {
    if (!stream)
        return;
    if (stream->fd >= 0)
        close(stream->fd);
    if (stream->decoder != NO_DECODER)
        iconv_close(stream->decoder);
    g_free(stream->zip);
    g_free(stream->raw.bytes);
    g_free(stream->plain.bytes);
    g_free(stream);
}

uint64_t stream_offset(const Stream *stream) {
    return stream->offset;
}

TrancheResult source_peek(TrancheContext *context, const Source *source, const char *encoding, size_t size,
                          GString *text, bool *whole) {
    g_autoptr(Stream) stream = NULL;
    size_t got = 0;
    g_string_set_size(text, size + TRANCHE_PADDING);
    TrancheResult r = stream_open(context, source, encoding, &stream)
                          ?: stream_read(context, stream, text->str, size, &got);
    g_string_truncate(text, r ? 0 : got);
    *whole = got + 3 < size;
    return r;
}
