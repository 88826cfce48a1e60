#include "host/import/processes.h"

#include "proto/code_map.h"
#include "sonde/clock.h"

// A task runs on for a little after its exit record, and events on CPUs still sample it.
#define AFTERLIFE_NS NS_PER_S
#define THREADS_MAX (1U << 20)
#define RANGES_MAX (1U << 23)
#define KERNEL_NAME_CHARS 15

static void name_copy(char name[TASK_NAME_BYTES], const char *text)
{
	size_t len = strnlen(text, TASK_NAME_BYTES - 1);
	memmove(name, text, len);
	name[len] = 0;
}

static void thread_destroy(struct processes *processes, struct recorded_thread *thread)
{
	struct recorded_process *process = thread->process;
	free(thread);
	if (--process->threads)
		return;
	if (map_get_pointer(&processes->by_pid, process->pid, 0) == process)
		map_remove(&processes->by_pid, process->pid, 0);
	processes->ranges -= process->code.len;
	VEC_FREE(&process->code);
	free(process);
}

void processes_deinit(struct processes *processes)
{
	MAP_EACH(slot, &processes->threads)
		thread_destroy(processes, slot->pointer);
	map_deinit(&processes->threads);
	map_deinit(&processes->by_pid);
}

bool processes_are_too_many(const struct processes *processes)
{
	return processes->threads.len > THREADS_MAX || processes->ranges > RANGES_MAX;
}

static struct recorded_process *process_create(struct processes *processes, uint32_t pid,
					       const char *name)
{
	struct recorded_process *process = MEM_NEW(struct recorded_process);
	process->pid = pid;
	process->code.version = ++processes->serial;
	process->space = (uint32_t)processes->serial;
	name_copy(process->name, name);
	map_claim(&processes->by_pid, pid, 0)->pointer = process;
	return process;
}

// Takes the place of any earlier thread with that id.
static struct recorded_thread *thread_create(struct processes *processes,
					     struct recorded_process *process, uint32_t tid,
					     const char *name)
{
	struct recorded_thread *thread = MEM_NEW(struct recorded_thread);
	thread->process = process;
	thread->sampled =
		(struct sample_thread){ ++processes->serial, process->pid, tid, process->space };
	name_copy(thread->sampled.name, name);
	process->threads++;
	struct map_slot *slot = map_claim(&processes->threads, tid, 0);
	if (slot->pointer)
		thread_destroy(processes, slot->pointer);
	return slot->pointer = thread;
}

struct recorded_thread *processes_thread(struct processes *processes, uint32_t pid, uint32_t tid)
{
	struct recorded_thread *thread = map_get_pointer(&processes->threads, tid, 0);
	if (!thread || thread->sampled.pid != pid) {
		struct recorded_process *process = map_get_pointer(&processes->by_pid, pid, 0);
		if (!process)
			process = process_create(processes, pid, pid ? "[unknown]" : "swapper");
		thread = thread_create(processes, process, tid, process->name);
	}
	if (!str_eq(thread->sampled.process, thread->process->name)) {
		name_copy(thread->sampled.process, thread->process->name);
		thread->sampled.serial = ++processes->serial;
	}
	return thread;
}

void processes_fork(struct processes *processes, struct task_ids child, struct task_ids parent)
{
	struct recorded_thread *from = processes_thread(processes, parent.pid, parent.tid);
	struct recorded_process *process = from->process;
	if (child.pid != parent.pid) {
		process = process_create(processes, child.pid, process->name);
		VEC_EACH(range, &from->process->code)
			VEC_PUSH(&process->code, *range);
		processes->ranges += process->code.len;
	}
	thread_create(processes, process, child.tid, from->sampled.name);
}

void processes_exec(struct processes *processes, struct task_ids task, const char *name)
{
	uint64_t timed_ns = processes_thread(processes, task.pid, task.tid)->timed_ns;
	struct recorded_process *process = process_create(processes, task.pid, name);
	process->is_loading = true;
	thread_create(processes, process, task.tid, name)->timed_ns = timed_ns;
}

void processes_rename(struct processes *processes, struct task_ids task, const char *name,
		      bool is_program)
{
	struct recorded_thread *thread = processes_thread(processes, task.pid, task.tid);
	name_copy(thread->sampled.name, name);
	thread->sampled.serial = ++processes->serial;
	if (is_program && task.pid == task.tid)
		name_copy(thread->process->name, name);
}

void processes_map(struct processes *processes, struct task_ids task, struct code_range range)
{
	struct recorded_process *process = processes_thread(processes, task.pid, task.tid)->process;
	struct code_map *code = &process->code;
	// The kernel cuts names short; the first file of a process has the rest.
	if (range.path && !code->len && strlen(process->name) == KERNEL_NAME_CHARS &&
	    str_starts(path_base(range.path), process->name))
		processes_rename(processes, task, path_base(range.path), true);
	processes->ranges -= code->len;
	if (code_map_insert(code, range))
		code->version = ++processes->serial;
	processes->ranges += code->len;
}

void processes_exit(struct processes *processes, struct task_ids task, uint64_t time_ns)
{
	struct recorded_thread *thread = map_get_pointer(&processes->threads, task.tid, 0);
	if (thread)
		thread->exited_ns = time_ns;
	if (time_ns < processes->swept_ns || time_ns - processes->swept_ns < AFTERLIFE_NS)
		return;
	struct u32_vec gone = { 0 };
	MAP_EACH(slot, &processes->threads) {
		thread = slot->pointer;
		if (thread->exited_ns && thread->exited_ns <= processes->swept_ns)
			VEC_PUSH(&gone, thread->sampled.tid);
	}
	VEC_EACH(tid, &gone) {
		thread_destroy(processes, map_get_pointer(&processes->threads, *tid, 0));
		map_remove(&processes->threads, *tid, 0);
	}
	VEC_FREE(&gone);
	processes->swept_ns = time_ns;
}
