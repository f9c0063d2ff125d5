#include "page_views.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WHOLE_PIXELS = 1400 * 1000, /* The most in the view of the whole, */
    WHOLE_SIDE = 8192,          /* and along one side of it. */
    DETAIL_SIDE = 448,
    LOSSLESS_PIXELS = 160 * 1000, /* Larger pictures may be JPEG. */
    STOPS = 5,
};

/* Evenly spaced colours whose lightness follows the value, so that they read in grey too. */
static const uint8_t scales[][STOPS][3] = {
    [PAGE_ERROR_MAP] = {{8, 8, 24}, {80, 24, 112}, {184, 56, 88}, {246, 140, 24}, {252, 250, 176}},
    [PAGE_RESIDUAL_MAP] = {{24, 72, 150}, {128, 170, 214}, {246, 246, 246}, {232, 146, 116}, {160, 24, 40}},
    [PAGE_KERNEL_MAP] = {{0, 0, 0}, {64, 64, 64}, {128, 128, 128}, {191, 191, 191}, {255, 255, 255}},
    [PAGE_BLUR_MAP] = {{10, 14, 40}, {36, 84, 140}, {36, 150, 140}, {130, 204, 90}, {250, 240, 120}},
};

void page_add_scale(FILE *html, page_layer layer)
{
    fputs("linear-gradient(to right", html);
    for (size_t i = 0; i < STOPS; i++)
        fprintf(html, ",#%02x%02x%02x", scales[layer][i][0], scales[layer][i][1], scales[layer][i][2]);
    fputc(')', html);
}

/* An image laid over the result, which may be `scale` times finer and begin at (x, y) of it. */
typedef struct source {
    const pel_image *image;
    size_t x, y, scale;
} source;

static source source_of(const page_content *content, page_layer layer)
{
    const pel_result *r = content->result;
    const pel_rect crop = r->problem.crop;
    const size_t scale = MAX(r->problem.scale, 1);
    if (layer == PAGE_BEFORE)
        return (source){content->before, crop.width ? crop.x : 0, crop.width ? crop.y : 0, scale};
    if (layer == PAGE_BLUR_MAP)
        return (source){&r->blur_map, 0, 0, 1};
    if (layer == PAGE_RESIDUAL_MAP)
        return (source){&r->residual, 0, 0, scale};
    return (source){layer == PAGE_KERNEL_MAP  ? &r->kernel
                    : layer == PAGE_ERROR_MAP ? &r->upper
                                              : &r->image,
                    0, 0, 1};
}

/* Adds a pixel's three colours to `rgb`. Channels that are not RGB make one grey; a missing value
 * is black. */
static void add_pixel(float rgb[3], const source *s, size_t x, size_t y, float weight)
{
    const pel_image *image = s->image;
    const size_t row = MIN(s->y + y / s->scale, image->height - 1),
                 column = MIN(s->x + x / s->scale, image->width - 1);
    const float *pixel = image->data + (row * image->width + column) * image->channels;
    const size_t colours = image->channels - image->alpha;
    for (size_t c = 0; c < colours; c++) {
        const float value = isfinite(pixel[c]) ? weight * pixel[c] : 0;
        for (size_t k = 0; k < 3; k++)
            rgb[k] += colours != 3 ? value / (float)colours : k == c ? value : 0;
    }
}

/* Adds `weight` times the source's mean over each pixel of the view. */
static void add_means(pel_image *shown, const source *s, const page_view *view, float weight)
{
    const size_t step = view->step;
    for (size_t y = 0; y < view->area.height; y++) {
        const size_t rows = MIN(step, view->area.height - y / step * step);
        for (size_t x = 0; x < view->area.width; x++) {
            const size_t columns = MIN(step, view->area.width - x / step * step);
            add_pixel(shown->data + 3 * (y / step * shown->width + x / step), s, view->area.x + x,
                      view->area.y + y, weight / (float)(rows * columns));
        }
    }
}

/* How much restoring changed an area, from a sample of its pixels. */
static double change_in(const page_content *content, pel_rect area)
{
    const source before = source_of(content, PAGE_BEFORE), after = source_of(content, PAGE_AFTER);
    double sum = 0;
    for (size_t y = area.y; y < area.y + area.height; y += 7) {
        for (size_t x = area.x; x < area.x + area.width; x += 7) {
            float difference[3] = {0};
            add_pixel(difference, &after, x, y, 1);
            add_pixel(difference, &before, x, y, -1);
            sum += fabsf(difference[0] + difference[1] + difference[2]);
        }
    }
    return sum;
}

size_t page_choose_views(page_view views[PAGE_MAX_VIEWS], const page_content *content)
{
    const size_t width = content->result->image.width, height = content->result->image.height;
    const double reduction =
        fmax(sqrt((double)(width * height) / WHOLE_PIXELS), (double)MAX(width, height) / WHOLE_SIDE);
    views[0] = (page_view){{0, 0, width, height}, (size_t)ceil(reduction)};
    if (views[0].step == 1 || !content->before)
        return 1;

    /* The details are the tiles that changed most, in that order. */
    size_t count = 1;
    double changes[PAGE_MAX_VIEWS] = {INFINITY};
    for (pel_rect tile = {0, 0, MIN(width, DETAIL_SIDE), MIN(height, DETAIL_SIDE)};
         tile.y + tile.height <= height; tile.y += tile.height) {
        for (tile.x = 0; tile.x + tile.width <= width; tile.x += tile.width) {
            const double change = change_in(content, tile);
            if (count == PAGE_MAX_VIEWS && change <= changes[count - 1])
                continue;
            count = MIN(count + 1, PAGE_MAX_VIEWS);
            size_t i = count - 1;
            for (; changes[i - 1] < change; i--) {
                changes[i] = changes[i - 1];
                views[i] = views[i - 1];
            }
            changes[i] = change;
            views[i] = (page_view){tile, 1};
        }
    }
    return count;
}

static float grey_of(const float rgb[3])
{
    return (rgb[0] + rgb[1] + rgb[2]) / 3;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The magnitude that the given share of a sample of the pixels does not exceed. */
static double quantile_of(const pel_image *shown, double share)
{
    enum { SAMPLE = 20011 };
    const size_t pixels = shown->height * shown->width, stride = pixels / SAMPLE + 1;
    const size_t count = (pixels + stride - 1) / stride;
    float magnitudes[SAMPLE];
    for (size_t i = 0; i < count; i++)
        magnitudes[i] = fabsf(grey_of(shown->data + 3 * i * stride));
    qsort(magnitudes, count, sizeof(float), compare_floats);
    return magnitudes[(size_t)(share * (double)(count - 1))];
}

static double largest_of(const pel_image *shown)
{
    float largest = 0;
    for (size_t i = 0; i < shown->height * shown->width; i++)
        largest = fmaxf(largest, fabsf(grey_of(shown->data + 3 * i)));
    return largest;
}

/* Replaces the values by their colours, and returns the one at the end of the scale. */
static double paint_map(pel_image *shown, page_layer layer)
{
    double limit = layer == PAGE_KERNEL_MAP ? 0 : quantile_of(shown, 0.995);
    if (limit == 0)
        limit = largest_of(shown);
    for (float *rgb = shown->data; rgb < shown->data + 3 * shown->height * shown->width; rgb += 3) {
        const double ratio = limit > 0 ? grey_of(rgb) / limit : 0;
        const double place =
            (STOPS - 1) * fmin(fmax(layer == PAGE_RESIDUAL_MAP ? (ratio + 1) / 2 : ratio, 0), 1);
        const size_t i = MIN((size_t)place, STOPS - 2);
        for (size_t c = 0; c < 3; c++)
            rgb[c] = (float)(scales[layer][i][c] +
                             (place - (double)i) * (scales[layer][i + 1][c] - scales[layer][i][c]));
    }
    return limit;
}

static void to_levels(pel_image *shown, const pel_problem *problem)
{
    const double gain = UINT8_MAX / (problem->white - problem->black);
    for (size_t i = 0; i < 3 * shown->height * shown->width; i++)
        shown->data[i] = (float)(gain * (shown->data[i] - problem->black));
}

pel_status page_add_layer(FILE *html, double *limit, const page_content *content, const page_view *view,
                          page_layer layer, pel_error *err)
{
    const pel_result *r = content->result;
    pel_image shown = {.height = (view->area.height + view->step - 1) / view->step,
                       .width = (view->area.width + view->step - 1) / view->step,
                       .channels = 3};
    if (pel_image_allocate(&shown, err))
        return err->status;
    memset(shown.data, 0, 3 * shown.height * shown.width * sizeof(float));
    const source s = source_of(content, layer);
    add_means(&shown, &s, view, layer == PAGE_ERROR_MAP ? 0.5f : 1);
    if (layer == PAGE_ERROR_MAP) /* (upper - lower) / 2 */
        add_means(&shown, &(source){&r->lower, 0, 0, 1}, view, -0.5f);

    page_picture picture = {shown, .quality = 55};
    if (layer == PAGE_BEFORE || layer == PAGE_AFTER) {
        to_levels(&shown, &r->problem);
        picture.quality = view->step > 1 ? 85 : 92;
        picture.of_input = r->image.channels - r->image.alpha == 3;
    } else {
        *limit = paint_map(&shown, layer);
    }
    if (shown.height * shown.width <= LOSSLESS_PIXELS)
        picture.quality = 0;
    const pel_status status = content->write_url(content->context, html, &picture, err);
    pel_image_free(&shown);
    return status;
}
