#include "common/fault.h"

static const char *const bus_names[] = {
    [FAULT_FAILED] = "io.tranche.Error.Failed",
    [FAULT_INVALID] = "io.tranche.Error.InvalidArgument",
    [FAULT_NO_SUCH_JOB] = "io.tranche.Error.NoSuchJob",
    [FAULT_NO_SUCH_BATCH] = "io.tranche.Error.NoSuchBatch",
    [FAULT_NO_SUCH_TRIGGER] = "io.tranche.Error.NoSuchTrigger",
    [FAULT_NO_SUCH_SERVICE] = "io.tranche.Error.NoSuchService",
    [FAULT_NO_SUCH_METHOD] = "org.freedesktop.DBus.Error.UnknownMethod",
    [FAULT_BAD_TOKEN] = "io.tranche.Error.BadToken",
    [FAULT_EXISTS] = "io.tranche.Error.AlreadyExists",
    [FAULT_WRONG_STATUS] = "io.tranche.Error.WrongStatus",
    [FAULT_REFUSED_BY_JOB] = "io.tranche.Error.RefusedByJob",
    [FAULT_LIMIT] = "io.tranche.Error.LimitExceeded",
    [FAULT_STORE] = "io.tranche.Error.StoreFailed",
    [FAULT_DENIED] = "org.freedesktop.DBus.Error.AccessDenied",
    [FAULT_NEEDS_PASSWORD] = "org.freedesktop.DBus.Error.InteractiveAuthorizationRequired",
};

const char *fault_bus_name(FaultKind kind) {
    return bus_names[kind];
}

void fault_write(Fault *fault, FaultKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    fault->kind = kind;
}

void fault_write_place(Fault *fault, const char *format, ...) {
    Fault inner = *fault;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    g_strlcat(fault->text, ": ", sizeof fault->text);
    g_strlcat(fault->text, inner.text, sizeof fault->text);
}
