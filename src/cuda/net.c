/* The GPU's net and its plans: their memory, and the calls of net.h. */
#include "cuda/backend.h"
#include "cuda/chain.h"
#include "cuda/plan.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_IMAGES = 65535 }; /* A grid's third side. */

typedef struct gpu_net {
    pel_net base;
    pel_precision precision;
    pel_alarm *alarm;
    pel_weight_store store;
    /* Making a plan costs as much as several calls, so the last to be destroyed waits for the next job. */
    pel_gpu_plan *idle;
} gpu_net;

/* Guards every net's store and idle plan, and the recorder. */
static pthread_mutex_t planning = PTHREAD_MUTEX_INITIALIZER;

static void free_plan(pel_gpu_plan *plan)
{
    if (!plan)
        return;
    pel_gpu_free_shared(plan->staging);
    for (int i = 0; i < PEL_CALLS_AHEAD; i++)
        pel_gpu_free_fence(plan->fences[i]);
    for (int i = 0; i < 2; i++)
        pel_gpu_free_recording(plan->passes[i].recording);
    pel_gpu_free(plan->memory);
    pel_program_free(&plan->program);
    free(plan->tally_offsets);
    free(plan);
}

/* Numbers the tallies, and returns how many doubles one image needs. */
static size_t number_tallies(pel_gpu_plan *plan)
{
    const pel_program *p = &plan->program;
    size_t count = 0;
    for (const pel_step *s = p->steps; s < p->steps + p->forward_count; s++)
        if (s->feed && s->feed->norm.groups) {
            plan->tally_offsets[s->affine] = count;
            count += (size_t)s->feed->norm.groups * PEL_TALLY_PITCH;
        }
    return count;
}

static bool indices_fit(const pel_gpu_plan *plan)
{
    const pel_program *p = &plan->program;
    size_t largest = 0;
    for (const pel_step *s = p->steps; s < p->steps + p->step_count; s++) {
        const pel_tensor source = pel_source_shape(p, s), *y = &p->tensors[s->y[0]];
        const size_t padded = (size_t)(source.h + s->window.size) * (source.w + s->window.size);
        largest = pel_max(largest, pel_max(padded * source.width, pel_tensor_pixels(y) * y->width));
    }
    return plan->images <= MOST_IMAGES && largest * plan->images < INT_MAX;
}

/* Whether there is memory for plan->images at once. */
static bool allocate(pel_gpu_plan *plan)
{
    const pel_program *p = &plan->program;
    size_t scratch = 0;
    for (const pel_step *s = p->steps; s < p->steps + p->step_count; s++)
        scratch = pel_max(scratch, pel_gpu_step_scratch(plan, s));
    const size_t arena = p->arena_floats * plan->images * pel_gpu_element_size(plan);
    const size_t conditioning = (plan->base.net->graph->conditioning_size + PEL_OCTET) * sizeof(float);
    plan->tally_count = number_tallies(plan) * plan->images;

    const size_t scratch_at = pel_round_up(arena, PEL_GPU_ALIGNMENT), conditioning_at = scratch_at + scratch;
    const size_t tallies_at = pel_round_up(conditioning_at + conditioning, PEL_GPU_ALIGNMENT);
    const size_t bytes = tallies_at + 2 * plan->tally_count * sizeof(double) + plan->images * sizeof(int);
    if (!indices_fit(plan) || !(plan->memory = pel_gpu_alloc(bytes)))
        return false;
    plan->scratch = plan->memory + scratch_at;
    plan->conditioning = (float *)(plan->memory + conditioning_at);
    plan->tallies = (double *)(plan->memory + tallies_at);
    return true;
}

/* A batch that does not fit goes in equal parts, unless a gradient needs all its activations. */
static void allocate_or_split(pel_gpu_plan *plan, pel_run *run)
{
    const pel_net_plan_spec spec = plan->base.spec;
    for (int parts = 1; parts <= (spec.gradient ? 1 : spec.batch); parts++) {
        plan->images = spec.batch / parts;
        if (spec.batch % parts == 0 && allocate(plan))
            return;
    }
    pel_run_fail(run, PEL_ERR_MEMORY, "out of GPU memory for the network's activations at %dx%d", spec.w,
                 spec.h);
}

static void record_pass(pel_gpu_plan *plan, pel_pass *pass, int first, int end, pel_run *run)
{
    const pel_step *steps = plan->program.steps;
    *pass = (pel_pass){plan, first, end, end, NULL};
    while (steps[pass->exports - 1].kind == PEL_STEP_EXPORT)
        pass->exports--;
    assert(steps[first].kind == PEL_STEP_IMPORT);
    pass->recording = pel_gpu_record(pel_gpu_enqueue_pass, pass, run);
}

static void build(pel_gpu_plan *plan, pel_run *run)
{
    const pel_net_plan_spec spec = plan->base.spec;
    const pel_graph *graph = plan->base.net->graph;
    pel_program *p = &plan->program;
    if (pel_program_lower(p, graph, spec.h, spec.w, PEL_OCTET, &run->error) != PEL_OK ||
        (spec.gradient && pel_program_add_gradient(p, &run->error) != PEL_OK))
        return;
    pel_gpu_fold_shortcuts(plan);
    pel_gpu_pair_means(p);
    if (pel_program_place(p, &run->error) != PEL_OK)
        return;
    plan->tally_offsets = calloc(p->tensor_count, sizeof *plan->tally_offsets);
    plan->staging = pel_gpu_alloc_shared((PEL_CALLS_AHEAD * graph->conditioning_size + 1) * sizeof(float));
    if (!plan->tally_offsets || !plan->staging) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network's plan");
        return;
    }
    allocate_or_split(plan, run);
    record_pass(plan, &plan->passes[0], 0, p->forward_count, run);
    if (spec.gradient)
        record_pass(plan, &plan->passes[1], p->forward_count, p->step_count, run);
}

static pel_gpu_plan *find_or_build(gpu_net *net, pel_net_plan_spec spec, pel_run *run)
{
    const bool fast = net->precision == PEL_PRECISION_FAST && !net->alarm->raised;
    pel_gpu_plan *plan = net->idle;
    net->idle = NULL;
    if (plan && plan->fast == fast && plan->base.spec.batch == spec.batch && plan->base.spec.h == spec.h &&
        plan->base.spec.w == spec.w && plan->base.spec.gradient == spec.gradient) {
        plan->has_run = false;
        return plan;
    }
    free_plan(plan);
    if (!(plan = calloc(1, sizeof *plan))) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network's plan");
        return NULL;
    }
    plan->base = (pel_net_plan){&net->base, spec};
    plan->store = &net->store;
    plan->fast = fast;
    plan->uses = fast ? pel_gpu_features_of_device() : (pel_gpu_features){0};
    build(plan, run);
    if (pel_run_ok(run))
        return plan;
    free_plan(plan);
    return NULL;
}

static pel_status plan_create(pel_net_plan **out, const pel_net *net, pel_net_plan_spec spec, pel_run *run)
{
    *out = NULL;
    if (!pel_run_ok(run))
        return run->error.status;
    if (spec.batch < 1)
        return pel_run_fail(run, PEL_ERR_SHAPE, "a network needs at least one image");
    pthread_mutex_lock(&planning);
    *out = (pel_net_plan *)find_or_build((gpu_net *)net, spec, run);
    pthread_mutex_unlock(&planning);
    return run->error.status;
}

static void plan_destroy(pel_net_plan *plan)
{
    if (!plan)
        return;
    gpu_net *net = (gpu_net *)plan->net;
    pthread_mutex_lock(&planning);
    free_plan(net->idle);
    net->idle = (pel_gpu_plan *)plan;
    pthread_mutex_unlock(&planning);
}

/* The import or export `s`, for the images from `first` on. Returns its count of items. */
static size_t planar_launch(pel_planar_launch *job, const pel_pass *pass, const pel_step *s,
                            const float *batch, int first)
{
    const pel_gpu_plan *plan = pass->plan;
    const pel_tensor_id id = s->kind == PEL_STEP_IMPORT ? s->y[0] : s->x[0];
    const pel_tensor *t = &plan->program.tensors[id];
    *job = (pel_planar_launch){
        .planar = (float *)batch + (size_t)first * t->channels * pel_tensor_pixels(t),
        .tensor = pel_gpu_data(plan, id),
        .h = t->h,
        .w = t->w,
        .channels = t->channels,
        .width = t->width,
        .shuffled = s->shuffled,
        .peaks = pass->import ? (int *)(plan->tallies + 2 * plan->tally_count) : NULL,
        .overflow = plan->fast ? (int *)&((const gpu_net *)plan->base.net)->alarm->raised : NULL,
    };
    return plan->images * pel_tensor_pixels(t) * t->width / PEL_OCTET;
}

static void run_pass(const pel_pass *pass, float *const *outputs, const float *input, int first, pel_run *run)
{
    const pel_step *steps = pass->plan->program.steps;
    const bool half = pass->plan->uses.half;
    pel_planar_launch job;
    size_t items = planar_launch(&job, pass, &steps[pass->import], input, first);
    if (job.peaks)
        pel_gpu_peak(&job, items, half, run);
    pel_gpu_import(&job, items, half, run);
    pel_gpu_replay(pass->recording, run);
    for (const pel_step *s = steps + pass->exports; s < steps + pass->end; s++) {
        items = planar_launch(&job, pass, s, outputs[s->index], first);
        pel_gpu_export(&job, items, half, run);
    }
}

static bool may_start(const pel_gpu_plan *plan, pel_run *run)
{
    pel_chain_flush(run);
    if (plan->fast)
        pel_alarm_watch(((const gpu_net *)plan->base.net)->alarm, run);
    return pel_run_poll(run);
}

static pel_status forward(pel_net_plan *base, float *const *outputs, const float *input,
                          const float *conditioning, pel_run *run)
{
    pel_gpu_plan *plan = (pel_gpu_plan *)base;
    const size_t size = base->net->graph->conditioning_size, turn = plan->calls++ % PEL_CALLS_AHEAD;
    float *staged = plan->staging + turn * size;
    pel_gpu_await_fence(plan->fences[turn], run);
    if (!may_start(plan, run))
        return run->error.status;
    if (size)
        memcpy(staged, conditioning, size * sizeof *staged);

    const pel_prime_launch prime = {plan->conditioning, (float *)plan->tallies, staged, (int)size,
                                    2 * (int)plan->tally_count};
    for (int first = 0; first < base->spec.batch; first += plan->images) {
        pel_gpu_prime(&prime, pel_max(prime.count, prime.zero_count), false, run);
        run_pass(&plan->passes[0], outputs, input, first, run);
    }
    pel_gpu_place_fence(&plan->fences[turn], run);
    plan->has_run = pel_run_ok(run);
    return run->error.status;
}

static pel_status gradient(pel_net_plan *base, float *dx, const float *dy, pel_run *run)
{
    const pel_gpu_plan *plan = (pel_gpu_plan *)base;
    if (!base->spec.gradient || !plan->has_run)
        return pel_run_fail(run, PEL_ERR_ARGUMENT,
                            "a network's gradient needs a plan made for it, and a call before it");
    const pel_prime_launch prime = {.zeros = (float *)(plan->tallies + plan->tally_count),
                                    .zero_count = 2 * (int)plan->tally_count + plan->images};
    if (may_start(plan, run)) {
        pel_gpu_prime(&prime, prime.zero_count, false, run);
        run_pass(&plan->passes[1], &dx, dy, 0, run);
    }
    return run->error.status;
}

static void net_destroy(pel_net *base)
{
    gpu_net *net = (gpu_net *)base;
    if (!net)
        return;
    free_plan(net->idle);
    pel_store_clear(&net->store);
    pel_alarm_release(net->alarm);
    free(net);
}

static const pel_net_ops gpu_ops = {plan_create, forward, gradient, plan_destroy, net_destroy};

pel_status pel_gpu_net_create(pel_net **out, const pel_graph *graph, pel_precision precision, pel_run *run)
{
    *out = NULL;
    if (!pel_run_ok(run) || pel_graph_check(graph, &run->error) != PEL_OK)
        return run->error.status;
    gpu_net *net = malloc(sizeof *net);
    pel_alarm *alarm = net ? pel_alarm_create() : NULL;
    if (!alarm) {
        free(net);
        return pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network");
    }
    *net = (gpu_net){{&gpu_ops, graph}, precision, alarm, .store = {.graph = graph}};
    *out = &net->base;
    return PEL_OK;
}
