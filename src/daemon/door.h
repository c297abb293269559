/* The socket that workers connect to. Any user can reach it, so a connection costs little until it has
 * named a worker that is expected under its uid. */
#pragma once

#include "daemon/daemon.h"

typedef struct Door Door;

int door_open(Daemon *daemon, Door **door, Fault *fault);
void door_close(Door *door);
const char *door_path(const Door *door);
