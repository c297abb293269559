/* Spans, dates and points in time, as people type and read them. Nothing depends on the locale. */
#pragma once

#include "common/base.h"

/* "90", "1.5h", "2min 30s". A bare number is seconds. */
int span_parse(const char *text, Usec *span);
/* "2027-01-31", also with "/" or ".", "20270131" and "31.01.2027". Returns the text after it, or NULL. */
const char *date_parse(const char *text, GDate *date);
/* Days since 1970, which is day 719163 of GLib's count. */
static inline int64_t date_to_days(const GDate *date) {
    return (int64_t)g_date_get_julian(date) - 719163;
}

static inline void date_from_days(int64_t days, GDate *date) {
    g_date_clear(date, 1);
    g_date_set_julian(date, (guint32)(days + 719163));
}

/* A date with an optional time and zone; "22:00" (the next one); "today" or "tomorrow" with an optional
 * time; "now"; "+SPAN"; "@SECONDS". Without a zone it is local time. */
int time_parse(const char *text, Usec now, Usec *time);

/* The pause after so many earlier retries. It doubles up to an hour, unless the first is longer. */
Usec retry_delay(Usec first, int64_t retries);

/* Returned by value, for use within one expression. */
typedef struct {
    char text[48];
} Phrase;

Phrase span_phrase(Usec span);
/* How far a pipeline has got. `left` is below 0 if it is not known. */
char *progress_text(int64_t rows, int64_t rate, Usec left);
/* "2027-01-31 22:00:00 CET" */
Phrase time_phrase(Usec time);
/* "2027-01-31T21:00:00Z", with a fraction if there is one. */
Phrase time_iso(Usec time);
