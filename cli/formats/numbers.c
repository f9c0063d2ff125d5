#include "formats/numbers.h"

#include "messages.h"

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

float cli_unpack(const void *bytes, cli_type type, bool swapped)
{
    union {
        uint8_t bytes[8];
        int8_t i8;
        uint16_t u16;
        int16_t i16;
        uint32_t u32;
        int32_t i32;
        uint64_t u64;
        int64_t i64;
        float f32;
        double f64;
    } value = {0};
    const size_t size = cli_types[type].size;
    for (size_t i = 0; i < size; i++)
        value.bytes[i] = ((const uint8_t *)bytes)[swapped ? size - 1 - i : i];

    // clang-format off
    switch (type) {
    case CLI_F64:  return (float)value.f64;
    case CLI_F16:  return from_half(value.u16);
    case CLI_BOOL: return value.bytes[0] ? UINT8_MAX : 0;
    case CLI_U8:   return value.bytes[0];
    case CLI_U16:  return value.u16;
    case CLI_U32:  return (float)value.u32;
    case CLI_U64:  return (float)value.u64;
    case CLI_I8:   return value.i8;
    case CLI_I16:  return value.i16;
    case CLI_I32:  return (float)value.i32;
    case CLI_I64:  return (float)value.i64;
    default:       return value.f32;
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

pel_status cli_pack(cli_raster *raster, const pel_image *image, cli_type type, cli_mapping mapping,
                    pel_error *err)
{
    const size_t channels = image->channels, count = image->height * image->width * channels;
    const size_t size = count * cli_types[type].size;
    *raster =
        (cli_raster){g_try_malloc(size), size, image->height, image->width, channels, image->alpha, type};
    if (!raster->bytes)
        return cli_fail(err, PEL_ERR_MEMORY, "out of memory for saving a %zux%zu image", image->width,
                        image->height);
    for (size_t i = 0; i < count; i++)
        store(raster->bytes, i, type, mapping.gain * image->data[i] + mapping.offset);
    for (size_t i = channels - 1; image->alpha && i < count; i += channels)
        store(raster->bytes, i, type, mapping.alpha_gain * image->data[i]);
    return PEL_OK;
}
