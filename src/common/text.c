#include "common/text.h"

#include "common/bounds.h"

static bool is_character(gunichar c) {
    return c <= 0x10ffff && (c < 0xfdd0 || c > 0xfdef) && (c & 0xfffe) != 0xfffe;
}

bool text_is_valid(const char *text) {
    for (; *text; text = g_utf8_next_char(text))
        if ((guchar)*text >= 0x80 && !is_character(g_utf8_get_char_validated(text, -1)))
            return false;
    return true;
}

char *text_display(const char *text, size_t max) {
    size_t plain = 0;
    while (text && plain < max && text[plain] >= ' ' && text[plain] < 0x7f)
        plain++;
    GString *shown = g_string_new_len(text, (gssize)plain);
    text = text ? text + plain : "";
    while (*text && shown->len < max) {
        gunichar c = (guchar)*text < 0x80 ? (guchar)*text : g_utf8_get_char_validated(text, -1);
        if (!is_character(c) || c < 0x20 || (c >= 0x7f && c < 0xa0)) {
            g_string_append_printf(shown, "\\x%02x", (guchar)*text++);
            continue;
        }
        for (const char *next = g_utf8_next_char(text); text < next; text++)
            g_string_append_c(shown, *text);
    }
    if (*text)
        g_string_append(shown, "...");
    return g_string_free(shown, false);
}

static bool only_word_bytes(const char *text, const char *also) {
    while (*text && (g_ascii_isalnum(*text) || *text == '_' || strchr(also, *text)))
        text++;
    return !*text;
}

void text_append_word(GString *line, const char *word) {
    g_autofree char *quoted = *word && only_word_bytes(word, "-+=/.,:@%") ? NULL : g_shell_quote(word);
    if (line->len > 0)
        g_string_append_c(line, ' ');
    g_string_append(line, quoted ?: word);
}

bool text_is_name(const char *text, const char *also) {
    return text && (g_ascii_isalpha(*text) || *text == '_') && strlen(text) <= NAME_BYTES_MAX &&
           only_word_bytes(text, also);
}

bool text_same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        while (*a == '-' || *a == '_')
            a++;
        while (*b == '-' || *b == '_')
            b++;
        if (*a != *b && g_ascii_tolower(*a) != g_ascii_tolower(*b))
            return false;
        if (!*a)
            return true;
    }
}

bool text_in_list(const char *word, const char *list) {
    for (size_t size = strlen(word); *list; list += *list == '|') {
        size_t length = strcspn(list, "|");
        if (length == size && strncmp(list, word, size) == 0)
            return true;
        list += length;
    }
    return false;
}

/* How many letters must be added, dropped, changed or swapped. */
static size_t edit_distance(const char *a, const char *b) {
    uint8_t steps[NAME_BYTES_MAX + 1][NAME_BYTES_MAX + 1];
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > NAME_BYTES_MAX || columns > NAME_BYTES_MAX)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                steps[i][j] = (uint8_t)(i + j);
                continue;
            }
            int changed = steps[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            int swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]
                              ? steps[i - 2][j - 2] + 1
                              : changed;
            steps[i][j] = (uint8_t)MIN(MIN(changed, swapped), 1 + MIN(steps[i - 1][j], steps[i][j - 1]));
        }
    }
    return steps[rows][columns];
}

void suggestion_offer(Suggestion *suggestion, const char *known) {
    size_t distance = edit_distance(suggestion->typed, known);
    if (distance > 1 + strlen(known) / 4 || (*suggestion->text && distance >= suggestion->distance))
        return;
    suggestion->distance = distance;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean %s?", known);
}
