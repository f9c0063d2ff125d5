/* ImageJ's description, which is lines of key=value, and its two tags of binary extras. */
#include "formats/stack.h"

#include <math.h>

/* The kinds of extras, each of which spells a word. */
enum { INFO = 0x696e666f, LABEL = 0x6c61626c, LUT = 0x6c757473, ROI = 0x726f6920, OVERLAY = 0x6f766572 };

static char *text_of(const char *description, const char *key, const char *otherwise)
{
    g_autofree char *start = g_strdup_printf("\n%s=", key);
    const char *line = strstr(description, start);
    return line ? g_strndup(line + strlen(start), strcspn(line + strlen(start), "\r\n"))
                : g_strdup(otherwise);
}

static double number_of(const char *description, const char *key, double otherwise)
{
    g_autofree char *text = text_of(description, key, NULL);
    return text ? g_ascii_strtod(text, NULL) : otherwise;
}

/* ---- The extras: a header that lists kinds with their counts, then the items. The other tag has each size.
 * ---- */

typedef struct item {
    uint32_t kind, size;
    const uint8_t *bytes;
} item;

static uint32_t in_order(uint32_t word, bool big_endian)
{
    return big_endian ? GUINT32_FROM_BE(word) : GUINT32_FROM_LE(word);
}

static GArray *list_items(const GArray *tags, bool big_endian)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(item));
    const cli_tiff_tag *table = cli_tiff_tag_find(tags, CLI_TAG_IMAGEJ_SIZES),
                       *all = cli_tiff_tag_find(tags, CLI_TAG_IMAGEJ_BYTES);
    if (!table || !all || *(const uint32_t *)table->values > all->count)
        return items;
    const uint32_t *sizes = table->values, *header = all->values;
    for (size_t word = 1, at = sizes[0], next = 1; 4 * (word + 2) <= sizes[0]; word += 2) {
        for (uint32_t i = 0; i < in_order(header[word + 1], big_endian); i++, at += sizes[next++]) {
            if (next == table->count || sizes[next] > all->count - at)
                return items;
            g_array_append_vals(
                items, &(item){in_order(header[word], big_endian), sizes[next], (uint8_t *)all->values + at},
                1);
        }
    }
    return items;
}

static char *as_utf8(const item *text, bool big_endian)
{
    return g_convert((const char *)text->bytes, text->size, "UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE",
                     NULL, NULL, NULL);
}

static cli_channel *channel_at(cli_stack *stack, size_t index)
{
    if (index >= stack->channels->len)
        g_array_set_size(stack->channels, (guint)index + 1);
    return &g_array_index(stack->channels, cli_channel, index);
}

static uint32_t opaque_colour(uint32_t red, uint32_t green, uint32_t blue)
{
    return red << 24 | green << 16 | blue << 8 | 0xff;
}

/* A channel is named by its first slice's label, and has the colour at the top of its LUT. */
static void read_extras(cli_stack *stack, const GArray *tags)
{
    g_autoptr(GArray) items = list_items(tags, stack->big_endian);
    if (stack->has_lut)
        channel_at(stack, 0)->colour =
            opaque_colour(stack->lut[255] >> 8, stack->lut[511] >> 8, stack->lut[767] >> 8);
    for (size_t i = 0, labels = 0, luts = 0; i < items->len; i++) {
        const item *it = &g_array_index(items, item, i);
        if (it->kind == INFO && !stack->remarks)
            stack->remarks = as_utf8(it, stack->big_endian);
        else if (it->kind == LABEL && stack->channel.size > 1 && labels < stack->channel.size)
            channel_at(stack, labels++)->name = as_utf8(it, stack->big_endian);
        else if (it->kind == LUT && it->size == CLI_LUT_SIZE && luts < stack->channel.size)
            channel_at(stack, luts++)->colour = opaque_colour(it->bytes[255], it->bytes[511], it->bytes[767]);
    }
}

static void read_calibration(cli_stack *stack, const char *description, TIFF *tiff)
{
    g_autofree char *across = text_of(description, "unit", "pixel"),
                    *down = text_of(description, "yunit", across);
    g_autofree char *deep = text_of(description, "zunit", across),
                    *time = text_of(description, "tunit", "sec");
    float per_unit;
    if (TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &per_unit) && per_unit > 0)
        stack->voxel[0] = cli_micrometres_in(across) / per_unit;
    if (TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &per_unit) && per_unit > 0)
        stack->voxel[1] = cli_micrometres_in(down) / per_unit;
    stack->voxel[2] = cli_micrometres_in(deep) * fabs(number_of(description, "spacing", 0));
    stack->interval = cli_seconds_in(time) * number_of(description, "finterval", 0);
}

bool cli_imagej_read(cli_stack *stack, const GArray *tags, TIFF *tiff)
{
    const char *description = cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION);
    if (!g_str_has_prefix(description, "ImageJ=") && !g_str_has_prefix(description, "SCIFIO="))
        return false;
    uint16_t photometric = PHOTOMETRIC_MINISBLACK;
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    stack->inverted = photometric == PHOTOMETRIC_MINISWHITE;
    stack->big_endian = TIFFIsBigEndian(tiff);
    stack->has_lut = cli_tiff_read_lut(stack->lut, tiff);

    g_autofree char *given_order = text_of(description, "order", "czt"),
                    *order = g_ascii_strup(given_order, -1);
    const double channels = number_of(description, "channels", 1),
                 slices = number_of(description, "slices", 1), frames = number_of(description, "frames", 1);
    if (channels * slices * frames == (double)stack->pages)
        cli_stack_set_axes(stack, order, channels, slices, frames);
    read_calibration(stack, description, tiff);
    read_extras(stack, tags);
    return true;
}

/* ---- For a result ---- */

/* The origin of ImageJ's coordinates is given in pixels. */
static void move_origin(GString *description, const char *key, size_t cut, double zoom)
{
    g_autofree char *start = g_strdup_printf("\n%s=", key);
    const double moved = (number_of(description->str, key, 0) - (double)cut) * zoom;
    const char *line = strstr(description->str, start);
    if (line)
        g_string_erase(description, line - description->str, (gssize)(1 + strcspn(line + 1, "\n")));
    if (!g_str_has_suffix(description->str, "\n"))
        g_string_append_c(description, '\n');
    if (moved != 0)
        g_string_append_printf(description, "%s=%.15g\n", key, moved);
}

static void append_word(GByteArray *bytes, uint32_t word, bool big_endian)
{
    g_byte_array_append(bytes, (const uint8_t *)&(uint32_t){in_order(word, big_endian)}, sizeof word);
}

/* Returns whether there were any. */
static bool drop_drawings(GArray *tags, bool big_endian)
{
    enum { MAGIC = 0x494a494a };
    g_autoptr(GArray) items = list_items(tags, big_endian);
    g_autoptr(GArray) sizes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GByteArray) header = g_byte_array_new(), body = g_byte_array_new();
    append_word(header, MAGIC, big_endian);
    for (uint32_t i = 0, run = 1; i < items->len; i++, run++) {
        const item *it = &g_array_index(items, item, i);
        const bool kept = it->kind != ROI && it->kind != OVERLAY;
        if (kept) {
            g_array_append_val(sizes, it->size);
            g_byte_array_append(body, it->bytes, it->size);
        }
        if (i + 1 < items->len && it[1].kind == it->kind)
            continue;
        if (kept) {
            append_word(header, it->kind, big_endian);
            append_word(header, run, big_endian);
        }
        run = 0;
    }
    if (sizes->len == items->len)
        return false;
    const bool any_left = sizes->len > 0;
    g_array_prepend_val(sizes, header->len);
    g_byte_array_append(header, body->data, body->len);
    cli_tiff_tag_set(tags, CLI_TAG_IMAGEJ_SIZES, TIFF_LONG, any_left ? sizes->len : 0, sizes->data);
    cli_tiff_tag_set(tags, CLI_TAG_IMAGEJ_BYTES, TIFF_BYTE, any_left ? header->len : 0, header->data);
    return true;
}

void cli_imagej_update(GArray *tags, const cli_metadata *origin, cli_notes *notes)
{
    const cli_move *move = &origin->move;
    if (!cli_moves(move))
        return;
    g_autoptr(GString) description = g_string_new(cli_tiff_text(tags, TIFFTAG_IMAGEDESCRIPTION));
    move_origin(description, "xorigin", move->crop.x, cli_zoom(move));
    move_origin(description, "yorigin", move->crop.y, cli_zoom(move));
    cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, description->str);
    if (drop_drawings(tags, origin->stack->big_endian))
        cli_note(notes, "ImageJ's selection and overlay are not kept, since the pixels have moved");
}
