#include "target-agent/stack_bounds.h"

#include <sys/syscall.h>

#include "sonde/clock.h"
#include "target-agent/procfs.h"

// A copy that ends this close to the top has every frame; the rest is the C library's own.
#if defined(__s390x__) || defined(__powerpc64__) // a frame writes into its caller's
#define TOP_SLACK_BYTES 192
#else
#define TOP_SLACK_BYTES 64
#endif
// A stack that grows on demand takes at most this much.
#define GROWTH_MAX_BYTES (1024 * MIB)
// The host checks a peek against this much of the sample's own copy.
#define OVERLAP_BYTES (8 * KIB)
// Most threads that run on another stack have no use for their own, so only the first are hurried.
#define HURRIED_PEEKS_AWAY 256
#define HURRY_FOR_NS (50 * NS_PER_MS)
// A short run needs its reads soon, and a long one must not pay for them throughout.
#define FIRST_ROUNDS 500
#define LATER_PACE_MS 3
#define PEEK_BYTES_A_MS (128 * KIB)
#define TOUCH_BYTES (64 * KIB)
#define TOP_TRIES 3
#define POINTER_TRIES 16

// Without a bound, the copy of a thread's stack runs on into whatever is mapped next.
static uint64_t top_find(const struct stack_copy *copy)
{
	struct process_stat stat = { 0 };
	if (copy->thread->tid == copy->thread->pid)
		return procfs_stat(copy->thread->pid, &stat) ? stat.stack_start : 0;
	// glibc keeps each other thread's list of robust futexes just above its stack.
	void *list = NULL;
	size_t list_bytes;
	syscall(SYS_get_robust_list, copy->thread->tid, &list, &list_bytes);
	return (uintptr_t)list & ~UINT64_C(7);
}

static void bottom_find(struct stack_bounds *bounds, const struct stack_copy *copy)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping mapping;
	uint64_t below = 0;
	procfs_read(copy->thread->tid, "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);
	     below = mapping.end) {
		if (bounds->top <= mapping.start || bounds->top > mapping.end)
			continue;
		bounds->bottom = mapping.start;
		if (str_eq(mapping.path, "[stack]"))
			bounds->bottom =
				MAX(below, mapping.start - MIN(mapping.start, GROWTH_MAX_BYTES));
	}
}

void stack_bounds_apply(struct stack_bounds *bounds, const struct stack_copy *copy,
			struct sieve_rules *rules)
{
	// A thread registers its list only as it starts, so a miss gets another try.
	if (!bounds->top && bounds->top_tries < TOP_TRIES) {
		bounds->top = top_find(copy);
		bounds->top_tries++;
	}
	bool reaches_top =
		bounds->top >= copy->sp && bounds->top - copy->sp <= copy->len + TOP_SLACK_BYTES;
	if (!reaches_top && bounds->top && !bounds->bottom_sought) {
		bottom_find(bounds, copy);
		bounds->bottom_sought = true;
	}
	bool at_home = reaches_top ||
		       (bounds->bottom && copy->sp >= bounds->bottom && copy->sp < bounds->top);
	rules->top = at_home ? bounds->top + TOP_SLACK_BYTES : UINT64_MAX;
	rules->home_start = at_home ? 0 : bounds->bottom;
	rules->home_end = at_home || !bounds->bottom ? 0 : bounds->top;
}

// A signal frame on an alternate stack holds the interrupted sp, among other pointers. Data may
// look like one too, and lead to where the stack has not grown yet.
static uint64_t lowest_pointer_home(const struct stack_copy *copy, const struct sieve_rules *rules)
{
	uint64_t floor = MAX(rules->home_start,
			     rules->home_end - MIN(rules->home_end, STACK_PEEK_MAX_BYTES / 2));
	for (int tries = 0; tries < POINTER_TRIES; tries++) {
		uint64_t lowest = rules->home_end;
		for (size_t at = 0; at + rules->word_bytes <= copy->len; at += rules->word_bytes) {
			uint64_t value = word_load(copy->bytes + at, rules->word_bytes);
			if (value >= floor && value < lowest && value % rules->word_bytes == 0)
				lowest = value;
		}
		if (lowest == rules->home_end ||
		    procfs_memory(copy->thread->tid, lowest, &(char){ 0 }, 1))
			return lowest;
		floor = lowest + SHADOW_PAGE_BYTES - lowest % SHADOW_PAGE_BYTES;
	}
	return rules->home_end;
}

// The kernel's copy stops at a page that was never touched. Reading it from outside maps it.
static void cut_repair(struct stack_bounds *bounds, const struct stack_copy *copy,
		       struct buf *scratch)
{
	uint64_t cut = copy->sp + copy->len;
	if (copy->full || cut == bounds->touched_at)
		return;
	bounds->touched_at = cut;
	procfs_memory(copy->thread->tid, cut, buf_room(scratch, TOUCH_BYTES), TOUCH_BYTES);
}

static bool is_asleep(const struct sample_thread *thread)
{
	struct process_stat stat;
	return procfs_thread_stat(thread->pid, thread->tid, &stat) &&
	       (stat.state == 'S' || stat.state == 'D');
}

// A thread that has since gone to sleep, or woken, would show where it sleeps in place of where it
// works, or the reverse. One that still sleeps is read whole, which proves its stack.
size_t stack_bounds_peek(struct stack_bounds *bounds, const struct stack_copy *copy,
			 const struct sieve_rules *rules, uint64_t round, struct encoder *encoder,
			 struct buf *scratch)
{
	bool at_home = rules->top != UINT64_MAX;
	uint64_t cut = copy->sp + copy->len;
	if (at_home && cut + TOP_SLACK_BYTES >= bounds->top)
		return 0;
	cut_repair(bounds, copy, scratch);
	__typeof__(&*bounds->peeks) last = &bounds->peeks[copy->is_wait];
	bool is_deeper = at_home && copy->is_wait && copy->sp < last->start;
	if ((last->round == round && !is_deeper) || (!at_home && !rules->home_end))
		return 0;

	uint64_t start = !at_home	 ? lowest_pointer_home(copy, rules)
			 : copy->is_wait ? copy->sp
					 : cut - MIN(copy->len, OVERLAP_BYTES);
	start -= start % rules->word_bytes;
	uint64_t len = bounds->top + TOP_SLACK_BYTES - start;
	last->round = round;
	last->start = start;
	if (start >= bounds->top || len > STACK_PEEK_MAX_BYTES)
		return 0;
	bool hurries = !copy->is_wait && (at_home || bounds->peeks_away < HURRIED_PEEKS_AWAY);
	size_t got = procfs_memory(copy->thread->tid, start, buf_room(scratch, (size_t)len),
				   (size_t)len);
	struct sieve_rules home = *rules;
	home.top = bounds->top + TOP_SLACK_BYTES;
	home.home_start = home.home_end = 0;
	if (got && is_asleep(copy->thread) == copy->is_wait)
		encoder_peek(encoder, copy->thread, &home, start, scratch->at,
			     got - got % rules->word_bytes);
	bounds->peeks_away += !at_home && hurries;
	return hurries ? got : 0;
}

void peek_pace_add(struct peek_pace *pace, uint64_t round_ns, size_t bytes)
{
	if (bytes)
		*pace = (struct peek_pace){ pace->rounds + (pace->round_ns != round_ns), round_ns,
					    bytes + (pace->round_ns == round_ns ? pace->bytes
										: 0) };
}

unsigned peek_pace_ms(const struct peek_pace *pace, uint64_t round_ns, unsigned otherwise)
{
	if (!pace->bytes || round_ns - pace->round_ns >= HURRY_FOR_NS)
		return otherwise;
	size_t least_ms = pace->rounds < FIRST_ROUNDS ? 1 : LATER_PACE_MS;
	return (unsigned)MIN(MAX(least_ms, pace->bytes / PEEK_BYTES_A_MS), otherwise);
}
