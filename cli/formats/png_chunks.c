#include "formats/png_chunks.h"

#include "formats/photo_tags.h"

#include <zlib.h>

/* A chunk is its data's length, its type, its data and a checksum. The first one, IHDR, has 13 bytes of data.
 */
enum { SIGNATURE_SIZE = 8, FRAME_SIZE = 12, START_SIZE = SIGNATURE_SIZE + FRAME_SIZE + 13 };
enum { LINEAR_GAMMA = 100000, SRGB_GAMMA = 45455, LINEAR_TRANSFER = 8, MOST_BYTES = 64 << 20 };

static const char xmp_keyword[] = "XML:com.adobe.xmp";

typedef struct chunk {
    const uint8_t *start, *data;
    size_t length;
    char type[5];
} chunk;

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return GUINT32_FROM_BE(number);
}

/* Steps to the next whole chunk of these bytes. Start with one that is all zeros. */
static bool next(chunk *c, const uint8_t *bytes, size_t size)
{
    const size_t at = c->start ? (size_t)(c->start - bytes) + FRAME_SIZE + c->length : 0;
    if (size - at < FRAME_SIZE || number_at(bytes + at) > size - at - FRAME_SIZE)
        return false;
    *c = (chunk){.start = bytes + at, .data = bytes + at + 8, .length = number_at(bytes + at)};
    memcpy(c->type, bytes + at + 4, 4);
    return true;
}

static bool is_one_of(const chunk *c, const char *types)
{
    return strlen(c->type) == 4 && !strchr(c->type, ' ') && strstr(types, c->type);
}

static bool is_text(const chunk *c)
{
    return is_one_of(c, "tEXt zTXt iTXt");
}

static bool starts_with(const chunk *c, const char *text, size_t size)
{
    return c->length >= size && memcmp(c->data, text, size) == 0;
}

static bool is_comment(const chunk *c)
{
    return is_text(c) && starts_with(c, "Comment", sizeof "Comment");
}

/* Tags are written anew, and so is our record. */
static bool is_users_text(const chunk *c)
{
    static const char old_record[] = "Comment\0pellucid ", raw_tags[] = "Raw profile type";
    return is_text(c) && !starts_with(c, xmp_keyword, sizeof xmp_keyword) &&
           !starts_with(c, raw_tags, strlen(raw_tags)) &&
           !starts_with(c, old_record, sizeof old_record - 1) &&
           !starts_with(c, "pellucid", sizeof "pellucid");
}

static chunk find(const GByteArray *chunks, const char *types, size_t least_length)
{
    for (chunk c = {0}; chunks && next(&c, chunks->data, chunks->len);)
        if (is_one_of(&c, types) && c.length >= least_length)
            return c;
    return (chunk){0};
}

static uint32_t gamma_of(const GByteArray *chunks)
{
    const chunk gamma = find(chunks, "gAMA", 4);
    return gamma.start && !find(chunks, "sRGB", 0).start ? number_at(gamma.data) : SRGB_GAMMA;
}

void cli_png_chunks_read(cli_metadata *metadata, GBytes *file)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    if (size < SIGNATURE_SIZE || memcmp(bytes, "\x89PNG", 4) != 0)
        return;
    GByteArray *kept = metadata->png_chunks = g_byte_array_new();
    for (chunk c = {0}; next(&c, bytes + SIGNATURE_SIZE, size - SIGNATURE_SIZE) && !is_one_of(&c, "IEND");) {
        if (!is_one_of(&c, "gAMA cHRM sRGB cICP mDCV cLLI") && !is_users_text(&c))
            continue;
        if (kept->len + c.length > MOST_BYTES) {
            cli_note(&metadata->notes, "its text beyond %d MB is not kept", MOST_BYTES >> 20);
            break;
        }
        g_byte_array_append(kept, c.start, (guint)(FRAME_SIZE + c.length));
    }
    const chunk code_points = find(kept, "cICP", 2); /* It overrides a profile, and that overrides gamma. */
    metadata->linear = code_points.start ? code_points.data[1] == LINEAR_TRANSFER
                                         : !metadata->profile && gamma_of(kept) == LINEAR_GAMMA;
}

bool cli_png_has_text(const GByteArray *chunks)
{
    return find(chunks, "tEXt zTXt iTXt", 0).start != NULL;
}

bool cli_png_has_own_colours(const GByteArray *chunks)
{
    enum { SRGB_GREEN_X = 30000, TOLERANCE = 100 };
    const chunk primaries = find(chunks, "cHRM", 32);
    return find(chunks, "cICP", 0).start || ABS((gint64)gamma_of(chunks) - SRGB_GAMMA) > TOLERANCE ||
           (primaries.start && ABS((gint64)number_at(primaries.data + 16) - SRGB_GREEN_X) > TOLERANCE);
}

static void add_number(GString *file, uint32_t number)
{
    g_string_append_len(file, (const char *)&(uint32_t){GUINT32_TO_BE(number)}, sizeof number);
}

/* `head` is the type, then the start of the data. */
static void add_chunk(GString *file, const char *head, size_t head_size, const void *rest, size_t rest_size)
{
    add_number(file, (uint32_t)(head_size - 4 + rest_size));
    const size_t start = file->len;
    g_string_append_len(file, head, (gssize)head_size);
    g_string_append_len(file, rest, (gssize)rest_size);
    add_number(file, (uint32_t)crc32_z(0, (const Bytef *)file->str + start, file->len - start));
}

static void add_record(GString *file, const GByteArray *chunks, const char *record)
{
    const char *head = "tEXtComment";
    for (chunk c = {0}; chunks && next(&c, chunks->data, chunks->len);)
        if (is_comment(&c))
            head = "tEXtpellucid";
    add_chunk(file, head, strlen(head) + 1, record, strlen(record));
}

static void add_tags(GString *file, const cli_photo_tags *tags)
{
    static const char xmp_head[] = "iTXtXML:com.adobe.xmp\0\0\0\0"; /* Not compressed, and in no language. */
    g_autoptr(GBytes) exif = cli_photo_tags_exif(tags, false);
    g_autofree char *xmp = cli_photo_tags_have(tags, CLI_XMP) ? cli_photo_tags_xmp(tags, NULL) : NULL;
    if (exif)
        add_chunk(file, "eXIf", 4, g_bytes_get_data(exif, NULL), g_bytes_get_size(exif));
    if (xmp)
        add_chunk(file, xmp_head, sizeof xmp_head, xmp, strlen(xmp));
}

void cli_png_chunks_embed(GBytes **file, const cli_metadata *origin, const char *record)
{
    size_t size;
    const char *old = g_bytes_get_data(*file, &size);
    GString *new = g_string_new_len(old, START_SIZE);
    if (origin->png_chunks)
        g_string_append_len(new, (const char *)origin->png_chunks->data, origin->png_chunks->len);
    if (record)
        add_record(new, origin->png_chunks, record);
    add_tags(new, origin->photo);
    const uint8_t *rest = (const uint8_t *)old + START_SIZE;
    for (chunk c = {0}; next(&c, rest, size - START_SIZE);)
        if (!is_one_of(&c, "eXIf")) /* libvips makes one up. */
            g_string_append_len(new, (const char *)c.start, (gssize)(FRAME_SIZE + c.length));
    g_bytes_unref(*file);
    *file = g_string_free_to_bytes(new);
}
