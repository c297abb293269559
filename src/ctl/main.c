#include "common/text.h"
#include "ctl/arguments.h"
#include "ctl/complete.h"

int ctl_ids(Ctl *ctl, unsigned first, GArray **ids) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(int64_t));
    for (const char *word; (word = ctl_word(ctl, first)); first++) {
        gint64 id;
        if (!g_ascii_string_to_signed(word, 10, 1, INT64_MAX, &id, NULL))
            return fault_invalid(&ctl->fault, "\"%.80s\" is not a batch id", word);
        g_array_append_val(list, id);
    }
    *ids = g_steal_pointer(&list);
    return 0;
}

void ctl_complain(const Ctl *ctl) {
    g_autofree char *text = text_display(ctl->fault.text, 4 * KIB);
    fflush(stdout);
    fprintf(stderr, "tranchectl: %s\n", text);
}

int main(int argc, char **argv) {
    Ctl ctl = {.flags = g_string_new(NULL),
               .passed = arguments_new(),
               .words = g_ptr_array_new_null_terminated(4, NULL, true)};
    const Verb *verb = NULL;
    int r = argc > 2 && streq(argv[1], "--complete") ? complete(&ctl, argv[2])
                                                     : command_line_parse(&ctl, argv, &verb);
    if (r >= 0 && verb)
        r = verb->action(&ctl);
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = fault_failed(&ctl.fault, "cannot write the output: %m");
    if (r < 0)
        ctl_complain(&ctl);

    sd_bus_close_unref(ctl.bus);
    g_free(ctl.bus_name);
    g_free(ctl.error_name);
    g_ptr_array_unref(ctl.words);
    arguments_free(ctl.passed);
    record_free(ctl.flags);
    return r < 0 ? EXIT_CALL_FAILED : r;
}
