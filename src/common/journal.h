/* Journal entries, from records whose keys are journal fields. */
#pragma once

#include "common/record.h"

/* `message` may hold any bytes. */
void journal_send(Record fields, const char *message, size_t size);
