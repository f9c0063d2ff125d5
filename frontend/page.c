#include "page.h"

#include "page_views.h"
#include "page_volume.h"

#include <stdlib.h>
#include <string.h>

/* page.html, which the build turns into bytes. Its @@ marks where the body goes. */
static const char template[] = {
#include "page.html.inc"
    '\0'};

/* All that is not written in this file goes through here, so that a user's text stays text. */
static void add_text(FILE *html, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&'\"", text[i]))
            fprintf(html, "&#%d;", text[i]);
        else
            fputc(text[i], html);
    }
}

static void add_between(FILE *html, const char *opening, const char *text, const char *closing)
{
    fputs(opening, html);
    add_text(html, text, strlen(text));
    fputs(closing, html);
}

static void add_verdict(FILE *html, const page_content *content)
{
    static const char *const headlines[] = {
        [PEL_VERDICT_OK] = "The result fits the measurement.",
        [PEL_VERDICT_KERNEL] = "The blur is probably wrong.",
        [PEL_VERDICT_NOISIER] = "The input is noisier than stated.",
        [PEL_VERDICT_CLEANER] = "The input is cleaner than stated.",
        [PEL_VERDICT_DOUBTFUL] = "The result is doubtful.",
        [PEL_VERDICT_UNCHECKED] = "The result could not be fully checked.",
    };
    const pel_result *r = content->result;
    add_between(html, "<title>", content->title, ", restored</title>\n");
    add_between(html, "<h1>", content->title, "</h1>\n");
    const pel_image *volume = content->volume ? &content->volume->image : NULL;
    if (volume)
        fprintf(html, "<p class='facts'>%zu × %zu × %zu voxels", volume->width, volume->height,
                volume->slices);
    else
        fprintf(html, "<p class='facts'>%zu × %zu pixels", r->image.width, r->image.height);
    fprintf(html, " · %zu call%s of the prior · %.2f s", r->calls, r->calls == 1 ? "" : "s", r->seconds);
    if (content->stack > 1)
        fprintf(html, " · %s 1 of %zu", volume ? "volume" : "page", content->stack);
    fprintf(html, "</p>\n<p id='verdict' class='%s'><strong>%s</strong>", pel_verdict_name(r->verdict),
            (size_t)r->verdict < sizeof headlines / sizeof *headlines ? headlines[r->verdict] : "");
    add_between(html, " ", r->advice, "</p>\n");
    if (volume)
        fprintf(html,
                "<p id='projections'>Each picture has three projections: along z, along x to its right, and "
                "along y below. They show the maximum, or of the residual the mean. Before and after are "
                "each scaled to their own brightest value.</p>\n");
}

static pel_status add_picture(FILE *html, double *limit, const page_content *content, const page_view *view,
                              page_layer layer, pel_error *err)
{
    static const char *const names[] = {"before", "after", "error map", "residual", "kernel", "blur map"};
    fprintf(html, "<div class='layer %s'><img alt='%s' draggable='false' src='", names[layer], names[layer]);
    const pel_status status = page_add_layer(html, limit, content, view, layer, err);
    fprintf(html, "'></div>");
    return status;
}

static void open_frame(FILE *html, const page_view *view)
{
    fprintf(html, "<div class='frame' style='--w:%zu;--h:%zu'>", view->area.width, view->area.height);
}

static pel_status add_comparison(FILE *html, const page_content *content, const page_view *view,
                                 pel_error *err)
{
    fprintf(html, "<figure %s>", content->before ? "class='comparison'" : "");
    open_frame(html, view);
    if (add_picture(html, NULL, content, view, PAGE_AFTER, err))
        return err->status;
    if (!content->before) {
        fprintf(html, "</div></figure>\n");
        return PEL_OK;
    }
    if (add_picture(html, NULL, content, view, PAGE_BEFORE, err))
        return err->status;
    fprintf(html, "<div class='divider'></div></div>\n<figcaption><span>Before</span>"
                  "<input type='range' class='slider' min='0' max='100' step='0.1' value='50' "
                  "aria-label='Before and after'><span>After</span></figcaption></figure>\n");
    return PEL_OK;
}

static pel_status add_map(FILE *html, const page_content *content, const page_view *view, page_layer layer,
                          pel_error *err)
{
    double limit = 0;
    fprintf(html, "<figure><h2>%s</h2>",
            layer == PAGE_ERROR_MAP ? "What was guessed" : "What is left unexplained");
    open_frame(html, view);
    if (add_picture(html, &limit, content, view, layer, err))
        return err->status;
    fprintf(html, "</div>\n<div class='scale' style='background:");
    page_add_scale(html, layer);
    if (layer == PAGE_ERROR_MAP)
        fprintf(html,
                "'></div><div class='ticks'><span>0</span><span>±%.3g</span><span>±%.3g</span></div>\n"
                "<figcaption>The error map: half the width of the bounds that hold %g%% of the true values. "
                "Where it is bright, the detail comes more from the prior than from the measurement.",
                limit / 2, limit, 100 * content->level);
    else
        fprintf(html,
                "'></div><div class='ticks'><span>−%.3g</span><span>0</span><span>+%.3g</span></div>\n"
                "<figcaption>The residual: the input, less what the result would have measured as. It should "
                "look like plain noise. Edges or shapes in it mean that the blur is not the stated one.",
                limit, limit);
    fprintf(
        html,
        " In the file’s units, where %g is black and %g is white; averaged over the channels%s.</figcaption>"
        "</figure>\n",
        content->result->problem.black, content->result->problem.white,
        view->step > 1 ? " and over the pixels merged in this view" : "");
    return PEL_OK;
}

static pel_status add_blur_map(FILE *html, const page_content *content, const page_view *view, pel_error *err)
{
    double limit = 0;
    fprintf(html, "<figure><h2>Where the blur was removed</h2>");
    open_frame(html, view);
    if (add_picture(html, &limit, content, view, PAGE_BLUR_MAP, err))
        return err->status;
    fprintf(html, "</div>\n<div class='scale' style='background:");
    page_add_scale(html, PAGE_BLUR_MAP);
    fprintf(html,
            "'></div><div class='ticks'><span>0</span><span>%.2g</span><span>%.2g</span></div>\n"
            "<figcaption>The blur map: the radius, in pixels, of a disk as wide as the blur at each place. "
            "Where it is 0, nothing was sharpened.</figcaption></figure>\n",
            limit / 2, limit);
    return PEL_OK;
}

static pel_status add_view(FILE *html, const page_content *content, const page_view *view, bool first,
                           pel_error *err)
{
    fprintf(html, "<section class='view' %s>\n", first ? "" : "hidden");
    if (add_comparison(html, content, view, err))
        return err->status;
    fprintf(html, "<div class='pair'>");
    if (!content->result->upper.data)
        fprintf(
            html,
            "<figure><h2>What was guessed</h2><p>There is no error map: the error bars have not been "
            "calibrated for this prior and these settings. Pellucid’s <code>calibrate</code> fits them on "
            "clean examples.</p></figure>");
    else if (add_map(html, content, view, PAGE_ERROR_MAP, err))
        return err->status;
    if (content->before && add_map(html, content, view, PAGE_RESIDUAL_MAP, err))
        return err->status;
    if (content->result->blur_map.data && add_blur_map(html, content, view, err))
        return err->status;
    fprintf(html, "</div></section>\n");
    return PEL_OK;
}

static pel_status add_views(FILE *html, const page_content *content, pel_error *err)
{
    page_view views[PAGE_MAX_VIEWS];
    const size_t count = page_choose_views(views, content);
    fprintf(html, "<nav><span id='views'>");
    if (count > 1)
        fprintf(html, "<button aria-pressed='true'>Whole, reduced %zu times</button>", views[0].step);
    for (size_t i = 1; i < count; i++)
        fprintf(html, "<button>Full detail at %zu, %zu</button>", views[i].area.x, views[i].area.y);
    fprintf(html,
            "</span><label>Zoom <input type='range' id='zoom' min='0' max='5' step='0.05' value='0'></label>"
            "<small>Double-click to zoom, drag to move.</small></nav>\n");
    for (size_t i = 0; i < count; i++)
        if (add_view(html, content, &views[i], i == 0, err))
            return err->status;
    return PEL_OK;
}

static pel_status add_kernel(FILE *html, const page_content *content, pel_error *err)
{
    const pel_image *kernel = &content->result->kernel;
    if (!kernel->data)
        return PEL_OK;
    fprintf(html, "<figure id='kernel'><h2>The blur</h2>");
    if (add_picture(html, &(double){0}, content, &(page_view){{0, 0, kernel->width, kernel->height}, 1},
                    PAGE_KERNEL_MAP, err))
        return err->status;
    const pel_grid grid = content->result->problem.blur_grid;
    if (content->volume)
        fprintf(html, "<figcaption>The PSF as it was used, %zu × %zu × %zu voxels.</figcaption></figure>\n",
                content->volume->kernel.width, content->volume->kernel.height,
                content->volume->kernel.slices);
    else if (grid.columns)
        fprintf(html, "<figcaption>The %zu × %zu kernels as they were used.</figcaption></figure>\n",
                grid.columns, grid.rows);
    else
        fprintf(html, "<figcaption>The kernel as it was used, %zu × %zu pixels.</figcaption></figure>\n",
                kernel->width, kernel->height);
    return PEL_OK;
}

static void add_notes(FILE *html, const page_content *content)
{
    fprintf(html, "<div><h2>What was assumed</h2><ul>\n");
    for (const char *line = content->result->notes; *line; line += strspn(line, "\n")) {
        const size_t length = strcspn(line, "\n");
        fprintf(html, "<li>");
        add_text(html, line, length);
        fprintf(html, "</li>\n");
        line += length;
    }
    if (content->result->upper.data)
        fprintf(html, "<li>The error map trusts the stated blur, and that the image is like those used for "
                      "calibrating.</li>");
    fprintf(html, "</ul></div>");
}

static pel_status add_body(FILE *html, const page_content *content, pel_error *err)
{
    add_verdict(html, content);
    if (add_views(html, content, err))
        return err->status;
    fprintf(html, "<div class='pair'>");
    add_notes(html, content);
    if (add_kernel(html, content, err))
        return err->status;
    add_between(html, "</div>\n<h2>To repeat this</h2><pre id='command'>", content->command, "</pre>\n");
    fprintf(html, "<footer>Pellucid %s</footer>\n", pel_version());
    return PEL_OK;
}

static pel_status add_body_of_volume(FILE *html, const page_content *content, pel_error *err)
{
    page_projections projections;
    page_content flat = *content;
    flat.before = &projections.before;
    flat.result = &projections.result;
    flat.volume = content->result;
    const bool failed = page_project(&projections, content, err) || add_body(html, &flat, err);
    page_projections_free(&projections);
    return failed ? err->status : PEL_OK;
}

pel_status page_make(char **html, const page_content *content, pel_error *err)
{
    *html = NULL;
    size_t size;
    FILE *stream = open_memstream(html, &size);
    if (!stream)
        return pel_fail(err, PEL_ERR_MEMORY, "there is no memory for the report");
    const char *mark = strstr(template, "@@");
    fwrite(template, 1, (size_t)(mark - template), stream);
    pel_status status =
        (content->result->image.slices > 1 ? add_body_of_volume : add_body)(stream, content, err);
    fputs(mark + 2, stream);
    const bool cut_short = ferror(stream);
    if ((fclose(stream) || cut_short || !*html) && status == PEL_OK)
        status = pel_fail(err, PEL_ERR_MEMORY, "there is no memory for the report");
    if (status != PEL_OK) {
        free(*html);
        *html = NULL;
    }
    return status;
}

pel_status page_restore(pel_result *result, const pel_image *y, const pel_prior *prior,
                        const pel_options *options, pel_error *err)
{
    pel_options wanted = *options;
    wanted.extras.residual = wanted.extras.bounds = true;
    const pel_status status = pel_restore(result, y, prior, &wanted, err);
    if (status != PEL_ERR_UNSUPPORTED || options->extras.bounds || options->extras.calibration)
        return status;
    wanted.extras.bounds = false; /* The page can do without, and will say so. */
    return pel_restore(result, y, prior, &wanted, err);
}
