/* Half-quadratic splitting, after Xu, Lu, Xu and Jia (2011). From g = 0, and while beta doubles, alternate
 *     x = (K^T K + beta grad^T grad)^-1 (K^T y + beta grad^T g)
 *     g = grad x where |grad x|^2 > price / (2 beta), and 0 elsewhere */
#include "estimate/blur/cartoon.h"

#include "base/cpu.h"
#include "estimate/blur/canvas.h"
#include "operators/operators.h"

/* The last step admits edges of 1/45 of full scale. */
static const int STEPS = 10;

/* The view is completed after so many steps, while x still follows the data more than the edges. */
static const int EARLY = 2;

PEL_VECTORISED static void solve_modes(pel_vec x, pel_vec data, pel_vec gain, pel_vec roughness, float beta)
{
    const size_t size = pel_run_ok(x.run) ? pel_vec_size(x) : 0;
    for (size_t i = 0; i < size; i++)
        x.data[i] = (data.data[i] + beta * x.data[i]) / (gain.data[i] + beta * roughness.data[i]);
}

/* K^T y */
static void read_view(pel_vec data, const pel_blur_view *view, pel_vec transfer)
{
    pel_vec_fft(data, view->y);
    pel_vec_complex_multiply(data, data, transfer, true);
}

void pel_cartoon_edges(pel_vec edges, const pel_blur_view *view, pel_vec kernel, double price)
{
    const pel_mark mark = pel_run_mark(edges.run);
    const pel_vec x = pel_vec_like(view->y), transfer = pel_transfer_function(kernel, x.shape.h, x.shape.w);
    const pel_vec gain = pel_spectrum_for(x), data = pel_spectrum_for(x), modes = pel_spectrum_for(x);
    pel_squared_magnitude(gain, transfer);
    read_view(data, view, transfer);
    pel_vec_fill(modes, 0);
    for (int step = 0; step < STEPS && pel_run_poll(x.run); step++) {
        const double beta = ldexp(2 * price, step);
        if (step > 0) {
            pel_gradient_adjoint(x, edges);
            pel_vec_fft(modes, x);
        }
        solve_modes(modes, data, gain, view->roughness, (float)beta);
        pel_vec_ifft(x, modes);
        pel_gradient(edges, x);
        pel_keep_edges(edges, sqrt(price / (2 * beta)));
        if (step == EARLY || step + 1 == STEPS)
            pel_blur_view_complete(view, x, transfer);
        if (step == EARLY)
            read_view(data, view, transfer);
    }
    pel_run_release(edges.run, mark);
}
