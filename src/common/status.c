#include "common/status.h"

#define TO(name) STATUS_BIT(STATUS_##name)

static const struct {
    const char *name;
    unsigned next;
} statuses[STATUS_COUNT] = {
    /* Errors come before a start from after_submit, init, a missing job or a lost right. */
    [STATUS_WAITING] = {"waiting", TO(WAITING) | TO(HELD) | TO(RUNNING) | STATUSES_ERROR | TO(ABORTED) |
                                       TO(INTERRUPTED)},
    [STATUS_HELD] = {"held", TO(HELD) | TO(WAITING) | STATUSES_ERROR | TO(ABORTED)},
    /* Back to waiting for a retry, or when repeatable work was cut off. */
    [STATUS_RUNNING] = {"running", TO(WAITING) | TO(AWAITING_APPROVAL) | STATUSES_FINAL},
    [STATUS_AWAITING_APPROVAL] = {"awaiting-approval", TO(WAITING) | TO(ABORTED)},
    /* Only a restart leaves a final status. */
    [STATUS_FINISHED] = {"finished", TO(WAITING)},
    [STATUS_WARNINGS] = {"finished-with-warnings", TO(WAITING)},
    [STATUS_FUNCTIONAL_ERROR] = {"functional-error", TO(WAITING)},
    [STATUS_TECHNICAL_ERROR] = {"technical-error", TO(WAITING)},
    [STATUS_ABORTED] = {"aborted", TO(WAITING)},
    [STATUS_INTERRUPTED] = {"interrupted", TO(WAITING)},
};

const char *status_name(Status status) {
    return statuses[status].name;
}

int status_from_name(const char *name) {
    for (int status = 0; status < STATUS_COUNT; status++)
        if (streq(statuses[status].name, name))
            return status;
    return -EINVAL;
}

unsigned status_set_from_name(const char *name) {
    if (streq(name, "open"))
        return STATUSES_OPEN;
    if (streq(name, "final"))
        return STATUSES_FINAL;
    if (streq(name, "succeeded"))
        return TO(FINISHED) | TO(WARNINGS);
    if (streq(name, "failed"))
        return STATUSES_ERROR | TO(INTERRUPTED);
    int status = status_from_name(name);
    return status < 0 ? 0 : STATUS_BIT(status);
}

bool status_may_become(Status from, Status to) {
    return statuses[from].next & STATUS_BIT(to);
}
