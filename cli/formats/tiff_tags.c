#include "formats/tiff_tags.h"

/* The binary tags that are kept, beside all text. */
static const struct {
    uint32_t id;
    TIFFDataType type;
} binary_tags[] = {
    {TIFFTAG_XMLPACKET, TIFF_BYTE},        {TIFFTAG_RICHTIFFIPTC, TIFF_UNDEFINED},
    {CLI_TAG_PIXEL_SCALE, TIFF_DOUBLE},    {CLI_TAG_TIE_POINTS, TIFF_DOUBLE},
    {CLI_TAG_TRANSFORMATION, TIFF_DOUBLE}, {CLI_TAG_GEO_KEYS, TIFF_SHORT},
    {CLI_TAG_GEO_DOUBLES, TIFF_DOUBLE},    {CLI_TAG_RPC, TIFF_DOUBLE},
    {CLI_TAG_IMAGEJ_SIZES, TIFF_LONG},     {CLI_TAG_IMAGEJ_BYTES, TIFF_BYTE},
};

static void release(void *tag)
{
    g_free(((cli_tiff_tag *)tag)->values);
}

GArray *cli_tiff_tags_copy(const GArray *tags)
{
    GArray *copy = g_array_new(FALSE, FALSE, sizeof(cli_tiff_tag));
    g_array_set_clear_func(copy, release);
    for (size_t i = 0; tags && i < tags->len; i++) {
        const cli_tiff_tag *tag = &g_array_index(tags, cli_tiff_tag, i);
        cli_tiff_tag_set(copy, tag->id, tag->type, tag->count, tag->values);
    }
    return copy;
}

cli_tiff_tag *cli_tiff_tag_find(const GArray *tags, uint32_t id)
{
    for (size_t i = 0; tags && i < tags->len; i++)
        if (g_array_index(tags, cli_tiff_tag, i).id == id)
            return &g_array_index(tags, cli_tiff_tag, i);
    return NULL;
}

const char *cli_tiff_text(const GArray *tags, uint32_t id)
{
    const cli_tiff_tag *tag = cli_tiff_tag_find(tags, id);
    return tag && tag->type == TIFF_ASCII ? tag->values : NULL;
}

void cli_tiff_tag_set(GArray *tags, uint32_t id, TIFFDataType type, size_t count, const void *values)
{
    const cli_tiff_tag new = {id, type, (uint32_t)count, g_memdup2(values, count * TIFFDataWidth(type))};
    const cli_tiff_tag *old = cli_tiff_tag_find(tags, id);
    if (old)
        g_array_remove_index(tags, (guint)(old - &g_array_index(tags, cli_tiff_tag, 0)));
    if (new.values)
        g_array_append_val(tags, new);
}

void cli_tiff_text_set(GArray *tags, uint32_t id, const char *text)
{
    cli_tiff_tag_set(tags, id, TIFF_ASCII, text ? strlen(text) + 1 : 0, text);
}

static bool is_kept(uint32_t id, TIFFDataType type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(binary_tags); i++)
        if (binary_tags[i].id == id)
            return binary_tags[i].type == type;
    return type == TIFF_ASCII;
}

/* libtiff's way of handing over a value depends on what it knows of the tag. */
static void read_tag(GArray *tags, TIFF *tiff, const TIFFField *field)
{
    const uint32_t id = TIFFFieldTag(field);
    const bool text = TIFFFieldDataType(field) == TIFF_ASCII;
    uint32_t count = 0;
    uint16_t short_count = 0;
    const char *values = NULL;
    if (TIFFFieldPassCount(field) && TIFFFieldReadCount(field) == TIFF_VARIABLE2)
        TIFFGetField(tiff, id, &count, &values);
    else if (TIFFFieldPassCount(field) && TIFFGetField(tiff, id, &short_count, &values))
        count = short_count;
    else if (text && TIFFGetField(tiff, id, &values) && values)
        count = (uint32_t)strlen(values);
    g_autofree char *ended = text && values ? g_strndup(values, count) : NULL;
    if (ended && *ended)
        cli_tiff_text_set(tags, id, ended);
    else if (!text && values)
        cli_tiff_tag_set(tags, id, TIFFFieldDataType(field), count, values);
}

GArray *cli_tiff_tags_read(TIFF *tiff, cli_notes *notes)
{
    enum { MOST_TAGS = 256, MOST_NAMED = 40 };
    GArray *tags = cli_tiff_tags_copy(NULL);
    g_autoptr(GString) left_out = g_string_new(NULL);
    for (int i = 0; i < MIN(TIFFGetTagListCount(tiff), MOST_TAGS); i++) {
        const uint32_t id = TIFFGetTagListEntry(tiff, i);
        const TIFFField *field = TIFFFindField(tiff, id, TIFF_ANY);
        if (field && is_kept(id, TIFFFieldDataType(field)))
            read_tag(tags, tiff, field);
        else if (field && g_str_has_prefix(TIFFFieldName(field), "Tag ") && left_out->len < MOST_NAMED)
            g_string_append_printf(left_out, "%s%u", left_out->len ? ", " : "", id);
    }
    if (notes && left_out->len)
        cli_note(notes, "these private TIFF tags are not kept: %s", left_out->str);
    return tags;
}

void cli_tiff_tags_write(TIFF *tiff, const GArray *tags)
{
    for (size_t i = 0; i < tags->len; i++) {
        const cli_tiff_tag *tag = &g_array_index(tags, cli_tiff_tag, i);
        const bool text = tag->type == TIFF_ASCII;
        const short any = text ? TIFF_VARIABLE : TIFF_VARIABLE2;
        if (!TIFFFindField(tiff, tag->id, TIFF_ANY))
            TIFFMergeFieldInfo(
                tiff, &(TIFFFieldInfo){tag->id, any, any, tag->type, FIELD_CUSTOM, true, !text, "kept"}, 1);
        const TIFFField *field = TIFFFindField(tiff, tag->id, tag->type);
        if (field && TIFFFieldPassCount(field))
            TIFFSetField(tiff, tag->id, tag->count, tag->values);
        else if (field && text)
            TIFFSetField(tiff, tag->id, tag->values);
    }
}
