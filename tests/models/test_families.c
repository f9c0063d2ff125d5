#include "support/check.h"

#include "models/cases.h"
#include "models/noise_table.h"

static pel_noise_table linear_table(void)
{
    pel_noise_table table = {0};
    for (int t = 0; t < 1000; t++)
        assert_true(pel_noise_table_append(&table, pel_beta(PEL_BETAS_LINEAR, t, 1000, 1e-4, 0.02)));
    return table;
}

TEST(the_linear_table_is_guided_diffusions)
{
    const pel_noise_table table = linear_table();
    const double known[][2] = {
        {0, 0.0100005}, {1, 0.0148309237}, {99, 0.338828349}, {499, 3.42413662}, {999, 157.407281}};
    for (size_t i = 0; i < PEL_COUNT(known); i++) {
        assert_near(table.tau[(int)known[i][0]] / known[i][1], 1, 1e-7);
        assert_near(pel_noise_time(&table, known[i][1]), known[i][0], 1e-5);
    }
    assert_near(pel_noise_time(&table, sqrt(known[0][1] * known[1][1])), 0.5, 1e-6);
}

/* From guided-diffusion's and diffusers' own modules, for the raw network at t = 123.5. */
TEST(networks_give_their_known_answers)
{
    static const struct {
        const char *name;
        double y0, y1, y100, y_last, y_squares, g0, g_last, g_squares;
    } known[] = {
        {"adm_films", 0.32604, 0.02078, -0.02323, -0.86909, 136.784, -0.04904, 0.08426, 216.55},
        {"adm_adds", 0.29336, -0.15812, 0.00272, -0.46025, 111.252, 0.82234, 0.72210, 169.97},
        {"diffusers_ddpm", -0.28096, -0.06480, 0.23812, 0.13176, 56.010, 0.35918, 0.28309, 87.88},
        {"diffusers_defaults", -0.39636, -0.12084, -0.02266, 0.04697, 40.263, -0.17058, 0.21956, 85.22},
    };
    const pel_noise_table table = linear_table();
    for (size_t i = 0; i < PEL_COUNT(known); i++) {
        pel_network_prior *prior = case_prior_named(known[i].name);
        const pel_net *net = prior->placement.net;
        pel_run run = pel_run_begin(1);
        const pel_vec x = pattern_vec(&run, 0, (pel_shape){1, 3, 8, 8}), g = pel_vec_like(x);
        const pel_vec w = pattern_vec(&run, 1000, (pel_shape){1, prior->model.has_variance ? 6 : 3, 8, 8}),
                      y = pel_vec_like(w);
        float *conditioning = pel_run_alloc(&run, net->graph->conditioning_size, sizeof(float));
        prior->model.prepare(&prior->model, conditioning, sqrt(table.tau[123] * table.tau[124]), NULL, &run);
        pel_net_plan *plan;
        assert_int_equal(net->ops->plan(&plan, net, (pel_net_plan_spec){1, 8, 8, true}, &run), PEL_OK);
        net->ops->forward(plan, &y.data, x.data, conditioning, &run);
        net->ops->gradient(plan, g.data, w.data, &run);
        net->ops->plan_destroy(plan);

        assert_near(y.data[0], known[i].y0, 1e-4);
        assert_near(y.data[1], known[i].y1, 1e-4);
        assert_near(y.data[100], known[i].y100, 1e-4);
        assert_near(y.data[pel_vec_size(y) - 1], known[i].y_last, 1e-4);
        assert_near(pel_vec_dot(y, y) / known[i].y_squares, 1, 1e-4);
        assert_near(g.data[0], known[i].g0, 1e-4);
        assert_near(g.data[pel_vec_size(g) - 1], known[i].g_last, 1e-4);
        assert_near(pel_vec_dot(g, g) / known[i].g_squares, 1, 1e-4);
        assert_run_succeeded(&run);
        pel_prior_free(&prior->base);
    }
}

static double error_from_record(pel_vec got, const json_t *description, const char *field)
{
    const json_t *values = json_object_get(description, field);
    assert_int_equal(json_array_size(values), pel_vec_size(got));
    const pel_vec want = pel_vec_like(got);
    for (size_t i = 0; i < pel_vec_size(want); i++)
        want.data[i] = (float)json_number_value(json_array_get(values, i));
    return vec_error(got, want);
}

TEST(denoisers_match_diffusers_and_deepinv)
{
    static const char *const names[] = {"diffusers_velocity", "diffusers_grey", "diffusers_variance",
                                        "diffusers_betas",    "drunet_colour",  "drunet_grey"};
    for (size_t i = 0; i < PEL_COUNT(names); i++) {
        json_t *description = case_load(names[i]);
        int c, h, w;
        double tau;
        assert_false(json_unpack(description, "{s:[iii], s:F}", "shape", &c, &h, &w, "tau", &tau));
        pel_prior *prior = &case_prior_named(names[i])->base;
        pel_run run = pel_run_begin(1);
        const pel_vec z = pattern_vec(&run, 0, (pel_shape){1, c, h, w}), x = pel_vec_like(z);

        /* diffusers keeps its table in single precision, which shifts t a little. */
        prior->ops->denoise(prior, x, z, tau, (pel_request){.keep = PEL_KEEP_GRADIENT | PEL_KEEP_VARIANCE});
        assert_at_most(error_from_record(x, description, "denoised"), 1e-4);
        prior->ops->gradient(prior, x, pattern_vec(&run, 1000, z.shape));
        assert_at_most(error_from_record(x, description, "gradient"), 1e-4);
        assert_int_equal(!prior->ops->variance, !json_object_get(description, "variance"));
        if (prior->ops->variance) {
            prior->ops->variance(prior, x);
            assert_at_most(error_from_record(x, description, "variance"), 1e-4);
        }
        assert_run_succeeded(&run);
        pel_prior_free(prior);
        json_decref(description);
    }
}

/* Each row changes a sound case: `tensors` replace its own (null removes one), and `overrides`
 * its settings. */
TEST(a_wrong_tensor_or_field_is_named)
{
    static const struct {
        const char *name, *tensors, *overrides, *says;
    } faults[] = {
        {"adm_small", "{\"middle_block.1.qkv.bias\": null}", NULL, "\"middle_block.1.qkv.bias\" is missing"},
        {"adm_small", "{\"middle_block.1.proj_out.bias\": null}", NULL,
         "\"middle_block.1.proj_out.bias\" is missing"},
        {"adm_small", "{\"out.2.weight\": [6, 32, 5, 5]}", NULL, "[6, 32, 5, 5], not [6, 32, 3, 3]"},
        {"adm_small", "{\"label_emb.weight\": [10, 128]}", NULL, "class-conditional"},
        {"adm_small", "{\"middle_block.3.gate.weight\": [2]}", NULL,
         "\"middle_block.3.gate.weight\" belongs to"},
        {"adm_small", "{\"time_embed.0.weight\": null}", NULL, "are not those of"},
        {"adm_small", "{}", "{\"num_head_channels\": 24}", "do not make heads of 24"},
        {"adm_small", "{}", "{\"num_head_chanels\": 16}", "no setting \"num_head_chanels\""},
        {"adm_small", "{}", "{\"image_size\": 7}", "multiples of 2"},
        {"adm_small", "{}", "{\"noise_schedule\": \"lin\"}", "supported: linear, cosine"},
        {"adm_small", "{}", "{\"predict_xstart\": \"maybe\"}", "true or false"},
        {"adm_small", "{}", "{\"diffusion_steps\": 1e9}", "\"diffusion_steps\" must be a number from"},
        {"adm_small", "{}", "[1]", "not a JSON object"},
        {"adm_small", "{}", "{\"format\": \"pellucid-prior\", \"version\": \"3\"}", "has version 3"},
        {"adm_small", "{}", "{\"format\": \"pellucid-prior\", \"architecture\": \"vast\"}",
         "\"vast\"; supported: compact"},
        {"diffusers_grey", "{}", "{\"act_fn\": \"mish\"}", "\"act_fn\" is \"mish\""},
        {"diffusers_grey", "{}", "{\"_class_name\": \"UNet2DConditionModel\"}", "supported: UNet2DModel"},
        {"diffusers_grey", "{}", "{\"time_embedding_type\": \"fourier\"}", "\"fourier\""},
        {"diffusers_grey", "{}", "{\"sigma_max\": 80}", "not a DDPM"},
        {"diffusers_grey", "{}", "{\"norm_num_groups\": 3}", "do not make 3 groups"},
        {"diffusers_grey", "{}", "{\"sample_size\": [8]}", "\"sample_size\""},
        {"diffusers_grey", "{}", "{\"trained_betas\": [0.1, 1]}", "\"trained_betas\""},
        {"diffusers_grey",
         "{\"conv_in.weight\": [8, 4, 3, 3], \"conv_out.weight\": [4, 8, 3, 3], \"conv_out.bias\": [4]}",
         NULL, "latent"},
        {"drunet_grey", "{\"m_up2.0.weight\": [8, 8, 3, 3]}", NULL, "\"m_up2.0.weight\" has the shape"},
    };
    for (size_t i = 0; i < PEL_COUNT(faults); i++) {
        json_t *description = case_load(faults[i].name), *changes = json_loads(faults[i].tensors, 0, NULL),
               *shape;
        json_t *tensors = json_object_get(description, "tensors");
        const char *name;
        json_object_foreach(changes, name, shape) assert_false(
            json_is_null(shape) ? json_object_del(tensors, name) : json_object_set(tensors, name, shape));
        pel_prior *prior;
        pel_error error = {0};
        case_prior(&prior, description, faults[i].overrides, &error);
        if (prior || !strstr(error.message, faults[i].says))
            fail_msg("wanted '%s', got '%s'", faults[i].says, error.message);
        json_decref(changes);
        json_decref(description);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_linear_table_is_guided_diffusions),
        cmocka_unit_test(networks_give_their_known_answers),
        cmocka_unit_test(denoisers_match_diffusers_and_deepinv),
        cmocka_unit_test(a_wrong_tensor_or_field_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
