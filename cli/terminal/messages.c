#include "terminal/messages.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void say(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autoptr(GString) line = g_string_new("pellucid: ");
    for (const char *c = message; *c; c++) {
        if (g_ascii_iscntrl(*c))
            g_string_append_printf(line, "\\x%02x", *c);
        else
            g_string_append_c(line, *c);
    }
    fprintf(stderr, "%s\n", line->str);
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void cli_say_lines(const char *subject, const char *lines)
{
    g_auto(GStrv) split = g_strsplit(lines, "\n", -1);
    for (char **line = split; *line; line++)
        if (**line)
            cli_say("%s%s%s", subject ? subject : "", subject ? ": " : "", *line);
}

int cli_complain(const pel_error *err)
{
    cli_say("%s", err->message);
    return CLI_FAILED;
}

void cli_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(CLI_USAGE);
}

pel_status cli_blame(pel_error *err, pel_status status, const char *subject)
{
    if (status == PEL_OK)
        return status;
    /* A long path gives up its beginning, so that the cause is not what gets cut off. */
    const size_t length = strlen(subject), room = sizeof err->message / 2;
    const size_t cut = length > room ? length - room : 0;
    const pel_error cause = *err;
    pel_fail(err, status, "%s%s: %s", cut ? "..." : "", subject + cut, cause.message);
    return status;
}

json_t *cli_json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *cli_json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

void cli_json_print(json_t *object)
{
    json_dumpf(object, stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
    fflush(stdout); /* Ranks share one stdout: a line must leave in one piece. */
    json_decref(object);
}
