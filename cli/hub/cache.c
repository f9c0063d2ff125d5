#include "hub/cache.h"

#include "files/output.h"
#include "hub/http.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

/* What the hub says of a file. Its etag is the SHA-256 of a large file, and git's SHA-1 of a small one. */
typedef struct listing {
    const char *name, *url, *etag;
    gint64 size;
} listing;

static const char *variable(const char *name, const char *older_name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : older_name ? variable(older_name, NULL) : NULL;
}

static bool is_on(const char *value)
{
    return value && g_regex_match_simple("^(1|on|yes|true)$", value, G_REGEX_CASELESS, 0);
}

/* The path that a variable gave, or else parent/name. */
static char *path_or(const char *given, const char *parent, const char *name)
{
    if (!given)
        return g_build_filename(parent, name, NULL);
    return g_str_has_prefix(given, "~/") ? g_build_filename(g_get_home_dir(), given + 2, NULL)
                                         : g_strdup(given);
}

static char *read_trimmed(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static char *find_token(const char *home)
{
    if (is_on(g_getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        return NULL;
    const char *given = variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    g_autofree char *path = path_or(variable("HF_TOKEN_PATH", NULL), home, "token");
    g_autofree char *token = given ? g_strdup(given) : read_trimmed(path);
    return token && *g_strstrip(token) ? g_strndup(token, strcspn(token, "\r\n")) : NULL;
}

/* Commits and etags become parts of paths, so nothing else may pass for one. */
static bool is_hex(const char *text, size_t digits)
{
    return text && strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

cli_repository cli_repository_open(const char *id)
{
    g_autofree char *home = path_or(variable("HF_HOME", NULL), g_get_user_cache_dir(), "huggingface");
    g_autofree char *cache = path_or(variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), home, "hub");
    g_autofree char *name =
        g_strdup_printf("models--%.*s--%s", (int)strcspn(id, "/"), id, strchr(id, '/') + 1);
    const char *endpoint = variable("HF_ENDPOINT", NULL);
    cli_repository r = {.id = id,
                        .endpoint = g_strdup(endpoint ? endpoint : "https://huggingface.co"),
                        .token = find_token(home),
                        .folder = g_build_filename(cache, name, NULL),
                        .locks = g_build_filename(cache, ".locks", name, NULL)};
    while (g_str_has_suffix(r.endpoint, "/"))
        *strrchr(r.endpoint, '/') = '\0';
    g_autofree char *ref = g_build_filename(r.folder, "refs", "main", NULL), *commit = read_trimmed(ref);
    r.commit = is_hex(commit, SHA1_DIGITS) ? g_strdup(commit) : NULL;
    return r;
}

void cli_repository_close(cli_repository *r)
{
    g_free(r->endpoint);
    g_free(r->token);
    g_free(r->folder);
    g_free(r->locks);
    g_free(r->commit);
}

pel_status cli_repository_connect(cli_repository *r, pel_error *err)
{
    if (is_on(variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")))
        return pel_fail(err, PEL_ERR_FILE, "it is not in the cache, and HF_HUB_OFFLINE is set");
    g_clear_pointer(&r->commit, g_free);
    r->online = true;
    return PEL_OK;
}

static pel_status cannot_write(const char *path, pel_error *err)
{
    return pel_fail(err, PEL_ERR_FILE, "cannot write %s: %s", path, g_strerror(errno));
}

static pel_status write_whole(const char *path, const char *text, pel_error *err)
{
    return cli_make_folder_for(path, err) ? err->status : cli_write_file(path, text, strlen(text), err);
}

static bool has_checksum(int file, const listing *wanted)
{
    const bool git = strlen(wanted->etag) == SHA1_DIGITS;
    g_autoptr(GChecksum) sum = g_checksum_new(git ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    g_autofree char *git_header = g_strdup_printf("blob %" G_GINT64_FORMAT, wanted->size);
    if (git)
        g_checksum_update(sum, (const guchar *)git_header, (gssize)strlen(git_header) + 1);
    guchar bytes[1 << 16];
    ssize_t count;
    for (off_t at = 0; (count = pread(file, bytes, sizeof bytes, at)) > 0; at += count)
        g_checksum_update(sum, bytes, count);
    return g_str_equal(g_checksum_get_string(sum), wanted->etag);
}

/* It keeps errno, for the message about what failed before. */
static bool exists(const char *path)
{
    const int cause = errno;
    const bool found = g_file_test(path, G_FILE_TEST_EXISTS);
    errno = cause;
    return found;
}

/* Where locks do not exclude, as on Lustre and some NFS mounts, several programs share the partial file. They
 * write the same bytes to the same places and never shorten it, so none disturbs another. A wrong checksum
 * may be the fault of what an earlier run left, so it earns one fresh start. */
static pel_status complete(int file, const char *path, const listing *wanted, const char *token,
                           pel_error *err)
{
    const gint64 present = lseek(file, 0, SEEK_END);
    if (present > wanted->size && ftruncate(file, wanted->size))
        return cannot_write(path, err);
    for (int attempt = 0; attempt < 2; attempt++) {
        const pel_status status =
            cli_http_download(file, attempt ? 0 : present, wanted->size, wanted->url, token, err);
        if (status != PEL_OK)
            return status;
        if (has_checksum(file, wanted))
            return fsync(file) ? cannot_write(path, err) : PEL_OK;
    }
    unlink(path);
    return pel_fail(err, PEL_ERR_FORMAT, "%s arrived twice with the wrong checksum", wanted->name);
}

/* Never over a finished file: if there is one, the old name may by now be a new download's. */
static bool publish(const char *partial, const char *finished)
{
    if (link(partial, finished) == 0) {
        unlink(partial);
        return true;
    }
    return exists(finished) || rename(partial, finished) == 0 || exists(finished);
}

static pel_status download(const char *blob, const char *link, const cli_repository *r, const listing *wanted,
                           pel_error *err)
{
    g_autofree char *partial = g_strconcat(blob, ".incomplete", NULL),
                    *size = g_format_size((guint64)wanted->size);
    if (cli_make_folder_for(partial, err))
        return err->status;
    const int file = open(partial, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return cannot_write(partial, err);
    cli_say("%s %s of %s (%s)", lseek(file, 0, SEEK_END) ? "resuming" : "downloading", wanted->name, r->id,
            size);
    pel_status status = complete(file, partial, wanted, r->token, err);
    if (status == PEL_OK && !exists(link) && !publish(partial, blob) &&
        !exists(link)) /* Another may have moved it there. */
        status = cannot_write(blob, err);
    close(file);
    return status;
}

static pel_status link_to_blob(const char *link, const char *blob, const listing *wanted, pel_error *err)
{
    g_autoptr(GString) target = g_string_new("../../");
    for (const char *c = wanted->name; (c = strchr(c, '/')); c++)
        g_string_append(target, "../");
    g_string_append_printf(target, "blobs/%s", wanted->etag);
    if (exists(link))
        return PEL_OK;
    if (g_file_test(link, G_FILE_TEST_IS_SYMLINK) && !exists(link))
        unlink(link);
    if (cli_make_folder_for(link, err))
        return err->status;
    /* Without symbolic links the snapshot holds the file itself, as it does for huggingface_hub. */
    return symlink(target->str, link) == 0 || exists(link) || publish(blob, link) ? PEL_OK
                                                                                  : cannot_write(link, err);
}

/* The lock makes programs that want the same blob take turns, and the later ones find it there. */
static pel_status store(const char *link, const cli_repository *r, const listing *wanted, pel_error *err)
{
    g_autofree char *lock_path = g_strdup_printf("%s/%s.lock", r->locks, wanted->etag);
    if (cli_make_folder_for(lock_path, err))
        return err->status;
    const int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (lock < 0)
        return cannot_write(lock_path, err);
    if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        cli_say("waiting for another download of %s", wanted->name);
        flock(lock, LOCK_EX);
    }
    g_autofree char *blob = g_build_filename(r->folder, "blobs", wanted->etag, NULL);
    pel_status status = exists(blob) || exists(link) ? PEL_OK : download(blob, link, r, wanted, err);
    if (status == PEL_OK)
        status = link_to_blob(link, blob, wanted, err);
    close(lock);
    return status;
}

static char *address(const cli_repository *r, const char *file)
{
    g_autofree char *escaped = g_uri_escape_string(file, "/", FALSE);
    return g_strdup_printf("%s/%s/resolve/%s/%s", r->endpoint, r->id, r->commit ? r->commit : "main",
                           escaped);
}

static char *in_commit(const cli_repository *r, const char *part, const char *file)
{
    return g_build_filename(r->folder, part, r->commit, file, NULL);
}

/* The header's value, with "x-linked-NAME" first: a redirect's own headers describe only the redirect. */
static char *fact(const cli_http_reply *reply, const char *linked_name, const char *own_name)
{
    char *value = g_hash_table_lookup(reply->headers, linked_name);
    return value || reply->status >= 300 ? value : g_hash_table_lookup(reply->headers, own_name);
}

static pel_status fetch_listed(char **path, cli_repository *r, const char *file, const cli_http_reply *reply,
                               pel_error *err)
{
    const char *commit = g_hash_table_lookup(reply->headers, "x-repo-commit");
    const char *quoted = fact(reply, "x-linked-etag", "etag"),
               *size = fact(reply, "x-linked-size", "content-length");
    quoted = quoted ? quoted + strspn(quoted, "W/\"") : "";
    g_autofree char *etag = g_strndup(quoted, strcspn(quoted, "\""));
    listing wanted = {.name = file, .etag = etag};
    if (!is_hex(commit, SHA1_DIGITS) || !(is_hex(etag, SHA1_DIGITS) || is_hex(etag, SHA256_DIGITS)) ||
        !size || !g_ascii_string_to_signed(size, 10, 0, G_MAXINT64, &wanted.size, NULL))
        return pel_fail(err, PEL_ERR_FORMAT,
                        "the answer has no commit, checksum or size, so it is not a hub's");
    if (!r->commit)
        r->commit = g_strdup(commit);

    g_autofree char *url = address(r, file), *link = in_commit(r, "snapshots", file);
    g_autofree char *ref = g_build_filename(r->folder, "refs", "main", NULL);
    wanted.url = url;
    pel_status status = store(link, r, &wanted, err);
    if (status == PEL_OK && (status = write_whole(ref, r->commit, err)) == PEL_OK)
        *path = g_steal_pointer(&link);
    return status;
}

static pel_status ask_hub(char **path, cli_repository *r, const char *file, pel_error *err)
{
    g_auto(cli_http_reply) reply = {0};
    g_autofree char *url = address(r, file);
    const pel_status status = cli_http_head(&reply, url, r->token, err);
    if (status != PEL_OK || reply.status < 400)
        return status != PEL_OK ? status : fetch_listed(path, r, file, &reply, err);

    const char *code = g_hash_table_lookup(reply.headers, "x-error-code");
    if (reply.status == 404 && (!code || g_str_equal(code, "EntryNotFound"))) {
        g_autofree char *marker = r->commit ? in_commit(r, ".no_exist", file) : NULL;
        return marker ? write_whole(marker, "", err) : PEL_OK;
    }
    if (!g_strcmp0(code, "GatedRepo"))
        return pel_fail(err, PEL_ERR_FILE, "it is gated: accept its terms on the hub, and set HF_TOKEN");
    const char *cause = g_hash_table_lookup(reply.headers, "x-error-message");
    if (reply.status == 401 && r->token &&
        (!code || !g_strcmp0(cause, "Invalid credentials in Authorization header")))
        return pel_fail(
            err, PEL_ERR_FILE,
            "the hub rejects your token: renew or remove HF_TOKEN, or the one that logging in saved");
    if (reply.status == 401 || !g_strcmp0(code, "RepoNotFound"))
        return pel_fail(err, PEL_ERR_FILE,
                        "there is no such repository, or it is private and needs HF_TOKEN");
    return pel_fail(err, PEL_ERR_FILE, "the server answered %ld", reply.status);
}

pel_status cli_repository_get(char **path, cli_repository *r, const char *file, pel_error *err)
{
    *path = NULL;
    if (r->commit) {
        g_autofree char *link = in_commit(r, "snapshots", file), *marker = in_commit(r, ".no_exist", file);
        if (g_file_test(link, G_FILE_TEST_EXISTS))
            *path = g_steal_pointer(&link);
        if (*path || g_file_test(marker, G_FILE_TEST_EXISTS))
            return PEL_OK;
    }
    return r->online ? ask_hub(path, r, file, err)
                     : pel_fail(err, PEL_ERR_FILE, "%s is not in the cache", file);
}
