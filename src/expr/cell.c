/* Values to and from text, and from type to type. */
#include "expr/tree.h"

#include "common/times.h"

#include <math.h>

bool cell_parse(TrancheType type, Record text, Cell *cell) {
    if (type == TRANCHE_STRING) {
        cell->text = text;
        return true;
    }
    g_autofree char *given = g_strndup(text.data ?: "", text.size);
    g_autoptr(GString) checked = g_string_new(NULL);
    if (value_check(&(TrancheParam){.type = type}, given, NULL, checked, &(Fault){0}) < 0)
        return false;
    GDate date;
    if (type == TRANCHE_DECIMAL)
        return decimal_parse(checked->str, checked->len, &cell->decimal);
    if (type == TRANCHE_FLOAT)
        cell->real = g_ascii_strtod(checked->str, NULL);
    else
        cell->integer = type == TRANCHE_DATE && date_parse(checked->str, &date)
                            ? date_to_days(&date)
                            : value_integer(type, checked->str);
    return true;
}

static void float_append(GString *out, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL) != number)
        g_ascii_dtostr(text, sizeof text, number);
    g_string_append(out, text);
}

void cell_append(GString *out, TrancheType type, const Cell *cell) {
    GDate date;
    switch (type) {
    case TRANCHE_INTEGER:
        g_string_append_printf(out, "%" PRId64, cell->integer);
        break;
    case TRANCHE_DECIMAL:
        decimal_append(out, cell->decimal);
        break;
    case TRANCHE_FLOAT:
        float_append(out, cell->real);
        break;
    case TRANCHE_BOOLEAN:
        g_string_append(out, cell->integer ? "true" : "false");
        break;
    case TRANCHE_DATE:
        date_from_days(cell->integer, &date);
        g_string_append_printf(out, "%04d-%02d-%02d", g_date_get_year(&date), g_date_get_month(&date),
                               g_date_get_day(&date));
        break;
    case TRANCHE_TIMESTAMP:
        g_string_append(out, time_iso(cell->integer).text);
        break;
    default:
        record_append(out, cell->text);
    }
}

int cell_compare(TrancheType type, const Cell *a, const Cell *b) {
    if (type == TRANCHE_DECIMAL)
        return decimal_compare(a->decimal, b->decimal);
    if (type == TRANCHE_FLOAT)
        return (a->real > b->real) - (a->real < b->real);
    if (type != TRANCHE_STRING)
        return (a->integer > b->integer) - (a->integer < b->integer);
    size_t common = MIN(a->text.size, b->text.size);
    return (common ? memcmp(a->text.data, b->text.data, common) : 0)
               ?: (a->text.size > b->text.size) - (a->text.size < b->text.size);
}

static bool cast_number(TrancheType from, const Cell *in, TrancheType to, Cell *out) {
    g_autoptr(GString) text = g_string_new(NULL);
    Decimal exact = {in->integer, 0};
    if (from == TRANCHE_FLOAT) {
        char digits[400];
        float_append(text, in->real);
        if (strchr(text->str, 'e'))
            g_string_assign(text, g_ascii_formatd(digits, sizeof digits,
                                                  fabs(in->real) < 1 ? "%.30f" : "%.0f", in->real));
        if (!decimal_parse(text->str, text->len, &exact))
            return false;
    } else if (from == TRANCHE_DECIMAL)
        exact = in->decimal;

    if (to == TRANCHE_FLOAT) {
        decimal_append(text, exact);
        out->real = g_ascii_strtod(text->str, NULL);
    } else if (to == TRANCHE_DECIMAL)
        out->decimal = exact;
    else if (decimal_round(exact, 0, ROUND_NEAREST, &exact) && exact.units == (int64_t)exact.units)
        out->integer = (int64_t)exact.units;
    else
        return false;
    return true;
}

/* Between a date and a timestamp, in the local zone. */
static bool cast_time(TrancheType from, const Cell *in, Cell *out) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (from == TRANCHE_DATE)
        cell_append(text, from, in);
    else
        g_string_append_len(text, time_phrase(in->integer).text, strlen("YYYY-MM-DD"));
    return cell_parse(from == TRANCHE_DATE ? TRANCHE_TIMESTAMP : TRANCHE_DATE, record_of(text), out);
}

static Mark cast(Call *call) {
    TrancheType from = call_type(call, 0), to = call->term->type;
    bool good = from == TRANCHE_STRING ? cell_parse(to, call->in->text, call->out)
                : to == TRANCHE_STRING ? false
                : to >= TRANCHE_DATE   ? cast_time(from, call->in, call->out)
                                       : cast_number(from, call->in, to, call->out);
    if (good)
        return MARK_VALUE;
    g_autoptr(GString) text = g_string_new(NULL);
    cell_append(text, from, call->in);
    if (to == TRANCHE_STRING)
        return call_give_text(call, g_string_free(g_steal_pointer(&text), false));
    return call_fail(call, "\"%.80s\" is not a valid %s", text->str, type_name(to));
}

const Function cast_function = {"cast", .kernel = cast};
