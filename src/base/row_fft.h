/* Fourier transforms across rows, in place: each column is transformed, and all of them in step. That needs
 * no transposes or shuffles, and makes the two slow axes of a volume three times as fast as FFTW does. The
 * modes are left in a scrambled order, which does not matter to a convolution. */
#ifndef PEL_BASE_ROW_FFT_H
#define PEL_BASE_ROW_FFT_H

#include "base/run.h"

typedef struct pel_row_fft {
    size_t length;
    float *cosines, *sines; /* Of -2 pi k / length. */
} pel_row_fft;

/* The least length from n up whose factors are 2, 3 and 5, which are those that can be planned. */
size_t pel_row_fft_size(size_t n);
pel_row_fft pel_row_fft_plan(pel_run *run, size_t length);

/* `width` columns of rows that are `pitch` floats apart. */
typedef struct pel_rows {
    float *re, *im;
    size_t pitch, width;
} pel_rows;

/* Neither is scaled. */
void pel_row_fft_forward(const pel_row_fft *plan, pel_rows rows);
void pel_row_fft_inverse(const pel_row_fft *plan, pel_rows rows);

#endif
