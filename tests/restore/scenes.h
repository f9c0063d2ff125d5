/* Small pictures, and jobs on them through the public API. */
#ifndef PEL_TESTS_SCENES_H
#define PEL_TESTS_SCENES_H

#include "pellucid/pellucid.h"

/* Group set-up and tear-down. They keep the built-in prior, and all that the functions below return. */
int scenes_begin(void **state);
int scenes_end(void **state);

const pel_prior *builtin_prior(void);
const pel_prior *idle_prior(void);   /* It returns its input. */
const pel_prior *linear_prior(void); /* The same, with the built-in one's schedules. */

/* Floats, all of one value. */
pel_image flat_image(size_t height, size_t width, size_t channels, float value);

/* Overlapping shaded discs of all sizes ("dead leaves"), which have a photograph's spectrum. Floats within
 * 0..1. */
pel_image leaves(size_t height, size_t width, size_t channels);

/* Dim leaves, with twelve lights of that size and stored value. */
pel_image night(size_t height, size_t width, float value);

pel_image scaled(pel_image image, double gain, double offset, pel_depth depth);

/* `settings` are names and values with spaces between, as in "blur disk:3 noise 0.01". */
pel_options options_of(const char *settings);

/* These fail the test if the job fails. */
pel_image degraded(pel_image x, pel_options options);
const pel_result *restored(pel_image y, pel_options options);
const pel_result *restored_with(const pel_prior *prior, pel_image y, pel_options options);

/* With a prior that costs nothing, for tests of what is found out before sampling. */
const pel_result *assessed(pel_image y, pel_options options);

/* The job must fail with that status, and with those words in its message. */
void assert_refused(pel_image y, pel_options options, pel_status status, const char *words);

/* For a full scale of 1. */
double psnr(pel_image image, pel_image truth);

size_t values_in(pel_image image);

#endif
