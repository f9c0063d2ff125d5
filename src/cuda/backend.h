/* Vectors on the GPU. */
#ifndef PEL_CUDA_BACKEND_H
#define PEL_CUDA_BACKEND_H

#include "base/vec.h"

#include <stdatomic.h>

extern const pel_backend pel_gpu_backend;

/* A flag that a kernel raises when half precision overflows. A net and the runs that have used it share it,
 * and the last to let go frees it. */
typedef struct pel_alarm {
    volatile int raised;
    atomic_int holders;
} pel_alarm;

pel_alarm *pel_alarm_create(void); /* NULL when memory runs out. */
void pel_alarm_release(void *alarm);

/* Fails the run if the alarm has been raised, now or whenever a result of the run's next reaches the host. */
void pel_alarm_watch(pel_alarm *alarm, pel_run *run);

#endif
