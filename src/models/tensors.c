/* Finding tensors by name, and turning them into floats. */
#include "models/formats.h"

#include "base/cpu.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Declares `name`, as the function's variadic arguments spell it. */
#define SPELL(name, format)                                       \
    pel_name name;                                                \
    va_list arguments;                                            \
    va_start(arguments, format);                                  \
    vsnprintf((name).text, sizeof(name).text, format, arguments); \
    va_end(arguments)

pel_name pel_name_of(const char *format, ...)
{
    SPELL(spelt, format);
    return spelt;
}

/* Averaged weights first, and then the least wrapped. */
static size_t prefix_rank(const char *name, size_t length)
{
    const bool averaged = memmem(name, length, "ema", 3) || memmem(name, length, "EMA", 3);
    return length + (averaged ? 0 : PEL_MAX_NAME);
}

bool pel_weights_select(pel_weights *w, const char *signature)
{
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < w->count; i++) {
        const char *name = w->tensors[i].name;
        if (strlen(name) < strlen(signature))
            continue;
        const size_t length = strlen(name) - strlen(signature);
        if (strcmp(name + length, signature) != 0 || (length && name[length - 1] != '.'))
            continue;
        if (prefix_rank(name, length) < best) {
            best = prefix_rank(name, length);
            snprintf(w->prefix, sizeof w->prefix, "%.*s", (int)length, name);
        }
    }
    return best != SIZE_MAX;
}

static int compare_name(const void *name, const void *tensor)
{
    return strcmp(name, ((const pel_stored_tensor *)tensor)->name);
}

static pel_stored_tensor *find(const pel_weights *w, const char *name)
{
    char full[2 * PEL_MAX_NAME];
    snprintf(full, sizeof full, "%s%s", w->prefix, name);
    return bsearch(full, w->tensors, w->count, sizeof *w->tensors, compare_name);
}

static pel_stored_tensor *require(pel_weights *w, const char *name)
{
    pel_stored_tensor *t = find(w, name);
    if (!t)
        pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s%s\" is missing", w->prefix, name);
    return pel_weights_ok(w) ? t : NULL;
}

bool pel_weights_has(const pel_weights *w, const char *name, ...)
{
    SPELL(spelt, name);
    return find(w, spelt.text) != NULL;
}

typedef struct shape_text {
    char text[PEL_MAX_RANK * 24];
} shape_text;

static shape_text describe(const size_t *shape, int rank)
{
    shape_text out = {""};
    for (int k = 0, at = 0; k < rank; k++)
        at += snprintf(out.text + at, sizeof out.text - (size_t)at, k ? ", %zu" : "%zu", shape[k]);
    return out;
}

int pel_weights_dim(pel_weights *w, int axis, const char *name, ...)
{
    enum { MAX_SIDE = 1 << 20 }; /* Families multiply sides by small numbers, in ints. */
    SPELL(spelt, name);
    const pel_stored_tensor *t = require(w, spelt.text);
    if (!t)
        return 0;
    if (axis < t->rank && 0 < t->shape[axis] && t->shape[axis] <= MAX_SIDE)
        return (int)t->shape[axis];
    pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s\" cannot have the shape [%s]", t->name,
                     describe(t->shape, t->rank).text);
    return 0;
}

static bool has_shape(pel_weights *w, const pel_stored_tensor *t, pel_dims dims)
{
    size_t want[PEL_MAX_RANK];
    int rank = 0;
    for (; rank < PEL_MAX_RANK && dims.side[rank]; rank++)
        want[rank] = (size_t)dims.side[rank];
    for (int k = 0; k < PEL_MAX_RANK; k++)
        if ((k < t->rank ? t->shape[k] : 1) != (k < rank ? want[k] : 1))
            return !pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s\" has the shape [%s], not [%s]", t->name,
                                     describe(t->shape, t->rank).text, describe(want, rank).text);
    return true;
}

PEL_INLINE float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A half's exponent is biased by 15, not 127. Multiplying mends that, and handles subnormal numbers too. */
PEL_INLINE float from_half(uint32_t half)
{
    const float size = (half & 0x7c00) == 0x7c00 ? INFINITY : from_bits((half & 0x7fff) << 13) * 0x1p112F;
    return half & 0x8000 ? -size : size;
}

PEL_INLINE float element(const uint8_t *data, pel_dtype dtype, size_t i)
{
    union {
        uint16_t half;
        float single;
        double wide;
    } value;
    switch (dtype) {
    case PEL_F64:
        memcpy(&value.wide, data + 8 * i, 8);
        return (float)value.wide;
    case PEL_F32:
        memcpy(&value.single, data + 4 * i, 4);
        return value.single;
    default:
        memcpy(&value.half, data + 2 * i, 2);
        return dtype == PEL_F16 ? from_half(value.half) : from_bits((uint32_t)value.half << 16);
    }
}

static bool is_dense(const pel_stored_tensor *t)
{
    size_t step = 1;
    for (int k = t->rank - 1; k >= 0; step *= t->shape[k--])
        if (t->shape[k] > 1 && t->stride[k] != step)
            return false;
    return true;
}

PEL_VECTORISED static void widen(float *restrict out, const uint8_t *data, pel_dtype dtype, size_t count)
{
    if (dtype == PEL_F16) /* The usual case. The loop is only vectorised for a constant type. */
        for (size_t i = 0; i < count; i++)
            out[i] = element(data, PEL_F16, i);
    else
        for (size_t i = 0; i < count; i++)
            out[i] = element(data, dtype, i);
}

static void gather(float *out, const pel_stored_tensor *t, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t rest = i, at = 0;
        for (int k = t->rank - 1; k >= 0; rest /= t->shape[k--])
            at += rest % t->shape[k] * t->stride[k];
        out[i] = element(t->data, t->dtype, at);
    }
}

static const float *as_floats(pel_weights *w, const pel_stored_tensor *t, size_t count)
{
    if (t->dtype == PEL_F32 && is_dense(t) && (uintptr_t)t->data % sizeof(float) == 0)
        return (const float *)(const void *)t->data;
    float *floats = pel_weights_alloc(w, count, sizeof *floats);
    if (floats && is_dense(t))
        widen(floats, t->data, t->dtype, count);
    else if (floats)
        gather(floats, t, count);
    return floats;
}

/* Whether all values are finite. The same pass sums their bits for the fingerprint. */
PEL_VECTORISED static bool inspect(uint32_t *checksum, const float *values, size_t count)
{
    uint32_t sum = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        sum += bits ^ (uint32_t)i;
        bits &= 0x7fffffff;
        largest = bits > largest ? bits : largest;
    }
    *checksum = sum;
    return largest < 0x7f800000;
}

static void read_tensor(pel_weights *w, pel_stored_tensor *t)
{
    double count = 1;
    for (int k = 0; k < t->rank; k++)
        count *= (double)t->shape[k];
    if (t->dtype == PEL_NOT_FLOAT)
        pel_weights_fail(w, PEL_ERR_UNSUPPORTED, "tensor \"%s\" is not made of 16-, 32- or 64-bit floats",
                         t->name);
    if (count + (double)w->elements_read > PEL_MAX_EXPANSION * (double)w->size)
        pel_weights_fail(w, PEL_ERR_LIMIT, "tensor \"%s\" is far larger than the file", t->name);
    if (!pel_weights_ok(w) || !(t->floats = as_floats(w, t, (size_t)count)))
        return;

    uint32_t checksum;
    if (!inspect(&checksum, t->floats, (size_t)count))
        pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s\" holds NaN or infinity", t->name);
    w->elements_read += (size_t)count;
    w->fingerprint = (w->fingerprint ^ checksum) * 0x100000001b3 + 1; /* FNV's prime. */
}

const float *pel_weights_floats(pel_weights *w, pel_dims dims, const char *name, ...)
{
    SPELL(spelt, name);
    pel_stored_tensor *t = require(w, spelt.text);
    if (t && has_shape(w, t, dims) && !t->floats)
        read_tensor(w, t);
    return t && pel_weights_ok(w) ? t->floats : NULL;
}

pel_value pel_weights_conv(pel_weights *w, pel_graph *g, pel_feed feed, pel_conv conv, pel_tail tail,
                           const char *name, ...)
{
    SPELL(spelt, name);
    int inputs = pel_graph_channels(g, feed.x) + pel_graph_channels(g, feed.x2);
    if (inputs == 0) /* The graph has failed, and will say why. */
        return PEL_NO_VALUE;
    inputs = feed.resample == PEL_UNSHUFFLE2 ? inputs * 4
             : feed.resample == PEL_SHUFFLE2 ? inputs / 4
                                             : inputs;
    conv.weight =
        pel_weights_floats(w, PEL_DIMS(conv.channels, inputs, conv.size, conv.size), "%s.weight", spelt.text);
    if (pel_weights_has(w, "%s.bias", spelt.text))
        tail.bias = pel_weights_floats(w, PEL_DIMS(conv.channels), "%s.bias", spelt.text);
    return pel_graph_conv(g, feed, conv, tail);
}

pel_value pel_weights_halve(pel_weights *w, pel_graph *g, pel_value x, const char *name, ...)
{
    SPELL(spelt, name);
    if (!x)
        return PEL_NO_VALUE;
    pel_conv conv = {.channels = pel_weights_dim(w, 0, "%s", spelt.text), .size = 1};
    conv.weight =
        pel_weights_floats(w, PEL_DIMS(conv.channels, pel_graph_channels(g, x), 2, 2), "%s", spelt.text);
    return pel_graph_conv(g, (pel_feed){.x = x, .resample = PEL_UNSHUFFLE2}, conv, (pel_tail){0});
}

pel_value pel_weights_double(pel_weights *w, pel_graph *g, pel_value x, pel_value residual, const char *name,
                             ...)
{
    SPELL(spelt, name);
    if (!x)
        return PEL_NO_VALUE;
    const int inputs = pel_graph_channels(g, x), outputs = pel_weights_dim(w, 1, "%s", spelt.text);
    const float *stored = pel_weights_floats(w, PEL_DIMS(inputs, outputs, 2, 2), "%s", spelt.text);
    const size_t rows = 4 * (size_t)outputs, columns = (size_t)inputs;
    float *transposed = stored ? pel_graph_floats(g, rows * columns) : NULL;
    for (size_t i = 0; transposed && i < rows * columns; i++)
        transposed[i] = stored[i % columns * rows + i / columns];

    const pel_conv conv = {.channels = 4 * outputs, .size = 1, .weight = transposed};
    const pel_value packed = pel_graph_conv(g, (pel_feed){.x = x}, conv, (pel_tail){0});
    return pel_graph_map(g, (pel_feed){.x = packed, .resample = PEL_SHUFFLE2},
                         (pel_tail){.residual = residual});
}

void pel_weights_require_all_read(pel_weights *w)
{
    for (const pel_stored_tensor *t = w->tensors; t < w->tensors + w->count; t++)
        if (!t->floats && t->dtype != PEL_NOT_FLOAT && strncmp(t->name, w->prefix, strlen(w->prefix)) == 0 &&
            strchr(t->name + strlen(w->prefix), '.'))
            pel_weights_fail(w, PEL_ERR_UNSUPPORTED, "tensor \"%s\" belongs to a layer that is not supported",
                             t->name);
}

uint64_t pel_weights_fingerprint(const pel_weights *w)
{
    return w->fingerprint;
}
