#include "formats/npy.h"

static void decode(const uint8_t *bytes, size_t size, const cli_stack *stack)
{
    cli_picture picture = {.metadata = {.stack = stack, .page = stack ? stack->pages - 1 : 0}};
    const pel_image *image = &picture.image;
    if (cli_npy_decode(&picture, bytes, size, CLI_EXACT_VALUES, &(pel_error){0}) == PEL_OK)
        g_assert(image->height * image->width * image->channels * cli_types[picture.metadata.type].size <
                 size);
    cli_picture_free(&picture);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    decode(bytes, size, NULL);
    for (int samples = 0; samples < 2; samples++) {
        g_autofree cli_stack *stack = NULL;
        if (cli_npy_describe(&stack, bytes, size, samples, &(pel_error){0}) == PEL_OK && stack)
            decode(bytes, size, stack);
    }
    return 0;
}
