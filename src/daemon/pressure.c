#include "daemon/pressure.h"

/* The number after `label`, or 0 where the kernel does not keep the figure. */
static double figure_read(const char *path, const char *label) {
    g_autofree char *text = NULL;
    const char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    return at ? g_ascii_strtod(at + strlen(label), NULL) : 0;
}

char *pressure_obstacle(const Settings *settings) {
    double load = settings->max_load > 0 ? figure_read("/proc/loadavg", "") : 0;
    if (load > settings->max_load)
        return g_strdup_printf("the load is %.2f, above MaxLoad=%g", load, settings->max_load);

    static const char *const paths[] = {"/proc/pressure/cpu", "/proc/pressure/memory", "/proc/pressure/io"};
    for (size_t i = 0; settings->max_pressure > 0 && i < G_N_ELEMENTS(paths); i++) {
        double pressure = figure_read(paths[i], "some avg10=");
        if (pressure > settings->max_pressure)
            return g_strdup_printf("%s pressure is %.2f%%, above MaxPressure=%g", strrchr(paths[i], '/') + 1,
                                   pressure, settings->max_pressure);
    }
    return NULL;
}
