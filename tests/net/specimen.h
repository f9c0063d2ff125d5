/* Seeded graphs with their inputs and right answers, for any back end. Like the reference, they need only
 * libc. */
#ifndef PEL_TESTS_NET_SPECIMEN_H
#define PEL_TESTS_NET_SPECIMEN_H

#include <stdint.h>

#include "net/net.h"

enum { SPECIMEN_DIRECTIONS = 3 };

/* All the arrays belong to the graph. */
typedef struct specimen {
    pel_graph *graph;
    int h, w;
    uint64_t state; /* Of the random numbers. */
    bool smooth;    /* No ReLU, whose gradient jumps when rounding moves its input across 0. */
    bool has_gradient;

    size_t input_size, output_size;
    float *input, *conditioning, *cotangent, *want;
    /* slopes[i] is the derivative of cotangent . output along directions[i], by a finite difference in
     * double. */
    float *directions[SPECIMEN_DIRECTIONS];
    double slopes[SPECIMEN_DIRECTIONS];
} specimen;

/* To make one by hand: begin, build on its graph, and finish, which draws the input and computes
 * the answers. */
specimen specimen_begin(uint64_t seed, int channels, int h, int w);
float *specimen_floats(specimen *s, size_t count, double mean, double deviation);
pel_conv specimen_conv(specimen *s, int from, int to, int size);
pel_norm specimen_norm(specimen *s, int channels, int groups);
void specimen_finish(specimen *s, pel_value output);

/* The first few are shaped like real networks, and the rest are random tangles of everything that a graph can
 * say. */
enum { SPECIMEN_DESIGNS = 5 };
specimen specimen_make(int index);

typedef struct specimen_errors {
    double output, gradient; /* Relative; NaN if the run failed. */
} specimen_errors;

/* Runs a net on the CPU, and its gradient if the specimen has one. */
specimen_errors specimen_try(const specimen *s, const pel_net *net, pel_run *run);

/* |got - want| / |want|, and the like for a gradient, from the directions. */
specimen_errors specimen_judge(const specimen *s, const float *output, const float *gradient);

#endif
