#include "target-agent/sleepers.h"

#include <sys/syscall.h>

#include "target-agent/perf_clock.h"
#include "target-agent/procfs.h"

#define LOWEST_ADDRESS 4096
#define CALL_WORDS 8 // six arguments, sp and pc
#define LOOKS_AT_ONCE ((size_t)64)
#define FUTEX_CALL_32 240 // on x86 and Arm alike, as is the next
#define FUTEX_TIME64_CALL_32 422

void sleepers_deinit(struct sleepers *sleepers)
{
	map_deinit(&sleepers->unseen);
	VEC_FREE(&sleepers->due);
	buf_deinit(&sleepers->text);
	buf_deinit(&sleepers->stack);
}

// perf_event_open's number for the register with a system call's first argument.
static unsigned argument_register(unsigned word_bytes)
{
#if defined(__x86_64__) || defined(__i386__)
	return word_bytes == 8 ? 5 : 1;
#elif defined(__riscv)
	return (void)word_bytes, 10;
#elif defined(__powerpc64__)
	return (void)word_bytes, 3;
#elif defined(__s390x__)
	return (void)word_bytes, 2;
#else
	return (void)word_bytes, 0;
#endif
}

// Only what could be the address of a lock leaves the target.
static uint64_t lock_address(uint64_t argument, unsigned word_bytes)
{
	argument &= word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	return argument >= LOWEST_ADDRESS && argument % 4 == 0 ? argument : 0;
}

void sleepers_follow(struct sleepers *sleepers, const Pb__Plan *plan,
		     const struct perf_sample *sample, struct extra *extra)
{
	uint32_t *stacked =
		&sleepers->stacked_tid[sample->raw.cpu % ARRAY_LEN(sleepers->stacked_tid)];
	unsigned reg = argument_register(sample->word_bytes);
	if (extra->event == EXTRA_SWITCH_STACK) {
		*stacked = sample->tid;
		if (sample->raw.regs && plan->register_mask >> reg & 1)
			extra->address = lock_address(
				raw_register(sample->raw.regs, plan->register_mask, reg),
				sample->word_bytes);
		return;
	}
	if (extra->event == EXTRA_BLOCKED && *stacked != sample->tid && plan->stack_bytes)
		map_claim(&sleepers->unseen, sample->tid, 0)->value = sample->pid + UINT64_C(1);
	else
		map_remove(&sleepers->unseen, sample->tid, 0);
	*stacked = 0;
}

void sleepers_call_roll(struct sleepers *sleepers, struct family *family)
{
	struct u32_vec pids = { 0 };
	struct u32_vec tids = { 0 };
	if (family->root)
		family_list(family, &pids);
	else
		procfs_processes(&pids);
	for (size_t i = 0; i < pids.len; i++) {
		tids.len = 0;
		procfs_threads(pids.at[i], &tids);
		for (size_t j = 0; j < tids.len; j++)
			map_claim(&sleepers->unseen, tids.at[j], 0)->value =
				pids.at[i] + UINT64_C(1);
	}
	VEC_FREE(&pids);
	VEC_FREE(&tids);
}

bool sleeping_call_parse(const char *text, struct sleeping_call *call)
{
	char *rest;
	uint64_t words[CALL_WORDS];
	size_t count = 0;
	long number = strtol(text, &rest, 10);
	for (; count < CALL_WORDS && *rest == ' '; count++)
		words[count] = strtoull(rest + 1, &rest, 16);
	if (count < 2)
		return false;
	*call = (struct sleeping_call){ number, words[0], words[count - 2], words[count - 1] };
	return true;
}

static void register_set(struct sleepers *sleepers, uint64_t mask, unsigned number, uint64_t value)
{
	sleepers->regs[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))] = value;
}

static void stack_read(struct sleepers *sleepers, const Pb__Plan *plan,
		       const struct sleeping_call *call, struct perf_sample *sample,
		       struct extra *extra)
{
	bool narrow = (call->sp | call->pc) <= UINT32_MAX;
	uint8_t *stack = buf_room(&sleepers->stack, plan->stack_bytes);
	sample->word_bytes = narrow ? 4 : 8;
	sample->stack_wanted = plan->stack_bytes;
	register_set(sleepers, plan->register_mask, plan->sp_register, call->sp);
	register_set(sleepers, plan->register_mask, plan->pc_register, call->pc);
	sample->raw.regs = sleepers->regs;
	sample->raw.stack = stack;
	sample->raw.stack_bytes = procfs_memory(sample->tid, call->sp, stack, plan->stack_bytes);
	if (narrow ? call->number == FUTEX_CALL_32 || call->number == FUTEX_TIME64_CALL_32
		   : call->number == SYS_futex)
		extra->address = lock_address(call->first_argument, sample->word_bytes);
}

// False if the thread is gone, or is one of the kernel's own.
static bool look(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		 struct extra *extra)
{
	struct sleeping_call call;
	struct process_stat stat;
	*extra = (struct extra){ .event = EXTRA_SLEEPER_STACK };
	sample->raw.time_ns = perf_clock_now_ns();
	sleepers->text.len = 0;
	if (procfs_read(sample->tid, "syscall", &sleepers->text) &&
	    sleeping_call_parse(buf_text(&sleepers->text), &call)) {
		if (!call.sp)
			return false;
		stack_read(sleepers, plan, &call, sample, extra);
		extra->weight = (perf_clock_now_ns() - sample->raw.time_ns) / NS_PER_US + 1;
		return true;
	}
	if (!procfs_thread_stat(sample->pid, sample->tid, &stat) || stat.state == 'Z' ||
	    stat.state == 'X')
		return false;
	extra->event = stat.state == 'R' ? EXTRA_AWAKE : EXTRA_SLEEPER_STACK;
	sample->raw.cpu = stat.cpu;
	return true;
}

bool sleepers_next(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		   struct extra *extra)
{
	// The list ends with a 0, which ends this turn.
	if (!sleepers->due.len) {
		VEC_PUSH(&sleepers->due, 0);
		MAP_EACH(slot, &sleepers->unseen)
			if (sleepers->due.len <= LOOKS_AT_ONCE)
				VEC_PUSH(&sleepers->due, (slot->value - 1) << 32 | slot->key_a);
	}
	for (uint64_t ids; (ids = sleepers->due.at[--sleepers->due.len]);) {
		*sample = (struct perf_sample){ .pid = (uint32_t)(ids >> 32),
						.tid = (uint32_t)ids,
						.word_bytes = sizeof(long) };
		map_remove(&sleepers->unseen, sample->tid, 0);
		if (look(sleepers, plan, sample, extra))
			return true;
	}
	if (!sleepers->unseen.len && sleepers->unseen.cap > 4 * LOOKS_AT_ONCE)
		map_deinit(&sleepers->unseen);
	return false;
}
