#include "batch/ranks.h"

#include "terminal/messages.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* Slurm gives its batch, extern and interactive steps numbers above this one. */
static const size_t last_ordinary_step = 0xfffffff0;

static bool parse(size_t *number, const char *text)
{
    guint64 value = 0;
    const bool ok = text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &value, NULL);
    *number = value;
    return ok;
}

static bool variable(size_t *number, const char *name)
{
    return parse(number, g_getenv(name));
}

/* Whether this runs in the shell of `srun --pty`. That is task 0 of its step, and reads from a terminal.
 * Every srun that is started from it inherits SLURM_PTY_PORT, but its tasks have no terminal. */
static bool in_slurm_shell(size_t step)
{
    size_t task, process;
    if (!g_getenv("SLURM_PTY_PORT") || (variable(&task, "SLURM_PROCID") && task > 0))
        return false;
    g_autofree char *link =
        variable(&process, "SLURM_TASK_PID") ? g_strdup_printf("/proc/%zu/fd/0", process) : NULL;
    g_autofree char *input = link ? g_file_read_link(link, NULL) : NULL;
    /* A container hides the task. A shell is usually its job's first step, and doing all the work is safe. */
    return input ? g_str_has_prefix(input, "/dev/pts/") : step == 0 || isatty(STDIN_FILENO);
}

/* A batch script sees SLURM_PROCID and SLURM_NTASKS too, and so does the shell of `srun --pty`, although each
 * is a single process. */
static bool in_slurm_step(void)
{
    size_t step = 0;
    const bool ordinary = variable(&step, "SLURM_STEP_ID") ? step <= last_ordinary_step
                                                           : g_getenv("SLURM_STEP_NUM_TASKS") != NULL;
    return ordinary && !in_slurm_shell(step);
}

/* MPI comes first: mpirun inside an allocation passes on the Slurm variables of its own daemons. */
static pel_status find_in_launch(cli_rank *rank, pel_error *err)
{
    const struct {
        const char *index, *count;
        bool applies;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
        {"PMI_RANK", "PMI_SIZE", true},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", in_slurm_step()},
        {"SLURM_PROCID", "SLURM_NTASKS", in_slurm_step()},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        const char *index = launchers[i].index, *count = launchers[i].count;
        if (!launchers[i].applies || !g_getenv(index) || !g_getenv(count))
            continue;
        if (variable(&rank->index, index) && variable(&rank->count, count) && rank->index < rank->count)
            return PEL_OK;
        return pel_fail(err, PEL_ERR_ARGUMENT, "%s=%s and %s=%s do not give a rank; state it with --rank I/N",
                        index, g_getenv(index), count, g_getenv(count));
    }
    *rank = (cli_rank){0, 1};
    return PEL_OK;
}

/* A task of an array knows the least and greatest index and their number, so only even spacing can
 * be shared. SLURM_ARRAY_TASK_STEP does not tell it: that is 1 for a list such as 1,3,5. If the spacing is
 * uneven, some task is off the grid and says so. */
static pel_status find_in_array(cli_rank *rank, pel_error *err)
{
    *rank = (cli_rank){0, 1};
    if (!g_getenv("SLURM_ARRAY_TASK_ID"))
        return PEL_OK;
    size_t id, least, most, count;
    if (variable(&id, "SLURM_ARRAY_TASK_ID") && variable(&least, "SLURM_ARRAY_TASK_MIN") &&
        variable(&most, "SLURM_ARRAY_TASK_MAX") && variable(&count, "SLURM_ARRAY_TASK_COUNT") &&
        least <= id && id <= most) {
        const size_t step = count > 1 && most > least ? MAX((most - least) / (count - 1), 1) : 1;
        *rank = (cli_rank){(id - least) / step, count};
        if ((id - least) % step == 0 && least + (count - 1) * step == most)
            return PEL_OK;
    }
    return pel_fail(
        err, PEL_ERR_ARGUMENT,
        "the SLURM_ARRAY_TASK variables do not describe an evenly spaced job array; use one such as "
        "--array=0-7, or state each task's share with --rank I/N");
}

pel_status cli_rank_find(cli_rank *rank, const char *given, pel_error *err)
{
    if (given) {
        g_auto(GStrv) parts = g_strsplit(given, "/", 2);
        if (!parse(&rank->index, parts[0]) || !parse(&rank->count, parts[1]) || rank->index >= rank->count)
            cli_misuse("--rank must be I/N with I from 0 to N - 1, such as 0/4, not '%s'", given);
        return PEL_OK;
    }
    cli_rank launch = {0}, array = {0};
    if (find_in_launch(&launch, err) || find_in_array(&array, err))
        return err->status;
    *rank = (cli_rank){array.index * launch.count + launch.index, array.count * launch.count};
    return PEL_OK;
}

/* NULL unless this is one of several ranks of Open MPI, and `index` is a rank. */
static char *presence_file(const char *folder, size_t index)
{
    size_t count;
    const char *job = g_getenv("PMIX_NAMESPACE");
    if (!job || !variable(&count, "OMPI_COMM_WORLD_SIZE") || count < 2 || index >= count)
        return NULL;
    return g_strdup_printf("%s/.pellucid-%08x-rank-%zu", folder, g_str_hash(job), index);
}

static char *own_presence_file(const char *folder)
{
    size_t index;
    return variable(&index, "OMPI_COMM_WORLD_RANK") ? presence_file(folder, index) : NULL;
}

void cli_rank_enter(const char *folder)
{
    g_autofree char *file = own_presence_file(folder);
    if (file && g_mkdir_with_parents(folder, 0777) == 0) /* A failure shows when a result is written. */
        g_file_set_contents(file, "", 0, NULL);
}

void cli_rank_leave(const char *folder, bool failed)
{
    g_autofree char *own = own_presence_file(folder);
    if (!own || g_remove(own) != 0 || !failed)
        return;
    g_usleep(G_USEC_PER_SEC); /* The others may not have entered yet. */
    for (size_t index = 0;; index++) {
        g_autofree char *other = presence_file(folder, index);
        if (!other)
            return;
        while (g_file_test(other, G_FILE_TEST_EXISTS))
            g_usleep(G_USEC_PER_SEC / 5);
    }
}
