/* adjoint.c: appends the steps of the input gradient, by walking the forward steps in reverse. */
#include <stdlib.h>

#include "net/program.h"

typedef struct reversal {
    pel_program *p;
    pel_tensor_id *gradients; /* For each forward tensor, the sum of what its readers have sent back. */
} reversal;

static pel_step map_of(pel_tensor_id x, pel_mapping mapping, float gain)
{
    return (pel_step){PEL_STEP_MAP, .x = {x}, .mapping = mapping, .window = {.size = 2, .stride = 2},
                      .gain = gain};
}

/* Makes the step's result a tensor of this shape, unless it only copies one. */
static pel_tensor_id realise(reversal *r, pel_step s, pel_tensor shape)
{
    if (s.kind == PEL_STEP_MAP && s.mapping == PEL_MAP_SAME && !s.up && s.gain == 1 && !s.residual[0])
        return s.x[0];
    return pel_program_emit(r->p, s, shape.h, shape.w, shape.channels);
}

/* Adds the step's result to the gradient of x. */
static void send(reversal *r, pel_step s, pel_tensor_id x)
{
    if (s.kind != PEL_STEP_MAP && s.kind != PEL_STEP_CONV) /* It has no sink that could add. */
        s = map_of(realise(r, s, r->p->tensors[x]), PEL_MAP_SAME, 1);
    s.residual[0] = r->gradients[x];
    r->gradients[x] = realise(r, s, r->p->tensors[x]);
}

/* The transpose of a convolution is another one, flipped, of its result spread back over the
 * source's pixels. */
static pel_step reverse_conv(reversal *r, const pel_step *s, pel_tensor_id dy)
{
    const pel_tensor source = pel_source_shape(r->p, s), result = r->p->tensors[dy];
    const pel_window w = s->window;
    pel_step t = {PEL_STEP_CONV, .x = {dy}, .gain = s->gain, .filter = s->filter};
    t.filter.in = s->filter.out;
    t.filter.out = s->filter.in;
    t.filter.transposed = true;
    if (s->shuffled || w.size == 2) { /* Gathering and scattering 2x2 pixels are each other's transposes. */
        t.shuffled = !s->shuffled;
        t.window = t.shuffled ? (pel_window){1, 1, 0, result.w} : (pel_window){2, 2, 0, source.w};
        return t;
    }
    t.filter.weight += w.size * w.size - 1;
    t.filter.tap = -1;
    t.window = (pel_window){w.size, 1, w.size - 1 - w.pad, source.w};
    if (w.stride > 1) {
        /* Each value lands on its window's centre, which keeps a 3x3 transpose in the form that Winograd
         * needs. */
        pel_step spread = map_of(dy, PEL_MAP_SPREAD, 1);
        spread.window = (pel_window){.stride = w.stride, .pad = w.size / 2 > w.pad ? w.size / 2 - w.pad : 0};
        const int margin = w.pad > w.size / 2 ? 2 * w.pad : 0;
        t.x[0] = pel_program_emit(r->p, spread, source.h + margin, source.w + margin, result.channels);
        t.window.pad -= spread.window.pad;
    }
    return t;
}

static pel_step reverse_map(const pel_step *s, pel_tensor_id dy)
{
    if (s->mapping == PEL_MAP_SHUFFLE || s->mapping == PEL_MAP_UNSHUFFLE)
        return map_of(dy, s->mapping == PEL_MAP_SHUFFLE ? PEL_MAP_UNSHUFFLE : PEL_MAP_SHUFFLE, s->gain);
    pel_step t = map_of(dy, PEL_MAP_SAME, s->mapping == PEL_MAP_MEAN ? s->gain / 4 : s->gain);
    t.up = s->mapping == PEL_MAP_MEAN;
    return t;
}

/* Sends the result of t, which is the gradient of s's source, back to the tensors that make up the source. */
static void reverse_source(reversal *r, const pel_step *s, pel_step t)
{
    pel_program *p = r->p;
    pel_tensor shape = pel_source_shape(p, s);
    if (s->up) {
        t = map_of(realise(r, t, shape), PEL_MAP_MEAN, 4);
        shape.h /= 2;
        shape.w /= 2;
    }
    if (!s->x[1] && !s->affine && s->act == PEL_LINEAR) {
        send(r, t, s->x[0]);
        return;
    }
    pel_step back = {PEL_STEP_BACKWARD, .x = {s->x[0], s->x[1]}, .affine = s->affine, .feed = s->feed,
                     .act = s->act};
    back.g = realise(r, t, shape);
    for (int i = 0; i < 2 && s->x[i]; i++) {
        back.residual[i] = r->gradients[s->x[i]];
        back.y[i] = r->gradients[s->x[i]] =
            pel_program_tensor(p, shape.h, shape.w, p->tensors[s->x[i]].channels);
    }
    p->steps[p->step_count++] = back;
}

static void reverse_step(reversal *r, const pel_step *s, pel_tensor_id dy)
{
    pel_program *p = r->p;
    if (s->residual[0]) {
        const float gain = s->residual_up ? 4 * s->residual_gain : s->residual_gain;
        send(r, map_of(dy, s->residual_up ? PEL_MAP_MEAN : PEL_MAP_SAME, gain), s->residual[0]);
    }
    if (s->kind == PEL_STEP_IMPORT) {
        p->steps[p->step_count++] = (pel_step){PEL_STEP_EXPORT, .x = {dy}, .shuffled = s->shuffled};
    } else if (s->kind == PEL_STEP_SPLICE) {
        send(r, (pel_step){PEL_STEP_SPLICE, .x = {dy}}, s->x[0]);
        send(r, (pel_step){PEL_STEP_SPLICE, .x = {dy}, .index = p->tensors[s->x[0]].channels}, s->x[1]);
    } else if (s->kind == PEL_STEP_ATTENTION) {
        send(r, (pel_step){PEL_STEP_ATTENTION, .x = {s->x[0]}, .g = dy, .index = s->index}, s->x[0]);
    } else {
        reverse_source(r, s, s->kind == PEL_STEP_CONV ? reverse_conv(r, s, dy) : reverse_map(s, dy));
    }
}

pel_status pel_program_add_gradient(pel_program *p, pel_error *err)
{
    reversal r = {p, calloc(p->tensor_count, sizeof *r.gradients)};
    if (!r.gradients)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the plan of the network's gradient");
    pel_status status = PEL_OK;
    for (int i = p->forward_count - 1; i >= 0 && status == PEL_OK; i--) {
        const pel_step *s = &p->steps[i];
        const pel_tensor_id dy = r.gradients[s->y[0]];
        if (s->kind == PEL_STEP_EXPORT && s->index == 0)
            send(&r, (pel_step){PEL_STEP_IMPORT, .shuffled = s->shuffled}, s->x[0]);
        else if (dy && s->kind == PEL_STEP_MAP && s->mapping == PEL_MAP_MAX)
            status = pel_fail(err, PEL_ERR_UNSUPPORTED, "a network with max pooling has no gradient here");
        else if (dy)
            reverse_step(&r, s, dy);
    }
    free(r.gradients);
    return status;
}
