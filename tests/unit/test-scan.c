#include "unit.h"

#include "../../plugins/formats/records.h"

#define WORDS 8

static size_t text_make(GRand *chance, const char *const *pieces, int count, char *text) {
    size_t size = 0, wanted = (size_t)g_rand_int_range(chance, 0, 64 * (WORDS - 2));
    memset(text, 0, 64 * WORDS);
    while (size < wanted)
        size = (size_t)(stpcpy(text + size, pieces[g_rand_int_range(chance, 0, count)]) - text);
    return size;
}

static void every_form_finds_the_records_of_the_slow_reader(void **state) {
    static const char *const pieces[] = {"\"",   "\"\"", ",", ",\"", "\",", "\n",
                                         "\r\n", "\r",   "é", "abc", ";"};
    g_autoptr(GRand) chance = g_rand_new_with_seed(test_seed());
    for (int round = 0; round < test_rounds(4000); round++) {
        char text[64 * WORDS];
        size_t size = text_make(chance, pieces, G_N_ELEMENTS(pieces), text);
        text[size++] = '\n';

        uint32_t ends[64 * WORDS], fields[64 * WORDS], records = 0;
        const char *at = text;
        g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
        while (at && at < text + size && (at = fields_read(at, text + size, ',', all))) {
            fields[records] = all->len;
            ends[records] = (uint32_t)(at - text);
            at = text + after_end(text, ends[records++]);
        }
        for (const ScanForm *form = scan_forms(); form->name; form++) {
            Word words[WORDS];
            uint32_t found[64 * WORDS + SCAN_SLACK];
            Scan scan = scan_text(form, text, size / 64 + 1, (Dialect){','}, words);
            assert_int_equal(scan.records, records);
            assert_int_equal(scan.in_quotes, !at);
            assert_int_equal(scan.ascii, g_str_is_ascii(text));
            assert_int_equal(form->positions(words, size / 64 + 1, true, found), records);
            assert_memory_equal(found, ends, records * sizeof *ends);
            assert_int_equal(form->positions(words, size / 64 + 1, false, found), all->len);
            for (uint32_t i = 0; i < records; i++)
                assert_int_equal(found[fields[i] - 1], ends[i]);
        }
    }
}

static void text_is_utf8_exactly_if_glib_says_so(void **state) {
    static const char *const pieces[] = {"a",    "0123456789", "é",    "€",    "😀",    "\xf4\x8f\xbf\xbf",
                                         "\x80", "\xc0",       "\xe0", "\xed", "\xa0", "\xf4\x90",
                                         "\xf0", "\xff",       "\xc3"};
    g_autoptr(GRand) chance = g_rand_new_with_seed(test_seed());
    for (int round = 0; round < test_rounds(40000); round++) {
        char text[64 * WORDS];
        size_t size = text_make(chance, pieces, 6, text);
        for (int i = round % 4; i > 0 && size > 4; i--) {
            const char *piece = pieces[g_rand_int_range(chance, 6, G_N_ELEMENTS(pieces))];
            for (size_t at = (round % 8 < 4 ? size / 2 : size - 4) + i - 1; *piece; at++)
                text[at] = *piece++;
        }
        size -= size > 0 && round % 5 == 0;
        assert_int_equal(utf8_prefix(text, size) == size, g_utf8_validate_len(text, size, NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_finds_the_records_of_the_slow_reader),
        cmocka_unit_test(text_is_utf8_exactly_if_glib_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
