/* What restore and degrade share: a list of inputs, the files that each is to give, and the work on each. */
#ifndef CLI_BATCH_BATCH_H
#define CLI_BATCH_BATCH_H

#include "batch/ranks.h"
#include "commands/arguments.h"
#include "files/writer.h"
#include "pellucid/calibration.h"

/* The files that an input gives. Samples come last, and count on from CLI_SAMPLE. */
enum { CLI_IMAGE, CLI_LOWER, CLI_UPPER, CLI_RESIDUAL, CLI_KERNEL, CLI_REPORT, CLI_SAMPLE };

typedef struct cli_batch {
    bool restoring; /* Or else degrading. */
    cli_arguments args;
    const char *destinations[CLI_SAMPLE]; /* A file or folder for each kind, or NULL if it is not wanted. */
    const char *format, *depth, *quality, *rank, *calibration_path, *variance_path, *json, *quiet;
    char *axes; /* In capitals. */
    const char *given_axes;
    cli_saving saving; /* For the result, its bounds and its samples. */
    pel_calibration *calibration;
    GPtrArray *inputs; /* The files that were named, and the images in the folders that were. */
    bool several;      /* They go to a folder. */
    char *checksums;   /* Of the kernel and mask files, for the record. */
    bool spare_rank;   /* The one input is another rank's, unless it has volumes to share. */
    bool broken;       /* The prior could not be loaded, so no input can succeed. */
} cli_batch;

/* The flags that both commands have. */
// clang-format off
#define CLI_BATCH_FLAGS(batch)                                                                                \
    {"output", "OUT", "the file to write, or a folder for several inputs",                                    \
     &(batch).destinations[CLI_IMAGE], .letter = 'o'},                                                        \
    {"axes", "TZCYX", "what the axes of an array or a plain stack are: Y, X and any of the rest, in any order", \
     .text = &(batch).given_axes},                                                                            \
    {"format", "SUFFIX", "for a folder: " CLI_WRITTEN_SUFFIXES " (default: each input's)",                    \
     .text = &(batch).format},                                                                                \
    {"depth", "8|16|float", "of the output (default: the input's, or float where a measured peak would clip)",\
     .text = &(batch).depth},                                                                                 \
    {"quality", "N", "from 1 to 100, for JPEG (default 95), HEIC and AVIF (90), and WebP (lossless)",         \
     .text = &(batch).quality},                                                                               \
    {"save-kernel", "FILE", "save the blur kernel as it was used", .text = &(batch).destinations[CLI_KERNEL]},\
    {"json", NULL, "print one line of JSON for each image", .text = &(batch).json},                           \
    {"quiet", NULL, "print only errors and warnings", &(batch).quiet, .letter = 'q'},                         \
    {"rank", "I/N", CLI_RANK_HELP, .text = &(batch).rank}
// clang-format on

/* Does this process's share of the inputs, going on after one fails. Releases the batch, and returns the exit
 * status. */
int cli_batch_run(cli_batch *batch);

#endif
