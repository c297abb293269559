/* One file as UTF-8 text: unzipped, decoded, and without its byte order mark. */
#pragma once

#include "../stock.h"

/* A file; or, with `text`, the rows that a file of rejects holds for one header. */
typedef struct {
    const char *path;
    uint64_t size;
    const char *text;
} Source;

typedef struct Stream Stream;

/* Errors are given to the context. `encoding` may be NULL. */
TrancheResult stream_open(TrancheContext *context, const Source *source, const char *encoding,
                          Stream **stream);
void stream_close(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_close)
/* Gives fewer bytes than `size`, by more than 3, only at the end. */
TrancheResult stream_read(TrancheContext *context, Stream *stream, char *buffer, size_t size, size_t *got);
/* How much of the file itself has been read. */
uint64_t stream_offset(const Stream *stream);
/* The start of its text, with padding after it. `whole` says whether that is all. */
TrancheResult source_peek(TrancheContext *context, const Source *source, const char *encoding, size_t size,
                          GString *text, bool *whole);
