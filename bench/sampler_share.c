/* The share of each method's time that is spent outside the prior, on the paper's four tasks at 256 x 256.
 *
 *     sampler_share PRIOR CALLS
 *
 * Setting up the problem counts as outside, so few calls overstate the share. */
#include "pellucid/pellucid.h"
#include "samplers/methods.h"
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256 };

static pel_status time_task(const pel_prior *prior, const char *task, long calls, pel_error *err)
{
    static float pixels[SIDE * SIDE * 3];
    for (size_t i = 0; i < PEL_COUNT(pixels); i++)
        pixels[i] = (float)(i % 251) / 251;
    pel_options options = pel_default_options();
    options.sampling.preset = PEL_PRESET_PAPER;
    options.sampling.calls = calls;
    pel_measurement m;
    pel_status status = pel_measure(&m, &(pel_image){pixels, SIDE, SIDE, .channels = 3}, &options,
                                    &(pel_protocol){.task = task}, err);
    for (pel_method method = PEL_METHOD_IMEX; method <= PEL_METHOD_DAPS && status == PEL_OK; method++) {
        pel_trial trial;
        options.sampling.method = method;
        seconds_in_prior = 0;
        if ((status = pel_trial_run(&trial, &m, prior, &options, NULL, err)) != PEL_OK)
            break;
        const double outside = trial.result.seconds - seconds_in_prior;
        printf("%-9s %-9s %5.1f ms a call outside, %4.1f%%\n", task, pel_method_names[method],
               1e3 * outside / (double)calls, 100 * outside / trial.result.seconds);
        pel_result_free(&trial.result);
    }
    pel_measurement_free(&m);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: sampler_share PRIOR CALLS\n", stderr);
        return 2;
    }
    pel_error error;
    pel_prior *prior;
    pel_status status =
        pel_prior_load(&prior, argv[1], &(pel_prior_options){.device = PEL_DEVICE_CPU}, &error);
    if (status == PEL_OK) {
        start_stopwatch(prior);
        const char *const tasks[] = {"gaussian", "motion", "sr4", "box"};
        for (size_t i = 0; i < PEL_COUNT(tasks) && status == PEL_OK; i++)
            status = time_task(prior, tasks[i], strtol(argv[2], NULL, 10), &error);

        pel_prior_free(prior);
    }
    if (status != PEL_OK)
        fprintf(stderr, "%s\n", error.message);
    return status != PEL_OK;
}
