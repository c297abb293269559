/* What is installed, as a worker without a queue finds it. */
#pragma once

#include "common/descriptor.h"

/* Describes every plugin, each in a process of its own, and names every job file. Appends them as offers.
 * The question's "own-plugin" files and folders come before those that are installed. */
void local_offers(Record question, int signal_fd, GString *out);
/* Adds the definition and the source of an installed job file. */
int local_put_job_file(const char *name, bool personal, GString *out, Fault *fault);
