#include "estimate/clipping.h"

enum { LEAST_CLIPPED = 4 };

float pel_clipping_level(pel_vec plane)
{
    float highest = -INFINITY;
    size_t count = 0;
    for (size_t i = 0; i < pel_vec_size(plane) && pel_run_ok(plane.run); i++) {
        count = plane.data[i] > highest ? 1 : count + (plane.data[i] == highest);
        highest = plane.data[i] > highest ? plane.data[i] : highest;
    }
    return count >= LEAST_CLIPPED ? highest : INFINITY;
}
