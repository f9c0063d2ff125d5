#include "pellucid/psf.h"

#include "commands/arguments.h"
#include "commands/commands.h"
#include "files/hyperstack.h"
#include "files/memory_check.h"
#include "files/writer.h"

/* One channel at a time, with its filtered copies and its list of stars; of a volume, its projection's. */
static double bytes_for(G_GNUC_UNUSED const void *context, const cli_picture *header)
{
    return (header->image.slices > 1 ? 2 + 8 / (double)header->image.slices : 8) *
           cli_image_bytes(&header->image) / (double)header->image.channels;
}

static pel_status read_beads(pel_image *beads, const cli_hyperstack *h, pel_error *err)
{
    const char *in = h->reader->path;
    cli_picture header = {pel_layout_volume(&h->layout), h->first.metadata};
    header.image.channels = h->layout.sizes[PEL_AXIS_C];
    header.image.depth = h->first.image.depth;
    if (!h->named)
        return pel_fail(
            err, PEL_ERR_SHAPE,
            "%s: has %zu pages; if they are the slices of a stack of beads, say so with --axes ZYX", in,
            header.metadata.pages);
    if (cli_volume_count(h) > header.image.channels)
        return pel_fail(err, PEL_ERR_SHAPE, "%s: has several times, where one picture or stack is needed",
                        in);
    *beads = header.image;
    if (cli_blame(err, cli_check_memory(&header, bytes_for, NULL, err), in) ||
        cli_blame(err, pel_image_allocate(beads, err), in))
        return err->status;
    for (size_t c = 0; c < beads->channels; c++) {
        pel_image one;
        const pel_status status = cli_volume_read(&one, h, c, err);
        for (size_t i = 0; status == PEL_OK && i < one.slices * one.height * one.width; i++)
            beads->data[i * beads->channels + c] = one.data[i];
        pel_image_free(&one);
        if (status != PEL_OK)
            return status;
    }
    return PEL_OK;
}

static pel_status read_picture(pel_image *picture, pel_voxel *voxel, const char *in, const char *axes,
                               const char *out, pel_error *err)
{
    g_autoptr(cli_guard) guard = cli_guard_new();
    cli_guard_protect(guard, in);
    g_auto(cli_reader) reader = {0};
    cli_hyperstack h;
    if (cli_guard_claim(guard, out, err) || cli_reader_open(&reader, in, err) ||
        cli_hyperstack_open(&h, &reader, axes, err))
        return err->status;
    if (h.first.metadata.pages > 1 || !cli_hyperstack_is_upright(&h))
        return cli_blame(err, cli_voxel_of(voxel, &h, *voxel, err), in) ? err->status
                                                                        : read_beads(picture, &h, err);
    return cli_blame(err, cli_check_memory(&h.first, bytes_for, NULL, err), in)
               ? err->status
               : cli_image_read(picture, in, err);
}

static pel_status write_psf(const char *out, const pel_image *psf, pel_voxel voxel, pel_error *err)
{
    if (psf->slices <= 1)
        return cli_image_write(out, psf, NULL, err);
    cli_writer writer;
    const bool failed =
        cli_volume_write(&writer, out, psf, voxel, NULL, err) || cli_writer_commit(&writer, err);
    cli_writer_close(&writer);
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
    const char *out = NULL, *size = NULL, *grid = NULL, *given_axes = NULL, *voxel = NULL, *quiet = NULL;
    const cli_flag flags[] = {
        {"output", "FILE", "the PSF to write, as floats: tif, fits or npy", .text = &out, .letter = 'o'},
        {"size", "N",
         "its side, an odd number of pixels (default: six times the stars' width, or more for a stack)",
         .text = &size},
        {"blur-grid", "CxR", "measure C columns and R rows of PSFs across the picture, as one mosaic",
         .text = &grid},
        {"axes", "ZCYX", "for a stack of beads: its axes, where the file does not say", .text = &given_axes},
        {"voxel", "XY,Z", "and the size of its voxels in micrometres, to be saved with the PSF",
         .text = &voxel},
        {"quiet", NULL, "print only errors", .text = &quiet, .letter = 'q'},
        {0},
    };
    const cli_syntax syntax = {
        "psf FILE -o PSF [OPTIONS]\n\n"
        "Measure the blur from the isolated stars or beads of a picture or a z-stack, for restore's --blur.",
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
    if ((grid && pel_options_set(&layout, "blur-grid", grid, &err)) ||
        (voxel && pel_options_set(&layout, "voxel", voxel, &err)) ||
        (given_axes && pel_axes_check(given_axes, &err)))
        cli_misuse("--%s", err.message);
    g_autofree char *axes = given_axes ? g_ascii_strup(given_axes, -1) : NULL;
    pel_image picture = {0}, psf = {0};
    pel_psf_report reports[PEL_MAX_CHANNELS];
    const bool failed =
        read_picture(&picture, &layout.problem.voxel, args.files[0], axes, out, &err) ||
        cli_blame(&err, pel_measure_psf_grid(&psf, reports, &picture, side, layout.problem.blur_grid, &err),
                  args.files[0]) ||
        write_psf(out, &psf, layout.problem.voxel, &err);
    for (size_t c = 0; c < psf.channels && !failed && !quiet; c++)
        tell(&reports[c], c, psf.channels);
    pel_image_free(&picture);
    pel_image_free(&psf);
    return failed ? cli_complain(&err) : CLI_DONE;
}
