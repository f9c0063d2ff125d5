#include "cuda/store.h"

#include "cuda/driver.h"

#include <stdlib.h>

/* What a copy is of, and in which form. */
typedef struct key {
    const float *host;
    int node, form; /* For plain floats, 0 and their count. */
} key;

struct pel_stored {
    pel_stored *next;
    key key;
    void *data;
};

static void *find(const pel_weight_store *store, key k)
{
    for (const pel_stored *e = store->entries; e; e = e->next)
        if (e->key.host == k.host && e->key.node == k.node && e->key.form == k.form)
            return e->data;
    return NULL;
}

static void *allocate(size_t bytes, pel_run *run)
{
    void *data = pel_run_ok(run) ? pel_gpu_alloc(bytes) : NULL;
    if (!data)
        pel_run_fail(run, PEL_ERR_MEMORY, "out of GPU memory for the network's weights");
    return data;
}

/* Takes `data` over. It is kept only if it was filled without a failure. */
static void *keep(pel_weight_store *store, key k, void *data, pel_run *run)
{
    pel_stored *e = pel_run_ok(run) ? malloc(sizeof *e) : NULL;
    if (!e) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the network's weights");
        pel_gpu_free(data);
        return NULL;
    }
    *e = (pel_stored){store->entries, k, data};
    store->entries = e;
    return data;
}

const float *pel_stored_floats(pel_weight_store *store, const float *host, int count, pel_run *run)
{
    const key k = {host, 0, count};
    float *data = host ? find(store, k) : NULL;
    if (data || !host)
        return data;
    data = allocate(pel_round_up(count, PEL_OCTET) * sizeof *data, run);
    pel_gpu_copy(data, host, count * sizeof *data, run);
    return keep(store, k, data, run);
}

const void *pel_stored_filter(pel_weight_store *store, size_t *bytes, const pel_program *p, const pel_step *s,
                              int outputs, bool fused, bool half, pel_run *run)
{
    const pel_filter *f = &s->filter;
    const pel_tensor source = pel_source_shape(p, s);
    pel_pack_launch job = {
        .out_step = (int)f->out,
        .in_step = (int)f->in,
        .tap_step = (int)f->tap,
        .outputs = outputs,
        .inputs = source.channels,
        .taps = s->window.size * s->window.size,
        .out_width = (int)pel_round_up(outputs, fused ? PEL_FUSED_OUTPUTS : PEL_OCTET),
        .in_width = (int)pel_round_up(source.channels, fused ? PEL_FUSED_BLOCK : PEL_OCTET),
        .fused = fused,
    };
    const size_t count = (size_t)(s->shuffled ? 4 : 1) * job.out_width * job.taps * job.in_width;
    *bytes = count * (half ? 2 : 4);
    const key k = {f->weight, f->node, 4 * f->transposed + 2 * fused + half};
    if ((job.out = find(store, k)))
        return job.out;

    const pel_node *node = &store->graph->nodes[f->node];
    const size_t floats = (size_t)node->channels * node->feed_channels * node->conv.size * node->conv.size;
    job.out = allocate(*bytes, run);
    float *plain = allocate(floats * sizeof *plain, run);
    if (plain) {
        pel_gpu_copy(plain, node->conv.weight, floats * sizeof *plain, run);
        job.weight = plain + (f->weight - node->conv.weight);
        pel_gpu_pack(&job, count, half, run);
        /* A fused convolution reads its weights without waiting for the kernel ahead of it. */
        pel_gpu_wait(run);
    }
    pel_gpu_free(plain);
    return keep(store, k, job.out, run);
}

void pel_store_clear(pel_weight_store *store)
{
    while (store->entries) {
        pel_stored *next = store->entries->next;
        pel_gpu_free(store->entries->data);
        free(store->entries);
        store->entries = next;
    }
}
