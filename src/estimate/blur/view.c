#include "estimate/blur/view.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/resample.h"

enum { BLOCK = 16, SPAN = 2 };

/* On [-1, 1]. JPEG leaves clipped areas a few levels short of white. */
static const float NEARLY_WHITE = 0.96F;

/* On [-1, 1]: how far past white a clipped light is followed. */
static const double BRIGHTEST = 2;

/* A share of clipped pixels from which a reduced pixel is no more than a lower bound. */
static const double MOSTLY = 0.5;

/* ---- Where the evidence is. ---- */

static void add_block(float tensor[3], const pel_photo *photo, size_t top, size_t left)
{
    const size_t h = photo->grey.shape.h, w = photo->grey.shape.w;
    for (size_t y = top; y < top + BLOCK && y + SPAN < h; y += SPAN) {
        for (size_t x = left; x < left + BLOCK && x + SPAN < w; x += SPAN) {
            const size_t i = y * w + x;
            const float *p = photo->grey.data + i;
            const float falling = p[SPAN * w + SPAN] - p[0], rising = p[SPAN] - p[SPAN * w];
            const float gx = falling + rising, gy = falling - rising;
            const float weight =
                (1 - photo->clipped.data[i]) * (photo->known.data ? photo->known.data[i] : 1);
            tensor[0] += weight * gx * gx;
            tensor[1] += weight * gx * gy;
            tensor[2] += weight * gy * gy;
        }
    }
}

/* Each block counts by its contrast, not the square of it, so that a few lamps do not outvote the rest. */
static pel_vec sum_edges(const pel_photo *photo)
{
    const size_t rows = photo->grey.shape.h / BLOCK + 1, columns = photo->grey.shape.w / BLOCK + 1;
    const pel_vec sums = pel_vec_host(photo->grey.run, (pel_shape){.n = 1, .c = 3, .h = rows, .w = columns});
    pel_vec_fill(sums, 0);
    for (size_t y = 1; y < rows && pel_run_poll(sums.run); y++) {
        float along[3] = {0};
        for (size_t x = 1; x < columns; x++) {
            float tensor[3] = {0};
            add_block(tensor, photo, (y - 1) * BLOCK, (x - 1) * BLOCK);
            for (size_t t = 0; t < 3; t++) {
                float *sum = sums.data + (t * rows + y) * columns + x;
                along[t] += tensor[t] / sqrtf(tensor[0] + tensor[2] + 1e-6F);
                *sum = *(sum - columns) + along[t];
            }
        }
    }
    return sums;
}

/* An edge shows the blur only across itself, so a window is worth the root of its tensor's determinant. */
static double worth(pel_vec sums, size_t top, size_t left, size_t rows, size_t columns)
{
    double tensor[3];
    for (size_t t = 0; t < 3; t++) {
        const float *above = pel_vec_plane(sums, t).data + top * sums.shape.w + left;
        const float *below = above + rows * sums.shape.w;
        tensor[t] = (double)below[columns] - below[0] - above[columns] + above[0];
    }
    return sqrt(fmax(tensor[0] * tensor[2] - tensor[1] * tensor[1], 0));
}

typedef struct corner {
    double top, left;
} corner;

/* A camera that turns blurs each part differently, and the middle's kernel suits the whole best. So a window
 * in a corner must be twice as good. */
static corner best_window(const pel_photo *photo, double h, double w)
{
    const pel_vec sums = photo->edges;
    const size_t rows = (size_t)(h / BLOCK), columns = (size_t)(w / BLOCK);
    const double height = (double)photo->grey.shape.h, width = (double)photo->grey.shape.w;
    corner best = {0};
    double most = -1;
    for (size_t y = 0; y + rows < sums.shape.h && pel_run_ok(sums.run); y++) {
        for (size_t x = 0; x + columns < sums.shape.w; x++) {
            const corner c = {fmin((double)y * BLOCK, height - h), fmin((double)x * BLOCK, width - w)};
            const double off = hypot(2 * c.top + h - height, 2 * c.left + w - width) / hypot(height, width);
            const double value = worth(sums, y, x, rows, columns) / (1 + off * off);
            best = value > most ? c : best;
            most = fmax(most, value);
        }
    }
    return best;
}

pel_vec pel_grey_of(pel_vec image, bool decoded)
{
    const pel_vec grey = pel_vec_like(pel_vec_plane(image, 0));
    const pel_mark mark = pel_run_mark(image.run);
    const pel_vec part = pel_vec_like(grey);
    pel_vec_fill(grey, 0);
    for (size_t c = 0; c < image.shape.c; c++) {
        if (decoded)
            PEL_MAP(part, DECODE, .a = pel_vec_plane(image, c));
        else
            PEL_MAP(part, AFFINE, .a = pel_vec_plane(image, c), .p = 0.5, .q = 0.5);
        pel_vec_combine(grey, 1, grey, 1 / (double)image.shape.c, part);
    }
    pel_run_release(image.run, mark);
    return grey;
}

pel_vec pel_clipped_of(pel_vec image)
{
    const pel_vec clipped = pel_vec_clone(pel_vec_plane(image, 0));
    for (size_t c = 1; c < image.shape.c; c++)
        PEL_MAP(clipped, MAXIMUM, .a = clipped, .b = pel_vec_plane(image, c));
    PEL_MAP(clipped, ABOVE, .a = clipped, .p = NEARLY_WHITE);
    return clipped;
}

pel_photo pel_photo_of(pel_vec image, pel_vec known, double sigma, bool decoded)
{
    const pel_vec grey = pel_grey_of(image, decoded);
    pel_photo photo = {grey, pel_clipped_of(image), known, .noise = sigma / 2 / sqrt((double)image.shape.c)};
    if (decoded) { /* By the curve's slope at the mean. */
        const float stored = pel_srgb_encode((float)pel_vec_mean(grey));
        photo.noise *= (pel_srgb_decode(stored + 0.01F) - pel_srgb_decode(stored - 0.01F)) / 0.02F;
    }
    photo.edges = sum_edges(&photo);
    return photo;
}

/* ---- The canvas. ---- */

/* Joins the window's opposite edges across the margin, so that the periodic canvas has no seam. */
static void bridge_margin(pel_vec canvas, size_t h, size_t w)
{
    const size_t rows = canvas.shape.h, columns = canvas.shape.w;
    for (size_t y = 0; y < rows && pel_run_ok(canvas.run); y++) {
        float *row = canvas.data + y * columns;
        const float *last = canvas.data + (h - 1) * columns,
                    down = (float)(y + 1 - h) / (float)(rows + 1 - h);
        for (size_t x = y < h ? w : 0; x < columns; x++)
            row[x] = y < h
                         ? row[w - 1] + (row[0] - row[w - 1]) * (float)(x + 1 - w) / (float)(columns + 1 - w)
                         : last[x] + (canvas.data[x] - last[x]) * down;
    }
}

static void cut(pel_vec canvas, pel_vec window, pel_vec plane, corner at, double step)
{
    const double first = (step - 1) / 2; /* The centre of a reduced pixel. */
    if (plane.data)
        pel_resample(window, plane, at.top + first, at.left + first, step, PEL_EDGE_SYMMETRIC);
    else
        pel_vec_fill(window, 1);
    pel_vec_window(canvas, window, 0, 0, PEL_EDGE_ZERO);
}

static pel_blur_view new_view(const pel_photo *photo, double step, size_t side, size_t margin_h,
                              size_t margin_w)
{
    const size_t all_h = pel_max((size_t)((double)photo->grey.shape.h / step), 1);
    const size_t all_w = pel_max((size_t)((double)photo->grey.shape.w / step), 1);
    /* As square as the picture allows, and then as large as the canvas allows. */
    const size_t rows = pel_quick_side(pel_min(all_h, pel_max(side, side * side / all_w)) + margin_h);
    const size_t columns = pel_quick_side(pel_min(all_w, pel_max(side, side * side / all_h)) + margin_w);
    const size_t h = pel_min(all_h, rows - margin_h), w = pel_min(all_w, columns - margin_w);

    const pel_vec y = pel_vec_resized(photo->grey, rows, columns);
    return (pel_blur_view){
        pel_vec_like(y), pel_vec_like(y),    pel_vec_like(y), y, pel_gradient_gain(y), h, w,
        photo->linear,   photo->noise / step};
}

static pel_blur_view filled(pel_blur_view view, const pel_photo *photo, corner at, double step)
{
    const pel_mark mark = pel_run_mark(view.y.run);
    const pel_vec window = pel_vec_resized(view.y, view.h, view.w);
    cut(view.seen, window, photo->grey, at, step);
    cut(view.known, window, photo->known, at, step);
    cut(view.clipped, window, photo->clipped, at, step);
    pel_run_release(view.y.run, mark);
    PEL_MAP(view.known, CLAMP, .a = view.known, .p = 0, .q = 1);
    pel_vec_scale(view.clipped, 1 / MOSTLY, view.clipped);
    PEL_MAP(view.clipped, CLAMP, .a = view.clipped, .p = 0, .q = 1);
    bridge_margin(view.seen, view.h, view.w);
    pel_vec_copy(view.y, view.seen);
    return view;
}

pel_blur_view pel_blur_view_of(const pel_photo *photo, double step, size_t side, size_t margin_h,
                               size_t margin_w)
{
    const pel_blur_view view = new_view(photo, step, side, margin_h, margin_w);
    return filled(view, photo, best_window(photo, step * (double)view.h, step * (double)view.w), step);
}

pel_blur_view pel_blur_view_at(const pel_photo *photo, double step, size_t side, size_t margin_h,
                               size_t margin_w, double *y, double *x)
{
    const pel_blur_view view = new_view(photo, step, side, margin_h, margin_w);
    const double h = step * (double)view.h, w = step * (double)view.w;
    const corner at = {floor(fmax(fmin(*y - h / 2, (double)photo->grey.shape.h - h), 0)),
                       floor(fmax(fmin(*x - w / 2, (double)photo->grey.shape.w - w), 0))};
    *y = at.top + h / 2;
    *x = at.left + w / 2;
    return filled(view, photo, at, step);
}

/* y = blurred + seen - predicted, where that is data and, if it is clipped, the prediction is too low. */
PEL_VECTORISED static void add_residual(const pel_blur_view *view, pel_vec blurred, pel_vec predicted)
{
    const size_t size = pel_run_ok(blurred.run) ? pel_vec_size(blurred) : 0;
    const float *seen = view->seen.data, *known = view->known.data, *clipped = view->clipped.data;
    float *restrict y = view->y.data;
    for (size_t i = 0; i < size; i++) {
        const float excess = predicted.data[i] - seen[i];
        y[i] = blurred.data[i] - known[i] * (excess > 0 ? 1 - clipped[i] : 1) * excess;
    }
}

void pel_blur_view_complete(const pel_blur_view *view, pel_vec x, pel_vec transfer)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec blurred = pel_vec_like(x), predicted = view->linear ? pel_vec_like(x) : blurred;
    pel_apply_transfer(blurred, x, transfer);
    if (view->linear) {
        PEL_MAP(predicted, AFFINE, .a = x, .p = 2, .q = -1);
        PEL_MAP(predicted, CLAMP, .a = predicted, .p = -1, .q = BRIGHTEST);
        PEL_MAP(predicted, DECODE, .a = predicted);
        pel_apply_transfer(predicted, predicted, transfer);
        PEL_MAP(predicted, ENCODE, .a = predicted);
        PEL_MAP(predicted, AFFINE, .a = predicted, .p = 0.5, .q = 0.5);
    }
    add_residual(view, blurred, predicted);
    pel_run_release(x.run, mark);
}
