/* Sharing a list of work among the processes that mpirun, srun or a Slurm job array has started. They need
 * not talk: each learns its place from the environment, and takes every count-th item. */
#ifndef CLI_RANKS_H
#define CLI_RANKS_H

#include "pellucid/types.h"

typedef struct cli_rank {
    size_t index, count;
} cli_rank;

#define CLI_RANK_HELP "take share I of N, counted from 0, whatever mpirun or Slurm say; 0/1 takes all"

/* `given` is the value of --rank, or NULL to ask the environment. A process on its own is 0 of 1. */
pel_status cli_rank_find(cli_rank *rank, const char *given, pel_error *err);

static inline bool cli_rank_owns(cli_rank rank, size_t item)
{
    return item % rank.count == rank.index;
}

#endif
