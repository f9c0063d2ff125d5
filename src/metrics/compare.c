/* pel_compare: puts two images on one scale and scores them. */
#include "metrics/fidelity.h"
#include "metrics/lpips.h"
#include "pellucid/memory.h"

static void common_scale(pel_view *a, pel_view *b, const pel_image *image, const pel_image *truth,
                         const pel_compare_options *options)
{
    const bool given = options->white > options->black;
    *b = given ? pel_view_of(truth, options->black, options->white) : pel_view_on_own_scale(truth);
    *a = pel_view_of(image, b->black, b->black + b->span);
    if (given || image->depth == truth->depth)
        return;
    const pel_view own = pel_view_on_own_scale(image);
    if (image->depth != PEL_DEPTH_FLOAT || own.span == 1) /* Other floats are in the truth's units. */
        *a = own;
}

static void check(pel_run *run, const pel_image *image, const pel_image *truth, pel_rect hole)
{
    const size_t colours = image->channels - image->alpha, true_colours = truth->channels - truth->alpha;
    if (!image->data || !truth->data || !truth->height || !truth->width || truth->channels <= truth->alpha)
        pel_run_fail(run, PEL_ERR_ARGUMENT, "an image to compare is empty");
    if (image->slices > 1 || truth->slices > 1)
        pel_run_blame(run, "image", PEL_ERR_UNSUPPORTED, "volumes are compared one slice at a time");
    if (image->height != truth->height || image->width != truth->width)
        pel_run_blame(run, "image", PEL_ERR_SHAPE, "the image is %zux%zu, but the truth is %zux%zu",
                      image->width, image->height, truth->width, truth->height);
    if (colours != true_colours)
        pel_run_blame(run, "image", PEL_ERR_SHAPE, "the image has %zu channels, but the truth has %zu",
                      colours, true_colours);
    if (hole.width && !pel_rect_fits(hole, truth))
        pel_run_blame(run, "hole", PEL_ERR_SHAPE, "the %zux%zu hole at %zu,%zu does not fit a %zux%zu image",
                      hole.width, hole.height, hole.x, hole.y, truth->width, truth->height);
}

/* Over the pairs (x, y), (x + 1, y) if `across`, and (x, y), (x, y + 1) if not, for every pixel
 * of `first`. */
static double step_errors(pel_view a, pel_view b, pel_rect first, bool across)
{
    double sum = 0;
    for (size_t y = first.y; y < first.y + first.height; y++)
        for (size_t x = first.x; x < first.x + first.width; x++)
            for (size_t c = 0; c < a.channels; c++)
                sum += fabsf(pel_view_at(a, y + !across, x + across, c) - pel_view_at(a, y, x, c) -
                             (pel_view_at(b, y + !across, x + across, c) - pel_view_at(b, y, x, c)));
    return sum;
}

/* A side of the hole that lies on the image's edge has no pairs. */
static double boundary_gradient_error(pel_view a, pel_view b, pel_rect hole)
{
    const size_t right = hole.x + hole.width, bottom = hole.y + hole.height;
    const pel_rect sides[] = {{hole.x - 1, hole.y, hole.x > 0, hole.height},
                              {right - 1, hole.y, right < a.width, hole.height},
                              {hole.x, hole.y - 1, hole.width, hole.y > 0},
                              {hole.x, bottom - 1, hole.width, bottom < a.height}};
    double sum = 0, pairs = 0;
    for (size_t i = 0; i < PEL_COUNT(sides); i++) {
        sum += step_errors(a, b, sides[i], i < 2);
        pairs += (double)(sides[i].width * sides[i].height * a.channels);
    }
    return pairs > 0 ? sum / pairs : NAN;
}

static pel_scores score(pel_run *run, pel_view a, pel_view b, const pel_lpips *lpips)
{
    pel_scores scores = pel_fidelity(run, a, b);
    if (!(scores.psnr > -INFINITY))
        pel_run_fail(run, PEL_ERR_NUMERIC, "an image to compare holds values that are not finite");
    if (lpips)
        scores.lpips = pel_lpips_distance(run, lpips, a, b);
    return scores;
}

/* PSNR and SSIM work in tiles. */
static double bytes_for(const void *context, size_t height, size_t width)
{
    const pel_compare_options *o = context;
    const size_t threads = o->threads ? o->threads : pel_default_threads();
    return 1e6 * (double)threads + (o->lpips ? pel_lpips_memory(o->lpips, height, width, threads) : 0);
}

double pel_compare_memory(const pel_image *truth, const pel_compare_options *options)
{
    return bytes_for(options ? options : &(pel_compare_options){0}, truth->height, truth->width);
}

pel_status pel_compare(pel_comparison *out, const pel_image *image, const pel_image *truth,
                       const pel_compare_options *options, pel_error *err)
{
    const pel_compare_options o = options ? *options : (pel_compare_options){0};
    const pel_scores none = {NAN, NAN, NAN, NAN};
    *out = (pel_comparison){none, none, NAN};
    pel_run run = pel_run_begin(o.threads);
    check(&run, image, truth, o.hole);
    if (o.lpips && pel_run_ok(&run))
        pel_memory_check(&(pel_demand){truth->height, truth->width, bytes_for, &o, "an image"}, &run.error);
    if (pel_run_ok(&run)) {
        pel_view a, b;
        common_scale(&a, &b, image, truth, &o);
        out->whole = score(&run, a, b, o.lpips);
        if (o.hole.width) {
            out->hole = score(&run, pel_view_crop(a, o.hole), pel_view_crop(b, o.hole), o.lpips);
            out->bge = boundary_gradient_error(a, b, o.hole);
        }
    }
    return pel_run_end(&run, err);
}
