/* Every set of kernels that this CPU can run, against the reference. */
#ifndef PEL_TESTS_NET_SURVEY_H
#define PEL_TESTS_NET_SURVEY_H

/* Tries specimens [first, end) at both precisions. Prints each miss, and returns how many there were. */
int survey_kernels(int first, int end);

#endif
