/* Sharing a list of work among the processes that mpirun, srun or a Slurm job array has started. They need
 * not talk: each learns its place from the environment, and takes every count-th item. */
#ifndef CLI_BATCH_RANKS_H
#define CLI_BATCH_RANKS_H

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

/* Open MPI kills every rank as soon as one exits with a failure, so one bad input would stop the others'
 * work. There, each rank keeps a hidden file in the output folder from cli_rank_enter to cli_rank_leave, and
 * one that has `failed` waits in cli_rank_leave until the others' files are gone. Elsewhere these
 * do nothing. */
void cli_rank_enter(const char *folder);
void cli_rank_leave(const char *folder, bool failed);

#endif
