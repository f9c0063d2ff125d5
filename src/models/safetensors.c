/* The safetensors format: the size of a JSON header as 8 bytes, the header, and then dense tensors. */
#include "models/readers.h"

#include <string.h>

static pel_dtype dtype_named(const char *name)
{
    static const char *const names[] = {
        [PEL_F16] = "F16", [PEL_BF16] = "BF16", [PEL_F32] = "F32", [PEL_F64] = "F64"};
    for (pel_dtype dtype = PEL_F16; dtype <= PEL_F64; dtype++)
        if (strcmp(name, names[dtype]) == 0)
            return dtype;
    return PEL_NOT_FLOAT;
}

/* Sets the shape and the row-major strides, and the number of bytes that they span. */
static bool read_shape(pel_stored_tensor *t, size_t *bytes, const json_t *shape)
{
    if (!json_is_array(shape) || json_array_size(shape) > PEL_MAX_RANK)
        return false;
    t->rank = (int)json_array_size(shape);
    size_t count = 1;
    for (int k = t->rank - 1; k >= 0; k--) {
        const json_t *side = json_array_get(shape, (size_t)k);
        t->shape[k] = (size_t)json_integer_value(side);
        t->stride[k] = count;
        if (!json_is_integer(side) || json_integer_value(side) < 0 ||
            __builtin_mul_overflow(count, t->shape[k], &count))
            return false;
    }
    return !__builtin_mul_overflow(count, pel_dtype_size(t->dtype), bytes);
}

static void read_entry(pel_weights *w, const char *name, json_t *entry, size_t data_start)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets", &begin,
                    &end) ||
        begin < 0 || end < begin) {
        pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s\" lacks a valid dtype, shape or data_offsets", name);
        return;
    }
    if ((size_t)end > w->size - data_start) {
        pel_weights_fail(w, PEL_ERR_FORMAT, "the file is truncated: tensor \"%s\" ends at byte %zu of %zu",
                         name, data_start + (size_t)end, w->size);
        return;
    }
    pel_stored_tensor t = {.dtype = dtype_named(dtype),
                           .data = w->bytes + data_start + begin,
                           .available = (size_t)(end - begin)};
    size_t bytes;
    if (!read_shape(&t, &bytes, shape) || (t.dtype != PEL_NOT_FLOAT && bytes != t.available))
        pel_weights_fail(w, PEL_ERR_FORMAT, "the shape of tensor \"%s\" does not match its %zu bytes", name,
                         t.available);
    else
        pel_weights_add(w, name, t);
}

void pel_read_safetensors(pel_weights *w)
{
    const uint64_t header_size = pel_little_endian(w->bytes, 8);
    if (header_size > w->size - 8) {
        pel_weights_fail(w, PEL_ERR_FORMAT, "the file is truncated: it ends inside its header");
        return;
    }
    json_t *header = pel_parse_object(w, (const char *)w->bytes + 8, header_size, "the header"), *entry;
    const char *name;
    json_object_foreach(header, name, entry)
    {
        if (strcmp(name, "__metadata__") != 0)
            read_entry(w, name, entry, 8 + header_size);
        else if (json_is_object(entry) && json_object_update(w->settings, entry))
            pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for the metadata");
    }
    json_decref(header);
    w->borrowed = true;
}
