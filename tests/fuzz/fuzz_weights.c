/* An input is a weight file in any format. Every tensor that it lists is read, and any model in it is run. */
#include "fuzz/exercise.h"
#include "models/formats.h"

#include <limits.h>

static void read_every_tensor(pel_weights *w)
{
    for (const pel_stored_tensor *t = w->tensors; t < w->tensors + w->count; t++) {
        pel_dims dims = {0};
        for (int k = 0; k < t->rank; k++)
            dims.side[k] = (int)(t->shape[k] % INT_MAX);
        pel_weights_floats(w, dims, "%s", t->name);
        w->error.status = PEL_OK;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    pel_weights *w;
    pel_error error;
    if (pel_weights_parse(&w, bytes, size, &error))
        return 0;
    read_every_tensor(w);
    pel_weights_close(w);

    if (pel_weights_parse(&w, bytes, size, &error) == PEL_OK)
        build_and_exercise(w, NULL, true);
    return 0;
}
