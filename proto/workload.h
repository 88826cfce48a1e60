// What both ends know of the workload that is built into the agent.
#pragma once

#define WORKLOAD_ARGUMENT "workload"

// Of the functions in target-agent/workload.symbols, which alone keep their names in the agent.
#define WORKLOAD_CALLER "workload_run"
#define WORKLOAD_HOTSPOT "workload_hot"
#define WORKLOAD_MILD "workload_mild"

#define WORKLOAD_CPU_MS 300
#define WORKLOAD_HOT_PERCENT 75
