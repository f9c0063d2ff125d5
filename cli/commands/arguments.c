#include "commands/arguments.h"

#include "files/reader.h"
#include "hub/hub.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HELP_INDENT = 22, HELP_WIDTH = 100, FIRST_CODE = 256 };

/* A flag with neither `text` nor `list` is one of the library's settings. */
typedef struct entry {
    cli_flag flag;
    const char *heading;
} entry;

static const entry *find(const GArray *entries, const char *name)
{
    for (size_t i = 0; i < entries->len; i++)
        if (g_str_equal(g_array_index(entries, entry, i).flag.name, name))
            return &g_array_index(entries, entry, i);
    return NULL;
}

static void add(GArray *entries, const char *heading, cli_flag flag)
{
    if (!find(entries, flag.name))
        g_array_append_vals(entries, &(entry){flag, heading}, 1);
}

static const char *heading_of(const pel_setting *setting)
{
    if (setting->groups & PEL_SETTINGS_EXTRAS)
        return "Options";
    return setting->groups & (PEL_SETTINGS_SAMPLING | PEL_SETTINGS_PRIOR) ? "How" : "Problem";
}

static GArray *list_entries(const cli_syntax *syntax, cli_arguments *args, const char **help)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(entry));
    for (const cli_flag *flag = syntax->flags; flag && flag->name; flag++)
        add(entries, "Options", *flag);
    if (syntax->groups & PEL_SETTINGS_PRIOR) {
        add(entries, "How",
            (cli_flag){"prior", "NAME", "builtin (the default), ffhq, imagenet, a file, a folder or a hub id",
                       .text = &args->prior_name});
        add(entries, "How",
            (cli_flag){"prior-config", "FILE", "JSON with what the prior's weights cannot tell",
                       .text = &args->prior_config_path});
    }
    const pel_setting *s;
    for (size_t i = 0; (s = pel_setting_at(i)); i++) {
        if (!(s->groups & syntax->groups))
            continue;
        add(entries, heading_of(s), (cli_flag){s->name, s->value, .help = s->help});
        if (g_str_equal(s->name, "blur-grid"))
            add(entries, "Problem",
                (cli_flag){"only", "FILE", "the blur acts only where this mask is white; grey blends",
                           .text = &args->only_path});
        if (g_str_equal(s->name,
                        "scale")) /* The parts of a problem are listed in the order in which they act. */
            add(entries, "Problem",
                (cli_flag){"mask", "FILE", "white marks the missing pixels", .text = &args->mask_path});
    }
    add(entries, "Options", (cli_flag){"help", NULL, "show this text", .text = help, .letter = 'h'});
    return entries;
}

static void print_flag(const cli_flag *flag)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
    column += printf("--%s %s", flag->name, flag->value ? flag->value : "");
    g_auto(GStrv) words = g_strsplit(flag->help, " ", -1);
    for (char **word = words; *word; word++) {
        if (column + strlen(*word) >= HELP_WIDTH)
            column = printf("\n") - 1;
        column += printf("%*s %s", MAX(HELP_INDENT - column, 0), "", *word);
    }
    putchar('\n');
}

static void print_help(const cli_syntax *syntax, const GArray *entries)
{
    printf("Usage: pellucid %s\n", syntax->usage);
    for (const char *const *heading = (const char *const[]){"Problem", "How", "Options", NULL}; *heading;
         heading++) {
        size_t printed = 0;
        for (size_t i = 0; i < entries->len; i++) {
            const entry *e = &g_array_index(entries, entry, i);
            if (!g_str_equal(e->heading, *heading))
                continue;
            if (printed++ == 0)
                printf("\n%s:\n", *heading);
            print_flag(&e->flag);
        }
    }
    if (syntax->examples)
        printf("\nExamples:\n%s", syntax->examples);
}

/* Whether a value of --blur that is no formula was meant as a file, rather than mistyped. */
static bool names_a_file(const char *text)
{
    return access(text, F_OK) == 0 || (!strchr(text, ':') && strpbrk(text, "./") && !g_ascii_isdigit(*text));
}

static void set(cli_arguments *args, const char *name, const char *text)
{
    pel_error err;
    const pel_status status = pel_setting_find(name)->groups & PEL_SETTINGS_PRIOR
                                  ? pel_prior_options_set(&args->prior_options, name, text, &err)
                                  : pel_options_set(&args->options, name, text, &err);
    const bool blur = g_str_equal(name, "blur");
    if (blur)
        args->kernel_path = status && names_a_file(text) ? text : NULL;
    if (status && !(blur && args->kernel_path))
        cli_misuse("--%s%s", err.message, blur ? "; nor is there a kernel file of that name" : "");
}

static void take(cli_arguments *args, const cli_flag *flag, char *text)
{
    if (flag->value && !*text)
        cli_misuse("--%s needs a value, and got an empty one", flag->name);
    if (flag->list)
        g_ptr_array_add(flag->list, text);
    else if (flag->text)
        *flag->text = flag->value ? text : flag->name;
    else
        set(args, flag->name, text);
}

static const cli_flag *flag_of(const GArray *entries, int code)
{
    for (size_t i = 0; i < entries->len; i++) {
        const cli_flag *flag = &g_array_index(entries, entry, i).flag;
        if (code == FIRST_CODE + (int)i || (flag->letter && code == flag->letter))
            return flag;
    }
    return NULL;
}

/* What other programs call our options. */
static const char *usual_name_for(const char *word)
{
    static const char *const names[][2] = {{"--psf", "blur"},    {"--kernel", "blur"},
                                           {"--sigma", "noise"}, {"--model", "prior"},
                                           {"--steps", "calls"}, {"--upscale", "scale"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_has_prefix(word, names[i][0]))
            return names[i][1];
    return "";
}

static G_GNUC_NORETURN void refuse_option(const GArray *entries, const char *command, const char *word)
{
    const cli_flag *flag = flag_of(entries, optopt);
    if (flag)
        cli_misuse(flag->value ? "--%s needs a value" : "--%s takes no value", flag->name);
    if (find(entries, usual_name_for(word)))
        cli_misuse("%s is not an option of %s; did you mean --%s?", word, command, usual_name_for(word));
    const char letter[] = {'-', (char)optopt, '\0'};
    cli_misuse("%s is not an option of %s; see 'pellucid %s --help'", optopt ? letter : word, command,
               command);
}

cli_arguments cli_parse(const cli_syntax *syntax, int argc, char **argv)
{
    cli_arguments args = {.files = argv + 1, .options = pel_default_options()};
    const char *help = NULL;
    g_autoptr(GArray) entries = list_entries(syntax, &args, &help);

    g_autofree struct option *longs = g_new0(struct option, entries->len + 1);
    g_autoptr(GString) shorts = g_string_new("-:"); /* Files come in their turn, and getopt says nothing. */
    for (size_t i = 0; i < entries->len; i++) {
        const cli_flag *flag = &g_array_index(entries, entry, i).flag;
        longs[i] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_CODE + (int)i};
        if (flag->letter)
            g_string_append_printf(shorts, "%c%s", flag->letter, flag->value ? ":" : "");
    }

    for (int code; !help && (code = getopt_long(argc, argv, shorts->str, longs, NULL)) != -1;) {
        const cli_flag *flag = flag_of(entries, code);
        if (flag)
            take(&args, flag, optarg);
        else if (code == 1)
            args.files[args.file_count++] = optarg;
        else
            refuse_option(entries, argv[0], argv[optind - 1]);
    }
    if (help) {
        print_help(syntax, entries);
        exit(CLI_DONE);
    }
    while (optind < argc) /* Those after "--". */
        args.files[args.file_count++] = argv[optind++];
    args.prior_options.threads = args.options.threads;
    return args;
}

void cli_protect_named_files(cli_guard *guard, const cli_arguments *args)
{
    const char *const paths[] = {args->kernel_path, args->mask_path, args->only_path, args->prior_name,
                                 args->prior_config_path};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        cli_guard_protect(guard, paths[i]);
}

pel_status cli_load_problem(cli_arguments *args, pel_error *err)
{
    pel_problem *problem = &args->options.problem;
    if (args->kernel_path) {
        problem->blur.kind = PEL_BLUR_KERNEL;
        if (cli_kernel_read(&problem->blur.kernel, &(bool){0}, args->kernel_path, err))
            return err->status;
    }
    return cli_load_masks(args, err);
}

pel_status cli_load_masks(cli_arguments *args, pel_error *err)
{
    pel_problem *problem = &args->options.problem;
    if (args->only_path && cli_mask_read(&problem->only, args->only_path, err))
        return err->status;
    return args->mask_path ? cli_mask_read(&problem->mask, args->mask_path, err) : PEL_OK;
}

pel_status cli_blame_file(pel_error *err, const cli_arguments *args, const char *image)
{
    const char *file = !g_strcmp0(err->subject, "blur")   ? args->kernel_path
                       : !g_strcmp0(err->subject, "mask") ? args->mask_path
                       : !g_strcmp0(err->subject, "only") ? args->only_path
                                                          : NULL;
    /* Where sizes do not fit, either may be the wrong one.  */
    g_autofree char *both =
        file && image && err->status == PEL_ERR_SHAPE ? g_strdup_printf("%s, for %s", file, image) : NULL;
    return file || image ? cli_blame(err, err->status, both ? both : file ? file : image) : err->status;
}

pel_status cli_load_prior(cli_arguments *args, pel_error *err)
{
    g_autoptr(GError) failure = NULL;
    if (args->prior_config_path &&
        !g_file_get_contents(args->prior_config_path, &args->prior_config, NULL, &failure))
        return pel_fail(err, PEL_ERR_FILE, "--prior-config: %s", failure->message);
    args->prior_options.config = args->prior_config;
    pel_status status = cli_hub_prior(&args->prior_path, args->prior_name, err);
    if (status == PEL_OK)
        status = pel_prior_load(&args->prior, args->prior_path, &args->prior_options, err);
    if (status == PEL_OK && g_str_has_prefix(pel_prior_device(args->prior), "cpu, because"))
        cli_say("running on the %s", pel_prior_device(args->prior));
    return status;
}

void cli_arguments_free(cli_arguments *args)
{
    pel_image_free(&args->options.problem.blur.kernel);
    pel_image_free(&args->options.problem.mask);
    pel_image_free(&args->options.problem.only);
    pel_prior_free(args->prior);
    g_free(args->prior_path);
    g_free(args->prior_config);
}

size_t cli_whole_number(const char *flag, const char *text, size_t most)
{
    guint64 number = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
        cli_misuse("--%s must be a whole number from 1 to %zu, not '%s'", flag, most, text);
    return number;
}
