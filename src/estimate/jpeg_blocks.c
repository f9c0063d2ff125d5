#include "estimate/jpeg_blocks.h"

#include "base/memory.h"
#include "base/quantile.h"

enum { SIDE = PEL_BLOCK_SIDE, PHASES = SIDE * SIDE, PLACES_ACROSS = 7 };

pel_square pel_dct_basis(void)
{
    pel_square basis;
    for (int u = 0; u < SIDE; u++)
        for (int x = 0; x < SIDE; x++)
            basis.at[u][x] = (float)(sqrt((u ? 2. : 1.) / SIDE) * cos(M_PI * u * (x + 0.5) / SIDE));
    return basis;
}

/* out = (basis in)^T. Twice makes a 2-D transform. */
PEL_INLINE void transform_columns(pel_square *restrict out, const pel_square *basis, const pel_square *in)
{
    for (int u = 0; u < SIDE; u++) {
        float row[SIDE] = {0};
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                row[x] += basis->at[u][y] * in->at[y][x];
        for (int x = 0; x < SIDE; x++)
            out->at[x][u] = row[x];
    }
}

void pel_dct(pel_square *block, const pel_square *basis)
{
    pel_square half;
    transform_columns(&half, basis, block);
    transform_columns(block, basis, &half);
}

/* The transform of JPEG's own brightness (ITU-R BT.601). */
static pel_square brightness_block(pel_vec image, size_t corner, const pel_square *basis)
{
    const size_t area = image.shape.c == 3 ? image.shape.h * image.shape.w : 0;
    pel_square block;
    for (size_t y = 0; y < SIDE; y++) {
        const float *row = image.data + corner + y * image.shape.w;
        for (size_t x = 0; x < SIDE; x++)
            block.at[y][x] = 0.299F * row[x] + 0.587F * row[area + x] + 0.114F * row[2 * area + x];
    }
    pel_dct(&block, basis);
    return block;
}

/* Sums over blocks at one offset from the grid. */
typedef struct phase {
    float detail; /* The mean logarithm of the power in the upper coefficients. */
    float zeros;  /* The share of the very highest that are nothing but the pixels' rounding. */
} phase;

static void add_block(phase *sums, pel_square block)
{
    const float step = 2.F / 255;
    for (int u = 0; u < SIDE; u++) {
        for (int v = SIDE - 1 - u; v < SIDE; v++) {
            sums->detail += pel_logf(block.at[u][v] * block.at[u][v] + step * step / 12) / 36;
            sums->zeros += (float)(u + v >= 11 && fabsf(block.at[u][v]) < 0.3F * step) / 10;
        }
    }
}

/* JPEG sets many coefficients to zero, but only in blocks that lie on its grid. Noise added since leaves the
 * grid visible, but not the zeros, and is then the noise that matters. */
bool pel_shows_jpeg_grid(pel_vec image)
{
    const size_t rows = pel_max(image.shape.h / SIDE, 1) - 1, columns = pel_max(image.shape.w / SIDE, 1) - 1;
    const size_t down = pel_min(rows, PLACES_ACROSS), across = pel_min(columns, PLACES_ACROSS);
    if (down * across < 9)
        return false;
    const pel_square basis = pel_dct_basis();
    phase phases[PHASES] = {0};
    for (size_t place = 0; place < down * across; place++) {
        const size_t y = (2 * (place / across) + 1) * rows / (2 * down) * SIDE;
        const size_t x = (2 * (place % across) + 1) * columns / (2 * across) * SIDE;
        for (size_t i = 0; i < PHASES; i++)
            add_block(&phases[i],
                      brightness_block(image, (y + i / SIDE) * image.shape.w + x + i % SIDE, &basis));
    }
    float detail[PHASES];
    phase best = phases[0];
    for (size_t i = 0; i < PHASES; i++) {
        detail[i] = phases[i].detail;
        best = phases[i].detail < best.detail ? phases[i] : best;
    }
    const double places = (double)(down * across),
                 gap = (pel_quantile(detail, PHASES, 0.5) - best.detail) / places;
    return gap > 1.5 / sqrt(places) /* Chance gives about half of that. */ && best.zeros / places > 0.52;
}
