/* Opening a weight file: telling its format, and keeping its table of tensors. */
#include "models/formats.h"

#include "base/memory.h"
#include "pellucid/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool has_at(const pel_weights *w, size_t offset, const char *mark)
{
    return w->size >= offset + strlen(mark) && memcmp(w->bytes + offset, mark, strlen(mark)) == 0;
}

static void read_by_content(pel_weights *w)
{
    static const char legacy_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    if (has_at(w, 0, "PK\3\4"))
        pel_read_torch_zip(w);
    else if (has_at(w, 2, legacy_magic) || has_at(w, 11, legacy_magic)) /* Protocol 4 puts a frame first. */
        pel_read_torch_legacy(w);
    else if (has_at(w, 8, "{") && w->bytes[7] == 0)
        pel_read_safetensors(w);
    else if (has_at(w, 0, "version https://git-lfs"))
        pel_weights_fail(w, PEL_ERR_FORMAT, "this is a Git LFS pointer, not weights: run `git lfs pull`");
    else if (has_at(w, 0, "<"))
        pel_weights_fail(w, PEL_ERR_FORMAT, "this is a web page, not weights: download the file itself");
    else
        pel_weights_fail(w, PEL_ERR_FORMAT, "this is %s",
                         w->size ? "neither a safetensors file nor a PyTorch checkpoint" : "an empty file");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const pel_stored_tensor *)a)->name, ((const pel_stored_tensor *)b)->name);
}

static void sort_tensors(pel_weights *w)
{
    if (w->count == 0) {
        pel_weights_fail(w, PEL_ERR_FORMAT, "the file holds no tensors");
        return;
    }
    qsort(w->tensors, w->count, sizeof *w->tensors, by_name);
    for (size_t i = 1; i < w->count; i++)
        if (by_name(&w->tensors[i - 1], &w->tensors[i]) == 0)
            pel_weights_fail(w, PEL_ERR_FORMAT, "two tensors are named \"%s\"", w->tensors[i].name);
}

pel_status pel_weights_parse(pel_weights **out, const void *bytes, size_t size, pel_error *err)
{
    *out = NULL;
    pel_weights *w = pel_alloc(1, sizeof *w);
    if (!w)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the weights");
    *w = (pel_weights){.bytes = bytes, .size = size, .settings = json_object()};
    if (w->settings)
        read_by_content(w);
    else
        out_of_memory(w);
    sort_tensors(w);

    const pel_status status = pel_weights_check(w, err);
    if (status == PEL_OK)
        *out = w;
    else
        pel_weights_close(w);
    return status;
}

static pel_status check_room(double bytes, pel_error *err)
{
    const double available = pel_memory_available();
    if (bytes <= available)
        return PEL_OK;
    return pel_fail(
        err, PEL_ERR_MEMORY,
        "these weights need %.2f GB of memory before any work, and %.2f GB is available; a smaller "
        "network, such as the built-in prior, would fit",
        1e-9 * bytes, 1e-9 * available);
}

pel_status pel_map_file(pel_mapped_file *out, const char *path, pel_error *err)
{
    *out = (pel_mapped_file){.bytes = ""};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not hold us up. */
    if (file < 0)
        return pel_fail(err, PEL_ERR_FILE, "%s", strerror(errno));

    pel_status status = PEL_OK;
    struct stat info;
    if (fstat(file, &info) || !S_ISREG(info.st_mode)) {
        status = pel_fail(err, PEL_ERR_FILE, "not a plain file");
    } else if (info.st_size > 0 && (status = check_room((double)info.st_size, err)) == PEL_OK) {
        const void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        if (bytes == MAP_FAILED)
            status = pel_fail(err, errno == ENOMEM ? PEL_ERR_MEMORY : PEL_ERR_FILE, "%s", strerror(errno));
        else
            *out = (pel_mapped_file){bytes, (size_t)info.st_size};
    }
    close(file);
    return status;
}

void pel_unmap_file(pel_mapped_file file)
{
    if (file.size)
        munmap((void *)file.bytes, file.size);
}

/* 16-bit tensors are copied as floats when they are read. */
static double widened_bytes(const pel_weights *w)
{
    double bytes = 0;
    for (const pel_stored_tensor *t = w->tensors; t < w->tensors + w->count; t++) {
        double size = pel_dtype_size(t->dtype) == 2 ? sizeof(float) : 0;
        for (int k = 0; k < t->rank; k++)
            size *= (double)t->shape[k];
        bytes += size;
    }
    return bytes;
}

pel_status pel_weights_open(pel_weights **out, const char *path, pel_error *err)
{
    *out = NULL;
    pel_mapped_file file;
    pel_status status = pel_map_file(&file, path, err);
    if (status == PEL_OK)
        status = pel_weights_parse(out, file.bytes, file.size, err);
    if (*out && (*out)->borrowed)
        (*out)->file = file;
    else
        pel_unmap_file(file);
    if (*out && (status = check_room(widened_bytes(*out), err)) != PEL_OK) {
        pel_weights_close(*out);
        *out = NULL;
    }
    return status;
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
