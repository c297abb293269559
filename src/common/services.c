#include "common/services.h"

static const char *const role_names[] = {"none", "monitor", "sender", "admin"};

const char *role_name(TrancheRole role) {
    return role_names[MIN(role, TRANCHE_ADMIN)];
}

TrancheRole role_from_name(const char *name) {
    TrancheRole role = TRANCHE_ADMIN;
    while (role > 0 && !streq(role_names[role], name))
        role--;
    return role;
}

const char *param_signature(const TrancheParam *param) {
    const char *list = param->flags & TRANCHE_FILE      ? "a" FILE_SIGNATURE
                       : param->type == TRANCHE_INTEGER ? "ax"
                       : param->type == TRANCHE_FLOAT   ? "ad"
                       : param->type == TRANCHE_BOOLEAN ? "ab"
                       : param->type == TRANCHE_BYTES   ? "aay"
                                                        : "as";
    return list + !(param->flags & TRANCHE_LIST);
}

TrancheParam *results_read(const char *passes) {
    size_t count = *passes != '\0';
    for (const char *at = passes; *at; at++)
        count += *at == '|';
    TrancheParam *results = g_malloc0((count + 1) * sizeof *results + strlen(passes) + 1);
    char *rest = memcpy(results + count + 1, passes, strlen(passes));
    for (size_t i = 0; i < count; i++) {
        char *type = strsep(&rest, "|");
        results[i].name = strsep(&type, ":");
        results[i].flags = type && strchr(type, '[') ? TRANCHE_LIST : 0;
        int known = type ? type_from_name(strsep(&type, "[")) : -1;
        results[i].type = (TrancheType)MAX(known, 0);
    }
    return results;
}

char *service_path(const char *name) {
    char *path = NULL;
    bus_must(sd_bus_path_encode(SERVICE_PATH, name, &path));
    return path;
}

char *service_interface(const char *name) {
    return g_strdelimit(g_strconcat(SERVICE_INTERFACE ".", name, NULL), "-", '_');
}
