/* A command's line: its own flags, the library's settings, and the files that they name. */
#ifndef CLI_COMMANDS_ARGUMENTS_H
#define CLI_COMMANDS_ARGUMENTS_H

#include "files/output.h"
#include "pellucid/pellucid.h"

/* An option of one command. It hides a setting of the same name. */
typedef struct cli_flag {
    const char *name;
    const char *value; /* Its placeholder in the help; NULL for a switch. */
    const char *help;
    const char **text; /* Receives the value, or the name of a switch, */
    GPtrArray *list;   /* or else this does, for an option that may be repeated. */
    char letter;       /* Its short form, if any. */
} cli_flag;

typedef struct cli_syntax {
    const char *usage;     /* What follows "pellucid ", then a blank line and a description. */
    const char *examples;  /* Indented lines. */
    const cli_flag *flags; /* Up to one without a name. */
    unsigned
        groups; /* The pel_setting_groups taken. PROBLEM and DEGRADE bring --mask; PRIOR brings --prior. */
} cli_syntax;

typedef struct cli_arguments {
    char **files; /* The arguments that are not options. They stay in argv. */
    size_t file_count;
    pel_options options;
    pel_prior_options prior_options;
    const char *kernel_path, *mask_path, *only_path, *prior_name, *prior_config_path; /* NULL if not given. */
    char *prior_path, *prior_config; /* Set by cli_load_prior. */
    pel_prior *prior;                /* Likewise. */
} cli_arguments;

/* Exits after --help, and on wrong usage. */
cli_arguments cli_parse(const cli_syntax *syntax, int argc, char **argv);

/* The value of a flag, from 1 to `most`, or 0 if `text` is NULL. Exits on wrong usage. */
size_t cli_whole_number(const char *flag, const char *text, size_t most);

/* Tells the guard of the kernel, the mask, the prior and its config. */
void cli_protect_named_files(cli_guard *guard, const cli_arguments *args);

/* Reads the kernel and the masks, if any were named, into args->options.problem. */
pel_status cli_load_problem(cli_arguments *args, pel_error *err);
pel_status cli_load_masks(cli_arguments *args, pel_error *err);

/* Puts before the library's message the file that is at fault: the kernel, the mask, or else `image`, which
 * may be NULL. Returns the error's status. */
pel_status cli_blame_file(pel_error *err, const cli_arguments *args, const char *image);

/* Finds or downloads what --prior names, and loads it into args->prior. */
pel_status cli_load_prior(cli_arguments *args, pel_error *err);

/* Releases what was loaded. */
void cli_arguments_free(cli_arguments *args);

#endif
