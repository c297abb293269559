/* Where a batch's output goes: to the journal, to a log file, or to the terminal. Lines are numbered within
 * their attempt, so that a reader can resume, and can tell when it has them all. */
#pragma once

#include "common/logline.h"

typedef struct {
    GString *fields; /* for the journal, or NULL */
    char *path;      /* of the log file, or NULL */
    int file;
    GString *unwritten;
    int64_t attempt;
    _Atomic int64_t *lines;
    const char *step; /* whose lines are being written, or NULL */
} Output;

/* Reads its destinations from a "start" message. With none, it is this process's own stdout and stderr.
 * A fork can go on `sharing` its parent's numbers. */
void output_open(Output *output, Record order, bool sharing);
void output_close(Output *output);
/* `text` may hold several lines. */
void output_log(Output *output, int priority, const char *text);

/* A line from another machine, under a number of this one. It may be held until output_flush(). */
void output_repeat(Output *output, const LogLine *line);
void output_flush(Output *output);

/* A pipe from the batch. */
typedef struct {
    const char *name;
    int read_fd, write_fd;
    GString *partial;
} Stream;

#define STREAM_CLOSED ((Stream){.read_fd = -1, .write_fd = -1})

int stream_open(Stream *stream, const char *name);
/* Passes on the whole lines that are in the pipe. */
void stream_relay(Stream *stream, Output *output);
/* Passes on all that is in the pipe, a last line without its end too. */
void stream_drain(Stream *stream, Output *output);
void stream_close(Stream *stream);
