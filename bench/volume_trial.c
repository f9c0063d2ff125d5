/* One volume with other constants, for `bench/volumes.py fit`. The stack and the PSF come in as raw floats,
 * and the result goes out so.
 *
 *     volume_trial SLICES HEIGHT WIDTH PSF_SLICES PSF_SIDE EDGES CURVATURE POINTS PLAIN FLAT GENTLE
 * EDGES_POWER CURVATURE_POWER PEDESTAL FADING ITERATIONS BLOCK_VOXELS */
#include "base/image.h"
#include "restore/volume/volume.h"

#include <stdio.h>
#include <stdlib.h>

enum { NUMBERS = 17 };

static bool read_volume(pel_image *image, const double *slices, const double *height, const double *width)
{
    *image = (pel_image){NULL, (size_t)*height, (size_t)*width, 1, .slices = (size_t)*slices};
    return !pel_image_allocate(image, NULL) &&
           fread(image->data, sizeof(float) * pel_image_pixels(image), 1, stdin) == 1;
}

int main(int argc, char **argv)
{
    double n[NUMBERS];
    for (int i = 0; i < NUMBERS; i++)
        n[i] = argc == NUMBERS + 1 ? strtod(argv[i + 1], NULL) : 0;
    const pel_volume_tuning tuning = {
        {{n[5], n[6], n[7], n[8], n[9], n[10]}, n[11], n[12], n[13], n[14], (size_t)n[15]}, n[16]};
    pel_options options = pel_default_options();
    options.threads = 1;
    options.problem.blur.kind = PEL_BLUR_KERNEL;
    pel_image y;
    pel_prior *prior;
    pel_result result;
    pel_error err = {.message = "the arguments or the input are not as the top of volume_trial.c says"};
    if (!read_volume(&y, &n[0], &n[1], &n[2]) ||
        !read_volume(&options.problem.blur.kernel, &n[3], &n[4], &n[4]) ||
        pel_prior_load(&prior, NULL, &(pel_prior_options){0}, &err) ||
        pel_restore_volume_with(&result, &y, prior, &options, &tuning, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    fputs(result.notes, stderr);
    return fwrite(result.image.data, sizeof(float) * pel_image_pixels(&y), 1, stdout) != 1;
}
