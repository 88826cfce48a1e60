// What a worker does with records once they are in order: it follows tasks, and encodes items.
#pragma once

#include "target-agent/data_maps.h"
#include "target-agent/look_timer.h"
#include "target-agent/sleepers.h"
#include "target-agent/threads.h"
#include "target-agent/worker.h"

struct lane {
	struct worker_context *context;
	uint32_t number;
	struct encoder *encoder;
	struct tasks tasks;
	struct data_maps data_maps;
	struct sleepers sleepers;
	struct look_timer look_timer;
	uint64_t look_cost_ns;	       // of the round of looks under way
	struct task_event_vec pending; // by time
	size_t applied;
	uint32_t file_epoch;
	uint64_t round, code_mask, roll_calls;
	uint64_t round_ns, flushed_ns, segment_ns;
	uint64_t newest_ns;		      // the time in the last record
	size_t regions_announced;	      // of the chunk in progress
	int wake_fd;			      // readable when a round is wanted at once; borrowed
	uint64_t task_items, task_items_lost; // in the chunk in progress, and in dropped ones
	struct buf record_scratch, peek_scratch;
	struct peek_pace peek_pace;
};

void lane_init(struct lane *lane, struct worker_context *context, uint32_t number);
void lane_deinit(struct lane *lane);

// For the counters of the lane's context.
static inline void counter_add(uint64_t *counter, uint64_t more)
{
	__atomic_add_fetch(counter, more, __ATOMIC_RELAXED);
}

void lane_encode(struct lane *lane, struct thread *thread, struct perf_sample *sample);
void lane_encode_extra(struct lane *lane, struct perf_sample *sample, const struct extra *extra);

// Takes the ring's next record.
void lane_take(struct lane *lane, struct ring *ring);

// Takes the launch or the end of a computing task. `stack_top` is 0 if it is unknown.
void lane_take_task(struct lane *lane, struct perf_sample *sample, const struct extra *extra,
		    uint64_t stack_top);

// A round of records lies between these two. Fix the heads of their rings after `began_ns` and
// before the first, and give the second what the first gave, or UINT64_MAX in the last round.
uint64_t lane_round_begin(struct lane *lane, uint64_t began_ns);
void lane_round_end(struct lane *lane, uint64_t settled_ns);

void lane_apply_until(struct lane *lane, uint64_t time_ns);

// If it is time, reads the stacks of some threads that have left their CPUs.
uint64_t lane_look_due_ns(const struct lane *lane); // UINT64_MAX for never
void lane_look(struct lane *lane);

// Sends the chunk in progress.
void lane_flush(struct lane *lane);
