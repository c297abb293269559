/* The binary format of COPY. */
#pragma once

#include "connection.h"

#define BINARY_HEADER_BYTES 19
/* The most that a cell takes beyond twice its text. */
#define BINARY_CELL_BYTES 20

bool binary_knows(Oid oid);
/* Each gives the end of what it has written. */
char *binary_put_header(char *out);
char *binary_put_width(char *out, uint32_t width);
/* A decimal comes as its text. */
char *binary_put_cell(char *out, Oid oid, Cell cell);
