#include "estimate/blur/kernel_fit.h"

#include "estimate/blur/canvas.h"
#include "operators/operators.h"

/* Each fit starts from the last, so it need not converge. */
static const int DESCENT_STEPS = 50;

/* Noise would break the kernel into specks. A Gaussian prior on its gradients holds it together: they are
 * about as large as its taps, over the root of this. */
static const double STIFFNESS = 30;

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

static void pose(const pel_kernel_cost *q, pel_vec edges, pel_vec y, pel_vec weight)
{
    const pel_vec of_edges = pel_spectrum_for(edges), of_y = pel_vec_like(of_edges);
    const pel_vec gradient = pel_vec_like(edges), canvas = pel_vec_like(y);
    pel_gradient(gradient, y);
    pel_vec_fft(of_y, gradient);
    pel_vec_fft(of_edges, edges);
    const pel_vec probe = pel_vec_clone(of_edges);
    pel_unscale_spectrum(probe, y.shape.w);
    if (weight.data)
        pel_vec_multiply(probe, probe, weight);

    const pel_vec lags = pel_vec_resized(q->b, 2 * q->b.shape.h - 1, 2 * q->b.shape.w - 1);
    correlate(q->b, of_y, probe, canvas);
    correlate(lags, of_edges, probe, canvas);
    const pel_vec gain = pel_transfer_function(lags, q->grid.shape.h, q->grid.shape.w);
    for (size_t i = 0; i < pel_vec_size(gain) && pel_run_ok(gain.run); i += 2)
        q->gain.data[i + 1] = q->gain.data[i] =
            gain.data[i]; /* The lags are even, so their transform is real. */
}

static double largest(pel_vec v)
{
    float most = 0;
    for (size_t i = 0; i < pel_vec_size(v) && pel_run_ok(v.run); i++)
        most = v.data[i] > most ? v.data[i] : most;
    return most;
}

pel_kernel_cost pel_kernel_cost_of(pel_vec kernel, pel_vec edges, pel_vec y, pel_vec weight, double ridge,
                                   double noise)
{
    const pel_vec grid =
        pel_vec_resized(kernel, pel_quick_side(2 * kernel.shape.h), pel_quick_side(2 * kernel.shape.w));
    pel_kernel_cost q = {grid, pel_spectrum_for(grid), pel_spectrum_for(grid), pel_vec_like(kernel)};
    const pel_mark mark = pel_run_mark(kernel.run);
    pose(&q, edges, y, weight);
    PEL_MAP(q.gain, AFFINE, .a = q.gain, .p = 1, .q = ridge * pel_vec_mean(q.gain));
    const double tap = pel_vec_dot(kernel, kernel); /* The value of a typical tap. */
    pel_vec_combine(q.gain, 1, q.gain, STIFFNESS * pow(noise / tap, 2), pel_gradient_gain(q.grid));
    q.steepest = largest(q.gain);
    pel_run_release(kernel.run, mark);
    return q;
}

void pel_kernel_curvature(pel_vec out, const pel_kernel_cost *cost, pel_vec kernel)
{
    pel_vec_window(cost->grid, kernel, 0, 0, PEL_EDGE_ZERO);
    pel_vec_fft(cost->modes, cost->grid);
    pel_vec_multiply(cost->modes, cost->modes, cost->gain);
    pel_vec_ifft(cost->grid, cost->modes);
    pel_vec_window(out, cost->grid, 0, 0, PEL_EDGE_ZERO);
}

/* Projected gradient descent with Nesterov's momentum (Beck and Teboulle 2009). */
void pel_descend(pel_vec v, int steps, pel_descent_step *downhill, const void *context)
{
    const pel_mark mark = pel_run_mark(v.run);
    const pel_vec ahead = pel_vec_clone(v), next = pel_vec_like(v);
    for (int step = 0; step < steps && pel_run_poll(v.run); step++) {
        downhill(next, ahead, context);
        PEL_MAP(next, CLAMP, .a = next, .p = 0, .q = INFINITY);
        const double momentum = step / (step + 3.);
        pel_vec_combine(ahead, 1 + momentum, next, -momentum, v);
        pel_vec_copy(v, next);
    }
    pel_run_release(v.run, mark);
}

static void step_kernel(pel_vec next, pel_vec kernel, const void *context)
{
    const pel_kernel_cost *q = context;
    pel_kernel_curvature(next, q, kernel);
    pel_vec_combine3(next, 1, kernel, -1 / q->steepest, next, 1 / q->steepest, q->b);
}

void pel_fit_kernel(pel_vec kernel, const pel_kernel_cost *cost)
{
    if (cost->steepest > 1e-12)
        pel_descend(kernel, DESCENT_STEPS, step_kernel, cost);
}
