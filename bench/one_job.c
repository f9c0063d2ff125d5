/* Times one job through the C API, for speed.py. It prints the seconds, and how many of them were spent in
 * the prior, for the fastest of the repeats. one_job.py takes the same words.
 *
 *     one_job restore|degrade|compare REPEATS NAME=VALUE...
 *
 * The names are the settings', and: input, truth, kernel, mask and matrix, which name raw files; prior;
 * heads and backbone, for LPIPS; bounds; and functions, an operator that averages pairs of rows. */
#include "pellucid/pellucid.h"
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct job {
    pel_image input, truth, matrix;
    pel_options options;
    pel_prior_options prior_options;
    const char *prior_path, *heads, *backbone;
} job;

static pel_error error;

static void check(pel_status status)
{
    if (status == PEL_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

/* Height, width, channels and depth as 64-bit integers, then the floats. */
static pel_image read_raw(const char *path)
{
    uint64_t header[4] = {0};
    FILE *file = fopen(path, "rb");
    const bool found = file && fread(header, sizeof header, 1, file) == 1;
    pel_image image = {NULL, header[0], header[1], header[2], (pel_depth)header[3], false};
    check(found ? pel_image_allocate(&image, &error) : pel_fail(&error, PEL_ERR_FILE, "no %s", path));
    if (fread(image.data, sizeof(float) * image.height * image.width * image.channels, 1, file) != 1)
        check(pel_fail(&error, PEL_ERR_FILE, "%s is cut short", path));
    fclose(file);
    return image;
}

static int average_rows(void *context, float *y, const float *x)
{
    const pel_image *small = context;
    const size_t length = small->width * small->channels;
    for (size_t row = 0; row < small->height; row++)
        for (size_t i = 0; i < length; i++)
            y[row * length + i] = (x[2 * row * length + i] + x[(2 * row + 1) * length + i]) / 2;
    return 0;
}

static int spread_rows(void *context, float *x, const float *y)
{
    const pel_image *small = context;
    const size_t length = small->width * small->channels;
    for (size_t row = 0; row < 2 * small->height; row++)
        for (size_t i = 0; i < length; i++)
            x[row * length + i] = y[row / 2 * length + i] / 2;
    return 0;
}

/* The operators come after the input, whose size they need. */
static void set(job *j, const char *name, const char *value)
{
    pel_problem *p = &j->options.problem;
    const pel_setting *setting = pel_setting_find(name);
    if (!strcmp(name, "input") || !strcmp(name, "truth")) {
        *(*name == 'i' ? &j->input : &j->truth) = read_raw(value);
    } else if (!strcmp(name, "kernel")) {
        p->blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = read_raw(value)};
    } else if (!strcmp(name, "mask")) {
        p->mask = read_raw(value);
    } else if (!strcmp(name, "matrix")) {
        j->matrix = read_raw(value);
        const size_t side = (size_t)sqrt((double)j->matrix.width);
        p->custom = (pel_operator){.matrix = j->matrix.data, side, side, 1};
    } else if (!strcmp(name, "functions")) {
        p->custom = (pel_operator){average_rows,        spread_rows,    &j->input,        NULL,
                                   2 * j->input.height, j->input.width, j->input.channels};
    } else if (!strcmp(name, "prior")) {
        j->prior_path = value;
    } else if (!strcmp(name, "heads") || !strcmp(name, "backbone")) {
        *(*name == 'h' ? &j->heads : &j->backbone) = value;
    } else if (!strcmp(name, "bounds")) {
        j->options.extras.bounds = true;
    } else if (setting && setting->groups == PEL_SETTINGS_PRIOR) {
        check(pel_prior_options_set(&j->prior_options, name, value, &error));
    } else {
        check(pel_options_set(&j->options, name, value, &error));
    }
}

static void run(const job *j, const char *command, const pel_prior *prior, const pel_lpips *lpips)
{
    pel_result result = {0};
    pel_comparison scores;
    if (!strcmp(command, "restore"))
        check(pel_restore(&result, &j->input, prior, &j->options, &error));
    else if (!strcmp(command, "degrade"))
        check(pel_degrade(&result, &j->input, &j->options, &error));
    else
        check(pel_compare(&scores, &j->input, &j->truth, &(pel_compare_options){.lpips = lpips}, &error));
    pel_result_free(&result);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: one_job restore|degrade|compare REPEATS NAME=VALUE...\n", stderr);
        return 2;
    }
    static job j;
    j.options = pel_default_options();
    for (int i = 3; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        set(&j, name, argv[i] ? argv[i] : "true");
    }

    pel_prior *prior = NULL;
    pel_lpips *lpips = NULL;
    if (!strcmp(argv[1], "restore")) {
        check(pel_prior_load(&prior, j.prior_path, &j.prior_options, &error));
        start_stopwatch(prior);
    }
    if (j.heads)
        check(pel_lpips_load(&lpips, j.backbone, j.heads, &error));

    double best = INFINITY, inside = 0;
    for (long repeats = strtol(argv[2], NULL, 10); repeats > 0; repeats--) {
        seconds_in_prior = 0;
        const double started = pel_seconds();
        run(&j, argv[1], prior, lpips);
        const double seconds = pel_seconds() - started;
        inside = seconds < best ? seconds_in_prior : inside;
        best = fmin(best, seconds);
    }
    printf("%g %g\n", best, inside);
    pel_prior_free(prior);
    pel_lpips_free(lpips);
    return 0;
}
