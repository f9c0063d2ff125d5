/* An input is the schedule in a prior file's metadata. A restoration with it ends in an image or an error. */
#include "priors/prior.h"
#include "restore/scenes.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static pel_image y;
    if (!y.data) {
        scenes_begin(NULL);
        y = leaves(6, 6, 1);
    }
    static const char *const problems[] = {"blur disk:1 noise 0.02", "blur line:3,20 noise 0.1 calls 3",
                                           "scale 2 noise 0"};
    pel_options options = options_of(problems[size % PEL_COUNT(problems)]);
    options.threads = 1;
    pel_prior *prior = (pel_prior *)idle_prior();
    char *text = strndup((const char *)bytes, size);
    prior->schedule = text;
    pel_result result;
    pel_restore(&result, &y, prior, &options, NULL);
    pel_result_free(&result);
    free(text);
    return 0;
}
