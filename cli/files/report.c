#include "files/report.h"

#include "formats/codecs.h"
#include "frontend/page.h"

static pel_status write_url(void *profile, FILE *html, const page_picture *picture, pel_error *err)
{
    g_autofree char *codec = picture->quality ? g_strdup_printf(".jpg[Q=%d]", picture->quality)
                                              : g_strdup(".png[compression=2,filter=paeth]");
    const cli_codec_extras extras = {.profile = picture->of_input ? profile : NULL};
    cli_raster raster;
    g_autoptr(GBytes) file = NULL;
    const bool failed = cli_pack(&raster, &picture->rgb, CLI_U8, (cli_mapping){.gain = 1}, err) ||
                        cli_codec_encode(&file, &raster, codec, &extras, err);
    g_free(raster.bytes);
    if (failed)
        return err->status;
    g_autofree char *text = g_base64_encode(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    fprintf(html, "data:image/%s;base64,%s", picture->quality ? "jpeg" : "png", text);
    return PEL_OK;
}

pel_status cli_report_write(cli_output *output, const cli_report *report, pel_error *err)
{
    g_autofree char *name = g_filename_display_basename(report->input), *html = NULL;
    const page_content content = {.title = name,
                                  .before = &report->before->image,
                                  .stack = report->before->metadata.pages,
                                  .result = report->result,
                                  .level = report->level,
                                  .command = report->command,
                                  .write_url = write_url,
                                  .context = report->before->metadata.profile};
    if (page_make(&html, &content, err))
        return err->status;
    g_autofree char *valid = g_utf8_make_valid(html, -1);
    return cli_output_write(output, valid, strlen(valid), err);
}
