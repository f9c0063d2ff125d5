/* Errors as values. */
#ifndef PEL_BASE_ERROR_H
#define PEL_BASE_ERROR_H

#include "pellucid/types.h"

#include <stdarg.h>

#define PEL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define PEL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

void pel_record_error(pel_error *err, const char *subject, pel_status status, const char *format,
                      va_list arguments);

#endif
