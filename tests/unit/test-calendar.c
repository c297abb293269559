#include "unit.h"

#include "common/calendar.h"
#include "common/times.h"

/* A text that starts with "cron " is in that syntax. */
static int parse(const char *text, const char *zone, Calendar *calendar, Fault *fault) {
    return g_str_has_prefix(text, "cron ") ? calendar_from_cron(text + 5, zone, calendar, fault)
                                           : calendar_from_systemd(text, zone, calendar, fault);
}

static Usec moment(const char *text) {
    Usec time = 0;
    assert_int_equal(time_parse(text, 0, &time), 0);
    return time;
}

static void slots_fall_where_expected(void **state) {
    static const struct {
        const char *text, *zone, *after, *slots;
    } cases[] = {
        {"02:30", "Europe/Berlin", "2027-03-27 00:00Z", "03-27T01:30 03-28T01:00 03-29T00:30"},
        {"02:30", "Europe/Berlin", "2027-03-28 00:59:59Z", "03-28T01:00 03-29T00:30"},
        {"02:30", "Europe/Berlin", "2027-10-30 00:00Z", "10-30T00:30 10-31T00:30 11-01T01:30"},
        {"02:30", "Europe/Berlin", "2027-10-31 01:10Z", "11-01T01:30"},
        {"*:00/30", "Europe/Berlin", "2027-10-30 23:45Z",
         "10-31T00:00 10-31T00:30 10-31T01:00 10-31T01:30 10-31T02:00"},
        {"*:00/30", "Europe/Berlin", "2027-03-28 00:15Z", "03-28T00:30 03-28T01:00 03-28T01:30"},
        {"02,03:00,30", "Europe/Berlin", "2027-03-28 00:00Z", "03-28T01:00 03-28T01:30 03-29T00:00"},
        {"daily", "America/Santiago", "2027-09-04 12:00Z", "09-05T04:00 09-06T03:00"},
        {"02:15 Australia/Lord_Howe", NULL, "2027-10-02 00:00Z", "10-02T15:30 10-03T15:15"},
        {"*-*~01 18:00", "UTC", "2028-01-31 18:00Z", "02-29T18:00 03-31T18:00"},
        {"Fri *-*~07/1", "UTC", "2027-01-01 12:00Z", "01-29T00:00 02-26T00:00"},
        {"cron 0 0 13 * 5", "UTC", "2027-01-02 00:00Z", "01-08T00:00 01-13T00:00 01-15T00:00"},
        {"cron 0 0 */2 * fri", "UTC", "2027-01-02 00:00Z", "01-15T00:00 01-29T00:00"},
        {"cron 5-20/10 4 * JAN,Mar 0", "UTC", "2027-01-30 00:00Z", "01-31T04:05 01-31T04:15 03-07T04:05"},
        {"cron 0 0 * * sat-sun", "UTC", "2027-01-01 00:00Z", "01-02T00:00 01-03T00:00 01-09T00:00"},
        {"cron 0 0 * * */3", "UTC", "2027-01-01 00:00Z", "01-02T00:00 01-03T00:00 01-06T00:00"},
        {"cron 0 0 * * 7", "UTC", "2027-01-01 00:00Z", "01-03T00:00 01-10T00:00"},
        {"cron @weekly", "UTC", "2027-01-01 00:00Z", "01-03T00:00"},
        {"cron 30 2 * * *", "Europe/Berlin", "2027-03-28 00:00Z", "03-28T01:00"},
        {"cron 0 12 1 6 * 2027", "UTC", "2027-01-01 00:00Z", "06-01T12:00 never"},
        {"*-02-30", "UTC", "2027-01-01 00:00Z", "never"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Calendar) calendar = {0};
        g_autoptr(GString) slots = g_string_new(NULL);
        assert_int_equal(parse(cases[i].text, cases[i].zone, &calendar, &(Fault){0}), 0);
        for (Usec slot = moment(cases[i].after); slots->len < strlen(cases[i].slots);) {
            slot = calendar_next(&calendar, slot);
            g_string_append_printf(slots, "%s%.11s", slots->len ? " " : "",
                                   slot ? time_iso(slot).text + 5 : "never");
        }
        assert_string_equal(slots->str, cases[i].slots);
    }
}

static void a_daily_time_comes_once_on_every_day(void **state) {
    for (const char *const *zone = (const char *[]){"Europe/Berlin", "America/New_York", "America/Santiago",
                                                    "Australia/Lord_Howe", "Africa/Casablanca", NULL};
         *zone; zone++) {
        for (const char *const *text = (const char *[]){"00:00", "01:30", "02:00", "02:30", "23:30", NULL};
             *text; text++) {
            g_auto(Calendar) calendar = {0};
            assert_int_equal(parse(*text, *zone, &calendar, &(Fault){0}), 0);
            Usec slot = calendar_next(&calendar, moment("2027-01-01 00:00Z"));
            for (int day = 0; day < 20 * 365; day++) {
                Usec next = calendar_next(&calendar, slot);
                assert_in_range(next - slot, 23 * HOUR, 25 * HOUR);
                slot = next;
            }
        }
    }
}

static void the_last_slot_is_found_without_walking(void **state) {
    g_autoptr(GRand) chance = g_rand_new_with_seed(test_seed());
    for (const char *const *text = (const char *[]){"*:*:0/7", "Mon 02:30", "*:00/30", NULL}; *text; text++) {
        g_auto(Calendar) calendar = {0};
        assert_int_equal(parse(*text, "Europe/Berlin", &calendar, &(Fault){0}), 0);
        for (int round = 0; round < test_rounds(100); round++) {
            Usec after = moment("2027-10-30 12:00Z") + (Usec)g_rand_double_range(chance, 0, DAY), last = 0;
            Usec until = after + (Usec)g_rand_double_range(chance, 0, round % 2 ? MINUTE : DAY);
            for (Usec slot = after; (slot = calendar_next(&calendar, slot)) <= until;)
                last = slot;
            assert_int_equal(calendar_last(&calendar, after, until), last);
        }
    }
}

static void wrong_calendars_name_their_fault(void **state) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"25:00", "the hour must be from 0 to 23"},
        {"*-13-01", "the month must be from 1 to 12"},
        {"*:*/15", "a repetition needs its start"},
        {"*:0/0", "the step of the minute"},
        {"nightly", "neither a weekday"},
        {"Fri..Mon", "runs backwards"},
        {"0 2 * * *", "neither a date"},
        {"10:00 *-*-01", "out of place"},
        {"daily Mars/Olympus", "not a time zone"},
        {"daily Europe/../../../etc/passwd", "not a time zone"},
        {"10:00:00.5", "cannot read the second"},
        {"10:00\nExecStart=x", "cannot read"},
        {"cron * * * *", "expected minute, hour"},
        {"cron @reboot", "expected minute, hour"},
        {"cron 60 * * * *", "the minute must be from 0 to 59"},
        {"cron * * * * 8", "the weekday must be"},
        {"cron * * L * *", "cannot read the day"},
        {"cron */ * * * *", "the step of the minute"},
        {"cron 0 0 12 * * 1", "the year must be"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Calendar) calendar = {0};
        Fault fault = {0};
        assert_true(parse(cases[i][0], NULL, &calendar, &fault) < 0);
        assert_contains(fault.text, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_fall_where_expected),
        cmocka_unit_test(a_daily_time_comes_once_on_every_day),
        cmocka_unit_test(the_last_slot_is_found_without_walking),
        cmocka_unit_test(wrong_calendars_name_their_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
