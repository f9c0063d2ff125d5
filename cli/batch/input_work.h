/* The work on one input, and the steps that its pages (one_input.c) and its volumes (volumes.c) share. */
#ifndef CLI_BATCH_INPUT_WORK_H
#define CLI_BATCH_INPUT_WORK_H

#include "batch/batch.h"
#include "batch/survey.h"

typedef struct cli_input_work {
    cli_batch *batch;
    const char *input;
    const GPtrArray *paths;
    cli_writer *writers; /* By kind, like the paths. */
    cli_output report;
    GPtrArray *lines; /* The JSON of each page or volume, held back until the files exist. */
    cli_reader reader, variances;
    cli_survey survey;
    size_t page;         /* Or the volume, while volumes are worked on. */
    size_t pages_told;   /* Their notes are not repeated if the work starts again. */
    bool roomy;          /* A peak has outgrown the input's type, so floats are written. */
    bool unfinished;     /* Other ranks have volumes to add, and the last of them writes the files. */
    cli_picture picture; /* The page, or a volume with the first page's metadata. */
    pel_result result;
} cli_input_work;

/* Opens the files and loads the prior, unless that has been done, and checks the memory, all by the picture's
 * header. */
pel_status cli_work_prepare(cli_input_work *j, const char *subject, pel_error *err);

/* From the picture to the result. */
pel_status cli_work_compute(cli_input_work *j, const char *subject, pel_error *err);

/* If the result has values that the files would clip, opens them anew for floats, and says so in *reopened.
 */
pel_status cli_work_make_room(bool *reopened, cli_input_work *j, pel_error *err);

/* One kind of the result's images, or its report. */
pel_status cli_work_save(cli_input_work *j, size_t kind, pel_error *err);

/* Prints the notes and the verdict. The JSON is kept for later. */
void cli_work_tell(cli_input_work *j, const char *subject, bool one_of_several);
void cli_work_record(cli_input_work *j);

/* All of an input that the survey has found to be volumes, up to the committing of its files. */
pel_status cli_work_on_volumes(cli_input_work *j, pel_error *err);

#endif
