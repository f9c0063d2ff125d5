/* Networks and their gradients, on every instruction set that this CPU has, against the plain reference. */
#include "support/check.h"

#include "net/specimen.h"
#include "net/survey.h"

TEST(networks_shaped_like_real_ones_match_the_reference)
{
    assert_int_equal(survey_kernels(0, SPECIMEN_DESIGNS), 0);
}

TEST(random_graphs_match_the_reference)
{
    assert_int_equal(survey_kernels(SPECIMEN_DESIGNS, 200), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(networks_shaped_like_real_ones_match_the_reference),
        cmocka_unit_test(random_graphs_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
