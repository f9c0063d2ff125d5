/* Refusing, from its header alone, an image for whose reading and work there is no memory. */
#ifndef CLI_FILES_MEMORY_CHECK_H
#define CLI_FILES_MEMORY_CHECK_H

#include "files/reader.h"
#include "pellucid/memory.h"

/* The bytes that the work takes beside the image. */
typedef double cli_work_fn(const void *context, const cli_picture *header);

/* The most bytes that reading the picture and then doing `work` bytes of work hold at once. */
double cli_bytes_for(const cli_picture *header, double work);

/* The message says what size of image would fit. `work` may be NULL. */
pel_status cli_check_memory(const cli_picture *header, cli_work_fn *work, const void *context,
                            pel_error *err);

static inline double cli_image_bytes(const pel_image *image)
{
    return sizeof(float) * (double)MAX(image->slices, 1) * (double)image->height * (double)image->width *
           (double)image->channels;
}

#endif
