#include "evaluate/images.h"

#include "files/writer.h"
#include "formats/codecs.h"

#include <vips/vips.h>

static size_t value_count(const pel_image *image)
{
    return image->height * image->width * image->channels;
}

static VipsImage *wrap(const pel_image *image)
{
    return vips_image_new_from_memory(image->data, value_count(image) * sizeof(float), (int)image->width,
                                      (int)image->height, (int)image->channels, VIPS_FORMAT_FLOAT);
}

static bool resample_centre(const pel_image *square, const pel_image *image)
{
    const int width = (int)image->width, height = (int)image->height, part = MIN(width, height);
    cli_codec_start();
    VipsImage *steps[4] = {wrap(image), [3] = wrap(square)};
    const bool failed =
        !steps[0] || !steps[3] ||
        vips_crop(steps[0], &steps[1], (width - part) / 2, (height - part) / 2, part, part, NULL) ||
        vips_resize(steps[1], &steps[2], (double)square->width / part, "kernel", VIPS_KERNEL_CUBIC, "gap", 0.,
                    NULL) ||
        vips_image_write(steps[2], steps[3]);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        g_clear_object(&steps[i]);
    return !failed;
}

pel_status cli_square_image(pel_image *image, size_t side, pel_error *err)
{
    if (image->width == side && image->height == side)
        return PEL_OK;
    pel_image square = {NULL, side, side, image->channels, image->depth, image->alpha};
    if (pel_image_allocate(&square, err) != PEL_OK)
        return err->status;
    if (!resample_centre(&square, image)) {
        pel_image_free(&square);
        return pel_fail(err, PEL_ERR_SHAPE, "cannot be resized: %s", vips_error_buffer());
    }
    for (size_t i = 0; image->depth != PEL_DEPTH_FLOAT && i < value_count(&square); i++)
        square.data[i] = CLAMP(roundf(square.data[i]), 0, (float)cli_full_scale(image->depth));
    pel_image_free(image);
    *image = square;
    return PEL_OK;
}

typedef struct keeper {
    json_t *row;
    const char *folder, *problem, *name;
    pel_error *err;
} keeper;

/* "a.png" keeps its name, and "a.jpg" becomes "a.jpg.png". No two sources get the same one. */
static char *file_for(const keeper *k, const char *part, const char *suffix)
{
    const bool plain = g_strcmp0(strchr(k->name, '.'), suffix) == 0;
    return g_strdup_printf("images/%s/%s/%s%s", k->problem, part, k->name, plain ? "" : suffix);
}

/* With `range`, the file's own full scale stands for that of the problem. A file that has a `key` in the row
 * other than "file" is shared between cases, and is left alone once it is there. */
static pel_status keep(const keeper *k, const char *key, const char *part, const pel_image *image,
                       pel_depth depth, const pel_problem *range)
{
    pel_image saved = *image;
    saved.depth = image->channels == 1 || image->channels == 3 ? depth : PEL_DEPTH_FLOAT;
    g_autofree char *file = file_for(k, part, saved.depth == PEL_DEPTH_FLOAT ? ".npy" : ".png");
    g_autofree char *path = g_build_filename(k->folder, file, NULL);
    json_object_set_new(k->row, key, cli_json_text(file));
    if (!g_str_equal(key, "file") && g_file_test(path, G_FILE_TEST_EXISTS))
        return PEL_OK;
    if (cli_make_folder_for(path, k->err) || pel_image_allocate(&saved, k->err))
        return k->err->status;
    const double black = range ? range->black : 0;
    const double gain = range ? cli_full_scale(saved.depth) / (range->white - black) : 1;
    for (size_t i = 0; i < value_count(image); i++)
        saved.data[i] = (float)((image->data[i] - black) * gain);
    const pel_status status = cli_image_write(path, &saved, NULL, k->err);
    pel_image_free(&saved);
    return status;
}

pel_status cli_keep_images(json_t *row, const char *folder, const cli_case *c, const char *name,
                           pel_depth depth, const pel_measurement *measurement, const pel_image *restored,
                           pel_error *err)
{
    const keeper k = {row, folder, c->problem, name, err};
    const pel_measurement *m = measurement;
    const bool failed =
        keep(&k, "truth_file", "truth", &m->truth, depth, &m->problem) ||
        keep(&k, "measurement_file", "measurement", &m->y, PEL_DEPTH_FLOAT, &m->problem) ||
        (m->kernel.data && keep(&k, "kernel_file", "kernel", &m->kernel, PEL_DEPTH_FLOAT, NULL)) ||
        keep(&k, "file", c->variant, restored, depth, &m->problem);
    return failed ? err->status : PEL_OK;
}
