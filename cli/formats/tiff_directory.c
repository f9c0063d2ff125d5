#include "formats/tiff_directory.h"

#include <unistd.h>

/* A directory is a count, entries of {id, type, count, value or offset}, and the offset of the next one. */
typedef struct directory {
    TIFF *tiff;
    size_t word; /* The size of an offset: 4, or 8 in BigTIFF. */
    uint64_t first_entry, end;
} directory;

/* 0 past the end of the file. */
static uint64_t read_number(TIFF *tiff, uint64_t at, size_t size)
{
    uint8_t bytes[8];
    uint64_t number = 0;
    const bool there = at <= INT64_MAX && pread(TIFFFileno(tiff), bytes, size, (off_t)at) == (ssize_t)size;
    for (size_t i = 0; there && i < size; i++)
        number = number << 8 | bytes[TIFFIsBigEndian(tiff) ? i : size - 1 - i];
    return number;
}

static void put_number(void *bytes, TIFF *tiff, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++, number >>= 8)
        ((uint8_t *)bytes)[TIFFIsBigEndian(tiff) ? size - 1 - i : i] = (uint8_t)number;
}

static size_t entry_size(size_t word)
{
    return 4 + 2 * word;
}

static directory current(TIFF *tiff)
{
    const bool big = read_number(tiff, 2, 2) == TIFF_VERSION_BIG;
    const size_t word = big ? 8 : 4, count_size = big ? 8 : 2;
    const uint64_t start = TIFFCurrentDirOffset(tiff),
                   count = MIN(read_number(tiff, start, count_size), UINT16_MAX);
    return (directory){tiff, word, start + count_size, start + count_size + count * entry_size(word)};
}

/* Where the entry is, or 0. */
static uint64_t find(const directory *d, uint32_t id)
{
    for (uint64_t at = d->first_entry; at < d->end; at += entry_size(d->word))
        if (read_number(d->tiff, at, 2) == id)
            return at;
    return 0;
}

bool cli_tiff_read_lut(uint16_t lut[CLI_LUT_SIZE], TIFF *tiff)
{
    const directory d = current(tiff);
    const uint64_t entry = find(&d, TIFFTAG_COLORMAP);
    if (!entry || read_number(tiff, entry + 2, 2) != TIFF_SHORT ||
        read_number(tiff, entry + 4, d.word) != CLI_LUT_SIZE)
        return false;
    const uint64_t values = read_number(tiff, entry + 4 + d.word, d.word);
    for (size_t i = 0; i < CLI_LUT_SIZE; i++)
        lut[i] = (uint16_t)read_number(tiff, values + 2 * i, 2);
    return true;
}

bool cli_tiff_rename_lut(TIFF *tiff)
{
    const directory d = current(tiff);
    const uint64_t entry = find(&d, CLI_TAG_LUT_STAND_IN);
    uint8_t id[2];
    put_number(id, tiff, TIFFTAG_COLORMAP, sizeof id);
    return !entry || pwrite(TIFFFileno(tiff), id, sizeof id, (off_t)entry) == sizeof id;
}

GBytes *cli_tiff_isolate_page(TIFF *tiff)
{
    const directory d = current(tiff);
    /* Writable here means private: the file itself does not change. */
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(TIFFFileno(tiff), TRUE, NULL);
    if (!file || g_mapped_file_get_length(file) < 2 * d.word)
        return NULL;
    char *bytes = g_mapped_file_get_contents(file);
    put_number(bytes + d.word, tiff, TIFFCurrentDirOffset(tiff), d.word);
    if (d.end + d.word <= g_mapped_file_get_length(file))
        put_number(bytes + d.end, tiff, 0, d.word);
    return g_mapped_file_get_bytes(file);
}
