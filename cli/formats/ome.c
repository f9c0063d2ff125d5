/* OME-XML, in its schema of 2016-06, through libxml2. */
#include "formats/stack.h"

#include <libxml/parser.h>
#include <math.h>

#define SCHEMA "http://www.openmicroscopy.org/Schemas/OME/2016-06"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

static bool is_element(const xmlNode *node, const char *name)
{
    return node && node->type == XML_ELEMENT_NODE && xmlStrEqual(node->name, BAD_CAST name);
}

/* This node or the next of its siblings that has the name, or NULL. */
static xmlNode *first_from(xmlNode *node, const char *name)
{
    while (node && !is_element(node, name))
        node = node->next;
    return node;
}

static xmlNode *child(const xmlNode *parent, const char *name)
{
    return parent ? first_from(parent->children, name) : NULL;
}

static xmlNode *next_like(const xmlNode *node)
{
    return first_from(node->next, (const char *)node->name);
}

static const char *attribute(const xmlNode *node, const char *name, const char *otherwise)
{
    const xmlAttr *found = node ? xmlHasProp(node, BAD_CAST name) : NULL;
    return found && found->children && found->children->content ? (const char *)found->children->content
                                                                : otherwise;
}

static double number(const xmlNode *node, const char *name, double otherwise)
{
    return attribute(node, name, NULL) ? g_ascii_strtod(attribute(node, name, NULL), NULL) : otherwise;
}

static void set_text(xmlNode *node, const char *name, const char *text)
{
    xmlSetProp(node, BAD_CAST name, BAD_CAST text);
}

static void set_number(xmlNode *node, const char *name, double value, int digits)
{
    g_autofree char *text = g_strdup_printf("%.*g", digits, value);
    set_text(node, name, text);
}

static void discard(xmlNode *node)
{
    xmlUnlinkNode(node);
    xmlFreeNode(node);
}

/* Returns whether there were any. */
static bool discard_all(xmlNode *parent, const char *name)
{
    xmlNode *first = child(parent, name);
    const bool any = first != NULL;
    for (xmlNode *node = first, *next; node; node = next) {
        next = next_like(node);
        discard(node);
    }
    return any;
}

/* OME has no use for a DTD, so a document with one, which could define entities, is not taken for OME. */
static xmlDoc *parse(const char *text)
{
    if (!strstr(text, "OME") || strstr(text, "<!DOCTYPE") || strlen(text) > INT_MAX)
        return NULL;
    g_autoptr(xmlDoc) document = xmlReadMemory(text, (int)strlen(text), NULL, "UTF-8",
                                               XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    return document && is_element(xmlDocGetRootElement(document), "OME") ? g_steal_pointer(&document) : NULL;
}

static char *as_text(xmlDoc *document)
{
    xmlChar *xml = NULL;
    xmlDocDumpMemoryEnc(document, &xml, &(int){0}, "UTF-8");
    char *text = xml ? g_strchomp(g_strdup((const char *)xml)) : NULL;
    xmlFree(xml);
    return text;
}

/* ---- Which of a set's planes are in this file ---- */

/* Where the root has no UUID, gives it the one that is listed with this file's name, or else the first. */
static void identify(xmlNode *root, const char *file_name)
{
    if (attribute(root, "UUID", NULL))
        return;
    for (xmlNode *image = child(root, "Image"); image; image = next_like(image)) {
        for (xmlNode *planes = child(child(image, "Pixels"), "TiffData"); planes;
             planes = next_like(planes)) {
            const xmlNode *file = child(planes, "UUID");
            if (file && file->children &&
                (!attribute(root, "UUID", NULL) || g_str_equal(attribute(file, "FileName", ""), file_name)))
                set_text(root, "UUID", (const char *)file->children->content);
        }
    }
}

static bool is_elsewhere(const xmlNode *planes, const xmlNode *root)
{
    const xmlNode *file = child(planes, "UUID");
    const char *own = attribute(root, "UUID", NULL);
    return own && file && file->children && !xmlStrEqual(file->children->content, BAD_CAST own);
}

typedef enum presence { ABSENT, PARTIAL, WHOLE } presence;

static presence presence_of(const xmlNode *image, const xmlNode *root)
{
    bool here = false, elsewhere = false;
    for (xmlNode *planes = child(child(image, "Pixels"), "TiffData"); planes; planes = next_like(planes)) {
        elsewhere |= is_elsewhere(planes, root);
        here |= !is_elsewhere(planes, root);
    }
    return !elsewhere ? WHOLE : here ? PARTIAL : ABSENT;
}

/* ---- Reading ---- */

/* Planes may be listed in another order than the one that is stated. */
static bool follows_order(const cli_stack *stack, const xmlNode *pixels)
{
    for (xmlNode *planes = child(pixels, "TiffData"); planes; planes = next_like(planes)) {
        const double page = number(planes, "IFD", 0);
        if (!(page >= 0 && page < (double)stack->pages) ||
            number(planes, "FirstC", 0) != (double)cli_index_along(stack->channel, (size_t)page))
            return false;
    }
    return true;
}

static void read_axes(cli_stack *stack, const xmlNode *pixels)
{
    const char *order = attribute(pixels, "DimensionOrder", "");
    const double channels =
        number(pixels, "SizeC", 1) / number(child(pixels, "Channel"), "SamplesPerPixel", 1);
    cli_stack ordered = *stack;
    if (g_str_has_prefix(order, "XY"))
        cli_stack_set_axes(&ordered, order + 2, channels, number(pixels, "SizeZ", 1),
                           number(pixels, "SizeT", 1));
    if (follows_order(&ordered, pixels))
        *stack = ordered;
}

/* The one that the image names, or else the only one. */
static const xmlNode *objective_of(const xmlNode *image, const xmlNode *root)
{
    const char *wanted = attribute(child(image, "ObjectiveSettings"), "ID", "");
    const xmlNode *last = NULL;
    size_t count = 0;
    for (xmlNode *instrument = child(root, "Instrument"); instrument; instrument = next_like(instrument))
        for (xmlNode *lens = child(instrument, "Objective"); lens; lens = next_like(lens), count++)
            if (g_str_equal(attribute(last = lens, "ID", "none"), wanted))
                return lens;
    return count == 1 ? last : NULL;
}

static double index_of(const char *immersion)
{
    static const struct {
        const char *name;
        double index;
    } media[] = {{"Oil", 1.515}, {"Water", 1.333}, {"WaterDipping", 1.333}, {"Air", 1}, {"Glycerol", 1.47}};
    for (size_t i = 0; i < G_N_ELEMENTS(media); i++)
        if (g_str_equal(immersion, media[i].name))
            return media[i].index;
    return 0;
}

static void read_optics(cli_stack *stack, const xmlNode *image, const xmlNode *root)
{
    const xmlNode *objective = objective_of(image, root);
    stack->aperture = number(objective, "LensNA", 0);
    stack->index = number(child(image, "ObjectiveSettings"), "RefractiveIndex",
                          index_of(attribute(objective, "Immersion", "")));
    for (xmlNode *c = child(child(image, "Pixels"), "Channel"); c; c = next_like(c)) {
        const double micrometres = cli_micrometres_in(attribute(c, "EmissionWavelengthUnit", "nm"));
        const cli_channel channel = {
            .emission = round(1e6 * micrometres * number(c, "EmissionWavelength", 0)) / 1000};
        g_array_append_val(stack->channels, channel);
    }
}

bool cli_ome_read(cli_stack *stack, const char *description)
{
    g_autoptr(xmlDoc) document = parse(description);
    if (!document)
        return false;
    xmlNode *root = xmlDocGetRootElement(document);
    identify(root, stack->file_name);
    xmlNode *image = child(root, "Image");
    while (image && presence_of(image, root) == ABSENT)
        image = next_like(image);
    const xmlNode *pixels = child(image, "Pixels");
    for (int axis = 0; axis < 3; axis++) {
        g_autofree char *size = g_strdup_printf("PhysicalSize%c", "XYZ"[axis]),
                        *unit = g_strconcat(size, "Unit", NULL);
        stack->voxel[axis] = number(pixels, size, 0) * cli_micrometres_in(attribute(pixels, unit, "µm"));
    }
    stack->interval =
        number(pixels, "TimeIncrement", 0) * cli_seconds_in(attribute(pixels, "TimeIncrementUnit", "s"));
    read_optics(stack, image, root);
    if (pixels && presence_of(image, root) == WHOLE)
        read_axes(stack, pixels);
    return true;
}

/* ---- Writing ---- */

enum { ALL_DIGITS = 15, FLOAT_DIGITS = 7 };

static void set_type(xmlNode *pixels, cli_type type)
{
    static const char *const names[] = {
        [CLI_F32] = "float",  [CLI_F64] = "double", [CLI_U8] = "uint8",  [CLI_U16] = "uint16",
        [CLI_U32] = "uint32", [CLI_I8] = "int8",    [CLI_I16] = "int16", [CLI_I32] = "int32"};
    set_text(pixels, "Type", names[type]);
}

static void update_pixels(xmlNode *pixels, const cli_metadata *origin, const cli_raster *result)
{
    const cli_move *move = &origin->move;
    const pel_rect size =
        cli_moved_size(move, (size_t)fmin(fmax(number(pixels, "SizeX", 1), 1), PEL_MAX_PIXELS),
                       (size_t)fmin(fmax(number(pixels, "SizeY", 1), 1), PEL_MAX_PIXELS));
    set_number(pixels, "SizeX", (double)size.width, ALL_DIGITS);
    set_number(pixels, "SizeY", (double)size.height, ALL_DIGITS);
    for (const char *const *name = (const char *const[]){"PhysicalSizeX", "PhysicalSizeY", NULL}; *name;
         name++)
        if (attribute(pixels, *name, NULL) && cli_zoom(move) != 1)
            set_number(pixels, *name, number(pixels, *name, 0) / cli_zoom(move), ALL_DIGITS);
    if (result->type != origin->type)
        set_type(pixels, result->type);
    xmlUnsetProp(pixels, BAD_CAST "SignificantBits"); /* A sharpened peak may need more. */
    if (attribute(pixels, "BigEndian", NULL))
        set_text(pixels, "BigEndian", G_BYTE_ORDER == G_BIG_ENDIAN ? "true" : "false");
    if (result->channels > 1)
        set_text(pixels, "Interleaved", "true");
    for (xmlNode *planes = child(pixels, "TiffData"); planes; planes = next_like(planes))
        discard_all(planes, "UUID"); /* They would send readers to the input. */
}

char *cli_ome_update(const char *description, const cli_metadata *origin, const cli_raster *result,
                     cli_notes *notes)
{
    g_autoptr(xmlDoc) document = parse(description);
    xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
    bool images_left_out = false;
    identify(root, origin->stack->file_name);
    for (xmlNode *image = child(root, "Image"), *next; image; image = next) {
        next = next_like(image);
        const presence here = presence_of(image, root);
        if (here == PARTIAL || !child(image, "Pixels"))
            return NULL;
        if (here == ABSENT) {
            images_left_out = true;
            discard(image);
            continue;
        }
        update_pixels(child(image, "Pixels"), origin, result);
        if (cli_moves(&origin->move))
            discard_all(image, "ROIRef");
    }
    if (!child(root, "Image"))
        return NULL;
    if (images_left_out &&
        discard_all(root, "Plate") + discard_all(root, "Screen") + discard_all(root, "Dataset"))
        cli_note(notes, "the input is one file of an OME set, whose plates and datasets are not kept");
    if (cli_moves(&origin->move) && discard_all(root, "ROI"))
        cli_note(notes, "OME's regions of interest are not kept, since the pixels have moved");
    xmlUnsetProp(root, BAD_CAST "UUID"); /* It identifies the input. */
    return as_text(document);
}

/* XML cannot hold most control characters, even as references. */
static char *legal_text(const char *text)
{
    char *legal = g_utf8_make_valid(text, -1);
    for (char *c = legal; *c; c = g_utf8_next_char(c)) {
        const gunichar letter = g_utf8_get_char(c);
        if (letter < ' ' && !strchr("\t\n\r", *c))
            *c = ' ';
        else if (letter == 0xfffe || letter == 0xffff)
            g_unichar_to_utf8(0xfffd, c);
    }
    return legal;
}

static xmlNode *add(xmlNode *parent, const char *name, const char *id)
{
    xmlNode *node = xmlNewChild(parent, NULL, BAD_CAST name, NULL);
    if (id)
        set_text(node, "ID", id);
    return node;
}

static void add_channel(xmlNode *pixels, const cli_stack *stack, size_t index, size_t samples)
{
    g_autofree char *id = g_strdup_printf("Channel:0:%zu", index);
    xmlNode *node = add(pixels, "Channel", id);
    set_number(node, "SamplesPerPixel", (double)samples, ALL_DIGITS);
    if (!stack->channels || index >= stack->channels->len)
        return;
    const cli_channel *channel = &g_array_index(stack->channels, cli_channel, index);
    g_autofree char *name = channel->name && *channel->name ? legal_text(channel->name) : NULL;
    if (name)
        set_text(node, "Name", name);
    if (channel->colour)
        set_number(node, "Color", (int32_t)channel->colour, ALL_DIGITS);
}

/* The letters of the axes, the fastest first. */
static void set_order(xmlNode *pixels, const cli_stack *stack)
{
    const cli_axis axes[] = {stack->channel, stack->slice, stack->frame};
    char order[] = "XYCZT";
    for (size_t i = 0; i < 3; i++) {
        size_t before = 0;
        for (size_t k = 0; k < 3; k++)
            before += axes[k].stride < axes[i].stride || (axes[k].stride == axes[i].stride && k < i);
        order[2 + before] = "CZT"[i];
    }
    set_text(pixels, "DimensionOrder", order);
}

static void set_sizes(xmlNode *pixels, const cli_stack *stack, const cli_metadata *origin,
                      const cli_raster *result)
{
    const size_t sizes[] = {result->width, result->height, stack->slice.size,
                            stack->channel.size * result->channels, stack->frame.size};
    for (size_t axis = 0; axis < G_N_ELEMENTS(sizes); axis++) {
        g_autofree char *name = g_strdup_printf("Size%c", "XYZCT"[axis]),
                        *physical = g_strconcat("Physical", name, NULL);
        set_number(pixels, name, (double)sizes[axis], ALL_DIGITS);
        if (axis < 3 && stack->voxel[axis] > 0 && isfinite(stack->voxel[axis]))
            set_number(pixels, physical, stack->voxel[axis] / (axis < 2 ? cli_zoom(&origin->move) : 1),
                       FLOAT_DIGITS);
    }
    if (stack->interval > 0 && isfinite(stack->interval))
        set_number(pixels, "TimeIncrement", stack->interval, ALL_DIGITS);
}

char *cli_ome_compose(const cli_stack *stack, const char *remarks, const cli_metadata *origin,
                      const cli_raster *result)
{
    g_autoptr(xmlDoc) document =
        parse("<OME xmlns='" SCHEMA "' xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance' "
              "xsi:schemaLocation='" SCHEMA " " SCHEMA "/ome.xsd'/>");
    xmlNode *image = add(xmlDocGetRootElement(document), "Image", "Image:0");
    g_autofree char *description = remarks ? legal_text(remarks) : NULL;
    if (description)
        xmlNewTextChild(image, NULL, BAD_CAST "Description", BAD_CAST description);
    xmlNode *pixels = add(image, "Pixels", "Pixels:0");
    set_order(pixels, stack);
    set_type(pixels, result->type);
    set_sizes(pixels, stack, origin, result);
    if (result->channels > 1)
        set_text(pixels, "Interleaved", "true");
    for (size_t c = 0; c < stack->channel.size; c++)
        add_channel(pixels, stack, c, result->channels);
    xmlNode *planes = add(pixels, "TiffData", NULL);
    set_number(planes, "IFD", 0, ALL_DIGITS);
    set_number(planes, "PlaneCount", (double)origin->pages, ALL_DIGITS);
    return as_text(document);
}
