/* What the manual's examples do not show: errors, nulls, and columns of many rows. */
#include "expr/expr.h"
#include "unit.h"

static int bind_n(void *data, const char *name, Binding *binding, Fault *fault) {
    *binding = binding_for(TRANCHE_INTEGER);
    return streq(name, "n") ? 0 : fault_invalid(fault, "no name %s", name);
}

/* The results for n = 0, 4 and NULL; or why it is refused. */
static char *results(const char *text) {
    g_autoptr(Expr) expr = NULL;
    Fault fault;
    if (expr_compile(text, NULL, bind_n, NULL, &expr, &fault) < 0)
        return g_strconcat("refused: ", fault.text, NULL);
    g_auto(Arena) arena = {0};
    const Cell n[] = {cell_integer(0), cell_integer(4), CELL_NULL};
    const Cell *cells = expr_evaluate(expr, (const Cell *[]){n}, 3, &arena);
    GString *out = g_string_new(NULL);
    for (int row = 0; row < 3; row++) {
        g_string_append(out, row ? " " : "");
        if (cells[row].mark == TRANCHE_VALUE)
            cell_append(out, expr_binding(expr).type, cells[row]);
        else
            g_string_append(out, cells[row].mark == TRANCHE_NULL ? "NULL" : "ERROR");
    }
    return g_string_free(out, false);
}

static void each_row_has_its_own_value_null_or_error(void **state) {
    static const char *const cases[][2] = {
        {"1 / n", "ERROR 0.25 NULL"},
        {"n <> 0 AND 1 / n > 0", "false true NULL"},
        {"CASE WHEN n = 0 THEN -1 ELSE 8 % n END", "-1 0 NULL"},
        {"coalesce(n, 1 / 0)", "0 4 ERROR"},
        {"n IN (4, NULL)", "NULL true NULL"},
        {"n NOT IN (4, 5)", "true false NULL"},
        {"n > 1 OR TRUE", "true true true"},
        {"n * 1.50", "0.00 6.00 NULL"},
        {"round(-n / 8)", "0 -1 NULL"},
        {"round(n / 3, 2)", "0.00 1.33 NULL"},
        {"9223372036854775807 + n", "9223372036854775807 ERROR NULL"},
        {"(-9223372036854775807 - 1) % (n - 1)", "0 -2 NULL"},
        {"n * 99999999999999999999999999999999999999", "0 ERROR NULL"},
        {"substr('h\xc3\xa9llo', n + 2, 1)", "\xc3\xa9  NULL"},
        {"'50%' || n LIKE '50%4'", "false true NULL"},
        {"DATE '2028-02-25' + n", "2028-02-25 2028-02-29 NULL"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = results(cases[i][0]);
        if (!streq(got, cases[i][1]))
            fail_msg("%s gives %s", cases[i][0], got);
    }
}

static void what_is_wrong_is_refused_with_its_cause(void **state) {
    static const char *const cases[][2] = {
        {"n +", "expected a value"},
        {"n && n", "write AND"},
        {"'a", "closing"},
        {"m", "no name m"},
        {"uper('a')", "upper"},
        {"n + TRUE", "boolean"},
        {"DATE '2027-02-30'", "2027-02-30"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = results(cases[i][0]);
        assert_contains(got, "refused: ");
        assert_contains(got, cases[i][1]);
    }
    g_autofree char *deep = g_strnfill(100000, '('), *got = results(deep);
    assert_contains(got, "nested");
}

/* The sanitizers are the judge of most of these. */
static void random_expressions_give_a_result_or_a_cause(void **state) {
    static const char *const values[] = {"n",
                                         "0",
                                         "-1",
                                         "9223372036854775807",
                                         "(-9223372036854775807 - 1)",
                                         "1.5",
                                         "1e308",
                                         "''",
                                         "'\xff('",
                                         "NULL",
                                         "today()",
                                         "now()",
                                         "0.00000000000000000000000000000000000001",
                                         "99999999999999999999999999999999999999"};
    static const char *const forms[] = {"(@ + @)",
                                        "(@ - @)",
                                        "(@ * @)",
                                        "(@ / @)",
                                        "(@ % @)",
                                        "-@",
                                        "abs(@)",
                                        "round(@, @)",
                                        "floor(@)",
                                        "(@ || @)",
                                        "(@ < @)",
                                        "substr(@, @, @)",
                                        "right(@, @)",
                                        "lpad(@, @, @)",
                                        "split_part(@, @, @)",
                                        "replace(@, @, @)",
                                        "regexp_extract(@, @, @)",
                                        "(@ LIKE @)",
                                        "add_months(@, @)",
                                        "add_seconds(@, @)",
                                        "strftime(@, @)",
                                        "CAST(@ AS integer)",
                                        "CAST(@ AS decimal)",
                                        "least(@, @)"};
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    int compiled = 0, rounds = test_rounds(40000);
    for (int round = 0; round < rounds; round++) {
        g_autoptr(GString) text = g_string_new("@");
        for (int i = 0; strchr(text->str, '@'); i++)
            g_string_replace(text, "@",
                             i <= round % 2 ? forms[g_rand_int(random) % G_N_ELEMENTS(forms)]
                                            : values[g_rand_int(random) % G_N_ELEMENTS(values)],
                             1);
        g_autofree char *got = results(text->str);
        assert_string_not_equal(got, "refused: ");
        compiled += !g_str_has_prefix(got, "refused: ");
    }
    assert_true(compiled > rounds / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_has_its_own_value_null_or_error),
        cmocka_unit_test(what_is_wrong_is_refused_with_its_cause),
        cmocka_unit_test(random_expressions_give_a_result_or_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
