#include "commands/arguments.h"
#include "commands/commands.h"
#include "evaluate/images.h"
#include "files/folder.h"
#include "files/memory_check.h"
#include "files/output.h"
#include "files/reader.h"
#include "terminal/progress.h"

/* A fit takes minutes, so whatever would keep it from being saved is found first. */
static pel_status check_output(const char *out, const cli_arguments *args, const GPtrArray *paths,
                               pel_error *err)
{
    g_autoptr(cli_guard) guard = cli_guard_new();
    cli_protect_named_files(guard, args);
    for (size_t i = 0; i < paths->len; i++)
        cli_guard_protect(guard, paths->pdata[i]);
    if (cli_guard_claim(guard, out, err))
        return err->status;
    cli_output output = {0};
    const pel_status status = cli_blame(err, cli_output_open(&output, out, err), out);
    cli_output_close(&output);
    return status;
}

/* What the calibrator holds stays while the next picture is decoded. */
static double bytes_for(const void *calibrator, const cli_picture *header)
{
    return pel_calibrator_memory(calibrator, &header->image) + cli_bytes_for(header, 0) -
           cli_image_bytes(&header->image);
}

/* So that the last picture's header is not found wanting after minutes of work. */
static pel_status check_pictures(const pel_calibrator *calibrator, const GPtrArray *paths, pel_error *err)
{
    for (size_t i = 0; i < paths->len; i++) {
        cli_picture header;
        if (cli_header_read(&header, paths->pdata[i], err) ||
            cli_blame(err, cli_check_memory(&header, bytes_for, calibrator, err), paths->pdata[i]))
            return err->status;
    }
    return PEL_OK;
}

static pel_status add_pictures(pel_calibrator *calibrator, const cli_arguments *args, const GPtrArray *paths,
                               pel_error *err)
{
    pel_status status = PEL_OK;
    for (size_t i = 0; i < paths->len && status == PEL_OK; i++) {
        pel_image picture = {0};
        status = cli_image_read(&picture, paths->pdata[i], err);
        if (status == PEL_OK && pel_calibrator_add(calibrator, &picture, err))
            status = cli_blame_file(err, args, paths->pdata[i]);
        pel_image_free(&picture);
    }
    return status;
}

static pel_status fit(pel_calibration **calibration, const cli_arguments *args, const GPtrArray *paths,
                      size_t trials, bool quiet, pel_error *err)
{
    cli_progress bar = cli_progress_start(0, 1);
    bar.unit = "trials";
    pel_options options = args->options;
    options.progress = quiet ? NULL : cli_progress_update;
    options.progress_context = &bar;
    pel_calibrator *calibrator;
    const bool failed = pel_calibrator_create(&calibrator, args->prior, &options, paths->len, trials, err) ||
                        check_pictures(calibrator, paths, err) ||
                        add_pictures(calibrator, args, paths, err) ||
                        pel_calibrator_fit(calibration, calibrator, err);
    cli_progress_end(&bar);
    pel_calibrator_free(calibrator);
    return failed ? err->status : PEL_OK;
}

static pel_status calibrate(cli_arguments *args, const char *out, size_t trials, bool quiet, pel_error *err)
{
    g_autoptr(GPtrArray) names = cli_list_images(args->files[0], err);
    if (!names)
        return err->status;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < names->len; i++)
        g_ptr_array_add(paths, g_build_filename(args->files[0], names->pdata[i], NULL));

    pel_calibration *calibration = NULL;
    if (check_output(out, args, paths, err) || cli_load_problem(args, err) || cli_load_prior(args, err) ||
        fit(&calibration, args, paths, trials, quiet, err))
        return err->status;
    const char *text = pel_calibration_text(calibration);
    const pel_status status = cli_write_file(out, text, strlen(text), err);
    pel_calibration_free(calibration);
    if (status == PEL_OK && !quiet)
        cli_say("calibrated on %u pictures; give restore --calibration %s", paths->len, out);
    return status;
}

int cli_calibrate(int argc, char **argv)
{
    const char *out = NULL, *trials = NULL, *quiet = NULL;
    const cli_flag flags[] = {
        {"output", "FILE", "the calibration to write, as JSON", .text = &out, .letter = 'o'},
        {"trials", "N", "how many small crops to degrade and restore (default: about 1000)", .text = &trials},
        {"quiet", NULL, "print only errors", .text = &quiet, .letter = 'q'},
        {0},
    };
    const cli_syntax syntax = {
        "calibrate FOLDER -o FILE [OPTIONS]\n\n"
        "Fit error bars for a prior, a sampler and a kind of image, on at least 4 clean examples. With "
        "--blur,\n"
        "--scale, --mask or --noise the fit is for that problem; without them it is for all problems.",
        "  pellucid calibrate cells/ -o cells.json\n"
        "  pellucid calibrate faces/ --prior ffhq --scale 4 --noise 0.025 --trials 100 -o faces.json\n"
        "  pellucid restore y.png --blur psf.png --calibration cells.json -o x.png --lower lo.png --upper "
        "hi.png\n",
        flags,
        PEL_SETTINGS_PROBLEM | PEL_SETTINGS_SAMPLING | PEL_SETTINGS_PRIOR,
    };
    cli_arguments args = cli_parse(&syntax, argc, argv);
    if (args.file_count != 1)
        cli_misuse("calibrate needs one folder of clean images; see 'pellucid calibrate --help'");
    if (!out)
        cli_misuse("calibrate needs -o and the file to write, as in: -o calibration.json");

    pel_error err;
    const pel_status status =
        calibrate(&args, out, cli_whole_number("trials", trials, 100 * 1000), quiet, &err);
    cli_arguments_free(&args);
    return status == PEL_OK ? CLI_DONE : cli_complain(&err);
}
