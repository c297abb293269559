#include "ctl/arguments.h"

#include "common/options.h"
#include "common/paths.h"
#include "common/text.h"
#include "config.h"
#include "ctl/remote.h"

static const Verb *const verb_lists[] = {
    submit_verbs,   run_verbs,     list_verbs,  show_verbs, logs_verbs,  wait_verbs, control_verbs,
    approval_verbs, trigger_verbs, queue_verbs, jobs_verbs, saved_verbs, call_verbs, token_verbs,
};

static const TrancheParam global_flags[] = {
    {"queue", TRANCHE_STRING, .description = "The queue ($TRANCHE_QUEUE, or default)"},
    {"user", TRANCHE_BOOLEAN, .description = "Your own queue, not the system's"},
    {"host", TRANCHE_STRING, .description = "Do it on [USER@]HOST[:PORT], over ssh"},
    {"json", TRANCHE_BOOLEAN, .description = "Print JSON"},
    {"help", TRANCHE_BOOLEAN, .description = "Show this help, or a verb's"},
    {"version", TRANCHE_BOOLEAN, .description = "Show the version"},
    {0},
};

static const char *const short_flags[][2] = {
    {"q", "queue"},    {"h", "help"},  {"a", "all"},    {"f", "follow"},
    {"p", "property"}, {"n", "limit"}, {"o", "option"}, {"H", "host"},
};

static void print_flags(const TrancheParam *flags) {
    for (const TrancheParam *flag = flags; flag && flag->name; flag++) {
        if (flag->flags & OPTION_INTERNAL)
            continue;
        char lead[] = "   ";
        for (size_t i = 0; i < G_N_ELEMENTS(short_flags); i++)
            if (streq(short_flags[i][1], flag->name))
                snprintf(lead, sizeof lead, "-%c,", *short_flags[i][0]);
        TrancheType type = flag->type;
        const char *value = type == TRANCHE_BOOLEAN     ? ""
                            : type == TRANCHE_INTEGER   ? " N"
                            : type == TRANCHE_DURATION  ? " SPAN"
                            : type == TRANCHE_TIMESTAMP ? " TIME"
                            : type == TRANCHE_PATH      ? " PATH"
                                                        : " TEXT";
        printf("  %s --%s%-*s %s\n", lead, flag->name, 20 - (int)strlen(flag->name), value,
               flag->description);
    }
}

static void print_help(const Verb *verb) {
    if (verb) {
        printf("Usage: tranchectl %s %s\n\n%s.\n\nOptions:\n", verb->name, verb->usage, verb->summary);
        print_flags(verb->flags);
        print_flags(verb->passed);
    } else {
        puts("Usage: tranchectl [OPTIONS] VERB ...\n\nSubmit and manage batches.\n\nVerbs:");
        for (size_t i = 0; i < G_N_ELEMENTS(verb_lists); i++)
            for (verb = verb_lists[i]; verb->name; verb++)
                printf("  %-17s %s\n", verb->name, verb->summary);
        puts("\nOptions:");
    }
    print_flags(global_flags);
    puts("\nSee tranchectl(1).");
}

static const Verb *verb_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(verb_lists); i++)
        for (const Verb *verb = verb_lists[i]; verb->name; verb++)
            if (streq(verb->name, name))
                return verb;
    return NULL;
}

static const TrancheParam *flag_named(const TrancheParam *flags, const char *name) {
    const TrancheParam *flag = flags ? param_find(flags, name) : NULL;
    return flag && !(flag->flags & OPTION_INTERNAL) ? flag : NULL;
}

typedef struct {
    Ctl *ctl;
    const Verb *verb;
    Arguments *global, *own;
    const char *group; /* the first word of a verb that has two */
    const TrancheParam *lacking;
    char **host_from, **host_to; /* the words of --host */
} Parser;

/* Times and paths mean what they mean here, not in the daemon's zone and directory. */
static int pass_on(Ctl *ctl, const TrancheParam *flag, const char *value) {
    g_autoptr(GString) checked = g_string_new(NULL);
    g_autofree char *here = flag->type == TRANCHE_PATH ? g_get_current_dir() : NULL;
    bool several = (flag->flags & TRANCHE_LIST) &&
                   (flag->type == TRANCHE_INTEGER || flag->type == TRANCHE_CHOICE) && *value;
    g_auto(GStrv) items = several ? g_strsplit(value, ",", -1) : g_strdupv((char *[]){(char *)value, NULL});
    for (char **item = items; *item; item++) {
        if (value_check(flag, *item, here, g_string_truncate(checked, 0), &ctl->fault) < 0)
            return fault_at(&ctl->fault, "option --%s", flag->name);
        arguments_add(ctl->passed, flag->name, checked->str, GIVEN_TEXT);
    }
    return 0;
}

/* Moves `argv` past the value, if that is a word of its own. */
static int take_flag(Parser *parser, char ***argv) {
    Fault *fault = &parser->ctl->fault;
    char **first = *argv;
    const char *word = **argv, *value = NULL;
    g_autofree char *name = NULL;
    if (word[1] == '-') {
        name = g_strndup(word + 2, strcspn(word + 2, "="));
        value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    }
    for (size_t i = 0; !name && i < G_N_ELEMENTS(short_flags); i++) {
        if (word[1] == *short_flags[i][0]) {
            name = g_strdup(short_flags[i][1]);
            value = word[2] ? word + 2 : NULL;
        }
    }

    const Verb *verb = parser->verb;
    const TrancheParam *global = name ? flag_named(global_flags, name) : NULL;
    const TrancheParam *own = name && verb ? flag_named(verb->flags, name) : NULL;
    const TrancheParam *flag = global ?: own ?: name && verb ? flag_named(verb->passed, name) : NULL;
    if (!flag)
        return fault_invalid(fault, "unknown option %.80s%s; see \"tranchectl %s%s--help\"", word,
                             verb && verb->takes_command ? " (a command line goes after --)" : "",
                             verb ? verb->name : "", verb ? " " : "");
    value = value ?: flag->type == TRANCHE_BOOLEAN ? "true" : *++*argv;
    if (!value) {
        parser->lacking = flag;
        return fault_invalid(fault, "option --%s needs a value", flag->name);
    }
    if (global && streq(flag->name, "host")) {
        parser->host_from = first;
        parser->host_to = *argv;
    }
    if (!global && !own)
        return pass_on(parser->ctl, flag, value);
    arguments_add(global ? parser->global : parser->own, flag->name, value, GIVEN_TEXT);
    return 0;
}

static int take_verb(Parser *parser, const char *word) {
    g_autofree char *name = parser->group ? g_strconcat(parser->group, " ", word, NULL) : g_strdup(word);
    if (text_in_list(name, "trigger|token|job"))
        parser->group = word;
    else if (!(parser->verb = verb_named(name)))
        return fault_invalid(&parser->ctl->fault, "unknown verb \"%.80s\"; see \"tranchectl --help\"", name);
    return 0;
}

static int take_words(Parser *parser, char **argv) {
    Ctl *ctl = parser->ctl;
    for (; *argv && !ctl->command; argv++) {
        const char *word = *argv;
        if (streq(word, "--"))
            ctl->command = argv + 1;
        else if (word[0] == '-' && word[1] && !g_ascii_isdigit(word[1])) {
            if (take_flag(parser, &argv) < 0)
                return -EINVAL;
        } else if (parser->verb)
            g_ptr_array_add(ctl->words, (char *)word);
        else if (streq(word, "help"))
            arguments_add(parser->global, "help", "true", GIVEN_TEXT);
        else if (take_verb(parser, word) < 0)
            return -EINVAL;
    }
    return 0;
}

static void scope_choose(Ctl *ctl) {
    const char *inherited = getenv("TRANCHE_QUEUE");
    ctl->queue = ctl_value(ctl, "queue") ?: inherited && *inherited ? inherited : "default";
    ctl->user = ctl_flag(ctl, "user");
}

bool command_line_survey(Ctl *ctl, char **argv, Outlook *outlook) {
    g_autoptr(Arguments) global = arguments_new(), own = arguments_new();
    Parser parser = {ctl, NULL, global, own};
    if ((take_words(&parser, argv + 1) < 0 && !parser.lacking) ||
        params_check(&(ParamRules){global_flags, .noun = "option"}, global, ctl->flags, &ctl->fault) < 0)
        return false;
    scope_choose(ctl);
    const Verb *chosen = outlook->verb = parser.verb;
    outlook->flag = parser.lacking;
    const TrancheParam *lists[] = {global_flags, chosen ? chosen->flags : NULL,
                                   chosen ? chosen->passed : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const TrancheParam *flag = lists[i]; flag && flag->name; flag++)
            if (!(flag->flags & OPTION_INTERNAL))
                g_ptr_array_add(outlook->flags, g_strconcat("--", flag->name, NULL));
    for (size_t i = 0; !chosen && i < G_N_ELEMENTS(verb_lists); i++) {
        for (const Verb *verb = verb_lists[i]; verb->name; verb++) {
            g_auto(GStrv) words = g_strsplit(verb->name, " ", 2);
            if (!parser.group || streq(*words, parser.group))
                g_ptr_array_add(outlook->verbs, g_strdup(words[parser.group != NULL]));
        }
    }
    return queue_name_is_valid(ctl->queue);
}

int command_line_parse(Ctl *ctl, char **argv, const Verb **chosen) {
    g_autoptr(Arguments) global = arguments_new(), own = arguments_new();
    Parser parser = {ctl, NULL, global, own};
    if (take_words(&parser, argv + 1) < 0 ||
        params_check(&(ParamRules){global_flags, .noun = "option"}, global, ctl->flags, &ctl->fault) < 0)
        return -EINVAL;
    *chosen = NULL;
    if (ctl_flag(ctl, "version")) {
        puts("tranchectl " TRANCHE_VERSION);
        return 0;
    }
    if (ctl_flag(ctl, "help")) {
        print_help(parser.verb);
        return 0;
    }

    g_autofree char *usual = g_strconcat(parser.group ?: "", parser.group ? " list" : "list", NULL);
    const Verb *verb = parser.verb ?: verb_named(usual);
    if (verb->flags &&
        params_check(&(ParamRules){verb->flags, .noun = "option"}, own, ctl->flags, &ctl->fault) < 0)
        return -EINVAL;
    while (ctl->command && !verb->takes_command && *ctl->command)
        g_ptr_array_add(ctl->words, *ctl->command++);
    if (ctl->words->len < verb->words_min || ctl->words->len > verb->words_max)
        return fault_invalid(&ctl->fault, "usage: tranchectl %s %s", verb->name, verb->usage);

    scope_choose(ctl);
    ctl->json = ctl_flag(ctl, "json");
    if (!queue_name_is_valid(ctl->queue))
        return fault_invalid(
            &ctl->fault, "\"%.80s\" is not a queue name: use a to z, then up to 31 of those, digits, _ and -",
            ctl->queue);
    *chosen = verb;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (char **word = argv + 1; parser.host_from && *word; word++)
        if (word < parser.host_from || word > parser.host_to)
            g_ptr_array_add(others, *word);
    return parser.host_from ? remote_run(ctl, ctl_value(ctl, "host"), others) : 0;
}
