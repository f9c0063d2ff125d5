/* The flags by which compare and evaluate ask for LPIPS. */
#ifndef CLI_COMMANDS_LPIPS_H
#define CLI_COMMANDS_LPIPS_H

#include "pellucid/metrics.h"

typedef struct cli_lpips_files {
    const char *heads, *backbone;
} cli_lpips_files;

// clang-format off
#define CLI_LPIPS_FLAGS(files)                                                                               \
    {"lpips", "FILE", "also score LPIPS, with vgg.pth or alex.pth from the lpips package",                   \
     .text = &(files).heads},                                                                                \
    {"lpips-backbone", "FILE", "torchvision's AlexNet or VGG-16 (default: VGG-16, downloaded once)",         \
     .text = &(files).backbone}
// clang-format on

/* *out is NULL if LPIPS was not asked for. */
pel_status cli_lpips_load(pel_lpips **out, const cli_lpips_files *files, pel_error *err);

#endif
