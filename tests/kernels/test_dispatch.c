/* The choice of kernels. Their arithmetic is tested through whole layers, in tests/net. */
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

#include "net/cpu.h"

TEST(the_variable_caps_the_choice)
{
    assert_string_equal(pel_kernels_at(0)->name, "portable");
    const pel_kernels *best = NULL;
    for (int i = 0; pel_kernels_at(i); i++) {
        best = pel_kernels_at(i);
        assert_non_null(strstr(pel_kernels_names(), best->name));
        setenv("PELLUCID_ISA", best->name, 1);
        assert_string_equal(pel_net_kernels(), best->name);
    }
    /* A cap above what the CPU has, an empty one and none all give its best. */
    const char *last = strrchr(pel_kernels_names(), ' ');
    setenv("PELLUCID_ISA", last ? last + 1 : "portable", 1);
    assert_ptr_equal(pel_kernels_choose(), best);
    setenv("PELLUCID_ISA", "", 1);
    assert_ptr_equal(pel_kernels_choose(), best);
    unsetenv("PELLUCID_ISA");
    assert_ptr_equal(pel_kernels_choose(), best);
}

TEST(an_unknown_name_is_an_error)
{
    pel_graph *g = pel_graph_create(1);
    pel_graph_output(g, PEL_INPUT);
    pel_run run = pel_run_begin(1);
    pel_net *net;
    setenv("PELLUCID_ISA", "sse9", 1);
    assert_int_equal(pel_net_create(&net, g, PEL_PRECISION_FAST, &run), PEL_ERR_ARGUMENT);
    unsetenv("PELLUCID_ISA");
    assert_null(net);
    assert_non_null(strstr(run.error.message, "PELLUCID_ISA must be one of portable"));
    pel_run_end(&run, NULL);
    pel_graph_destroy(g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variable_caps_the_choice),
        cmocka_unit_test(an_unknown_name_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
