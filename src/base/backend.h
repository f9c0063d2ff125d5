/* What a device supplies so that every sampler and solve runs on it. vec.h states the mathematics. Its
 * functions check the run and the shapes and then call these, which report failure through the first vector's
 * run. */
#ifndef PEL_BASE_BACKEND_H
#define PEL_BASE_BACKEND_H

#include "base/vec.h"

struct pel_backend {
    const char *name;
    void *(*alloc)(size_t bytes); /* NULL if there is no room. */
    void (*free)(void *memory);
    void (*copy)(pel_vec out, pel_vec in); /* Either may be on the host. */

    /* All four inputs are set: those that the caller left out are `out`. */
    void (*map)(pel_vec out, pel_formula formula, const pel_map_args *args);
    void (*complex_multiply)(pel_vec out, pel_vec a, pel_vec b, bool conjugate);
    double (*dot)(pel_vec a, pel_vec b);
    void (*add_noise)(pel_vec v, double scale, uint64_t seed, uint64_t draw); /* See random.h. */

    void (*window)(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
    void (*fold)(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
    void (*decimate)(pel_vec out, pel_vec in, pel_vec taps, size_t stride);
    void (*interpolate)(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

    void (*fft)(pel_vec spectrum, pel_vec image);
    void (*ifft)(pel_vec image, pel_vec spectrum);
};

extern const pel_backend pel_cpu_backend;

#endif
