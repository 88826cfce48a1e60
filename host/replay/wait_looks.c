#include "host/replay/wait_looks.h"

#define ANY_OBJECT UINT64_MAX

void wait_looks_deinit(struct wait_looks *looks)
{
	map_deinit(&looks->slept);
	VEC_FREE(&looks->guesses);
}

static uint64_t key_of(const struct wait_looks *looks, uint32_t stack)
{
	return (uint64_t)looks->pid << 32 | stack;
}

void wait_looks_note_asleep(struct wait_looks *looks, struct wait *wait)
{
	wait->role = WAIT_SAMPLED;
	wait->cause = CAUSE_BLOCKED;
	if (!wait->site.stack)
		return;
	map_claim(&looks->slept, key_of(looks, wait->site.stack), wait->site.object)->value = 1;
	map_claim(&looks->slept, key_of(looks, wait->site.stack), ANY_OBJECT)->value = 1;
}

void wait_looks_note_awake(struct wait *wait)
{
	wait->role = WAIT_SAMPLED;
	wait->cause = wait->cause == CAUSE_UNKNOWN ? CAUSE_PREEMPTED : wait->cause;
}

void wait_looks_note_guess(struct wait_looks *looks, struct wait *wait, uint32_t stack)
{
	wait->last_guess = 1 + (uint32_t)VEC_PUSH(&looks->guesses, { stack, wait->last_guess });
}

// A wrong guess starts in frames that are left over, and then meets a return address that the true
// stack has written. That makes a stack in which no thread has slept. Gives 0 unless just
// one stack is left.
static uint32_t guess_choose(const struct wait_looks *looks, const struct wait *wait)
{
	uint32_t chosen = 0;
	for (uint32_t i = wait->last_guess; i; i = looks->guesses.at[i - 1].previous) {
		uint32_t stack = looks->guesses.at[i - 1].stack;
		if (!map_get(&looks->slept, key_of(looks, stack), ANY_OBJECT))
			continue;
		if (chosen && chosen != stack)
			return 0;
		chosen = stack;
	}
	return chosen;
}

void wait_looks_settle(const struct wait_looks *looks, struct wait *wait)
{
	if (!wait->site.stack) {
		wait->site.stack = guess_choose(looks, wait);
		wait->is_inferred = wait->lacks_object = wait->site.stack != 0;
		if (wait->site.stack && wait->role == WAIT_SAMPLED)
			wait->cause = CAUSE_BLOCKED;
	} else if (wait->cause != CAUSE_BLOCKED &&
		   map_get(&looks->slept, key_of(looks, wait->site.stack), wait->site.object)) {
		// The stack came with a switch that did not say why it happened.
		wait->cause = CAUSE_BLOCKED;
		wait->role = WAIT_KNOWN;
	}
}
