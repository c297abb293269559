#include "ctl/complete.h"

#include "common/descriptor.h"
#include "common/text.h"
#include "ctl/arguments.h"
#include "ctl/local.h"
#include "ctl/print.h"

enum {
    NO_FILES,
    FILES_TOO
};

typedef struct {
    Ctl *ctl;
    const char *word;
    bool personal;
    GString *answer; /* that descriptors point into */
} Completion;

static void offer(const Completion *completion, const char *lead, const char *name, const char *tail) {
    g_autofree char *text = g_strconcat(lead, name, tail, NULL);
    if (g_ascii_strncasecmp(text, completion->word, strlen(completion->word)) == 0)
        puts(text);
}

static int offer_values(const Completion *completion, const char *lead, const TrancheParam *param) {
    g_auto(GStrv) choices =
        g_strsplit(param->type == TRANCHE_BOOLEAN ? "true|false" : param->choices ?: "", "|", -1);
    for (char **choice = choices; *choice; choice++)
        offer(completion, lead, *choice, "");
    return param->type == TRANCHE_PATH || param->type == TRANCHE_SECRET ? FILES_TOO : NO_FILES;
}

static int offer_params(const Completion *completion, const TrancheParam *params) {
    const char *equals = strchr(completion->word, '=');
    g_autofree char *name = g_strndup(completion->word, strcspn(completion->word, "=")),
                    *lead = g_strconcat(name, "=", NULL);
    for (const TrancheParam *param = params; !equals && param->name; param++)
        offer(completion, "", param->name, "=");
    const TrancheParam *param = equals ? param_find(params, name) : NULL;
    return param ? offer_values(completion, lead, param) : NO_FILES;
}

/* What is installed is asked of a local worker, so no queue has to run. NULL asks for every offer. */
static GArray *described(const Completion *completion, const char *job) {
    g_autoptr(GString) question = NULL, answer = NULL;
    Ctl *ctl = completion->ctl;
    GArray *list = NULL;
    if (local_question(ctl, job ? "check" : "offers", job ?: "", &question) < 0)
        return NULL;
    record_put(question, "personal", completion->personal ? "true" : NULL);
    record_put(question, "installed", "true");
    if (local_ask(ctl, question, &answer, NULL) < 0)
        return NULL;
    record_unnest(completion->answer, "declared", record_of(answer));
    if (!job)
        record_append(completion->answer, record_of(answer));
    descriptors_read(record_of(completion->answer), NULL, &list, &ctl->fault);
    return list;
}

static void offer_installed(const Completion *completion, Kind kind) {
    g_autoptr(GArray) offers = described(completion, NULL);
    for (unsigned i = 0; offers && i < offers->len; i++)
        if (g_array_index(offers, Descriptor, i).kind == kind)
            offer(completion, "", g_array_index(offers, Descriptor, i).name, "");
}

static void append_last_version(sd_bus_message *message, const void *job) {
    bus_append(message, "su", job, 0);
}

/* Gives whether the user has saved such a job in the queue. */
static bool offer_saved_params(const Completion *completion, const char *job) {
    g_autoptr(sd_bus_message) reply = NULL;
    if (!text_is_name(job, "-") ||
        client_call(completion->ctl, ASK_QUEUE("ExportJob", append_last_version, job), &reply) < 0 ||
        sd_bus_message_skip(reply, "s") < 0)
        return false;
    g_autoptr(json_t) params = json_from_message(reply);
    for (size_t i = 0; i < json_array_size(params); i++)
        offer(completion, "", json_text(json_array_get(params, i), "name"), "=");
    return true;
}

/* JOB [KEY=VALUE...] from the word `first` on. */
static int offer_request(const Completion *completion, unsigned first, bool with_params) {
    const char *job = ctl_word(completion->ctl, first);
    if (!job)
        offer_installed(completion, KIND_JOB);
    g_autoptr(GArray) list = job && with_params ? described(completion, job) : NULL;
    return list && list->len > 0 ? offer_params(completion, g_array_index(list, Descriptor, 0).params)
           : !job && with_params ? FILES_TOO
                                 : NO_FILES;
}

static int offer_settings(const Completion *completion, const char *type) {
    g_autoptr(GArray) offers = type ? described(completion, NULL) : NULL;
    const Descriptor *found = offers ? descriptors_find(offers, KIND_TRIGGER, type) : NULL;
    return found ? offer_params(completion, found->params) : NO_FILES;
}

static void offer_listed(const Completion *completion, const char *member, size_t column) {
    g_autoptr(json_t) rows = NULL;
    json_call(completion->ctl, ASK_QUEUE(member), &rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        offer(completion, "", json_string_value(json_array_get(json_array_get(rows, i), column)), "");
}

static int offer_words(Completion *completion, const Outlook *outlook) {
    Ctl *ctl = completion->ctl;
    const char *verb = outlook->verb ? outlook->verb->name : "";
    bool local = text_in_list(verb, "run|check|graph|preview"), adds = streq(verb, "trigger add");
    completion->personal = local || ctl->user;
    if (ctl->command)
        return FILES_TOO;
    if (outlook->flag)
        return streq(outlook->flag->name, "option") ? offer_settings(completion, ctl_word(ctl, 1))
                                                    : offer_values(completion, "", outlook->flag);
    POINTERS_FOREACH(const char, name, *completion->word == '-' ? outlook->flags : outlook->verbs)
        offer(completion, "", name, "");
    if (*completion->word == '-')
        return NO_FILES;
    if (ctl->words->len == (adds ? 2 : 0) &&
        (adds || text_in_list(verb, "submit|job export|job history|job remove")))
        offer_listed(completion, "ListSavedJobs", 0);
    const char *job = adds || streq(verb, "submit") ? ctl_word(ctl, adds ? 2 : 0) : NULL;
    if (job && offer_saved_params(completion, job))
        return strchr(completion->word, '=') ? FILES_TOO : NO_FILES;
    if (local || text_in_list(verb, "submit|jobs") || (adds && ctl->words->len >= 2))
        return offer_request(completion, adds ? 2 : 0, !streq(verb, "jobs"));
    if (adds && ctl->words->len == 1)
        offer_installed(completion, KIND_TRIGGER);
    else if (outlook->verb && !adds && g_str_has_prefix(verb, "trigger ") &&
             ctl->words->len < outlook->verb->words_max)
        offer_listed(completion, "ListTriggers", 1);
    return text_in_list(verb, "backup|job save") ? FILES_TOO : NO_FILES;
}

int complete(Ctl *ctl, const char *line) {
    /* The mark keeps an empty last word. */
    g_autofree char *marked = g_strconcat(line, ".", NULL);
    g_auto(GStrv) argv = NULL;
    int count;
    if (!g_shell_parse_argv(marked, &count, &argv, NULL) || count < 2)
        return FILES_TOO;
    g_autofree char *word = g_steal_pointer(&argv[count - 1]);
    g_autoptr(GPtrArray) verbs = g_ptr_array_new_with_free_func(g_free),
                         flags = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) answer = g_string_new(NULL);
    Outlook outlook = {.verbs = verbs, .flags = flags};
    word[strlen(word) - 1] = '\0';
    return command_line_survey(ctl, argv, &outlook)
               ? offer_words(&(Completion){ctl, word, .answer = answer}, &outlook)
               : NO_FILES;
}
