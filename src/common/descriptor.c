#include "common/descriptor.h"

#include "common/bounds.h"
#include "common/text.h"

const char *kind_name(Kind kind) {
    static const char *const names[KIND_COUNT] = {
        [KIND_JOB] = "job",          [KIND_TRIGGER] = "trigger type", [KIND_TASK] = "step type",
        [KIND_STAGE] = "stage type", [KIND_SERVICE] = "service",      [KIND_METHOD] = "method"};
    return names[kind];
}

/* Every process of a job reads all the descriptors, so they are kept short. */
static void put_unless_zero(GString *out, const char *key, int64_t number) {
    if (number)
        record_put_number(out, key, number);
}

void descriptor_write(GString *out, const Descriptor *descriptor, size_t param_size) {
    record_put(out, "offer", descriptor->name);
    record_put_number(out, "kind", descriptor->kind);
    record_put(out, "version", descriptor->version ?: "");
    record_put(out, "about", descriptor->description ?: "");
    record_put_number(out, "flags", descriptor->flags);
    record_put(out, "file", descriptor->plugin);
    record_put(out, "runs-as", descriptor->user);
    record_put(out, "passes", descriptor->passes);
    for (const char *at = (const char *)descriptor->params; at; at += param_size) {
        TrancheParam param = {0};
        memcpy(&param, at, MIN(param_size, sizeof param));
        if (!param.name)
            break;
        record_put(out, "takes", param.name);
        put_unless_zero(out, "type", param.type);
        record_put(out, "about", param.description ?: "");
        put_unless_zero(out, "flags", param.flags);
        record_put(out, "default", param.default_value);
        record_put(out, "choices", param.choices);
        put_unless_zero(out, "min", param.min);
        put_unless_zero(out, "max", param.max);
    }
}

static int check_texts(const char *const *texts, size_t count, Fault *fault) {
    for (size_t i = 0; i < count; i++)
        if (texts[i] && (!text_is_valid(texts[i]) || strlen(texts[i]) > 4 * KIB))
            return fault_invalid(fault, "its texts must be UTF-8 of at most 4 KiB");
    return 0;
}

static int param_read(Record record, GArray *params, Fault *fault) {
    TrancheParam param = {
        .name = record_get(record, "takes"),
        .type = (TrancheType)record_number(record, "type", 0),
        .flags = (uint32_t)record_number(record, "flags", 0) & (2 * TRANCHE_FILE - 1),
        .description = record_get(record, "about") ?: "",
        .default_value = record_get(record, "default"),
        .choices = record_get(record, "choices"),
        .min = record_number(record, "min", 0),
        .max = record_number(record, "max", 0),
    };
    if (!text_is_name(param.name, "-"))
        return fault_invalid(fault, "a name has up to %d letters, digits, _ and -", NAME_BYTES_MAX);
    if (param.type >= TYPE_COUNT)
        return fault_invalid(fault, "its type (%u) is unknown to this version of Tranche", param.type);
    if (param.type == TRANCHE_CHOICE && !param.choices)
        return fault_invalid(fault, "a choice needs its choices");
    if (params->len >= PARAMS_MAX)
        return fault_invalid(fault, "there are more than %d", PARAMS_MAX);
    ARRAY_FOREACH(TrancheParam, other, params)
        if (streq(other->name, param.name))
            return fault_invalid(fault, "it is declared twice");
    if (check_texts((const char *[]){param.description, param.default_value, param.choices}, 3, fault) < 0)
        return -EINVAL;
    g_autoptr(GString) scratch = g_string_new(NULL);
    if (param.default_value && value_check(&param, param.default_value, NULL, scratch, fault) < 0)
        return fault_at(fault, "its default");
    g_array_append_val(params, param);
    return 0;
}

static int descriptor_read(Record record, Descriptor *descriptor, Fault *fault) {
    descriptor->version = record_get(record, "version") ?: "";
    descriptor->description = record_get(record, "about") ?: "";
    descriptor->flags = (uint32_t)record_number(record, "flags", 0);
    descriptor->plugin = descriptor->plugin ?: record_get(record, "file");
    descriptor->user = record_get(record, "runs-as");
    descriptor->fields = record;
    descriptor->passes = record_get(record, "passes");
    if (!text_is_name(descriptor->name, "-."))
        return fault_invalid(fault, "a name has up to %d letters, digits, _, - and .", NAME_BYTES_MAX);
    if (check_texts((const char *[]){descriptor->version, descriptor->description, descriptor->passes}, 3,
                    fault) < 0)
        return -EINVAL;

    g_autoptr(GArray) params = g_array_sized_new(true, true, sizeof(TrancheParam), 4);
    RECORD_FOREACH(name, record, "takes")
        if (param_read(record_section(record, "takes", name), params, fault) < 0)
            return fault_at(fault, "parameter \"%.80s\"", name);
    descriptor->params = (TrancheParam *)(void *)g_array_free(g_steal_pointer(&params), false);
    return 0;
}

static void descriptor_clear(void *descriptor) {
    g_free((void *)((Descriptor *)descriptor)->params);
}

const Descriptor *descriptors_find(const GArray *descriptors, Kind kind, const char *name) {
    ARRAY_FOREACH(Descriptor, descriptor, descriptors)
        if (descriptor->kind == kind && streq(descriptor->name, name))
            return descriptor;
    return NULL;
}

int descriptors_read(Record record, const char *plugin, GArray **descriptors, Fault *fault) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(Descriptor));
    g_array_set_clear_func(list, descriptor_clear);
    RECORD_FOREACH(name, record, "offer") {
        Record own = record_section(record, "offer", name);
        Descriptor descriptor = {.kind = (Kind)record_number(own, "kind", 0), .name = name, .plugin = plugin};
        if (descriptor.kind >= KIND_COUNT)
            return fault_invalid(fault, "\"%.80s\" is of an unknown kind", name);
        if (descriptors_find(list, descriptor.kind, name))
            return fault_invalid(fault, "%s \"%.80s\" is declared twice", kind_name(descriptor.kind), name);
        if (descriptor_read(own, &descriptor, fault) < 0)
            return fault_at(fault, "%s \"%.80s\"", kind_name(descriptor.kind), name);
        g_array_append_val(list, descriptor);
    }
    if (list->len == 0)
        return fault_invalid(fault, "it offers nothing that this version of Tranche knows");
    *descriptors = g_steal_pointer(&list);
    return 0;
}
