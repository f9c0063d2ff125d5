/* cmocka, and comparisons that NaN cannot pass (cmocka's own assert_float_equal accepts it). */
#ifndef PEL_TESTS_CHECK_H
#define PEL_TESTS_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/vec.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_at_most(value, limit) check_at_most(value, limit, #value, __FILE__, __LINE__)
#define assert_near(got, want, tolerance) assert_at_most(fabs((double)(got) - (double)(want)), tolerance)

/* Ends the run, and fails the test with its message if it has failed. */
#define assert_run_succeeded(run) check_run(run, __FILE__, __LINE__)

void check_at_most(double value, double limit, const char *text, const char *file, int line);
void check_run(pel_run *run, const char *file, int line);

/* |got - want| / |want| in the Euclidean norm. */
double relative_error(const float *got, const float *want, size_t count);

/* The same for vectors on any back end. NaN if the run has failed. */
double vec_error(pel_vec got, pel_vec want);

/* The run's next standard Gaussian draw, on the host. */
pel_vec random_vec(pel_run *run, pel_shape shape);

#endif
