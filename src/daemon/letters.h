/* Watches for what is overdue, and hands the stored letters to the mail service, oldest first. */
#pragma once

#include "daemon/daemon.h"

Letters *letters_new(Daemon *daemon);
void letters_free(Letters *letters);
/* Before a turn's commit. Gives when there is next something to do, or 0. */
Usec letters_watch(Letters *letters, Usec now);
/* After it. */
void letters_settle(Letters *letters);
/* The settings or the installed jobs may have changed. */
void letters_reload(Letters *letters);
