#include "files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static pel_status cannot_write(pel_error *err)
{
    return pel_fail(err, PEL_ERR_FILE, "cannot be written: %s", g_strerror(errno));
}

/* Beside the file, so that renaming is atomic, and short, so that it fits wherever the file's name does. */
static char *temporary_name(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return g_strdup_printf("%s/.pellucid-%08x%08x.part", folder, g_random_int(), g_random_int());
}

/* A file without a name leaves nothing behind even when the process is killed. */
static int open_nameless(const char *path)
{
#ifdef O_TMPFILE
    g_autofree char *folder = g_path_get_dirname(path);
    if (access("/proc/self/fd", X_OK) == 0) /* Naming it later needs this. */
        return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
#endif
    (void)path;
    return -1;
}

pel_status cli_output_open(cli_output *output, const char *path, pel_error *err)
{
    g_autofree char *target = realpath(path, NULL); /* A symbolic link stays, and its target is replaced. */
    *output = (cli_output){.fd = -1, .path = g_strdup(target ? target : path)};

    struct stat old;
    const bool replaces = stat(output->path, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return pel_fail(err, PEL_ERR_FILE, "cannot be written: it is not a regular file");
    if (replaces ? access(output->path, W_OK) != 0 : errno != ENOENT)
        return cannot_write(err);

    output->fd = open_nameless(output->path);
    if (output->fd < 0) {
        output->temporary = temporary_name(output->path);
        output->fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    }
    if (output->fd < 0)
        return errno == ENOENT ? pel_fail(err, PEL_ERR_FILE, "cannot be written: its folder does not exist")
                               : cannot_write(err);
    if (replaces)
        fchmod(output->fd, old.st_mode & 0777); /* What was private stays so. */
    return PEL_OK;
}

pel_status cli_output_write(cli_output *output, const void *bytes, size_t size, pel_error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(output->fd, (const char *)bytes + done, size - done);
        if (written < 0)
            return cannot_write(err);
        done += written;
    }
    return PEL_OK;
}

pel_status cli_output_commit(cli_output *output, pel_error *err)
{
    if (fdatasync(output->fd) != 0) /* Network file systems report a full disk only now. */
        return cannot_write(err);
    if (!output->temporary) {
        char self[32];
        snprintf(self, sizeof self, "/proc/self/fd/%d", output->fd);
        if (linkat(AT_FDCWD, self, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW) == 0)
            return PEL_OK;
        output->temporary = temporary_name(output->path); /* Only renaming can replace a file. */
        if (linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) != 0)
            return cannot_write(err);
    }
    if (rename(output->temporary, output->path) != 0)
        return cannot_write(err);
    g_clear_pointer(&output->temporary, g_free);
    return PEL_OK;
}

void cli_output_close(cli_output *output)
{
    if (output->path && output->fd >= 0) {
        close(output->fd);
        if (output->temporary)
            unlink(output->temporary);
    }
    g_free(output->temporary);
    g_free(output->path);
    *output = (cli_output){0};
}

pel_status cli_write_file(const char *path, const void *bytes, size_t size, pel_error *err)
{
    cli_output output;
    const bool failed = cli_output_open(&output, path, err) || cli_output_write(&output, bytes, size, err) ||
                        cli_output_commit(&output, err);
    cli_output_close(&output);
    return failed ? cli_blame(err, err->status, path) : PEL_OK;
}

pel_status cli_make_folder(const char *folder, pel_error *err)
{
    if (g_mkdir_with_parents(folder, 0777) == 0)
        return PEL_OK;
    return cli_blame(err, pel_fail(err, PEL_ERR_FILE, "cannot make this folder: %s", g_strerror(errno)),
                     folder);
}

pel_status cli_make_folder_for(const char *file, pel_error *err)
{
    g_autofree char *folder = g_path_get_dirname(file);
    return cli_make_folder(folder, err);
}

struct cli_guard {
    GHashTable *inputs, *outputs; /* Sets of identities. */
};

/* The same for all names of one file. A file yet to be made is known by its folder and its name there. */
static char *identity(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *real = realpath(folder, NULL);
    return g_canonicalize_filename(real ? name : path, real);
}

cli_guard *cli_guard_new(void)
{
    cli_guard *guard = g_new(cli_guard, 1);
    guard->inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guard->outputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return guard;
}

void cli_guard_protect(cli_guard *guard, const char *input)
{
    if (input)
        g_hash_table_add(guard->inputs, identity(input));
}

pel_status cli_guard_claim(cli_guard *guard, const char *output, pel_error *err)
{
    g_autofree char *id = identity(output);
    if (g_hash_table_contains(guard->inputs, id))
        pel_fail(err, PEL_ERR_ARGUMENT,
                 "is an input, and is never replaced; write to another name or folder");
    else if (!g_hash_table_add(guard->outputs, g_steal_pointer(&id)))
        pel_fail(err, PEL_ERR_ARGUMENT, "two results would be written to this one file");
    else
        return PEL_OK;
    return cli_blame(err, PEL_ERR_ARGUMENT, output);
}

void cli_guard_free(cli_guard *guard)
{
    g_hash_table_unref(guard->inputs);
    g_hash_table_unref(guard->outputs);
    g_free(guard);
}
