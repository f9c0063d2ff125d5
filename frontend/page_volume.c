#include "page_volume.h"

#include <string.h>
#include <sys/param.h>

/* Between the views, in pixels; and the most by which a slice is drawn thicker than a pixel. */
enum { GAP = 3, MOST_STRETCH = 8 };

typedef struct source {
    const pel_image *image;
    pel_rect part;
    const pel_image *less; /* If not NULL, what is shown is the difference. */
    bool mean;             /* Rather than the maximum. */
} source;

static void add(float *pixel, float value, bool mean, size_t count)
{
    *pixel = !mean ? fmaxf(*pixel, value) : (isnan(*pixel) ? 0 : *pixel) + value / (float)count;
}

/* The gaps are NaN. */
static pel_status project(pel_image *out, source s, size_t stretch, pel_error *err)
{
    if (!s.image->data)
        return PEL_OK;
    const pel_image *in = s.image;
    const size_t h = s.part.width ? s.part.height : in->height, w = s.part.width ? s.part.width : in->width;
    const size_t slices = MAX(in->slices, 1), channels = in->channels;
    *out = (pel_image){NULL, h + GAP + stretch * slices, w + GAP + stretch * slices, channels};
    if (pel_image_allocate(out, err))
        return err->status;
    const size_t row = out->width * channels;
    for (size_t i = 0; i < out->height * row; i++)
        out->data[i] = NAN;
    for (size_t line = 0; line < slices * h; line++) {
        const size_t z = line / h, y = line % h,
                     first = ((z * in->height + s.part.y + y) * in->width + s.part.x) * channels;
        float *beside = out->data + y * row + (w + GAP + stretch * z) * channels,
              *below = out->data + (h + GAP + stretch * z) * row;
        for (size_t i = 0; i < w * channels; i++) {
            const float value = in->data[first + i] - (s.less ? s.less->data[first + i] : 0);
            if (!isfinite(value))
                continue;
            add(out->data + y * row + i, value, s.mean, slices);
            add(beside + i % channels, value, s.mean, w);
            add(below + i, value, s.mean, h);
        }
        for (size_t k = 1; k < stretch; k++) {
            memcpy(beside + k * channels, beside, channels * sizeof(float));
            memcpy(below + k * row, below, w * channels * sizeof(float));
        }
    }
    return PEL_OK;
}

static size_t size_of(const pel_image *image)
{
    return image->height * image->width * image->channels;
}

typedef struct extent {
    float low, high;
} extent;

static extent extent_of(const pel_image *image)
{
    extent e = {INFINITY, -INFINITY};
    for (size_t i = 0; i < size_of(image); i++)
        e = (extent){fminf(e.low, image->data[i]), fmaxf(e.high, image->data[i])};
    return e.low < e.high    ? e
           : e.low == e.high ? (extent){e.low, e.low + MAX(fabsf(e.low), 1)}
                             : (extent){0, 1};
}

/* Its gaps become black. */
static void stretch_to(pel_image *image, extent to)
{
    const extent from = extent_of(image);
    for (size_t i = 0; i < size_of(image); i++)
        image->data[i] =
            to.low + (to.high - to.low) * fmaxf((image->data[i] - from.low) / (from.high - from.low), 0);
}

pel_status page_project(page_projections *p, const page_content *content, pel_error *err)
{
    const pel_result *r = content->result;
    const pel_voxel voxel = r->problem.voxel;
    const size_t stretch = voxel.xy > 0 ? (size_t)fmin(fmax(round(voxel.z / voxel.xy), 1), MOST_STRETCH) : 1;
    *p = (page_projections){
        .result = {.problem = r->problem, .calls = r->calls, .seconds = r->seconds, .verdict = r->verdict}};
    pel_result *flat = &p->result;
    memcpy(flat->advice, r->advice, sizeof r->advice);
    memcpy(flat->notes, r->notes, sizeof r->notes);
    if (project(&p->before, (source){content->before, r->problem.crop}, stretch, err) ||
        project(&flat->image, (source){&r->image}, stretch, err) ||
        project(&flat->upper, (source){&r->upper, .less = &r->lower}, stretch, err) ||
        project(&flat->lower, (source){&r->lower, .less = &r->lower}, stretch, err) ||
        project(&flat->residual, (source){&r->residual, .mean = true}, stretch, err) ||
        project(&flat->kernel, (source){&r->kernel}, stretch, err))
        return err->status;

    /* Gathered light is many times brighter, so the two cannot share a scale. */
    const extent shown = extent_of(&flat->image);
    stretch_to(&flat->image, shown);
    stretch_to(&p->before, shown);
    flat->problem.black = shown.low;
    flat->problem.white = shown.high;
    flat->problem.crop = (pel_rect){0};
    return PEL_OK;
}

void page_projections_free(page_projections *p)
{
    pel_image_free(&p->before);
    pel_result_free(&p->result);
}
