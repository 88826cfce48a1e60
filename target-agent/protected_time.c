#include "target-agent/protected_time.h"

#include <signal.h>

#include "sonde/clock.h"
#include "target-agent/procfs.h"

// The pace of readings while a process is young.
#define STEP_NS (20 * NS_PER_MS)
#define YOUNG_NS NS_PER_S
// A search for children reads all of /proc.
#define SEARCH_REST_NS (100 * NS_PER_MS)
#define SEARCH_REST_FACTOR 200

void protected_time_init(struct protected_time *time, struct family *family, size_t cpus,
			 enum protection_sign sign)
{
	*time = (struct protected_time){ family, cpus, sign };
	pthread_mutex_init(&time->lock, NULL);
}

void protected_time_deinit(struct protected_time *time)
{
	VEC_FREE(&time->processes);
	VEC_FREE(&time->loading);
	VEC_FREE(&time->notices);
	str_vec_deinit(&time->names);
	pthread_mutex_destroy(&time->lock);
}

static struct protected_process *process_find(const struct protected_vec *processes, uint32_t pid)
{
	VEC_EACH(process, processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

static void process_add(struct protected_vec *processes, const struct protected_process *process)
{
	VEC_PUSH(processes, *process);
}

static void process_remove(struct protected_vec *processes, struct protected_process *process)
{
	*process = processes->at[--processes->len];
}

static void notice_give(struct protected_time *time, struct protected_process *notice)
{
	notice->since_ns = clock_now_ns();
	pthread_mutex_lock(&time->lock);
	process_add(&time->notices, notice);
	pthread_mutex_unlock(&time->lock);
	if (!notice->is_sampled_again)
		kill(getpid(), SIGCHLD);
}

void protected_time_add(struct protected_time *time, uint32_t pid)
{
	notice_give(time, &(struct protected_process){ pid });
}

void protected_time_follow(struct protected_time *time, const struct task_event *event)
{
	struct protected_process named = { event->pid };
	bool names = event->change == TASK_EXEC || event->change == TASK_RENAME;
	if (!time->family->root || event->pid != event->tid)
		return;
	if (time->sign == SIGN_TRACER) {
		named.is_sampled_again = names;
		if (names || (event->change == TASK_EXIT && !event->parent_tid))
			notice_give(time, &named);
		return;
	}
	struct protected_process *loading = process_find(&time->loading, event->pid);
	if (loading && event->change == TASK_EXIT)
		notice_give(time, loading);
	if (loading)
		process_remove(&time->loading, loading);
	memcpy(named.name, event->name, sizeof(named.name));
	if (names && (event->change == TASK_EXEC || time->sign == SIGN_RENAME))
		process_add(&time->loading, &named);
}

static void name_note(struct protected_time *time, const char *name)
{
	if (*name && time->names.len < PROTECTED_NAMES_MAX && !str_vec_has(&time->names, name))
		str_vec_add(&time->names, name);
}

static void unread_add(struct protected_time *time, uint64_t span_ns)
{
	time->usage.unread_ns += time->running ? span_ns * time->cpus : 0;
}

// False once it is gone. /proc may hide a protected process, and its clock is read all the same.
static bool process_read(struct protected_time *time, struct protected_process *process,
			 uint64_t now_ns)
{
	struct process_stat stat = { 0 };
	struct timespec used;
	clockid_t clock;
	bool is_shown = procfs_stat(process->pid, &stat);
	if (clock_getcpuclockid((pid_t)process->pid, &clock) != 0 ||
	    clock_gettime(clock, &used) != 0 || (stat.is_exiting && !process->has_reading))
		return false;
	uint64_t child_ticks = stat.child_user_ticks + stat.child_system_ticks;
	// The first reading also has the time before the exec.
	if (time->running && process->has_reading) {
		time->usage.cpu_ns += less(timespec_ns(used), process->cpu_ns);
		time->usage.system_ns +=
			procfs_ticks_ns(less(stat.system_ticks, process->system_ticks));
		time->usage.unread_ns += procfs_ticks_ns(less(child_ticks, process->child_ticks));
		unread_add(time, is_shown ? 0 : now_ns - process->read_ns);
	}
	name_note(time, stat.name);
	process->has_reading = true;
	process->read_ns = now_ns;
	process->cpu_ns = timespec_ns(used);
	process->system_ticks = stat.system_ticks;
	process->child_ticks = child_ticks;
	return true;
}

static void notice_take(struct protected_time *time, struct protected_process *notice,
			uint64_t now_ns)
{
	struct protected_process *known = process_find(&time->processes, notice->pid);
	if (known && notice->is_sampled_again)
		process_remove(&time->processes, known);
	if (known || notice->is_sampled_again)
		return;
	bool is_alive = !time->samples_cpus && process_read(time, notice, now_ns);
	if (is_alive)
		process_add(&time->processes, notice);
	if (!is_alive && time->sign == SIGN_RENAME)
		return;
	time->any_seen = true;
	if (time->samples_cpus)
		return;
	name_note(time, notice->name);
	unread_add(time, now_ns - notice->since_ns + STEP_NS); // its record has waited too
}

static void children_search(struct protected_time *time, uint64_t now_ns)
{
	struct u32_vec pids = { 0 };
	struct process_stat stat;
	uint64_t before_ns = thread_cpu_ns();
	procfs_processes(&pids);
	VEC_EACH(pid, &pids) {
		if (family_admits(time->family, *pid) || !procfs_stat(*pid, &stat) ||
		    !process_find(&time->processes, stat.parent))
			continue;
		family_follow(time->family,
			      &(struct perf_task_record){ TASK_FORK, 0, *pid, *pid, stat.parent });
		struct protected_process child = { *pid, .has_reading = true, .since_ns = now_ns,
						   .read_ns = now_ns };
		if (process_read(time, &child, now_ns))
			process_add(&time->processes, &child);
	}
	VEC_FREE(&pids);
	time->searched_ns = now_ns;
	time->search_due_ns =
		now_ns + MAX(SEARCH_REST_NS, (thread_cpu_ns() - before_ns) * SEARCH_REST_FACTOR);
}

// Gives whether any is young.
static bool processes_read(struct protected_time *time, uint64_t now_ns)
{
	bool any_young = false;
	for (size_t i = time->processes.len; i--;) {
		struct protected_process *process = &time->processes.at[i];
		if (process_read(time, process, now_ns)) {
			any_young |= now_ns - process->since_ns < YOUNG_NS;
			continue;
		}
		// It may have had children since the last search.
		unread_add(time, now_ns - MAX(time->searched_ns, process->since_ns));
		process_remove(&time->processes, process);
	}
	return any_young;
}

uint64_t protected_time_step(struct protected_time *time)
{
	if (clock_now_ns() < time->step_due_ns)
		return time->step_due_ns;
	pthread_mutex_lock(&time->lock);
	struct protected_vec notices = time->notices;
	time->notices = (struct protected_vec){ 0 };
	pthread_mutex_unlock(&time->lock);

	uint64_t now_ns = clock_now_ns();
	VEC_EACH(notice, &notices)
		notice_take(time, notice, now_ns);
	VEC_FREE(&notices);
	bool any_young = processes_read(time, now_ns);
	if (time->processes.len && time->family->with_children && now_ns >= time->search_due_ns)
		children_search(time, now_ns);
	time->step_due_ns = any_young ? now_ns + STEP_NS : 0;
	return any_young ? time->step_due_ns : UINT64_MAX;
}

void protected_time_set_running(struct protected_time *time, bool running)
{
	time->step_due_ns = time->search_due_ns = 0;
	protected_time_step(time);
	time->running = running;
}
