/* How much memory the process can still take, and what would fit into that. */
#include "base/memory_limit.h"

#include "base/error.h"
#include "pellucid/memory.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A size that is offered must still fit when the limit is met in another place, and when the process holds
 * more: a decoder starts threads of its own as it sees fit, and each stack counts as 8 MB. */
static const double OFFERED_SHARE = 0.95, DECODERS_STACKS = 34e6;

/* What the process holds now, as each kind of limit counts it. */
typedef struct usage {
    double addresses, data;
    double resident; /* Without files, which the kernel can drop. */
} usage;

static usage current_usage(void)
{
    unsigned long pages[6] = {0}; /* All, resident, resident in files, code, unused, data. */
    FILE *file = fopen("/proc/self/statm", "re");
    char text[160] = "", *at = text;
    if (file && fgets(text, sizeof text, file))
        for (size_t i = 0; i < PEL_COUNT(pages); i++)
            pages[i] = strtoul(at, &at, 10);
    if (file)
        fclose(file);
    const double page = (double)sysconf(_SC_PAGESIZE);
    return (usage){page * (double)pages[0], page * (double)pages[5], page * (double)(pages[1] - pages[2])};
}

/* Infinite if there is no such file, or it says "max". */
static double limit_in(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    const double limit = fgets(text, sizeof text, file) ? (double)strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit > 0 ? limit : INFINITY;
}

/* A group's limit binds all below it: Slurm and systemd set theirs some levels above the process. Shortens
 * `group`. */
static double lowest_limit(const char *root, const char *hierarchy, char *group, const char *name)
{
    double lowest = INFINITY;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, hierarchy, group, name) < PATH_MAX)
            lowest = fmin(lowest, limit_in(path));
    }
    return lowest;
}

/* The list has the line "0::GROUP" for version 2, and "N:memory:GROUP" for version 1. */
double pel_control_group_limit(const char *root)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *list = fopen(line, "re");
    if (!list)
        return INFINITY;
    double limit = INFINITY;
    while (fgets(line, sizeof line, list)) {
        char *controller = line + strcspn(line, ":");
        if (strncmp(controller, "::", 2) == 0)
            limit = fmin(limit, lowest_limit(root, "", controller + 2, "memory.max"));
        else if (strncmp(controller, ":memory:", 8) == 0)
            limit = fmin(limit, lowest_limit(root, "/memory", controller + 8, "memory.limit_in_bytes"));
    }
    fclose(list);
    return limit;
}

static double resident_limit(void)
{
    return fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), pel_control_group_limit(""));
}

double pel_resident_memory_left(void)
{
    return resident_limit() - current_usage().resident;
}

static size_t threads_to_start(void)
{
    struct stat tasks; /* The folder has a link for each thread, and two of its own. */
    const size_t running =
        stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 2 ? tasks.st_nlink - 2 : 1;
    return pel_default_threads() > running ? pel_default_threads() - running : 0;
}

/* These limits count all of a thread's stack, though it uses little. A job goes on without the threads that
 * it cannot start. */
static double room_under(int resource, double used)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    size_t stack = 0;
    pthread_attr_t defaults;
    if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &stack);
        pthread_attr_destroy(&defaults);
    }
    const double room = (double)limit.rlim_cur - used;
    return room - fmin((double)(stack * threads_to_start()), room / 2);
}

double pel_memory_available(void)
{
    const usage used = current_usage();
    const double mapped = fmin(room_under(RLIMIT_AS, used.addresses), room_under(RLIMIT_DATA, used.data));
    return fmax(fmin(resident_limit() - used.resident, mapped), 0);
}

/* The demand's size, shrunk until its longer side is `side`. */
static pel_rect shrunk(const pel_demand *d, size_t side)
{
    const double ratio = (double)side / (double)(d->height > d->width ? d->height : d->width);
    return (pel_rect){.width = (size_t)fmax(round(ratio * (double)d->width), 1),
                      .height = (size_t)fmax(round(ratio * (double)d->height), 1)};
}

static double bytes_at(const pel_demand *d, size_t side)
{
    const pel_rect size = shrunk(d, side);
    return d->bytes(d->context, size.height, size.width);
}

pel_status pel_memory_check(const pel_demand *d, pel_error *err)
{
    const double need = d->bytes(d->context, d->height, d->width);
    if (need <= pel_memory_available())
        return PEL_OK;
#ifdef __GLIBC__
    malloc_trim(0); /* What an earlier job freed may still be counted. */
#endif
    const double available = pel_memory_available();
    if (need <= available)
        return PEL_OK;
    size_t fits = 0, fails = d->height > d->width ? d->height : d->width;
    while (fails - fits > 1) {
        const size_t side = fits + (fails - fits) / 2;
        *(bytes_at(d, side) <= OFFERED_SHARE * available - DECODERS_STACKS ? &fits : &fails) = side;
    }
    const pel_rect offer = shrunk(d, fits);
    char advice[160];
    if (fits)
        snprintf(advice, sizeof advice, "%s of %zux%zu would fit", d->smaller, offer.width, offer.height);
    else
        snprintf(advice, sizeof advice,
                 "any size needs %.2f GB; a smaller kernel or network, such as the built-in prior, would fit",
                 1e-9 * (bytes_at(d, 1) + DECODERS_STACKS) / OFFERED_SHARE);
    return pel_fail(err, PEL_ERR_MEMORY,
                    "%zux%zu pixels need about %.2f GB of memory, and %.2f GB is available; %s", d->width,
                    d->height, 1e-9 * need, 1e-9 * available, advice);
}
