/* The pictures that go into an experiment, and those that it keeps. */
#ifndef CLI_EVALUATE_IMAGES_H
#define CLI_EVALUATE_IMAGES_H

#include "evaluate/folder.h"

/* Replaces the image by its central square, resampled to side x side. */
pel_status cli_square_image(pel_image *image, size_t side, pel_error *err);

/* Saves a trial's pictures for the source `name`, which had this depth, and puts their paths in `row`. The
 * truth and the measurement are saved only once for all the cases of a problem. */
pel_status cli_keep_images(json_t *row, const char *folder, const cli_case *c, const char *name,
                           pel_depth depth, const pel_measurement *measurement, const pel_image *restored,
                           pel_error *err);

#endif
