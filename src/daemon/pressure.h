/* MaxLoad= and MaxPressure=. */
#pragma once

#include "queue/settings.h"

/* Why the machine is too busy for another start, or NULL. */
char *pressure_obstacle(const Settings *settings);
