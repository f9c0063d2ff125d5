#include "net/cpu.h"

#include <stdint.h>
#include <stdlib.h>

#include "net/packed.h"

typedef struct cpu_net {
    pel_net base;
    const pel_kernels *kernels;
    bool int16;
    pel_packed *weights;
} cpu_net;

static void plan_destroy(pel_net_plan *base)
{
    pel_cpu_plan *plan = (pel_cpu_plan *)base;
    if (!plan)
        return;
    pel_program_free(&plan->program);
    pel_free(plan->memory);
    free(plan);
}

/* Chooses each convolution's layout, and returns the most that any step borrows, in whole cache lines. */
static pel_needs lay_out(pel_cpu_plan *plan, const cpu_net *net, size_t *widest)
{
    pel_program *p = &plan->program;
    pel_needs most = {0};
    for (int i = 0; i < p->step_count; i++) {
        pel_step *s = &p->steps[i];
        if (s->kind == PEL_STEP_CONV)
            s->layout = pel_conv_layout(p, s, net->int16, plan->threads);
        const pel_needs needs = pel_step_needs(p, s, net->kernels);
        most.worker = pel_max(most.worker, pel_round_up(needs.worker, PEL_MAX_PANEL));
        most.shared = pel_max(most.shared, pel_round_up(needs.shared, PEL_MAX_PANEL));
        most.sums = pel_max(most.sums, pel_round_up(needs.sums, PEL_MAX_PANEL));
        *widest = pel_max(*widest, pel_max(pel_source_shape(p, s).width, p->tensors[s->y[0]].width));
    }
    return most;
}

static size_t scratch_floats(const pel_cpu_plan *plan, pel_needs needs, size_t widest)
{
    return plan->threads * needs.worker + needs.shared + needs.sums + 3 * widest;
}

static pel_status allocate(pel_cpu_plan *plan, const cpu_net *net, pel_run *run)
{
    const pel_net_plan_spec spec = plan->base.spec;
    size_t widest = 0, arenas;
    const pel_needs needs = lay_out(plan, net, &widest);
    const size_t scratch = scratch_floats(plan, needs, widest);
    if (__builtin_mul_overflow(plan->program.arena_floats, spec.gradient ? spec.batch : 1, &arenas) ||
        arenas > SIZE_MAX / 2 || !(plan->memory = pel_alloc(arenas + scratch, sizeof(float))))
        return pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network's activations at %dx%d",
                            spec.w, spec.h);

    pel_executor *e = &plan->executor;
    *e = (pel_executor){net->kernels, &plan->program, .workers = plan->memory + arenas,
                        .worker_floats = needs.worker};
    e->shared = e->workers + plan->threads * needs.worker;
    e->sums = e->shared + needs.shared;
    e->ones = e->sums + needs.sums;
    e->zeros = e->ones + widest;
    e->bias = e->zeros + widest;
    for (size_t c = 0; c < widest; c++) {
        e->ones[c] = 1;
        e->zeros[c] = 0;
    }
    return PEL_OK;
}

static bool compile(pel_program *p, const cpu_net *net, pel_net_plan_spec spec, pel_error *err)
{
    return pel_program_lower(p, net->base.graph, spec.h, spec.w, net->kernels->panel, err) == PEL_OK &&
           (!spec.gradient || pel_program_add_gradient(p, err) == PEL_OK) &&
           pel_program_place(p, err) == PEL_OK;
}

pel_net_plan_bytes pel_net_memory(const pel_net *base, pel_net_plan_spec spec, size_t threads)
{
    const cpu_net *net = (const cpu_net *)base;
    pel_cpu_plan plan = {.base = {base, spec}, .threads = threads};
    pel_net_plan_bytes bytes = {0};
    if (compile(&plan.program, net, spec, &(pel_error){0})) {
        size_t widest = 0;
        const pel_needs needs = lay_out(&plan, net, &widest);
        const double arenas = (double)plan.program.arena_floats * (spec.gradient ? spec.batch : 1);
        bytes.activations = sizeof(float) * (arenas + (double)scratch_floats(&plan, needs, widest));
        bytes.weights = (double)(sizeof(float) * pel_packed_missing(net->weights, &plan.program));
    }
    pel_program_free(&plan.program);
    return bytes;
}

static pel_status plan_create(pel_net_plan **out, const pel_net *base, pel_net_plan_spec spec, pel_run *run)
{
    const cpu_net *net = (const cpu_net *)base;
    *out = NULL;
    if (!pel_run_ok(run))
        return run->error.status;
    if (spec.batch < 1)
        return pel_run_fail(run, PEL_ERR_SHAPE, "a network needs at least one image");
    pel_cpu_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network's plan");
    plan->base = (pel_net_plan){base, spec};
    plan->threads = run->threads;

    pel_program *p = &plan->program;
    if (!compile(p, net, spec, &run->error) || allocate(plan, net, run) != PEL_OK ||
        pel_packed_provide(net->weights, p, run) != PEL_OK)
        plan_destroy(&plan->base);
    else
        *out = &plan->base;
    return run->error.status;
}

static pel_status run_steps(pel_cpu_plan *plan, int first, int end, float *const *outputs, const float *input,
                            pel_run *run)
{
    pel_executor *e = &plan->executor;
    e->threads = pel_min(plan->threads, run->threads);
    e->outputs = outputs;
    e->input = input;
    for (e->image = 0; e->image < (size_t)plan->base.spec.batch; e->image++) {
        e->arena = plan->memory + (plan->base.spec.gradient ? e->image * plan->program.arena_floats : 0);
        for (int i = first; i < end && pel_run_poll(run); i++)
            pel_step_run(e, &plan->program.steps[i]);
    }
    return run->error.status;
}

static pel_status forward(pel_net_plan *base, float *const *outputs, const float *input,
                          const float *conditioning, pel_run *run)
{
    pel_cpu_plan *plan = (pel_cpu_plan *)base;
    plan->executor.conditioning = conditioning;
    plan->has_run = run_steps(plan, 0, plan->program.forward_count, outputs, input, run) == PEL_OK;
    return run->error.status;
}

static pel_status gradient(pel_net_plan *base, float *dx, const float *dy, pel_run *run)
{
    pel_cpu_plan *plan = (pel_cpu_plan *)base;
    if (!base->spec.gradient || !plan->has_run)
        return pel_run_fail(run, PEL_ERR_ARGUMENT,
                            "a network's gradient needs a plan made for it, and a call before it");
    return run_steps(plan, plan->program.forward_count, plan->program.step_count, &dx, dy, run);
}

static void net_destroy(pel_net *base)
{
    if (base)
        pel_packed_destroy(((cpu_net *)base)->weights);
    free(base);
}

static const pel_net_ops cpu_ops = {plan_create, forward, gradient, plan_destroy, net_destroy};

pel_status pel_net_create_with(pel_net **out, const pel_graph *graph, const pel_kernels *kernels,
                               pel_precision precision, pel_run *run)
{
    *out = NULL;
    if (!pel_run_ok(run) || pel_graph_check(graph, &run->error) != PEL_OK)
        return run->error.status;
    cpu_net *net = calloc(1, sizeof *net);
    if (!net || !(net->weights = pel_packed_create(graph, kernels))) {
        free(net);
        return pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network");
    }
    net->base = (pel_net){&cpu_ops, graph};
    net->kernels = kernels;
    net->int16 = precision == PEL_PRECISION_FAST && kernels->int16;
    *out = &net->base;
    return PEL_OK;
}

pel_status pel_net_create(pel_net **out, const pel_graph *graph, pel_precision precision, pel_run *run)
{
    const pel_kernels *kernels = pel_kernels_choose();
    if (!kernels)
        pel_run_fail(run, PEL_ERR_ARGUMENT, "PELLUCID_ISA must be one of %s", pel_kernels_names());
    *out = NULL;
    return kernels ? pel_net_create_with(out, graph, kernels, precision, run) : run->error.status;
}

const char *pel_net_kernels(void)
{
    const pel_kernels *kernels = pel_kernels_choose();
    return kernels ? kernels->name : "none (PELLUCID_ISA names no instruction set)";
}
