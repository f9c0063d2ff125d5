/* executor.h: runs a program's steps on the CPU, one image at a time. Each step is shared among the threads
 * in tasks whose bounds depend on the shapes alone wherever they could change a sum, so the thread count
 * changes no bit. */
#ifndef PEL_NET_EXECUTOR_H
#define PEL_NET_EXECUTOR_H

#include "net/program.h"
#include "net/shares.h"

/* Floats that a step borrows while it runs. */
typedef struct pel_needs {
    size_t worker; /* For each thread. */
    size_t shared;
    size_t sums; /* For the parts of a sum over an image. */
} pel_needs;

typedef struct pel_executor {
    const pel_kernels *kernels;
    const pel_program *program;
    size_t threads;

    float *arena; /* Of the image in hand. */
    float *workers, *shared, *sums;
    size_t worker_floats;
    float *ones, *zeros, *bias; /* Each as long as the widest source. */

    const float *conditioning, *input;
    float *const *outputs;
    size_t image;
} pel_executor;

/* What most tasks are given. */
typedef struct pel_step_work {
    const pel_executor *e;
    const pel_step *step;
    pel_source source;
    pel_sink sink;
} pel_step_work;

static inline const pel_tensor *pel_shape_of(const pel_executor *e, pel_tensor_id t)
{
    return &e->program->tensors[t];
}

static inline float *pel_data_of(const pel_executor *e, pel_tensor_id t)
{
    return t ? e->arena + e->program->tensors[t].offset : NULL;
}

static inline float *pel_worker_scratch(const pel_executor *e, size_t worker)
{
    return e->workers + worker * e->worker_floats;
}

/* steps.c */
pel_needs pel_step_needs(const pel_program *p, const pel_step *s, const pel_kernels *k);
void pel_step_run(const pel_executor *e, const pel_step *s);

/* conv.c */
pel_layout pel_conv_layout(const pel_program *p, const pel_step *s, bool int16, size_t threads);
size_t pel_conv_panel_floats(const pel_layout *l, int panel);
pel_needs pel_conv_needs(const pel_program *p, const pel_step *s, const pel_kernels *k);
/* Returns how many parts of the output's sums it left in e->sums; 0 if it gathered none. */
size_t pel_conv_run(const pel_step_work *job);

/* norm.c */
size_t pel_norm_parts(const pel_tensor *t);
void pel_moments_run(const pel_executor *e, pel_tensor_id t, size_t parts_gathered);
void pel_affine_run(const pel_executor *e, const pel_step *s);
void pel_backward_run(const pel_executor *e, const pel_step *s);

/* attention.c */
pel_needs pel_attention_needs(const pel_program *p, const pel_step *s);
void pel_attention_run(const pel_executor *e, const pel_step *s);

#endif
