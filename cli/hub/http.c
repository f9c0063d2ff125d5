#include "hub/http.h"

#include "terminal/messages.h"
#include "terminal/progress.h"

#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <unistd.h>

enum { RETRIES = 5, MAX_REDIRECTS = 10, PATIENCE_SECONDS = 20 };
enum { LONGEST_WAIT_SECONDS = 300 }; /* The hub counts requests over five minutes. */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

typedef struct transfer {
    CURL *curl;
    cli_http_reply *reply;
    char fault[CURL_ERROR_SIZE];
    int failures; /* In a row. */

    int file, write_errno;
    gint64 have, size;
    cli_progress bar;
} transfer;

void cli_http_reply_clear(cli_http_reply *reply)
{
    g_clear_pointer(&reply->headers, g_hash_table_unref);
}

static size_t on_header(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *context)
{
    transfer *t = context;
    g_autofree char *line = g_strndup(bytes, count);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/")) {
        g_hash_table_remove_all(t->reply->headers);
        curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &t->reply->status);
    } else if (colon) {
        g_hash_table_insert(t->reply->headers, g_ascii_strdown(line, colon - line),
                            g_strdup(g_strstrip(colon + 1)));
    }
    return count;
}

static CURL *begin(transfer *t, const char *token, const char *timeout_variable)
{
    t->reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    CURL *curl = t->curl = curl_easy_init();
    const char *timeout = g_getenv(timeout_variable), *certificates = g_getenv("SSL_CERT_FILE");
    const long patience =
        timeout ? lround(fmin(fmax(g_ascii_strtod(timeout, NULL), 1), 3600)) : PATIENCE_SECONDS;
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "pellucid");
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, t->fault);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, t);
    if (certificates)
        curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
    if (token) { /* libcurl drops it when a redirect changes the host. */
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    return curl;
}

static CURLcode perform(transfer *t, const char *url)
{
    t->reply->status = 0;
    g_hash_table_remove_all(t->reply->headers);
    curl_easy_setopt(t->curl, CURLOPT_URL, url);
    const CURLcode code = curl_easy_perform(t->curl);
    if (code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR)
        g_snprintf(t->fault, sizeof t->fault,
                   t->reply->status < 300 ? "the file ended early" : "the server answered %ld",
                   t->reply->status);
    else if (!t->fault[0])
        g_strlcpy(t->fault, curl_easy_strerror(code), sizeof t->fault);
    return code;
}

static bool server_is_busy(long status)
{
    return status == 408 || status == 429 || status >= 500;
}

/* The seconds that the server asks for, or NULL. The hub gives them as in `RateLimit: "api";r=0;t=55`. */
static const char *wait_in(const cli_http_reply *reply)
{
    const char *limit = reply->status == 429 ? g_hash_table_lookup(reply->headers, "ratelimit") : NULL;
    for (const char *part = limit; part && (part = strchr(part, ';'));) {
        part += strspn(part, "; ");
        if (g_str_has_prefix(part, "t="))
            return part + strlen("t=");
    }
    return g_hash_table_lookup(reply->headers, "retry-after");
}

/* If the fault may pass and there are tries left, says so and waits. */
static bool will_retry(transfer *t, CURLcode code)
{
    const bool lasting = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_PEER_FAILED_VERIFICATION ||
                         code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                         code == CURLE_WRITE_ERROR ||
                         (t->reply->status >= 400 && !server_is_busy(t->reply->status));
    if (lasting || t->failures == RETRIES)
        return false;
    const char *asked = wait_in(t->reply);
    const double seconds = asked && g_ascii_isdigit(*asked)
                               ? fmin(g_ascii_strtod(asked, NULL), LONGEST_WAIT_SECONDS)
                               : ldexp(0.25, t->failures);
    t->failures++;
    cli_say("%s; trying again in %g s", t->fault, seconds);
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
    return true;
}

pel_status cli_http_head(cli_http_reply *reply, const char *url, const char *token, pel_error *err)
{
    transfer t = {.reply = reply};
    g_autoptr(CURL) curl = begin(&t, token, "HF_HUB_ETAG_TIMEOUT");
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    g_autofree char *address = g_strdup(url);
    for (int redirects = 0; redirects <= MAX_REDIRECTS;) {
        const CURLcode code = perform(&t, address);
        if (code != CURLE_OK || server_is_busy(reply->status)) {
            if (will_retry(&t, code))
                continue;
            return pel_fail(err, PEL_ERR_FILE, "%s", t.fault);
        }
        const char *location = g_hash_table_lookup(reply->headers, "location"), *next = NULL;
        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (!next || !location || location[0] != '/' || location[1] == '/')
            return PEL_OK;
        g_free(address);
        address = g_strdup(next);
        redirects++;
    }
    return pel_fail(err, PEL_ERR_FILE, "the server redirects in circles");
}

static size_t on_data(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *context)
{
    transfer *t = context;
    if ((gint64)count > t->size - t->have)
        return 0;
    for (size_t done = 0; done < count;) {
        const ssize_t written = pwrite(t->file, bytes + done, count - done, t->have);
        if (written < 0) {
            t->write_errno = errno;
            return 0;
        }
        done += (size_t)written;
        t->have += written;
    }
    cli_progress_update(&t->bar, &(pel_progress){.calls = (size_t)t->have / 1000000,
                                                 .total_calls = (size_t)t->size / 1000000 + 1});
    return count;
}

pel_status cli_http_download(int file, gint64 start, gint64 size, const char *url, const char *token,
                             pel_error *err)
{
    g_auto(cli_http_reply) reply = {0};
    transfer t = {.reply = &reply, .file = file, .size = size, .have = start};
    g_autoptr(CURL) curl = begin(&t, token, "HF_HUB_DOWNLOAD_TIMEOUT");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &t);

    for (gint64 furthest = t.have; t.have < size;) {
        curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)t.have);
        t.bar = cli_progress_start(0, 1);
        t.bar.unit = "MB";
        t.bar.head_start = (size_t)t.have / 1000000;
        const CURLcode code = perform(&t, url);
        cli_progress_end(&t.bar);
        if (t.have > furthest) {
            furthest = t.have;
            t.failures = 0;
        }
        if (code == CURLE_RANGE_ERROR && t.have) /* The server cannot resume. */
            t.have = 0;
        else if (t.write_errno)
            return pel_fail(err, PEL_ERR_FILE, "cannot write to the cache: %s", g_strerror(t.write_errno));
        else if (code == CURLE_WRITE_ERROR)
            return pel_fail(err, PEL_ERR_FILE, "the server sent more than the size that it stated");
        else if (t.have < size && !will_retry(&t, code))
            return pel_fail(err, PEL_ERR_FILE, "%s", t.fault);
    }
    return PEL_OK;
}
