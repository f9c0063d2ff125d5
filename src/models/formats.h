/* The inside of pel_weights, for the readers of each file format. */
#ifndef PEL_MODELS_FORMATS_H
#define PEL_MODELS_FORMATS_H

#include "models/weights.h"

#include <jansson.h>

/* Of a file's table of contents, and of a settings file. */
enum { PEL_MAX_HEADER_BYTES = 16 << 20 };

/* How many times its file's size the data may be, once inflated or repeated. */
enum { PEL_MAX_EXPANSION = 16 };

typedef enum pel_dtype { PEL_NOT_FLOAT, PEL_F16, PEL_BF16, PEL_F32, PEL_F64 } pel_dtype;

/* Element (i0, i1, ...) is the (sum of i_k stride_k)-th from `data`, which need not be aligned. */
typedef struct pel_stored_tensor {
    pel_dtype dtype;
    int rank;
    size_t shape[PEL_MAX_RANK], stride[PEL_MAX_RANK];
    const uint8_t *data;
    size_t available; /* Bytes from `data` on that it may use. */

    const char *name;
    const float *floats; /* Once it has been read. */
} pel_stored_tensor;

typedef struct pel_mapped_file {
    const char *bytes;
    size_t size;
} pel_mapped_file;

pel_status pel_map_file(pel_mapped_file *out, const char *path, pel_error *err);
void pel_unmap_file(pel_mapped_file file);

struct pel_weights {
    pel_error error;
    const uint8_t *bytes; /* The whole file. */
    size_t size;
    bool borrowed;        /* Some tensors point into `bytes`. */
    pel_mapped_file file; /* To be unmapped at the end. */

    pel_stored_tensor *tensors; /* Sorted by name once the file has been parsed. */
    size_t count, capacity;
    char prefix[PEL_MAX_NAME];
    size_t elements_read;
    uint64_t fingerprint;

    json_t *settings, *unread_overrides;
    struct pel_weights_block *blocks;
};

/* Aligned memory that lasts until the weights are closed. NULL once they have failed. */
void *pel_weights_alloc(pel_weights *w, size_t count, size_t size);

/* Lists a tensor, after checking that all its elements lie in the available bytes. The name is copied. */
void pel_weights_add(pel_weights *w, const char *name, pel_stored_tensor tensor);

size_t pel_dtype_size(pel_dtype dtype); /* 0 for PEL_NOT_FLOAT. */

/* An unsigned little-endian number of up to 8 bytes. */
uint64_t pel_little_endian(const uint8_t *bytes, size_t size);

/* Parses a JSON object, or fails the weights. The caller owns the result. */
json_t *pel_parse_object(pel_weights *w, const char *json, size_t size, const char *source);

#endif
