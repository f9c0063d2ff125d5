/* The types in which files store their values, to and from float. */
#ifndef CLI_FORMATS_NUMBERS_H
#define CLI_FORMATS_NUMBERS_H

#include "pellucid/types.h"

typedef enum cli_type {
    CLI_F32,
    CLI_F64,
    CLI_U8,
    CLI_U16,
    CLI_U32,
    CLI_I8,
    CLI_I16,
    CLI_I32,
    CLI_BOOL, /* From here on, only read. True becomes 255. */
    CLI_F16,
    CLI_U64,
    CLI_I64,
    CLI_TYPE_COUNT,
} cli_type;

typedef struct cli_type_info {
    char kind; /* As NumPy has it: 'f', 'u', 'i' or 'b'. */
    size_t size;
    pel_depth depth;     /* What the library is told. */
    cli_type written_as; /* The nearest type that can be written. */
    double least, most;  /* Of an integer type that can be written. */
} cli_type_info;

extern const cli_type_info cli_types[CLI_TYPE_COUNT];

bool cli_is_finer_than_float(cli_type type);

/* Converts `count` values to every stride-th float of `out`, and double of `exact` unless that is NULL. */
void cli_unpack(float *out, double *exact, size_t stride, const void *bytes, size_t count, cli_type type,
                bool swapped);

/* The value by which a file marks what was not measured. In an image that is NaN. */
typedef struct cli_no_data {
    bool declared;
    double value;
} cli_no_data;

/* An image as a file will store it: interleaved, in this machine's byte order. */
typedef struct cli_raster {
    void *bytes;
    size_t size;
    size_t height, width, channels;
    bool alpha;
    cli_type type;
    cli_no_data no_data;
    size_t clipped; /* How many values were too large for the type, or too small for a signed one. */
} cli_raster;

/* The affine map from an image's values to a file's. Opacity has its own. */
typedef struct cli_mapping {
    double gain, offset, alpha_gain;
    cli_no_data no_data; /* What NaN becomes. If there is none, integers have 0. */
} cli_mapping;

/* Integers are rounded and clipped. Release raster->bytes with g_free. */
pel_status cli_pack(cli_raster *raster, const pel_image *image, cli_type type, cli_mapping mapping,
                    pel_error *err);

/* Stores one of the raster's values again. */
void cli_repack(cli_raster *raster, size_t index, double value);

/* Whether cli_pack would count the value as clipped. */
bool cli_overflows(cli_type type, double value);

/* 255, 65535, or 1 for floats. */
double cli_full_scale(pel_depth depth);

#endif
