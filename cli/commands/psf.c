#include "pellucid/psf.h"

#include "commands/arguments.h"
#include "commands/commands.h"
#include "files/memory_check.h"
#include "files/writer.h"

/* One channel at a time, with its filtered copies and its list of stars. */
static double bytes_for(G_GNUC_UNUSED const void *context, const cli_picture *header)
{
    return 8 * cli_image_bytes(&header->image) / (double)header->image.channels;
}

static pel_status read_picture(pel_image *picture, const char *in, const char *out, pel_error *err)
{
    g_autoptr(cli_guard) guard = cli_guard_new();
    cli_guard_protect(guard, in);
    cli_picture header;
    const bool failed = cli_guard_claim(guard, out, err) || cli_header_read(&header, in, err) ||
                        cli_blame(err, cli_check_memory(&header, bytes_for, NULL, err), in) ||
                        cli_image_read(picture, in, err);
    return failed ? err->status : PEL_OK;
}

static void tell(const pel_psf_report *r, size_t channel, size_t channels)
{
    g_autofree char *subject = channels > 1 ? g_strdup_printf("channel %zu: ", channel + 1) : g_strdup("");
    cli_say("%saveraged %zu, %.1f pixels wide at half height; left out %zu saturated, %zu crowded, %zu "
            "misshapen and %zu cut off",
            subject, r->used, r->width, r->saturated, r->crowded, r->misshapen, r->cut_off);
}

int cli_psf(int argc, char **argv)
{
    const char *out = NULL, *size = NULL, *grid = NULL, *quiet = NULL;
    const cli_flag flags[] = {
        {"output", "FILE", "the PSF to write, as floats: tif, fits or npy", .text = &out, .letter = 'o'},
        {"size", "N", "its side, an odd number of pixels (default: six times the stars' width)",
         .text = &size},
        {"blur-grid", "CxR", "measure C columns and R rows of PSFs across the picture, as one mosaic",
         .text = &grid},
        {"quiet", NULL, "print only errors", .text = &quiet, .letter = 'q'},
        {0},
    };
    const cli_syntax syntax = {
        "psf FILE -o PSF [OPTIONS]\n\n"
        "Measure the blur from a picture's isolated stars or beads, for restore's --blur.",
        "  pellucid psf beads.tif -o psf.tif\n"
        "  pellucid psf field.fits --size 31 -o psf.fits\n",
        flags,
        0,
    };
    const cli_arguments args = cli_parse(&syntax, argc, argv);
    if (args.file_count != 1)
        cli_misuse("psf needs one picture of stars or beads; see 'pellucid psf --help'");
    if (!out || !cli_writer_suffix(out) || !cli_writer_has_floats(out))
        cli_misuse("psf needs -o and a file that holds floats, as in: -o psf.tif, psf.fits or psf.npy");
    const size_t side = cli_whole_number("size", size, PEL_MAX_PSF_SIDE);

    pel_error err;
    pel_options layout = pel_default_options();
    if (grid && pel_options_set(&layout, "blur-grid", grid, &err))
        cli_misuse("--%s", err.message);
    pel_image picture = {0}, psf = {0};
    pel_psf_report reports[PEL_MAX_CHANNELS];
    const bool failed =
        read_picture(&picture, args.files[0], out, &err) ||
        cli_blame(&err, pel_measure_psf_grid(&psf, reports, &picture, side, layout.problem.blur_grid, &err),
                  args.files[0]) ||
        cli_image_write(out, &psf, NULL, &err);
    for (size_t c = 0; c < psf.channels && !failed && !quiet; c++)
        tell(&reports[c], c, psf.channels);
    pel_image_free(&picture);
    pel_image_free(&psf);
    return failed ? cli_complain(&err) : CLI_DONE;
}
