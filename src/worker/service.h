/* What the two halves of a service's process share. */
#pragma once

#include "common/services.h"
#include "worker/context.h"

/* Takes memory from g_malloc(), and frees it when the method has returned. */
void *service_keep(void *memory);

/* service-batches.c. These are plain calls on the bus, so the queue checks them as any others. */
uint64_t batches_submit(TrancheContext *context, const char *job, const char *const *params,
                        const char *const *options);
const char *batches_get(TrancheContext *context, uint64_t id, const char *name);
TrancheResult batches_control(TrancheContext *context, uint64_t id, const char *method);
const uint64_t *batches_list(TrancheContext *context, const char *job, const char *status, size_t *count);
