/* Convolutions: one fused kernel where the GPU and the layer allow it, and otherwise cuDNN between a map that
 * makes the source and a map that finishes the sink. */
#include "cuda/plan.h"

enum { QUARTET = 4 };

static bool can_fuse(const pel_gpu_plan *plan, const pel_step *s)
{
    if (!plan->uses.fused || s->kind != PEL_STEP_CONV || !s->y[0] || s->shuffled)
        return false;
    const pel_tensor source = pel_source_shape(&plan->program, s), *y = &plan->program.tensors[s->y[0]];
    const int groups = s->feed ? s->feed->norm.groups : 0;
    const pel_window w = s->window;
    return (w.size == 1 || w.size == 3) && w.stride == 1 && w.pad == w.size / 2 && y->h == source.h &&
           y->w == source.w && (!groups || source.channels / groups % QUARTET == 0);
}

static int times_read(const pel_program *p, pel_tensor_id t)
{
    int count = 0;
    for (const pel_step *s = p->steps; s < p->steps + p->step_count; s++)
        count +=
            (s->x[0] == t) + (s->x[1] == t) + (s->g == t) + (s->residual[0] == t) + (s->residual[1] == t);
    return count;
}

static bool is_shortcut_of(const pel_gpu_plan *plan, const pel_step *shortcut, const pel_step *s)
{
    return shortcut->y[0] == s->residual[0] && can_fuse(plan, shortcut) && shortcut->window.size == 1 &&
           !shortcut->feed && shortcut->act == PEL_LINEAR && !shortcut->up && !shortcut->residual[0] &&
           shortcut->gain == 1 && !shortcut->tail->shift.count &&
           times_read(&plan->program, shortcut->y[0]) == 1;
}

void pel_gpu_fold_shortcuts(pel_gpu_plan *plan)
{
    pel_program *p = &plan->program;
    for (pel_step *s = p->steps; s < p->steps + p->forward_count; s++) {
        if (!can_fuse(plan, s) || !s->residual[0] || s->residual_up || s->residual_gain != s->gain)
            continue;
        pel_step *found = p->steps;
        while (found < s && !is_shortcut_of(plan, found, s))
            found++;
        if (found == s)
            continue;
        pel_step shortcut = *found;
        p->tensors[shortcut.y[0]] = (pel_tensor){0};
        shortcut.y[0] = s->residual[0] = 0;
        memmove(found, found + 1, (size_t)(s - found) * sizeof *s);
        *s = shortcut;
    }
}

/* The terms of the fused step s, and the size of each one's weights. */
static void find_terms(pel_fused_term terms[2], size_t bytes[2], pel_gpu_plan *plan, const pel_step *s,
                       pel_run *run)
{
    const int outputs = plan->program.tensors[s->y[0]].channels;
    const int count = s[1].kind == PEL_STEP_CONV && !s[1].y[0] ? 2 : 1;
    for (int i = 0; i < count; i++, s++)
        terms[i] = (pel_fused_term){
            .source = pel_gpu_source_of(plan, s, run),
            .weights = pel_stored_filter(plan->store, &bytes[i], &plan->program, s, outputs, true,
                                         plan->uses.half, run),
            .bias = s->tail ? pel_stored_floats(plan->store, s->tail->bias, outputs, run) : NULL,
            .taps = s->window.size * s->window.size,
            .chunks = (int)pel_ceil_div(pel_source_shape(&plan->program, s).width, PEL_FUSED_BLOCK),
        };
}

static int run_fused(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    pel_fused_launch job = {.sink = pel_gpu_sink_of(plan, s, run), .images = plan->images};
    size_t bytes[2];
    find_terms(job.terms, bytes, plan, s, run);

    const pel_step *next = s + 1;
    while (next->kind != PEL_STEP_EXPORT && !can_fuse(plan, next))
        next++;
    pel_fused_term upcoming[2] = {0};
    if (next->kind != PEL_STEP_EXPORT)
        find_terms(upcoming, job.upcoming_bytes, plan, next, run);
    for (int i = 0; i < 2; i++)
        job.upcoming[i] = upcoming[i].weights;

    bool aligned = true;
    for (const pel_tally *t = job.sink.tallies; t < job.sink.tallies + PEL_TALLIES; t++)
        aligned &= t->group_size % QUARTET == 0 && t->first % QUARTET == 0;
    if (!aligned)
        memset(job.sink.tallies, 0, sizeof job.sink.tallies);
    pel_gpu_fused(&job, run);
    return aligned ? PEL_TALLIES : 0;
}

/* How a step maps onto a bare convolution. */
typedef struct staging {
    pel_convolution_shape shape;
    int margin;                 /* Zeros above and to the left that the source's map must add. */
    size_t in_bytes, out_bytes; /* Of scratch; 0 where the step's own tensor will do. */
} staging;

static size_t scratch_for(const pel_gpu_plan *plan, int h, int w, int width)
{
    return pel_round_up(pel_gpu_element_size(plan) * plan->images * h * w * width, PEL_GPU_ALIGNMENT);
}

static staging stage(const pel_gpu_plan *plan, const pel_step *s)
{
    const pel_tensor source = pel_source_shape(&plan->program, s), *y = &plan->program.tensors[s->y[0]];
    const pel_window w = s->window;
    staging t = {.shape = {plan->images, source.h, source.w, source.width, y->h >> s->shuffled,
                           y->w >> s->shuffled, s->shuffled ? 4 * y->width : y->width, w.size, w.stride,
                           w.pad, plan->uses.half}};
    pel_convolution_shape *c = &t.shape;
    /* Few of cuDNN's engines pad one side only, or crop. */
    const int needed_h = (c->out_h - 1) * w.stride + w.size, needed_w = (c->out_w - 1) * w.stride + w.size;
    const int spare_h = c->h + 2 * w.pad - needed_h, spare_w = c->w + 2 * w.pad - needed_w;
    const bool even = 0 <= w.pad && w.pad < w.size && 0 <= spare_h && spare_h < w.stride && 0 <= spare_w &&
                      spare_w < w.stride;
    if (!even) {
        t.margin = w.pad;
        c->h = needed_h;
        c->w = needed_w;
        c->pad = 0;
    }
    if (!even || s->x[1] || s->feed || s->act != PEL_LINEAR || s->up)
        t.in_bytes = scratch_for(plan, c->h, c->w, c->inputs);
    if (s->shuffled || s->tail || s->residual[0] || s->gain != 1)
        t.out_bytes = scratch_for(plan, c->out_h, c->out_w, c->outputs);
    return t;
}

size_t pel_gpu_conv_scratch(const pel_gpu_plan *plan, const pel_step *s)
{
    const staging t = stage(plan, s);
    return can_fuse(plan, s) ? 0 : t.in_bytes + t.out_bytes;
}

int pel_gpu_run_conv(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    if (can_fuse(plan, s))
        return run_fused(plan, s, run);

    const staging t = stage(plan, s);
    const pel_convolution_shape *c = &t.shape;
    const pel_gpu_source source = pel_gpu_source_of(plan, s, run);
    const pel_gpu_sink sink = pel_gpu_sink_of(plan, s, run);
    void *y = t.out_bytes ? plan->scratch + t.in_bytes : sink.y;
    if (t.in_bytes) {
        const pel_tensor padded = {c->h, c->w, source.channels, .width = c->inputs};
        const bool same = c->h == source.h && c->w == source.w && !t.margin;
        const pel_map_launch job = {source, pel_gpu_bare_sink(plan->scratch, padded),
                                    same ? PEL_MAP_SAME : PEL_MAP_SPREAD,
                                    .window = {.stride = 1, .pad = t.margin}};
        pel_gpu_run_map(plan, &job, run);
    }
    size_t bytes;
    const void *weights =
        pel_stored_filter(plan->store, &bytes, &plan->program, s, sink.channels, false, c->half, run);
    pel_gpu_convolve(y, t.in_bytes ? plan->scratch : source.x[0], weights, c, run);
    if (!t.out_bytes)
        return 0;
    const pel_tensor raw = {c->out_h, c->out_w, sink.channels, .width = c->outputs};
    const pel_map_launch job = {pel_gpu_bare_source(y, raw), sink,
                                .route = s->shuffled ? PEL_ROUTE_SCATTER : PEL_ROUTE_BY_MAPPING};
    pel_gpu_run_map(plan, &job, run);
    return PEL_TALLIES;
}
