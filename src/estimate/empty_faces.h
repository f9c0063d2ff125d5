/* Whether a specimen ends within its stack. */
#ifndef PEL_ESTIMATE_EMPTY_FACES_H
#define PEL_ESTIMATE_EMPTY_FACES_H

#include "base/vec.h"

/* For the first slice of a host volume and for the last: from 0 if the specimen may go on past it, to 1 if it
 * shows nothing but the blur of what lies within. `known` may have no data. */
void pel_find_empty_faces(double emptiness[2], pel_vec y, pel_vec known);

#endif
