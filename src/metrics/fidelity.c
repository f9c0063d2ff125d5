/* SSIM is written in the sum s = x + y and the difference d = x - y. With local means m and variances v,
 *     SSIM = (m_s^2 - m_d^2 + 2 C1) (v_s - v_d + 2 C2) / ((m_s^2 + m_d^2 + 2 C1) (v_s + v_d + 2 C2)).
 * That takes four filters in place of five, and the rounding error of v_s cancels where the images agree. */
#include "metrics/fidelity.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/parallel.h"

/* A tile and its halo stay in the cache. */
enum { ROWS = 54, COLUMNS = 128, UNIFORM = 7, GAUSSIAN = 11, PITCH = COLUMNS + 16 };
enum { S, D, SS, DD, MOMENTS };

typedef struct tile {
    float planes[MOMENTS][ROWS + GAUSSIAN - 1][PITCH];
    size_t height, width; /* Of the image, from the tile's corner on. */
} tile;

typedef struct totals {
    double squares, uniform, gaussian;
} totals;

typedef struct fidelity_work {
    pel_view image, truth;
    float uniform[UNIFORM], gaussian[GAUSSIAN];
    tile *tiles;    /* One for each worker. */
    totals *totals; /* One for each tile of the image. */
} fidelity_work;

/* s is kept centred, as x + y - 1, for the sake of its variance. */
PEL_INLINE void load(tile *t, pel_view image, pel_view truth, size_t channel)
{
    const size_t width = pel_min(t->width, COLUMNS + GAUSSIAN - 1);
    for (size_t y = 0; y < pel_min(t->height, ROWS + GAUSSIAN - 1); y++) {
        for (size_t x = 0; x < width; x++) {
            const float a = pel_view_at(image, y, x, channel), b = pel_view_at(truth, y, x, channel);
            const float s = a + b - 1, d = a - b;
            t->planes[S][y][x] = s;
            t->planes[D][y][x] = d;
            t->planes[SS][y][x] = s * s;
            t->planes[DD][y][x] = d * d;
        }
    }
}

/* Sums go down the columns first, which vectorises in a fixed order. */
PEL_INLINE double sum_of(const float *columns, size_t count)
{
    double sum = 0;
    for (size_t x = 0; x < count; x++)
        sum += columns[x];
    return sum;
}

PEL_INLINE double squared_error(const tile *t)
{
    float columns[COLUMNS] = {0};
    for (size_t y = 0; y < pel_min(t->height, ROWS); y++)
        for (size_t x = 0; x < COLUMNS; x++)
            columns[x] += t->planes[DD][y][x];
    return sum_of(columns, pel_min(t->width, COLUMNS));
}

PEL_INLINE void filter(float *restrict out, size_t count, const float *in, size_t step, const float *taps,
                       size_t side)
{
    for (size_t x = 0; x < count; x++) {
        float sum = taps[side / 2] * in[x + side / 2 * step];
        for (size_t i = 0; i < side / 2; i++)
            sum += taps[i] * (in[x + i * step] + in[x + (side - 1 - i) * step]);
        out[x] = sum;
    }
}

/* The sum of SSIM over the windows that start in this tile and end in the image. */
PEL_INLINE double similarity(const tile *t, const float *taps, size_t side, float bessel)
{
    if (t->height < side || t->width < side)
        return 0;
    const float c1 = 2 * 1e-4F, c2 = 2 * 9e-4F;
    float line[PITCH], mean[MOMENTS][COLUMNS], columns[COLUMNS] = {0};
    for (size_t y = 0; y < pel_min(t->height - side + 1, ROWS); y++) {
        for (size_t m = 0; m < MOMENTS; m++) {
            filter(line, PITCH, (const float *)t->planes[m] + y * PITCH, PITCH, taps, side);
            filter(mean[m], COLUMNS, line, 1, taps, side);
        }
        for (size_t x = 0; x < COLUMNS; x++) {
            const float s = mean[S][x], d = mean[D][x], ss = (s + 1) * (s + 1), dd = d * d;
            const float vs = bessel * (mean[SS][x] - s * s), vd = bessel * (mean[DD][x] - dd);
            columns[x] += (ss - dd + c1) * (vs - vd + c2) / ((ss + dd + c1) * (vs + vd + c2));
        }
    }
    return sum_of(columns, pel_min(t->width - side + 1, COLUMNS));
}

PEL_VECTORISED static void score_tile(void *context, size_t index, size_t worker)
{
    const fidelity_work *work = context;
    const size_t across = pel_ceil_div(work->truth.width, COLUMNS);
    const pel_rect corner = {.x = index % across * COLUMNS, .y = index / across * ROWS};
    tile *t = &work->tiles[worker];
    t->height = work->truth.height - corner.y;
    t->width = work->truth.width - corner.x;
    totals *sum = &work->totals[index];
    for (size_t c = 0; c < work->truth.channels; c++) {
        load(t, pel_view_crop(work->image, corner), pel_view_crop(work->truth, corner), c);
        sum->squares += squared_error(t);
        sum->uniform += similarity(t, work->uniform, UNIFORM, 49.F / 48);
        sum->gaussian += similarity(t, work->gaussian, GAUSSIAN, 1);
    }
}

static void fill_windows(fidelity_work *work)
{
    double bell[GAUSSIAN], sum = 0;
    for (int i = 0; i < GAUSSIAN; i++)
        sum += bell[i] = exp(-0.5 * pow((i - (GAUSSIAN - 1) / 2.) / 1.5, 2));
    for (int i = 0; i < GAUSSIAN; i++)
        work->gaussian[i] = (float)(bell[i] / sum);
    for (int i = 0; i < UNIFORM; i++)
        work->uniform[i] = 1.F / UNIFORM;
}

static double per_window(double sum, pel_view v, size_t side)
{
    if (v.height < side || v.width < side)
        return NAN;
    return sum / (double)((v.height - side + 1) * (v.width - side + 1) * v.channels);
}

pel_scores pel_fidelity(pel_run *run, pel_view image, pel_view truth)
{
    const pel_mark mark = pel_run_mark(run);
    const size_t count = pel_ceil_div(truth.height, ROWS) * pel_ceil_div(truth.width, COLUMNS);
    const size_t threads = pel_min(run->threads, count);
    fidelity_work work = {image, truth, .tiles = pel_run_alloc(run, threads, sizeof(tile)),
                          .totals = pel_run_alloc(run, count, sizeof(totals))};
    fill_windows(&work);
    totals all = {0};
    if (pel_run_ok(run)) {
        pel_parallel_for(threads, count, score_tile, &work);
        for (size_t i = 0; i < count; i++) {
            all.squares += work.totals[i].squares;
            all.uniform += work.totals[i].uniform;
            all.gaussian += work.totals[i].gaussian;
        }
    }
    pel_run_release(run, mark);
    return (pel_scores){.psnr = -10 * log10(per_window(all.squares, truth, 1)),
                        .ssim = per_window(all.uniform, truth, UNIFORM),
                        .ssim_gaussian = per_window(all.gaussian, truth, GAUSSIAN),
                        .lpips = NAN};
}
