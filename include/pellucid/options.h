/* What to solve, and how. Start from pel_default_options(), then set fields, or set them by name as the
 * command line does. A number left at PEL_AUTO is estimated from the image or taken from the preset. */
#ifndef PELLUCID_OPTIONS_H
#define PELLUCID_OPTIONS_H

#include "pellucid/types.h"

#include <math.h>

#define PEL_AUTO ((double)NAN)

typedef enum pel_blur_kind {
    PEL_BLUR_NONE,
    PEL_BLUR_KERNEL,    /* Given in `kernel`. */
    PEL_BLUR_GAUSSIAN,  /* `size` is the standard deviation. */
    PEL_BLUR_DISK,      /* `size` is the radius. */
    PEL_BLUR_LINE,      /* `size` is the length. */
    PEL_BLUR_SHAKE,     /* A random camera shake, drawn from the seed. Only for pel_degrade. */
    PEL_BLUR_AUTO,      /* Found from the picture: a shake, a defocus or none. Only for pel_restore. */
    PEL_BLUR_TURN,      /* A random shake with rotation, drawn from the seed. Only for pel_degrade. */
    PEL_BLUR_WIDEFIELD, /* A microscope's PSF, from `optics` and the problem's `voxel`. */
    PEL_BLUR_CONFOCAL,  /* Likewise. */
} pel_blur_kind;

/* In micrometres. 0: not known. */
typedef struct pel_voxel {
    double xy, z;
} pel_voxel;

enum { PEL_MAX_WAVELENGTHS = 8 };

/* A microscope. 0 stands for "auto" in the settings' text, which a front end fills in from its file. */
typedef struct pel_optics {
    double aperture; /* Numerical. */
    double
        wavelengths[PEL_MAX_WAVELENGTHS]; /* Of the emission, in nanometres: one, or one for each channel. */
    double index;                         /* Refractive, of the immersion and the specimen alike. */
    double pinhole;                       /* A confocal's diameter in Airy units. 0: one. */
} pel_optics;

/* A true convolution. The centre of a kernel of side n is index n / 2, rounded down. */
typedef struct pel_blur {
    pel_blur_kind kind;
    double size;      /* In pixels. PEL_AUTO fits it, and the angle, from the picture. */
    double angle;     /* In degrees, anticlockwise from the horizontal. */
    pel_image kernel; /* One channel, or one for each of the image's; any sum. A volume's has slices. */
    pel_voxel voxel;  /* Of a kernel with slices, which is resampled if this is not the problem's. */
    pel_optics optics;
} pel_blur;

static inline bool pel_blur_is_optical(const pel_blur *blur)
{
    return blur->kind == PEL_BLUR_WIDEFIELD || blur->kind == PEL_BLUR_CONFOCAL;
}

/* What lies outside the frame, for blur. */
typedef enum pel_boundary {
    PEL_BOUNDARY_AUTO, /* Unknown for pel_restore, mirror for pel_degrade. */
    PEL_BOUNDARY_UNKNOWN,
    PEL_BOUNDARY_PERIODIC,
    PEL_BOUNDARY_MIRROR, /* The edge pixel is not repeated. */
} pel_boundary;

/* Whether the blur acted on light decoded from sRGB, or on the stored values. */
typedef enum pel_light { PEL_LIGHT_AUTO, PEL_LIGHT_LINEAR, PEL_LIGHT_STORED } pel_light;

/* Whether three channels are the colours of one picture, or each a measurement with its own noise. */
typedef enum pel_channels { PEL_CHANNELS_AUTO, PEL_CHANNELS_RGB, PEL_CHANNELS_SEPARATE } pel_channels;

/* A linear operator of the caller's, from a height x width x channels scene to an array of the size of the
 * measurement. Both functions overwrite their output and return 0 on success. With one, the problem's noise
 * must be stated in the measurement's own units, as a level, a gain of photons or a variance, and its black
 * and white are the scene's. */
typedef struct pel_operator {
    int (*forward)(void *context, float *y, const float *x); /* y = A x   */
    int (*adjoint)(void *context, float *x, const float *y); /* x = A^T y */
    void *context;
    const float *matrix; /* Or, in place of the functions, A itself: one row for each measured value. */
    size_t height, width, channels;
    size_t
        count; /* Of the measured values. Only pel_degrade needs it, and gives them as one row of floats. */
} pel_operator;

/* Photon counting: value = offset + gain * photons + read_noise * (standard Gaussian), in the
 * file's units. */
typedef struct pel_photons {
    double gain, offset, read_noise;
} pel_photons;

typedef struct pel_rect {
    size_t x, y, width, height;
} pel_rect;

/* What a file says of its values. All zeros: nothing. */
typedef struct pel_file_facts {
    /* A JPEG's quantisation tables for brightness and for colour, row by row and not in zigzag order, and
     * whether its colour was subsampled. */
    uint16_t jpeg_tables[2][64];
    bool jpeg_subsampled;

    bool has_no_data; /* Pixels with the value `no_data` hold no measurement, as NaN never does. */
    double no_data;

    bool measurement; /* The values are in proportion to light, as in FITS, ImageJ and OME files. */
} pel_file_facts;

/* The measurement, in the order in which its parts act: blur, scale, mask, noise. */
typedef struct pel_problem { /* NOLINT(clang-analyzer-optin.performance.Padding): that order comes first. */
    pel_blur blur;
    size_t scale;        /* The input is this many times smaller than the scene (bicubic). */
    pel_image mask;      /* White marks the input's missing pixels. No data: none is missing. */
    pel_operator custom; /* If it has a size, it takes the place of blur, scale and mask. */
    double noise;        /* Standard deviation of white noise, as a fraction of full scale. */
    pel_photons photons;
    pel_image variance; /* In place of those two: of each value or pixel, in the input's units squared. */
    bool variance_is_relative; /* It is right only up to a factor, as the inverse of a weight map is. */
    pel_image reference;       /* If it has data, the range and the noise are found from this other frame. */
    pel_channels channels;
    pel_boundary boundary;
    pel_light light;
    double black, white; /* The values that mean black and full scale. */
    pel_rect crop;       /* Restore only this part of the input. No width: all of it. */
    bool camera;         /* pel_degrade only: blur in linear light, mosaic, sensor noise, clipping. */
    pel_file_facts file;
    pel_grid blur_grid; /* The blur's kernel is such a mosaic, over the whole input. */
    pel_image only;     /* The blur acts only where this is white, and partly where it is grey. */
    pel_voxel voxel;    /* Of the input. */
} pel_problem;

typedef enum pel_preset {
    PEL_PRESET_FAST,  /* The paper's step on a fitted schedule, started from the measurement. */
    PEL_PRESET_PAPER, /* Algorithm 1 as published. */
} pel_preset;

typedef enum pel_method {
    PEL_METHOD_IMEX, /* The paper's. Only this one has a fast preset. */
    PEL_METHOD_DPS,
    PEL_METHOD_DIFFPIR,
    PEL_METHOD_DDRM,
    PEL_METHOD_RED_DIFF,
    PEL_METHOD_MGPS,
    PEL_METHOD_DAPS,
    PEL_METHOD_SC0, /* From here on, the paper's ablations. */
    PEL_METHOD_SC,
    PEL_METHOD_VM0,
    PEL_METHOD_VM,
    PEL_METHOD_NC,
    PEL_METHOD_PC,
    PEL_METHOD_RICHARDSON_LUCY, /* The classical reference, which uses no prior. */
} pel_method;

/* Setting any of `correctors` to `direct`, which belong to Algorithm 1, selects the paper's preset. */
typedef struct pel_sampling {
    pel_preset preset;
    pel_method method;
    long calls;        /* Every call of the prior counts. 0: the preset's. */
    long correctors;   /* How many of the calls are corrector steps. Negative: the preset's. */
    size_t iterations; /* Of Richardson-Lucy. 0: the usual 30. */
    double zeta;       /* Exploration: 0 is the probability-flow ODE, 1 the usual reverse SDE. */
    double tau_c;      /* Continuation. INFINITY turns it off. */
    double eta;        /* The corrector's step size. */
    bool direct;       /* Direct backward Euler: the noise goes inside the solve. */
    uint64_t seed;
} pel_sampling;

typedef struct pel_calibration pel_calibration;

/* What to compute beside the image. */
typedef struct pel_extras {
    bool bounds;
    double level;                       /* The share of true values that the bounds hold. */
    const pel_calibration *calibration; /* NULL: the prior's own. */
    size_t samples;                     /* How many different plausible images. */
    bool residual;
    bool unrounded; /* Images come back as floats in the input's units, whatever its depth. */
} pel_extras;

typedef struct pel_progress pel_progress;

/* Called on the caller's thread after each call of the prior, and every few hundredths of a second in
 * between. Returning anything but 0 cancels the job. */
typedef int pel_progress_fn(void *context, const pel_progress *progress);

struct pel_progress {
    size_t calls, total_calls; /* The total is 0 while the picture is still being analysed. */
    const void *estimate;      /* If not NULL, pel_progress_preview can show it. */
};

typedef struct pel_options {
    pel_problem problem;
    pel_sampling sampling;
    pel_extras extras;
    double strength; /* From 0, which returns the input, to 2. The default is 1. */
    size_t threads;  /* 0: pel_default_threads(). It never changes a result. */
    pel_progress_fn *progress;
    void *progress_context;
} pel_options;

PEL_API pel_options pel_default_options(void);

#endif
