#include "net/packed.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "net/executor.h"

enum {
    FORMS = 4,       /* Winograd or direct, forward or transposed. */
    SLAB_HEADER = 16 /* Floats, which keep the weights aligned. */
};

/* One allocation for all that a plan found missing, so that small layers lie in huge pages too. */
typedef struct slab {
    struct slab *next;
} slab;

struct pel_packed {
    const pel_kernels *kernels;
    pthread_mutex_t lock;
    slab *slabs;
    const float *packed[][FORMS];
};

pel_packed *pel_packed_create(const pel_graph *graph, const pel_kernels *kernels)
{
    pel_packed *w = calloc(1, sizeof *w + graph->end * sizeof w->packed[0]);
    if (w) {
        w->kernels = kernels;
        pthread_mutex_init(&w->lock, NULL);
    }
    return w;
}

void pel_packed_destroy(pel_packed *w)
{
    if (!w)
        return;
    while (w->slabs) {
        slab *next = w->slabs->next;
        pel_free(w->slabs);
        w->slabs = next;
    }
    pthread_mutex_destroy(&w->lock);
    free(w);
}

typedef struct packing {
    const pel_kernels *k;
    const pel_step *step;
    pel_tensor source, result;
    float *packed, *scratch;
} packing;

enum { TAPS_FLOATS = 9 * PEL_CHUNK * PEL_MAX_PANEL, WORKER_FLOATS = TAPS_FLOATS + PEL_PACK_SCRATCH };

/* taps[tap][depth][panel] for one chunk, with zeros in the spare channels. Without Winograd there is one tap,
 * and the window's taps run along the depth, or along the columns when the convolution scatters. */
static void gather(float *taps, const packing *job, int column, int from, int depth)
{
    const pel_filter f = job->step->filter;
    const int panel = job->k->panel, tap_count = job->step->layout.winograd ? 9 : 1;
    const int corner = column / job->result.width, first = column % job->result.width;
    const int outputs = (int)pel_min(panel, job->result.channels - first);
    memset(taps, 0, sizeof *taps * tap_count * PEL_CHUNK * panel);
    for (int d = 0; d < depth; d++) {
        const int tap = (from + d) / job->source.width + corner, channel = (from + d) % job->source.width;
        for (int t = 0; t < tap_count && channel < job->source.channels; t++) {
            const float *in = f.weight + first * f.out + channel * f.in + (tap + t) * f.tap;
            float *out = taps + (size_t)(t * PEL_CHUNK + d) * panel;
            for (int o = 0; o < outputs; o++)
                out[o] = in[o * f.out];
        }
    }
}

static void pack_panel(void *context, size_t index, size_t worker)
{
    const packing *job = context;
    const pel_layout *l = &job->step->layout;
    const int panel = job->k->panel;
    const size_t floats = pel_conv_panel_floats(l, panel);
    float *taps = job->scratch + worker * WORKER_FLOATS, *b = job->packed + index * floats;
    for (int from = 0; from < l->depth; from += PEL_CHUNK) {
        const int depth = (int)pel_min(PEL_CHUNK, l->depth - from);
        gather(taps, job, (int)index * panel, from, depth);
        job->k->pack(b, floats / l->positions, taps, depth, l->winograd, l->int16, taps + TAPS_FLOATS);
        b += (size_t)(l->int16 ? depth / 2 + PEL_INT16_HEADER : depth) * panel;
    }
}

/* Where the step's packed weights are noted, or NULL if it has none. */
static const float **entry_of(pel_packed *w, const pel_step *s)
{
    return s->kind == PEL_STEP_CONV
               ? &w->packed[s->filter.node][2 * s->layout.winograd + s->filter.transposed]
               : NULL;
}

static size_t missing_floats(pel_packed *w, const pel_step *s)
{
    const float **entry = entry_of(w, s);
    return entry && !*entry ? pel_conv_panel_floats(&s->layout, w->kernels->panel) * s->layout.panels : 0;
}

static size_t all_missing_floats(pel_packed *w, const pel_program *p)
{
    size_t floats = 0;
    for (int i = 0; i < p->step_count; i++)
        floats += missing_floats(w, &p->steps[i]);
    return floats;
}

size_t pel_packed_missing(pel_packed *w, const pel_program *p)
{
    pthread_mutex_lock(&w->lock);
    const size_t floats = all_missing_floats(w, p);
    pthread_mutex_unlock(&w->lock);
    return floats;
}

/* A poll runs the caller's code, which may wait for another thread that is waiting for these weights. */
static bool poll_unlocked(pel_packed *w, pel_run *run)
{
    pthread_mutex_unlock(&w->lock);
    const bool going_on = pel_run_poll(run);
    pthread_mutex_lock(&w->lock);
    return going_on;
}

/* Other threads may pack some of the steps meanwhile. */
static void pack_missing(pel_packed *w, const pel_program *p, pel_run *run)
{
    const size_t floats = all_missing_floats(w, p);
    if (!floats)
        return;
    slab *fresh = pel_alloc(SLAB_HEADER + floats, sizeof(float));
    packing job = {.k = w->kernels, .scratch = pel_alloc(run->threads * WORKER_FLOATS, sizeof(float))};
    if (fresh) {
        fresh->next = w->slabs;
        w->slabs = fresh;
        job.packed = (float *)fresh + SLAB_HEADER;
    }
    if (!fresh || !job.scratch)
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for %zu MB of the network's weights",
                     floats / 250000);

    for (int i = 0; i < p->step_count && poll_unlocked(w, run); i++) {
        job.step = &p->steps[i];
        const size_t size = missing_floats(w, job.step);
        if (!size)
            continue;
        job.source = pel_source_shape(p, job.step);
        job.result = p->tensors[job.step->y[0]];
        pel_share_out(run->threads, job.step->layout.panels, pack_panel, &job);
        *entry_of(w, job.step) = job.packed;
        job.packed += size;
    }
    pel_free(job.scratch);
}

pel_status pel_packed_provide(pel_packed *w, pel_program *p, pel_run *run)
{
    pthread_mutex_lock(&w->lock);
    pack_missing(w, p, run);
    for (int i = 0; i < p->step_count; i++)
        if (p->steps[i].kind == PEL_STEP_CONV)
            p->steps[i].layout.weights = *entry_of(w, &p->steps[i]);
    pthread_mutex_unlock(&w->lock);
    return run->error.status;
}
