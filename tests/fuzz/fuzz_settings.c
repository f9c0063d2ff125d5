/* An input is lines of NAME=VALUE. Whatever is accepted must read back as text that sets the same again. */
#include "pellucid/settings.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void try_setting(pel_options *options, const char *name, const char *value)
{
    pel_error error;
    pel_prior_options prior = {0};
    pel_prior_options_set(&prior, name, value, &error);
    if (pel_options_set(options, name, value, &error))
        return;
    pel_options again = *options;
    assert(pel_options_set(&again, name, pel_options_get(options, name).text, &error) == PEL_OK);
    assert(strcmp(pel_options_describe(&again, &prior).text, pel_options_describe(options, &prior).text) ==
           0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    pel_options options = pel_default_options();
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, "=");
        try_setting(&options, name, value);
    }
    free(text);
    return 0;
}
