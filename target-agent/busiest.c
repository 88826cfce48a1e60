#include "target-agent/busiest.h"

#include "sonde/clock.h"
#include "target-agent/procfs.h"
#include "target-agent/shortage.h"

#define REST_FACTOR 20

void busiest_init(struct busiest *busiest, struct events *events, struct sideband *sideband,
		  size_t budget)
{
	size_t each = events->samplers.len * MAX(events->timers, 1);
	*busiest =
		(struct busiest){ events, sideband, budget, .places = (uint32_t)(budget / each) };
}

void busiest_deinit(struct busiest *busiest)
{
	VEC_FREE(&busiest->threads);
}

static int by_score(const void *left, const void *right)
{
	const struct ranked_thread *a = left;
	const struct ranked_thread *b = right;
	if (a->score != b->score)
		return ORDER(b->score, a->score);
	return a->covered != b->covered ? ORDER(b->covered, a->covered) : ORDER(b->ticks, a->ticks);
}

// Takes over what was known of the thread. One that wants a CPU now beats any that is asleep and
// has used none since the last look.
static void thread_rank(struct busiest *busiest, const struct map *known, uint32_t pid,
			uint32_t tid, struct ranked_vec *ranking)
{
	struct process_stat stat;
	if (!procfs_thread_stat(pid, tid, &stat) || stat.state == 'Z')
		return;
	struct ranked_thread thread = { tid, stat.user_ticks + stat.system_ticks,
					stat.state == 'R' };
	struct ranked_thread *before = map_get_pointer(known, tid, 0);
	if (busiest->threads.len)
		thread.score += thread.ticks - (before ? MIN(before->ticks, thread.ticks) : 0);
	if (before) {
		thread.covered = before->covered;
		before->covered = false;
	}
	VEC_PUSH(ranking, thread);
}

static struct ranked_vec threads_rank(struct busiest *busiest)
{
	SCOPED(map_deinit) struct map known = { 0 };
	struct ranked_vec ranking = { 0 };
	struct u32_vec pids = { 0 };
	struct u32_vec tids = { 0 };
	VEC_EACH(thread, &busiest->threads)
		map_claim(&known, thread->tid, 0)->pointer = thread;
	family_list(busiest->sideband->family, &pids);
	VEC_EACH(pid, &pids) {
		tids.len = 0;
		procfs_threads(*pid, &tids);
		VEC_EACH(tid, &tids)
			thread_rank(busiest, &known, *pid, *tid, &ranking);
	}
	VEC_FREE(&pids);
	VEC_FREE(&tids);
	VEC_SORT(&ranking, by_score);
	return ranking;
}

static void uncover(struct busiest *busiest, struct ranked_thread *thread)
{
	if (!thread->covered)
		return;
	events_remove(busiest->events, (pid_t)thread->tid, 0);
	sideband_forget(busiest->sideband, thread->tid);
	thread->covered = false;
}

static void cover(struct busiest *busiest, struct ranked_thread *thread)
{
	if (thread->covered)
		return;
	thread->covered = true;
	VEC_EACH(ring, &busiest->events->samplers)
		if (thread->covered &&
		    events_add(busiest->events, (pid_t)thread->tid, ring->cpu, 0))
			uncover(busiest, thread);
}

static void choose(struct busiest *busiest)
{
	struct ranked_vec ranking = threads_rank(busiest);
	VEC_EACH(ended, &busiest->threads)
		uncover(busiest, ended);
	VEC_FREE(&busiest->threads);
	busiest->threads = ranking;
	for (size_t i = ranking.len; i--;) {
		if (i >= busiest->places)
			uncover(busiest, &ranking.at[i]);
		else
			cover(busiest, &ranking.at[i]);
	}
	busiest->most_threads = MAX(busiest->most_threads, (uint32_t)ranking.len);
}

struct err *busiest_open(struct busiest *busiest)
{
	choose(busiest);
	return busiest->events->sources.len ? NULL
					    : shortage_of_events(EMFILE, "sample even one thread");
}

void busiest_tend(struct busiest *busiest)
{
	struct family *family = busiest->sideband->family;
	if (clock_now_ns() < busiest->due_ns)
		return;
	uint64_t before_ns = thread_cpu_ns();
	family_search(family, family->root);
	choose(busiest);
	sideband_doubt(busiest->sideband);
	busiest->due_ns = clock_now_ns() + (thread_cpu_ns() - before_ns) * REST_FACTOR;
}
