#include "formats/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    cli_picture picture = {0};
    const pel_image *image = &picture.image;
    if (cli_npy_decode(&picture, bytes, size, CLI_EXACT_VALUES, &(pel_error){0}) == PEL_OK)
        g_assert(image->height * image->width * image->channels * cli_types[picture.metadata.type].size <
                 size);
    cli_picture_free(&picture);
    return 0;
}
