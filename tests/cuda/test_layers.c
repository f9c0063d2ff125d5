/* Networks on the GPU: the engine's specimens against their reference, and layers of real sizes against the
 * CPU.
 */
#include "cuda/gpu.h"
#include "net/specimen.h"
#include "support/check.h"

/* A half keeps 11 bits, and a gradient passes through the layers twice. */
static double limit_for(pel_precision precision)
{
    return precision == PEL_PRECISION_FAST && !gpu_is_emulated() ? 3e-3 : 2e-5;
}

typedef struct answer {
    pel_vec output, gradient; /* On the host. */
} answer;

static pel_net *net_for(const specimen *s, pel_precision precision, pel_run *run)
{
    pel_net *net;
    (run->backend == &pel_cpu_backend ? pel_net_create : test_gpu()->net_create)(&net, s->graph, precision,
                                                                                 run);
    assert_non_null(net);
    return net;
}

/* Calls the net twice and its gradient twice, since the first of each must leave nothing behind. */
static answer ask(const pel_net *net, const specimen *s, pel_vec input, pel_vec cotangent)
{
    pel_run *run = input.run;
    const pel_vec x = pel_vec_on_device(input), dy = pel_vec_on_device(cotangent);
    const pel_vec y = pel_vec_like(dy), dx = pel_vec_clone(x);
    pel_net_plan *plan;
    net->ops->plan(&plan, net, (pel_net_plan_spec){(int)input.shape.n, s->h, s->w, s->has_gradient}, run);
    for (int i = 0; i < 2 && plan; i++)
        net->ops->forward(plan, &y.data, x.data, s->conditioning, run);
    for (int i = 0; i < 2 && plan && s->has_gradient; i++)
        net->ops->gradient(plan, dx.data, dy.data, run);
    net->ops->plan_destroy(plan);
    return (answer){pel_vec_on_host(y), pel_vec_on_host(dx)};
}

/* A batch whose last image is the one given. */
static pel_vec batch_ending_in(const float *image, size_t size, size_t count, pel_run *run)
{
    const pel_vec batch = random_vec(run, (pel_shape){count, 1, 1, size});
    pel_vec_copy(pel_vec_item(batch, count - 1), pel_vec_wrap(run, image, (pel_shape){1, 1, 1, size}));
    return batch;
}

static int try_specimen(const specimen *s, int index, pel_precision precision)
{
    const size_t count = index < SPECIMEN_DESIGNS ? 1 : 1 + index % 3;
    pel_run run = gpu_run_begin();
    pel_net *net = net_for(s, precision, &run);
    const answer a = ask(net, s, batch_ending_in(s->input, s->input_size, count, &run),
                         batch_ending_in(s->cotangent, s->output_size, count, &run));
    specimen_errors errors = {NAN, NAN};
    if (pel_run_ok(&run))
        errors = specimen_judge(s, pel_vec_item(a.output, count - 1).data,
                                s->has_gradient ? pel_vec_item(a.gradient, count - 1).data : NULL);
    net->ops->destroy(net);
    pel_run_end(&run, NULL);

    /* An error of size e flips a fraction e of the ReLUs, which moves the gradient by sqrt(e). */
    const double limit = limit_for(precision),
                 slack = limit > 1e-3 && !s->smooth ? 2 * sqrt(limit) : 3 * limit;
    return count_miss(errors.output, limit, "specimen %d, precision %d %s", index, precision,
                      run.error.message) +
           count_miss(errors.gradient, slack, "gradient of specimen %d, precision %d", index, precision);
}

TEST(specimens_match_the_reference)
{
    int misses = 0;
    for (int index = 0; index < (gpu_is_emulated() ? 40 : 80); index++) {
        const specimen s = specimen_make(index);
        misses += try_specimen(&s, index, PEL_PRECISION_FAST) + try_specimen(&s, index, PEL_PRECISION_EXACT);
        pel_graph_destroy(s.graph);
    }
    assert_int_equal(misses, 0);
}

typedef enum stage { STEM, PLAIN, BLOCK, SHORTCUT, UP, DOWN, ATTENTION } stage;

typedef struct layer_case {
    stage stage;
    int batch, h, w, channels;
} layer_case;

static pel_value convolve(specimen *s, pel_feed feed, int to, int size, pel_value residual)
{
    const int from = pel_graph_channels(s->graph, feed.x) + pel_graph_channels(s->graph, feed.x2);
    const pel_conv conv = specimen_conv(s, from, to, size);
    return pel_graph_conv(s->graph, feed, conv,
                          (pel_tail){specimen_floats(s, to, 0, 0.3), .residual = residual});
}

/* One of ADM's blocks, after a stem that gives it its channels. */
static pel_value build_layer(specimen *s, layer_case c)
{
    pel_graph *g = s->graph;
    const int width = c.channels, groups = width / 8;
    const pel_value x = convolve(s, (pel_feed){.x = PEL_INPUT}, width, 3, 0);
    if (c.stage <= PLAIN)
        return c.stage == STEM ? x : convolve(s, (pel_feed){.x = x}, width, 3, 0);
    if (c.stage == ATTENTION) {
        const pel_value qkv =
            convolve(s, (pel_feed){x, .norm = specimen_norm(s, width, groups)}, 3 * width, 1, 0);
        return convolve(s, (pel_feed){.x = pel_graph_attention(g, qkv, width / 64)}, width, 1, x);
    }
    const pel_value skip = c.stage == SHORTCUT ? convolve(s, (pel_feed){.x = PEL_INPUT}, width / 2, 1, 0) : 0;
    const pel_resample resample = c.stage == UP ? PEL_UP2 : c.stage == DOWN ? PEL_DOWN2 : PEL_SAME_SIZE;
    const pel_feed first = {x, skip, specimen_norm(s, skip ? width * 3 / 2 : width, groups), .act = PEL_SILU,
                            .resample = resample};
    pel_feed second = {convolve(s, first, width, 3, 0), .act = PEL_SILU};
    second.norm = specimen_norm(s, width, groups);
    second.scale = pel_graph_span(g, width);
    second.shift = pel_graph_span(g, width);
    const pel_value residual = skip ? convolve(s, (pel_feed){.x = x, .x2 = skip}, width, 1, 0)
                               : resample
                                   ? pel_graph_map(g, (pel_feed){x, .resample = resample}, (pel_tail){0})
                                   : x;
    return convolve(s, second, width, 3, residual);
}

static specimen layer_of(layer_case c)
{
    specimen s = specimen_begin(1, 3, c.h, c.w);
    pel_graph_output(s.graph, build_layer(&s, c));
    s.conditioning = specimen_floats(&s, s.graph->conditioning_size, 0.8, 0.3);
    s.input_size = (size_t)3 * c.h * c.w;
    s.output_size = (size_t)c.channels * c.h * c.w * (c.stage == UP ? 16 : c.stage == DOWN ? 1 : 4) / 4;
    return s;
}

/* The cotangent is far below a half's range. */
static answer ask_at_random(const pel_net *net, const specimen *s, size_t batch, pel_run *run)
{
    run->draws = 0;
    const pel_vec input = random_vec(run, (pel_shape){batch, 1, 1, s->input_size});
    const pel_vec cotangent = random_vec(run, (pel_shape){batch, 1, 1, s->output_size});
    pel_vec_scale(cotangent, 1e-9, cotangent);
    return ask(net, s, input, cotangent);
}

static answer ask_the_cpu(const specimen *s, size_t batch, pel_run *run)
{
    pel_net *net = net_for(s, PEL_PRECISION_EXACT, run);
    const answer a = ask_at_random(net, s, batch, run);
    net->ops->destroy(net);
    return a;
}

static int try_layer(layer_case c, pel_precision precision, bool gradient)
{
    specimen s = layer_of(c);
    s.has_gradient = gradient;
    pel_run cpu = pel_run_begin(0), gpu = gpu_run_begin();
    pel_net *net = net_for(&s, precision, &gpu);
    const answer want = ask_the_cpu(&s, c.batch, &cpu), got = ask_at_random(net, &s, c.batch, &gpu);
    const double error = vec_error(got.output, want.output),
                 backward = vec_error(got.gradient, want.gradient);
    net->ops->destroy(net);
    pel_run_end(&gpu, NULL);
    assert_run_succeeded(&cpu);
    pel_graph_destroy(s.graph);
    return count_miss(error + backward / 3, limit_for(precision),
                      "stage %d, %d of %dx%dx%d, precision %d, forward %.3g %s", c.stage, c.batch, c.h, c.w,
                      c.channels, precision, error, gpu.error.message);
}

/* Between them the large cases take every tile and split of the fused kernel, with ragged edges. */
TEST(blocks_match_the_cpu)
{
    static const layer_case small[] = {{SHORTCUT, 2, 5, 6, 80}, {UP, 2, 3, 4, 16}, {ATTENTION, 3, 3, 3, 64}};
    static const layer_case sizes[] = {{0, 1, 8, 8, 64},    {0, 1, 8, 8, 512},   {0, 3, 18, 10, 320},
                                       {0, 1, 32, 32, 256}, {0, 1, 64, 64, 256}, {0, 3, 150, 92, 128}};
    int misses = 0;
    for (size_t i = 0; i < PEL_COUNT(small); i++)
        misses +=
            try_layer(small[i], PEL_PRECISION_FAST, true) + try_layer(small[i], PEL_PRECISION_EXACT, true);
    for (size_t i = 0; i < PEL_COUNT(sizes) && !gpu_is_emulated(); i++)
        for (layer_case c = sizes[i]; c.stage < ATTENTION + (c.h <= 32); c.stage++)
            misses += try_layer(c, PEL_PRECISION_FAST, false) + try_layer(c, PEL_PRECISION_FAST, true) +
                      (c.stage >= SHORTCUT && i % 3 == 2 && try_layer(c, PEL_PRECISION_EXACT, true));
    assert_int_equal(misses, 0);
}

/* Takes all of the GPU's memory but `spare` bytes, in blocks that the run frees. */
static void crowd(pel_run *run, size_t spare)
{
    const size_t most = (size_t)1 << 32;
    for (size_t left; (left = test_gpu()->free_bytes()) > spare + spare / 8 && pel_run_ok(run);)
        pel_run_alloc_on(run, run->backend->memory, left - spare < most ? left - spare : most, 1);
}

TEST(a_batch_that_does_not_fit_goes_in_parts)
{
    /* A map that widens three channels to an octet, at four times the pixels, and one that undoes that. */
    const size_t side = gpu_is_emulated() ? 32 : 1024, batch = 6,
                 one_image = side * side * 6 * 8 * sizeof(float);
    specimen s = specimen_begin(1, 3, (int)side, (int)side);
    const pel_value large = pel_graph_map(s.graph, (pel_feed){PEL_INPUT, .resample = PEL_UP2}, (pel_tail){0});
    const pel_feed shrink = {large, .norm = specimen_norm(&s, 3, 1), .resample = PEL_DOWN2};
    pel_graph_output(s.graph, pel_graph_map(s.graph, shrink, (pel_tail){0}));
    s.input_size = s.output_size = 3 * side * side;

    pel_run cpu = pel_run_begin(0), gpu = gpu_run_begin(), others = gpu_run_begin();
    pel_net *net = net_for(&s, PEL_PRECISION_EXACT, &gpu);
    crowd(&others, 4 * batch * s.input_size * sizeof(float) + 3 * one_image);
    const answer got = ask_at_random(net, &s, batch, &gpu);
    assert_at_most(vec_error(got.output, ask_the_cpu(&s, batch, &cpu).output), 2e-5);

    pel_net_plan *plan; /* A gradient cannot be split. */
    assert_int_equal(net->ops->plan(&plan, net, (pel_net_plan_spec){batch, side, side, true}, &gpu),
                     PEL_ERR_MEMORY);
    assert_null(plan);
    net->ops->destroy(net);
    pel_run_end(&gpu, NULL);
    assert_run_succeeded(&others);
    assert_run_succeeded(&cpu);
    pel_graph_destroy(s.graph);
}

TEST(an_overflow_fails_the_run_and_the_next_is_in_float32)
{
    specimen s = specimen_begin(1, 3, 8, 8);
    const float gain = gpu_is_emulated() ? INFINITY : 1e6F; /* The emulation has no halves to overflow. */
    const pel_value huge = pel_graph_map(s.graph, (pel_feed){.x = PEL_INPUT}, (pel_tail){.gain = gain});
    pel_graph_output(s.graph, convolve(&s, (pel_feed){huge, .act = PEL_RELU}, 3, 3, 0));
    s.input_size = s.output_size = 3 * 8 * 8;

    pel_run first = gpu_run_begin(), second = gpu_run_begin(), cpu = pel_run_begin(1);
    pel_net *net = net_for(&s, PEL_PRECISION_FAST, &first);
    ask_at_random(net, &s, 1, &first);
    assert_int_equal(pel_run_end(&first, NULL), PEL_ERR_NUMERIC);

    s.graph->nodes[huge].tail.gain = 1e6F;
    assert_at_most(vec_error(ask_at_random(net, &s, 1, &second).output, ask_the_cpu(&s, 1, &cpu).output),
                   2e-5);
    net->ops->destroy(net);
    assert_run_succeeded(&second);
    assert_run_succeeded(&cpu);
    pel_graph_destroy(s.graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_match_the_cpu),
        cmocka_unit_test(specimens_match_the_reference),
        cmocka_unit_test(an_overflow_fails_the_run_and_the_next_is_in_float32),
        cmocka_unit_test(a_batch_that_does_not_fit_goes_in_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
