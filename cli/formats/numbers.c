#include "formats/numbers.h"

#include "terminal/messages.h"

#include <math.h>

const cli_type_info cli_types[CLI_TYPE_COUNT] = {
    [CLI_F32] = {'f', 4, PEL_DEPTH_FLOAT, CLI_F32, 0, 0},
    [CLI_F64] = {'f', 8, PEL_DEPTH_FLOAT, CLI_F64, 0, 0},
    [CLI_U8] = {'u', 1, PEL_DEPTH_8, CLI_U8, 0, UINT8_MAX},
    [CLI_U16] = {'u', 2, PEL_DEPTH_16, CLI_U16, 0, UINT16_MAX},
    [CLI_U32] = {'u', 4, PEL_DEPTH_FLOAT, CLI_U32, 0, UINT32_MAX},
    [CLI_I8] = {'i', 1, PEL_DEPTH_FLOAT, CLI_I8, INT8_MIN, INT8_MAX},
    [CLI_I16] = {'i', 2, PEL_DEPTH_FLOAT, CLI_I16, INT16_MIN, INT16_MAX},
    [CLI_I32] = {'i', 4, PEL_DEPTH_FLOAT, CLI_I32, INT32_MIN, INT32_MAX},
    [CLI_BOOL] = {'b', 1, PEL_DEPTH_8, CLI_U8, 0, 0},
    [CLI_F16] = {'f', 2, PEL_DEPTH_FLOAT, CLI_F32, 0, 0},
    [CLI_U64] = {'u', 8, PEL_DEPTH_FLOAT, CLI_F64, 0, 0},
    [CLI_I64] = {'i', 8, PEL_DEPTH_FLOAT, CLI_F64, 0, 0},
};

bool cli_is_finer_than_float(cli_type type)
{
    return cli_types[type].size >= sizeof(float) && type != CLI_F32;
}

double cli_full_scale(pel_depth depth)
{
    return depth == PEL_DEPTH_8 ? UINT8_MAX : depth == PEL_DEPTH_16 ? UINT16_MAX : 1;
}

/* IEEE 754 binary16: a sign, 5 bits of exponent biased by 15, and 10 bits of fraction. */
static float from_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                            : exponent == 0 ? ldexpf((float)fraction, -24)
                                            : ldexpf((float)(1024 + fraction), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static void reverse(void *bytes, size_t size)
{
    for (uint8_t *low = bytes, *high = low + size - 1; low < high; low++, high--) {
        const uint8_t byte = *low;
        *low = *high;
        *high = byte;
    }
}

#define UNPACK(stored_type, expression)                                       \
    for (size_t i = 0; i < count; i++) {                                      \
        stored_type value;                                                    \
        memcpy(&value, (const char *)bytes + i * sizeof value, sizeof value); \
        if (swapped)                                                          \
            reverse(&value, sizeof value);                                    \
        out[i * stride] = (float)(expression);                                \
        if (exact)                                                            \
            exact[i * stride] = (double)(expression);                         \
    }                                                                         \
    break

void cli_unpack(float *out, double *exact, size_t stride, const void *bytes, size_t count, cli_type type,
                bool swapped)
{
    // clang-format off
    switch (type) {
    case CLI_F64:  UNPACK(double, value);
    case CLI_F16:  UNPACK(uint16_t, from_half(value));
    case CLI_BOOL: UNPACK(uint8_t, value ? UINT8_MAX : 0);
    case CLI_U8:   UNPACK(uint8_t, value);
    case CLI_U16:  UNPACK(uint16_t, value);
    case CLI_U32:  UNPACK(uint32_t, value);
    case CLI_U64:  UNPACK(uint64_t, value);
    case CLI_I8:   UNPACK(int8_t, value);
    case CLI_I16:  UNPACK(int16_t, value);
    case CLI_I32:  UNPACK(int32_t, value);
    case CLI_I64:  UNPACK(int64_t, value);
    default:       UNPACK(float, value);
    }
    // clang-format on
}

static void store(void *bytes, size_t i, cli_type type, double value)
{
    const cli_type_info *info = &cli_types[type];
    if (type == CLI_F32) {
        ((float *)bytes)[i] = (float)value;
    } else if (type == CLI_F64) {
        ((double *)bytes)[i] = value;
    } else {
        /* Signed and unsigned values alike are the low bytes of their two's complement. */
        const int64_t whole = llrint(value > info->least ? MIN(value, info->most) : info->least);
        if (info->size == 1)
            ((uint8_t *)bytes)[i] = (uint8_t)whole;
        else if (info->size == 2)
            ((uint16_t *)bytes)[i] = (uint16_t)whole;
        else
            ((uint32_t *)bytes)[i] = (uint32_t)whole;
    }
}

void cli_repack(cli_raster *raster, size_t index, double value)
{
    store(raster->bytes, index, raster->type, value);
}

/* Below an unsigned type's 0 there is only noise. */
bool cli_overflows(cli_type type, double value)
{
    const cli_type_info *info = &cli_types[type];
    return info->kind != 'f' && isfinite(value) &&
           (value > info->most + 0.5 || (info->kind == 'i' && value < info->least - 0.5));
}

/* The nearest integer of the type that does not mean "no data". */
static double as_data(double value, const cli_type_info *type, double no_data)
{
    const double whole = rint(CLAMP(value, type->least, type->most));
    if (whole != no_data)
        return whole;
    return whole == type->least || (value > whole && whole < type->most) ? whole + 1 : whole - 1;
}

static void store_values(cli_raster *raster, const float *values, size_t count, cli_mapping mapping)
{
    const cli_type_info *type = &cli_types[raster->type];
    const cli_no_data no_data = raster->no_data;
    const bool whole = type->kind != 'f';
    for (size_t i = 0; i < count; i++) {
        double value = mapping.gain * values[i] + mapping.offset;
        raster->clipped += cli_overflows(raster->type, value);
        if (isnan(value))
            value = no_data.declared ? no_data.value : whole ? 0 : value;
        else if (no_data.declared && whole)
            value = as_data(value, type, no_data.value);
        store(raster->bytes, i, raster->type, value);
    }
}

pel_status cli_pack(cli_raster *raster, const pel_image *image, cli_type type, cli_mapping mapping,
                    pel_error *err)
{
    const size_t channels = image->channels, count = image->height * image->width * channels;
    const size_t size = count * cli_types[type].size;
    *raster = (cli_raster){g_try_malloc(size), size,         image->height, image->width,
                           channels,           image->alpha, type,          .no_data = mapping.no_data};
    if (cli_types[type].kind != 'f')
        raster->no_data.value =
            rint(fmin(fmax(mapping.no_data.value, cli_types[type].least), cli_types[type].most));
    if (!raster->bytes)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for saving a %zux%zu image", image->width,
                        image->height);
    store_values(raster, image->data, count, mapping);
    for (size_t i = channels - 1; image->alpha && i < count; i += channels)
        store(raster->bytes, i, type, mapping.alpha_gain * image->data[i]);
    return PEL_OK;
}
