#include "commands/commands.h"
#include "terminal/messages.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"restore", cli_restore, "sharpen, enlarge, fill in or denoise images"},
    {"degrade", cli_degrade, "simulate a measurement: blur, shrink, mask, add noise"},
    {"compare", cli_compare, "score an image against the truth"},
    {"evaluate", cli_evaluate, "compare methods on a folder of images"},
    {"calibrate", cli_calibrate, "fit error bars to your own prior or kind of image"},
    {"psf", cli_psf, "measure the blur from stars or beads"},
    {"info", cli_info, "show the version, instruction set, devices and priors"},
};

static void print_help(FILE *stream)
{
    fputs("Restore blurred, small, noisy or damaged images with a diffusion prior.\n\n"
          "Usage: pellucid COMMAND [ARGUMENTS]\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  pellucid restore shaken.jpg --blur auto -o sharp.jpg\n"
          "  pellucid restore photo.png --blur psf.png -o sharp.png\n"
          "  pellucid restore small.jpg --scale 2 -o large.png\n"
          "  pellucid restore --help\n",
          stream);
}

static int run(int argc, char **argv)
{
    if (argc == 0) {
        print_help(stderr);
        return CLI_USAGE;
    }
    if (g_str_equal(argv[0], "--version")) {
        printf("pellucid %s\n", pel_version());
        return CLI_DONE;
    }
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, argv[0])) {
        if (argc == 1) {
            print_help(stdout);
            return CLI_DONE;
        }
        argv[0] = argv[1];
        argv[1] = "--help";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[0], commands[i].name))
            return commands[i].run(argc, argv);
    cli_misuse("'%s' is not a command; 'restore' sharpens, enlarges, fills in and denoises, and 'pellucid "
               "--help' lists the rest",
               argv[0]);
}

/* No file has a name until it is whole, so ending here leaves none behind. */
static void end_on_fatal_error(const char *domain, GLogLevelFlags level, const char *message, void *context)
{
    if (!(level & G_LOG_LEVEL_ERROR)) {
        g_log_default_handler(domain, level, message, context);
        return;
    }
    fprintf(stderr, "pellucid: %s\n", strstr(message, "failed to allocate") ? "out of memory" : message);
    _exit(CLI_FAILED);
}

static G_GNUC_UNUSED bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* GLib cannot go on after a failed allocation. Jansson can, but would drop a character or a field unnoticed.
 */
static void prepare_for_scarce_memory(void)
{
    g_log_set_default_handler(end_on_fatal_error, NULL);
    json_set_alloc_funcs(g_malloc, g_free);
#ifdef M_ARENA_MAX
    mallopt(M_MMAP_THRESHOLD, 1 << 20); /* Images would leave holes in the heap. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        mallopt(M_ARENA_MAX, 1); /* These limits would count 64 MB for each thread's own arena. */
#endif
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* A limit on file sizes then fails the write, which can be reported. */
    prepare_for_scarce_memory();
    const int status = run(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cli_say("cannot write to standard output");
    return CLI_FAILED;
}
