/* A network on the GPU. It runs the steps that net/program.h makes for the CPU, on a whole batch at once. */
#ifndef PEL_CUDA_PLAN_H
#define PEL_CUDA_PLAN_H

#include "cuda/driver.h"
#include "cuda/store.h"
#include "net/net.h"

typedef struct pel_gpu_plan pel_gpu_plan;

/* The forward or the gradient steps: an import, a body that is recorded, and exports. The two ends touch the
 * caller's buffers, which may differ in each call. */
typedef struct pel_pass {
    pel_gpu_plan *plan;
    int import, exports, end; /* Steps. */
    pel_recording *recording;
} pel_pass;

/* How many calls the host may be ahead of the GPU. */
enum { PEL_CALLS_AHEAD = 4 };

struct pel_gpu_plan {
    pel_net_plan base;
    pel_program program;
    pel_weight_store *store;
    bool fast;
    pel_gpu_features uses;
    int images; /* In each launch. It divides the batch. */

    char *memory; /* Starts with the arena, and holds the next three. */
    char *scratch;
    float *conditioning;
    double *tallies; /* The forward pass's; as many for the gradient; then the gradient's peaks. */
    size_t tally_count;
    size_t *tally_offsets; /* For one image, by the `affine` tensor of each step with a norm. */

    pel_pass passes[2];
    float *staging; /* Shared with the host: the conditioning of the calls in flight. */
    pel_fence *fences[PEL_CALLS_AHEAD];
    size_t calls;
    bool has_run;
};

static inline size_t pel_gpu_element_size(const pel_gpu_plan *plan)
{
    return plan->uses.half ? 2 : 4;
}

static inline void *pel_gpu_data(const pel_gpu_plan *plan, pel_tensor_id t)
{
    const size_t size = plan->images * pel_gpu_element_size(plan);
    return t ? plan->memory + plan->program.tensors[t].offset * size : NULL;
}

/* net.c */
pel_status pel_gpu_net_create(pel_net **out, const pel_graph *graph, pel_precision precision, pel_run *run);

/* steps.c */
pel_gpu_source pel_gpu_source_of(pel_gpu_plan *plan, const pel_step *s, pel_run *run);
pel_gpu_sink pel_gpu_sink_of(pel_gpu_plan *plan, const pel_step *s, pel_run *run);
/* A source that only reads this memory, and a sink that only writes it. */
pel_gpu_source pel_gpu_bare_source(const void *x, pel_tensor shape);
pel_gpu_sink pel_gpu_bare_sink(void *y, pel_tensor shape);
void pel_gpu_run_map(const pel_gpu_plan *plan, const pel_map_launch *job, pel_run *run);
/* A block that halves the size takes the mean of its input twice, with and without a norm. This gives the
 * later, plain one to the earlier step as a second output, and leaves a step with none. Call it before
 * placing. */
void pel_gpu_pair_means(pel_program *p);
size_t pel_gpu_step_scratch(const pel_gpu_plan *plan, const pel_step *s); /* In bytes. */
pel_enqueue pel_gpu_enqueue_pass;                                         /* Its context is a pel_pass. */

/* conv.c */
/* Finds the 1x1 shortcuts that a fused convolution can add in passing. Each moves to just after that step and
 * loses its output, so that it keeps its inputs alive and does nothing else. Call it before placing. */
void pel_gpu_fold_shortcuts(pel_gpu_plan *plan);
size_t pel_gpu_conv_scratch(const pel_gpu_plan *plan, const pel_step *s);
/* Returns how many of the sink's tallies it served. */
int pel_gpu_run_conv(pel_gpu_plan *plan, const pel_step *s, pel_run *run);

/* attention.c */
size_t pel_gpu_attention_scratch(const pel_gpu_plan *plan, const pel_step *s);
void pel_gpu_run_attention(const pel_gpu_plan *plan, const pel_step *s, pel_run *run);

/* Parts of the scratch start at multiples of this. */
enum { PEL_GPU_ALIGNMENT = 256 };

#endif
