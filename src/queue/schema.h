/* The store's format. `user_version` counts the migrations that have run. */
#pragma once

/* "Tran", in the file's header. */
#define SCHEMA_APPLICATION_ID 0x5472616e

/* SQL that takes format N to N + 1, ending in NULL. A released entry never changes. */
extern const char *const schema_migrations[];
