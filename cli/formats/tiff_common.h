/* What reading and writing TIFF share. */
#ifndef CLI_FORMATS_TIFF_COMMON_H
#define CLI_FORMATS_TIFF_COMMON_H

#include "formats/numbers.h"

#include <tiffio.h>

/* libtiff would print its messages. */
static inline void silence(void)
{
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
}

static inline int sample_format_of(cli_type type)
{
    const char kind = cli_types[type].kind;
    return kind == 'f' ? SAMPLEFORMAT_IEEEFP : kind == 'i' ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

#endif
