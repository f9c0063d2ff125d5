/* The file starts with a slot for each result, and one that says that they have been taken. A slot holds
 * where its pel_result lies, or 0, and is locked by whoever works on it. The values of a result's images
 * follow it. */
#include "batch/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IMAGES = 5, ALIGNMENT = 16 };

static pel_image *image_at(pel_result *r, size_t i)
{
    return (pel_image *[IMAGES]){&r->image, &r->lower, &r->upper, &r->residual, &r->kernel}[i];
}

static size_t bytes_of(const pel_image *image)
{
    return MAX(image->slices, 1) * image->height * image->width * image->channels * sizeof(float);
}

static pel_status failure(pel_error *err)
{
    return pel_fail(err, PEL_ERR_FILE, "cannot be written: %s", g_strerror(errno));
}

static bool write_at(const cli_spool *s, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(s->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static bool read_slot(uint64_t *value, const cli_spool *s, size_t slot)
{
    *value = 0;
    return pread(s->fd, value, sizeof *value, (off_t)(slot * sizeof *value)) >= 0;
}

static bool lock(const cli_spool *s, size_t slot, int command, short type)
{
    struct flock range = {.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)(slot * sizeof(uint64_t)),
                          .l_len = sizeof(uint64_t)};
    return !s->path || fcntl(s->fd, command, &range) == 0;
}

pel_status cli_spool_open(cli_spool *s, const char *output, const char *key, size_t count, pel_error *err)
{
    g_autofree char *folder = g_path_get_dirname(output),
                    *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key ? key : "", -1);
    g_autofree char *path = g_strdup_printf("%s/.pellucid-volumes-%.24s", folder, key ? sum : "XXXXXX");
    *s = (cli_spool){key ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                         : g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600),
                     .count = count};
    if (s->fd < 0)
        return failure(err);
    struct stat file;
    if (key && (fstat(s->fd, &file) != 0 || file.st_uid != geteuid()))
        return pel_fail(err, PEL_ERR_FILE, "the ranks' file beside it, %s, belongs to another user", path);
    if (key)
        s->path = g_steal_pointer(&path);
    else
        unlink(path);
    return PEL_OK;
}

void cli_spool_close(cli_spool *s)
{
    if (s->path && lseek(s->fd, 0, SEEK_END) == 0 && lock(s, s->count + 1, F_SETLK, F_WRLCK))
        unlink(s->path); /* Nothing came of it, and nobody else is at work. */
    if (s->count && s->fd >= 0)
        close(s->fd);
    g_clear_pointer(&s->mapped, g_mapped_file_unref);
    g_clear_pointer(&s->path, g_free);
}

pel_status cli_spool_claim(bool *claimed, const cli_spool *s, size_t index, pel_error *err)
{
    uint64_t place;
    *claimed = false;
    if (!lock(s, s->count + 1, F_SETLKW, F_RDLCK)) /* Says that somebody is at work. */
        return failure(err);
    if (!lock(s, index, F_SETLK, F_WRLCK))
        return errno == EACCES || errno == EAGAIN ? PEL_OK : failure(err);
    if (!read_slot(&place, s, index))
        return failure(err);
    *claimed = place == 0;
    return PEL_OK;
}

static bool append(uint64_t *place, const cli_spool *s, const pel_result *result)
{
    const off_t end = lseek(s->fd, 0, SEEK_END);
    *place = (MAX((uint64_t)MAX(end, 0), (s->count + 1) * sizeof *place) / ALIGNMENT + 1) * ALIGNMENT;
    pel_result copy = *result;
    uint64_t at = *place + sizeof copy;
    for (size_t i = 0; i < IMAGES; at += bytes_of(image_at(&copy, i++)))
        if (end < 0 || !write_at(s, image_at(&copy, i)->data, bytes_of(image_at(&copy, i)), at))
            return false;
    return write_at(s, &copy, sizeof copy, *place);
}

pel_status cli_spool_put(const cli_spool *s, size_t index, const pel_result *result, pel_error *err)
{
    uint64_t place;
    const bool done = lock(s, s->count, F_SETLKW, F_WRLCK) && append(&place, s, result) &&
                      (!s->path || fdatasync(s->fd) == 0) &&
                      write_at(s, &place, sizeof place, index * sizeof place);
    const pel_status status = done ? PEL_OK : failure(err);
    lock(s, s->count, F_SETLK, F_UNLCK);
    return status;
}

pel_status cli_spool_finish(bool *complete, cli_spool *s, pel_error *err)
{
    uint64_t taken = 0, place = 1;
    bool sound = lock(s, s->count, F_SETLKW, F_WRLCK) && read_slot(&taken, s, s->count);
    for (size_t i = 0; sound && place && i < s->count; i++)
        sound = read_slot(&place, s, i);
    *complete = sound && !taken && place;
    if (*complete && s->path) {
        sound = write_at(s, &place, sizeof place, s->count * sizeof place);
        unlink(s->path);
    }
    const pel_status status = sound ? PEL_OK : failure(err);
    lock(s, s->count, F_SETLK, F_UNLCK);
    if (status != PEL_OK || !*complete)
        return status;
    s->mapped = g_mapped_file_new_from_fd(s->fd, FALSE, NULL);
    return s->mapped ? PEL_OK : pel_fail(err, PEL_ERR_MEMORY, "its volumes do not fit in the address space");
}

pel_result cli_spool_get(const cli_spool *s, size_t index)
{
    char *bytes = g_mapped_file_get_contents(s->mapped);
    uint64_t at;
    pel_result r;
    memcpy(&at, bytes + index * sizeof at, sizeof at);
    memcpy(&r, bytes + at, sizeof r);
    at += sizeof r;
    for (size_t i = 0; i < IMAGES; at += bytes_of(image_at(&r, i++)))
        image_at(&r, i)->data = bytes_of(image_at(&r, i)) ? (float *)(bytes + at) : NULL;
    r.problem.blur.kernel = (pel_image){0}; /* That was another process's. */
    return r;
}
