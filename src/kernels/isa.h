/* isa.h: the entries of one instruction set's table. kernels.h states their contracts. */
#ifndef PEL_KERNELS_ISA_H
#define PEL_KERNELS_ISA_H

#include "kernels/vec.h"

void ISA(pel_load_tiles)(const pel_row_block *block, const pel_source *source, pel_rows rows, float *scratch);
void ISA(pel_load_pixels)(const pel_row_block *block, const pel_source *source, pel_window window,
                          pel_rows rows, float *scratch);
void ISA(pel_multiply)(pel_product result, const pel_row_block *block, const float *b, int rows,
                       pel_errands *errands);
void ISA(pel_store_tiles)(const pel_sink *sink, float *sums, pel_product result, pel_rows rows, int channel);
void ISA(pel_store_pixels)(const pel_sink *sink, pel_product result, pel_rows rows, int channel);
void ISA(pel_pack)(float *b, size_t position, const float *taps, int depth, bool winograd, bool int16,
                   float *scratch);
void ISA(pel_map)(const pel_sink *sink, const pel_source *source, pel_mapping mapping, pel_window window,
                  int y, float *scratch);
void ISA(pel_sum_pixels)(float *sums, const float *x, int width, size_t count);
void ISA(pel_backward_sums)(float *sums, const pel_backward *part, size_t first, size_t count);
void ISA(pel_backward)(const pel_backward *part, size_t first, size_t count);
void ISA(pel_softmax)(float *s, float *norms, pel_score_block scores);
void ISA(pel_softmax_gradient)(float *dp, float *deltas, const float *p, pel_score_block scores);
void ISA(pel_softmax_transposed)(float *s, float *dp, const float *norms, const float *deltas,
                                 pel_score_block scores);
float ISA(pel_dot)(const float *w, const float *x, size_t count);

/* u[p][c] = (G g[.][c] G^T)[p] for `count` vectors c. Taps and positions lie `stride` vectors apart. */
void ISA(pel_transform_filters)(vec *u, const vec *g, size_t stride, int count);

#endif
