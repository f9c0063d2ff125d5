#include "kernels/isa.h"

#define QUOTE(isa) #isa
#define NAME(isa) QUOTE(isa)

const pel_kernels ISA(pel_kernels) = {
    .name = NAME(PEL_ISA),
    .lanes = LANES,
    .panel = PANEL,
    .piece_rows = MAX_ROWS,
    .int16 = HAS_INT16,
    .load_tiles = ISA(pel_load_tiles),
    .load_pixels = ISA(pel_load_pixels),
    .multiply = ISA(pel_multiply),
    .store_tiles = ISA(pel_store_tiles),
    .store_pixels = ISA(pel_store_pixels),
    .pack = ISA(pel_pack),
    .map = ISA(pel_map),
    .sum_pixels = ISA(pel_sum_pixels),
    .backward_sums = ISA(pel_backward_sums),
    .backward = ISA(pel_backward),
    .softmax = ISA(pel_softmax),
    .softmax_gradient = ISA(pel_softmax_gradient),
    .softmax_transposed = ISA(pel_softmax_transposed),
    .dot = ISA(pel_dot),
};
