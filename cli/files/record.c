#include "files/record.h"

#define SAMPLE_MARK "posterior sample "

static void add_word(GString *line, const char *word)
{
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+.,/:@";
    g_autofree char *quoted = word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
    g_string_append_printf(line, " %s", quoted);
}

static void add_option(GString *line, const char *option, const char *value)
{
    if (value) {
        add_word(line, option);
        add_word(line, value);
    }
}

static void add_file(GString *line, const char *option, const char *path, bool with_folder)
{
    g_autofree char *name = path ? g_path_get_basename(path) : NULL;
    add_option(line, option, with_folder ? path : name);
}

static void add_settings(GString *line, const cli_batch *batch, bool with_folders)
{
    const cli_arguments *args = &batch->args;
    add_file(line, "--blur", args->kernel_path, with_folders);
    add_file(line, "--only", args->only_path, with_folders);
    add_file(line, "--mask", args->mask_path, with_folders);
    add_file(line, "--variance", batch->variance_path, with_folders);
    const bool local = args->prior_name && g_file_test(args->prior_name, G_FILE_TEST_EXISTS);
    add_file(line, "--prior", args->prior_name, with_folders || !local);
    add_file(line, "--prior-config", args->prior_config_path, with_folders);
    add_file(line, "--calibration", batch->calibration_path, with_folders);
    const pel_options_text settings = pel_options_describe(&args->options, &args->prior_options);
    if (*settings.text)
        g_string_append_printf(line, " %s", settings.text);
    add_option(line, "--axes", batch->axes);
    add_option(line, "--depth", batch->depth);
    add_option(line, "--quality", batch->quality);
}

char *cli_file_checksum(const char *path)
{
    g_autoptr(GBytes) file = NULL;
    return cli_map_file(&file, path, &(pel_error){0}) ? NULL
                                                      : g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, file);
}

static void add_checksum(GString *text, const char *what, const char *path)
{
    g_autofree char *sum = path ? cli_file_checksum(path) : NULL;
    if (sum)
        g_string_append_printf(text, "; %s sha256 %.16s", what, sum);
}

char *cli_record_checksums(const cli_arguments *args)
{
    GString *text = g_string_new(NULL);
    add_checksum(text, "kernel", args->kernel_path);
    add_checksum(text, "only", args->only_path);
    add_checksum(text, "mask", args->mask_path);
    return g_string_free(text, FALSE);
}

char *cli_record(const cli_batch *batch, const pel_result *result, size_t sample)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "pellucid %s: ", pel_version());
    if (sample)
        g_string_append_printf(line, SAMPLE_MARK "%zu of ", sample);
    g_string_append(line, batch->restoring ? "restore" : "degrade");
    add_settings(line, batch, false);

    pel_options solved = pel_default_options();
    solved.problem = result->problem;
    g_string_append_printf(line, "; problem %s; seed %s", pel_options_describe(&solved, NULL).text,
                           pel_options_get(&batch->args.options, "seed").text);
    if (batch->restoring)
        g_string_append_printf(line, "; calls %zu", result->calls);
    g_string_append(line, batch->checksums);
    return g_strescape(line->str, "\"");
}

bool cli_is_sample(const char *path)
{
    static const char mark[] = ": " SAMPLE_MARK;
    g_autoptr(GBytes) file = NULL;
    return !cli_map_file(&file, path, &(pel_error){0}) &&
           memmem(g_bytes_get_data(file, NULL), g_bytes_get_size(file), mark, strlen(mark));
}

char *cli_record_command(const cli_batch *batch, const char *input, const GPtrArray *paths)
{
    static const char *const options[CLI_SAMPLE] = {
        [CLI_IMAGE] = "-o",
        [CLI_LOWER] = "--lower",
        [CLI_UPPER] = "--upper",
        [CLI_RESIDUAL] = "--residual",
        [CLI_KERNEL] = "--save-kernel",
        [CLI_REPORT] = "--report",
    };
    GString *line = g_string_new(batch->restoring ? "pellucid restore" : "pellucid degrade");
    g_autofree char *not_an_option = g_strconcat(*input == '-' ? "./" : "", input, NULL);
    add_word(line, not_an_option);
    add_settings(line, batch, true);
    for (size_t kind = 0; kind < CLI_SAMPLE; kind++)
        add_option(line, options[kind], paths->pdata[kind]);
    return g_string_free(line, FALSE);
}
