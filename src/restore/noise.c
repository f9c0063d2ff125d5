/* Noise from the flattest 8x8 blocks, after Ponomarenko et al. (2007). Blocks are chosen by their low
 * frequencies and measured in their high ones. Under white noise the two are independent, so the choice does
 * not bias the measure. */
#include "restore/noise.h"

#include "base/memory.h"
#include "base/quantile.h"

enum { SIDE = 8, MAX_BLOCKS = 6000, FEW_BLOCKS = 24, HIGH_FROM = 8 };

/* Mean squares of one block's DCT coefficients (u, v): low where 0 < u + v < HIGH_FROM, and high from there.
 */
typedef struct block {
    float low, high[3];
    bool suspect; /* Clipped or painted flat, so that it hides the noise. */
} block;

/* Orthonormal opponent colours. Pictures have little fine detail in the last two. */
static const float opponent[3][3] = {
    {0.577350F, 0.577350F, 0.577350F}, {0.707107F, 0, -0.707107F}, {0.408248F, -0.816497F, 0.408248F}};

static float colour_at(pel_vec image, size_t colour, size_t pixel)
{
    const size_t area = image.shape.h * image.shape.w;
    if (image.shape.c != 3)
        return image.data[colour * area + pixel];
    const float *weight = opponent[colour], *value = image.data + pixel;
    return weight[0] * value[0] + weight[1] * value[area] + weight[2] * value[2 * area];
}

/* out = (basis in)^T. Twice makes a 2-D transform. */
static void transform_columns(float out[SIDE][SIDE], float basis[SIDE][SIDE], float in[SIDE][SIDE])
{
    for (int u = 0; u < SIDE; u++) {
        float row[SIDE] = {0};
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                row[x] += basis[u][y] * in[y][x];
        for (int x = 0; x < SIDE; x++)
            out[x][u] = row[x];
    }
}

static bool is_suspect(pel_vec image, size_t corner)
{
    int clipped = 0, same = 0;
    for (size_t c = 0; c < image.shape.c; c++) {
        const float *first = pel_vec_plane(image, c).data + corner;
        for (size_t i = 0; i < SIDE * SIDE; i++) {
            const float value = first[i / SIDE * image.shape.w + i % SIDE];
            clipped += fabsf(fabsf(value) - 1) < 1e-6F;
            same += value == *first;
        }
    }
    return clipped > (int)image.shape.c || same == (int)image.shape.c * SIDE * SIDE;
}

static block measure_block(pel_vec image, size_t corner, float basis[SIDE][SIDE])
{
    block b = {.suspect = is_suspect(image, corner)};
    for (size_t colour = 0; colour < pel_min(image.shape.c, 3); colour++) {
        float values[SIDE][SIDE], half[SIDE][SIDE];
        for (size_t y = 0; y < SIDE; y++)
            for (size_t x = 0; x < SIDE; x++)
                values[y][x] = colour_at(image, colour, corner + y * image.shape.w + x);
        transform_columns(half, basis, values);
        transform_columns(values, basis, half);
        for (int u = 0; u < SIDE; u++)
            for (int v = u == 0; v < SIDE; v++)
                *(u + v < HIGH_FROM ? &b.low : &b.high[colour]) +=
                    values[u][v] * values[u][v] / (u + v < HIGH_FROM ? 35 : 28);
    }
    return b;
}

static bool all_known(pel_vec known, size_t corner, size_t side)
{
    for (size_t i = 0; i < side * side && known.data; i++)
        if (known.data[corner + i / side * known.shape.w + i % side] == 0)
            return false;
    return true;
}

static size_t measure_blocks(block *blocks, pel_vec image, pel_vec known)
{
    float basis[SIDE][SIDE];
    for (int u = 0; u < SIDE; u++)
        for (int x = 0; x < SIDE; x++)
            basis[u][x] = (float)(sqrt((u ? 2. : 1.) / SIDE) * cos(M_PI * u * (x + 0.5) / SIDE));

    const size_t h = image.shape.h, w = image.shape.w;
    size_t step = 3, count = 0; /* An odd step does not keep to a JPEG's grid. */
    while (pel_ceil_div(h, step) * pel_ceil_div(w, step) > MAX_BLOCKS)
        step += 2;
    for (size_t y = 0; y + SIDE <= h; y += step)
        for (size_t x = 0; x + SIDE <= w; x += step)
            if (all_known(known, y * w + x, SIDE))
                blocks[count++] = measure_block(image, y * w + x, basis);
    return count;
}

/* Drops the suspect blocks, unless they are nearly all there is: then the picture really is that clean. */
static size_t drop_suspects(block *blocks, size_t count)
{
    size_t sound = 0;
    for (size_t i = 0; i < count; i++)
        sound += !blocks[i].suspect;
    if (sound < pel_max(FEW_BLOCKS, count / 50))
        return count;
    for (size_t i = 0, kept = 0; i < count; i++)
        if (!blocks[i].suspect)
            blocks[kept++] = blocks[i];
    return sound;
}

/* For tiny or riddled pictures: the median of |a - b - c + d| / 2 over 2x2 squares (Donoho and Johnstone
 * 1994). */
static double from_squares(pel_vec image, pel_vec known, float *scratch)
{
    const size_t w = image.shape.w;
    double least = INFINITY;
    for (size_t colour = 0; colour < pel_min(image.shape.c, 3); colour++) {
        size_t count = 0;
        for (size_t i = 0; i + w + 1 < image.shape.h * w && count < MAX_BLOCKS; i++)
            if ((i + 1) % w && all_known(known, i, 2))
                scratch[count++] =
                    fabsf(colour_at(image, colour, i) - colour_at(image, colour, i + 1) -
                          colour_at(image, colour, i + w) + colour_at(image, colour, i + w + 1)) /
                    2;
        least = fmin(least, count >= FEW_BLOCKS ? 1.4826 * pel_quantile(scratch, count, 0.5) : 0);
    }
    return least;
}

static pel_noise from_blocks(const block *blocks, size_t count, size_t colours, float *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = blocks[i].low;
    const float limit = pel_quantile(scratch, count, fmax(0.1, (double)FEW_BLOCKS / (double)count));
    double high[3] = {0}, chosen = 0, least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        chosen += blocks[i].low <= limit;
        for (size_t c = 0; c < colours && blocks[i].low <= limit; c++)
            high[c] += blocks[i].high[c];
    }
    for (size_t c = 0; c < colours; c++)
        least = fmin(least, high[c] / chosen);
    return (pel_noise){sqrt(least)};
}

pel_noise pel_estimate_noise(pel_vec image, pel_vec known)
{
    const pel_mark mark = pel_run_mark(image.run);
    block *blocks = pel_run_alloc(image.run, MAX_BLOCKS, sizeof *blocks);
    float *scratch = pel_run_alloc(image.run, MAX_BLOCKS, sizeof *scratch);
    pel_noise noise = {0};
    if (scratch) {
        const size_t count = drop_suspects(blocks, measure_blocks(blocks, image, known));
        if (count >= FEW_BLOCKS)
            noise = from_blocks(blocks, count, pel_min(image.shape.c, 3), scratch);
        else
            noise.white = from_squares(image, known, scratch);
    }
    pel_run_release(image.run, mark);
    return noise;
}
