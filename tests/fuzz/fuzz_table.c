#include "frontend/table.h"

#include <glib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    pel_image image;
    pel_error error;
    if (table_decode(&image, bytes, size, &error) == PEL_OK)
        g_assert(image.height * image.width >= 1 && image.height * image.width <= size);
    pel_image_free(&image);
    return 0;
}
