#include "models/model.h"
#include "priors/network.h"
#include "support/check.h"

#include <stdio.h>

typedef struct tensor {
    const char *name;
    int outputs, inputs, size; /* No size: a matrix. */
} tensor;

static const tensor two_levels[] = {
    {"head", 4, 12, 3},
    {"encode.0.0.first", 4, 4, 3},
    {"encode.0.0.second", 4, 4, 3},
    {"encode.0.0.noise", 8, 8, 0},
    {"down.0", 6, 4, 2},
    {"encode.1.0.first", 6, 6, 3},
    {"encode.1.0.second", 6, 6, 3},
    {"encode.1.0.noise", 12, 8, 0},
    {"up.0", 6, 4, 2},
    {"decode.0.0.first", 4, 4, 3},
    {"decode.0.0.second", 4, 4, 3},
    {"decode.0.0.noise", 8, 8, 0},
    {"tail", 12, 4, 3},
};

typedef struct prior_file {
    uint64_t header_size;
    char header[2048];
    float values[4096];
} prior_file;

static void fill_with_chirp(float *values, size_t count, size_t phase)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(0.2 * sin(0.37 * (double)(i * i) + (double)phase));
}

/* The network above, less the tensor named `without`. `file` must outlive the model. */
static pel_status build(pel_model *model, prior_file *file, const char *without, pel_error *err)
{
    file->header_size = sizeof file->header;
    char *text = stpcpy(file->header, "{\"__metadata__\":{\"format\":\"pellucid-prior\",\"version\":\"1\","
                                      "\"architecture\":\"compact\"}");
    size_t used = 0;
    for (size_t k = 0; k < PEL_COUNT(two_levels); k++) {
        const tensor t = two_levels[k];
        const int size = t.size ? t.size : 1;
        const size_t count = (size_t)t.outputs * t.inputs * size * size;
        if (strcmp(t.name, without) == 0)
            continue;
        text +=
            sprintf(text, ",\"%s\":{\"dtype\":\"F32\",\"shape\":[%d,%d,%d,%d],\"data_offsets\":[%zu,%zu]}",
                    t.name, t.outputs, t.inputs, size, size, 4 * used, 4 * (used + count));
        fill_with_chirp(file->values + used, count, k);
        used += count;
    }
    *text++ = '}';
    memset(text, ' ', (size_t)(file->header + sizeof file->header - text));

    pel_weights *weights;
    assert_int_equal(pel_weights_parse(&weights, file, offsetof(prior_file, values) + 4 * used, err), PEL_OK);
    return pel_model_build(model, weights, NULL, err);
}

/* Every 57th value of train/network.py's result for the same tensors, in float64. */
TEST(agrees_with_pytorch)
{
    static const struct {
        double tau, want[6];
    } cases[] = {
        {0.05, {-0.1984245, 0.0997628, 0.0757910, -0.1600388, -0.0266164, -0.1201618}},
        {3, {-0.0158320, -0.0359136, 0.0804323, 0.0499558, 0.0100348, 0.0651744}},
    };
    prior_file file;
    pel_model model;
    pel_prior *prior;
    const pel_prior_options exact = {PEL_PRECISION_EXACT, PEL_DEVICE_CPU, 1, NULL};
    assert_int_equal(build(&model, &file, "", NULL), PEL_OK);
    assert_int_equal(pel_network_prior_create(&prior, &model, &exact, NULL), PEL_OK);

    pel_run run = pel_run_begin(1);
    const pel_vec z = pel_vec_host(&run, (pel_shape){1, 3, 8, 12}), x = pel_vec_like(z);
    fill_with_chirp(z.data, pel_vec_size(z), 99);
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        prior->ops->denoise(prior, x, z, cases[i].tau, (pel_request){0});
        for (size_t j = 0; j < PEL_COUNT(cases[i].want); j++)
            assert_near(x.data[57 * j], cases[i].want[j], 2e-6);
    }
    assert_run_succeeded(&run);
    pel_prior_free(prior);
}

TEST(a_file_that_lacks_any_one_tensor_is_refused)
{
    for (size_t k = 0; k < PEL_COUNT(two_levels); k++) {
        prior_file file;
        pel_model model;
        assert_int_not_equal(build(&model, &file, two_levels[k].name, NULL), PEL_OK);
        pel_model_free(&model);
    }
}

static pel_prior *builtin(void)
{
    pel_prior *prior;
    assert_int_equal(pel_prior_load(&prior, NULL, &(pel_prior_options){.device = PEL_DEVICE_CPU}, NULL),
                     PEL_OK);
    return prior;
}

TEST(builtin_stays_small_and_local)
{
    enum { SIDE = 64 };
    pel_prior *prior = builtin();
    const pel_network_prior *network = (const pel_network_prior *)prior;
    const pel_graph *g = network->model.graph;
    pel_extent extents[200];
    assert_true(g->end <= (pel_value)PEL_COUNT(extents));
    assert_int_equal(pel_graph_extents(extents, g, SIDE, SIDE, NULL), PEL_OK);

    double weights = 0, flop = 0;
    for (pel_value v = PEL_INPUT; v < g->end; v++) {
        const pel_node *n = &g->nodes[v];
        const double count = n->op == PEL_OP_CONV ? pow(n->conv.size, 2) * n->feed_channels * n->channels : 0;
        weights += count;
        flop += 2 * count * extents[v].h * extents[v].w;
    }
    assert_at_most(flop / (SIDE * SIDE), 330e3);
    assert_at_most(weights * sizeof(float), 12e6);
    assert_true(network->geometry.local && network->geometry.halo <= 128);
    assert_true(prior->tau_min <= 0.002 && prior->tau_max >= 160 && prior->schedule);
    pel_prior_free(prior);
}

/* On a disk in front of a ramp. Any blur that removed nine tenths of this noise would smear the edge. */
TEST(builtin_denoises_colour_and_grey)
{
    enum { SIDE = 48 };
    pel_prior *prior = builtin();
    pel_run run = pel_run_begin(1);
    for (size_t channels = 1; channels <= 3; channels += 2) {
        const pel_vec truth = pel_vec_host(&run, (pel_shape){1, channels, SIDE, SIDE}),
                      x = pel_vec_like(truth);
        for (size_t i = 0; i < pel_vec_size(truth); i++) {
            const size_t column = i % SIDE, row = i / SIDE % SIDE, channel = i / SIDE / SIDE;
            const double inside = fmin(fmax(14 - hypot((double)column - 22, (double)row - 25), 0), 1);
            truth.data[i] = (float)(inside * (0.9 - 0.2 * (double)channel) + 0.01 * (double)row - 0.6);
        }
        for (size_t level = 1; level <= 4; level *= 4) {
            const double tau = 0.05 * (double)level;
            const pel_vec z = pel_vec_clone(truth);
            pel_vec_add_noise(z, tau);
            prior->ops->denoise(prior, x, z, tau, (pel_request){0});
            assert_at_most(pow(vec_error(x, truth) / vec_error(z, truth), 2), 0.1);
        }
    }
    assert_run_succeeded(&run);
    pel_prior_free(prior);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_pytorch),
        cmocka_unit_test(a_file_that_lacks_any_one_tensor_is_refused),
        cmocka_unit_test(builtin_stays_small_and_local),
        cmocka_unit_test(builtin_denoises_colour_and_grey),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
