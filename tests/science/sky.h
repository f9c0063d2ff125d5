/* Star fields whose truth has a closed form. */
#ifndef PEL_TESTS_SKY_H
#define PEL_TESTS_SKY_H

#include "restore/scenes.h"

typedef struct star {
    double row, column, flux;
} star;

/* Star number `index` of a grid with `across` in each row, each moved by some fraction of a pixel. */
star star_on_grid(size_t index, size_t across, double spacing, double flux);

/* Adds a sampled Gaussian with these standard deviations. */
void add_star(pel_image sky, star s, double down, double across);

/* Adds Gaussian noise with the variance gain * value + read_noise^2. */
void add_noise(pel_image sky, double gain, double read_noise);

#endif
