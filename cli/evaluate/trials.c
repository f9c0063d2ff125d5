#include "evaluate/trials.h"

#include "evaluate/images.h"
#include "evaluate/tables.h"
#include "files/memory_check.h"
#include "terminal/progress.h"

#include <inttypes.h>
#include <limits.h>

enum { TABLE_INTERVAL = 60 * G_USEC_PER_SEC, TIMED_CALLS = 4 };

static char *source_path(const cli_evaluation *e, size_t image)
{
    return g_build_filename(e->args.files[0], e->names->pdata[image], NULL);
}

/* Along the diagonals, so that every rank gets its part of the slow methods. */
static bool is_due(const cli_evaluation *e, size_t image, size_t index)
{
    const cli_case *c = e->cases->pdata[index];
    return cli_rank_owns(e->rank, image + index) &&
           !cli_evaluation_has_row(e->out, c, e->names->pdata[image]);
}

static size_t count_due(const cli_evaluation *e, size_t image)
{
    size_t count = 0;
    for (size_t index = 0; index < e->cases->len; index++)
        count += is_due(e, image, index);
    return count;
}

pel_status cli_count_trials(cli_evaluation *e, pel_error *err)
{
    for (size_t image = 0; image < e->names->len; image++) {
        g_autofree char *path = source_path(e, image);
        if (cli_evaluation_check_source(e->out, e->names->pdata[image], path, err))
            return err->status;
        e->trials += count_due(e, image);
    }
    return PEL_OK;
}

static pel_status read_header(cli_picture *header, const cli_evaluation *e, size_t image, pel_error *err)
{
    g_autofree char *path = source_path(e, image);
    if (strlen(e->names->pdata[image]) + strlen(".json") > NAME_MAX)
        return pel_fail(err, PEL_ERR_LIMIT, "%s: the name is too long to add a suffix to", path);
    return cli_header_read(header, path, err);
}

static pel_status read_source(pel_image *picture, const cli_evaluation *e, size_t image, pel_error *err)
{
    g_autofree char *path = source_path(e, image);
    if (cli_image_read(picture, path, err) ||
        (e->size && cli_blame(err, cli_square_image(picture, e->size, err), path))) {
        pel_image_free(picture);
        return err->status;
    }
    return PEL_OK;
}

static pel_status measure(pel_measurement *m, const cli_evaluation *e, const cli_case *c,
                          const pel_image *picture, size_t image, pel_error *err)
{
    const pel_protocol protocol = {c->task, e->names->pdata[image], e->args.options.sampling.seed,
                                   e->blur_scale};
    return pel_measure(m, picture, &c->options, &protocol, err);
}

/* ---- The trials ---- */

static void put_scores(json_t *row, const char *prefix, const pel_scores *s)
{
    const char *const names[] = {"psnr", "ssim", "ssim_gaussian", "lpips"};
    const double values[] = {s->psnr, s->ssim, s->ssim_gaussian, s->lpips};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *key = g_strconcat(prefix, names[i], NULL);
        json_object_set_new(row, key, isinf(values[i]) ? json_string("inf") : cli_json_number(values[i]));
    }
}

static json_t *row_of(const cli_case *c, const char *name, const pel_trial *trial)
{
    g_autofree char *seed = g_strdup_printf("%" PRIu64, trial->seed);
    json_t *row = json_pack(
        "{so ss ss ss ss sO sI sf so ss ss}", "image", cli_json_text(name), "task", c->task, "method",
        pel_options_get(&c->options, "method").text, "problem", c->problem, "variant", c->variant, "swept",
        c->swept, "calls", (json_int_t)trial->result.calls, "seconds", trial->result.seconds, "bge",
        cli_json_number(trial->scores.bge), "sampler_seed", seed, "version", pel_version());
    put_scores(row, "", &trial->scores.whole);
    put_scores(row, "hole_", &trial->scores.hole);
    return row;
}

static void give_up(cli_evaluation *e, const cli_case *c, size_t image, const pel_error *why)
{
    cli_say("%s, %s, %s: %s", (char *)e->names->pdata[image], c->problem, c->variant, why->message);
    e->incomplete = true;
}

/* A trial that fails is reported and the rest go on. Only a failure to save one is returned. */
static pel_status run_trial(cli_evaluation *e, cli_case *c, const pel_image *picture, size_t image,
                            pel_error *err)
{
    const char *name = e->names->pdata[image];
    cli_progress bar = cli_progress_start(e->started++, e->trials);
    pel_options options = c->options;
    options.progress = e->quiet ? NULL : cli_progress_update;
    options.progress_context = &bar;
    pel_measurement m;
    pel_trial trial = {0};
    const bool failed = measure(&m, e, c, picture, image, err) ||
                        pel_trial_run(&trial, &m, e->args.prior, &options, e->lpips, err);
    cli_progress_end(&bar);

    bool lost = false;
    if (failed) {
        give_up(e, c, image, err);
    } else {
        g_autoptr(json_t) row = row_of(c, name, &trial);
        lost = cli_keep_images(row, e->out, c, name, picture->depth, &m, &trial.result.image, err) ||
               cli_evaluation_add_row(e->out, c, name, row, err);
    }
    if (!failed && !lost && !e->quiet)
        cli_say("%zu of %zu: %s, %s, %s: %.2f dB in %.1f s", e->started, e->trials, name, c->problem,
                c->variant, trial.scores.whole.psnr, trial.result.seconds);
    pel_result_free(&trial.result);
    pel_measurement_free(&m);
    return lost ? err->status : PEL_OK;
}

static pel_status refresh_tables(cli_evaluation *e, pel_error *err)
{
    e->tables_due = g_get_monotonic_time() + TABLE_INTERVAL;
    return cli_write_tables(e->out, e->protocol, err);
}

typedef struct planned_trial {
    const cli_evaluation *e;
    const cli_case *c;
    const cli_picture *header;
} planned_trial;

static double bytes_for(const void *context, const cli_picture *source)
{
    const planned_trial *t = context;
    const cli_evaluation *e = t->e;
    pel_image picture = source->image;
    if (e->size)
        picture.height = picture.width = e->size;
    return pel_trial_memory(&picture, e->args.prior, &t->c->options,
                            &(pel_protocol){t->c->task, .blur_scale = e->blur_scale}, e->lpips) +
           (e->size ? cli_image_bytes(&picture) : 0);
}

/* With --size it is the square that must shrink, unless the source alone is too large. */
static double bytes_for_square(const void *context, size_t side, G_GNUC_UNUSED size_t same)
{
    const planned_trial *t = context;
    cli_evaluation smaller = *t->e;
    smaller.size = side;
    return cli_bytes_for(t->header, bytes_for(&(planned_trial){&smaller, t->c, t->header}, t->header));
}

static pel_status check_memory(const planned_trial *t, pel_error *err)
{
    const size_t side = t->e->size;
    if (side && bytes_for_square(t, 1, 1) < pel_memory_available())
        return pel_memory_check(&(pel_demand){side, side, bytes_for_square, t, "a --size"}, err);
    return cli_check_memory(t->header, bytes_for, t, err);
}

/* The indices of the cases that are due and have room. The others are reported before the image is decoded.
 */
static GArray *admit_cases(cli_evaluation *e, size_t image, const cli_picture *header)
{
    GArray *admitted = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t index = 0; index < e->cases->len; index++) {
        const cli_case *c = e->cases->pdata[index];
        pel_error why;
        if (!is_due(e, image, index))
            continue;
        if (check_memory(&(planned_trial){e, c, header}, &why) == PEL_OK) {
            g_array_append_val(admitted, index);
        } else {
            give_up(e, c, image, &why);
            e->started++;
        }
    }
    return admitted;
}

static pel_status skip(cli_evaluation *e, size_t trials, const pel_error *why)
{
    cli_say("%s; skipped", why->message);
    e->started += trials;
    e->incomplete = true;
    return PEL_OK;
}

static pel_status run_image(cli_evaluation *e, size_t image, pel_error *err)
{
    cli_picture header = {0};
    if (read_header(&header, e, image, err) != PEL_OK)
        return skip(e, count_due(e, image), err);
    g_autoptr(GArray) admitted = admit_cases(e, image, &header);
    if (admitted->len == 0)
        return PEL_OK;
    pel_image picture = {0};
    if (read_source(&picture, e, image, err) != PEL_OK)
        return skip(e, admitted->len, err);

    g_autofree char *path = source_path(e, image);
    pel_status status = cli_evaluation_add_source(e->out, e->names->pdata[image], path, err);
    for (size_t i = 0; i < admitted->len && status == PEL_OK; i++) {
        const size_t index = g_array_index(admitted, size_t, i);
        if (is_due(e, image, index))
            status = run_trial(e, e->cases->pdata[index], &picture, image, err);
        if (status == PEL_OK && g_get_monotonic_time() >= e->tables_due)
            status = refresh_tables(e, err);
    }
    pel_image_free(&picture);
    return status;
}

pel_status cli_run_trials(cli_evaluation *e, pel_error *err)
{
    e->tables_due = g_get_monotonic_time() + TABLE_INTERVAL;
    for (size_t image = 0; image < e->names->len; image++)
        if (count_due(e, image) && run_image(e, image, err) != PEL_OK)
            return err->status;
    if (refresh_tables(e, err) != PEL_OK)
        return err->status;
    if (!e->quiet)
        cli_say("the results are in %s/results.csv, and their means in summary.md", e->out);
    return PEL_OK;
}

/* ---- The time that they will take ---- */

typedef struct probe {
    size_t wanted; /* Calls to time, after the first, which also plans the network. */
    size_t total_calls;
    double started, seconds_per_call;
} probe;

static int watch(void *context, const pel_progress *progress)
{
    probe *p = context;
    const double now = (double)g_get_monotonic_time() / G_USEC_PER_SEC;
    p->total_calls = progress->total_calls;
    if (progress->calls > 0 && p->started == 0)
        p->started = now;
    if (progress->calls > 1)
        p->seconds_per_call = (now - p->started) / (double)(progress->calls - 1);
    return p->total_calls > 0 && (p->wanted == 0 || progress->calls > p->wanted);
}

/* Starts a trial and cancels it. A case that fails will fail as quickly later. */
static probe try_case(const cli_evaluation *e, const cli_case *c, const pel_image *picture, size_t image,
                      size_t calls)
{
    probe p = {.wanted = calls};
    pel_options options = c->options;
    options.progress = watch;
    options.progress_context = &p;
    pel_measurement m;
    pel_trial trial = {0};
    if (measure(&m, e, c, picture, image, NULL) == PEL_OK)
        pel_trial_run(&trial, &m, e->args.prior, &options, NULL, NULL);
    pel_result_free(&trial.result);
    pel_measurement_free(&m);
    return p;
}

/* Each method's calls are timed once, on the first image. */
void cli_estimate_trials(const cli_evaluation *e)
{
    pel_image picture = {0};
    size_t first = 0;
    while (first < e->names->len && read_source(&picture, e, first, &(pel_error){0}) != PEL_OK)
        first++;
    double rates[PEL_METHOD_RICHARDSON_LUCY + 1] = {0}, calls = 0, seconds = 0;
    for (size_t index = 0; index < e->cases->len && picture.data; index++) {
        const cli_case *c = e->cases->pdata[index];
        double due = 0, *rate = &rates[c->options.sampling.method];
        for (size_t image = 0; image < e->names->len; image++)
            due += is_due(e, image, index);
        const probe p = due > 0 ? try_case(e, c, &picture, first, *rate > 0 ? 0 : TIMED_CALLS) : (probe){0};
        *rate = *rate > 0 ? *rate : p.seconds_per_call;
        calls += due * (double)p.total_calls;
        seconds += due * (double)p.total_calls * *rate;
    }
    pel_image_free(&picture);
    cli_json_print(json_pack("{sI sI sf}", "trials", (json_int_t)e->trials, "calls", (json_int_t)calls,
                             "seconds", seconds));
}
