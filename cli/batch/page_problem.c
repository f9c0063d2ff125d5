#include "batch/page_problem.h"

#include "formats/fits.h"
#include "formats/stack.h"

void cli_page_images_free(cli_page_images *images)
{
    pel_image_free(&images->kernel);
    pel_image_free(&images->variance);
    pel_image_free(&images->reference);
}

/* ---- Microscopes save channels as grey pages, so several kernels are shared out among a stack's ---- */

/* The axis along which the pages take `count` kernels. Its size is 0 if there is none. */
static cli_axis axis_for(size_t count, bool from_pages, cli_metadata *metadata)
{
    const cli_stack *stack = metadata->stack;
    if (stack && stack->channel.size == count)
        return stack->channel;
    if (metadata->pages == count)
        return (cli_axis){count, 1};
    if (!from_pages || !stack || stack->named_axes || stack->dialect == CLI_OME || metadata->pages % count)
        return (cli_axis){0};
    const cli_axis axis = cli_stack_axis_of_size(stack, count);
    if (axis.size && metadata->page == 0)
        cli_note(&metadata->notes,
                 "its axes have no names, so the %zu kernels go to its pages in turn, each to %zu at a time",
                 count, axis.stride);
    return axis;
}

pel_status cli_pick_kernel(pel_problem *problem, cli_page_images *images, bool from_pages, cli_picture *page,
                           pel_error *err)
{
    const pel_image *all = &problem->blur.kernel;
    pel_image *own = &images->kernel;
    cli_metadata *metadata = &page->metadata;

    if (!all->data || all->channels == 1 || all->alpha || page->image.channels - page->image.alpha != 1)
        return PEL_OK;
    const cli_axis axis = axis_for(all->channels, from_pages, metadata);
    if (!axis.size && !from_pages && all->channels == 3) /* A colour picture of one kernel. */
        return PEL_OK;
    if (!axis.size)
        return pel_blame(err, "blur", PEL_ERR_SHAPE,
                         "holds %zu kernels, but the image has %zu page%s and %zu channel%s", all->channels,
                         metadata->pages, metadata->pages > 1 ? "s" : "",
                         metadata->stack ? metadata->stack->channel.size : 1,
                         metadata->stack && metadata->stack->channel.size > 1 ? "s" : "");
    *own = (pel_image){NULL, all->height, all->width, 1, .depth = all->depth};
    if (pel_image_allocate(own, err))
        return err->status;
    for (size_t i = 0; i < all->height * all->width; i++)
        own->data[i] = all->data[i * all->channels + cli_index_along(axis, metadata->page)];
    problem->blur.kernel = *own;
    return PEL_OK;
}

/* ---- What is known of the values ---- */

/* The middle slice of the first frame, in the page's own channel. Then all can be compared. */
static size_t reference_of(const cli_metadata *metadata)
{
    const cli_stack *stack = metadata->stack;
    if (!stack || !stack->named_axes)
        return metadata->page;
    return metadata->page + stack->slice.size / 2 * stack->slice.stride -
           cli_index_along(stack->slice, metadata->page) * stack->slice.stride -
           cli_index_along(stack->frame, metadata->page) * stack->frame.stride;
}

/* `values` stays empty unless the other page is of the same size. */
static pel_status read_other(pel_image *values, const cli_reader *reader, size_t index, const pel_image *like,
                             pel_error *err)
{
    cli_picture other;
    if (cli_reader_get(&other, reader, index, CLI_HEADER, err))
        return err->status;
    const bool fits = other.image.height == like->height && other.image.width == like->width &&
                      other.image.channels <= like->channels;
    cli_picture_free(&other);
    if (!fits || cli_reader_get(&other, reader, index, CLI_VALUES, err))
        return fits ? err->status : PEL_OK;
    cli_picture_blank_out(&other);
    *values = other.image;
    cli_metadata_clear(&other.metadata);
    return PEL_OK;
}

static pel_status read_named_variance(pel_image *variance, const cli_reader *variances,
                                      const cli_picture *page, pel_error *err)
{
    cli_picture first;
    if (cli_reader_get(&first, variances, 0, CLI_HEADER, err))
        return err->status;
    const size_t count = first.metadata.pages, pages = page->metadata.pages;
    cli_picture_free(&first);
    if ((count == 1 || count == pages) &&
        read_other(variance, variances, count == 1 ? 0 : page->metadata.page, &page->image, err))
        return err->status;
    return variance->data
               ? PEL_OK
               : pel_fail(
                     err, PEL_ERR_SHAPE,
                     "%s: the variance must be %zux%zu like the image, with one page or as many as that has",
                     variances->path, page->image.width, page->image.height);
}

pel_status cli_take_evidence(pel_problem *problem, cli_page_images *images, cli_picture *page,
                             const cli_reader *reader, const cli_reader *variances, pel_error *err)
{
    const cli_metadata *metadata = &page->metadata;
    cli_picture_blank_out(page);
    problem->file = metadata->facts;
    problem->file.measurement =
        metadata->instrument && (metadata->counts || !cli_is_geotiff(metadata->tiff_tags));

    const bool noise_is_open = isnan(problem->noise) && isnan(problem->photons.gain) &&
                               isnan(problem->photons.offset) && isnan(problem->photons.read_noise);
    if (page->image.slices > 1) /* A volume is its own reference. */
        return PEL_OK;
    const size_t reference = reference_of(metadata);
    if ((variances->path && read_named_variance(&images->variance, variances, page, err)) ||
        (!variances->path && metadata->fits && noise_is_open &&
         cli_blame(err, cli_fits_read_variance(&images->variance, &problem->variance_is_relative, page, err),
                   reader->path)) ||
        (reference != metadata->page && (noise_is_open || isnan(problem->black)) &&
         read_other(&images->reference, reader, reference, &page->image, err)))
        return err->status;
    problem->variance = images->variance;
    problem->reference = images->reference;
    return PEL_OK;
}

size_t cli_count_evidence(const cli_picture *page, const cli_reader *variances)
{
    const cli_metadata *metadata = &page->metadata;
    return (variances->path || (metadata->fits && cli_fits_has_companions(metadata->fits))) +
           (reference_of(metadata) != metadata->page);
}
