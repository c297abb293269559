/* An SQLite VFS that knows which writes to a store have been synced, and so what a power loss could leave. */
#pragma once

#include "common/base.h"

/* Follows the files in `folder`. `on_step` is called before each write and sync. A disk that `lies` takes
 * no notice of syncs. */
void fragile_disk_install(const char *folder, bool lies, void (*on_step)(void));
void fragile_disk_remove(void);
/* Writes into `folder` all that was synced, and a random choice of the sectors that were not. */
void fragile_disk_salvage(const char *folder, GRand *chance);
