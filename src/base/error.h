/* Errors as values. */
#ifndef PEL_BASE_ERROR_H
#define PEL_BASE_ERROR_H

#include "pellucid/types.h"

#define PEL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define PEL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
