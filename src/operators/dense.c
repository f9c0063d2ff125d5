#include "operators/dense.h"

#include "base/cpu.h"
#include "base/memory.h"

/* The rows, or the columns, of one task. */
enum { ROWS = 32, COLUMNS = 1024 };

typedef struct product {
    pel_vec matrix;
    float *out;
    const float *in;
} product;

static float *row_of(pel_vec matrix, size_t i)
{
    return matrix.data + i * matrix.shape.w;
}

static void multiply_rows(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const product *p = context;
    for (size_t i = index * ROWS; i < pel_min((index + 1) * ROWS, p->matrix.shape.h); i++)
        p->out[i] = (float)pel_cpu_dot(row_of(p->matrix, i), p->in, p->matrix.shape.w);
}

int pel_dense_multiply(void *matrix, float *y, const float *x)
{
    product p = {*(const pel_vec *)matrix, y, x};
    pel_parallel_for(p.matrix.run->threads, pel_ceil_div(p.matrix.shape.h, ROWS), multiply_rows, &p);
    return 0;
}

PEL_VECTORISED static void multiply_columns(void *context, size_t index,
                                            __attribute__((unused)) size_t worker)
{
    const product *p = context;
    const size_t first = index * COLUMNS, count = pel_min(COLUMNS, p->matrix.shape.w - first);
    float sums[COLUMNS] = {0};
    for (size_t i = 0; i < p->matrix.shape.h; i++)
        for (size_t j = 0; j < count; j++)
            sums[j] += row_of(p->matrix, i)[first + j] * p->in[i];
    memcpy(p->out + first, sums, count * sizeof *sums);
}

int pel_dense_multiply_transposed(void *matrix, float *x, const float *y)
{
    product p = {*(const pel_vec *)matrix, x, y};
    pel_parallel_for(p.matrix.run->threads, pel_ceil_div(p.matrix.shape.w, COLUMNS), multiply_columns, &p);
    return 0;
}

/* Turns two rows in their plane until they are orthogonal, and keeps their squared norms up to date. Returns
 * whether that was needed. */
PEL_VECTORISED static bool rotate(float *restrict a, float *restrict b, double *aa, double *bb, size_t count)
{
    const double ab = pel_cpu_dot(a, b, count);
    if (ab * ab <= 4e-14 * *aa * *bb)
        return false;
    /* The smaller root of tan^2 + 2 tan cot(2 angle) = 1. */
    const double cotangent = (*aa - *bb) / (2 * ab);
    const double tangent = copysign(1, cotangent) / (fabs(cotangent) + sqrt(1 + cotangent * cotangent));
    const float cosine = (float)(1 / sqrt(1 + tangent * tangent)), sine = (float)tangent * cosine;
    for (size_t k = 0; k < count; k++) {
        const float turned = cosine * a[k] + sine * b[k];
        b[k] = cosine * b[k] - sine * a[k];
        a[k] = turned;
    }
    *aa += tangent * ab;
    *bb -= tangent * ab;
    return true;
}

/* Returns whether any pair of rows was turned. */
static bool sweep(pel_vec rows, double *squares, double negligible)
{
    const size_t h = rows.shape.h, w = rows.shape.w;
    for (size_t i = 0; i < h; i++)
        squares[i] = pel_cpu_dot(row_of(rows, i), row_of(rows, i), w);
    bool turned = false;
    for (size_t i = 0; i < h && pel_run_poll(rows.run); i++)
        for (size_t j = i + 1; j < h; j++)
            if (squares[i] > negligible && squares[j] > negligible)
                turned |= rotate(row_of(rows, i), row_of(rows, j), &squares[i], &squares[j], w);
    return turned;
}

/* One-sided Jacobi (Hestenes 1958) leaves the rows as singular value times right singular vector. These few
 * lines spare every user of the library a copy of LAPACK. */
void pel_dense_factor(pel_vec rows, pel_vec gain)
{
    enum { MAX_SWEEPS = 30 };
    const pel_mark mark = pel_run_mark(rows.run);
    double *squares = pel_run_alloc(rows.run, rows.shape.h, sizeof *squares);
    const double negligible = 1e-12 * pel_vec_dot(rows, rows);
    for (int i = 0; squares && i < MAX_SWEEPS && sweep(rows, squares, negligible); i++) {
    }
    for (size_t i = 0; i < rows.shape.h && pel_run_ok(rows.run); i++) {
        const pel_vec row = pel_vec_wrap(rows.run, row_of(rows, i), (pel_shape){1, 1, 1, rows.shape.w});
        const double squared = pel_vec_dot(row, row);
        gain.data[i] = squared > negligible ? (float)squared : 0;
        pel_vec_scale(row, squared > negligible ? 1 / sqrt(squared) : 0, row);
    }
    pel_run_release(rows.run, mark);
}
