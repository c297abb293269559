#include "ctl/request.h"

#include "common/bounds.h"
#include "common/lines.h"
#include "common/text.h"
#include "ctl/local.h"

#include <sys/stat.h>

static int read_params_file(Ctl *ctl, const char *path, Arguments *params) {
    g_auto(Lines) lines = {0};
    g_autoptr(Arguments) filed = arguments_new();
    if (lines_open(&lines, path, REQUEST_BYTES_MAX, false, &ctl->fault) < 0 ||
        lines_read_assignments(&lines, filed, &ctl->fault) < 0)
        return -EINVAL;
    unsigned typed = params->given->len;
    ARRAY_FOREACH(Given, given, filed->given) {
        bool overridden = false;
        for (unsigned i = 0; i < typed; i++) {
            const char *name = g_array_index(params->given, Given, i).name;
            overridden |= ctl->command ? streq(name, given->name) : text_same_name(name, given->name);
        }
        if (!overridden)
            arguments_add(params, given->name, given->value, GIVEN_TEXT);
    }
    return 0;
}

int request_read(Ctl *ctl, unsigned first, const char **job, Arguments *params) {
    const char *word = ctl_word(ctl, first);
    if (ctl->command ? !*ctl->command : !word || streq(word, "command"))
        return fault_invalid(&ctl->fault, "name a job, or give a command line after --");
    *job = ctl->command ? "command" : word;
    if (!text_is_name(*job, "-.") && !is_job_file(*job))
        return fault_invalid(&ctl->fault, "there is no job \"%.80s\"; a command line goes after --", *job);
    for (first += !ctl->command || streq(word, "command"); (word = ctl_word(ctl, first)); first++)
        if (arguments_add_assignment(params, word, &ctl->fault) < 0)
            return ctl->command
                       ? -EINVAL
                       : fault_invalid(&ctl->fault,
                                       "\"%.80s\" is not of the form KEY=VALUE; a command line goes after --",
                                       word);
    return ctl_value(ctl, "params") ? read_params_file(ctl, ctl_value(ctl, "params"), params) : 0;
}

/* The daemon parses no job file, so it is checked and described here. Gives whether it names its directory.
 */
static int add_job_file(Ctl *ctl, const char **job) {
    g_autoptr(GString) question = NULL, answer = NULL;
    if (local_question(ctl, "check", *job, &question) < 0)
        return -EINVAL;
    record_put(question, "personal", ctl->user ? "true" : NULL);
    if (local_ask(ctl, question, &answer, NULL) < 0)
        return -EINVAL;
    *job = g_string_chunk_insert(ctl->passed->text, record_get(record_of(question), "job"));
    for (const char *const *key = (const char *[]){"definition", "source", NULL}; *key; key++)
        RECORD_FOREACH(value, record_of(question), *key)
            arguments_add(ctl->passed, *key, value, GIVEN_TEXT);
    bool placed = false;
    RECORD_FOREACH(field, record_of(answer), "declared") {
        placed |= field_value(field, "option=directory") != NULL;
        if (!field_value(field, "outline"))
            arguments_add(ctl->passed, "declared", field, GIVEN_TEXT);
    }
    return placed;
}

int request_add_surroundings(Ctl *ctl, const char **job) {
    g_autofree char *here = getcwd(NULL, 0);
    bool from_file = is_job_file(*job);
    if (here && !ctl->command)
        arguments_add(ctl->passed, "relative-to", here, GIVEN_TEXT);
    int placed = from_file ? add_job_file(ctl, job) : 0;
    if (placed < 0 || (!ctl->command && !from_file))
        return placed;

    ARRAY_FOREACH(Given, given, ctl->passed->given)
        placed |= streq(given->name, "directory");
    if (!placed && !here)
        return fault_failed(&ctl->fault,
                            "cannot find the current directory (%m): choose one with --directory");
    if (!placed)
        arguments_add(ctl->passed, "directory", here, GIVEN_TEXT);
    for (char **word = ctl->command; word && *word; word++)
        arguments_add(ctl->passed, "argv", *word, GIVEN_TEXT);
    for (char **assignment = environ; *assignment; assignment++)
        if (strchr(*assignment, '='))
            arguments_add(ctl->passed, "environment", *assignment, GIVEN_TEXT);
    char text[16];
    mode_t mask = umask(0);
    umask(mask);
    snprintf(text, sizeof text, "%u", mask);
    arguments_add(ctl->passed, "umask", text, GIVEN_TEXT);
    return 0;
}
