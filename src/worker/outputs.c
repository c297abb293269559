#include "worker/outputs.h"

#include "common/bounds.h"
#include "common/lines.h"
#include "common/text.h"

#include <sys/mman.h>
#include <sys/stat.h>

int outputs_set(GString *outputs, const char *name, const char *value, Fault *fault) {
    if (!text_is_name(name, "-."))
        return fault_invalid(fault, "\"%.80s\" is not a name for an output: use letters, digits, _, - and .",
                             name);
    g_autofree char *key = g_strconcat("output=", name, NULL);
    record_remove(outputs, key);
    record_put(outputs, key, value);
    if (outputs->len > OUTPUT_BYTES_MAX)
        return fault_set(fault, FAULT_LIMIT, "with %s, the outputs are larger than %zu KiB", name,
                         OUTPUT_BYTES_MAX / KIB);
    return 0;
}

const char *outputs_file_open(OutputsFile *file) {
    if (file->fd < 0) {
        file->fd = memfd_create("outputs", MFD_CLOEXEC);
        snprintf(file->path, sizeof file->path, "/proc/%d/fd/%d", getpid(), file->fd);
    }
    return file->path;
}

static int take_line(GString *outputs, char *line, unsigned number, Fault *fault) {
    char *equals = strchr(line, '=');
    if (!equals)
        return fault_invalid(fault, "line %u is not KEY=VALUE", number);
    bool adds = equals > line && equals[-1] == '+';
    equals[-adds] = '\0';
    const char *before = adds ? record_get_pair(record_of(outputs), "output", line) : NULL;
    g_autofree char *value = before ? g_strconcat(before, "\n", equals + 1, NULL) : NULL;
    return outputs_set(outputs, line, value ?: equals + 1, fault);
}

int outputs_file_read(OutputsFile *file, GString *outputs, Fault *fault) {
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) < 0 || status.st_size == 0)
        return 0;
    g_auto(Lines) lines = {0};
    int r = (size_t)status.st_size > 4 * OUTPUT_BYTES_MAX
                ? fault_set(fault, FAULT_LIMIT, "the outputs are larger than %zu KiB", OUTPUT_BYTES_MAX / KIB)
                : lines_open(&lines, file->path, MIB, false, fault);
    fd_close(&file->fd);
    for (char *line; r >= 0 && (line = lines_next(&lines));)
        r = take_line(outputs, line, lines.number, fault);
    if (r < 0)
        g_string_truncate(outputs, 0);
    return r < 0 ? fault_at(fault, "$TRANCHE_OUTPUT") : 0;
}
