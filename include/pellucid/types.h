/* Errors, images and limits: what every part of the API shares. */
#ifndef PELLUCID_TYPES_H
#define PELLUCID_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define PEL_API extern "C" __attribute__((visibility("default")))
#else
#define PEL_API __attribute__((visibility("default")))
#endif

typedef enum pel_status {
    PEL_OK,
    PEL_ERR_ARGUMENT,    /* A setting or a value makes no sense. */
    PEL_ERR_SHAPE,       /* Sizes do not fit together. */
    PEL_ERR_LIMIT,       /* Past one of the limits below. */
    PEL_ERR_MEMORY,      /* The job does not fit in memory. */
    PEL_ERR_FILE,        /* A file cannot be read or written. */
    PEL_ERR_FORMAT,      /* A file is damaged, or is not what it should be. */
    PEL_ERR_UNSUPPORTED, /* Valid, but this method, prior or device cannot do it. */
    PEL_ERR_NUMERIC,     /* The computation left the finite numbers. */
    PEL_ERR_DEVICE,      /* The GPU failed. */
    PEL_ERR_CALLBACK,    /* One of the caller's functions reported a failure. */
    PEL_CANCELLED,
} pel_status;

/* Filled on failure with one line that names the cause. Every `pel_error *` may be NULL. */
typedef struct pel_error {
    pel_status status;
    char message[512];

    /* What is at fault, or NULL if nothing in particular is: a setting's name, such as "blur" (also for its
     * kernel), "crop" or "read-noise", or an input's: "image", "mask", "only", "operator", "prior",
     * "calibration", "pictures", "truth", "hole", "lpips" or "lpips-backbone". The string is static. */
    const char *subject;
} pel_error;

/* Records a failure in `err`, with a message as printf would write it, and returns `status`. */
PEL_API pel_status pel_fail(pel_error *err, pel_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same with a subject. */
PEL_API pel_status pel_blame(pel_error *err, const char *subject, pel_status status, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

enum {
    PEL_MAX_PIXELS = 250 * 1000 * 1000,  /* Of an input and of a result. */
    PEL_MAX_VOXELS = 2000 * 1000 * 1000, /* Of a volume, which is solved in blocks. */
    PEL_MAX_CHANNELS = 64,
    PEL_MAX_KERNEL_SIDE = 1023,
    PEL_MAX_GRID_SIDE = 64, /* The columns, and the rows, of a grid of kernels. */
    PEL_MAX_SCALE = 32,
    PEL_MAX_CALLS = 100 * 1000,
    PEL_MAX_SAMPLES = 1000,
    PEL_MAX_THREADS = 256,
};

/* How the values were stored, which tells their nominal range and how they were rounded. */
typedef enum pel_depth {
    PEL_DEPTH_FLOAT, /* Any range; never rounded or clipped. */
    PEL_DEPTH_8,     /* Whole numbers from 0 to 255. */
    PEL_DEPTH_16,    /* Whole numbers from 0 to 65535. */
} pel_depth;

/* Three channels may be red, green and blue (see pel_channels). Any other number are separate pictures. */
typedef struct pel_image {
    float *data; /* height x width x channels, without gaps, in the file's own units. */
    size_t height, width, channels;
    pel_depth depth;
    bool alpha;    /* The last of the channels is opacity, and is carried along rather than restored. */
    size_t slices; /* Of a volume, whose data is so many images one after the other. 0 or 1: a flat image. */
} pel_image;

/* The layout of a mosaic of equal tiles, each the kernel at the centre of its part of the picture. All zeros:
 * one kernel. */
typedef struct pel_grid {
    size_t columns, rows;
} pel_grid;

/* Fails if the image's sizes are past the limits. */
PEL_API pel_status pel_image_check(const pel_image *image, pel_error *err);

/* Allocates `data` for the sizes that `image` already holds. Release it with pel_image_free. */
PEL_API pel_status pel_image_allocate(pel_image *image, pel_error *err);
PEL_API void pel_image_free(pel_image *image);

/* The values that mean black and full scale, as the library takes them when it is not told: 0 and 255 for 8
 * bits; 0 and the top of 8, 10, 12, 14 or 16 bits for 16; 0 and 1 for floats that lie near that; and for
 * other floats the range of all but their most extreme values. */
PEL_API void pel_image_range(double *black, double *white, const pel_image *image);

typedef enum pel_precision {
    PEL_PRECISION_FAST,  /* Reduced-precision products, where the hardware has faster ones. */
    PEL_PRECISION_EXACT, /* float32 throughout. */
} pel_precision;

typedef enum pel_device { PEL_DEVICE_AUTO, PEL_DEVICE_CPU, PEL_DEVICE_CUDA } pel_device;

PEL_API const char *pel_version(void);

/* The name of the CPU kernels in use, such as "avx512". The variable PELLUCID_ISA caps the choice. */
PEL_API const char *pel_net_kernels(void);

/* The number of threads that a setting of 0 stands for: one per core that this process may use. */
PEL_API size_t pel_default_threads(void);

#endif
