#include "batch/page_kernel.h"

#include "formats/stack.h"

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

pel_status cli_pick_kernel(pel_image *own, const pel_image *all, bool from_pages, cli_picture *page,
                           pel_error *err)
{
    cli_metadata *metadata = &page->metadata;
    *own = (pel_image){0};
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
    return PEL_OK;
}
