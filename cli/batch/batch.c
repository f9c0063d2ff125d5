#include "batch/batch.h"

#include "batch/one_input.h"
#include "batch/survey.h"
#include "files/folder.h"
#include "files/record.h"

static bool is_folder(const cli_batch *batch, const char *destination)
{
    return batch->several || g_str_has_suffix(destination, "/") ||
           g_file_test(destination, G_FILE_TEST_IS_DIR);
}

static bool has_suffix_for(size_t kind, const char *path)
{
    return kind == CLI_REPORT ? g_regex_match_simple("\\.html?$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0)
                              : cli_writer_suffix(path) != NULL;
}

static void check_destination(const cli_batch *batch, size_t kind)
{
    const char *destination = batch->destinations[kind];
    if (batch->several && has_suffix_for(kind, destination) &&
        !g_file_test(destination, G_FILE_TEST_IS_DIR)) {
        if (batch->args.file_count == 1)
            cli_misuse("%s: a folder of inputs needs a folder to write to, not one file", destination);
        cli_misuse("%s: %zu inputs need a folder to write to, not one file%s", destination,
                   batch->args.file_count, batch->args.file_count == 2 ? "; a kernel goes after --blur" : "");
    }
    if (!is_folder(batch, destination) && !has_suffix_for(kind, destination))
        cli_misuse("%s: the name must end in %s, or in / for a folder", destination,
                   kind == CLI_REPORT ? "html" : CLI_WRITTEN_SUFFIXES);
}

static void check_usage(const cli_batch *batch)
{
    const char *command = batch->restoring ? "restore" : "degrade";
    if (batch->args.file_count == 0)
        cli_misuse("%s needs an image to read; see 'pellucid %s --help'", command, command);
    if (!batch->destinations[CLI_IMAGE])
        cli_misuse("%s needs -o and the file to write, as in: -o result.png", command);
    for (size_t kind = 0; kind < CLI_SAMPLE; kind++)
        if (batch->destinations[kind])
            check_destination(batch, kind);

    g_autofree char *example =
        g_strconcat(batch->format && *batch->format == '.' ? "" : ".", batch->format, NULL);
    if (batch->format && cli_writer_suffix(example) != example)
        cli_misuse("--format must be " CLI_WRITTEN_SUFFIXES ", not '%s'", batch->format);
    if (batch->format && !is_folder(batch, batch->destinations[CLI_IMAGE]))
        cli_misuse("--format is for writing to a folder; a single file's format follows from its name");
    pel_error err;
    if (batch->given_axes && pel_axes_check(batch->given_axes, &err))
        cli_misuse("--%s", err.message);
    if (batch->destinations[CLI_KERNEL] && !batch->args.kernel_path &&
        batch->args.options.problem.blur.kind == PEL_BLUR_NONE)
        cli_misuse("--save-kernel needs --blur");
}

static cli_saving saving_of(const cli_batch *batch)
{
    static const char *const depths[] = {
        [CLI_DEPTH_8] = "8", [CLI_DEPTH_16] = "16", [CLI_DEPTH_FLOAT] = "float"};
    cli_saving saving = {.quality = (int)cli_whole_number("quality", batch->quality, 100)};
    for (cli_depth depth = CLI_DEPTH_8; depth <= CLI_DEPTH_FLOAT; depth++)
        if (!g_strcmp0(batch->depth, depths[depth]))
            saving.depth = depth;
    if (batch->depth && !saving.depth)
        cli_misuse("--depth must be 8, 16 or float, not '%s'", batch->depth);

    const char *image = batch->destinations[CLI_IMAGE];
    g_autofree char *name = batch->format             ? g_strconcat(".", batch->format, NULL)
                            : is_folder(batch, image) ? NULL
                                                      : g_strdup(image);
    if (saving.quality && name && !cli_writer_is_lossy(name))
        cli_misuse("--quality is for JPEG, WebP, HEIC and AVIF; %s loses nothing", cli_writer_suffix(name));
    if (saving.quality && batch->args.options.problem.camera)
        cli_misuse("--camera has its own JPEG quality of 90, so it takes no --quality");
    return saving;
}

/* NULL: the input's own. */
static const char *suffix_for(const cli_batch *batch, size_t kind, const char *input)
{
    if (kind == CLI_REPORT)
        return "html";
    if (batch->format)
        return batch->format + (batch->format[0] == '.');
    const bool floats = g_regex_match_simple("\\.(exr|hdr)$", input, G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
                        (batch->saving.depth == CLI_DEPTH_FLOAT && !cli_writer_has_floats(input));
    if (kind == CLI_KERNEL || kind == CLI_RESIDUAL || floats)
        return "tif";
    return !cli_writer_suffix(input) || (batch->saving.depth == CLI_DEPTH_16 && cli_writer_is_lossy(input))
               ? "png"
               : NULL;
}

/* In a folder a file takes its input's name, with a suffix that suits it. */
static char *path_for(const cli_batch *batch, size_t kind, const char *input)
{
    const char *destination = batch->destinations[kind];
    if (!destination || !is_folder(batch, destination))
        return g_strdup(destination);

    const char *suffix = suffix_for(batch, kind, input);
    g_autofree char *name = g_path_get_basename(input);
    const char *dot = cli_writer_suffix(name) ? cli_writer_suffix(name) : strrchr(name, '.');
    if (suffix && dot && dot > name)
        name[dot - name] = '\0';
    g_autofree char *stem = g_build_filename(destination, name, NULL);
    return suffix ? g_strconcat(stem, ".", suffix, NULL) : g_strdup(stem);
}

/* The path of each kind of file, or NULL. The samples of out.png are out-1.png and so on. */
static GPtrArray *paths_for(const cli_batch *batch, const char *input)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t kind = 0; kind < CLI_SAMPLE; kind++)
        g_ptr_array_add(paths, path_for(batch, kind, input));
    const size_t samples = batch->args.options.extras.samples;
    const int digits = snprintf(NULL, 0, "%zu", samples);
    const char *image = paths->pdata[CLI_IMAGE], *dot = cli_writer_suffix(image);
    for (size_t i = 1; i <= samples; i++)
        g_ptr_array_add(paths, g_strdup_printf("%.*s-%0*zu%s", (int)(dot - image), image, digits, i, dot));
    return paths;
}

/* The command did not name a sample's file, so it replaces only an earlier sample. */
static pel_status check_sample(const char *path, pel_error *err)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS) || cli_is_sample(path))
        return PEL_OK;
    return cli_blame(err,
                     pel_fail(err, PEL_ERR_ARGUMENT,
                              "exists, and a sample would replace it; move it, or write to another name"),
                     path);
}

/* Looks at every rank's files, since one rank's output could be another's input. The folders must exist by
 * now, or a path such as new/.. could not be told from the input's own. */
static pel_status check_paths(const cli_batch *batch, pel_error *err)
{
    const cli_arguments *args = &batch->args;
    g_autoptr(cli_guard) guard = cli_guard_new();
    cli_protect_named_files(guard, args);
    cli_guard_protect(guard, batch->calibration_path);
    cli_guard_protect(guard, batch->variance_path);
    for (size_t i = 0; i < batch->inputs->len; i++)
        cli_guard_protect(guard, batch->inputs->pdata[i]);

    for (size_t i = 0; i < batch->inputs->len; i++) {
        g_autoptr(GPtrArray) paths = paths_for(batch, batch->inputs->pdata[i]);
        for (size_t k = 0; k < paths->len; k++)
            if (paths->pdata[k] && (cli_guard_claim(guard, paths->pdata[k], err) ||
                                    (k >= CLI_SAMPLE && check_sample(paths->pdata[k], err))))
                return err->status;
    }
    return PEL_OK;
}

static pel_status list_inputs(cli_batch *batch, pel_error *err)
{
    for (size_t i = 0; i < batch->args.file_count; i++) {
        const char *given = batch->args.files[i];
        if (!g_file_test(given, G_FILE_TEST_IS_DIR)) {
            g_ptr_array_add(batch->inputs, g_strdup(given));
            continue;
        }
        g_autoptr(GPtrArray) names = cli_list_images(given, err);
        if (!names)
            return err->status;
        for (size_t k = 0; k < names->len; k++)
            g_ptr_array_add(batch->inputs, g_build_filename(given, names->pdata[k], NULL));
    }
    return PEL_OK;
}

static pel_status make_folders(const cli_batch *batch, pel_error *err)
{
    for (size_t kind = 0; kind < CLI_SAMPLE; kind++) {
        const char *folder = batch->destinations[kind];
        if (folder && is_folder(batch, folder) && cli_make_folder(folder, err))
            return err->status;
    }
    return PEL_OK;
}

/* A single input is not shared out here: each task of a job array may have been given its own. Its volumes
 * are (volumes.c). */
static pel_status find_share(cli_rank *rank, const cli_batch *batch, pel_error *err)
{
    const size_t count = batch->inputs->len;
    *rank = (cli_rank){0, 1};
    if ((count > 1 || batch->rank) && cli_rank_find(rank, batch->rank, err))
        return err->status;
    if (rank->count > 1 && count > 1)
        cli_say("rank %zu of %zu: taking %zu of the %zu inputs", rank->index, rank->count,
                (count + rank->count - 1 - rank->index) / rank->count, count);
    return PEL_OK;
}

/* What a kernel of many pages means is left to the survey of each input. */
static pel_status load_problem(cli_arguments *args, pel_error *err)
{
    if (!args->kernel_path || !cli_kernel_is_deep(args->kernel_path))
        return cli_load_problem(args, err);
    args->options.problem.blur.kind = PEL_BLUR_KERNEL;
    return cli_load_masks(args, err);
}

static int process_inputs(cli_batch *batch)
{
    pel_error err;
    cli_rank rank;
    if (list_inputs(batch, &err) || find_share(&rank, batch, &err) || load_problem(&batch->args, &err) ||
        (batch->calibration_path &&
         pel_calibration_load(&batch->calibration, batch->calibration_path, &err)) ||
        make_folders(batch, &err) || check_paths(batch, &err))
        return cli_complain(&err);
    batch->checksums = cli_record_checksums(&batch->args);

    int status = CLI_DONE;
    if (rank.count > 1)
        cli_rank_enter(batch->destinations[CLI_IMAGE]);
    for (size_t i = 0; i < batch->inputs->len; i++) {
        batch->spare_rank = !cli_rank_owns(rank, i);
        if (batch->spare_rank && batch->inputs->len > 1)
            continue;
        g_autoptr(GPtrArray) paths = paths_for(batch, batch->inputs->pdata[i]);
        if (cli_process_input(batch, batch->inputs->pdata[i], paths, &err))
            status = cli_complain(&err);
        if (batch->broken)
            break;
    }
    if (rank.count > 1)
        cli_rank_leave(batch->destinations[CLI_IMAGE], status != CLI_DONE);
    return status;
}

int cli_batch_run(cli_batch *batch)
{
    batch->several = batch->args.file_count > 1 ||
                     (batch->args.file_count && g_file_test(batch->args.files[0], G_FILE_TEST_IS_DIR));
    check_usage(batch);
    batch->saving = saving_of(batch);
    batch->axes = batch->given_axes ? g_ascii_strup(batch->given_axes, -1) : NULL;
    batch->inputs = g_ptr_array_new_with_free_func(g_free);
    const int status = process_inputs(batch);
    cli_arguments_free(&batch->args);
    pel_calibration_free(batch->calibration);
    g_free(batch->checksums);
    g_free(batch->axes);
    g_ptr_array_unref(batch->inputs);
    return status;
}
