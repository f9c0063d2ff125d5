/* The settings that methods take for each kind of measurement, as published or fitted. */
#ifndef PEL_SAMPLERS_TUNING_H
#define PEL_SAMPLERS_TUNING_H

#include "likelihood/plan.h"

typedef struct pel_tuning {
    /* The fast preset without a schedule: its exploration, and its first level for each call that it has. */
    double descent_zeta, descent_per_call;
    double dps_zeta, diffpir_lambda, diffpir_zeta, daps_eta;
    bool holes; /* A is a mask and nothing else. */
} pel_tuning;

typedef enum pel_task_kind {
    PEL_TASK_OTHER,
    PEL_TASK_BLUR,  /* By a kernel with the symmetry of a Gaussian or a disk. */
    PEL_TASK_SHAKE, /* By any other kernel. */
    PEL_TASK_ENLARGE,
    PEL_TASK_INPAINT,
} pel_task_kind;

extern const pel_tuning pel_tunings[];
const pel_tuning *pel_tuning_for(const pel_plan *plan);

#endif
