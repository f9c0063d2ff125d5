/* matvec.c: the dense layers that turn a noise level into a conditioning vector. */
#include "net/executor.h"
#include "net/net.h"

enum { TASK_WEIGHTS = 1 << 15 };

typedef struct matvec {
    const pel_kernels *k;
    float *y;
    const float *w, *x, *b;
    size_t rows, columns, task_rows;
} matvec;

static void multiply_rows(void *context, size_t index, size_t worker)
{
    (void)worker;
    const matvec *m = context;
    for (size_t r = index * m->task_rows; r < pel_min(m->rows, (index + 1) * m->task_rows); r++)
        m->y[r] = m->k->dot(m->w + r * m->columns, m->x, m->columns) + (m->b ? m->b[r] : 0);
}

void pel_matvec(float *y, const float *w, const float *x, const float *b, size_t rows, size_t columns,
                pel_run *run)
{
    /* pel_net_create is the one to report a wrong PELLUCID_ISA. */
    const pel_kernels *k = pel_kernels_choose();
    matvec m = {k ? k : pel_kernels_at(0), y, w, x, b, rows, columns, TASK_WEIGHTS / (columns + 1) + 1};
    pel_parallel_for(run->threads, pel_ceil_div(rows, m.task_rows), multiply_rows, &m);
}
