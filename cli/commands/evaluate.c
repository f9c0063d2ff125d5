#include "commands/commands.h"
#include "evaluate/images.h"
#include "evaluate/trials.h"
#include "files/folder.h"
#include "files/record.h"

#include <inttypes.h>
#include <limits.h>

/* All that decides a row and is not named in it. */
static json_t *shared_settings(const cli_evaluation *e)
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

static char *describe_protocol(const cli_evaluation *e, json_t *settings)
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

static pel_status prepare(cli_evaluation *e, const char *rank, pel_error *err)
{
    if (cli_rank_find(&e->rank, rank, err) || !(e->names = cli_list_images(e->args.files[0], err)) ||
        cli_load_problem(&e->args, err) || cli_load_prior(&e->args, err) ||
        cli_lpips_load(&e->lpips, &e->lpips_files, err))
        return err->status;
    if (e->limit && e->limit < e->names->len)
        g_ptr_array_set_size(e->names, (int)e->limit);
    for (size_t i = 0; i < e->cases->len; i++) { /* The kernel and the mask have only now been read. */
        cli_case *c = e->cases->pdata[i];
        c->options.problem.only = e->args.options.problem.only;
        c->options.problem.mask = e->args.options.problem.mask;
        if (!json_object_get(c->swept, "blur"))
            c->options.problem.blur = e->args.options.problem.blur;
    }

    g_autoptr(json_t) settings = shared_settings(e);
    const bool outdated = cli_evaluation_is_outdated(e->out, settings, !e->args.prior_path);
    e->protocol = describe_protocol(e, settings);
    if ((e->dry_run ? cli_evaluation_check : cli_evaluation_open)(e->out, settings, err) ||
        cli_count_trials(e, err))
        return err->status;
    if (outdated && e->trials)
        return pel_fail(err, PEL_ERR_ARGUMENT,
                        "%s holds results of another release's methods, which are never mixed with this "
                        "one's; they stay as they are, "
                        "but to add the %zu missing trials, run them all again with -o and a new folder",
                        e->out, e->trials);
    if (outdated)
        cli_say("%s: its numbers are those of another release's methods", e->out);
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
    cli_evaluation e = {0};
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
         "imex (the default), dps, diffpir, ddrm, red-diff, mgps, daps, richardson-lucy, and the ablations "
         "sc0, sc, vm0, vm, "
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
    const bool failed = prepare(&e, rank, &err) || (!e.dry_run && cli_run_trials(&e, &err));
    if (!failed && e.dry_run)
        cli_estimate_trials(&e);
    g_ptr_array_unref(e.cases);
    g_clear_pointer(&e.names, g_ptr_array_unref);
    g_free(e.protocol);
    pel_lpips_free(e.lpips);
    cli_arguments_free(&e.args);
    const int status = failed ? cli_complain(&err) : e.incomplete ? CLI_FAILED : CLI_DONE;
    cli_rank_leave(e.out, status != CLI_DONE);
    return status;
}
