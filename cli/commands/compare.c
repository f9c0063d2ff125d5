#include "commands/arguments.h"
#include "commands/commands.h"
#include "commands/lpips.h"
#include "files/memory_check.h"
#include "files/reader.h"

#include <stdio.h>

/* JSON has no infinity, which is the PSNR of equal images; it gets null. Scores that are NaN are left out. */
static void print_scores(const pel_comparison *c, bool json)
{
    const struct {
        const char *name, *unit;
        int decimals;
        double value;
    } scores[] = {
        {"psnr", " dB", 2, c->whole.psnr},
        {"ssim", "", 4, c->whole.ssim},
        {"ssim_gaussian", "", 4, c->whole.ssim_gaussian},
        {"lpips", "", 4, c->whole.lpips},
        {"hole_psnr", " dB", 2, c->hole.psnr},
        {"hole_ssim", "", 4, c->hole.ssim},
        {"hole_lpips", "", 4, c->hole.lpips},
        {"bge", "", 5, c->bge},
    };
    json_t *line = json ? json_object() : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(scores); i++) {
        if (isnan(scores[i].value))
            continue;
        if (json)
            json_object_set_new(line, scores[i].name, cli_json_number(scores[i].value));
        else
            printf("%-14s%.*f%s\n", scores[i].name, scores[i].decimals, scores[i].value, scores[i].unit);
    }
    if (json)
        cli_json_print(line);
}

/* One image is held while the other, which must be of its size, is read and scored. */
static double bytes_for(const void *options, const cli_picture *header)
{
    return cli_bytes_for(header, pel_compare_memory(&header->image, options));
}

static pel_status check_sizes(char **files, const pel_compare_options *options, pel_error *err)
{
    for (size_t i = 0; i < 2; i++) {
        cli_picture header;
        if (cli_header_read(&header, files[i], err) ||
            cli_blame(err, cli_check_memory(&header, bytes_for, options, err), files[i]))
            return err->status;
    }
    return PEL_OK;
}

static pel_status compare_files(pel_comparison *out, char **files, const pel_compare_options *options,
                                pel_error *err)
{
    pel_image image = {0}, truth = {0};
    g_autofree char *both = g_strdup_printf("%s and %s", files[0], files[1]);
    const bool failed = check_sizes(files, options, err) || cli_image_read(&image, files[0], err) ||
                        cli_image_read(&truth, files[1], err) ||
                        cli_blame(err, pel_compare(out, &image, &truth, options, err), both);
    pel_image_free(&image);
    pel_image_free(&truth);
    return failed ? err->status : PEL_OK;
}

/* The options of compare are written like settings of restore, so they are read as those. */
static void read_as(pel_options *options, const char *setting, const char *flag, const char *text)
{
    pel_error err;
    if (text && pel_options_set(options, setting, text, &err))
        cli_misuse("--%s%s", flag, err.message + strlen(setting));
}

int cli_compare(int argc, char **argv)
{
    const char *json = NULL, *range = NULL, *hole = NULL, *threads = NULL;
    cli_lpips_files lpips_files = {0};
    const cli_flag flags[] = {
        {"range", "LO,HI", "the values that mean black and full scale in both images", .text = &range},
        {"hole", "X,Y,W,H", "also score this part on its own, and the steps across its edge", .text = &hole},
        CLI_LPIPS_FLAGS(lpips_files),
        {"threads", "N", "default: one per core", .text = &threads},
        {"json", NULL, "print the scores as one line of JSON", .text = &json},
        {0},
    };
    const cli_syntax syntax = {
        "compare IMAGE TRUTH [OPTIONS]\n\n"
        "Score an image against the truth. The two may differ in format and depth.",
        "  pellucid compare restored.png original.png\n"
        "  pellucid compare restored.npy original.png --hole 64,64,128,128 --json\n",
        flags,
        0,
    };
    cli_arguments args = cli_parse(&syntax, argc, argv);
    if (args.file_count != 2)
        cli_misuse("compare needs two files, the image and the truth, but got %zu", args.file_count);
    read_as(&args.options, "range", "range", range);
    read_as(&args.options, "crop", "hole", hole);
    read_as(&args.options, "threads", "threads", threads);

    pel_error err;
    pel_lpips *lpips;
    if (cli_lpips_load(&lpips, &lpips_files, &err))
        return cli_complain(&err);
    const pel_problem *given = &args.options.problem;
    const pel_compare_options options = {given->black, given->white, given->crop, lpips,
                                         args.options.threads};
    pel_comparison comparison = {0};
    const pel_status status = compare_files(&comparison, args.files, &options, &err);
    pel_lpips_free(lpips);
    if (status != PEL_OK)
        return cli_complain(&err);
    print_scores(&comparison, json);
    return CLI_DONE;
}
