#include "common/notify.h"

#include "common/text.h"
#include "common/times.h"

static unsigned event_named(const char *word) {
    return text_same_name(word, "failure")    ? NOTIFY_FAILURE
           : text_same_name(word, "recovery") ? NOTIFY_RECOVERY
           : text_same_name(word, "approval") ? NOTIFY_APPROVAL
                                              : 0;
}

int notify_parse(const char *text, Notify *notify, Fault *fault) {
    g_auto(GStrv) words = g_strsplit_set(text ?: "", " \t,;", -1);
    g_autoptr(GStrvBuilder) addresses = g_strv_builder_new();
    *notify = (Notify){0};
    for (char **word = words; *word; word++) {
        const char *at = strchr(*word, '@');
        unsigned event = event_named(*word + (g_ascii_strncasecmp(*word, "on=", 3) == 0 ? 3 : 0));
        notify->events |= event;
        if (g_ascii_strncasecmp(*word, "overdue=", 8) == 0) {
            if (span_parse(*word + 8, &notify->overdue) < 0 || notify->overdue < SECOND ||
                notify->overdue > 3660 * DAY)
                return fault_invalid(fault, "\"%.80s\" needs a time, such as overdue=26h", *word);
        } else if (at && at > *word && at[1] && !strpbrk(*word, "<>\"\r\n") && g_str_is_ascii(*word))
            g_strv_builder_add(addresses, *word);
        else if (**word && !event)
            return fault_invalid(
                fault, "\"%.80s\" is not a mail address, on=failure,recovery,approval or overdue=SPAN",
                *word);
    }
    notify->addresses = g_strv_builder_end(addresses);
    if (!*notify->addresses)
        return notify->events || notify->overdue ? fault_invalid(fault, "it names no mail address") : 0;
    notify->events = notify->events ?: NOTIFY_FAILURE | NOTIFY_RECOVERY | NOTIFY_APPROVAL;
    notify->events |= notify->overdue ? NOTIFY_OVERDUE : 0;
    return 0;
}

int notify_check(const char *text, Fault *fault) {
    g_auto(Notify) notify = {0};
    return notify_parse(text, &notify, fault);
}
