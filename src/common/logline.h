/* One line of a batch's output, in the form that OpenLog streams and that log files hold:
 * TIME, ATTEMPT, NUMBER, STREAM, PRIORITY, "." or "+", STEP and TEXT, separated by tabs. "+" marks a line
 * that goes on in the next. */
#pragma once

#include "common/bounds.h"
#include "common/record.h"

/* Starts a stream's last line, unless it broke off. The attempt and the number of the last line that the
 * batch is known to have written follow. */
#define LOG_END "end\t"

typedef struct {
    Usec time;
    int64_t attempt, number;
    char stream[8];
    int priority;
    bool partial;
    char step[NAME_BYTES_MAX + 1];
    const char *text; /* any bytes but a line feed */
    size_t size;
} LogLine;

void log_line_write(GString *out, const LogLine *line);
/* `text` is one line with its line feed. */
bool log_line_read(const char *text, size_t size, LogLine *line);

/* For a log within a field: NUL becomes the bytes 1 and 2, and 1 is doubled. */
void nuls_escape(GString *out, Record bytes);
/* In place. Gives the new size. */
size_t nuls_restore(char *text, size_t size);
