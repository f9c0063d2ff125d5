#include "support/check.h"

#include <string.h>

#include "net/graph.h"

static const float weight[1]; /* The builders never read weights. */

/* Spends the graph. */
static void expect_fault(pel_graph *g, const char *words)
{
    pel_graph_output(g, pel_graph_map(g, (pel_feed){.x = PEL_INPUT}, (pel_tail){0}));
    pel_error error;
    assert_int_not_equal(pel_graph_check(g, &error), PEL_OK);
    if (!strstr(error.message, words))
        fail_msg("\"%s\" lacks \"%s\"", error.message, words);
    pel_graph_destroy(g);
}

static void expect_bad_conv(pel_feed feed, pel_conv conv, pel_tail tail, const char *words)
{
    pel_graph *g = pel_graph_create(6);
    pel_graph_span(g, 8);
    assert_int_equal(pel_graph_conv(g, feed, conv, tail), PEL_NO_VALUE);
    expect_fault(g, words);
}

TEST(the_first_fault_is_named_and_sticks)
{
    const pel_feed feed = {.x = PEL_INPUT};
    const pel_conv conv = {4, 3, .weight = weight};
    const pel_tail none = {0};
    expect_bad_conv((pel_feed){.x = 2}, conv, none,
                    "layer 1 of the network reads a value that does not exist");
    expect_bad_conv((pel_feed){PEL_INPUT, .norm = {4, 1e-5f, weight, weight}}, conv, none, "groups");
    expect_bad_conv((pel_feed){PEL_INPUT, .norm = {3, 0, weight, weight}}, conv, none, "epsilon");
    expect_bad_conv((pel_feed){PEL_INPUT, .scale = {0, 5}}, conv, none, "wrong length");
    expect_bad_conv((pel_feed){PEL_INPUT, .shift = {4, 6}}, conv, none, "wrong length");
    expect_bad_conv((pel_feed){PEL_INPUT, .resample = PEL_SHUFFLE2}, conv, none, "shuffles");
    expect_bad_conv(feed, (pel_conv){4, 2, .weight = weight}, none, "even size");
    expect_bad_conv(feed, (pel_conv){4, 17, .weight = weight}, none, "window");
    expect_bad_conv(feed, (pel_conv){1 << 20, 3, .weight = weight}, none, "16384");
    expect_bad_conv(feed, conv, (pel_tail){.residual = PEL_INPUT}, "residual");

    pel_graph *g = pel_graph_create(6);
    pel_graph_attention(g, PEL_INPUT, 4);
    expect_fault(g, "heads");
    expect_fault(pel_graph_create(0), "no channels");
    expect_fault(NULL, "out of memory");
}

/* The sides are those of torchvision's AlexNet, and of diffusers' down-sampling. */
TEST(extents_follow_pytorch)
{
    pel_graph *g = pel_graph_create(3);
    const pel_feed input = {.x = PEL_INPUT};
    const pel_value first =
        pel_graph_conv(g, input, (pel_conv){64, 11, weight, 4, PEL_PAD_TWO}, (pel_tail){0});
    const pel_value pool = pel_graph_max_pool(g, (pel_feed){.x = first}, 3, 2);
    const pel_value down = pel_graph_conv(g, input, (pel_conv){8, 3, weight, 2, PEL_PAD_END}, (pel_tail){0});
    pel_extent e[8];
    assert_int_equal(pel_graph_extents(e, g, 256, 31, NULL), PEL_OK);
    assert_true(e[first].h == 63 && e[pool].h == 31 && e[down].h == 128);
    assert_true(e[first].w == 7 && e[pool].w == 3 && e[down].w == 15);

    pel_graph_map(g, (pel_feed){.x = first, .x2 = pool}, (pel_tail){0});
    assert_int_equal(pel_graph_extents(e, g, 256, 31, NULL), PEL_ERR_SHAPE);
    pel_graph_destroy(g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_fault_is_named_and_sticks),
        cmocka_unit_test(extents_follow_pytorch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
