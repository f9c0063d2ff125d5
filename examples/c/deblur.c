/* Blurs a chequerboard, and restores it.   cc deblur.c $(pkg-config --cflags --libs pellucid) */
#include <pellucid/pellucid.h>
#include <stdio.h>

int main(void)
{
    static float pixels[64 * 64];
    for (int i = 0; i < 64 * 64; i++)
        pixels[i] = (i % 64 / 16 + i / 64 / 16) % 2 ? 0.8f : 0.2f;
    const pel_image scene = {.data = pixels, .height = 64, .width = 64, .channels = 1};

    pel_options options = pel_default_options();
    options.problem.blur = (pel_blur){.kind = PEL_BLUR_DISK, .size = 3};
    options.problem.noise = 0.01;

    pel_error error;
    pel_prior *prior = NULL;
    pel_result y = {0}, x = {0};
    pel_comparison score;
    const bool failed = pel_prior_load(&prior, NULL, NULL, &error) ||
                        pel_degrade(&y, &scene, &options, &error) ||
                        pel_restore(&x, &y.image, prior, &options, &error) ||
                        pel_compare(&score, &x.image, &scene, NULL, &error);
    failed ? fprintf(stderr, "%s\n", error.message) : printf("%.1f dB\n", score.whole.psnr);
    pel_result_free(&x);
    pel_result_free(&y);
    pel_prior_free(prior);
    return failed;
}
