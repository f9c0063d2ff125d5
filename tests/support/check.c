#include "support/check.h"

void check_at_most(double value, double limit, const char *text, const char *file, int line)
{
    if (value <= limit)
        return;
    print_error("%s is %g, above %g\n", text, value, limit);
    _fail(file, line);
}

void check_run(pel_run *run, const char *file, int line)
{
    pel_error error;
    if (pel_run_end(run, &error) == PEL_OK)
        return;
    print_error("the run failed: %s\n", error.message);
    _fail(file, line);
}

double relative_error(const float *got, const float *want, size_t count)
{
    double error = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow((double)got[i] - want[i], 2);
        norm += pow(want[i], 2);
    }
    return error == 0 ? 0 : sqrt(error / norm);
}

double vec_error(pel_vec got, pel_vec want)
{
    assert_int_equal(pel_vec_size(got), pel_vec_size(want));
    got = pel_vec_on_host(got);
    want = pel_vec_on_host(want);
    if (pel_run_ok(got.run))
        return relative_error(got.data, want.data, pel_vec_size(want));
    print_error("the run failed: %s\n", got.run->error.message);
    return NAN;
}

pel_vec random_vec(pel_run *run, pel_shape shape)
{
    const pel_vec v = pel_vec_host(run, shape);
    pel_vec_noise(v, 1);
    return v;
}
