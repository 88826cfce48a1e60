#include "target-agent/sleepers.h"

#include <sys/syscall.h>

#include "sonde/io.h"
#include "target-agent/perf_clock.h"
#include "target-agent/procfs.h"

#define LOWEST_ADDRESS 4096
#define CALL_WORDS 8 // six arguments, sp and pc
#define CALL_TEXT_BYTES 256
#define THREADS_WITH_PLACES 1024
#define UNSEEN_SLOTS_KEPT 256
#define ABOVE_TOP_BYTES 256
#define FUTEX_CALL_32 240 // on x86 and Arm alike, as is the next
#define FUTEX_TIME64_CALL_32 422

void sleepers_deinit(struct sleepers *sleepers)
{
	map_deinit(&sleepers->unseen);
	VEC_FREE(&sleepers->due);
	free(sleepers->of_threads);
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

void sleepers_add(struct sleepers *sleepers, uint32_t pid, uint32_t tid)
{
	map_claim(&sleepers->unseen, tid, 0)->value = pid + UINT64_C(1);
}

void sleepers_follow(struct sleepers *sleepers, const Pb__Plan *plan,
		     const struct perf_sample *sample, struct extra *extra)
{
	unsigned reg = argument_register(sample->word_bytes);
	if (extra->event == EXTRA_SWITCH_STACK) {
		if (sample->raw.regs && plan->register_mask >> reg & 1)
			extra->address = lock_address(
				raw_register(sample->raw.regs, plan->register_mask, reg),
				sample->word_bytes);
		return;
	}
	if (extra->event == EXTRA_PREEMPTED && plan->preemption_unflagged)
		extra->event = EXTRA_BLOCKED;
	// Even a stack that came with the switch may be lost, or cut at an untouched page.
	if (extra->event == EXTRA_BLOCKED && (plan->stack_bytes || plan->preemption_unflagged)) {
		map_claim(&sleepers->unseen, sample->tid, 0)->value =
			(sample->raw.cpu + UINT64_C(1)) << 32 | (sample->pid + 1);
	} else if (map_get(&sleepers->unseen, sample->tid, 0)) {
		map_remove(&sleepers->unseen, sample->tid, 0);
		sleepers->misses++;
	}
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
			sleepers_add(sleepers, pids.at[i], tids.at[j]);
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

static void stack_read(struct sleepers *sleepers, const Pb__Plan *plan, uint64_t top,
		       struct sleep_place place, struct perf_sample *sample)
{
	size_t len = (size_t)MIN(plan->stack_bytes,
				 top > place.sp ? top - place.sp + ABOVE_TOP_BYTES : UINT64_MAX);
	uint8_t *stack = buf_room(&sleepers->stack, plan->stack_bytes);
	sample->word_bytes = (place.sp | place.pc) <= UINT32_MAX ? 4 : 8;
	sample->stack_wanted = plan->stack_bytes;
	register_set(sleepers, plan->register_mask, plan->sp_register, place.sp);
	register_set(sleepers, plan->register_mask, plan->pc_register, place.pc);
	sample->raw.regs = sleepers->regs;
	sample->raw.stack = stack;
	sample->raw.stack_bytes = procfs_memory(sample->tid, place.sp, stack, len);
}

static struct sleep_places *places_of(struct sleepers *sleepers, uint32_t pid, uint32_t tid)
{
	if (!sleepers->of_threads)
		sleepers->of_threads =
			mem_zalloc(THREADS_WITH_PLACES, sizeof(*sleepers->of_threads));
	struct sleep_places *places = &sleepers->of_threads[tid % THREADS_WITH_PLACES];
	if (places->owner != tid) {
		// glibc keeps the list of robust futexes just above each stack that it makes.
		void *top = NULL;
		if (tid != pid)
			syscall(SYS_get_robust_list, tid, &top, &(size_t){ 0 });
		*places = (struct sleep_places){ tid, .top = (uintptr_t)top };
	}
	return places;
}

static void place_put_first(struct sleep_places *places, struct sleep_place place)
{
	uint32_t at = 0;
	while (at < places->len && memcmp(&places->at[at], &place, sizeof(place)) != 0)
		at++;
	at = MIN(at, SLEEP_PLACES_MAX - 1);
	places->len = MAX(places->len, at + 1);
	memmove(places->at + 1, places->at, at * sizeof(place));
	places->at[0] = place;
}

static void place_remember(struct sleepers *sleepers, uint32_t pid, struct sleep_places *own,
			   struct sleep_place place)
{
	place_put_first(own, place);
	if (!own->top)
		return;
	if (sleepers->of_process.owner != pid)
		sleepers->of_process = (struct sleep_places){ pid };
	place.sp -= own->top;
	place_put_first(&sleepers->of_process, place);
}

// Where the thread has slept, and then where the others of its process have.
static void guesses_list(struct sleepers *sleepers, uint32_t pid, const struct sleep_places *own)
{
	const struct sleep_places *others = &sleepers->of_process;
	struct sleep_places *guesses = &sleepers->guesses;
	*guesses = *own;
	for (uint32_t i = 0;
	     own->top && others->owner == pid && i < others->len && guesses->len < SLEEP_PLACES_MAX;
	     i++)
		place_put_first(guesses, (struct sleep_place){ others->at[i].sp + own->top,
							       others->at[i].pc });
}

static uint64_t futex_of(const struct sleeping_call *call, unsigned word_bytes)
{
	bool is_futex = word_bytes == 4 ? call->number == FUTEX_CALL_32 ||
						  call->number == FUTEX_TIME64_CALL_32
					: call->number == SYS_futex;
	return is_futex ? lock_address(call->first_argument, word_bytes) : 0;
}

// The thread must stay off its CPU from `began_ns` until its stack is read. So the file is opened
// before that, and left for the caller to close.
static bool call_read(struct sleepers *sleepers, uint32_t tid, int *fd, char text[CALL_TEXT_BYTES])
{
	snprintf(text, CALL_TEXT_BYTES, "/proc/%u/syscall", tid);
	*fd = open(text, O_RDONLY | O_CLOEXEC);
	sleepers->began_ns = perf_clock_now_ns();
	ssize_t len = *fd < 0 ? 0 : read(*fd, text, CALL_TEXT_BYTES - 1);
	text[MAX(len, 0)] = 0;
	return len > 0;
}

// Gives the next guess at the stack of a thread that does not sleep, and at last EXTRA_AWAKE.
static void guess(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		  struct extra *extra)
{
	struct sleep_places *guesses = &sleepers->guesses;
	sleepers->is_guessing = guesses->len;
	extra->event = guesses->len ? EXTRA_WOKEN_STACK : EXTRA_AWAKE;
	if (guesses->len)
		stack_read(sleepers, plan, guesses->top, guesses->at[--guesses->len], sample);
}

// A thread that computes without calls leaves its last sleep's frames as they were. Where the
// switch does not tell, this keeps its preemptions from being taken for that sleep.
static bool has_blocked_since(struct sleep_places *places)
{
	uint64_t before = places->blockings;
	places->blockings = procfs_status_number(places->owner, "voluntary_ctxt_switches:");
	return places->blockings != before;
}

// Equal for looks that found the same sp, pc and lock, and never 0.
static uint64_t place_number(struct sleep_place place, uint64_t futex)
{
	return ((place.sp ^ place.pc << 7 ^ futex << 19) * UINT64_C(0x9e3779b97f4a7c15) >> 44) + 1;
}

static uint64_t look_span_us(const struct sleepers *sleepers)
{
	return (perf_clock_now_ns() - sleepers->began_ns) / NS_PER_US + 1;
}

// False if the thread is gone, or is one of the kernel's own.
static bool look(struct sleepers *sleepers, const Pb__Plan *plan, bool has_switched, int *fd,
		 struct perf_sample *sample, struct extra *extra)
{
	char text[CALL_TEXT_BYTES];
	struct sleeping_call call;
	struct process_stat stat;
	struct sleep_places *places = places_of(sleepers, sample->pid, sample->tid);
	bool may_have_slept = !plan->preemption_unflagged || has_blocked_since(places);
	bool may_read = call_read(sleepers, sample->tid, fd, text);
	extra->event = EXTRA_SLEEPER_STACK;
	if (sleeping_call_parse(text, &call)) {
		struct sleep_place place = { call.sp, call.pc };
		if (!call.sp)
			return false;
		extra->latency = look_span_us(sleepers);
		stack_read(sleepers, plan, places->top, place, sample);
		// A page fault's frames would also fit any wait in what its function calls.
		if (call.number >= 0)
			place_remember(sleepers, sample->pid, places, place);
		extra->address = futex_of(&call, sample->word_bytes);
		extra->source = place_number(place, extra->address);
		return true;
	}
	if (may_read && has_switched) {
		sleepers->misses++;
		if (plan->stack_bytes && may_have_slept)
			guesses_list(sleepers, sample->pid, places);
		guess(sleepers, plan, sample, extra);
		return true;
	}
	if (!procfs_thread_stat(sample->pid, sample->tid, &stat) || stat.state == 'Z' ||
	    stat.state == 'X')
		return false;
	extra->event = may_read || stat.state == 'R' ? EXTRA_AWAKE : EXTRA_SLEEPER_STACK;
	sample->raw.cpu = stat.cpu;
	return true;
}

void sleepers_round_begin(struct sleepers *sleepers)
{
	MAP_EACH(slot, &sleepers->unseen)
		VEC_PUSH(&sleepers->due, { (uint32_t)slot->value - 1, (uint32_t)slot->key_a,
					   (uint32_t)(slot->value >> 32) });
	if (sleepers->unseen.cap > MAX(UNSEEN_SLOTS_KEPT, 8 * sleepers->unseen.len))
		map_deinit(&sleepers->unseen);
	map_clear(&sleepers->unseen);
}

bool sleepers_next(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		   struct extra *extra)
{
	bool found = false;
	while (!found && sleepers->due.len) {
		SCOPED_FD int fd = -1;
		struct sleeper sleeper = VEC_LAST(&sleepers->due);
		*sample = (struct perf_sample){ .raw.cpu = sleeper.cpu ? sleeper.cpu - 1 : 0,
						.pid = sleeper.pid,
						.tid = sleeper.tid,
						.word_bytes = sizeof(long) };
		*extra = (struct extra){ 0 };
		found = sleepers->is_guessing;
		if (found)
			guess(sleepers, plan, sample, extra);
		else
			found = look(sleepers, plan, sleeper.cpu, &fd, sample, extra);
		sleepers->due.len -= !sleepers->is_guessing;
		sample->raw.time_ns = sleepers->began_ns;
		extra->weight = look_span_us(sleepers);
	}
	return found;
}
