/* What ADM and diffusers' UNet2DModel share: their blocks, the stack of skips, and the embedding of time.
 * Each family supplies the names and the wiring. */
#ifndef PEL_MODELS_UNET_H
#define PEL_MODELS_UNET_H

#include "models/model.h"
#include "models/noise_table.h"

enum { PEL_UNET_MAX_BLOCKS = 256, PEL_UNET_MAX_LEVELS = 10, PEL_UNET_MAX_SIDE = 2048 };

typedef enum pel_prediction { PEL_PREDICTS_NOISE, PEL_PREDICTS_IMAGE, PEL_PREDICTS_VELOCITY } pel_prediction;

typedef struct pel_dense {
    const float *weight, *bias;
    int rows, columns;
} pel_dense;

/* How a noise level reaches the network: the model's state. */
typedef struct pel_unet_time {
    /* Set by the family. */
    pel_noise_table table;
    pel_prediction prediction;
    double time_scale, frequency_shift;
    bool cosines_first;
    bool centre_input; /* The network takes 2 x_t - 1. */

    pel_dense embed[2];
    struct pel_unet_projection {
        pel_dense dense;
        pel_span scale, shift; /* Side by side, if there is a scale. */
    } projections[PEL_UNET_MAX_BLOCKS];
    int projection_count;
} pel_unet_time;

typedef struct pel_unet_names {
    const char *embed[2], *stem, *head_norm, *head;
    const char *norm1, *conv1, *projection, *norm2, *conv2, *shortcut; /* Within a residual block. */
} pel_unet_names;

/* A U-Net while it is being built. Each block replaces `x`. */
typedef struct pel_unet {
    pel_model *model;
    pel_weights *w;
    const pel_unet_names *names;
    pel_unet_time *time;
    int groups; /* Of every normalisation, with `eps`. */
    float eps;
    float gain; /* On the output of the blocks that follow. 0 means 1. */

    pel_value x, skips[PEL_UNET_MAX_BLOCKS];
    int skip_count;
} pel_unet;

/* Adds the embedding of time and the stem, and pushes the stem's output. False on failure. */
bool pel_unet_begin(pel_unet *u, pel_model *model, const pel_unet_names *names);

/* Adds the head, once the skips have been used up and u->time is complete. */
void pel_unet_end(pel_unet *u);

void pel_unet_push(pel_unet *u);
pel_value pel_unet_pop(pel_unet *u);

int pel_unet_width(const pel_unet *u); /* The channels of x. */

/* Fills u->time->table from a named schedule. */
void pel_unet_schedule(pel_unet *u, pel_betas kind, int steps, double first, double last);

pel_dense pel_unet_dense(pel_unet *u, int rows, int columns, pel_name name);
pel_norm pel_unet_norm(pel_unet *u, int channels, pel_name name);

/* A residual block on x and `skip`, which may be PEL_NO_VALUE. */
void pel_unet_residual(pel_unet *u, pel_value skip, pel_resample resample, pel_name block);

/* Halving by a strided convolution; doubling, and then a convolution. */
void pel_unet_down(pel_unet *u, pel_padding padding, pel_name conv);
void pel_unet_up(pel_unet *u, pel_name conv);

typedef struct pel_unet_heads {
    int width;
    pel_dense qkv[3]; /* Each starts at the first row of the first head, */
    int stride;       /* and has the next head this many rows on. */
} pel_unet_heads;

/* x += out(attention(qkv(norm(x)))) */
void pel_unet_attention(pel_unet *u, pel_norm norm, const pel_unet_heads *heads, pel_name out);

#endif
