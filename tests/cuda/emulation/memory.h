/* As on a real GPU, the host's code crashes if it touches the emulated one's memory. */
#ifndef PEL_TESTS_CUDA_EMULATION_MEMORY_H
#define PEL_TESTS_CUDA_EMULATION_MEMORY_H

int open_memory(void);
void close_memory(const int *unused);

/* Opens the memory until the end of the enclosing block. */
#define ON_THE_GPU __attribute__((cleanup(close_memory), unused)) const int opened = open_memory()

#endif
