/* The format: "\x93NUMPY", two bytes of version, the header's length, the header, which is a Python literal
 * such as {'descr': '<f4', 'fortran_order': False, 'shape': (480, 640, 3), }, and the values. */
#include "formats/npy.h"

#include "terminal/messages.h"

static const char magic[] = "\x93NUMPY";
enum {
    MAGIC_SIZE = sizeof magic - 1,
    HEADER_ALIGNMENT = 64,
    MAX_DIMENSIONS = 5,
    PICTURE_DIMENSIONS = 3,
    LEAST_PLANAR_SIDE = 16
};
static const char native_order = G_BYTE_ORDER == G_LITTLE_ENDIAN ? '<' : '>';

typedef struct header {
    cli_type type;
    size_t dimensions;
    bool swapped, fortran_order;
    size_t shape[MAX_DIMENSIONS];
} header;

bool cli_npy_recognise(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, magic, MAGIC_SIZE) == 0;
}

static pel_status damaged(pel_error *err)
{
    return pel_fail(err, PEL_ERR_FORMAT, "the header of this .npy file is damaged");
}

static pel_status cut_short(size_t size, double needed, pel_error *err)
{
    return pel_fail(err, PEL_ERR_FORMAT, "the file is cut short: it has %zu of its %.0f bytes of values",
                    size, needed);
}

/* Where the value of `key` begins, or "". */
static const char *value_of(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static pel_status parse_type(header *h, const char *descr, pel_error *err)
{
    if (!*descr)
        return damaged(err);
    const int length = (int)strcspn(descr, "'\"");
    for (cli_type type = 0; length == 3 && strchr("<>|=", descr[0]) && type < CLI_TYPE_COUNT; type++) {
        if (descr[1] == cli_types[type].kind && descr[2] == '0' + (int)cli_types[type].size) {
            h->type = type;
            h->swapped = strchr("<>", descr[0]) && descr[0] != native_order;
            return PEL_OK;
        }
    }
    if (*descr == '[')
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "the array holds records, not real numbers");
    return pel_fail(err, PEL_ERR_UNSUPPORTED, "the array's type is '%.*s'; it must hold real numbers",
                    MIN(length, 16), descr);
}

static pel_status parse_shape(header *h, const char *text, pel_error *err)
{
    if (*text++ != '(')
        return damaged(err);
    size_t n = 0;
    for (text += strspn(text, " "); g_ascii_isdigit(*text); text += strspn(text, "L, ")) {
        char *end;
        const guint64 side = g_ascii_strtoull(text, &end, 10);
        if (side == 0)
            return pel_fail(err, PEL_ERR_SHAPE, "the array is empty");
        if (n < MAX_DIMENSIONS)
            h->shape[n] = side;
        n++;
        text = end;
    }
    if (*text != ')')
        return damaged(err);
    if (n == 0 || n > MAX_DIMENSIONS)
        return pel_fail(err, PEL_ERR_SHAPE,
                        "the array has %zu dimensions; it must be height x width, or height x width x "
                        "channels, or have up to five that --axes names",
                        n);
    h->dimensions = n;
    return PEL_OK;
}

/* Also advances *bytes to the values, and takes what it passed from *size. */
static pel_status parse_header(header *h, const uint8_t **bytes, size_t *size, pel_error *err)
{
    const uint8_t *b = *bytes;
    if (!cli_npy_recognise(b, *size) || *size < 12)
        return damaged(err);
    const int version = b[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "version %d of the .npy format is not known", version);
    const size_t start = version == 1 ? 10 : 12;
    const size_t length = b[8] | b[9] << 8 | (version == 1 ? 0 : (size_t)b[10] << 16 | (size_t)b[11] << 24);
    if (length > CLI_NPY_LONGEST_HEADER - start || length > *size - start)
        return damaged(err);
    *bytes += start + length;
    *size -= start + length;

    g_autofree char *text = g_strndup((const char *)b + start, length);
    const char *order = value_of(text, "fortran_order");
    h->fortran_order = g_str_has_prefix(order, "True");
    if (!h->fortran_order && !g_str_has_prefix(order, "False"))
        return damaged(err);
    if (parse_type(h, value_of(text, "descr"), err))
        return err->status;
    return parse_shape(h, value_of(text, "shape"), err);
}

static void copy_values(cli_picture *picture, const header *h, const uint8_t *values)
{
    const size_t height = picture->image.height, width = picture->image.width,
                 channels = picture->image.channels;
    if (!h->fortran_order) {
        cli_picture_fill(picture, 0, 1, values, height * width * channels, h->swapped);
        return;
    }
    for (size_t c = 0; c < channels; c++)
        for (size_t x = 0; x < width; x++, values += height * cli_types[h->type].size)
            cli_picture_fill(picture, x * channels + c, width * channels, values, height, h->swapped);
}

/* ---- As pages ---- */

/* Of a page: the last two axes, or the last three. */
static size_t page_dimensions(const cli_stack *stack)
{
    return stack->array_has_samples ? 3 : 2;
}

pel_status cli_npy_describe(cli_stack **out, const void *bytes, size_t size, bool samples, pel_error *err)
{
    header h = {0};
    *out = NULL;
    if (parse_header(&h, &(const uint8_t *){bytes}, &size, err))
        return err->status;
    cli_stack stack = {.pages = 1, .array_has_samples = samples};
    if (h.dimensions <= page_dimensions(&stack))
        return PEL_OK;
    for (size_t i = 0, axis = h.dimensions - page_dimensions(&stack); axis-- > 0; i++) {
        stack.unnamed[i] = (cli_axis){h.shape[axis], stack.pages};
        if (!g_size_checked_mul(&stack.pages, stack.pages, h.shape[axis]) || stack.pages > PEL_MAX_VOXELS)
            return pel_fail(err, PEL_ERR_LIMIT, "the array has too many pages");
    }
    stack.channel = (cli_axis){1, 1};
    stack.slice = (cli_axis){stack.pages, 1};
    stack.frame = (cli_axis){1, stack.pages};
    *out = g_memdup2(&stack, sizeof stack);
    return PEL_OK;
}

/* In Fortran's order the first axis is the fastest, so a page's values lie as far apart as there are pages.
 */
static void copy_fortran_page(cli_picture *picture, const header *h, const uint8_t *values)
{
    const cli_stack *stack = picture->metadata.stack;
    const size_t height = picture->image.height, width = picture->image.width,
                 channels = picture->image.channels;
    size_t first = 0;
    for (size_t i = 0; stack->unnamed[i].size; i++)
        first = first * stack->unnamed[i].size + cli_index_along(stack->unnamed[i], picture->metadata.page);
    for (size_t i = 0; i < height * width * channels; i++)
        cli_picture_fill(picture, (i % height * width + i / height % width) * channels + i / height / width,
                         1, values + (first + i * stack->pages) * cli_types[h->type].size, 1, h->swapped);
}

static pel_status decode_page(cli_picture *picture, const header *h, const uint8_t *values, size_t size,
                              cli_extent extent, pel_error *err)
{
    const cli_stack *stack = picture->metadata.stack;
    if (h->dimensions <= page_dimensions(stack))
        return damaged(err);
    const size_t *sides = h->shape + h->dimensions - page_dimensions(stack);
    picture->metadata.pages = stack->pages;
    picture->metadata.channel_axis = stack->array_has_samples;
    picture->image = (pel_image){NULL, sides[0], sides[1], stack->array_has_samples ? sides[2] : 1,
                                 cli_types[h->type].depth};
    const pel_status status = pel_image_check(&picture->image, err);
    if (status != PEL_OK || extent == CLI_HEADER)
        return status;
    const size_t count = sides[0] * sides[1] * picture->image.channels,
                 bytes = count * cli_types[h->type].size;
    if (size / bytes < stack->pages)
        return cut_short(size, (double)bytes * (double)stack->pages, err);
    if (cli_picture_allocate(picture, extent, err))
        return err->status;
    if (h->fortran_order)
        copy_fortran_page(picture, h, values);
    else
        cli_picture_fill(picture, 0, 1, values + picture->metadata.page * bytes, count, h->swapped);
    return PEL_OK;
}

pel_status cli_npy_decode(cli_picture *picture, const void *bytes, size_t size, cli_extent extent,
                          pel_error *err)
{
    header h = {.shape = {1, 1, 1}};
    const uint8_t *values = bytes;
    if (parse_header(&h, &values, &size, err))
        return err->status;
    picture->metadata.type = h.type;
    picture->metadata.array = true;
    if (picture->metadata.stack)
        return decode_page(picture, &h, values, size, extent, err);
    if (h.dimensions > PICTURE_DIMENSIONS)
        return pel_fail(err, PEL_ERR_SHAPE,
                        "the array has %zu dimensions; name them with --axes, such as ZCYX", h.dimensions);
    picture->metadata.channel_axis = h.dimensions == 3;

    const bool row = h.dimensions == 1;
    const size_t height = h.shape[row], width = h.shape[!row], channels = h.shape[2];
    /* PyTorch puts the channels first, which shows when they are 1 or 3 and a picture follows. */
    const bool planar = (height == 1 || height == 3) && MIN(width, channels) >= LEAST_PLANAR_SIDE;
    if (channels > PEL_MAX_CHANNELS || planar)
        return pel_fail(
            err, planar ? PEL_ERR_SHAPE : PEL_ERR_LIMIT,
            "the array's shape is (%zu, %zu, %zu), but the last axis must be the channels, at most %d%s",
            height, width, channels, PEL_MAX_CHANNELS,
            planar ? "; move the first axis last, or if it is the height, save as TIFF"
                   : "; or name its axes with --axes");
    picture->image = (pel_image){NULL, height, width, channels, cli_types[h.type].depth, false};
    if (extent == CLI_HEADER)
        return PEL_OK;
    const double needed = (double)height * (double)width * (double)(channels * cli_types[h.type].size);
    if (needed > (double)size)
        return cut_short(size, needed, err);
    if (cli_picture_allocate(picture, extent, err))
        return err->status;
    copy_values(picture, &h, values);
    return PEL_OK;
}

GString *cli_npy_header(const cli_raster *raster, const cli_metadata *origin, const char *comment)
{
    const cli_type_info *type = &cli_types[raster->type];
    GString *text = g_string_new(magic);
    g_string_append_len(text, "\1\0\0\0", 4);
    const size_t start = text->len;
    g_string_append_printf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                           type->size == 1 ? '|' : native_order, type->kind, type->size);
    for (size_t i = G_N_ELEMENTS(origin->stack->unnamed); origin->array && origin->stack && i-- > 0;)
        if (origin->stack->unnamed[i].size)
            g_string_append_printf(text, "%zu, ", origin->stack->unnamed[i].size);
    g_string_append_printf(text, "%zu, %zu", raster->height, raster->width);
    if (raster->channels > 1 || origin->channel_axis)
        g_string_append_printf(text, ", %zu", raster->channels);
    g_string_append(text, "), }");
    if (comment) /* NumPy allows no other keys, but reads the header as Python, which has comments. */
        g_string_append_printf(text, " # %s", comment);
    while ((text->len + 1) % HEADER_ALIGNMENT)
        g_string_append_c(text, ' ');
    g_string_append_c(text, '\n');
    text->str[start - 2] = (char)((text->len - start) & 0xff);
    text->str[start - 1] = (char)((text->len - start) >> 8);
    return text;
}
