/* Addresses and texts in headers. Nothing that gets through here can hold a line break. */
#include "mail.h"

#define RECIPIENTS_MAX 1000
#define SUBJECT_BYTES_MAX 2000
/* In Base64 and with its marks, it fits a line of 76. */
#define WORD_BYTES_MAX 42

static bool is_one_line(const char *text) {
    for (; *text; text++)
        if (g_ascii_iscntrl(*text) && *text != '\t')
            return false;
    return true;
}

char *address_of(const char *text) {
    g_autofree char *own = g_strstrip(g_strdup(text));
    const char *open = g_str_has_suffix(own, ">") ? strrchr(own, '<') : NULL;
    g_autofree char *bare = open ? g_strndup(open + 1, strlen(open) - 2) : g_strdup(own);
    char *at = strrchr(bare, '@');
    if (!at || !is_one_line(text) || strlen(text) > 500)
        return NULL;
    *at = '\0';
    g_autofree char *host = g_hostname_to_ascii(at + 1);
    bool good = *bare &&
                !bare[strspn(bare, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".!#$%&'*+-/=?^_`{|}~")] && host &&
                *host && !host[strspn(host, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".-_")];
    return good ? g_strconcat(bare, "@", host, NULL) : NULL;
}

/* As RFC 2047 has it, in words that each hold whole characters. */
static char *encoded(const char *text) {
    GString *words = g_string_new(NULL);
    for (const char *end = text; *text; text = end) {
        while (*end && g_utf8_next_char(end) - text <= WORD_BYTES_MAX)
            end = g_utf8_next_char(end);
        g_autofree char *word = g_base64_encode((const guchar *)text, (gsize)(end - text));
        g_string_append_printf(words, "%s=?UTF-8?B?%s?=", words->len ? "\r\n " : "", word);
    }
    return g_string_free(words, false);
}

static bool is_plain(const char *text) {
    return g_str_is_ascii(text) && strlen(text) <= 900 && !strstr(text, "=?");
}

char *header_with_text(const char *text) {
    return is_plain(text) ? g_strdup(text) : encoded(text);
}

char *header_with_address(const char *text) {
    g_autofree char *address = address_of(text),
                    *name = g_strndup(text, strrchr(text, '<') ? (gsize)(strrchr(text, '<') - text) : 0);
    size_t size = strlen(g_strstrip(name));
    if (size == 0)
        return g_steal_pointer(&address);
    bool quoted = size >= 2 && *name == '"' && name[size - 1] == '"';
    name[size - quoted] = '\0';
    g_autofree char *shown = is_plain(name) && !strpbrk(name + quoted, "\"\\")
                                 ? g_strdup_printf("\"%s\"", name + quoted)
                                 : encoded(name + quoted);
    return g_strdup_printf("%s <%s>", shown, address);
}

TrancheResult address_check(TrancheContext *context, const char *name) {
    const char *text;
    for (uint32_t i = 0; (text = tranche_get_item(context, name, i)); i++) {
        g_autofree char *address = address_of(text);
        const char *open = strrchr(text, '<');
        if (i == RECIPIENTS_MAX)
            return REFUSE(context, "%s may have %d addresses", name, RECIPIENTS_MAX);
        if (!address || (open && memchr(text, '<', (size_t)(open - text))))
            return REFUSE(context, "%s: \"%.200s\" is not one mail address%s", name, text,
                          !is_one_line(text)    ? ": it has a line break"
                          : strpbrk(text, ",;") ? "; give each by itself"
                                                : "");
    }
    return TRANCHE_FINISHED;
}

TrancheResult message_check(TrancheContext *context) {
    const char *subject = tranche_get_string(context, "subject");
    if (!is_one_line(subject) || strlen(subject) > SUBJECT_BYTES_MAX)
        return REFUSE(context, "the subject must be one line, of at most %d bytes", SUBJECT_BYTES_MAX);
    return address_check(context, "to") ?: address_check(context, "cc") ?: address_check(context, "bcc") ?: address_check(context, "reply-to");
}
