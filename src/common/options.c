#include "common/options.h"

#include "common/bounds.h"
#include "common/notify.h"
#include "common/services.h"
#include "common/status.h"
#include "common/text.h"

const TrancheParam submit_options[] = {
    {"hold", TRANCHE_BOOLEAN, OPTION_HARMLESS, .description = "Queue it as held"},
    {"priority", TRANCHE_INTEGER, OPTION_HARMLESS, .description = "Higher starts first (0)",
     .min = -PRIORITY_MAX, .max = PRIORITY_MAX},
    {"at", TRANCHE_TIMESTAMP, OPTION_HARMLESS | OPTION_ONE_BATCH,
     .description = "Start no earlier than this"},
    {"after", TRANCHE_INTEGER, TRANCHE_LIST | OPTION_HARMLESS | OPTION_ONE_BATCH,
     "Start when this batch has succeeded", .min = 1, .max = INT64_MAX},
    {"after-any", TRANCHE_INTEGER, TRANCHE_LIST | OPTION_HARMLESS | OPTION_ONE_BATCH,
     "Start when this batch has ended", .min = 1, .max = INT64_MAX},
    {"timeout", TRANCHE_DURATION, .description = "End an attempt that takes longer", .min = MSEC,
     .max = INT64_MAX},
    {"retry", TRANCHE_INTEGER, .description = "Try again this often after an error", .max = 1000},
    {"retry-delay", TRANCHE_DURATION, .description = "Wait before the first retry (1s); it doubles"},
    {"retry-on", TRANCHE_CHOICE, .description = "Retry after any error, or only a technical-error",
     .choices = "any|technical-error"},
    {"notify", TRANCHE_STRING, .description = "Mail these addresses on failure, recovery and approval"},
    {"warn-exit", TRANCHE_INTEGER, TRANCHE_LIST, "Count this exit code as a warning", .min = 1, .max = 255},
    {"lock", TRANCHE_BYTES, .description = "Never run beside your other batches with this lock"},
    {"unique", TRANCHE_BYTES, OPTION_HARMLESS,
     .description = "Queue nothing if you have a batch with this key"},
    {"repeatable", TRANCHE_BOOLEAN, .description = "Run it again if it is cut off"},
    {"slots", TRANCHE_INTEGER, .description = "Take this many slots (1)", .min = 1, .max = SLOTS_MAX},
    {"property", TRANCHE_STRING, TRANCHE_LIST, .description = "Set a limit, such as MemoryMax=1G"},
    {"directory", TRANCHE_PATH, OPTION_SHARED, .description = "Run in this directory"},
    {"argv", TRANCHE_BYTES, TRANCHE_LIST | OPTION_INTERNAL,
     .description = "The command line of the job \"command\""},
    {"environment", TRANCHE_BYTES, TRANCHE_LIST | OPTION_INTERNAL | OPTION_SHARED,
     .description = "NAME=VALUE"},
    {"umask", TRANCHE_INTEGER, OPTION_INTERNAL | OPTION_SHARED, "The file mode mask", .max = 0777},
    {"definition", TRANCHE_BYTES, TRANCHE_LIST | OPTION_INTERNAL | OPTION_SHARED,
     .description = "A job file, in parts"},
    {"declared", TRANCHE_BYTES, TRANCHE_LIST | OPTION_INTERNAL | OPTION_SHARED,
     .description = "What that declares"},
    {"source", TRANCHE_PATH, OPTION_INTERNAL, .description = "Where it was read"},
    {"relative-to", TRANCHE_PATH, OPTION_INTERNAL | OPTION_HARMLESS,
     .description = "Where relative path parameters start"},
    {0},
};

const TrancheParam filter_options[] = {
    {"status", TRANCHE_CHOICE, TRANCHE_LIST, "Only batches with this status", .choices = STATUS_SET_NAMES},
    {"job", TRANCHE_STRING, .description = "Only batches of this job"},
    {"owner", TRANCHE_STRING, .description = "Only batches of this user"},
    {"before", TRANCHE_TIMESTAMP, .description = "Only batches submitted before this"},
    {"newest-first", TRANCHE_BOOLEAN, .description = "Go from the highest id down"},
    {0},
};

const TrancheParam token_options[] = {
    {"role", TRANCHE_CHOICE, 0, "The most that it allows: monitor, sender or admin (monitor)", "monitor",
     .choices = ROLE_NAMES},
    {"expires", TRANCHE_DURATION, 0, "After this time (never)", .min = 1, .max = 36600 * DAY},
    {0},
};

const TrancheParam unit_limits[] = {
    /* The worker lives within the limits too. */
    {"MemoryMax", TRANCHE_SIZE, .min = 8 * MIB, .max = INT64_MAX},
    {"MemoryHigh", TRANCHE_SIZE, .min = 8 * MIB, .max = INT64_MAX},
    {"TasksMax", TRANCHE_INTEGER, .min = 2, .max = 4194304},
    {"CPUQuota", TRANCHE_INTEGER, .min = 1, .max = 1000000},
    /* 100 is what every unit has, so more would take from the others. */
    {"CPUWeight", TRANCHE_INTEGER, .min = 1, .max = 100},
    {"IOWeight", TRANCHE_INTEGER, .min = 1, .max = 100},
    {"Nice", TRANCHE_INTEGER, .max = 19},
    {"PrivateTmp", .type = TRANCHE_BOOLEAN},
    {"PrivateNetwork", .type = TRANCHE_BOOLEAN},
    {0},
};

static int check_limits(GString *out, Fault *fault) {
    g_autoptr(Arguments) given = arguments_new();
    RECORD_FOREACH(property, record_of(out), "property") {
        g_autofree char *assignment = g_strdup(property);
        if (g_ascii_strncasecmp(assignment, "CPUQuota=", 9) == 0) {
            if (!g_str_has_suffix(assignment, "%"))
                return fault_invalid(fault, "property CPUQuota is a percentage, such as 50%%");
            assignment[strlen(assignment) - 1] = '\0';
        }
        if (arguments_add_assignment(given, assignment, fault) < 0)
            return fault_at(fault, "option property");
    }

    g_autoptr(GString) checked = g_string_new(NULL);
    if (params_check(&(ParamRules){.params = unit_limits, .noun = "property"}, given, checked, fault) < 0)
        return -EINVAL;
    for (const TrancheParam *limit = unit_limits; limit->name; limit++) {
        char number[24];
        int64_t value = value_integer(limit->type, record_get(record_of(checked), limit->name));
        snprintf(number, sizeof number, "%" PRId64, value);
        if (value != 0)
            record_put_pair(out, "limit", limit->name, number);
    }
    return 0;
}

int options_check(const Arguments *arguments, GString *out, Fault *fault) {
    if (arguments->given->len == 0)
        return 0;
    if (params_check(&(ParamRules){.params = submit_options, .noun = "option"}, arguments, out, fault) < 0)
        return -EINVAL;

    Record options = record_of(out);
    for (const char *field = NULL, *value; (field = record_next_field(options, field));) {
        if (((value = field_value(field, "directory")) || (value = field_value(field, "relative-to"))) &&
            *value != '/')
            return fault_invalid(fault, "option %.200s: the path must be absolute", field);
        if ((value = field_value(field, "environment")) && !strchr(value, '='))
            return fault_invalid(fault, "option environment: \"%.40s\" is not of the form NAME=VALUE", value);
    }
    if (record_get(options, "notify") && notify_check(record_get(options, "notify"), fault) < 0)
        return fault_at(fault, "option notify");
    return record_get(options, "property") ? check_limits(out, fault) : 0;
}
