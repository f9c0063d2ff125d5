/* Numbers and blurs, from and to text. Nothing here depends on the locale. */
#ifndef PEL_JOB_SETTING_TEXT_H
#define PEL_JOB_SETTING_TEXT_H

#include "pellucid/settings.h"

/* Exactly `count` numbers between commas. Each may be a fraction (5/255) or "inf"; none is NaN. */
bool pel_numbers_parse(double *numbers, size_t count, const char *text);

/* `prefix`, then the numbers between commas, each in the fewest digits that give it back exactly. */
pel_setting_text pel_numbers_format(const char *prefix, const double *numbers, size_t count);

/* Digits alone, up to 2^64 - 1. */
bool pel_whole_parse(uint64_t *number, const char *text);

bool pel_blur_parse(pel_blur *blur, const char *text);
pel_setting_text pel_blur_format(const pel_blur *blur);

#endif
