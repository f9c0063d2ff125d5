#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

pel_status pel_fail(pel_error *err, pel_status status, const char *format, ...)
{
    if (!err)
        return status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->status = status;
    return status;
}
