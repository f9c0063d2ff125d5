/* Opening a weight file: telling its format, and handing it to that format's reader. */
#include "base/memory.h"
#include "models/readers.h"
#include "pellucid/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
        pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for the weights");
    sort_tensors(w);

    const pel_status status = pel_weights_check(w, err);
    if (status == PEL_OK)
        *out = w;
    else
        pel_weights_close(w);
    return status;
}

static pel_status check_memory(double bytes, pel_error *err)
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
    } else if (info.st_size > 0 && (status = check_memory((double)info.st_size, err)) == PEL_OK) {
        const void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        if (bytes == MAP_FAILED)
            status = pel_fail(err, errno == ENOMEM ? PEL_ERR_MEMORY : PEL_ERR_FILE, "%s", strerror(errno));
        else
            *out = (pel_mapped_file){bytes, (size_t)info.st_size};
    }
    close(file);
    return status;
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
    if (*out && (status = check_memory(widened_bytes(*out), err)) != PEL_OK) {
        pel_weights_close(*out);
        *out = NULL;
    }
    return status;
}
