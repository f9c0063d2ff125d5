#include "job/setting_text.h"

#include "base/error.h"
#include "job/optics.h"

#include <assert.h>
#include <errno.h>
#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The host program may have chosen a locale with a decimal comma. These switch this thread alone. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous)
{
    const locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(double *number, const char *text)
{
    char *end;
    *number = strtod(text, &end);
    if (end == text)
        return NULL;
    if (*end == '/') {
        const double denominator = strtod(end + 1, &end);
        *number = denominator > 0 ? *number / denominator : NAN;
    }
    return isnan(*number) ? NULL : skip_spaces(end);
}

bool pel_numbers_parse(double *numbers, size_t count, const char *text)
{
    const locale_t previous = enter_c_locale();
    for (size_t i = 0; text && i < count; i++) {
        text = read_number(&numbers[i], text);
        if (text && *text++ != (i + 1 < count ? ',' : '\0'))
            text = NULL;
    }
    leave_c_locale(previous);
    return text != NULL;
}

pel_setting_text pel_numbers_format(const char *prefix, const double *numbers, size_t count)
{
    pel_setting_text out;
    snprintf(out.text, sizeof out.text, "%s", prefix);
    const locale_t previous = enter_c_locale();
    for (size_t i = 0; i < count; i++) {
        char number[32];
        int digits = DBL_DIG;
        do
            snprintf(number, sizeof number, "%.*g", digits, numbers[i]);
        while (strtod(number, NULL) != numbers[i] && ++digits <= DBL_DECIMAL_DIG);
        const size_t used = strlen(out.text);
        snprintf(out.text + used, sizeof out.text - used, "%s%s", i ? "," : "", number);
    }
    leave_c_locale(previous);
    return out;
}

bool pel_whole_parse(uint64_t *number, const char *text)
{
    text = skip_spaces(text);
    if (*text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno == 0 && *skip_spaces(end) == '\0';
}

static const struct {
    const char *prefix;
    size_t numbers;
} blurs[] = {
    [PEL_BLUR_NONE] = {"none", 0},
    [PEL_BLUR_KERNEL] = {"", 0},
    [PEL_BLUR_GAUSSIAN] = {"gaussian:", 1},
    [PEL_BLUR_DISK] = {"disk:", 1},
    [PEL_BLUR_LINE] = {"line:", 2},
    [PEL_BLUR_SHAKE] = {"random-shake", 0},
    [PEL_BLUR_AUTO] = {"auto", 0},
    [PEL_BLUR_TURN] = {"random-turn", 0},
    [PEL_BLUR_WIDEFIELD] = {"widefield:", 0},
    [PEL_BLUR_CONFOCAL] = {"confocal:", 0},
};

static bool read_blur_numbers(pel_blur *blur, size_t count, const char *text)
{
    if (count == 0)
        return *text == '\0';
    if (strcmp(text, "auto") == 0)
        return true;
    double numbers[2] = {0};
    if (!pel_numbers_parse(numbers, count, text))
        return false;
    blur->size = numbers[0];
    blur->angle = numbers[1];
    return blur->size > 0 && isfinite(blur->size) && isfinite(blur->angle);
}

/* A number above 0, or "auto" for 0, after `lead`. Returns what follows, or NULL. */
static const char *read_part(double *number, const char *lead, const char *text)
{
    if (!text || strncmp(text, lead, strlen(lead)) != 0)
        return NULL;
    text += strlen(lead);
    if (strncmp(text, "auto", 4) == 0)
        return text + 4;
    text = read_number(number, text);
    return *number > 0 && isfinite(*number) ? text : NULL;
}

/* "auto", or NA,NM[+NM...],INDEX and for a confocal perhaps its pinhole. */
static bool read_optics(pel_optics *optics, bool confocal, const char *text)
{
    if (strcmp(text, "auto") == 0)
        return true;
    const locale_t previous = enter_c_locale();
    text = read_part(&optics->aperture, "", text);
    text = read_part(&optics->wavelengths[0], ",", text);
    for (size_t i = 1; i < PEL_MAX_WAVELENGTHS && text && *text == '+' && optics->wavelengths[i - 1] > 0; i++)
        text = text[1] == 'a' ? NULL : read_part(&optics->wavelengths[i], "+", text);
    text = read_part(&optics->index, ",", text);
    if (confocal && text && *text)
        text = read_part(&optics->pinhole, ",", text);
    leave_c_locale(previous);
    return text && !*text;
}

static void add_part(pel_setting_text *out, const char *lead, double number)
{
    const size_t used = strlen(out->text);
    snprintf(out->text + used, sizeof out->text - used, "%s%s", lead,
             number > 0 ? pel_numbers_format("", &number, 1).text : "auto");
}

static pel_setting_text format_optics(const char *prefix, const pel_optics *optics)
{
    pel_setting_text out = {""};
    add_part(&out, prefix, optics->aperture);
    for (size_t i = 0; i < pel_max(pel_count_wavelengths(optics), 1); i++)
        add_part(&out, i ? "+" : ",", optics->wavelengths[i]);
    add_part(&out, ",", optics->index);
    if (optics->pinhole > 0)
        add_part(&out, ",", optics->pinhole);
    return out;
}

bool pel_blur_parse(pel_blur *blur, const char *text)
{
    for (size_t kind = 0; kind < PEL_COUNT(blurs); kind++) {
        const size_t length = strlen(blurs[kind].prefix);
        if (length && strncmp(text, blurs[kind].prefix, length) == 0) {
            *blur = (pel_blur){.kind = (pel_blur_kind)kind, .size = PEL_AUTO};
            if (pel_blur_is_optical(blur))
                return read_optics(&blur->optics, kind == PEL_BLUR_CONFOCAL, text + length);
            return read_blur_numbers(blur, blurs[kind].numbers, text + length);
        }
    }
    return false;
}

pel_setting_text pel_blur_format(const pel_blur *blur)
{
    pel_setting_text out = {""};
    if ((size_t)blur->kind >= PEL_COUNT(blurs))
        return out;
    const char *prefix = blurs[blur->kind].prefix;
    const size_t count = blurs[blur->kind].numbers;
    assert(count <= 2);
    if (pel_blur_is_optical(blur))
        return format_optics(prefix, &blur->optics);
    if (count && !isnan(blur->size))
        return pel_numbers_format(prefix, (const double[]){blur->size, blur->angle}, count);
    snprintf(out.text, sizeof out.text, "%s%s", prefix, count ? "auto" : "");
    return out;
}
