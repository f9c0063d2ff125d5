#include "estimate/blur/kernel_fit.h"

#include "estimate/blur/canvas.h"
#include "operators/operators.h"

/* Each fit starts from the last, so it need not converge. */
static const int DESCENT_STEPS = 50;

/* Noise would break the kernel into specks. A Gaussian prior on its gradients holds it together: they are
 * about as large as its taps, over the root of this. */
static const double STIFFNESS = 30;

/* k^T A k - 2 b^T k. A is a convolution, so it is applied on a grid of only twice the kernel's size. */
typedef struct quadratic {
    pel_vec grid;
    pel_vec gain; /* A, as a multiplier of the grid's spectrum. */
    pel_vec b;
} quadratic;

/* The lags around 0 of the correlation with `probe`, summed over two planes. It destroys the spectra. */
static void correlate(pel_vec lags, pel_vec spectra, pel_vec probe, pel_vec canvas)
{
    const pel_vec sum = pel_vec_plane(spectra, 0);
    pel_vec_complex_multiply(spectra, spectra, probe, true);
    pel_vec_combine(sum, 1, sum, 1, pel_vec_plane(spectra, 1));
    pel_vec_ifft(canvas, sum);
    pel_vec_window(lags, canvas, -(ptrdiff_t)(lags.shape.h / 2), -(ptrdiff_t)(lags.shape.w / 2),
                   PEL_EDGE_PERIODIC);
}

static quadratic pose(pel_vec kernel, pel_vec edges, pel_vec y, pel_vec weight)
{
    const size_t h = kernel.shape.h, w = kernel.shape.w;
    const pel_vec of_edges = pel_spectrum_for(edges), of_y = pel_vec_like(of_edges);
    const pel_vec gradient = pel_vec_like(edges), canvas = pel_vec_like(y);
    pel_gradient(gradient, y);
    pel_vec_fft(of_y, gradient);
    pel_vec_fft(of_edges, edges);
    const pel_vec probe = pel_vec_clone(of_edges);
    pel_unscale_spectrum(probe, y.shape.w);
    if (weight.data)
        pel_vec_multiply(probe, probe, weight);

    const pel_vec b = pel_vec_like(kernel), lags = pel_vec_resized(kernel, 2 * h - 1, 2 * w - 1);
    const pel_vec grid = pel_vec_resized(kernel, pel_quick_side(2 * h), pel_quick_side(2 * w));
    correlate(b, of_y, probe, canvas);
    correlate(lags, of_edges, probe, canvas);
    const pel_vec gain = pel_transfer_function(lags, grid.shape.h, grid.shape.w);
    for (size_t i = 0; i < pel_vec_size(gain) && pel_run_ok(gain.run); i += 2)
        gain.data[i + 1] = gain.data[i]; /* The lags are even, so their transform is real. */
    return (quadratic){grid, gain, b};
}

static double largest(pel_vec v)
{
    float most = 0;
    for (size_t i = 0; i < pel_vec_size(v) && pel_run_ok(v.run); i++)
        most = v.data[i] > most ? v.data[i] : most;
    return most;
}

/* Projected gradient descent with Nesterov's momentum (Beck and Teboulle 2009). */
static void descend(pel_vec kernel, const quadratic *q)
{
    const double steepest = largest(q->gain);
    const pel_vec modes = pel_vec_like(q->gain), ahead = pel_vec_clone(kernel), next = pel_vec_like(kernel);
    for (int step = 0; step < DESCENT_STEPS && steepest > 1e-12 && pel_run_poll(kernel.run); step++) {
        pel_vec_window(q->grid, ahead, 0, 0, PEL_EDGE_ZERO);
        pel_vec_fft(modes, q->grid);
        pel_vec_multiply(modes, modes, q->gain);
        pel_vec_ifft(q->grid, modes);
        pel_vec_window(next, q->grid, 0, 0, PEL_EDGE_ZERO);
        pel_vec_combine3(next, 1, ahead, -1 / steepest, next, 1 / steepest, q->b);
        PEL_MAP(next, CLAMP, .a = next, .p = 0, .q = INFINITY);
        const double momentum = step / (step + 3.);
        pel_vec_combine(ahead, 1 + momentum, next, -momentum, kernel);
        pel_vec_copy(kernel, next);
    }
}

void pel_fit_kernel(pel_vec kernel, pel_vec edges, pel_vec y, pel_vec weight, double ridge, double noise)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const quadratic q = pose(kernel, edges, y, weight);
    PEL_MAP(q.gain, AFFINE, .a = q.gain, .p = 1, .q = ridge * pel_vec_mean(q.gain));
    const double tap = pel_vec_dot(kernel, kernel); /* The value of a typical tap. */
    pel_vec_combine(q.gain, 1, q.gain, STIFFNESS * pow(noise / tap, 2), pel_gradient_gain(q.grid));
    descend(kernel, &q);
    pel_run_release(kernel.run, mark);
}
