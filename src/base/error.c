#include "base/error.h"

#include <stdio.h>

void pel_record_error(pel_error *err, const char *subject, pel_status status, const char *format,
                      va_list arguments)
{
    if (!err)
        return;
    vsnprintf(err->message, sizeof err->message, format, arguments);
    err->status = status;
    err->subject = subject;
}

pel_status pel_blame(pel_error *err, const char *subject, pel_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pel_record_error(err, subject, status, format, arguments);
    va_end(arguments);
    return status;
}

pel_status pel_fail(pel_error *err, pel_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pel_record_error(err, NULL, status, format, arguments);
    va_end(arguments);
    return status;
}
