/* What is installed, as a worker without a queue finds it. */
#pragma once

#include "common/descriptor.h"

/* Describes every plugin, each in a process of its own, and names every job file. Appends them as offers. */
void local_offers(bool personal, int signal_fd, GString *out);
/* Adds the definition and the source of an installed job file. */
int local_put_job_file(const char *name, bool personal, GString *out, Fault *fault);
