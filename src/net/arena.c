/* arena.c: gives every tensor a place, so that two share memory only if their lives do not overlap. */
#include <stdlib.h>

#include "net/program.h"

/* The memory of one tensor, and of those that later overwrite it in place. */
typedef struct lease {
    pel_tensor_id tensor, home; /* `home` is the tensor whose lease this one uses; at first, itself. */
    int first, last;            /* Steps. */
    size_t floats, offset;
} lease;

enum { READS = 6 };

static void list_reads(pel_tensor_id reads[READS], const pel_step *s)
{
    const pel_tensor_id all[READS] = {s->x[0], s->x[1], s->affine, s->g, s->residual[0], s->residual[1]};
    for (int i = 0; i < READS; i++)
        reads[i] = all[i];
}

static void find_lives(lease *leases, const pel_program *p)
{
    for (pel_tensor_id t = 0; t < p->tensor_count; t++) {
        const pel_tensor *tensor = &p->tensors[t];
        const size_t floats =
            (pel_tensor_pixels(tensor) + sizeof(pel_moments) / sizeof(float)) * tensor->width;
        leases[t] = (lease){.tensor = t, .home = t, .first = -1, .floats = floats};
    }
    for (int i = 0; i < p->step_count; i++) {
        pel_tensor_id used[READS + 2] = {[READS] = p->steps[i].y[0], p->steps[i].y[1]};
        list_reads(used, &p->steps[i]);
        for (int j = 0; j < READS + 2; j++) {
            lease *l = &leases[used[j]];
            l->first = l->first < 0 ? i : l->first;
            /* The gradient may be taken twice, so it must leave intact what it reads from the
             * forward pass. */
            l->last = i >= p->forward_count && l->first < p->forward_count ? p->step_count : i;
        }
    }
}

/* Lets `output` take the place of `input` if step i is the last to read that, and reads it once. */
static void overwrite(lease *leases, const pel_program *p, int i, pel_tensor_id output, pel_tensor_id input)
{
    pel_tensor_id reads[READS];
    list_reads(reads, &p->steps[i]);
    int times_read = 0;
    for (int j = 0; j < READS; j++)
        times_read += reads[j] == input;
    lease *home = &leases[leases[input].home];
    if (input && times_read == 1 && home->last == i) {
        home->last = leases[output].last;
        leases[output].home = home->tensor;
    }
}

/* Writing over a residual, or over a gradient of the same shape, spares a third of a step's
 * memory traffic. */
static void work_in_place(lease *leases, const pel_program *p)
{
    for (int i = 0; i < p->step_count; i++) {
        const pel_step *s = &p->steps[i];
        if (s->kind == PEL_STEP_BACKWARD && !s->residual[0] && !s->x[1])
            overwrite(leases, p, i, s->y[0], s->g);
        for (int part = 0; part < 2 && !s->residual_up; part++)
            overwrite(leases, p, i, s->y[part], s->residual[part]);
    }
}

static int largest_first(const void *a, const void *b)
{
    const lease *x = a, *y = b;
    return x->floats != y->floats ? (x->floats < y->floats) - (x->floats > y->floats) : x->tensor - y->tensor;
}

/* Gives leases[count] the lowest offset that is free all its life, among those before it, which it keeps in
 * order of their offsets. Returns where it ends. */
static size_t place(lease *leases, int count)
{
    lease l = leases[count];
    for (int i = 0; i < count && leases[i].offset < l.offset + l.floats; i++)
        if (leases[i].first <= l.last && l.first <= leases[i].last &&
            leases[i].offset + leases[i].floats > l.offset)
            l.offset = leases[i].offset + leases[i].floats;
    for (; count > 0 && leases[count - 1].offset > l.offset; count--)
        leases[count] = leases[count - 1];
    leases[count] = l;
    return l.offset + l.floats;
}

pel_status pel_program_place(pel_program *p, pel_error *err)
{
    lease *leases = calloc(2 * (size_t)p->tensor_count, sizeof *leases);
    if (!leases)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the network's plan");
    find_lives(leases, p);
    work_in_place(leases, p);

    lease *homes = leases + p->tensor_count;
    int count = 0;
    for (pel_tensor_id t = 1; t < p->tensor_count; t++)
        if (leases[t].home == t)
            homes[count++] = leases[t];
    qsort(homes, count, sizeof *homes, largest_first);
    for (int i = 0; i < count; i++) {
        const size_t end = place(homes, i);
        p->arena_floats = end > p->arena_floats ? end : p->arena_floats;
    }

    for (int i = 0; i < count; i++)
        p->tensors[homes[i].tensor].offset = homes[i].offset;
    for (pel_tensor_id t = 1; t < p->tensor_count; t++)
        p->tensors[t].offset = p->tensors[leases[t].home].offset;
    free(leases);
    return PEL_OK;
}
