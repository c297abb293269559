#include "expr/tree.h"

#define TERMS_MAX 4000
#define NESTING_MAX 100

typedef struct {
    Expr *expr;
    const char *at;
    ExprBinder *bind;
    void *data;
    Fault *fault;
    int nesting;
} Parser;

static Term *parse_or(Parser *parser);

static bool is_word_byte(char c) {
    return g_ascii_isalnum(c) || c == '_' || (guchar)c >= 0x80;
}

static const char *peek(Parser *parser) {
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    return parser->at;
}

/* A keyword in any case, or a sign. */
static bool take(Parser *parser, const char *token) {
    size_t length = strlen(token);
    if (g_ascii_strncasecmp(peek(parser), token, length) != 0 ||
        (is_word_byte(*token) && (is_word_byte(parser->at[length]) || parser->at[length] == '.')))
        return false;
    parser->at += length;
    return true;
}

static Term *expected(Parser *parser, const char *what) {
    const char *rest = peek(parser);
    const char *hint = g_str_has_prefix(rest, "&&") ? " (write AND)" : *rest == '!' ? " (write NOT)" : "";
    if (*rest)
        fault_write(parser->fault, FAULT_INVALID, "expected %s before \"%.24s\"%s", what, rest, hint);
    else
        fault_write(parser->fault, FAULT_INVALID, "expected %s at the end", what);
    return NULL;
}

static Term *call(Parser *parser, const char *name, Term *left, Term *right) {
    return left && right ? term_call(parser->expr, name, (Term *[]){left, right}, 2, parser->fault) : NULL;
}

static Term *call_on(Parser *parser, const char *name, Term *operand) {
    return operand ? term_call(parser->expr, name, &operand, 1, parser->fault) : NULL;
}

/* Up to the closing quote, which is doubled within. */
static bool take_quoted(Parser *parser, GString *text) {
    char quote = *parser->at++;
    for (; *parser->at != quote || parser->at[1] == quote; parser->at += 1 + (*parser->at == quote)) {
        if (!*parser->at)
            return expected(parser, quote == '"' ? "a closing \"" : "a closing '");
        g_string_append_c(text, *parser->at);
    }
    parser->at++;
    return true;
}

static Term *parse_string(Parser *parser) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (!take_quoted(parser, text))
        return NULL;
    Term *term = term_new(parser->expr, TRANCHE_STRING);
    term->constant = cell_copy_text(&parser->expr->arena, text->str, text->len);
    term->loose = true;
    return term;
}

static Term *parse_number(Parser *parser) {
    const char *start = parser->at, *plain_end = start + strspn(start, "0123456789.");
    char *end;
    g_ascii_strtod(start, &end);
    g_autofree char *text = g_strndup(start, (size_t)(end - start));
    TrancheType type = end > plain_end     ? TRANCHE_FLOAT
                       : strchr(text, '.') ? TRANCHE_DECIMAL
                                           : TRANCHE_INTEGER;
    Term *term = term_new(parser->expr, type);
    term->constant = cell_parse(&parser->expr->arena, type, text);
    if (type == TRANCHE_INTEGER && term->constant.mark)
        term->constant = cell_parse(&parser->expr->arena, term->type = TRANCHE_DECIMAL, text);
    if (is_word_byte(*end) || (end > plain_end && !strchr("eE", *plain_end)) || term->constant.mark)
        return expected(parser, "a number of at most 38 digits");
    parser->at = end;
    return term;
}

/* After the "(". */
static bool parse_list(Parser *parser, GPtrArray *terms) {
    if (take(parser, ")"))
        return true;
    do {
        Term *term = parse_or(parser);
        if (!term)
            return false;
        g_ptr_array_add(terms, term);
    } while (take(parser, ","));
    return take(parser, ")") || expected(parser, "\",\" or \")\"");
}

static Term *parse_case(Parser *parser) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    Term *subject = NULL;
    if (!take(parser, "WHEN") &&
        (!(subject = parse_or(parser)) || !(take(parser, "WHEN") || expected(parser, "WHEN"))))
        return NULL;
    do {
        Term *condition = subject ? call(parser, "=", subject, parse_or(parser)) : parse_or(parser);
        Term *result = !condition ? NULL : take(parser, "THEN") ? parse_or(parser) : expected(parser, "THEN");
        if (!result)
            return NULL;
        g_ptr_array_add(parts, condition);
        g_ptr_array_add(parts, result);
    } while (take(parser, "WHEN"));
    Term *otherwise = take(parser, "ELSE") ? parse_or(parser) : term_new(parser->expr, TYPE_NULL);
    g_ptr_array_add(parts, otherwise);
    return !otherwise            ? NULL
           : take(parser, "END") ? term_case(parser->expr, parts, parser->fault)
                                 : expected(parser, "END");
}

static Term *parse_cast(Parser *parser) {
    Term *term = take(parser, "(") ? parse_or(parser) : expected(parser, "\"(\"");
    if (!term || !take(parser, "AS"))
        return term ? expected(parser, "AS") : NULL;
    for (TrancheType type = TRANCHE_STRING; type <= TRANCHE_TIMESTAMP; type++)
        if (take(parser, type_name(type)) || (type == TRANCHE_STRING && take(parser, "text")))
            return take(parser, ")") ? term_cast(parser->expr, term, type, parser->fault)
                                     : expected(parser, "\")\"");
    return expected(parser, "string, integer, decimal, float, boolean, date or timestamp");
}

static bool starts_name(const char *at) {
    return is_word_byte(*at) || *at == '"' || g_str_has_prefix(at, "${");
}

/* Its parts may be in double quotes. In a job's own names "-" between words belongs to the name, as in
 * steps.sign-off.by. */
static bool take_name(Parser *parser, GString *name) {
    if (*parser->at == '$') {
        const char *start = parser->at;
        for (bool quoted = false; *parser->at && (quoted || *parser->at != '}'); parser->at++)
            quoted ^= *parser->at == '\'';
        g_string_append_len(name, start, parser->at + (*parser->at != '\0') - start);
        return take(parser, "}") || expected(parser, "\"}\"");
    }
    for (bool dotted = false;; dotted = true) {
        if (*parser->at == '"' && !take_quoted(parser, name))
            return false;
        bool step_name = streq(name->str, "steps.");
        while (is_word_byte(*parser->at) ||
               (dotted && *parser->at == '-' && (step_name || g_ascii_isalpha(parser->at[1]))))
            g_string_append_c(name, *parser->at++);
        if (*parser->at != '.')
            return true;
        g_string_append_c(name, *parser->at++);
    }
}

char *expr_next_name(const char **at) {
    Parser parser = {.at = *at, .fault = &(Fault){0}};
    for (g_autoptr(GString) text = g_string_new(NULL); *parser.at; g_string_truncate(text, 0)) {
        bool named = starts_name(parser.at);
        if (!named && *parser.at != '\'')
            parser.at++;
        else if (!(named ? take_name : take_quoted)(&parser, text))
            break;
        *at = parser.at;
        if (named || strstr(text->str, "${"))
            return g_strdup(named ? text->str : "'${");
    }
    return NULL;
}

/* A function's call, or a name. */
static Term *parse_name(Parser *parser) {
    g_autoptr(GString) name = g_string_new(NULL);
    if (!take_name(parser, name))
        return NULL;
    if (take(parser, "(")) {
        g_autoptr(GPtrArray) arguments = g_ptr_array_new();
        return parse_list(parser, arguments)
                   ? term_call(parser->expr, g_string_ascii_down(name)->str, (Term **)arguments->pdata,
                               arguments->len, parser->fault)
                   : NULL;
    }
    Binding binding = {0};
    if (parser->bind(parser->data, name->str, &binding, parser->fault) < 0)
        return NULL;
    Term *term = term_new(parser->expr, binding.type);
    term->loose = binding.loose;
    if (binding.constant)
        term->constant = *binding.constant;
    else
        term->slot = (int)binding.slot;
    return term;
}

static Term *parse_primary(Parser *parser) {
    const char *start = peek(parser);
    if (take(parser, "(")) {
        Term *inner = parse_or(parser);
        return !inner || take(parser, ")") ? inner : expected(parser, "\")\"");
    }
    if (*start == '\'')
        return parse_string(parser);
    if (g_ascii_isdigit(start[*start == '.']))
        return parse_number(parser);
    if (take(parser, "NULL"))
        return term_new(parser->expr, TYPE_NULL);
    if (take(parser, "TRUE") || take(parser, "FALSE")) {
        Term *term = term_new(parser->expr, TRANCHE_BOOLEAN);
        term->constant.integer = g_ascii_tolower(*start) == 't';
        return term;
    }
    if (take(parser, "CASE"))
        return parse_case(parser);
    if (take(parser, "CAST"))
        return parse_cast(parser);
    if ((take(parser, "DATE") || take(parser, "TIMESTAMP")) && *peek(parser) == '\'') {
        Term *text = parse_string(parser);
        return text ? term_cast(parser->expr, text,
                                g_ascii_tolower(*start) == 'd' ? TRANCHE_DATE : TRANCHE_TIMESTAMP,
                                parser->fault)
                    : NULL;
    }
    parser->at = start;
    return starts_name(start) ? parse_name(parser) : expected(parser, "a value");
}

/* Every way to recurse or to go on comes through here. */
static Term *descend(Parser *parser, Term *(*parse)(Parser *)) {
    if (++parser->nesting > NESTING_MAX || parser->expr->terms->len > TERMS_MAX) {
        fault_write(parser->fault, FAULT_LIMIT, "an expression may have %d parts, nested %d deep", TERMS_MAX,
                    NESTING_MAX);
        return NULL;
    }
    Term *term = parse(parser);
    parser->nesting--;
    return term;
}

static Term *parse_signed(Parser *parser) {
    return take(parser, "-") ? call_on(parser, "-", descend(parser, parse_signed))
                             : descend(parser, parse_primary);
}

static Term *parse_chain(Parser *parser, const char *const *operators, Term *(*operand)(Parser *)) {
    Term *left = operand(parser);
    for (const char *const *sign = operators; left && *sign;) {
        if (!take(parser, *sign)) {
            sign++;
            continue;
        }
        left = call(parser, *sign, left, operand(parser));
        sign = operators;
    }
    return left;
}

static Term *parse_product(Parser *parser) {
    return parse_chain(parser, (const char *[]){"*", "/", "%", NULL}, parse_signed);
}

static Term *parse_sum(Parser *parser) {
    return parse_chain(parser, (const char *[]){"+", "-", NULL}, parse_product);
}

static Term *parse_joined(Parser *parser) {
    return parse_chain(parser, (const char *[]){"||", NULL}, parse_sum);
}

/* What may follow a NOT. Gives `left` itself if none of it does. */
static Term *parse_predicate(Parser *parser, Term *left) {
    g_autoptr(GPtrArray) terms = g_ptr_array_new();
    g_ptr_array_add(terms, left);
    if (take(parser, "IN"))
        return (take(parser, "(") || expected(parser, "\"(\"")) && parse_list(parser, terms)
                   ? term_call(parser->expr, "in", (Term **)terms->pdata, terms->len, parser->fault)
                   : NULL;
    if (take(parser, "BETWEEN")) {
        Term *low = parse_joined(parser), *high = !low                  ? NULL
                                                  : take(parser, "AND") ? parse_joined(parser)
                                                                        : expected(parser, "AND");
        return high ? term_call(parser->expr, "between", (Term *[]){left, low, high}, 3, parser->fault)
                    : NULL;
    }
    for (const char *const *word = (const char *[]){"like", "ilike", "regexp", NULL}; *word; word++)
        if (take(parser, *word))
            return call(parser, *word, left, parse_joined(parser));
    return left;
}

static Term *parse_comparison(Parser *parser) {
    static const char *const signs[][2] = {{"<=", "<="}, {">=", ">="}, {"<>", "<>"}, {"!=", "<>"},
                                           {"==", "="},  {"=", "="},   {"<", "<"},   {">", ">"}};
    Term *left = parse_joined(parser);
    for (size_t i = 0; left && i < G_N_ELEMENTS(signs); i++)
        if (take(parser, signs[i][0]))
            return call(parser, signs[i][1], left, parse_joined(parser));
    if (!left)
        return NULL;
    bool is = take(parser, "IS"), negated = take(parser, "NOT");
    Term *test = !is                    ? parse_predicate(parser, left)
                 : take(parser, "NULL") ? call_on(parser, "is null", left)
                                        : expected(parser, "NULL");
    return !negated       ? test
           : test == left ? expected(parser, "IN, BETWEEN, LIKE or REGEXP")
                          : call_on(parser, "not", test);
}

static Term *parse_not(Parser *parser) {
    return take(parser, "NOT") ? call_on(parser, "not", descend(parser, parse_not))
                               : parse_comparison(parser);
}

static Term *parse_and(Parser *parser) {
    return parse_chain(parser, (const char *[]){"and", NULL}, parse_not);
}

static Term *parse_or(Parser *parser) {
    return parse_chain(parser, (const char *[]){"or", NULL}, parse_and);
}

int expr_compile(const char *text, const char **end, ExprBinder *bind, void *data, Expr **compiled,
                 Fault *fault) {
    g_autoptr(Expr) expr = g_new(Expr, 1);
    *expr = (Expr){.terms = g_ptr_array_new()};
    Parser parser = {expr, text, bind, data, .fault = fault};
    expr->root = parse_or(&parser);
    if (!expr->root || (*peek(&parser) != (end ? '}' : '\0') &&
                        !expected(&parser, end ? "an operator or \"}\"" : "an operator")))
        return -EINVAL;
    if (end)
        *end = parser.at;
    *compiled = g_steal_pointer(&expr);
    return 0;
}

void expr_free(Expr *expr) {
    if (!expr)
        return;
    POINTERS_FOREACH(Term, term, expr->terms) {
        g_clear_pointer(&term->arguments, g_ptr_array_unref);
        pattern_free(term->pattern);
        g_free(term);
    }
    g_ptr_array_unref(expr->terms);
    arena_clear(&expr->arena);
    g_free(expr);
}
