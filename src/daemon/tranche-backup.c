/* Copies a live store into a new file, as of one moment. What goes wrong is told on stdout. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("tranche-backup is started by tranched. Use \"tranchectl backup FILE\".\n", stderr);
        return 2;
    }
    sqlite3 *db;
    sqlite3_stmt *copy = NULL;
    int good = sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
               sqlite3_busy_timeout(db, 10000) == SQLITE_OK &&
               sqlite3_prepare_v2(db, "VACUUM INTO ?", -1, &copy, NULL) == SQLITE_OK &&
               sqlite3_bind_text(copy, 1, argv[2], -1, SQLITE_STATIC) == SQLITE_OK &&
               sqlite3_step(copy) == SQLITE_DONE;
    if (!good)
        fputs(sqlite3_errmsg(db), stdout);
    sqlite3_finalize(copy);
    sqlite3_close(db);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
