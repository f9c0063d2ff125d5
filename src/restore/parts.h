/* A large picture is assessed as a whole, and then restored in overlapping parts, which takes a fraction of
 * the memory. */
#ifndef PEL_RESTORE_PARTS_H
#define PEL_RESTORE_PARTS_H

#include "restore/inspection.h"

/* Restores the job's frame into its result. */
typedef pel_inspection pel_part_fn(pel_restoration *r);

/* Narrows the job to each part in turn, and joins their images and what was seen in them. */
pel_inspection pel_restore_in_parts(pel_restoration *r, pel_part_fn *restore);

/* The shape of the largest part's y, which may be all of it. The plan may be an outline. */
pel_shape pel_largest_part(const pel_plan *plan, const pel_options *options, const pel_prior *prior);

#endif
