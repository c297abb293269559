/* Sends one message. What may pass is a technical error, and what the server refuses for good a functional
 * one. */
#include "mail.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct curl_slist List;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(curl_mime, curl_mime_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(List, curl_slist_free_all)

const TrancheParam job_params[] = {
    MESSAGE_PARAMS,
    {"attach", TRANCHE_PATH, TRANCHE_LIST, .description = "Files"},
    SERVER_PARAMS,
    {"password", TRANCHE_SECRET, .description = "The file with the password"},
    {"message-id", .description = "The same in every attempt, if not a new one"},
    {"sender", .description = "The user who queued it"},
    {"discard", TRANCHE_BOOLEAN, .description = "Delete the attached files once it is sent"},
    {0},
};

/* Takes the value. */
static List *header_add(List *headers, const char *name, char *value) {
    g_autofree char *own = value, *line = g_strconcat(name, ": ", own, NULL);
    return *own ? curl_slist_append(headers, line) : headers;
}

static char *addresses_joined(TrancheContext *context, const char *name) {
    GString *joined = g_string_new(NULL);
    const char *text;
    for (uint32_t i = 0; (text = tranche_get_item(context, name, i)); i++) {
        g_autofree char *one = header_with_address(text);
        g_string_append_printf(joined, "%s%s", i ? ",\r\n " : "", one);
    }
    return g_string_free(joined, false);
}

static List *headers_make(TrancheContext *context, const char *from) {
    static const char *const names[][2] = {
        {"From", "from"}, {"To", "to"}, {"Cc", "cc"}, {"Reply-To", "reply-to"}};
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *id = g_strdup(tranche_get_string(context, "message-id")) ?: g_uuid_string_random();
    List *headers = header_add(NULL, "Date", g_date_time_format(now, "%a, %d %b %Y %T %z"));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        headers = header_add(headers, names[i][0], addresses_joined(context, names[i][1]));
    headers = header_add(headers, "Subject", header_with_text(tranche_get_string(context, "subject")));
    g_strcanon(id, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '-');
    headers = header_add(headers, "Message-ID", g_strdup_printf("<%.200s%s>", id, strrchr(from, '@')));
    /* So that nobody's absence note comes back. */
    return curl_slist_append(headers, "Auto-Submitted: auto-generated");
}

static void text_add(curl_mime *mime, const char *text, const char *type) {
    g_autoptr(GString) lines = g_string_new(text);
    g_string_replace(lines, "\r\n", "\n", 0);
    g_string_replace(lines, "\n", "\r\n", 0);
    curl_mimepart *part = curl_mime_addpart(mime);
    curl_mime_data(part, lines->str, lines->len);
    curl_mime_type(part, type);
    curl_mime_encoder(part, "quoted-printable");
}

static TrancheResult file_add(TrancheContext *context, curl_mime *mime, const char *path) {
    struct stat status;
    if (access(path, R_OK) < 0 || stat(path, &status) < 0)
        return REFUSE(context, "cannot read %s: %s", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return REFUSE(context, "%s is not a regular file", path);
    g_autofree char *base = g_path_get_basename(path), *valid = g_utf8_make_valid(base, -1),
                    *escaped = g_uri_escape_string(valid, NULL, false);
    curl_mimepart *part = curl_mime_addpart(mime);
    curl_mime_filedata(part, path);
    curl_mime_encoder(part, "base64");
    curl_mime_type(part, g_str_has_suffix(base, ".csv") ? "text/csv" : NULL);
    curl_mime_headers(
        part,
        header_add(NULL, "Content-Disposition",
                   g_strdup_printf(streq(escaped, valid) ? "attachment; filename=\"%s\""
                                                         : "attachment;\r\n filename*=UTF-8''%s",
                                   escaped)),
        true);
    return TRANCHE_FINISHED;
}

static TrancheResult body_make(TrancheContext *context, CURL *curl, curl_mime *mime) {
    const char *text = tranche_get_string(context, "text"), *html = tranche_get_string(context, "html"),
               *path;
    curl_mime *forms = text && html ? curl_mime_init(curl) : mime;
    if (text || !html)
        text_add(forms, text ?: "", "text/plain; charset=utf-8");
    if (html)
        text_add(forms, html, "text/html; charset=utf-8");
    if (forms != mime) {
        curl_mimepart *part = curl_mime_addpart(mime);
        curl_mime_subparts(part, forms);
        curl_mime_type(part, "multipart/alternative");
    }
    TrancheResult r = TRANCHE_FINISHED;
    for (uint32_t i = 0; !r && (path = tranche_get_item(context, "attach", i)); i++)
        r = file_add(context, mime, path);
    return r;
}

static List *recipients_make(TrancheContext *context) {
    List *list = NULL;
    const char *text;
    for (const char *const *name = (const char *[]){"to", "cc", "bcc", NULL}; *name; name++)
        for (uint32_t i = 0; (text = tranche_get_item(context, *name, i)); i++) {
            g_autofree char *address = address_of(text);
            list = curl_slist_append(list, address);
        }
    return list;
}

static TrancheResult server_choose(TrancheContext *context, CURL *curl) {
    const char *given = tranche_get_string(context, "server"), *tls = tranche_get_string(context, "tls");
    g_autofree char *text = g_strconcat(strstr(given, "://") ? "" : "smtp://", given, NULL), *host = NULL,
                    *scheme = NULL, *user = NULL;
    if (!g_uri_split(text, G_URI_FLAGS_NONE, &scheme, &user, &host, NULL, NULL, NULL, NULL, NULL) || !host ||
        !*host || user || (!streq(scheme, "smtp") && !streq(scheme, "smtps")))
        return REFUSE(
            context,
            "the server must be smtp://HOST:PORT or smtps://HOST:PORT, with no user or password in it");
    bool loopback = streq(host, "localhost") || streq(host, "::1") ||
                    (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127."));
    curl_easy_setopt(curl, CURLOPT_URL, text);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USE_SSL,
                     streq(tls, "none") || (streq(tls, "auto") && loopback) ? (long)CURLUSESSL_NONE
                                                                            : (long)CURLUSESSL_ALL);
    if (tranche_get_string(context, "ca-file")) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, tranche_get_string(context, "ca-file"));
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_USERNAME, tranche_get_string(context, "username"));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, tranche_get_string(context, "password"));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 600L);
    return TRANCHE_FINISHED;
}

/* Keeps the server's last complaint. */
static size_t on_server_line(char *line, size_t size, size_t count, void *complaint) {
    if (count > 0 && (*line == '4' || *line == '5'))
        g_string_append_len(g_string_truncate(complaint, 0), line, (gssize)MIN(count, 500));
    return count;
}

TrancheResult job_execute(TrancheContext *context) {
    g_autoptr(CURL) curl = curl_easy_init();
    g_autoptr(curl_mime) mime = curl_mime_init(curl);
    TrancheResult r = message_check(context) ?: address_check(context, "from") ?: server_choose(context, curl) ?: body_make(context, curl, mime);
    if (r)
        return r;
    g_autofree char *from = address_of(tranche_get_string(context, "from"));
    g_autoptr(List) headers = headers_make(context, from), recipients = recipients_make(context);
    g_autoptr(GString) complaint = g_string_new(NULL);
    char error[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, from);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, mime);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_server_line);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, complaint);
    CURLcode code = curl_easy_perform(curl);
    /* Its goodbye still uses the buffers. */
    g_clear_pointer(&curl, curl_easy_cleanup);
    if (code == CURLE_OK)
        return TRANCHE_FINISHED;
    /* A wrong password or certificate is for the administrator to mend, and the message should wait for that.
     */
    bool final = *complaint->str == '5' && code != CURLE_LOGIN_DENIED && code != CURLE_USE_SSL_FAILED &&
                 !g_str_has_prefix(complaint->str, "530");
    return tranche_result(context, final ? TRANCHE_FUNCTIONAL_ERROR : TRANCHE_TECHNICAL_ERROR, "%s: %s",
                          tranche_get_string(context, "server"),
                          complaint->len ? g_strchomp(complaint->str)
                          : *error       ? error
                                         : curl_easy_strerror(code));
}

void job_finish(TrancheContext *context, TrancheResult result) {
    const char *path;
    for (uint32_t i = 0; result == TRANCHE_FINISHED && tranche_get_boolean(context, "discard") &&
                         (path = tranche_get_item(context, "attach", i));
         i++)
        spool_discard(path);
}
