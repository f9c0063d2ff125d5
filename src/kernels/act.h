/* act.h: the activation functions, which graphs name and kernels compute. */
#ifndef PEL_KERNELS_ACT_H
#define PEL_KERNELS_ACT_H

typedef enum pel_act { PEL_LINEAR, PEL_RELU, PEL_SILU } pel_act;

#endif
