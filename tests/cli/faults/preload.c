/* Preloaded into the program, this makes its Nth allocation or change to the disk go wrong:
 *
 *     FAULT=memory   that allocation fails
 *     FAULT=full     that change and all later ones find the disk full
 *     FAULT=kill     the process is killed before that change
 *
 * N is FAULT_AT, from 0. How many there were is written to the file FAULT_COUNT at the end. FAULT_ROOT is a
 * folder whose files stand in for those of the control groups. With FAULT_LOCKS every lock is granted at
 * once, and with FAULT_LINKS no link can be made, as on some shared file systems. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static enum { NONE, MEMORY, FULL, KILL } fault;
static long fault_at = LONG_MAX;
static atomic_long count;

__attribute__((constructor)) static void begin(void)
{
    const char *name = getenv("FAULT"), *at = getenv("FAULT_AT");
    fault_at = at ? strtol(at, NULL, 10) : LONG_MAX;
    fault = !name ? NONE : strcmp(name, "memory") == 0 ? MEMORY : strcmp(name, "full") == 0 ? FULL : KILL;
}

__attribute__((destructor)) static void end(void)
{
    fault = NONE;
    const char *path = getenv("FAULT_COUNT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%ld", count);
        fclose(file);
    }
}

static bool memory_fails(void)
{
    return fault == MEMORY && count++ == fault_at && (errno = ENOMEM);
}

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t number, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    return memory_fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t number, size_t size)
{
    return memory_fails() ? NULL : __libc_calloc(number, size);
}

void *realloc(void *memory, size_t size)
{
    return memory_fails() ? NULL : __libc_realloc(memory, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    return memory_fails() || !(*memory = __libc_memalign(alignment, size)) ? ENOMEM : 0;
}

static bool disk_fails(void)
{
    if (fault < FULL || count++ < fault_at)
        return false;
    if (fault == KILL)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool write_fails(int file)
{
    struct stat info;
    return file > STDERR_FILENO && fstat(file, &info) == 0 && S_ISREG(info.st_mode) && disk_fails();
}

ssize_t write(int file, const void *bytes, size_t size)
{
    return write_fails(file) ? -1 : REAL(write)(file, bytes, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return write_fails(file) ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

int fsync(int file)
{
    (void)file; /* Nothing here outlasts the machine, and the tests go faster. */
    return disk_fails() ? -1 : 0;
}

int fdatasync(int file)
{
    return fsync(file);
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) != 0 && disk_fails() ? -1 : REAL(mkdir)(path, mode);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    return disk_fails() ? -1 : REAL(linkat)(from_folder, from, to_folder, to, flags);
}

static bool link_fails(void)
{
    return getenv("FAULT_LINKS") ? (errno = EPERM) : disk_fails();
}

int symlink(const char *target, const char *path)
{
    return link_fails() ? -1 : REAL(symlink)(target, path);
}

int link(const char *from, const char *to)
{
    return link_fails() ? -1 : REAL(link)(from, to);
}

int flock(int file, int operation)
{
    return getenv("FAULT_LOCKS") ? 0 : REAL(flock)(file, operation);
}

int rename(const char *from, const char *to)
{
    return disk_fails() ? -1 : REAL(rename)(from, to);
}

FILE *fopen(const char *path, const char *mode)
{
    char moved[PATH_MAX];
    const char *root = getenv("FAULT_ROOT");
    if (!root || !strstr(path, "/cgroup"))
        return REAL(fopen)(path, mode);
    snprintf(moved, sizeof moved, "%s%s", root, path);
    return REAL(fopen)(moved, mode);
}
