#include "base/quantile.h"

/* Hoare's selection: linear on average, where a sort would be the slowest part of a small job's analysis. */
float pel_quantile(float *values, size_t count, double share)
{
    const ptrdiff_t rank = (ptrdiff_t)(share * (double)(count - 1) + 0.5);
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        const float pivot = values[rank];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                const float swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
    return values[rank];
}
