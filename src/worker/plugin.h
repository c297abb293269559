/* Loads a plugin file. That runs its constructors, so it happens only in a process that may be lost. */
#pragma once

#include "common/descriptor.h"

#include <tranche/service.h>

typedef struct {
    TranchePlugin table; /* padded or cut to this version's size */
    GString *offers;     /* as descriptor_write() gives them */
    GArray *descriptors; /* checked */
} Plugin;

/* What it allocates lasts as long as the process. */
int plugin_load(const char *path, Plugin *plugin, Fault *fault);
/* `entry` is a TrancheJob, a TrancheTrigger, or the like, as the kind says. */
int plugin_find(const Plugin *plugin, Kind kind, const char *name, void *entry, const Descriptor **descriptor,
                Fault *fault);
/* `name` is SERVICE.METHOD. */
int plugin_find_method(const Plugin *plugin, const char *name, TrancheMethod *method,
                       const Descriptor **descriptor, Fault *fault);
