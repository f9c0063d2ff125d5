/* A weight file's table of tensors, and its first error. */
#include "models/formats.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct pel_weights_block {
    struct pel_weights_block *next;
    _Alignas(64) char memory[];
};

bool pel_weights_ok(const pel_weights *w)
{
    return w->error.status == PEL_OK;
}

pel_status pel_weights_fail(pel_weights *w, pel_status status, const char *format, ...)
{
    if (!pel_weights_ok(w))
        return w->error.status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(w->error.message, sizeof w->error.message, format, arguments);
    va_end(arguments);
    /* Messages quote names from the file, which must not steer a terminal. */
    for (char *c = w->error.message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return w->error.status = status;
}

pel_status pel_weights_check(const pel_weights *w, pel_error *err)
{
    if (err && !pel_weights_ok(w))
        *err = w->error;
    return w->error.status;
}

pel_status pel_weights_check_graph(const pel_weights *w, const pel_graph *g, pel_error *err)
{
    const bool starved = g && pel_graph_check(g, NULL) == PEL_ERR_MEMORY;
    return pel_weights_ok(w) || starved ? pel_graph_check(g, err) : pel_weights_check(w, err);
}

static void out_of_memory(pel_weights *w)
{
    pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for the weights");
}

void *pel_weights_alloc(pel_weights *w, size_t count, size_t size)
{
    if (!pel_weights_ok(w))
        return NULL;
    struct pel_weights_block *block =
        count < SIZE_MAX / 2 / size ? pel_alloc(1, sizeof *block + count * size) : NULL;
    if (!block) {
        out_of_memory(w);
        return NULL;
    }
    block->next = w->blocks;
    w->blocks = block;
    return block->memory;
}

pel_graph *pel_weights_graph(pel_weights *w, int channels)
{
    pel_graph *g = pel_graph_create(channels);
    if (!g)
        out_of_memory(w);
    return g;
}

size_t pel_dtype_size(pel_dtype dtype)
{
    static const size_t sizes[] = {[PEL_F16] = 2, [PEL_BF16] = 2, [PEL_F32] = 4, [PEL_F64] = 8};
    return sizes[dtype];
}

uint64_t pel_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static bool lies_in_its_data(const pel_stored_tensor *t)
{
    size_t last = 0, step;
    for (int k = 0; k < t->rank; k++) {
        if (t->shape[k] == 0)
            return true;
        if (__builtin_mul_overflow(t->shape[k] - 1, t->stride[k], &step) ||
            __builtin_add_overflow(last, step, &last))
            return false;
    }
    return t->dtype == PEL_NOT_FLOAT || last < t->available / pel_dtype_size(t->dtype);
}

static void make_room(pel_weights *w)
{
    const size_t capacity = 2 * w->capacity + 64;
    pel_stored_tensor *tensors = pel_weights_alloc(w, capacity, sizeof *tensors);
    if (!tensors)
        return;
    if (w->count)
        memcpy(tensors, w->tensors, w->count * sizeof *tensors);
    w->tensors = tensors;
    w->capacity = capacity;
}

void pel_weights_add(pel_weights *w, const char *name, pel_stored_tensor tensor)
{
    const size_t length = strlen(name);
    if (w->count == PEL_MAX_TENSORS)
        pel_weights_fail(w, PEL_ERR_LIMIT, "the file has more than %d tensors", PEL_MAX_TENSORS);
    if (length >= PEL_MAX_NAME)
        pel_weights_fail(w, PEL_ERR_LIMIT, "a tensor's name is over %d bytes: %.60s", PEL_MAX_NAME - 1, name);
    if (!lies_in_its_data(&tensor))
        pel_weights_fail(w, PEL_ERR_FORMAT, "tensor \"%s\" is larger than its data", name);
    if (w->count == w->capacity)
        make_room(w);
    char *copy = pel_weights_alloc(w, length + 1, 1);
    if (!copy)
        return;
    tensor.name = memcpy(copy, name, length + 1);
    w->tensors[w->count++] = tensor;
}

void pel_unmap_file(pel_mapped_file file)
{
    if (file.size)
        munmap((void *)file.bytes, file.size);
}

void pel_weights_close(pel_weights *w)
{
    if (!w)
        return;
    while (w->blocks) {
        struct pel_weights_block *next = w->blocks->next;
        pel_free(w->blocks);
        w->blocks = next;
    }
    json_decref(w->settings);
    json_decref(w->unread_overrides);
    pel_unmap_file(w->file);
    pel_free(w);
}
