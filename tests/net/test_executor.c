/* What the CPU executor promises beyond right answers on ordinary input. */
#include "support/check.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/cpu.h"
#include "net/specimen.h"

enum { BATCH = 3, CALLERS = 3 };

static pel_net *net_of(const specimen *s, pel_precision precision)
{
    pel_run run = pel_run_begin(1);
    pel_net *net;
    pel_net_create(&net, s->graph, precision, &run);
    assert_run_succeeded(&run);
    return net;
}

static void release(specimen *s, pel_net *net)
{
    net->ops->destroy(net);
    pel_graph_destroy(s->graph);
}

/* The output and then the gradient, which is left as zeros if the specimen has none. The caller
 * frees them. */
static float *results_of(const specimen *s, const pel_net *net, size_t threads)
{
    pel_run run = pel_run_begin(threads);
    float *results = calloc(s->output_size + s->input_size, sizeof *results);
    pel_net_plan *plan;
    if (net->ops->plan(&plan, net, (pel_net_plan_spec){1, s->h, s->w, s->has_gradient}, &run) == PEL_OK)
        net->ops->forward(plan, &results, s->input, s->conditioning, &run);
    if (plan && s->has_gradient)
        net->ops->gradient(plan, results + s->output_size, s->cotangent, &run);
    net->ops->plan_destroy(plan);
    if (pel_run_end(&run, NULL) != PEL_OK)
        abort(); /* cmocka's failures are for the main thread only. */
    return results;
}

static void expect_same_bits(const specimen *s, const pel_kernels *kernels, pel_precision precision)
{
    pel_run run = pel_run_begin(1);
    pel_net *net;
    pel_net_create_with(&net, s->graph, kernels, precision, &run);
    assert_run_succeeded(&run);
    float *want = results_of(s, net, 1);
    for (size_t threads = 2; threads <= 32; threads *= 4) {
        float *got = results_of(s, net, threads);
        assert_memory_equal(got, want, (s->output_size + s->input_size) * sizeof *got);
        free(got);
    }
    free(want);
    net->ops->destroy(net);
}

TEST(the_thread_count_changes_no_bit)
{
    for (int index = 0; index < SPECIMEN_DESIGNS; index++) {
        const specimen s = specimen_make(index);
        for (int i = 0; pel_kernels_at(i); i++) {
            expect_same_bits(&s, pel_kernels_at(i), PEL_PRECISION_EXACT);
            expect_same_bits(&s, pel_kernels_at(i), PEL_PRECISION_FAST);
        }
        pel_graph_destroy(s.graph);
    }
}

typedef struct caller {
    pthread_t thread;
    const specimen *s;
    const pel_net *net;
    float *results;
} caller;

static void *call(void *argument)
{
    caller *c = argument;
    c->results = results_of(c->s, c->net, 2);
    return NULL;
}

TEST(threads_share_a_net_whose_weights_are_not_yet_packed)
{
    specimen s = specimen_make(0);
    pel_net *net = net_of(&s, PEL_PRECISION_EXACT);
    caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.s = &s, .net = net};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_at_most(relative_error(callers[i].results, s.want, s.output_size), 2e-5);
        free(callers[i].results);
    }
    release(&s, net);
}

TEST(a_batch_equals_its_images_and_its_gradient_can_be_taken_again)
{
    specimen s = specimen_make(0);
    pel_net *net = net_of(&s, PEL_PRECISION_FAST);
    const size_t in = s.input_size, out = s.output_size;
    float *x = specimen_floats(&s, BATCH * in, 0, 1), *dy = specimen_floats(&s, BATCH * out, 0, 1);
    float *dx = specimen_floats(&s, BATCH * in, 0, 1), *y = specimen_floats(&s, BATCH * out, 0, 1);
    for (int gradient = 0; gradient < 2; gradient++) {
        pel_run run = pel_run_begin(2);
        pel_net_plan *plan;
        assert_int_equal(net->ops->plan(&plan, net, (pel_net_plan_spec){BATCH, s.h, s.w, gradient}, &run),
                         PEL_OK);
        net->ops->forward(plan, &y, x, s.conditioning, &run);
        for (int i = 0; i < 2 * gradient; i++)
            net->ops->gradient(plan, dx, dy, &run);
        net->ops->plan_destroy(plan);
        assert_run_succeeded(&run);

        for (size_t i = 0; i < BATCH; i++) {
            s.input = x + i * in;
            s.cotangent = dy + i * out;
            float *want = results_of(&s, net, 1);
            assert_memory_equal(y + i * out, want, out * sizeof *y);
            if (gradient)
                assert_memory_equal(dx + i * in, want + out, in * sizeof *dx);
            free(want);
        }
    }
    release(&s, net);
}

/* The output's error, at its worst over all the kernels. Spends the specimen. */
static double worst_error(specimen *s, pel_value output, pel_precision precision)
{
    specimen_finish(s, output);
    s->has_gradient = false;
    double worst = 0;
    for (int i = 0; pel_kernels_at(i); i++) {
        pel_run run = pel_run_begin(1);
        pel_net *net;
        assert_int_equal(pel_net_create_with(&net, s->graph, pel_kernels_at(i), precision, &run), PEL_OK);
        const double error = specimen_try(s, net, &run).output;
        worst = isnan(worst) || error <= worst ? worst : error;
        net->ops->destroy(net);
        assert_run_succeeded(&run);
    }
    pel_graph_destroy(s->graph);
    return worst;
}

/* Weights parallel to the input make the Cauchy-Schwarz bound tight, and one live channel puts a whole row's
 * length into one int16. The largest and smallest sizes have squares that no float holds. */
TEST(int16_sums_survive_the_worst_weights_and_input)
{
    enum { CHANNELS = 160, OUTPUTS = 17, SIDE = 9 };
    static const double sizes[][2] = {{1, 1}, {-1, 1}, {1e25, 1e-25}, {1e-25, 1e25}, {1e15, 1e15}};
    for (int i = 0; i < 4 * 5; i++) {
        const int size = i % 2 ? 3 : 1, live = i / 2 % 2 ? 1 : CHANNELS;
        specimen s = specimen_begin(i, CHANNELS, SIDE, SIDE);
        s.input = specimen_floats(&s, CHANNELS * SIDE * SIDE, sizes[i / 4][0], 0);
        memset(s.input + live * SIDE * SIDE, 0, sizeof(float) * (CHANNELS - live) * SIDE * SIDE);
        float *weight = specimen_floats(&s, OUTPUTS * CHANNELS * size * size, sizes[i / 4][1], 0);
        for (int o = 0; o < OUTPUTS; o++)
            memset(weight + (o * CHANNELS + live) * size * size, 0,
                   sizeof(float) * (CHANNELS - live) * size * size);
        const pel_conv conv = {OUTPUTS, size, .weight = weight};
        const pel_value y = pel_graph_conv(s.graph, (pel_feed){.x = PEL_INPUT}, conv, (pel_tail){0});
        assert_at_most(worst_error(&s, y, PEL_PRECISION_FAST), 3e-3);
    }
}

TEST(int16_takes_zeros_on_either_side)
{
    for (int i = 0; i < 2; i++) {
        specimen s = specimen_begin(i, 32, 12, 12);
        s.input = specimen_floats(&s, 32 * 12 * 12, 0, i);
        const pel_conv conv = {32, 3, .weight = specimen_floats(&s, 32 * 32 * 9, 0, 1 - i)};
        const pel_tail tail = {.bias = specimen_floats(&s, 32, 0, 1)};
        const pel_value y = pel_graph_conv(s.graph, (pel_feed){.x = PEL_INPUT}, conv, tail);
        assert_at_most(worst_error(&s, y, PEL_PRECISION_FAST), 0);
    }
}

/* Rounding x itself costs 300 FLT_EPSILON / 2 = 2e-5 here. Plain sums of squares would cost 300
 * times that. */
TEST(a_large_mean_does_not_cancel_the_variance)
{
    for (int size = 1; size <= 3; size += 2) {
        specimen s = specimen_begin(size, 8, 40, 40);
        const pel_tail tail = {.bias = specimen_floats(&s, 8, 300, 0)};
        const pel_value x =
            pel_graph_conv(s.graph, (pel_feed){.x = PEL_INPUT}, specimen_conv(&s, 8, 8, size), tail);
        const pel_value y =
            pel_graph_map(s.graph, (pel_feed){x, .norm = specimen_norm(&s, 8, 4)}, (pel_tail){0});
        assert_at_most(worst_error(&s, y, PEL_PRECISION_EXACT), 4e-5);
    }
}

TEST(no_layer_hides_a_nan)
{
    for (int index = 0; index < 2 * SPECIMEN_DESIGNS; index++) {
        specimen s = specimen_make(index / 2);
        pel_net *net = net_of(&s, index % 2 ? PEL_PRECISION_EXACT : PEL_PRECISION_FAST);
        s.input[s.input_size / 2] = NAN;
        float *results = results_of(&s, net, 1);
        assert_true(isnan(relative_error(results, s.want, s.output_size)));
        free(results);
        release(&s, net);
    }
}

TEST(several_outputs_arrive_and_one_may_replace_the_input)
{
    pel_graph *g = pel_graph_create(1);
    const pel_value positive = pel_graph_map(g, (pel_feed){PEL_INPUT, .act = PEL_RELU}, (pel_tail){0});
    pel_graph_output(g, positive);
    pel_graph_output(g, pel_graph_map(g, (pel_feed){PEL_INPUT, .resample = PEL_DOWN2}, (pel_tail){0}));
    pel_graph_output(g, pel_graph_max_pool(g, (pel_feed){.x = positive}, 2, 2));

    specimen s = {.graph = g};
    pel_net *net = net_of(&s, PEL_PRECISION_FAST);
    pel_run run = pel_run_begin(1);
    pel_net_plan *plan;
    float x[] = {1, -2, 7, -4}, mean, top;
    assert_int_equal(net->ops->plan(&plan, net, (pel_net_plan_spec){1, 2, 2, false}, &run), PEL_OK);
    net->ops->forward(plan, (float *[]){x, &mean, &top}, x, NULL, &run);
    assert_run_succeeded(&run);
    assert_at_most(relative_error(x, (float[]){1, 0, 7, 0}, 4), 0);
    assert_near(mean, 0.5, 0);
    assert_near(top, 7, 0);
    net->ops->plan_destroy(plan);
    release(&s, net);
}

TEST(a_chain_of_residual_blocks_lives_in_two_tensors)
{
    enum { CHANNELS = 32, SIDE = 64 };
    specimen s = specimen_begin(0, CHANNELS, SIDE, SIDE);
    const pel_conv conv = specimen_conv(&s, CHANNELS, CHANNELS, 3);
    pel_value x = PEL_INPUT;
    for (int i = 0; i < 10; i++) {
        const pel_value hidden = pel_graph_conv(s.graph, (pel_feed){.x = x}, conv, (pel_tail){0});
        x = pel_graph_conv(s.graph, (pel_feed){hidden, .act = PEL_RELU}, conv, (pel_tail){.residual = x});
    }
    pel_graph_output(s.graph, x);
    pel_program p;
    assert_int_equal(pel_program_lower(&p, s.graph, SIDE, SIDE, PEL_MAX_PANEL, NULL), PEL_OK);
    assert_int_equal(pel_program_place(&p, NULL), PEL_OK);
    assert_at_most((double)p.arena_floats, 2.01 * CHANNELS * SIDE * SIDE);
    pel_program_free(&p);
    pel_graph_destroy(s.graph);
}

/* Says yes on the fourth time of asking, and has itself asked again at the next chance. */
typedef struct canceller {
    pel_run run;
    int asked;
} canceller;

static bool cancelled(void *context)
{
    canceller *c = context;
    c->run.next_poll = 0;
    return ++c->asked == 4;
}

TEST(a_call_stops_between_layers_and_leaves_no_gradient)
{
    specimen s = specimen_make(0);
    pel_net *net = net_of(&s, PEL_PRECISION_FAST);
    canceller c = {.run = pel_run_begin(1)};
    pel_net_plan *plan;
    assert_int_equal(net->ops->plan(&plan, net, (pel_net_plan_spec){1, s.h, s.w, true}, &c.run), PEL_OK);
    c.run.cancelled = cancelled;
    c.run.cancelled_context = &c;
    float *y = specimen_floats(&s, s.output_size, 7, 0);
    assert_int_equal(net->ops->forward(plan, &y, s.input, s.conditioning, &c.run), PEL_CANCELLED);
    assert_near(y[0], 7, 0);
    pel_run_end(&c.run, NULL);

    pel_run run = pel_run_begin(1);
    assert_int_equal(net->ops->gradient(plan, s.input, s.cotangent, &run), PEL_ERR_ARGUMENT);
    pel_run_end(&run, NULL);
    net->ops->plan_destroy(plan);
    release(&s, net);
}

typedef struct bystander {
    const pel_net *net;
    pel_net_plan_spec spec;
    double unpacked_bytes;
} bystander;

/* As a Python callback does, in effect, when it waits for the GIL and another thread is sizing a job. */
static bool looks_at_the_weights(void *context)
{
    bystander *b = context;
    b->unpacked_bytes = fmax(b->unpacked_bytes, pel_net_memory(b->net, b->spec, 1).weights);
    return false;
}

TEST(the_callers_code_never_runs_under_the_lock_on_the_weights)
{
    specimen s = specimen_make(0);
    pel_net *net = net_of(&s, PEL_PRECISION_FAST);
    bystander b = {net, {1, s.h, s.w, false}};
    pel_run run = pel_run_begin(1);
    run.cancelled = looks_at_the_weights;
    run.cancelled_context = &b;
    pel_net_plan *plan;
    alarm(60); /* Ends a deadlock. */
    assert_int_equal(net->ops->plan(&plan, net, b.spec, &run), PEL_OK);
    alarm(0);
    assert_true(b.unpacked_bytes > 0);
    pel_run_end(&run, NULL);
    net->ops->plan_destroy(plan);
    release(&s, net);
}

static void expect_no_plan(int index, pel_net_plan_spec spec, pel_status status, const char *words)
{
    specimen s = specimen_make(index);
    pel_net *net = net_of(&s, PEL_PRECISION_FAST);
    pel_run run = pel_run_begin(1);
    pel_net_plan *plan;
    assert_int_equal(net->ops->plan(&plan, net, spec, &run), status);
    assert_null(plan);
    assert_non_null(strstr(run.error.message, words));
    pel_run_end(&run, NULL);
    release(&s, net);
}

TEST(impossible_plans_are_refused)
{
    expect_no_plan(1, (pel_net_plan_spec){1, 16, 18, false}, PEL_ERR_SHAPE, "18x16");
    expect_no_plan(1, (pel_net_plan_spec){1, 0, 16, false}, PEL_ERR_SHAPE, "16x0");
    expect_no_plan(1, (pel_net_plan_spec){0, 16, 16, false}, PEL_ERR_SHAPE, "at least one image");
    expect_no_plan(2, (pel_net_plan_spec){1, 9, 9, false}, PEL_ERR_SHAPE, "9x9");
    expect_no_plan(2, (pel_net_plan_spec){1, 47, 47, true}, PEL_ERR_UNSUPPORTED, "max pooling");
}

TEST(matvec_matches_plain_sums)
{
    enum { ROWS = 700, COLUMNS = 101 };
    specimen s = specimen_begin(0, 1, 1, 1);
    const float *w = specimen_floats(&s, ROWS * COLUMNS, 0, 1), *x = specimen_floats(&s, COLUMNS, 0, 1);
    const float *b = specimen_floats(&s, ROWS, 0, 1);
    float got[ROWS], want[ROWS];
    for (int r = 0; r < ROWS; r++) {
        double sum = b[r];
        for (int c = 0; c < COLUMNS; c++)
            sum += (double)w[r * COLUMNS + c] * x[c];
        want[r] = (float)sum;
    }
    pel_run run = pel_run_begin(2);
    pel_matvec(got, w, x, b, ROWS, COLUMNS, &run);
    assert_run_succeeded(&run);
    assert_at_most(relative_error(got, want, ROWS), 1e-6);
    pel_graph_destroy(s.graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_thread_count_changes_no_bit),
        cmocka_unit_test(threads_share_a_net_whose_weights_are_not_yet_packed),
        cmocka_unit_test(a_batch_equals_its_images_and_its_gradient_can_be_taken_again),
        cmocka_unit_test(int16_sums_survive_the_worst_weights_and_input),
        cmocka_unit_test(int16_takes_zeros_on_either_side),
        cmocka_unit_test(a_large_mean_does_not_cancel_the_variance),
        cmocka_unit_test(no_layer_hides_a_nan),
        cmocka_unit_test(several_outputs_arrive_and_one_may_replace_the_input),
        cmocka_unit_test(a_chain_of_residual_blocks_lives_in_two_tensors),
        cmocka_unit_test(a_call_stops_between_layers_and_leaves_no_gradient),
        cmocka_unit_test(the_callers_code_never_runs_under_the_lock_on_the_weights),
        cmocka_unit_test(impossible_plans_are_refused),
        cmocka_unit_test(matvec_matches_plain_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
