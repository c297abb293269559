/* The JSON Schema of a job file, for editors. */
#include "flow/pipeline.h"

#include "common/options.h"

#define SCALAR "\"type\":[\"string\",\"number\",\"boolean\"]"
#define IS_KIND "\"x-kind\":true,"
#define STEP "{\"$ref\":\"#/definitions/step\"}"

static void put_string(GString *out, const char *text, size_t size) {
    g_string_append_c(out, '"');
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(out, (guchar)text[i] < ' ' || strchr("\"\\", text[i]) ? "\\u%04x" : "%c",
                               text[i]);
    g_string_append_c(out, '"');
}

static void separate(GString *out) {
    if (!strchr("{[", out->str[out->len - 1]))
        g_string_append_c(out, ',');
}

/* Opens the schema of a property, up to where its own keywords go. */
static void property_open(GString *out, const char *name, const char *description) {
    separate(out);
    put_string(out, name, strlen(name));
    g_string_append(out, ":{\"description\":");
    put_string(out, description ?: "", strlen(description ?: ""));
    g_string_append_c(out, ',');
}

static void put_scalar(GString *out, const TrancheParam *param) {
    const char *choices = param->type == TRANCHE_BOOLEAN ? "true|false" : param->choices;
    g_string_append(out, SCALAR);
    if (!choices)
        return;
    /* Examples, since another letter case or a ${...} will do too. */
    g_string_append(out, ",\"examples\":[");
    for (const char *at = choices; *at; at += strcspn(at, "|"), at += *at == '|') {
        separate(out);
        put_string(out, at, strcspn(at, "|"));
    }
    g_string_append_c(out, ']');
}

static void put_param(GString *out, const TrancheParam *param) {
    property_open(out, param->name, param->description);
    if (param->default_value) {
        g_string_append(out, "\"default\":");
        put_string(out, param->default_value, strlen(param->default_value));
        g_string_append_c(out, ',');
    } else if (param->flags & TRANCHE_REQUIRED)
        g_string_append(out, "\"x-required\":true,");
    if (param->flags & TRANCHE_MAP)
        g_string_append(out, "\"type\":\"object\"");
    else if (param->flags & TRANCHE_LIST)
        g_string_append(out, "\"anyOf\":[{\"type\":\"array\"},{" SCALAR "}]");
    else
        put_scalar(out, param);
    g_string_append_c(out, '}');
}

static void put_options(GString *out) {
    for (const TrancheParam *option = submit_options; option->name; option++)
        if (file_option_find(option->name))
            put_param(out, option);
}

#define STAGES "\"type\":\"array\",\"items\":{\"$ref\":\"#/definitions/stage\"}"

static void put_offer(GString *out, const Descriptor *offer) {
    property_open(out, offer->name, offer->description);
    g_string_append(out, IS_KIND);
    /* A map may be that of its first setting. */
    g_string_append(out, offer->params->flags & TRANCHE_MAP
                             ? "\"definitions\":{"
                             : "\"additionalProperties\":false,\"properties\":{");
    for (const TrancheParam *param = offer->params; param->name; param++)
        put_param(out, param);
    g_string_append(out, offer == viewport_type() ? ",\"stages\":{" STAGES "}}}" : "}}");
}

static void put_offers(GString *out, const GArray *offers, Kind kind) {
    ARRAY_FOREACH(Descriptor, offer, offers)
        if (offer->kind == kind)
            put_offer(out, offer);
    if (kind == KIND_STAGE)
        put_offer(out, viewport_type());
}

static void put_keys(GString *out, const Key *keys, const GArray *offers);

static void put_one(GString *out, const Key *key, const GArray *offers) {
    if (key->shape == SHAPE_MAP)
        put_keys(out, key->within, offers);
    else if (key->shape == SHAPE_STEPS)
        g_string_append(out, "\"anyOf\":[{\"type\":\"array\",\"items\":" STEP "}," STEP "]");
    else if (key->makes == STEP_PIPELINE)
        g_string_append(out, STAGES);
    else if (streq(key->param.name, "catch")) {
        g_string_append(out, "\"type\":\"array\",\"items\":{\"anyOf\":[" STEP ",{");
        put_keys(out, catch_keys, offers);
        g_string_append(out, "}]}");
    } else if (streq(key->param.name, "triggers")) {
        g_string_append(
            out,
            "\"type\":\"array\",\"items\":{\"additionalProperties\":false,\"properties\":{\"queue\":{" SCALAR
            "},\"name\":{" SCALAR "},\"params\":{\"type\":\"object\"}");
        put_options(out);
        put_offers(out, offers, KIND_TRIGGER);
        g_string_append(out, "}}");
    } else
        put_scalar(out, &key->param);
}

/* For editors that make forms: whether the key gives a step its kind, or is only for some kinds. */
static void put_uses(GString *out, const Key *key) {
    g_string_append(out, key->makes ? IS_KIND : key->only_for ? "\"x-for\":[" : "");
    for (const Key *kind = step_keys; kind->makes; kind++) {
        if (key->only_for & 1U << kind->makes) {
            separate(out);
            put_string(out, kind->param.name, strlen(kind->param.name));
        }
    }
    g_string_append(out, key->only_for ? "]," : "");
}

static void put_keys(GString *out, const Key *keys, const GArray *offers) {
    g_string_append(out, "\"additionalProperties\":false,\"properties\":{");
    for (const Key *key = keys; key->param.name; key++) {
        property_open(out, key->param.name, key->param.description);
        put_uses(out, key);
        g_string_append(out, key->many == LIST    ? "\"items\":{"
                             : key->many == NAMED ? "\"type\":\"object\",\"additionalProperties\":{"
                                                  : "");
        put_one(out, key, offers);
        g_string_append(out, key->many == ONE ? "}" : "}}");
    }
    if (keys == job_keys)
        put_options(out);
    if (keys == step_keys || keys == stage_keys)
        put_offers(out, offers, keys == step_keys ? KIND_TASK : KIND_STAGE);
    g_string_append(out, "},\"required\":[");
    for (const Key *key = keys; key->param.name; key++) {
        if (key->param.flags & TRANCHE_REQUIRED) {
            separate(out);
            put_string(out, key->param.name, strlen(key->param.name));
        }
    }
    g_string_append_c(out, ']');
}

void schema_write(GString *out, const GArray *offers) {
    g_string_append(out, "{\"$schema\":\"http://json-schema.org/draft-07/schema#\",\"title\":\"Tranche job "
                         "file\",\"type\":\"object\",");
    put_keys(out, job_keys, offers);
    g_string_append(out, ",\"definitions\":{\"step\":{\"type\":\"object\",");
    put_keys(out, step_keys, offers);
    g_string_append(out, "},\"stage\":{\"type\":[\"object\",\"string\"],");
    put_keys(out, stage_keys, offers);
    g_string_append(out, "}}}\n");
}
