#include "science/sky.h"

#include "support/check.h"

star star_on_grid(size_t index, size_t across, double spacing, double flux)
{
    const size_t row = index / across + 1, column = index % across + 1;
    return (star){spacing * (double)row + fmod(0.618 * (double)index, 1),
                  spacing * (double)column + fmod(0.414 * (double)index, 1), flux};
}

void add_star(pel_image sky, star s, double down, double across)
{
    for (size_t y = 0; y < sky.height; y++)
        for (size_t x = 0; x < sky.width; x++) {
            const double away = hypot(((double)y - s.row) / down, ((double)x - s.column) / across);
            sky.data[y * sky.width + x] +=
                (float)(s.flux * exp(-away * away / 2) / (2 * M_PI * down * across));
        }
}

void add_noise(pel_image sky, double gain, double read_noise)
{
    pel_run run = pel_run_begin(1);
    const pel_vec noise = random_vec(&run, (pel_shape){1, 1, sky.height, sky.width});
    for (size_t i = 0; i < values_in(sky); i++)
        sky.data[i] += noise.data[i] * (float)sqrt(gain * sky.data[i] + read_noise * read_noise);
    assert_run_succeeded(&run);
}
