#include "net/reference.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct planes {
    double *v;
    int c, h, w;
} planes;

static size_t area(planes p)
{
    return (size_t)p.h * p.w;
}

static planes zeros(int c, int h, int w)
{
    const planes p = {calloc((size_t)c * h * w + 1, sizeof(double)), c, h, w};
    assert(p.v);
    return p;
}

static double *at(planes p, int c, int y, int x)
{
    return p.v + c * area(p) + (size_t)y * p.w + x;
}

static void normalise(planes p, pel_norm norm)
{
    const int size = p.c / norm.groups;
    const size_t n = size * area(p);
    for (int group = 0; group < norm.groups; group++) {
        double *v = p.v + group * n, mean = 0, variance = 0;
        for (size_t i = 0; i < n; i++)
            mean += v[i] / (double)n;
        for (size_t i = 0; i < n; i++)
            variance += (v[i] - mean) * (v[i] - mean) / (double)n;
        for (size_t i = 0; i < n; i++) {
            const size_t c = (size_t)group * size + i / area(p);
            v[i] = (v[i] - mean) / sqrt(variance + norm.eps) * norm.gamma[c] + norm.beta[c];
        }
    }
}

static double resampled(planes p, pel_resample how, int c, int y, int x)
{
    if (how == PEL_UP2)
        return *at(p, c, y / 2, x / 2);
    if (how == PEL_UNSHUFFLE2)
        return *at(p, c / 4, 2 * y + c / 2 % 2, 2 * x + c % 2);
    if (how == PEL_SHUFFLE2)
        return *at(p, 4 * c + 2 * (y % 2) + x % 2, y / 2, x / 2);
    if (how == PEL_SAME_SIZE)
        return *at(p, c, y, x);
    const double *corner = at(p, c, 2 * y, 2 * x);
    return (corner[0] + corner[1] + corner[p.w] + corner[p.w + 1]) / 4;
}

static planes feed(const pel_node *n, pel_extent e, const planes *values, const float *conditioning)
{
    const pel_feed *f = &n->feed;
    const planes a = values[f->x], b = values[f->x2], p = zeros(a.c + b.c, a.h, a.w);
    for (size_t i = 0; i < p.c * area(p); i++)
        p.v[i] = i < a.c * area(a) ? a.v[i] : b.v[i - a.c * area(a)];
    if (f->norm.groups)
        normalise(p, f->norm);
    for (size_t i = 0; i < p.c * area(p); i++) {
        const size_t c = i / area(p);
        const double u = p.v[i] * (f->scale.count ? conditioning[f->scale.offset + c] : 1) +
                         (f->shift.count ? conditioning[f->shift.offset + c] : 0);
        p.v[i] = f->act == PEL_SILU ? u / (1 + exp(-u)) : f->act == PEL_RELU ? fmax(u, 0) : u;
    }
    const planes out = zeros(n->feed_channels, e.feed_h, e.feed_w);
    for (int c = 0; c < out.c; c++)
        for (int y = 0; y < out.h; y++)
            for (int x = 0; x < out.w; x++)
                *at(out, c, y, x) = resampled(p, f->resample, c, y, x);
    free(p.v);
    return out;
}

/* out[o] += weight * in[c], shifted by (dy, dx), with zeros outside. */
static void add_tap(double *out, planes shape, const double *in, planes from, double weight, int stride,
                    int dy, int dx)
{
    for (int y = 0, i = dy; y < shape.h && i < from.h; y++, i += stride)
        for (int x = 0, j = dx; i >= 0 && x < shape.w && j < from.w; x++, j += stride)
            if (j >= 0)
                out[y * shape.w + x] += weight * in[i * from.w + j];
}

static void convolve(planes out, planes in, const pel_conv *conv)
{
    const float *weight = conv->weight;
    const int pad = pel_conv_pad_start(conv);
    for (int o = 0; o < out.c; o++)
        for (int c = 0; c < in.c; c++)
            for (int tap = 0; tap < conv->size * conv->size; tap++)
                add_tap(at(out, o, 0, 0), out, at(in, c, 0, 0), in, *weight++, conv->stride,
                        tap / conv->size - pad, tap % conv->size - pad);
}

static void max_pool(planes out, planes in, const pel_conv *window)
{
    for (int c = 0; c < out.c; c++) {
        for (int y = 0; y < out.h; y++)
            for (int x = 0; x < out.w; x++) {
                double top = -INFINITY;
                for (int tap = 0; tap < window->size * window->size; tap++)
                    top = fmax(top, *at(in, c, y * window->stride + tap / window->size,
                                        x * window->stride + tap % window->size));
                *at(out, c, y, x) = top;
            }
    }
}

static void attend(planes out, planes qkv, int heads)
{
    const size_t n = area(out), d = out.c / heads;
    const planes weights = zeros(1, out.h, out.w);
    for (size_t head = 0; head < (size_t)heads; head++) {
        const double *q = qkv.v + head * d * n, *k = q + out.c * n, *v = k + out.c * n;
        for (size_t i = 0; i < n; i++) {
            double top = -INFINITY, sum = 0;
            for (size_t j = 0; j < n; j++) {
                weights.v[j] = 0;
                for (size_t c = 0; c < d; c++)
                    weights.v[j] += q[c * n + i] * k[c * n + j] / sqrt((double)d);
                top = fmax(top, weights.v[j]);
            }
            for (size_t j = 0; j < n; j++)
                sum += weights.v[j] = exp(weights.v[j] - top);
            for (size_t c = 0; c < d; c++)
                for (size_t j = 0; j < n; j++)
                    out.v[(head * d + c) * n + i] += weights.v[j] / sum * v[c * n + j];
        }
    }
    free(weights.v);
}

static planes evaluate(const pel_node *n, pel_extent e, const planes *values, const float *conditioning)
{
    const planes in = feed(n, e, values, conditioning), out = zeros(n->channels, e.h, e.w);
    if (n->op == PEL_OP_CONV)
        convolve(out, in, &n->conv);
    else if (n->op == PEL_OP_MAX_POOL)
        max_pool(out, in, &n->conv);
    else if (n->op == PEL_OP_ATTENTION)
        attend(out, in, n->heads);
    else
        memcpy(out.v, in.v, in.c * area(in) * sizeof *in.v);
    free(in.v);

    const pel_tail *t = &n->tail;
    const double *residual = values[t->residual].v;
    for (size_t i = 0; i < out.c * area(out); i++) {
        const size_t c = i / area(out);
        out.v[i] +=
            (double)(t->bias ? t->bias[c] : 0) + (t->shift.count ? conditioning[t->shift.offset + c] : 0);
        out.v[i] = t->gain * (out.v[i] + (residual ? residual[i] : 0));
    }
    return out;
}

double *reference_forward(const pel_graph *g, pel_value output, const double *input, int h, int w,
                          const float *conditioning)
{
    pel_extent *extents = calloc(g->end, sizeof *extents);
    planes *values = calloc(g->end, sizeof *values);
    if (!extents || !values || pel_graph_extents(extents, g, h, w, NULL) != PEL_OK)
        abort();
    const planes in = values[PEL_INPUT] = zeros(g->nodes[PEL_INPUT].channels, h, w);
    memcpy(in.v, input, in.c * area(in) * sizeof *input);
    for (pel_value v = PEL_INPUT + 1; v <= output; v++)
        values[v] = evaluate(&g->nodes[v], extents[v], values, conditioning);

    double *result = values[output].v;
    for (pel_value v = PEL_INPUT; v < output; v++)
        free(values[v].v);
    free(values);
    free(extents);
    return result;
}
