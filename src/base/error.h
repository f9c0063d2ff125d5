/* Errors as values. */
#ifndef PEL_BASE_ERROR_H
#define PEL_BASE_ERROR_H

#include "pellucid/types.h"

#define PEL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define PEL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Records a failure in `err`, which may be NULL, and returns `status`. */
pel_status pel_fail(pel_error *err, pel_status status, const char *format, ...) PEL_PRINTF(3);

#endif
