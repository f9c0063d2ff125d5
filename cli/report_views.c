#include "report_views.h"

#include "formats/codecs.h"

#include <stdlib.h>

enum {
    WHOLE_PIXELS = 1400 * 1000, /* The most in the view of the whole, */
    WHOLE_SIDE = 8192,          /* and along one side of it. */
    DETAIL_SIDE = 448,
    LOSSLESS_PIXELS = 160 * 1000, /* Larger pictures are JPEG. */
    STOPS = 5,
};

/* Evenly spaced colours whose lightness follows the value, so that they read in grey too. */
static const uint8_t scales[][STOPS][3] = {
    [CLI_ERROR_MAP] = {{8, 8, 24}, {80, 24, 112}, {184, 56, 88}, {246, 140, 24}, {252, 250, 176}},
    [CLI_RESIDUAL_MAP] = {{24, 72, 150}, {128, 170, 214}, {246, 246, 246}, {232, 146, 116}, {160, 24, 40}},
    [CLI_KERNEL_MAP] = {{0, 0, 0}, {64, 64, 64}, {128, 128, 128}, {191, 191, 191}, {255, 255, 255}},
};

void cli_append_scale(GString *html, cli_layer layer)
{
    g_string_append(html, "linear-gradient(to right");
    for (size_t i = 0; i < STOPS; i++)
        g_string_append_printf(html, ",#%02x%02x%02x", scales[layer][i][0], scales[layer][i][1],
                               scales[layer][i][2]);
    g_string_append_c(html, ')');
}

/* An image laid over the result, which may be `scale` times finer and begin at (x, y) of it. */
typedef struct source {
    const pel_image *image;
    size_t x, y, scale;
} source;

static source source_of(const cli_report *report, cli_layer layer)
{
    const pel_result *r = report->result;
    const pel_rect crop = r->problem.crop;
    const size_t scale = MAX(r->problem.scale, 1);
    if (layer == CLI_BEFORE)
        return (source){&report->before->image, crop.width ? crop.x : 0, crop.width ? crop.y : 0, scale};
    if (layer == CLI_RESIDUAL_MAP)
        return (source){&r->residual, 0, 0, scale};
    return (source){layer == CLI_KERNEL_MAP  ? &r->kernel
                    : layer == CLI_ERROR_MAP ? &r->upper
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
static void add_means(pel_image *shown, const source *s, const cli_view *view, float weight)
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
static double change_in(const cli_report *report, pel_rect area)
{
    const source before = source_of(report, CLI_BEFORE), after = source_of(report, CLI_AFTER);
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

size_t cli_choose_views(cli_view views[CLI_MAX_VIEWS], const cli_report *report)
{
    const size_t width = report->result->image.width, height = report->result->image.height;
    const double reduction =
        fmax(sqrt((double)(width * height) / WHOLE_PIXELS), (double)MAX(width, height) / WHOLE_SIDE);
    views[0] = (cli_view){{0, 0, width, height}, (size_t)ceil(reduction)};
    if (views[0].step == 1)
        return 1;

    /* The details are the tiles that changed most, in that order. */
    size_t count = 1;
    double changes[CLI_MAX_VIEWS] = {INFINITY};
    for (pel_rect tile = {0, 0, MIN(width, DETAIL_SIDE), MIN(height, DETAIL_SIDE)};
         tile.y + tile.height <= height; tile.y += tile.height) {
        for (tile.x = 0; tile.x + tile.width <= width; tile.x += tile.width) {
            const double change = change_in(report, tile);
            if (count == CLI_MAX_VIEWS && change <= changes[count - 1])
                continue;
            count = MIN(count + 1, CLI_MAX_VIEWS);
            size_t i = count - 1;
            for (; changes[i - 1] < change; i--) {
                changes[i] = changes[i - 1];
                views[i] = views[i - 1];
            }
            changes[i] = change;
            views[i] = (cli_view){tile, 1};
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

/* The magnitude that the given share of the pixels does not exceed. */
static double quantile_of(const pel_image *shown, double share)
{
    const size_t pixels = shown->height * shown->width, stride = share < 1 ? pixels / 20011 + 1 : 1;
    const size_t count = (pixels + stride - 1) / stride;
    g_autofree float *magnitudes = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        magnitudes[i] = fabsf(grey_of(shown->data + 3 * i * stride));
    qsort(magnitudes, count, sizeof(float), compare_floats);
    return magnitudes[(size_t)(share * (double)(count - 1))];
}

/* Replaces the values by their colours, and returns the one at the end of the scale. */
static double paint_map(pel_image *shown, cli_layer layer)
{
    double limit = quantile_of(shown, layer == CLI_KERNEL_MAP ? 1 : 0.995);
    if (limit == 0)
        limit = quantile_of(shown, 1);
    for (float *rgb = shown->data; rgb < shown->data + 3 * shown->height * shown->width; rgb += 3) {
        const double ratio = limit > 0 ? grey_of(rgb) / limit : 0;
        const double place =
            (STOPS - 1) * fmin(fmax(layer == CLI_RESIDUAL_MAP ? (ratio + 1) / 2 : ratio, 0), 1);
        const size_t i = MIN((size_t)place, STOPS - 2);
        for (size_t c = 0; c < 3; c++)
            rgb[c] = (float)(scales[layer][i][c] +
                             (place - (double)i) * (scales[layer][i + 1][c] - scales[layer][i][c]));
    }
    return limit;
}

static pel_status append_url(GString *html, const pel_image *shown, cli_mapping mapping, GBytes *profile,
                             const char *lossy_codec, pel_error *err)
{
    const bool lossless = shown->height * shown->width <= LOSSLESS_PIXELS;
    cli_raster raster;
    g_autoptr(GBytes) file = NULL;
    const bool failed =
        cli_pack(&raster, shown, CLI_U8, mapping, err) ||
        cli_codec_encode(&file, &raster, lossless ? ".png[compression=2,filter=paeth]" : lossy_codec,
                         &(cli_metadata){.profile = profile}, NULL, err);
    g_free(raster.bytes);
    if (failed)
        return err->status;
    g_autofree char *text = g_base64_encode(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    g_string_append_printf(html, "data:image/%s;base64,%s", lossless ? "png" : "jpeg", text);
    return PEL_OK;
}

pel_status cli_append_layer(GString *html, double *limit, const cli_report *report, const cli_view *view,
                            cli_layer layer, pel_error *err)
{
    const pel_result *r = report->result;
    pel_image shown = {.height = (view->area.height + view->step - 1) / view->step,
                       .width = (view->area.width + view->step - 1) / view->step,
                       .channels = 3};
    if (pel_image_allocate(&shown, err))
        return err->status;
    memset(shown.data, 0, 3 * shown.height * shown.width * sizeof(float));
    const source s = source_of(report, layer);
    add_means(&shown, &s, view, layer == CLI_ERROR_MAP ? 0.5f : 1);
    if (layer == CLI_ERROR_MAP) /* (upper - lower) / 2 */
        add_means(&shown, &(source){&r->lower, 0, 0, 1}, view, -0.5f);

    pel_status status;
    if (layer == CLI_BEFORE || layer == CLI_AFTER) {
        const double gain = UINT8_MAX / (r->problem.white - r->problem.black);
        GBytes *profile = r->image.channels - r->image.alpha == 3 ? report->before->metadata.profile : NULL;
        status = append_url(html, &shown, (cli_mapping){gain, -gain * r->problem.black, 0}, profile,
                            view->step > 1 ? ".jpg[Q=85]" : ".jpg[Q=92]", err);
    } else {
        *limit = paint_map(&shown, layer);
        status = append_url(html, &shown, (cli_mapping){.gain = 1}, NULL, ".jpg[Q=55]", err);
    }
    pel_image_free(&shown);
    return status;
}
