/* Each round pulls the estimate to the data, has the prior take the ghosts and the noise out of it, and fits
 * the kernel to its strongest edges. The weak ones are left out because the prior only shrinks them: fitted
 * to those too, the kernel would thin to a point. */
#include "estimate/blur/polish.h"

#include "base/quantile.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/kernel_fit.h"
#include "estimate/blur/support.h"
#include "operators/operators.h"

/* Each round is one call of the prior, and the calls are most of the search's time. */
static const int CALLS = 6;
static const double SIDE_IN_KERNELS = 5;
static const double LEAST_SIDE = 300;
static const double MOST_SIDE = 448;
static const double GROWTH = 4;

/* From the first round to the last: the level that the prior is told, the error that the kernel still leaves
 * in the data, and the share of the pixels that count as edges. */
static const double FIRST_LEVEL = 0.16;
static const double LAST_LEVEL = 0.03;
static const double FIRST_ERROR = 0.005;
static const double LAST_ERROR = 0.004;
static const double FIRST_SHARE = 0.15;
static const double LAST_SHARE = 0.3;

/* Frequencies count by 1 / (roughness + this), since the finest gradients are mostly noise. */
static const double FINE = 3;

/* Three things keep the kernel from thinning: noise that is added for the prior, as a share of its level; the
 * estimate's own error, as a ridge; and the price of roughness, for this share of the picture's noise. */
static const double DITHER = 0.3;
static const double DOUBT = 0.03;
static const double NOISE_LEFT = 0.5;

/* See pel_prune_kernel. */
static const double TRACE = 0.03;
static const double SPECK = 0.02;

/* The first estimate has only smoothness to go on, of this weight. It takes a few solves to fill the margin.
 */
static const double SMOOTHNESS = 0.003;
static const int FIRST_SOLVES = 4;

/* The prior is told that it is partway through restoring a quiet picture with an inexact kernel. It then
 * takes ghosts for what they are. As a plain denoiser it would keep them. */
static const pel_hint HINT = {.traits = {.restoring = 1, .noise = -0.3F, .misfit = 0.5F}};

/* x <- argmin over z of |K z - y|^2 + lambda |z - x|^2, where lambda multiplies spectra. */
static void pull(pel_vec x, const pel_blur_view *view, pel_vec transfer, pel_vec lambda)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec change = pel_vec_like(x), filter = pel_vec_like(transfer), modes = pel_vec_like(transfer);
    pel_apply_transfer(change, x, transfer);
    pel_vec_combine(change, 1, view->y, -1, change);
    pel_squared_magnitude(filter, transfer);
    pel_vec_combine(filter, 1, filter, 1, lambda);
    PEL_MAP(filter, QUOTIENT, .a = transfer, .b = filter, .p = 1);
    pel_vec_fft(modes, change);
    pel_vec_complex_multiply(modes, modes, filter, true);
    pel_vec_ifft(change, modes);
    pel_vec_combine(x, 1, x, 1, change);
    pel_run_release(x.run, mark);
}

static void denoise(pel_vec x, const pel_prior *prior, double level)
{
    pel_run *run = x.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_backend *usual = run->backend;
    run->backend = prior->backend;
    PEL_MAP(x, AFFINE, .a = x, .p = 2, .q = -1);
    const pel_vec z = pel_vec_on_device(x), clean = pel_vec_like(z);
    if (pel_run_poll(run))
        prior->ops->denoise(prior, clean, z, fmin(fmax(2 * level, prior->tau_min), prior->tau_max),
                            (pel_request){.hint = &HINT});
    pel_vec_copy(x, clean);
    PEL_MAP(x, AFFINE, .a = x, .p = 0.5, .q = 0.5);
    run->backend = usual;
    pel_run_release(run, mark);
}

/* The length that this share of the window's gradients exceed. */
static double edge_strength(pel_vec g, const pel_blur_view *view, double share)
{
    const size_t area = pel_vec_size(view->y), w = view->y.shape.w;
    float *squares = pel_run_alloc(g.run, (view->h / 2 + 1) * (view->w / 2 + 1), sizeof *squares);
    size_t count = 0;
    for (size_t y = 0; y < view->h && squares; y += 2)
        for (size_t i = y * w; i < y * w + view->w; i += 2)
            squares[count++] = fmaxf(g.data[i] * g.data[i] + g.data[area + i] * g.data[area + i], 0);
    return count ? sqrtf(pel_quantile(squares, count, 1 - share)) : 0;
}

static double glide(double first, double last, int round)
{
    return first * pow(last / first, round / (CALLS - 1.));
}

static void sharpen(pel_vec x, const pel_blur_view *view, pel_vec kernel, const pel_prior *prior, int round)
{
    const pel_vec transfer = pel_transfer_function(kernel, x.shape.h, x.shape.w),
                  lambda = pel_vec_like(transfer);
    const double level = glide(FIRST_LEVEL, LAST_LEVEL, round);
    if (round == 0) {
        pel_vec_scale(lambda, SMOOTHNESS, view->roughness);
        pel_vec_fill(x, 0);
        for (int i = 0; i < FIRST_SOLVES; i++) {
            if (i > 0)
                pel_blur_view_complete(view, x, transfer);
            pull(x, view, transfer, lambda);
        }
    } else {
        pel_vec_fill(lambda, pow(hypot(glide(FIRST_ERROR, LAST_ERROR, round), view->noise) / level, 2));
        pull(x, view, transfer, lambda);
    }
    pel_vec_add_noise(x, DITHER * level);
    denoise(x, prior, level);
    pel_blur_view_complete(view, x, transfer);
}

pel_vec pel_polish_kernel(const pel_photo *photo, pel_vec rough, const pel_prior *prior, size_t most)
{
    pel_run *run = rough.run;
    const pel_vec kernel = pel_resize_kernel(rough, 1, (size_t)GROWTH, most);
    const pel_mark mark = pel_run_mark(run);
    const double side =
        fmin(fmax(SIDE_IN_KERNELS * sqrt((double)pel_vec_size(kernel)), LEAST_SIDE), MOST_SIDE);
    const pel_blur_view view = pel_blur_view_of(photo, 1, (size_t)side, kernel.shape.h, kernel.shape.w);
    const pel_vec x = pel_vec_like(view.y), edges = pel_gradient_for(x),
                  weight = pel_vec_like(view.roughness);
    pel_vec_fill(weight, 1);
    PEL_MAP(weight, QUOTIENT, .a = weight, .b = view.roughness, .p = 1, .q = FINE);
    const pel_mark each_round = pel_run_mark(run);
    for (int round = 0; round < CALLS && pel_run_ok(run); round++) {
        sharpen(x, &view, kernel, prior, round);
        pel_gradient(edges, x);
        pel_keep_edges(edges, edge_strength(edges, &view, glide(FIRST_SHARE, LAST_SHARE, round)));
        const pel_kernel_cost cost =
            pel_kernel_cost_of(kernel, edges, view.y, weight, DOUBT, NOISE_LEFT * view.noise);
        pel_fit_kernel(kernel, &cost);
        pel_prune_kernel(kernel, TRACE, SPECK);
        pel_run_release(run, each_round);
    }
    pel_run_release(run, mark);
    return kernel;
}
