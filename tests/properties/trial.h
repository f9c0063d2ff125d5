/* Seeded random trials. A property is tried on trials 0, 1, 2, ..., and each draws its case from its number.
 *
 *     PELLUCID_TRIALS=50   tries fifty times as many, and 0.1 a tenth
 *     PELLUCID_TRIAL=1234  tries only that one, and prints its case */
#ifndef PEL_TESTS_TRIAL_H
#define PEL_TESTS_TRIAL_H

#include "base/random.h"
#include "support/check.h"

typedef struct trial {
    pel_stream stream; /* Its seed is the trial's number. */
    char description[1024];
    bool failed;
} trial;

typedef struct property {
    void (*check)(trial *t);
    size_t trials;
} property;

/* A cmocka test that prints every trial that fails, and only then fails itself. */
void check_property(void **state);
#define PROPERTY(check, trials)                              \
    {                                                        \
#check, check_property, .initial_state = &(property) \
        {                                                    \
            check, trials                                    \
        }                                                    \
    }

/* Adds to the description of the case. */
void describe(trial *t, const char *format, ...) PEL_PRINTF(2);

/* Fails the trial unless `holds`, which it returns. */
bool expect(trial *t, bool holds, const char *format, ...) PEL_PRINTF(3);
void expect_at_most(trial *t, const char *what, double value, double limit);

/* A run that is seeded by the trial, and its end. */
pel_run run_of(const trial *t, size_t threads);
void expect_success(trial *t, pel_run *run);

bool one_in(trial *t, size_t n);
size_t between(trial *t, size_t least, size_t most);
double log_uniform(trial *t, double least, double most);
#define ONE_OF(t, array) (array)[between(t, 0, PEL_COUNT(array) - 1)]

/* From 1 to `most`, with more than their share of 1, 2, primes, and powers of two and their neighbours. */
size_t awkward_side(trial *t, size_t most);

/* One to three channels of at most `pixels`. Either side may be the long one. */
pel_shape any_shape(trial *t, size_t pixels);

/* One plane or `planes`: even, odd, lopsided, a single row or column, now and then larger than an h x w
 * image. Each plane is positive and sums to 1. */
pel_vec any_kernel(trial *t, pel_run *run, size_t planes, size_t h, size_t w);

/* 1 where a pixel is known and 0 elsewhere: scattered pixels, a box, rows, or nearly everything missing. The
 * first pixel is always known. */
pel_vec any_mask(trial *t, pel_run *run, pel_shape shape);

#endif
