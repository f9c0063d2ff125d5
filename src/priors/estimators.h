/* Two small networks inside the library, which answer questions about a picture whatever the prior is.
 * train/estimators.py makes them, and defines their planes and their answers. */
#ifndef PEL_PRIORS_ESTIMATORS_H
#define PEL_PRIORS_ESTIMATORS_H

#include "base/vec.h"

enum { PEL_TILE = 64, PEL_BLOCK = 8, PEL_BLOCKS_ACROSS = PEL_TILE / PEL_BLOCK };

typedef enum pel_question { PEL_ASK_NOISE, PEL_ASK_MISFIT } pel_question;

/* A new host vector for the planes of so many tiles. */
pel_vec pel_question_planes(pel_run *run, pel_question question, size_t tiles);

/* A new host vector with the answers for each block of each tile. The network stays with the run. */
pel_vec pel_ask(pel_question question, pel_vec planes);

/* The likely error of an answer, from what the network says of it. */
double pel_answer_error(float log_error);

#endif
