// The program that `sonde self-check` profiles. Its shares are of CPU time, so they hold on any
// machine and under any load.
#pragma once

#include <stdint.h>

// Spends WORKLOAD_HOT_PERCENT of its time in workload_hot() and the rest in workload_mild(), while
// a second thread waits for it in workload_wait().
int workload_run(void);

// These are global for the sake of their names.
void workload_hot(uint64_t until_ns);
void workload_mild(uint64_t until_ns);
void *workload_wait(void *lock);
