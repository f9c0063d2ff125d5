/* Turns a program's steps into jobs. */
#include "cuda/plan.h"

/* A sweep's threads take up to this many pixels each, once there are blocks enough to fill a large GPU. */
enum { MOST_PIXELS = 8, ENOUGH_BLOCKS = 512 };

static bool has_norm(const pel_step *s)
{
    return s->feed && s->feed->norm.groups;
}

static pel_tally tally_of(const pel_gpu_plan *plan, const pel_step *s, int first)
{
    if (!has_norm(s))
        return (pel_tally){0};
    const int groups = s->feed->norm.groups;
    return (pel_tally){plan->tallies + plan->tally_offsets[s->affine] * plan->images, groups,
                       pel_source_shape(&plan->program, s).channels / groups, first};
}

/* The tally of the index-th norm that reads t, or none. */
static pel_tally reader_of(const pel_gpu_plan *plan, pel_tensor_id t, int index)
{
    const pel_program *p = &plan->program;
    for (const pel_step *s = p->steps; p->tensors[t].moments && s < p->steps + p->forward_count; s++)
        for (int part = 0; part < 2 && has_norm(s); part++)
            if (s->x[part] == t && index-- == 0)
                return tally_of(plan, s, part ? p->tensors[s->x[0]].channels : 0);
    return (pel_tally){0};
}

static const float *span_of(const pel_gpu_plan *plan, pel_span span)
{
    return span.count ? plan->conditioning + span.offset : NULL;
}

pel_gpu_source pel_gpu_bare_source(const void *x, pel_tensor shape)
{
    return (pel_gpu_source){{x}, {shape.width}, shape.channels, shape.channels, shape.h, .w = shape.w};
}

pel_gpu_sink pel_gpu_bare_sink(void *y, pel_tensor shape)
{
    return (pel_gpu_sink){y, shape.h, shape.w, shape.width, shape.channels, .gain = 1};
}

pel_gpu_source pel_gpu_source_of(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    const pel_tensor shape = pel_source_shape(&plan->program, s);
    const pel_tensor *a = &plan->program.tensors[s->x[0]], *b = &plan->program.tensors[s->x[1]];
    pel_gpu_source source = {
        .x = {pel_gpu_data(plan, s->x[0]), pel_gpu_data(plan, s->x[1])},
        .width = {a->width, b->width},
        .seam = a->channels,
        .channels = shape.channels,
        .h = shape.h,
        .w = shape.w,
        .up = s->up,
        .norm = tally_of(plan, s, 0),
        .affine = s->feed != NULL,
        .act = s->act,
    };
    if (s->feed) {
        source.scale = span_of(plan, s->feed->scale);
        source.shift = span_of(plan, s->feed->shift);
    }
    if (has_norm(s)) {
        source.weight = 1 / ((double)source.norm.group_size * (double)pel_tensor_pixels(a));
        source.eps = s->feed->norm.eps;
        source.gamma = pel_stored_floats(plan->store, s->feed->norm.gamma, shape.channels, run);
        source.beta = pel_stored_floats(plan->store, s->feed->norm.beta, shape.channels, run);
    }
    return source;
}

pel_gpu_sink pel_gpu_sink_of(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    pel_gpu_sink sink = pel_gpu_bare_sink(pel_gpu_data(plan, s->y[0]), plan->program.tensors[s->y[0]]);
    sink.residual = pel_gpu_data(plan, s->residual[0]);
    sink.residual_up = s->residual_up;
    sink.gain = s->gain;
    sink.residual_gain = s->residual_gain;
    if (s->tail) {
        sink.bias = pel_stored_floats(plan->store, s->tail->bias, sink.channels, run);
        sink.shift = span_of(plan, s->tail->shift);
    }
    for (int i = 0; i < PEL_TALLIES; i++)
        sink.tallies[i] = reader_of(plan, s->y[0], i);
    return sink;
}

static pel_sweep sweep_over(const pel_gpu_plan *plan, int pixels, int width)
{
    const size_t blocks = plan->images * pel_ceil_div(pixels, PEL_BLOCK_PIXELS) *
                          pel_ceil_div(width, PEL_BLOCK_OCTETS * PEL_OCTET);
    const int each = (int)pel_min(MOST_PIXELS, pel_ceil_div(blocks, ENOUGH_BLOCKS));
    return (pel_sweep){plan->images, pixels, width, .span = each * PEL_BLOCK_PIXELS};
}

void pel_gpu_run_map(const pel_gpu_plan *plan, const pel_map_launch *job, pel_run *run)
{
    pel_sweep sweep = sweep_over(plan, job->sink.h * job->sink.w, job->sink.width);
    memcpy(sweep.tallies, job->sink.tallies, sizeof sweep.tallies);
    pel_gpu_map(job, &sweep, plan->uses.half, run);
}

static bool is_plain_mean(const pel_program *p, const pel_step *s)
{
    const pel_tail *tail = s->tail;
    return s->kind == PEL_STEP_MAP && s->mapping == PEL_MAP_MEAN && !s->x[1] && !s->feed &&
           s->act == PEL_LINEAR && !s->residual[0] && s->gain == 1 &&
           !(tail && (tail->bias || tail->shift.count)) && s->y[0] && !s->y[1] &&
           !p->tensors[s->y[0]].moments;
}

void pel_gpu_pair_means(pel_program *p)
{
    pel_step *end = p->steps + p->forward_count;
    for (pel_step *s = p->steps; s < end; s++) {
        if (s->kind != PEL_STEP_MAP || s->mapping != PEL_MAP_MEAN || s->x[1] || !s->feed)
            continue;
        for (pel_step *plain = s + 1; plain < end && !s->y[1]; plain++)
            if (is_plain_mean(p, plain) && plain->x[0] == s->x[0]) {
                s->y[1] = plain->y[0];
                *plain = (pel_step){.kind = PEL_STEP_MAP};
            }
    }
}

static void run_backward(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    pel_backward_launch job = {pel_gpu_source_of(plan, s, run), .g = pel_gpu_data(plan, s->g)};
    pel_sweep sweep = sweep_over(plan, job.source.h * job.source.w, plan->program.tensors[s->g].width);
    if (has_norm(s)) {
        job.totals = job.source.norm;
        job.totals.sums += plan->tally_count;
        sweep.tallies[0] = job.totals;
        pel_gpu_backward(&job, &sweep, plan->uses.half, run);
        sweep.tallies[0].sums = NULL;
    }
    for (int part = 0; part < 2; part++) {
        job.dx[part] = pel_gpu_data(plan, s->y[part]);
        job.previous[part] = pel_gpu_data(plan, s->residual[part]);
        if (part == 0 && s->x[0] == s->x[1]) { /* The second part then adds to what the first writes. */
            pel_gpu_backward(&job, &sweep, plan->uses.half, run);
            job.dx[0] = NULL;
        }
    }
    pel_gpu_backward(&job, &sweep, plan->uses.half, run);
}

/* Returns how many of the norms that read its output have their sums. */
static int run_step(pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    if (s->kind == PEL_STEP_CONV)
        return pel_gpu_run_conv(plan, s, run);
    if (s->kind == PEL_STEP_MAP || s->kind == PEL_STEP_SPLICE) {
        const pel_map_launch job = {pel_gpu_source_of(plan, s, run),
                                    pel_gpu_sink_of(plan, s, run),
                                    s->mapping,
                                    s->window,
                                    s->kind == PEL_STEP_SPLICE ? PEL_ROUTE_SPLICE : PEL_ROUTE_BY_MAPPING,
                                    s->index,
                                    pel_gpu_data(plan, s->y[1])};
        pel_gpu_run_map(plan, &job, run);
        return PEL_TALLIES;
    }
    if (s->kind == PEL_STEP_ATTENTION)
        pel_gpu_run_attention(plan, s, run);
    if (s->kind == PEL_STEP_BACKWARD)
        run_backward(plan, s, run);
    return 0;
}

/* Reads t once more for each pair of the norms that its writer did not serve. */
static void tally_the_rest(const pel_gpu_plan *plan, pel_tensor_id t, int served, pel_run *run)
{
    const pel_tensor shape = plan->program.tensors[t];
    pel_map_launch job = {pel_gpu_bare_source(pel_gpu_data(plan, t), shape),
                          .sink = pel_gpu_bare_sink(NULL, shape)};
    while (reader_of(plan, t, served).sums) {
        for (int i = 0; i < PEL_TALLIES; i++)
            job.sink.tallies[i] = reader_of(plan, t, served++);
        pel_gpu_run_map(plan, &job, run);
    }
}

size_t pel_gpu_step_scratch(const pel_gpu_plan *plan, const pel_step *s)
{
    if (s->kind == PEL_STEP_CONV && s->y[0])
        return pel_gpu_conv_scratch(plan, s);
    return s->kind == PEL_STEP_ATTENTION ? pel_gpu_attention_scratch(plan, s) : 0;
}

void pel_gpu_enqueue_pass(void *context, pel_run *run)
{
    const pel_pass *pass = context;
    for (int i = pass->import; i < pass->exports && pel_run_ok(run); i++) {
        const pel_step *s = &pass->plan->program.steps[i];
        if (s->y[0])
            tally_the_rest(pass->plan, s->y[0], run_step(pass->plan, s, run), run);
    }
}
