/* Calls of a prior, for prior_accuracy.py to compare with PyTorch, and for its start-up time and memory.
 *
 *     prior_call PRIOR fast|exact CHANNELS HEIGHT WIDTH TAU...
 *
 * It reads z and then w from stdin, as raw planar floats, and for each tau writes D(z) and (dD/dz)^T w.
 * Without w there is no gradient. Without z it draws one, and writes nothing. */
#include "priors/prior.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static bool receive(pel_vec v)
{
    return v.data && !isatty(STDIN_FILENO) &&
           fread(v.data, sizeof(float), pel_vec_size(v), stdin) == pel_vec_size(v);
}

static void send(pel_vec v)
{
    if (pel_run_ok(v.run) && fwrite(v.data, sizeof(float), pel_vec_size(v), stdout) != pel_vec_size(v))
        pel_run_fail(v.run, PEL_ERR_FILE, "cannot write the result");
}

static void call(const pel_prior *prior, pel_shape shape, char **taus, pel_run *run)
{
    const pel_vec z = pel_vec_new(run, shape), w = pel_vec_like(z), x = pel_vec_like(z);
    const bool given = receive(z), gradient = given && receive(w);
    if (!given)
        pel_vec_noise(z, 1);
    for (; *taus; taus++) {
        const double start = pel_seconds();
        prior->ops->denoise(prior, x, z, strtod(*taus, NULL),
                            (pel_request){.keep = gradient ? PEL_KEEP_GRADIENT : PEL_KEEP_NOTHING});
        const double seconds = pel_seconds() - start;
        fprintf(stderr, "call %.3f s, %.0f ns a pixel\n", seconds,
                1e9 * seconds / (double)(shape.h * shape.w));
        if (given)
            send(x);
        if (gradient) {
            prior->ops->gradient(prior, x, w);
            send(x);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 7) {
        fputs("usage: prior_call PRIOR fast|exact CHANNELS HEIGHT WIDTH TAU...\n", stderr);
        return 2;
    }
    const double start = pel_seconds();
    const pel_prior_options options = {.precision = strcmp(argv[2], "exact") == 0 ? PEL_PRECISION_EXACT
                                                                                  : PEL_PRECISION_FAST,
                                       .device = PEL_DEVICE_CPU};
    pel_prior *prior;
    pel_run run = pel_run_begin(0);
    if (pel_prior_load(&prior, strcmp(argv[1], "builtin") == 0 ? NULL : argv[1], &options, &run.error) ==
        PEL_OK) {
        fprintf(stderr, "load %.3f s\n", pel_seconds() - start);
        call(prior,
             (pel_shape){1, strtoul(argv[3], NULL, 10), strtoul(argv[4], NULL, 10),
                         strtoul(argv[5], NULL, 10)},
             argv + 6, &run);
    }
    pel_error error;
    const pel_status status = pel_run_end(&run, &error);
    pel_prior_free(prior);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (status == PEL_OK)
        fprintf(stderr, "peak %.0f MB\n", 1024e-6 * (double)usage.ru_maxrss);
    else
        fprintf(stderr, "%s\n", error.message);
    return status != PEL_OK;
}
