/* The limits past which the kernel kills a process, where it lets others merely fail an allocation. In bytes.
 */
#ifndef PEL_BASE_MEMORY_LIMIT_H
#define PEL_BASE_MEMORY_LIMIT_H

/* What the process can still touch, under the machine's memory and its control groups. */
double pel_resident_memory_left(void);

/* The lowest limit of the process's control groups, or infinity. `root` is where /proc and /sys lie: "". */
double pel_control_group_limit(const char *root);

#endif
