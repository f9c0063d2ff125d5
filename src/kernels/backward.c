/* backward.c: the gradient through a source's normalisation, scale and activation. */
#include "kernels/isa.h"

/* t = g act'(scale x + shift) scale */
INLINE vec through_activation(const pel_backward *p, vec x, size_t pixel, size_t c)
{
    const vec scale = load(p->scale + c);
    const float *g = p->g + pixel * p->g_width + c;
    fetch_next_page(g);
    fetch_next_page(p->x + pixel * p->width + c);
    return activate_gradient(load(g), x * scale + load(p->shift + c), p->act) * scale;
}

void ISA(pel_backward_sums)(float *sums, const pel_backward *part, size_t first, size_t count)
{
    const pel_backward p = *part;
    float *weighted = sums + p.g_width;
    __builtin_memset(sums, 0, p.width * sizeof *sums);
    __builtin_memset(weighted, 0, p.width * sizeof *sums);
    for (size_t i = first; i < first + count; i++) {
        for (size_t c = 0; c < (size_t)p.width; c += LANES) {
            const vec x = load(p.x + i * p.width + c), t = through_activation(&p, x, i, c);
            store(sums + c, load(sums + c) + t);
            store(weighted + c, load(weighted + c) + t * (x - load(p.mean + c)));
        }
    }
}

void ISA(pel_backward)(const pel_backward *part, size_t first, size_t count)
{
    const pel_backward p = *part;
    for (size_t i = first; i < first + count; i++) {
        for (size_t c = 0; c < (size_t)p.width; c += LANES) {
            const size_t at = i * p.width + c;
            const vec x = load(p.x + at);
            vec dx = through_activation(&p, x, i, c) + load(p.offset + c) +
                     load(p.slope + c) * (x - load(p.mean + c));
            if (p.previous)
                dx += load(p.previous + at);
            fetch_next_page(p.dx + at);
            store(p.dx + at, dx);
        }
    }
}
