#include "queue/schema.h"

#include <stddef.h>

/* Statuses are the numbers of Status, gates those of Gate, and times are microseconds since 1970. */
const char *const schema_migrations[] = {
    "CREATE TABLE facts(name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    /* Made with `tranchectl set`. One lapses when the file's own value changes. */
    "CREATE TABLE overrides(name TEXT PRIMARY KEY, value TEXT NOT NULL, file_value TEXT) WITHOUT ROWID;"
    /* What a plugin or job file last offered, so that a start loads none. */
    "CREATE TABLE plugins(path TEXT PRIMARY KEY, stamp TEXT NOT NULL, offers BLOB NOT NULL);"

    /* A directory and an environment, shared by the batches that have the same. */
    "CREATE TABLE contexts(id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, uses INTEGER NOT NULL,"
    " record BLOB NOT NULL);"
    "CREATE INDEX contexts_by_hash ON contexts(hash);"

    /* The row holds the current attempt. */
    "CREATE TABLE batches(id INTEGER PRIMARY KEY, job TEXT NOT NULL, owner INTEGER NOT NULL,"
    " user INTEGER NOT NULL, status INTEGER NOT NULL, gate INTEGER, priority INTEGER NOT NULL,"
    " slots INTEGER NOT NULL, flags INTEGER NOT NULL, lock TEXT, unique_key TEXT, not_before INTEGER,"
    " submitted INTEGER NOT NULL, token INTEGER NOT NULL, context INTEGER, trigger INTEGER, round INTEGER, "
    "attempt INTEGER,"
    " failures INTEGER, cut_offs INTEGER, worker INTEGER, started INTEGER,"
    " ended INTEGER, exit_code INTEGER, signal INTEGER, cpu INTEGER, memory INTEGER, lines INTEGER,"
    " progress INTEGER, reason TEXT, outputs BLOB, request BLOB NOT NULL);"
    "CREATE INDEX batches_by_status ON batches(status);"
    "CREATE INDEX batches_ready ON batches(owner, priority DESC) WHERE gate = 1;"
    "CREATE INDEX batches_locked ON batches(user, lock, priority DESC) WHERE gate = 2;"
    "CREATE INDEX batches_gated ON batches(gate, not_before) WHERE gate > 2;"
    "CREATE INDEX batches_by_end ON batches(ended) WHERE status BETWEEN 4 AND 8;"
    "CREATE INDEX batches_by_trigger ON batches(trigger, status) WHERE trigger IS NOT NULL;"
    "CREATE UNIQUE INDEX batches_by_key ON batches(owner, unique_key) WHERE unique_key IS NOT NULL;"

    /* Kept so that nothing has to count a long backlog. */
    "CREATE TABLE counts(status INTEGER, owner INTEGER, batches INTEGER NOT NULL,"
    " PRIMARY KEY(status, owner)) WITHOUT ROWID;"
    "CREATE TABLE attempts(batch INTEGER, attempt INTEGER, status INTEGER NOT NULL, started INTEGER,"
    " ended INTEGER, exit_code INTEGER, cpu INTEGER, memory INTEGER, reason TEXT,"
    " PRIMARY KEY(batch, attempt)) WITHOUT ROWID;"
    "CREATE TABLE actions(batch INTEGER NOT NULL, time INTEGER NOT NULL, uid INTEGER NOT NULL,"
    " action TEXT NOT NULL);"
    "CREATE INDEX actions_by_batch ON actions(batch);"
    "CREATE TABLE dependencies(batch INTEGER, needs INTEGER, any_status INTEGER NOT NULL,"
    " met INTEGER NOT NULL, PRIMARY KEY(batch, needs)) WITHOUT ROWID;"
    "CREATE INDEX dependencies_by_need ON dependencies(needs);"
    "CREATE TABLE locks(user INTEGER, name TEXT, batch INTEGER NOT NULL, PRIMARY KEY(user, name))"
    " WITHOUT ROWID;"

    /* watched_statuses is set for the type "batch". */
    "CREATE TABLE triggers(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, type TEXT NOT NULL,"
    " job TEXT NOT NULL, owner INTEGER NOT NULL, enabled INTEGER NOT NULL, flags INTEGER NOT NULL,"
    " created INTEGER NOT NULL, last_fired INTEGER, cursor INTEGER NOT NULL, entries INTEGER,"
    " state_bytes INTEGER NOT NULL DEFAULT 0, watched_statuses INTEGER, settings BLOB NOT NULL,"
    " options BLOB NOT NULL, params BLOB NOT NULL, UNIQUE(owner, name));"
    "CREATE INDEX triggers_chained ON triggers(owner) WHERE watched_statuses IS NOT NULL;"
    "CREATE TABLE trigger_state(trigger INTEGER, key TEXT, value TEXT NOT NULL, PRIMARY KEY(trigger, key))"
    " WITHOUT ROWID;"
    /* A ring: an entry takes the place of an older one. */
    "CREATE TABLE trigger_history(trigger INTEGER, place INTEGER, number INTEGER NOT NULL,"
    " time INTEGER NOT NULL, batch INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY(trigger, place))"
    " WITHOUT ROWID;"
    "CREATE TABLE notices(id INTEGER PRIMARY KEY AUTOINCREMENT, trigger INTEGER NOT NULL,"
    " batch INTEGER NOT NULL, status INTEGER NOT NULL, text TEXT NOT NULL);"
    "CREATE INDEX notices_by_trigger ON notices(trigger);"

    "CREATE TABLE steps(batch INTEGER, key TEXT, status TEXT, traits INTEGER NOT NULL, fields BLOB NOT NULL,"
    " PRIMARY KEY(batch, key)) WITHOUT ROWID;"
    "CREATE TABLE approvals(batch INTEGER, key TEXT, step TEXT NOT NULL, message TEXT NOT NULL,"
    " approvers TEXT, expires INTEGER NOT NULL, PRIMARY KEY(batch, key)) WITHOUT ROWID;"
    "CREATE TABLE job_state(user INTEGER, job TEXT, key TEXT, value TEXT NOT NULL,"
    " PRIMARY KEY(user, job, key)) WITHOUT ROWID;"
    /* The last request of each batch that changed its job's state. */
    "CREATE TABLE last_asks(batch INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, serial INTEGER NOT NULL);",

    /* `ever` and `last` are how many have had the status and when; none has an id below `first`. */
    "DROP TABLE counts;"
    "CREATE TABLE counts(status INTEGER, owner INTEGER, job TEXT, batches INTEGER NOT NULL, ever INTEGER NOT "
    "NULL,"
    " last INTEGER NOT NULL, first INTEGER NOT NULL, PRIMARY KEY(status, owner, job)) WITHOUT ROWID;"
    "INSERT INTO counts SELECT status, owner, job, count(*), count(*), max(coalesce(ended, 0)), min(id) FROM "
    "batches"
    " GROUP BY 1, 2, 3;"
    "CREATE TABLE tokens(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, owner INTEGER NOT NULL,"
    " user TEXT NOT NULL, role INTEGER NOT NULL, created INTEGER NOT NULL, expires INTEGER NOT NULL,"
    " hash TEXT NOT NULL UNIQUE, UNIQUE(owner, name));"
    "CREATE TABLE alerts(owner INTEGER, name TEXT, failed INTEGER, overdue INTEGER, watched INTEGER,"
    " good_at INTEGER, hour INTEGER, letters INTEGER, PRIMARY KEY(owner, name)) WITHOUT ROWID;"
    "CREATE TABLE letters(id INTEGER PRIMARY KEY AUTOINCREMENT, written INTEGER NOT NULL, owner INTEGER NOT "
    "NULL,"
    " batch INTEGER NOT NULL, fields BLOB NOT NULL);",

    "CREATE TABLE saved_jobs(owner INTEGER, name TEXT, version INTEGER, saved INTEGER NOT NULL,"
    " comment TEXT NOT NULL, pinned BLOB NOT NULL, PRIMARY KEY(owner, name, version));"
    /* A ring of a week: how many batches ended in each hour since 1970. */
    "CREATE TABLE outcomes(place INTEGER, status INTEGER, hour INTEGER NOT NULL, batches INTEGER NOT NULL,"
    " PRIMARY KEY(place, status)) WITHOUT ROWID;"
    /* On Slurm: where it is or was, and until when an attempt that nobody saw end may still be running. */
    "ALTER TABLE batches ADD place TEXT; ALTER TABLE batches ADD fence INTEGER;",
    NULL,
};
