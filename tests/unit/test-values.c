#include "unit.h"

#include "common/placeholder.h"
#include "common/status.h"
#include "common/text.h"
#include "common/times.h"
#include "common/value.h"

static void values_have_one_spelling(void **state) {
    static const struct {
        TrancheType type;
        const char *given, *canonical; /* NULL if it is refused */
    } cases[] = {
        {TRANCHE_INTEGER, " +010 ", "10"},
        {TRANCHE_INTEGER, "-9223372036854775808", "-9223372036854775808"},
        {TRANCHE_INTEGER, "9223372036854775808"},
        {TRANCHE_INTEGER, "0x10"},
        {TRANCHE_INTEGER, "1,000"},
        {TRANCHE_INTEGER, ""},
        {TRANCHE_DECIMAL, "125.00", "125.00"},
        {TRANCHE_DECIMAL, "-.5", "-.5"},
        {TRANCHE_DECIMAL, "1."},
        {TRANCHE_DECIMAL, "1e3"},
        {TRANCHE_FLOAT, "1e3", "1e3"},
        {TRANCHE_FLOAT, "nan"},
        {TRANCHE_FLOAT, "1e999"},
        {TRANCHE_BOOLEAN, "OFF", "false"},
        {TRANCHE_BOOLEAN, "1", "true"},
        {TRANCHE_BOOLEAN, ""},
        {TRANCHE_DATE, "2027/1/2", "2027-01-02"},
        {TRANCHE_DATE, "20270102", "2027-01-02"},
        {TRANCHE_DATE, "2.1.2027", "2027-01-02"},
        {TRANCHE_DATE, "2028-02-29", "2028-02-29"},
        {TRANCHE_DATE, "2027-02-29"},
        {TRANCHE_DATE, "01/02/2027"},
        {TRANCHE_DATE, "2.1.27"},
        {TRANCHE_DATE, "2027-01-021"},
        {TRANCHE_TIMESTAMP, "2027-07-01 12:00", "2027-07-01T10:00:00Z"},
        {TRANCHE_TIMESTAMP, "2027-01-01T12:00:01.25Z", "2027-01-01T12:00:01.250000Z"},
        {TRANCHE_TIMESTAMP, "2027-01-01 12:00 America/New_York", "2027-01-01T17:00:00Z"},
        {TRANCHE_TIMESTAMP, "2027-01-01T12:00-05:30", "2027-01-01T17:30:00Z"},
        {TRANCHE_TIMESTAMP, "@86400", "1970-01-02T00:00:00Z"},
        {TRANCHE_TIMESTAMP, "2027-01-01 24:00"},
        {TRANCHE_TIMESTAMP, "2027-01-01 10:00 pm"},
        {TRANCHE_TIMESTAMP, "2027-01-01 10:00 /etc/localtime"},
        {TRANCHE_TIMESTAMP, "12"},
        {TRANCHE_PATH, "a b", "/base/a b"},
        {TRANCHE_PATH, ""},
        {TRANCHE_STRING, " kept ", " kept "},
        {TRANCHE_STRING, "\xef\xbf\xbe"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        Fault fault;
        int r = value_check(&(TrancheParam){.type = cases[i].type}, cases[i].given, "/base", out, &fault);
        assert_string_equal(r < 0 ? "refused" : out->str, cases[i].canonical ?: "refused");
    }
}

static void spans_and_sizes(void **state) {
    assert_int_equal(value_integer(TRANCHE_DURATION, "90"), 90 * SECOND);
    assert_int_equal(value_integer(TRANCHE_DURATION, "1h30m"), 90 * MINUTE);
    assert_int_equal(value_integer(TRANCHE_DURATION, "1.5 Days"), 36 * HOUR);
    assert_int_equal(value_integer(TRANCHE_SIZE, "2 MiB"), 2 * MIB);
    assert_int_equal(value_integer(TRANCHE_SIZE, "1g"), 1024 * MIB);
    Usec span;
    for (const char *const *bad =
             (const char *[]){"", "-1s", "1h 30", "5M", "1e3s", "s", "1,5h", "999y", NULL};
         *bad; bad++)
        assert_true(span_parse(*bad, &span) < 0);
    assert_string_equal(span_phrase(25 * HOUR).text, "1d 1h");
    assert_string_equal(span_phrase(MINUTE).text, "1min");
    assert_string_equal(span_phrase(1500 * MSEC).text, "1.5s");
}

static void a_time_of_day_is_the_next_one(void **state) {
    Usec now, time;
    assert_int_equal(time_parse("2027-03-27 12:00", 0, &now), 0);
    static const char *const cases[][2] = {
        {"13:00", "2027-03-27T12:00:00Z"},       {"11:00", "2027-03-28T09:00:00Z"},
        {"today 11:00", "2027-03-27T10:00:00Z"}, {"Tomorrow", "2027-03-27T23:00:00Z"},
        {"+1d", "2027-03-28T11:00:00Z"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(time_parse(cases[i][0], now, &time), 0);
        assert_string_equal(time_iso(time).text, cases[i][1]);
    }
}

static void shown_text_is_harmless(void **state) {
    g_autofree char *escaped = text_display("a\n\033[1m\xc2\x9b\xff é\xc3", 100),
                    *cut = text_display("ééé", 3);
    assert_string_equal(escaped, "a\\x0a\\x1b[1m\\xc2\\x9b\\xff é\\xc3");
    assert_string_equal(cut, "éé...");
}

static void a_placeholder_may_be_an_argument_of_a_script(void **state) {
    Fault fault;
    assert_int_equal(placeholder_check_command((const char *[]){"sh", "-c", "cat \"$1\"", "sh", "{}", NULL},
                                               "ITEM", &fault),
                     0);
    assert_int_equal(
        placeholder_check_command((const char *[]){"bash", "script.sh", "{}", NULL}, "ITEM", &fault), 0);
    assert_int_equal(placeholder_check_command((const char *[]){"wc", "-c", "{}", NULL}, "ITEM", &fault), 0);
    assert_true(
        placeholder_check_command((const char *[]){"sh", "-c", "--", "cat {}", NULL}, "FILE", &fault) < 0);
    assert_contains(fault.text, "\"$FILE\"");
}

static void only_a_restart_leaves_a_final_status(void **state) {
    for (Status from = 0; from < STATUS_COUNT; from++) {
        assert_int_equal(status_from_name(status_name(from)), from);
        assert_true(text_in_list(status_name(from), STATUS_NAMES));
        for (Status to = 0; to < STATUS_COUNT; to++) {
            if (status_is_final(from))
                assert_int_equal(status_may_become(from, to), to == STATUS_WAITING);
            if (status_is_success(to))
                assert_int_equal(status_may_become(from, to), from == STATUS_RUNNING);
        }
    }
}

int main(void) {
    setenv("TZ", "Europe/Berlin", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_one_spelling),
        cmocka_unit_test(spans_and_sizes),
        cmocka_unit_test(a_time_of_day_is_the_next_one),
        cmocka_unit_test(shown_text_is_harmless),
        cmocka_unit_test(a_placeholder_may_be_an_argument_of_a_script),
        cmocka_unit_test(only_a_restart_leaves_a_final_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
