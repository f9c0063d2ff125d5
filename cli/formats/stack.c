#include "formats/stack.h"

#include <jansson.h>
#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct unit {
    const char *names;
    double size;
} unit;

static double size_of(const char *name, const unit *units)
{
    g_autofree char *word = g_strdup_printf(" %s ", name);
    while (units->names && !strstr(units->names, word))
        units++;
    return units->size;
}

double cli_micrometres_in(const char *name)
{
    return size_of(name,
                   (const unit[]){{" um µm μm \\u00B5m \\u00b5m micron microns micrometer micrometre ", 1},
                                  {" Å \\u00C5 angstrom ", 1e-4},
                                  {" pm ", 1e-6},
                                  {" nm ", 1e-3},
                                  {" mm ", 1e3},
                                  {" cm ", 1e4},
                                  {" m meter ", 1e6},
                                  {" in inch inches ", 25400},
                                  {0}});
}

double cli_seconds_in(const char *name)
{
    return size_of(name, (const unit[]){{" s sec second seconds ", 1},
                                        {" ms msec ", 1e-3},
                                        {" µs us usec ", 1e-6},
                                        {" min minute minutes ", 60},
                                        {" h hr hour hours ", 3600},
                                        {0}});
}

void cli_stack_set_axes(cli_stack *stack, const char *order, double channels, double slices, double frames)
{
    const double count = channels * slices * frames;
    /* OME may hold several images. Those of one layout repeat it. */
    if (!(channels >= 1 && slices >= 1 && frames >= 1) || count > (double)stack->pages ||
        stack->pages % ((size_t)channels * (size_t)slices * (size_t)frames) || strlen(order) != 3 ||
        !strchr(order, 'C') || !strchr(order, 'Z') || !strchr(order, 'T'))
        return;
    stack->named_axes = true;
    for (size_t stride = 1; *order; order++) {
        cli_axis *axis = *order == 'C' ? &stack->channel : *order == 'Z' ? &stack->slice : &stack->frame;
        *axis = (cli_axis){(size_t)(*order == 'C' ? channels : *order == 'Z' ? slices : frames), stride};
        stride *= axis->size;
    }
}

/* ---- tifffile's dialect: {"shape": [2, 3, 64, 64], "axes": "TCYX"} ---- */

static double side_at(const json_t *description, size_t index)
{
    return json_number_value(json_array_get(json_object_get(description, "shape"), index));
}

/* The index of the height in the shape, or its length if the pages' sides are not in it. */
static size_t find_height(const json_t *description, const cli_stack *stack)
{
    const size_t length = json_array_size(json_object_get(description, "shape"));
    size_t at = 0;
    for (double pages = 1; at < length; pages *= side_at(description, at++))
        if (pages == (double)stack->pages && side_at(description, at) == (double)stack->height &&
            side_at(description, at + 1) == (double)stack->width)
            break;
    return at;
}

static void read_unnamed_axes(cli_stack *stack, const json_t *description, size_t count)
{
    for (size_t i = 0, stride = 1; i < MIN(count, G_N_ELEMENTS(stack->unnamed));
         stride *= stack->unnamed[i++].size)
        stack->unnamed[i] =
            (cli_axis){(size_t)CLAMP(side_at(description, count - 1 - i), 1, (double)stack->pages), stride};
}

static bool read_tifffile(cli_stack *stack, const char *text)
{
    g_autoptr(json_t) description = json_loads(text, 0, NULL);
    if (!json_is_array(json_object_get(description, "shape")))
        return false;
    const size_t height_at = find_height(description, stack);
    if (height_at < json_array_size(json_object_get(description, "shape")))
        read_unnamed_axes(stack, description, height_at);
    const char *axes = json_string_value(json_object_get(description, "axes"));
    char order[] = "CZT";
    double sizes[] = {1, 1, 1};
    size_t found = 0;
    for (size_t i = axes && strchr(axes, 'Y') ? strcspn(axes, "Y") : 0; i-- > 0;) {
        char *letter = strchr(order + found, axes[i]);
        if (!letter)
            continue;
        sizes[strcspn("CZT", (char[]){axes[i], 0})] = side_at(description, i);
        *letter = order[found];
        order[found++] = axes[i];
    }
    if (found && sizes[0] * sizes[1] * sizes[2] == (double)stack->pages)
        cli_stack_set_axes(stack, order, sizes[0], sizes[1], sizes[2]);
    return true;
}

/* The user's own keys stay in any case. */
static void update_tifffile(GArray *tags, const cli_stack *stack, const cli_raster *result)
{
    const char *text = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    g_autoptr(json_t) description = json_loads(text, 0, NULL);
    json_t *shape = json_object_get(description, "shape");
    const size_t at = find_height(description, stack);
    if (at < json_array_size(shape) && !stack->planar &&
        side_at(description, at + 2) <= (double)result->channels) {
        json_array_set_new(shape, at, json_integer((json_int_t)result->height));
        json_array_set_new(shape, at + 1, json_integer((json_int_t)result->width));
    } else {
        json_object_del(description, "shape");
        json_object_del(description, "axes");
    }
    const bool trivial =
        json_object_size(description) <= 1 &&
        json_array_size(json_object_get(description, "shape")) == (result->channels > 1 ? 3U : 2U);
    g_autofree char *updated =
        json_object_size(description) && !trivial ? json_dumps(description, JSON_ENSURE_ASCII) : NULL;
    cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, updated);
}

/* ---- Any dialect ---- */

static void release_channel(void *channel)
{
    g_free(((cli_channel *)channel)->name);
}

cli_stack *cli_stack_read(TIFF *tiff, size_t pages)
{
    uint32_t width = 0, height = 0;
    uint16_t layout = 0, samples = 1;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &layout);
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    cli_stack *stack = g_new(cli_stack, 1);
    *stack = (cli_stack){.pages = pages,
                         .width = width,
                         .height = height,
                         .planar = samples > 1 && layout == PLANARCONFIG_SEPARATE,
                         .channel = {1, 1},
                         .slice = {pages, 1},
                         .frame = {1, pages},
                         .channels = g_array_new(FALSE, TRUE, sizeof(cli_channel))};
    g_array_set_clear_func(stack->channels, release_channel);
    stack->file_name = g_path_get_basename(TIFFFileName(tiff));

    g_autoptr(GArray) tags = cli_tiff_tags_read(tiff, NULL);
    const char *text = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    stack->dialect = !text                                ? CLI_UNDESCRIBED
                     : cli_imagej_read(stack, tags, tiff) ? CLI_IMAGEJ
                     : cli_ome_read(stack, text)          ? CLI_OME
                     : read_tifffile(stack, text)         ? CLI_TIFFFILE
                                                          : CLI_UNDESCRIBED;
    return stack;
}

void cli_stack_free(cli_stack *stack)
{
    g_array_unref(stack->channels);
    g_free(stack->file_name);
    g_free(stack->remarks);
    g_free(stack);
}

cli_axis cli_stack_axis_of_size(const cli_stack *stack, size_t size)
{
    if (!stack->unnamed[0].size)
        return (cli_axis){size, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(stack->unnamed); i++)
        if (stack->unnamed[i].size == size)
            return stack->unnamed[i];
    return (cli_axis){0};
}

static void describe_in_ome(GArray *tags, const cli_metadata *origin, const cli_raster *result,
                            cli_notes *notes)
{
    const cli_stack plain = {.channel = {1, 1}, .slice = {origin->pages, 1}, .frame = {1, origin->pages}};
    const cli_stack *stack = origin->stack ? origin->stack : &plain;
    const char *old = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    g_autofree char *xml = stack->dialect == CLI_OME ? cli_ome_update(old, origin, result, notes) : NULL;
    if (stack->dialect == CLI_OME && !xml)
        cli_note(notes, "the input is one file of an OME set, so only its voxel size is kept");
    if (!xml)
        xml = cli_ome_compose(stack,
                              stack->dialect == CLI_IMAGEJ ? stack->remarks
                              : stack->dialect == CLI_OME  ? NULL
                                                           : old,
                              origin, result);
    cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, xml);
    if (cli_tiff_tag_find(tags, CLI_TAG_IMAGEJ_BYTES) || stack->has_lut)
        cli_note(
            notes,
            "ImageJ's display ranges, slice labels and overlays are not kept, and of a LUT only its colour");
    cli_tiff_text_set(tags, CLI_TAG_IMAGEJ_SIZES, NULL);
    cli_tiff_text_set(tags, CLI_TAG_IMAGEJ_BYTES, NULL);
}

void cli_stack_describe(GArray *tags, const cli_metadata *origin, const cli_raster *result, bool ome,
                        cli_notes *notes)
{
    const cli_dialect dialect = origin->stack ? origin->stack->dialect : CLI_UNDESCRIBED;
    if (dialect == CLI_TIFFFILE)
        update_tifffile(tags, origin->stack, result);
    if (ome || dialect == CLI_OME)
        describe_in_ome(tags, origin, result, notes);
    else if (dialect == CLI_IMAGEJ)
        cli_imagej_update(tags, origin, notes);
}
