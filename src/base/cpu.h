/* The parts of the CPU back end. */
#ifndef PEL_BASE_CPU_H
#define PEL_BASE_CPU_H

#include "base/vec.h"

/* Compiles a plain loop once for each vector width. Without contraction into FMA, all give the same bits.
 * ThreadSanitizer is not yet running when the loader chooses between them. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define PEL_VECTORISED __attribute__((target_clones("default", "avx2", "avx512f")))
#else
#define PEL_VECTORISED
#endif

/* Promises that no turn of the next loop reads what another writes. */
#ifdef __clang__
#define PEL_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define PEL_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* In double, in an order that no vector width changes. */
double pel_cpu_dot(const float *a, const float *b, size_t count);

void pel_cpu_window(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
void pel_cpu_fold(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
void pel_cpu_decimate(pel_vec out, pel_vec in, pel_vec taps, size_t stride);
void pel_cpu_interpolate(pel_vec out, pel_vec in, pel_vec taps, size_t stride);
void pel_cpu_stencil(pel_vec out, pel_stencil stencil, const pel_stencil_args *args);
void pel_cpu_fft(pel_vec spectrum, pel_vec image);
void pel_cpu_ifft(pel_vec image, pel_vec spectrum);

/* Each row of a host vector, transformed as an image one row high would be. */
void pel_cpu_fft_rows(pel_vec spectra, pel_vec rows);
void pel_cpu_ifft_rows(pel_vec rows, pel_vec spectra);

/* The forward transform of `length` complex numbers, not scaled, between two buffers that are aligned as
 * these are. It belongs to the run, and is NULL if that fails. Any thread may run it. */
typedef struct pel_line_fft pel_line_fft;
const pel_line_fft *pel_line_fft_plan(pel_run *run, size_t length, float *out, float *in);
void pel_line_fft_run(const pel_line_fft *line, float *out, float *in);

#endif
