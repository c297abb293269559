#include "expr/zone.h"

#include <stdatomic.h>

#define DAYS_KEPT 4096

struct Zone {
    GTimeZone *rules;
    /* A day and its offset, for days that have no change of the clock on them or next to them. */
    _Atomic uint64_t steady[DAYS_KEPT];
};

Zone *zone_get(const char *name) {
    static GMutex lock;
    static GHashTable *known;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    const char *key = name ?: getenv("TZ") ?: "";
    known = known ?: g_hash_table_new(g_str_hash, g_str_equal);
    Zone *zone = g_hash_table_lookup(known, key);
    GTimeZone *rules = zone ? NULL : name ? g_time_zone_new_identifier(name) : g_time_zone_new_local();
    if (rules) {
        zone = g_new0(Zone, 1);
        zone->rules = rules;
        g_hash_table_insert(known, g_strdup(key), zone);
    }
    return zone;
}

static int32_t offset_at(const Zone *zone, int64_t second) {
    return g_time_zone_get_offset(zone->rules,
                                  g_time_zone_find_interval(zone->rules, G_TIME_TYPE_UNIVERSAL, second));
}

static bool steady_offset(Zone *zone, Usec time, int32_t *offset) {
    int64_t day = floor_divide(time, DAY);
    uint32_t tag = (uint32_t)day ^ 0x80000000U;
    uint64_t kept = atomic_load_explicit(&zone->steady[tag % DAYS_KEPT], memory_order_relaxed);
    *offset = kept >> 32 == tag ? (int32_t)kept : offset_at(zone, (day - 1) * 86400);
    if (kept >> 32 == tag)
        return true;
    if (offset_at(zone, (day + 2) * 86400) != *offset)
        return false;
    atomic_store_explicit(&zone->steady[tag % DAYS_KEPT], (uint64_t)tag << 32 | (uint32_t)*offset,
                          memory_order_relaxed);
    return true;
}

Usec zone_to_local(Zone *zone, Usec time) {
    int32_t offset;
    return time + SECOND * (steady_offset(zone, time, &offset) ? offset
                                                               : offset_at(zone, floor_divide(time, SECOND)));
}

/* Of a time that comes twice this is the first, and one that is skipped moves on by the gap. */
Usec zone_to_utc(Zone *zone, Usec local) {
    int32_t before;
    if (steady_offset(zone, local, &before))
        return local - before * SECOND;
    int64_t second = floor_divide(local, SECOND);
    int32_t after = offset_at(zone, second - before);
    return local - SECOND * (offset_at(zone, second - after) == after ? after : before);
}

const char *zone_abbreviation(const Zone *zone, Usec time) {
    return g_time_zone_get_abbreviation(
        zone->rules,
        g_time_zone_find_interval(zone->rules, G_TIME_TYPE_UNIVERSAL, floor_divide(time, SECOND)));
}
