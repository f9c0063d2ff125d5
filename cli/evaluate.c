#include "arguments.h"
#include "budget.h"
#include "commands.h"
#include "evaluate_images.h"
#include "evaluate_tables.h"
#include "lpips.h"
#include "picture.h"
#include "progress.h"
#include "ranks.h"
#include "record.h"

#include <inttypes.h>
#include <limits.h>

enum { TABLE_INTERVAL = 60 * G_USEC_PER_SEC, TIMED_CALLS = 4 };

typedef struct evaluation {
    cli_arguments args;
    const char *out, *dry_run, *quiet;
    size_t size, limit; /* 0: not given. */
    double blur_scale;
    cli_lpips_files lpips_files;
    pel_lpips *lpips;
    cli_rank rank;
    GPtrArray *cases, *names;
    char *protocol;
    size_t trials, started; /* Those that this process has to do. */
    int64_t tables_due;
    bool incomplete;
} evaluation;

static char *source_path(const evaluation *e, size_t image)
{
    return g_build_filename(e->args.files[0], e->names->pdata[image], NULL);
}

/* Along the diagonals, so that every rank gets its part of the slow methods. */
static bool is_due(const evaluation *e, size_t image, size_t index)
{
    const cli_case *c = e->cases->pdata[index];
    return cli_rank_owns(e->rank, image + index) &&
           !cli_evaluation_has_row(e->out, c, e->names->pdata[image]);
}

static size_t count_due(const evaluation *e, size_t image)
{
    size_t count = 0;
    for (size_t index = 0; index < e->cases->len; index++)
        count += is_due(e, image, index);
    return count;
}

static pel_status read_header(cli_picture *header, const evaluation *e, size_t image, pel_error *err)
{
    g_autofree char *path = source_path(e, image);
    if (strlen(e->names->pdata[image]) + strlen(".json") > NAME_MAX)
        return pel_fail(err, PEL_ERR_LIMIT, "%s: the name is too long to add a suffix to", path);
    return cli_header_read(header, path, err);
}

static pel_status read_source(pel_image *picture, const evaluation *e, size_t image, pel_error *err)
{
    g_autofree char *path = source_path(e, image);
    if (cli_image_read(picture, path, err) ||
        (e->size && cli_blame(err, cli_square_image(picture, e->size, err), path))) {
        pel_image_free(picture);
        return err->status;
    }
    return PEL_OK;
}

static pel_status measure(pel_measurement *m, const evaluation *e, const cli_case *c,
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

static void give_up(evaluation *e, const cli_case *c, size_t image, const pel_error *why)
{
    cli_say("%s, %s, %s: %s", (char *)e->names->pdata[image], c->problem, c->variant, why->message);
    e->incomplete = true;
}

/* A trial that fails is reported and the rest go on. Only a failure to save one is returned. */
static pel_status run_trial(evaluation *e, cli_case *c, const pel_image *picture, size_t image,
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

static pel_status refresh_tables(evaluation *e, pel_error *err)
{
    e->tables_due = g_get_monotonic_time() + TABLE_INTERVAL;
    return cli_write_tables(e->out, e->protocol, err);
}

typedef struct planned_trial {
    const evaluation *e;
    const cli_case *c;
    const cli_picture *header;
} planned_trial;

static double bytes_for(const void *context, const pel_image *source)
{
    const planned_trial *t = context;
    const evaluation *e = t->e;
    pel_image picture = *source;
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
    evaluation smaller = *t->e;
    smaller.size = side;
    return cli_bytes_for(t->header,
                         bytes_for(&(planned_trial){&smaller, t->c, t->header}, &t->header->image));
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
static GArray *admit_cases(evaluation *e, size_t image, const cli_picture *header)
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

static pel_status skip(evaluation *e, size_t trials, const pel_error *why)
{
    cli_say("%s; skipped", why->message);
    e->started += trials;
    e->incomplete = true;
    return PEL_OK;
}

static pel_status run_image(evaluation *e, size_t image, pel_error *err)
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

static pel_status run_all(evaluation *e, pel_error *err)
{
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
static probe try_case(const evaluation *e, const cli_case *c, const pel_image *picture, size_t image,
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
static void estimate(const evaluation *e)
{
    pel_image picture = {0};
    size_t first = 0;
    while (first < e->names->len && read_source(&picture, e, first, &(pel_error){0}) != PEL_OK)
        first++;
    double rates[PEL_METHOD_PC + 1] = {0}, calls = 0, seconds = 0;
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

/* ---- Setting up ---- */

/* All that decides a row and is not named in it. */
static json_t *shared_settings(const evaluation *e)
{
    g_autofree char *files = cli_record_checksums(&e->args);
    g_autofree char *options =
        g_strconcat(pel_options_describe(&e->args.options, &e->args.prior_options).text, files, NULL);
    g_autofree char *prior = g_strdup_printf("%016" PRIx64, pel_prior_identity(e->args.prior));
    g_autofree char *lpips = e->lpips ? g_strdup_printf("%s %016" PRIx64, pel_lpips_name(e->lpips),
                                                        pel_lpips_fingerprint(e->lpips))
                                      : NULL;
    return json_pack("{ss ss so sI sf ss?}", "options", options, "prior", prior, "prior-config",
                     cli_json_text(e->args.prior_config ? e->args.prior_config : ""), "size",
                     (json_int_t)e->size, "blur-scale", e->blur_scale, "lpips", lpips);
}

static char *describe_protocol(const evaluation *e, json_t *settings)
{
    const char *options = json_string_value(json_object_get(settings, "options"));
    g_autofree char *prior = g_filename_display_basename(e->args.prior_name ? e->args.prior_name : "builtin");
    GString *text = g_string_new(NULL);
    g_string_printf(
        text,
        "Protocol: that of arXiv 2608.15144, as Pellucid reads it. The tasks gaussian (SD %g), motion "
        "(a shake for each image) and sr4 (bicubic) have noise 0.025 of full scale, and blur is periodic; "
        "box is a "
        "noiseless central hole of half each side. Options, which come before all that: %s. Prior: %s (%s). ",
        3 * e->blur_scale, *options ? options : "none", prior,
        json_string_value(json_object_get(settings, "prior")));
    if (e->size)
        g_string_append_printf(text, "Images: the central square, at %zu pixels. ", e->size);
    if (e->args.options.sampling.preset == PEL_PRESET_FAST)
        g_string_append(
            text,
            "Unless one of Algorithm 1's settings is given, imex has its fast preset; pc is Algorithm 1. ");
    g_string_append_printf(
        text,
        "Scores are of clipped floats over all channels: PSNR in dB, SSIM with a uniform 7x7 window%s%s; "
        "M- is in the hole. Cells give the mean over images and its standard error.",
        e->lpips ? ", LPIPS v0.1 with " : "", e->lpips ? pel_lpips_name(e->lpips) : "");
    return g_string_free(text, FALSE);
}

static pel_status prepare(evaluation *e, const char *rank, pel_error *err)
{
    if (cli_rank_find(&e->rank, rank, err) || !(e->names = cli_list_images(e->args.files[0], err)) ||
        cli_load_problem(&e->args, err) || cli_load_prior(&e->args, err) ||
        cli_lpips_load(&e->lpips, &e->lpips_files, err))
        return err->status;
    if (e->limit && e->limit < e->names->len)
        g_ptr_array_set_size(e->names, (int)e->limit);
    for (size_t i = 0; i < e->cases->len; i++) { /* The kernel and the mask have only now been read. */
        cli_case *c = e->cases->pdata[i];
        c->options.problem.mask = e->args.options.problem.mask;
        if (!json_object_get(c->swept, "blur"))
            c->options.problem.blur = e->args.options.problem.blur;
    }

    g_autoptr(json_t) settings = shared_settings(e);
    e->protocol = describe_protocol(e, settings);
    if ((e->dry_run ? cli_evaluation_check : cli_evaluation_open)(e->out, settings, err))
        return err->status;
    for (size_t image = 0; image < e->names->len; image++) {
        g_autofree char *path = source_path(e, image);
        if (cli_evaluation_check_source(e->out, e->names->pdata[image], path, err))
            return err->status;
        e->trials += count_due(e, image);
    }
    return PEL_OK;
}

static double blur_scale_from(const char *text)
{
    char *end = "";
    const double scale = text ? g_ascii_strtod(text, &end) : 1;
    pel_error err;
    if (pel_protocol_check(&(pel_protocol){.blur_scale = *end || scale == 0 ? NAN : scale}, &err))
        cli_misuse("--%s, not '%s'", err.message, text);
    return scale;
}

static bool states_a_problem(const cli_arguments *args, const GPtrArray *sweeps)
{
    const pel_problem *p = &args->options.problem;
    return p->blur.kind || p->scale > 1 || !isnan(p->noise) || !isnan(p->photons.gain) || args->kernel_path ||
           args->mask_path || sweeps->len;
}

int cli_evaluate(int argc, char **argv)
{
    evaluation e = {.tables_due = g_get_monotonic_time() + TABLE_INTERVAL};
    const char *tasks = NULL, *methods = "imex", *size = NULL, *limit = NULL, *blur_scale = NULL,
               *rank = NULL;
    g_autoptr(GPtrArray) sweeps = g_ptr_array_new();
    const cli_flag flags[] = {
        {"output", "OUT", "the folder for the results; the same command resumes there", &e.out,
         .letter = 'o'},
        {"task", "LIST",
         "gaussian, motion, sr4 and box are the paper's; custom, the default, is the problem above",
         .text = &tasks},
        {"method", "LIST",
         "imex (the default), dps, diffpir, ddrm, red-diff, mgps, daps, and the ablations sc0, sc, vm0, vm, "
         "nc, pc",
         .text = &methods},
        {"sweep", "NAME=LIST", "try each value of a setting; several sweeps give all combinations",
         .list = sweeps},
        {"size", "N", "take each image's central square, at N x N (the paper: 256)", .text = &size},
        {"limit", "N", "take only the first N images", .text = &limit},
        {"blur-scale", "F", "make the tasks' blurs F times as wide, to suit small images",
         .text = &blur_scale},
        CLI_LPIPS_FLAGS(e.lpips_files),
        {"dry-run", NULL, "only print, as JSON, the trials that are left and their time", .text = &e.dry_run},
        {"rank", "I/N", CLI_RANK_HELP, .text = &rank},
        {"quiet", NULL, "print only errors", &e.quiet, .letter = 'q'},
        {0},
    };
    const cli_syntax syntax = {
        "evaluate FOLDER -o OUT --task LIST --method LIST [OPTIONS]\n\n"
        "Measure each image of a folder, restore it by each method, and score the results.",
        "  pellucid evaluate faces -o table1 --task gaussian,motion,sr4 --method pc,diffpir,ddrm --size 256\n"
        "  pellucid evaluate faces -o zeta --task box --method nc --sweep zeta=0,8,256\n"
        "  mpirun -n 8 pellucid evaluate photos -o disks --blur disk:4 --sweep noise=0.01,0.02\n",
        flags,
        PEL_SETTINGS_PROBLEM | PEL_SETTINGS_SAMPLING | PEL_SETTINGS_PRIOR,
    };
    e.args = cli_parse(&syntax, argc, argv);
    if (e.args.file_count != 1 || !e.out)
        cli_misuse("evaluate needs one folder of images, and -o with a folder for the results");
    if (!tasks && !states_a_problem(&e.args, sweeps))
        cli_misuse("evaluate needs --task, or a problem such as --blur disk:3 --noise 0.01");
    e.size = cli_whole_number("size", size, 10 * 1000);
    e.limit = cli_whole_number("limit", limit, INT_MAX);
    e.blur_scale = blur_scale_from(blur_scale);
    e.cases = cli_plan_cases(&e.args.options, tasks ? tasks : "custom", methods, sweeps);

    pel_error err;
    cli_rank_enter(e.out);
    const bool failed = prepare(&e, rank, &err) || (!e.dry_run && run_all(&e, &err));
    if (!failed && e.dry_run)
        estimate(&e);
    g_ptr_array_unref(e.cases);
    g_clear_pointer(&e.names, g_ptr_array_unref);
    g_free(e.protocol);
    pel_lpips_free(e.lpips);
    cli_arguments_free(&e.args);
    const int status = failed ? cli_complain(&err) : e.incomplete ? CLI_FAILED : CLI_DONE;
    cli_rank_leave(e.out, status != CLI_DONE);
    return status;
}
