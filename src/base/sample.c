#include "base/sample.h"

#include "base/memory.h"

#include <stdlib.h>

enum { MOST_VALUES = 1 << 13 };

static int rising(const void *a, const void *b)
{
    const float first = *(const float *)a, second = *(const float *)b;
    return (first > second) - (first < second);
}

pel_sample pel_sample_of(pel_vec image, pel_vec known)
{
    const size_t total = pel_vec_size(image);
    pel_sample s = {pel_run_alloc(image.run, MOST_VALUES, sizeof(float)), 0};
    if (!s.values)
        return s;
    for (size_t i = 0; i < pel_min(total, 8 * MOST_VALUES) && s.count < MOST_VALUES; i++) {
        /* Steps of the golden ratio never fall into step with rows or channels. */
        const size_t at =
            total <= MOST_VALUES ? i : (size_t)(fmod((double)i * 0.6180339887498949, 1) * (double)total);
        s.values[s.count] = image.data[at];
        s.count += !known.data || known.data[at % pel_vec_size(known)] != 0;
    }
    qsort(s.values, s.count, sizeof(float), rising);
    return s;
}

double pel_sample_at(pel_sample s, double share)
{
    return s.count ? s.values[lround(share * (double)(s.count - 1))] : 0;
}
