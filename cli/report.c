#include "report.h"

#include "report_views.h"

/* report.html, which the build turns into bytes. Its @@ marks where the body goes. */
static const char template[] = {
#include "report.html.inc"
    '\0'};

/* Every argument is escaped, so a user's text stays text. */
static void G_GNUC_PRINTF(2, 3) add(GString *html, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(html, text);
}

static void add_verdict(GString *html, const cli_report *report)
{
    static const char *const headlines[] = {
        [PEL_VERDICT_OK] = "The result fits the measurement.",
        [PEL_VERDICT_KERNEL] = "The blur is probably wrong.",
        [PEL_VERDICT_NOISIER] = "The input is noisier than stated.",
        [PEL_VERDICT_CLEANER] = "The input is cleaner than stated.",
    };
    const pel_result *r = report->result;
    g_autofree char *name = g_filename_display_basename(report->input),
                    *advice = g_utf8_make_valid(r->advice, -1);
    add(html, "<title>%s, restored</title>\n<h1>%s</h1>\n", name, name);
    add(html, "<p class='facts'>%zu × %zu pixels · %zu call%s of the prior · %.2f s", r->image.width,
        r->image.height, r->calls, r->calls == 1 ? "" : "s", r->seconds);
    if (report->before->metadata.pages > 1)
        add(html, " · page 1 of %zu", report->before->metadata.pages);
    add(html, "</p>\n<p id='verdict' class='%s'><strong>%s</strong> %s</p>\n", pel_verdict_name(r->verdict),
        (size_t)r->verdict < G_N_ELEMENTS(headlines) ? headlines[r->verdict] : "", advice);
}

static pel_status add_picture(GString *html, double *limit, const cli_report *report, const cli_view *view,
                              cli_layer layer, pel_error *err)
{
    static const char *const names[] = {"before", "after", "error map", "residual", "kernel"};
    add(html, "<div class='layer %s'><img alt='%s' draggable='false' src='", names[layer], names[layer]);
    const pel_status status = cli_append_layer(html, limit, report, view, layer, err);
    add(html, "'></div>");
    return status;
}

static void open_frame(GString *html, const cli_view *view)
{
    add(html, "<div class='frame' style='--w:%zu;--h:%zu'>", view->area.width, view->area.height);
}

static pel_status add_comparison(GString *html, const cli_report *report, const cli_view *view,
                                 pel_error *err)
{
    add(html, "<figure class='comparison'>");
    open_frame(html, view);
    if (add_picture(html, NULL, report, view, CLI_AFTER, err) ||
        add_picture(html, NULL, report, view, CLI_BEFORE, err))
        return err->status;
    add(html, "<div class='divider'></div></div>\n<figcaption><span>Before</span>"
              "<input type='range' class='slider' min='0' max='100' step='0.1' value='50' "
              "aria-label='Before and after'><span>After</span></figcaption></figure>\n");
    return PEL_OK;
}

static pel_status add_map(GString *html, const cli_report *report, const cli_view *view, cli_layer layer,
                          pel_error *err)
{
    double limit = 0;
    add(html, "<figure><h2>%s</h2>",
        layer == CLI_ERROR_MAP ? "What was guessed" : "What is left unexplained");
    open_frame(html, view);
    if (add_picture(html, &limit, report, view, layer, err))
        return err->status;
    add(html, "</div>\n<div class='scale' style='background:");
    cli_append_scale(html, layer);
    if (layer == CLI_ERROR_MAP)
        add(html,
            "'></div><div class='ticks'><span>0</span><span>±%.3g</span><span>±%.3g</span></div>\n"
            "<figcaption>The error map: half the width of the bounds that hold %g%% of the true values. "
            "Where it "
            "is bright, the detail comes more from the prior than from the measurement.",
            limit / 2, limit, 100 * report->level);
    else
        add(html,
            "'></div><div class='ticks'><span>−%.3g</span><span>0</span><span>+%.3g</span></div>\n"
            "<figcaption>The residual: the input, less what the result would have measured as. It should "
            "look like "
            "plain noise. Edges or shapes in it mean that the blur is not the stated one.",
            limit, limit);
    add(html,
        " In the file’s units, where %g is black and %g is white; averaged over the channels%s.</figcaption>"
        "</figure>\n",
        report->result->problem.black, report->result->problem.white,
        view->step > 1 ? " and over the pixels merged in this view" : "");
    return PEL_OK;
}

static pel_status add_view(GString *html, const cli_report *report, const cli_view *view, bool first,
                           pel_error *err)
{
    add(html, "<section class='view' %s>\n", first ? "" : "hidden");
    if (add_comparison(html, report, view, err))
        return err->status;
    add(html, "<div class='pair'>");
    if (!report->result->upper.data)
        add(html,
            "<figure><h2>What was guessed</h2><p>There is no error map: the error bars have not been "
            "calibrated for this prior and these settings. <code>pellucid calibrate</code> fits them on a "
            "folder of clean examples, for <code>--calibration</code>.</p></figure>");
    else if (add_map(html, report, view, CLI_ERROR_MAP, err))
        return err->status;
    if (report->result->residual.data && add_map(html, report, view, CLI_RESIDUAL_MAP, err))
        return err->status;
    add(html, "</div></section>\n");
    return PEL_OK;
}

static pel_status add_views(GString *html, const cli_report *report, pel_error *err)
{
    cli_view views[CLI_MAX_VIEWS];
    const size_t count = cli_choose_views(views, report);
    add(html, "<nav><span id='views'>");
    if (count > 1)
        add(html, "<button aria-pressed='true'>Whole, reduced %zu times</button>", views[0].step);
    for (size_t i = 1; i < count; i++)
        add(html, "<button>Full detail at %zu, %zu</button>", views[i].area.x, views[i].area.y);
    add(html,
        "</span><label>Zoom <input type='range' id='zoom' min='0' max='5' step='0.05' value='0'></label>"
        "<small>Double-click to zoom, drag to move.</small></nav>\n");
    for (size_t i = 0; i < count; i++)
        if (add_view(html, report, &views[i], i == 0, err))
            return err->status;
    return PEL_OK;
}

static pel_status add_kernel(GString *html, const cli_report *report, pel_error *err)
{
    const pel_image *kernel = &report->result->kernel;
    if (!kernel->data)
        return PEL_OK;
    add(html, "<figure id='kernel'><h2>The blur</h2>");
    if (add_picture(html, &(double){0}, report, &(cli_view){{0, 0, kernel->width, kernel->height}, 1},
                    CLI_KERNEL_MAP, err))
        return err->status;
    add(html, "<figcaption>The kernel as it was used, %zu × %zu pixels.</figcaption></figure>\n",
        kernel->width, kernel->height);
    return PEL_OK;
}

static void add_notes(GString *html, const cli_report *report)
{
    g_autofree char *notes = g_utf8_make_valid(report->result->notes, -1);
    g_auto(GStrv) lines = g_strsplit(notes, "\n", -1);
    add(html, "<div><h2>What was assumed</h2><ul>\n");
    for (char **line = lines; *line; line++)
        if (**line)
            add(html, "<li>%s</li>\n", *line);
    if (report->result->upper.data)
        add(html, "<li>The error map trusts the stated blur, and that the image is like those used for "
                  "calibrating.</li>");
    add(html, "</ul></div>");
}

static pel_status add_body(GString *html, const cli_report *report, pel_error *err)
{
    add_verdict(html, report);
    if (add_views(html, report, err))
        return err->status;
    add(html, "<div class='pair'>");
    add_notes(html, report);
    if (add_kernel(html, report, err))
        return err->status;
    g_autofree char *command = g_utf8_make_valid(report->command, -1);
    add(html, "</div>\n<h2>To repeat this</h2><pre id='command'>%s</pre>\n<footer>Pellucid %s</footer>\n",
        command, pel_version());
    return PEL_OK;
}

pel_status cli_report_write(cli_output *output, const cli_report *report, pel_error *err)
{
    const char *mark = strstr(template, "@@");
    g_autoptr(GString) html = g_string_new_len(template, mark - template);
    if (add_body(html, report, err))
        return err->status;
    g_string_append(html, mark + 2);
    return cli_output_write(output, html->str, html->len, err);
}
