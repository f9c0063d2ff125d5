/* The share of each method's time that is spent outside the prior, on the paper's four tasks at 256 x 256.
 *
 *     sampler_share PRIOR CALLS
 *     sampler_share MEGAPIXELS
 *
 * The second form is for the default restoration of a blurred picture of that size. Setting up the problem
 * counts as outside, so few calls overstate the share. */
#include "pellucid/pellucid.h"
#include "priors/prior.h"
#include "samplers/methods.h"

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256 };

static const pel_prior_ops *real;
static double inside;

static void timed_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, unsigned keep)
{
    inside -= pel_seconds();
    real->denoise(prior, x, z, tau, keep);
    inside += pel_seconds();
}

static void timed_gradient(const pel_prior *prior, pel_vec out, pel_vec w)
{
    inside -= pel_seconds();
    real->gradient(prior, out, w);
    inside += pel_seconds();
}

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
        inside = 0;
        if ((status = pel_trial_run(&trial, &m, prior, &options, NULL, err)) != PEL_OK)
            break;
        const double outside = trial.result.seconds - inside;
        printf("%-9s %-9s %5.1f ms a call outside, %4.1f%%\n", task, pel_method_names[method],
               1e3 * outside / (double)calls, 100 * outside / trial.result.seconds);
        pel_result_free(&trial.result);
    }
    pel_measurement_free(&m);
    return status;
}

static pel_status time_defaults(const pel_prior *prior, double megapixels, pel_error *err)
{
    const size_t quarter = (size_t)sqrt(megapixels * 1e6 / 12);
    pel_image x = {.height = 3 * quarter, .width = 4 * quarter, .channels = 3};
    pel_status status = pel_image_allocate(&x, err);
    if (status != PEL_OK)
        return status;
    for (size_t i = 0; i < x.height * x.width * 3; i++)
        x.data[i] = 0.2F + (float)(i % 251) / 400;
    pel_options options = pel_default_options();
    options.problem.blur = (pel_blur){PEL_BLUR_LINE, 25, .angle = 30};
    options.problem.noise = 0.025;
    pel_result y, restored = {0};
    status = pel_degrade(&y, &x, &options, err);
    options.problem.noise = PEL_AUTO;
    if (status == PEL_OK && (status = pel_restore(&restored, &y.image, prior, &options, err)) == PEL_OK)
        printf("%.2f s, %.0f%% of it outside\n", restored.seconds, 100 * (1 - inside / restored.seconds));
    pel_result_free(&restored);
    pel_result_free(&y);
    pel_image_free(&x);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: sampler_share PRIOR CALLS, or sampler_share MEGAPIXELS\n", stderr);
        return 2;
    }
    pel_error error;
    pel_prior *prior;
    pel_status status = pel_prior_load(&prior, argc == 3 ? argv[1] : NULL,
                                       &(pel_prior_options){.device = PEL_DEVICE_CPU}, &error);
    if (status == PEL_OK) {
        real = prior->ops;
        const pel_prior_ops timed = {timed_denoise, timed_gradient, real->variance, real->destroy};
        prior->ops = &timed;
        const char *const tasks[] = {"gaussian", "motion", "sr4", "box"};
        for (size_t i = 0; argc == 3 && i < PEL_COUNT(tasks) && status == PEL_OK; i++)
            status = time_task(prior, tasks[i], strtol(argv[2], NULL, 10), &error);
        if (argc == 2)
            status = time_defaults(prior, strtod(argv[1], NULL), &error);
        pel_prior_free(prior);
    }
    if (status != PEL_OK)
        fprintf(stderr, "%s\n", error.message);
    return status != PEL_OK;
}
