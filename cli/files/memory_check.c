#include "files/memory_check.h"

#include "formats/codecs.h"

double cli_bytes_for(const cli_picture *header, double work)
{
    /* A decoder holds the values as they were stored, or its own planes, and the file. */
    const double floats = cli_image_bytes(&header->image);
    const double decoder =
        (double)(MAX(cli_types[header->metadata.type].size, sizeof(float)) + 1) / sizeof(float);
    return cli_codec_start_up_bytes() + floats + fmax(decoder * floats, work);
}

typedef struct request {
    const cli_picture *header;
    cli_work_fn *work;
    const void *context;
} request;

static double bytes_at(const void *context, size_t height, size_t width)
{
    const request *r = context;
    cli_picture smaller = *r->header;
    smaller.image.height = height;
    smaller.image.width = width;
    return cli_bytes_for(&smaller, r->work ? r->work(r->context, &smaller) : 0);
}

pel_status cli_check_memory(const cli_picture *header, cli_work_fn *work, const void *context, pel_error *err)
{
    const request r = {header, work, context};
    return pel_memory_check(
        &(pel_demand){header->image.height, header->image.width, bytes_at, &r, "an image"}, err);
}
