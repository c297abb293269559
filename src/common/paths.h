/* Where things are. Tranche's own programs and stock plugins are found beside the running program, so an
 * installation also works from a staging folder. */
#pragma once

#include "common/fault.h"

#define PLUGIN_SUFFIX "-plugin.so"

bool queue_name_is_valid(const char *name);
/* A path relative to the folder of the running program. */
char *path_beside_program(const char *relative);
/* The plugin folders, the strongest first. For programs in Tranche's library folder. */
GStrv plugin_folders(bool user);
GStrv job_folders(bool user);
/* Every entry of those folders that is not hidden: by folder, then by name. */
GPtrArray *folders_list(char **folders);

/* The job that an installed file defines, or NULL if it is not named as one. */
char *job_name_of_file(const char *path);
/* Adds a job file's "source", and its text as "definition" fields. */
int definition_read(const char *path, GString *out, Fault *fault);
/* Adds a job file's text as "definition" fields. */
void definition_put(const char *text, GString *out);
