/* Options by name, as text: the names and values of the command line, for any program that takes them from a
 * user. Numbers always have a decimal point, whatever the locale.
 *
 *     pel_options_set(&options, "blur", "line:15,30", &error);
 *     pel_options_set(&options, "noise", "5/255", &error); */
#ifndef PELLUCID_SETTINGS_H
#define PELLUCID_SETTINGS_H

#include "pellucid/options.h"
#include "pellucid/prior.h"

/* Flags: what a setting belongs to. */
typedef enum pel_setting_group {
    PEL_SETTINGS_PROBLEM = 1 << 0,  /* The measurement, for both pel_restore and pel_degrade. */
    PEL_SETTINGS_DEGRADE = 1 << 1,  /* pel_degrade takes it. */
    PEL_SETTINGS_SAMPLING = 1 << 2, /* How pel_restore goes about it. */
    PEL_SETTINGS_PRIOR = 1 << 3,    /* Fields of pel_prior_options. */
    PEL_SETTINGS_EXTRAS = 1 << 4,   /* What pel_restore computes beside the image. */
} pel_setting_group;

typedef struct pel_setting {
    const char *name;  /* Such as "tau-c". */
    const char *value; /* Its placeholder in a help text, such as "SD"; NULL for a switch. */
    const char *help;
    unsigned groups;
} pel_setting;

/* The settings in the order of a help text. NULL past the last. */
PEL_API const pel_setting *pel_setting_at(size_t index);

/* NULL if there is none of that name. Here and below, '_' may stand for '-' in a name. */
PEL_API const pel_setting *pel_setting_find(const char *name);

/* Sets one option. A switch takes "true" or "false", and NULL means "true". Kernels, masks and calibrations
 * are not text: put those into `options` yourself. On failure `options` is unchanged, and the message begins
 * with the name. */
PEL_API pel_status pel_options_set(pel_options *options, const char *name, const char *text, pel_error *err);

/* The same for the settings of PEL_SETTINGS_PRIOR. */
PEL_API pel_status pel_prior_options_set(pel_prior_options *options, const char *name, const char *text,
                                         pel_error *err);

typedef struct pel_setting_text {
    char text[320];
} pel_setting_text;

/* One option as the text that would set it exactly. Empty for an unknown name, and for a blur that is given
 * as a kernel. */
PEL_API pel_setting_text pel_options_get(const pel_options *options, const char *name);

typedef struct pel_options_text {
    char text[1536];
} pel_options_text;

/* The options that decide a result and differ from their defaults, as in "--blur disk:3 --noise 0.01". No
 * word of it needs quoting in a shell. `prior_options` may be NULL. */
PEL_API pel_options_text pel_options_describe(const pel_options *options,
                                              const pel_prior_options *prior_options);

#endif
