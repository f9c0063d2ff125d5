#include "batch/batch.h"

#include "batch/one_input.h"
#include "files/record.h"

static bool is_folder(const cli_batch *batch, const char *destination)
{
    return batch->args.file_count > 1 || g_str_has_suffix(destination, "/") ||
           g_file_test(destination, G_FILE_TEST_IS_DIR);
}

static bool has_suffix_for(size_t kind, const char *path)
{
    return kind == CLI_REPORT ? g_regex_match_simple("\\.html?$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0)
                              : cli_writer_knows(path);
}

static void check_destination(const cli_batch *batch, size_t kind)
{
    const char *destination = batch->destinations[kind];
    if (batch->args.file_count > 1 && has_suffix_for(kind, destination) &&
        !g_file_test(destination, G_FILE_TEST_IS_DIR))
        cli_misuse("%s: %zu inputs need a folder to write to, not one file%s", destination,
                   batch->args.file_count, batch->args.file_count == 2 ? "; a kernel goes after --blur" : "");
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

    g_autofree char *example = g_strconcat(".", batch->format, NULL);
    if (batch->format && (!cli_writer_knows(example) || strchr(example, '/')))
        cli_misuse("--format must be " CLI_WRITTEN_SUFFIXES ", not '%s'", batch->format);
    if (batch->format && !is_folder(batch, batch->destinations[CLI_IMAGE]))
        cli_misuse("--format is for writing to a folder; a single file's format follows from its name");
    if (batch->destinations[CLI_KERNEL] && !batch->args.kernel_path &&
        batch->args.options.problem.blur.kind == PEL_BLUR_NONE)
        cli_misuse("--save-kernel needs --blur");
}

/* In a folder a file takes its input's name, with a suffix that suits it. */
static char *path_for(const cli_batch *batch, size_t kind, const char *input)
{
    const char *destination = batch->destinations[kind];
    if (!destination || !is_folder(batch, destination))
        return g_strdup(destination);

    const char *suffix = batch->format ? batch->format + (batch->format[0] == '.') : NULL;
    if (kind == CLI_REPORT)
        suffix = "html";
    else if (!suffix && (kind == CLI_KERNEL || kind == CLI_RESIDUAL))
        suffix = "tif";
    else if (!suffix && !cli_writer_knows(input))
        suffix = "png";

    g_autofree char *name = g_path_get_basename(input);
    char *dot = strrchr(name, '.');
    if (suffix && dot && dot > name)
        *dot = '\0';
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
    const char *image = paths->pdata[CLI_IMAGE], *dot = strrchr(image, '.');
    for (size_t i = 1; i <= samples; i++)
        g_ptr_array_add(paths, g_strdup_printf("%.*s-%0*zu%s", (int)(dot - image), image, digits, i, dot));
    return paths;
}

/* Looks at every rank's files, since one rank's output could be another's input. The folders must exist by
 * now, or a path such as new/.. could not be told from the input's own. */
static pel_status check_paths(const cli_batch *batch, pel_error *err)
{
    const cli_arguments *args = &batch->args;
    g_autoptr(cli_guard) guard = cli_guard_new();
    cli_protect_named_files(guard, args);
    cli_guard_protect(guard, batch->calibration_path);
    for (size_t i = 0; i < args->file_count; i++)
        cli_guard_protect(guard, args->files[i]);

    for (size_t i = 0; i < args->file_count; i++) {
        g_autoptr(GPtrArray) paths = paths_for(batch, args->files[i]);
        for (size_t k = 0; k < paths->len; k++)
            if (paths->pdata[k] && cli_guard_claim(guard, paths->pdata[k], err))
                return err->status;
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

/* A single input is not shared out: each task of a job array may have been given its own. */
static pel_status find_share(cli_rank *rank, const cli_batch *batch, pel_error *err)
{
    const size_t count = batch->args.file_count;
    *rank = (cli_rank){0, 1};
    if ((count > 1 || batch->rank) && cli_rank_find(rank, batch->rank, err))
        return err->status;
    if (rank->count > 1)
        cli_say("rank %zu of %zu: taking %zu of the %zu inputs", rank->index, rank->count,
                (count + rank->count - 1 - rank->index) / rank->count, count);
    return PEL_OK;
}

static int run_jobs(cli_batch *batch)
{
    pel_error err;
    cli_rank rank;
    if (find_share(&rank, batch, &err) || cli_load_problem(&batch->args, &err) ||
        (batch->calibration_path &&
         pel_calibration_load(&batch->calibration, batch->calibration_path, &err)) ||
        make_folders(batch, &err) || check_paths(batch, &err))
        return cli_complain(&err);
    batch->checksums = cli_record_checksums(&batch->args);

    int status = CLI_DONE;
    if (rank.count > 1)
        cli_rank_enter(batch->destinations[CLI_IMAGE]);
    for (size_t i = 0; i < batch->args.file_count; i++) {
        if (!cli_rank_owns(rank, i))
            continue;
        g_autoptr(GPtrArray) paths = paths_for(batch, batch->args.files[i]);
        if (cli_process_input(batch, batch->args.files[i], paths, &err))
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
    check_usage(batch);
    const int status = run_jobs(batch);
    cli_arguments_free(&batch->args);
    pel_calibration_free(batch->calibration);
    g_free(batch->checksums);
    return status;
}
