/* orders SHAPE ROWS: writes CSV for the benchmarks, the same on every run.
 *
 * The shape is "plain", "customers", or one of the plain orders' variants: "quoted", "crlf", "unicode",
 * "long" or "wide". */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CUSTOMERS 100000
#define WIDE_COLUMNS 200
#define PICK(list) (list)[below(sizeof(list) / sizeof *(list))]

static const char *const countries[] = {"AT", "BE", "CH", "CZ", "DE", "DK", "ES", "FI", "FR", "GB",
                                        "IE", "IT", "JP", "NL", "NO", "PL", "PT", "SE", "UA", "US"};
static const char *const notes[] = {"ok", "gift", "express", "fragile", "repeat", "invoice", "by phone", ""};
static const char *const awkward_notes[] = {"\"back door, please\"", "\"the \"\"big\"\" box\"",
                                            "\"ring twice\nthen wait\""};
static const char *const foreign_notes[] = {"größer", "à l'étage", "срочно", "至急お願いします", "🎁 δώρο"};

static unsigned below(size_t end) {
    static uint64_t state = 7;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((state >> 32) * end >> 32);
}

static bool is(const char *shape, const char *name) {
    return strcmp(shape, name) == 0;
}

static void note_write(const char *shape) {
    if (below(20) == 0)
        fputs(PICK(awkward_notes), stdout);
    else if (is(shape, "long"))
        for (unsigned words = 100 + below(200); words > 0; words--)
            printf("%s.", PICK(notes));
    else if (is(shape, "quoted"))
        printf("\"%s.\"", PICK(notes));
    else
        fputs(is(shape, "unicode") ? PICK(foreign_notes) : PICK(notes), stdout);
}

static void order_write(const char *shape, long id) {
    const char *gap = is(shape, "quoted") ? "\",\"" : ",", *edge = is(shape, "quoted") ? "\"" : "";
    printf("%s%ld%s2026-%02u", edge, id, gap, 1 + below(12));
    printf("-%02u%s", 1 + below(28), gap);
    printf("C%06u%s", below(CUSTOMERS), gap);
    printf("%s%s", PICK(countries), gap);
    printf("SKU-%05u%s", below(50000), gap);
    printf("%u%s", 1 + below(20), gap);
    unsigned cents = 1 + below(99999);
    printf("%u.%02u%s,", cents / 100, cents % 100, edge);
    note_write(shape);
    for (int column = 8; is(shape, "wide") && column < WIDE_COLUMNS; column++)
        printf(",%u", below(column % 2 ? 100 : 1000000));
    fputs(is(shape, "crlf") ? "\r\n" : "\n", stdout);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return EXIT_FAILURE;
    const char *shape = argv[1];
    long rows = strtol(argv[2], NULL, 10);
    if (is(shape, "customers")) {
        puts("customer,name,segment");
        for (long id = 0; id < rows; id++)
            printf("C%06ld,Customer %ld,%c\n", id, id, 'A' + below(5));
        return EXIT_SUCCESS;
    }
    fputs("id,date,customer,country,sku,qty,price,note", stdout);
    for (int column = 8; is(shape, "wide") && column < WIDE_COLUMNS; column++)
        printf(",c%d", column);
    fputs(is(shape, "crlf") ? "\r\n" : "\n", stdout);
    for (long id = 1; id <= rows; id++)
        order_write(shape, id);
    return EXIT_SUCCESS;
}
