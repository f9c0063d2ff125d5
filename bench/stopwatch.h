/* Adds up the time that a program's one prior takes. */
#ifndef BENCH_STOPWATCH_H
#define BENCH_STOPWATCH_H

#include "priors/prior.h"

static const pel_prior_ops *untimed;
static double seconds_in_prior;

static void timed_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    seconds_in_prior -= pel_seconds();
    untimed->denoise(prior, x, z, tau, request);
    seconds_in_prior += pel_seconds();
}

static void timed_gradient(const pel_prior *prior, pel_vec out, pel_vec w)
{
    seconds_in_prior -= pel_seconds();
    untimed->gradient(prior, out, w);
    seconds_in_prior += pel_seconds();
}

static void start_stopwatch(pel_prior *prior)
{
    static pel_prior_ops timed;
    untimed = prior->ops;
    timed = (pel_prior_ops){timed_denoise, timed_gradient, untimed->variance, untimed->destroy};
    prior->ops = &timed;
}

#endif
