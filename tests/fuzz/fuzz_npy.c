#include "formats/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    pel_image image;
    cli_npy_layout layout;
    pel_error error;
    if (cli_npy_decode(&image, &layout, bytes, size, CLI_VALUES, &error) == PEL_OK)
        g_assert(image.height * image.width * image.channels * cli_types[layout.type].size < size);
    pel_image_free(&image);
    return 0;
}
