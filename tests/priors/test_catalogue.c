#include "pellucid/prior.h"
#include "support/check.h"

#include <unistd.h>

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

TEST(names_lead_to_their_weights)
{
    static const char *const cases[][4] = {
        /* The name, and its path, repository and file. */
        {NULL, "", "", ""},
        {"builtin", "", "", ""},
        {"ffhq", "", "deepinv/diffunet", "diffusion_ffhq_10m.pt"},
        {"models/files", "models/files", "", ""},
        {"google/ddpm-cat-256", "", "google/ddpm-cat-256", ""},
        {"owner/name/folder/w.pt", "", "owner/name", "folder/w.pt"},
    };
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        pel_prior_source source;
        assert_int_equal(pel_prior_locate(&source, cases[i][0], NULL), PEL_OK);
        assert_string_equal(or_empty(source.path), cases[i][1]);
        assert_string_equal(source.repository, cases[i][2]);
        assert_string_equal(or_empty(source.file), cases[i][3]);
    }
}

TEST(a_mistyped_path_is_not_taken_for_a_repository)
{
    static const char *const names[] = {"",      "fhq",       "models/absent", "absent/w.pt",
                                        "a/b/c", "a/../w.pt", "/a/b.pt"};
    for (size_t i = 0; i < PEL_COUNT(names); i++) {
        pel_error error;
        assert_int_equal(pel_prior_locate(&(pel_prior_source){0}, names[i], &error), PEL_ERR_FILE);
        assert_string_equal(error.subject, "prior");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lead_to_their_weights),
        cmocka_unit_test(a_mistyped_path_is_not_taken_for_a_repository),
    };
    return chdir(TESTS_FOLDER) != 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
