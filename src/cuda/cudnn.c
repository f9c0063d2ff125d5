/* Bare convolutions, by cuDNN's graph interface. The first few engines that its heuristics suggest for a
 * shape are timed, and the quickest serves that shape for the rest of the process. */
#include "cuda/runtime.h"

#include <cudnn.h>
#include <stdlib.h>

enum { SUGGESTIONS = 64, TRIED = 6, TIMED_CALLS = 3 };

typedef cudnnBackendDescriptor_t descriptor;

typedef struct choice {
    struct choice *next;
    pel_convolution_shape shape;
    descriptor plan;
} choice;

static cudnnHandle_t handle;
static choice *choices;

/* The descriptors made for one purpose, which are destroyed together. After a failure it makes no more. */
typedef struct builder {
    descriptor made[2 * SUGGESTIONS + 16];
    int count;
    cudnnStatus_t status;
} builder;

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; /* 0 ends a list. */
    const void *values;
} attribute;

#define SET(name, type, count, values)                      \
    {                                                       \
        CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values \
    }
#define LINK(name, other) SET(name, BACKEND_DESCRIPTOR, 1, &(other))
#define MAKE(b, kind, ...) make(b, CUDNN_BACKEND_##kind##_DESCRIPTOR, (attribute[]){__VA_ARGS__, {0}})

/* With no attributes, the descriptor is left empty for cuDNN to fill. */
static descriptor make(builder *b, cudnnBackendDescriptorType_t kind, const attribute *attributes)
{
    descriptor d = NULL;
    if (b->status || (b->status = cudnnBackendCreateDescriptor(kind, &d)))
        return NULL;
    b->made[b->count++] = d;
    for (const attribute *a = attributes; a && a->count && !b->status; a++)
        b->status = cudnnBackendSetAttribute(d, a->name, a->type, a->count, a->values);
    if (attributes && !b->status)
        b->status = cudnnBackendFinalize(d);
    return d;
}

static cudnnStatus_t finish(builder *b)
{
    while (b->count)
        cudnnBackendDestroyDescriptor(b->made[--b->count]);
    return b->status;
}

static descriptor channels_last(builder *b, int64_t id, int64_t n, int64_t c, int64_t h, int64_t w, bool half)
{
    const cudnnDataType_t type = half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    const int64_t sizes[] = {n, c, h, w}, strides[] = {h * w * c, 1, w * c, c}, alignment = 16;
    return MAKE(b, TENSOR, SET(TENSOR_DATA_TYPE, DATA_TYPE, 1, &type),
                SET(TENSOR_DIMENSIONS, INT64, 4, sizes), SET(TENSOR_STRIDES, INT64, 4, strides),
                SET(TENSOR_UNIQUE_ID, INT64, 1, &id), SET(TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment));
}

static descriptor describe(builder *b, const pel_convolution_shape *s)
{
    descriptor x = channels_last(b, 'x', s->images, s->inputs, s->h, s->w, s->half);
    descriptor w = channels_last(b, 'w', s->outputs, s->inputs, s->size, s->size, s->half);
    descriptor y = channels_last(b, 'y', s->images, s->outputs, s->out_h, s->out_w, s->half);

    const cudnnDataType_t sums = CUDNN_DATA_FLOAT;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const int64_t rank = 2, pads[] = {s->pad, s->pad}, strides[] = {s->stride, s->stride}, ones[] = {1, 1};
    descriptor window =
        MAKE(b, CONVOLUTION, SET(CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &sums),
             SET(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode),
             SET(CONVOLUTION_SPATIAL_DIMS, INT64, 1, &rank), SET(CONVOLUTION_PRE_PADDINGS, INT64, 2, pads),
             SET(CONVOLUTION_POST_PADDINGS, INT64, 2, pads), SET(CONVOLUTION_DILATIONS, INT64, 2, ones),
             SET(CONVOLUTION_FILTER_STRIDES, INT64, 2, strides));

    const float alpha = 1, beta = 0;
    descriptor operation =
        MAKE(b, OPERATION_CONVOLUTION_FORWARD, LINK(OPERATION_CONVOLUTION_FORWARD_X, x),
             LINK(OPERATION_CONVOLUTION_FORWARD_W, w), LINK(OPERATION_CONVOLUTION_FORWARD_Y, y),
             LINK(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window),
             SET(OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &alpha),
             SET(OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &beta));
    return MAKE(b, OPERATIONGRAPH, LINK(OPERATIONGRAPH_OPS, operation),
                SET(OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle));
}

/* Fills `configurations`, best first, and returns how many there are. */
static int suggest(descriptor *configurations, builder *b, descriptor graph, cudnnBackendHeurMode_t mode)
{
    descriptor heuristics = MAKE(b, ENGINEHEUR, LINK(ENGINEHEUR_OPERATION_GRAPH, graph),
                                 SET(ENGINEHEUR_MODE, HEUR_MODE, 1, &mode));
    for (int i = 0; i < SUGGESTIONS; i++)
        configurations[i] = make(b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, NULL);
    int64_t count = 0;
    if (!b->status)
        b->status =
            cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                     SUGGESTIONS, &count, configurations);
    return b->status ? 0 : count < SUGGESTIONS ? (int)count : SUGGESTIONS;
}

/* Tensor cores would round floats to TF32. An engine that compiles itself costs a second for each shape. */
static bool is_acceptable(descriptor configuration, bool half)
{
    builder b = {0};
    descriptor engine = make(&b, CUDNN_BACKEND_ENGINE_DESCRIPTOR, NULL);
    cudnnBackendNumericalNote_t numerics[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t habits[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t count, numeric_count = 0, habit_count = 0;
    bool good = engine &&
                !cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) &&
                !cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                          PEL_COUNT(numerics), &numeric_count, numerics) &&
                !cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                          PEL_COUNT(habits), &habit_count, habits);
    for (int i = 0; good && i < numeric_count; i++)
        good = numerics[i] == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
               (half && numerics[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    for (int i = 0; good && i < habit_count; i++)
        good = habits[i] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    finish(&b);
    return good;
}

/* NULL if the engine declines, or wants more workspace than there is. */
static descriptor make_plan(descriptor configuration)
{
    builder b = {0};
    descriptor plan = MAKE(&b, EXECUTION_PLAN, SET(EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle),
                           LINK(EXECUTION_PLAN_ENGINE_CONFIG, configuration));
    int64_t count, bytes = 0;
    if (!b.status &&
        !cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                                  &bytes) &&
        bytes <= PEL_WORKSPACE_BYTES)
        return plan;
    finish(&b);
    return NULL;
}

typedef struct operands {
    const void *tensors[3]; /* x, w and y. */
    void *workspace;
} operands;

static cudnnStatus_t execute(descriptor plan, const operands *o)
{
    static const int64_t ids[] = {'x', 'w', 'y'};
    builder b = {0};
    descriptor pack = MAKE(&b, VARIANT_PACK, SET(VARIANT_PACK_DATA_POINTERS, VOID_PTR, 3, o->tensors),
                           SET(VARIANT_PACK_UNIQUE_IDS, INT64, 3, ids),
                           SET(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &o->workspace));
    if (!b.status)
        b.status = cudnnBackendExecute(handle, plan, pack);
    return finish(&b);
}

/* Infinite if the plan does not run. */
static double seconds_for(descriptor plan, const operands *o)
{
    if (execute(plan, o) || cudaStreamSynchronize(pel_cuda_stream()))
        return INFINITY;
    const double start = pel_seconds();
    for (int i = 0; i < TIMED_CALLS; i++)
        execute(plan, o);
    return cudaStreamSynchronize(pel_cuda_stream()) ? INFINITY : pel_seconds() - start;
}

static descriptor quickest(const descriptor *configurations, int count, const operands *o, bool half)
{
    descriptor best = NULL;
    double least = INFINITY;
    for (int i = 0, tried = 0; i < count && tried < TRIED; i++) {
        descriptor plan = is_acceptable(configurations[i], half) ? make_plan(configurations[i]) : NULL;
        const double seconds = plan ? seconds_for(plan, o) : INFINITY;
        tried += isfinite(seconds);
        descriptor loser = seconds < least ? best : plan;
        if (seconds < least)
            best = plan, least = seconds;
        if (loser)
            cudnnBackendDestroyDescriptor(loser);
    }
    return best;
}

static cudnnStatus_t choose(descriptor *plan, const pel_convolution_shape *shape, const operands *o)
{
    for (const choice *c = choices; c; c = c->next)
        if (memcmp(&c->shape, shape, sizeof *shape) == 0) {
            *plan = c->plan;
            return CUDNN_STATUS_SUCCESS;
        }
    choice *c = calloc(1, sizeof *c);
    if (!c)
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    builder b = {0};
    descriptor graph = describe(&b, shape), configurations[SUGGESTIONS];
    const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    for (size_t i = 0; i < PEL_COUNT(modes) && !c->plan; i++)
        c->plan = quickest(configurations, suggest(configurations, &b, graph, modes[i]), o, shape->half);
    const cudnnStatus_t status = finish(&b);
    if (!(*plan = c->plan)) {
        free(c);
        return status ? status : CUDNN_STATUS_NOT_SUPPORTED;
    }
    c->shape = *shape;
    c->next = choices;
    choices = c;
    return CUDNN_STATUS_SUCCESS;
}

void pel_gpu_convolve(void *y, const void *x, const void *weights, const pel_convolution_shape *shape,
                      pel_run *run)
{
    const operands o = {{x, weights, y}, pel_cuda_workspace(run)};
    if (!pel_run_ok(run))
        return;
    descriptor plan = NULL;
    cudnnStatus_t status;
    if ((!handle && (status = cudnnCreate(&handle))) ||
        (status = cudnnSetStream(handle, pel_cuda_stream())) || (status = choose(&plan, shape, &o)) ||
        (status = execute(plan, &o)))
        pel_run_fail(run, PEL_ERR_DEVICE, "cuDNN failed on a %dx%d convolution of %d channels at %dx%d: %s",
                     shape->size, shape->size, shape->inputs, shape->w, shape->h,
                     cudnnGetErrorString(status));
}
