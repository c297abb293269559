/* What names a server, for the stages and for the step "sql". There is no setting for a password. */
#pragma once

#define POSTGRES_SETTINGS                                                                                    \
    {"service", .description = "A connection that pg_service.conf names"},                                   \
        {"database", .description = "If not the service's, or libpq's default"},                             \
        {"host", .description = "A host, or the folder of a socket"},                                        \
        {"port", TRANCHE_INTEGER, .description = "The server's port", .min = 1, .max = 65535},               \
        {"user", .description = "The role; its password is in ~/.pgpass or the service"}, {                  \
        "busy-timeout", TRANCHE_DURATION, 0, "How long to wait for a lock", "1min",                          \
            .max = INT32_MAX * INT64_C(1000)                                                                 \
    }

/* Those of them that choose the connection. */
#define POSTGRES_ADDRESS "service", "database", "host", "port", "user"

/* The step "sql" finds a TrancheTask's run under this name, in the plugin beside its own. */
#define POSTGRES_PLUGIN "postgres-plugin.so"
#define POSTGRES_RUN "postgres_statements_run"
