/* A worker's last word, kept on disk for a daemon that cannot take it now. The daemon creates the file
 * and the worker gets it as its stdin. A checksum tells a torn write from a whole one. */
#pragma once

#include "common/record.h"

/* Room that is set aside, so that an ordinary result fits on a full disk. */
#define SPOOL_RESERVED (4 * KIB)

int spool_write(int fd, Record message);
/* NULL if there is nothing whole. */
GString *spool_read(int fd);

/* The same entries one after another, for a log. `at` is moved past the entry. */
int spool_append(int fd, off_t *at, Record message);
GString *spool_next(int fd, off_t *at);
