#include "common/placeholder.h"

#include "common/bounds.h"
#include "common/text.h"

/* Programs that take code as an argument, and the short options that announce it. */
static const struct {
    const char *names, *letters;
} interpreters[] = {
    {"sh|bash|rbash|dash|ash|zsh|ksh|mksh|posh|yash|fish|csh|tcsh", "c"},
    {"su|runuser|sg|flock|script", "c"},
    {"python|pypy", "c"},
    {"perl|ruby|lua", "eE"},
    {"node|nodejs", "ep"},
    {"php", "r"},
};

void placeholder_fill(GString *out, const char *text, const char *item) {
    for (const char *mark; out->len <= REQUEST_BYTES_MAX && (mark = strstr(text, "{}")); text = mark + 2) {
        g_string_append_len(out, text, mark - text);
        g_string_append(out, item);
    }
    g_string_append(out, text);
}

static const char *code_letters(const char *program) {
    const char *slash = strrchr(program, '/'), *base = slash ? slash + 1 : program;
    size_t length = strlen(base);
    while (length > 0 && strchr("0123456789.", base[length - 1]))
        length--;
    g_autofree char *name = g_strndup(base, length);
    for (size_t i = 0; i < G_N_ELEMENTS(interpreters); i++)
        if (text_in_list(name, interpreters[i].names))
            return interpreters[i].letters;
    return NULL;
}

/* Whether "{}" stands between the option that announces code and the end of that code. */
static bool in_code(const char *const *argv, const char *letters) {
    bool announced = false;
    for (; *argv; argv++) {
        const char *word = *argv;
        bool option = *word == '-' || *word == '+';
        if (g_str_has_prefix(word, "--"))
            announced |= g_str_has_prefix(word, "--command") || g_str_has_prefix(word, "--eval");
        else if (option)
            announced |= strpbrk(word, letters) != NULL;
        if (announced && strstr(word, "{}"))
            return true;
        if (announced && !option)
            return false;
        /* "-o pipefail" may stand between -c and the script. */
        if (option && word[1] != '-' && strchr("oO", word[strlen(word) - 1]) && argv[1] &&
            text_is_name(argv[1], "-"))
            argv++;
    }
    return false;
}

int placeholder_check_command(const char *const *argv, const char *variable, Fault *fault) {
    /* Any word may be the interpreter, as in "env A=1 nice sh -c ...". */
    for (; *argv; argv++) {
        const char *letters = code_letters(*argv);
        if (letters && in_code(argv + 1, letters))
            return fault_invalid(
                fault, "{} in the script of %.80s would run data as code: use the variable \"$%s\" there",
                *argv, variable);
    }
    return 0;
}
