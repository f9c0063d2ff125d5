#include "formats/photo_tags.h"

#include <gexiv2/gexiv2.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

struct cli_photo_tags {
    GExiv2Metadata *all;
    bool turned; /* The file's pixels were not upright. */
    bool moved;  /* The result's crop and scale have been applied. */
};

static const char record_tag[] = "Xmp.pellucid.record";

/* Small copies of the old picture, and pointers to data that followed it: gain maps, depth maps and clips. */
#define OF_OLD_PIXELS                                                                                   \
    "^Exif\\.(Thumbnail|SubImage\\d|SubThumb\\d|Image\\d|MpfInfo)\\.|^(Exif|Xmp).*(Preview|Thumbnail)|" \
    "^Iptc\\.Application2\\.Preview|^Xmp\\.(GImage|GDepth|GContainer|Container|hdrgm|xmpNote)\\.|"      \
    "^Xmp\\.G?Camera\\.(MicroVideo|MotionPhoto)"

/* How the old file was laid out. In EXIF's first directory that is all but the text and these few others. */
#define OF_OLD_LAYOUT                                                                                  \
    "^Xmp\\.tiff\\.(Image(Width|Length|Height)|BitsPerSample|Compression|Photometric|SamplesPerPixel|" \
    "Planar|"                                                                                          \
    "YCbCr|.Resolution|ResolutionUnit)|^Exif\\.Photo\\.CompressedBitsPerPixel"
#define DESCRIPTIVE_NUMBERS \
    "^Exif\\.Image\\.(XP|Rating|Orientation|YCbCrPos|WhitePoint|PrimaryChrom|ExifTag|GPSTag)"

/* What encoders add by themselves. */
#define BOILERPLATE                                                                                \
    "Orientation$|YCbCrPos|Pixel.Dimension$|^Exif\\.Image\\.ExifTag|^Exif\\.Photo\\.(ExifVersion|" \
    "FlashpixVersion|"                                                                             \
    "ComponentsConfiguration|ColorSpace)"

/* Places in the old frame: the focus point, faces, and a raw converter's crop. */
#define IN_PIXELS "^(Exif\\.Photo|Xmp\\.exif)\\.Subject(Area|Location)"
#define IN_FRACTIONS "^Xmp\\.(mwg-rs\\.Regions|MP\\.RegionInfo|iptcExt\\.ImageRegion|crs\\.(Has)?Crop)"
#define OF_WHOLE_PANORAMA "^Xmp\\.GPano\\."

static bool matches(const char *pattern, const char *name)
{
    return g_regex_match_simple(pattern, name, G_REGEX_RAW, 0);
}

static GStrv names_in(GExiv2Metadata *all, cli_tag_family family)
{
    return family == CLI_EXIF  ? gexiv2_metadata_get_exif_tags(all)
           : family == CLI_XMP ? gexiv2_metadata_get_xmp_tags(all)
                               : gexiv2_metadata_get_iptc_tags(all);
}

static void drop(GExiv2Metadata *all, const char *pattern)
{
    g_autoptr(GRegex) unwanted = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    for (cli_tag_family family = CLI_EXIF; family <= CLI_IPTC; family++) {
        g_auto(GStrv) names = names_in(all, family);
        for (char **name = names; *name; name++)
            if (g_regex_match(unwanted, *name, 0, NULL))
                gexiv2_metadata_try_clear_tag(all, *name, NULL);
    }
}

static void drop_first_directory_layout(GExiv2Metadata *all)
{
    g_auto(GStrv) names = names_in(all, CLI_EXIF);
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "Exif.Image.") && !matches(DESCRIPTIVE_NUMBERS, *name) &&
            g_strcmp0(gexiv2_metadata_try_get_tag_type(*name, NULL), "Ascii"))
            gexiv2_metadata_try_clear_tag(all, *name, NULL);
}

static void drop_old_record(GExiv2Metadata *all, const char *name)
{
    g_autofree char *text = gexiv2_metadata_try_get_tag_string(all, name, NULL);
    if (text &&
        cli_is_record(g_str_has_prefix(text, "lang=") && strchr(text, ' ') ? strchr(text, ' ') + 1 : text))
        gexiv2_metadata_try_clear_tag(all, name, NULL);
}

bool cli_photo_tags_have(const cli_photo_tags *tags, cli_tag_family family)
{
    g_auto(GStrv) names = tags ? names_in(tags->all, family) : NULL;
    for (char **name = names; name && *name; name++)
        if (!matches(BOILERPLATE "|^Xmp\\.pellucid\\.", *name))
            return true;
    return false;
}

static bool say_something(const cli_photo_tags *tags)
{
    g_autofree char *comment = gexiv2_metadata_try_get_comment(tags->all, NULL);
    return cli_photo_tags_have(tags, CLI_EXIF) || cli_photo_tags_have(tags, CLI_XMP) ||
           cli_photo_tags_have(tags, CLI_IPTC) || (comment && *comment);
}

/* gexiv2 takes seconds to list the tags of a larger packet. */
static void limit_xmp(GExiv2Metadata *all, cli_notes *notes)
{
    enum { MOST_KILOBYTES = 500 };
    g_autofree char *packet = gexiv2_metadata_try_get_xmp_packet(all, NULL);
    if (packet && strlen(packet) / 1000 >= MOST_KILOBYTES) {
        gexiv2_metadata_clear_xmp(all);
        cli_note(notes, "its XMP is past the limit of %d kB, and is not kept", MOST_KILOBYTES);
    }
}

static void start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    gexiv2_initialize();
    gexiv2_log_set_level(GEXIV2_LOG_LEVEL_MUTE);
    gexiv2_metadata_try_register_xmp_namespace("urn:pellucid:1/", "pellucid", NULL);
}

void cli_photo_tags_read(cli_metadata *metadata, GBytes *file)
{
    start();
    cli_photo_tags *tags = g_new0(cli_photo_tags, 1);
    tags->all = gexiv2_metadata_new();
    g_autoptr(GError) failure = NULL;
    if (gexiv2_metadata_open_buf(tags->all, g_bytes_get_data(file, NULL), (glong)g_bytes_get_size(file),
                                 &failure)) {
        limit_xmp(tags->all, &metadata->notes);
        tags->turned = gexiv2_metadata_try_get_orientation(tags->all, NULL) > GEXIV2_ORIENTATION_NORMAL;
        drop(tags->all, OF_OLD_PIXELS "|" OF_OLD_LAYOUT);
        drop_first_directory_layout(tags->all);
        drop_old_record(tags->all, "Xmp.dc.description");
        drop_old_record(tags->all, "Exif.Image.ImageDescription");
        if (say_something(tags))
            metadata->photo = g_steal_pointer(&tags);
    } else if (failure && !matches("unknown image type|unsupported format", failure->message)) {
        cli_note(&metadata->notes, "its EXIF, XMP and IPTC tags cannot be read, and are not kept");
    }
    g_clear_pointer(&tags, cli_photo_tags_free);
}

void cli_photo_tags_free(cli_photo_tags *tags)
{
    g_object_unref(tags->all);
    g_free(tags);
}

/* The old value's type may not hold the new one. */
static void set_anew(GExiv2Metadata *all, const char *name, const char *text)
{
    gexiv2_metadata_try_clear_tag(all, name, NULL);
    gexiv2_metadata_try_set_tag_string(all, name, text, NULL);
}

static void replace_number(GExiv2Metadata *all, const char *name, size_t number)
{
    g_autofree char *text = g_strdup_printf("%zu", number);
    if (gexiv2_metadata_try_has_tag(all, name, NULL))
        set_anew(all, name, text);
}

static void set_fraction(GExiv2Metadata *all, const char *name, double value)
{
    const int parts = value == rint(value) ? 1 : 1000;
    g_autofree char *text = g_strdup_printf("%.0f/%d", value * parts, parts);
    if (value > 0 && value * parts < G_MAXINT)
        set_anew(all, name, text);
}

static void scale_fraction(GExiv2Metadata *all, const char *name, double factor)
{
    int above, below;
    if (factor != 1 && gexiv2_metadata_try_get_exif_tag_rational(all, name, &above, &below, NULL) && below)
        set_fraction(all, name, factor * above / below);
}

static void move_once(cli_photo_tags *tags, const cli_move *move)
{
    if (tags->moved)
        return;
    tags->moved = true;
    if (tags->turned || cli_moves(move))
        drop(tags->all, IN_PIXELS);
    if (tags->turned || move->crop.width)
        drop(tags->all, IN_FRACTIONS);
    if (move->crop.width)
        drop(tags->all, OF_WHOLE_PANORAMA);
    scale_fraction(tags->all, "Exif.Photo.FocalPlaneXResolution", cli_zoom(move));
    scale_fraction(tags->all, "Exif.Photo.FocalPlaneYResolution", cli_zoom(move));
}

void cli_photo_tags_update(const cli_metadata *origin, const cli_raster *result, const char *record)
{
    GExiv2Metadata *all = origin->photo->all;
    move_once(origin->photo, &origin->move);
    replace_number(all, "Exif.Image.Orientation", GEXIV2_ORIENTATION_NORMAL);
    replace_number(all, "Xmp.tiff.Orientation", GEXIV2_ORIENTATION_NORMAL);
    replace_number(all, "Exif.Photo.PixelXDimension", result->width);
    replace_number(all, "Exif.Photo.PixelYDimension", result->height);
    replace_number(all, "Xmp.exif.PixelXDimension", result->width);
    replace_number(all, "Xmp.exif.PixelYDimension", result->height);
    const cli_resolution *r = &origin->resolution;
    if (r->unit_mm > 0 && r->across > 0) {
        const double to_inches = cli_zoom(&origin->move) * CLI_MM_PER_INCH / r->unit_mm;
        set_fraction(all, "Exif.Image.XResolution", (float)(r->across * to_inches));
        set_fraction(all, "Exif.Image.YResolution", (float)(r->down * to_inches));
        gexiv2_metadata_try_set_tag_string(all, "Exif.Image.ResolutionUnit", "2", NULL);
    }
    if (record)
        gexiv2_metadata_try_set_tag_string(all, record_tag, record, NULL);
}

/* Exiv2 rewrites only a file with a name, and misses a full disk. So it gets one in memory. */
bool cli_photo_tags_embed(GBytes **file, const cli_photo_tags *tags)
{
    const int fd = memfd_create("tagged", MFD_CLOEXEC);
    if (fd < 0)
        return false;
    g_autofree char *name = g_strdup_printf("/proc/self/fd/%d", fd);
    const size_t size = g_bytes_get_size(*file);
    const bool saved = write(fd, g_bytes_get_data(*file, NULL), size) == (ssize_t)size &&
                       gexiv2_metadata_save_file(tags->all, name, NULL);
    g_autoptr(GMappedFile) tagged = saved ? g_mapped_file_new_from_fd(fd, FALSE, NULL) : NULL;
    close(fd);
    if (tagged) {
        g_bytes_unref(*file);
        *file = g_mapped_file_get_bytes(tagged);
    }
    return tagged != NULL;
}

void cli_photo_tags_drop_xmp(cli_photo_tags *tags)
{
    g_autofree char *record = gexiv2_metadata_try_get_tag_string(tags->all, record_tag, NULL);
    gexiv2_metadata_clear_xmp(tags->all);
    if (record)
        set_anew(tags->all, record_tag, record);
}

GBytes *cli_photo_tags_exif(const cli_photo_tags *tags, bool labelled)
{
    static const uint8_t label[] = "Exif\0";
    GBytes *exif = cli_photo_tags_have(tags, CLI_EXIF)
                       ? gexiv2_metadata_get_exif_data(tags->all, GEXIV2_BYTE_ORDER_LITTLE, NULL)
                       : NULL;
    return exif && labelled ? g_byte_array_free_to_bytes(
                                  g_byte_array_prepend(g_bytes_unref_to_array(exif), label, sizeof label))
                            : exif;
}

char *cli_photo_tags_xmp(const cli_photo_tags *tags, const char *record)
{
    if (tags)
        return gexiv2_metadata_try_generate_xmp_packet(tags->all, GEXIV2_USE_COMPACT_FORMAT, 0, NULL);
    return !record
               ? NULL
               : g_markup_printf_escaped(
                     "<x:xmpmeta xmlns:x='adobe:ns:meta/'><rdf:RDF "
                     "xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>"
                     "<rdf:Description rdf:about='' "
                     "xmlns:dc='http://purl.org/dc/elements/1.1/'><dc:description><rdf:Alt>"
                     "<rdf:li "
                     "xml:lang='x-default'>%s</rdf:li></rdf:Alt></dc:description></rdf:Description></rdf:RDF>"
                     "</x:xmpmeta>",
                     record);
}
