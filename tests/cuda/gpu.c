#include "cuda/gpu.h"

#include "pellucid/prior.h"
#include "support/check.h"

#include <stdio.h>

const pel_cuda_module *test_gpu(void)
{
    pel_error error;
    const pel_cuda_module *module = pel_gpu_module(&error);
    if (!module)
        fail_msg("%s", error.message);
    return module;
}

bool gpu_is_emulated(void)
{
    char name[512];
    return pel_describe_gpu(name, sizeof name) && strstr(name, "emulated");
}

pel_run gpu_run_begin(void)
{
    pel_run run = pel_run_begin(0);
    run.backend = test_gpu()->backend;
    return run;
}

int count_miss(double error, double limit, const char *format, ...)
{
    if (error <= limit)
        return 0;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, ": error %.3g, above %.3g\n", error, limit);
    return 1;
}
