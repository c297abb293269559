/* Where things are. Tranche's own programs and stock plugins are found beside the running program, so an
 * installation also works from a staging folder. */
#pragma once

#include "common/base.h"

#define PLUGIN_SUFFIX "-plugin.so"

bool queue_name_is_valid(const char *name);
/* A path relative to the folder of the running program. */
char *path_beside_program(const char *relative);
/* The plugin folders, the strongest first. For programs in Tranche's library folder. */
GStrv plugin_folders(bool user);
/* Every entry of those folders that is not hidden: by folder, then by name. */
GPtrArray *plugin_folders_list(char **folders);
