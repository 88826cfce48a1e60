#include "target-agent/tasks.h"

#include "sonde/clock.h"
#include "target-agent/procfs.h"

#define REREAD_INTERVAL_NS (20 * NS_PER_MS)
// A task runs on for a little after its exit record, and events on CPUs still sample it.
#define AFTERLIFE_NS (200 * NS_PER_MS)

static void name_set(char name[TASK_NAME_BYTES], const char *text)
{
	snprintf(name, TASK_NAME_BYTES, "%s", text);
}

static void process_release(struct tasks *tasks, struct process *process)
{
	if (--process->threads)
		return;
	if (map_get_pointer(&tasks->processes, process->pid, 0) == process)
		map_remove(&tasks->processes, process->pid, 0);
	VEC_FREE(&process->code.map);
	free(process);
}

static void thread_destroy(struct tasks *tasks, struct thread *thread)
{
	process_release(tasks, thread->process);
	VEC_FREE(&thread->choices);
	free(thread);
}

static void thread_remove(struct tasks *tasks, uint32_t tid)
{
	struct thread *thread = map_get_pointer(&tasks->threads, tid, 0);
	if (!thread)
		return;
	map_remove(&tasks->threads, tid, 0);
	thread_destroy(tasks, thread);
}

void tasks_deinit(struct tasks *tasks)
{
	MAP_EACH(slot, &tasks->threads)
		thread_destroy(tasks, slot->pointer);
	map_deinit(&tasks->threads);
	map_deinit(&tasks->processes);
}

// All workers must give a process the same number.
static uint32_t space_of(const struct task_event *event)
{
	return (uint32_t)(event->order % (SPACE_OF_PID - 1)) + 1;
}

// Takes over the pid; an earlier process lives on, unlisted, until its threads are gone.
static struct process *process_add(struct tasks *tasks, uint32_t pid, uint32_t space,
				   const char *name)
{
	struct process *process = MEM_NEW(struct process);
	process->pid = pid;
	process->code = (struct process_code){ { .version = ++tasks->serial }, pid, space };
	process->space = (uint32_t)tasks->serial;
	name_set(process->name, name);
	map_claim(&tasks->processes, pid, 0)->pointer = process;
	return process;
}

static struct thread *thread_add(struct tasks *tasks, struct process *process, uint32_t tid,
				 const char *name)
{
	struct thread *thread = MEM_NEW(struct thread);
	thread->process = process;
	thread->sampled = (struct sample_thread){
		.serial = ++tasks->serial, .pid = process->pid, .tid = tid, .space = process->space
	};
	name_set(thread->sampled.name, name);
	name_set(thread->sampled.process, process->name);
	process->threads++;
	thread_remove(tasks, tid);
	map_claim(&tasks->threads, tid, 0)->pointer = thread;
	return thread;
}

static struct code_context context_of(struct tasks *tasks, const struct thread *thread)
{
	return (struct code_context){ tasks->sideband, &tasks->serial, thread->sampled.tid,
				      thread->process->name };
}

// The kernel gives no ids for a task in an outer pid namespace, or at the very end of its exit.
static char *comm_read(const struct tasks *tasks, uint32_t pid, uint32_t id)
{
	if (!id || id == UINT32_MAX)
		return str_dup(id ? "[exiting]" : "[other namespace]");
	char *name = procfs_whole_name(id);
	const struct snapshot_process *earlier = snapshot_find(&tasks->sideband->snapshot, pid);
	if (earlier && str_eq(name, PROCFS_NO_NAME))
		str_replace(&name, str_dup(earlier->name));
	return name;
}

bool thread_accepts_event(struct thread *thread, uint32_t cpu, uint64_t event_id)
{
	VEC_EACH(choice, &thread->choices)
		if (choice->cpu == cpu)
			return choice->event_id == event_id;
	VEC_PUSH(&thread->choices, { cpu, event_id });
	return true;
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = map_get_pointer(&tasks->threads, tid, 0);
	if (thread && thread->sampled.pid == pid)
		return thread;
	struct process *process = map_get_pointer(&tasks->processes, pid, 0);
	if (!process) {
		SCOPED_FREE char *name = comm_read(tasks, pid, pid);
		process = process_add(tasks, pid, pid | SPACE_OF_PID, name);
		process->doubts_seen = UINT64_MAX; // so that its first sample reads its mappings
	}
	SCOPED_FREE char *name = comm_read(tasks, pid, tid);
	return thread_add(tasks, process, tid, name);
}

void tasks_check_mappings(struct tasks *tasks, struct thread *thread, uint64_t pc, uint64_t time_ns)
{
	struct process *process = thread->process;
	uint64_t doubts = __atomic_load_n(&tasks->sideband->doubts, __ATOMIC_RELAXED);
	if ((doubts == process->doubts_seen && code_map_find(&process->code.map, pc)) ||
	    (process->reread_ns && time_ns - process->reread_ns < REREAD_INTERVAL_NS))
		return;
	process->doubts_seen = doubts;
	process->reread_ns = time_ns;
	struct code_context context = context_of(tasks, thread);
	process_code_reread(&process->code, &context);
}

static struct process *process_copy(struct tasks *tasks, const struct process *model,
				    const struct task_event *event, const char *name)
{
	uint32_t space = event->change == TASK_FORK ? space_of(event) : model->code.space;
	struct process *process = process_add(tasks, event->pid, space, name);
	process->doubts_seen = model->doubts_seen;
	process_code_inherit(&process->code, &model->code, tasks->sideband, event->time_ns);
	return process;
}

static void apply_fork(struct tasks *tasks, const struct task_event *event)
{
	struct thread *parent = tasks_thread(tasks, event->parent_pid, event->parent_tid);
	struct process *process = parent->process;
	if (event->pid != event->parent_pid) {
		// The child may be gone before /proc can be asked about it.
		if (process->doubts_seen == UINT64_MAX)
			tasks_check_mappings(tasks, parent, 0, event->time_ns);
		process = process_copy(tasks, process, event, process->name);
	}
	thread_add(tasks, process, event->tid, parent->sampled.name);
}

// The kernel cuts names to 15 bytes; the first file that exec maps has the rest.
static void name_complete(struct tasks *tasks, struct thread *thread, const char *path)
{
	struct process *process = thread->process;
	if (!path || process->code.map.len || strlen(process->name) != COMM_BYTES - 1 ||
	    !str_starts(path_base(path), process->name))
		return;
	name_set(process->name, path_base(path));
	name_set(thread->sampled.name, process->name);
	name_set(thread->sampled.process, process->name);
	thread->sampled.serial = ++tasks->serial;
}

static void apply_map(struct tasks *tasks, struct task_event *event)
{
	struct thread *thread = tasks_thread(tasks, event->pid, event->tid);
	struct process_code *code = &thread->process->code;
	struct code_context context = context_of(tasks, thread);
	process_code_prune(code, &context);
	if (!event->resolution) {
		process_code_add(code, &context, event->range);
		return;
	}
	name_complete(tasks, thread, resolution_mapping(event->resolution)->path);
	event->range = process_code_resolve(code, &context, event->resolution);
	resolver_drop(tasks->sideband->resolver, MEM_TAKE(event->resolution));
}

static void apply_exit(struct tasks *tasks, const struct task_event *event)
{
	struct thread *thread = map_get_pointer(&tasks->threads, event->tid, 0);
	if (thread)
		thread->exited_ns = event->time_ns;
	if (event->time_ns < tasks->swept_ns + AFTERLIFE_NS)
		return;
	struct u32_vec gone = { 0 };
	MAP_EACH(slot, &tasks->threads) {
		thread = slot->pointer;
		if (thread->exited_ns && thread->exited_ns <= tasks->swept_ns)
			VEC_PUSH(&gone, thread->sampled.tid);
	}
	VEC_EACH(tid, &gone)
		thread_remove(tasks, *tid);
	VEC_FREE(&gone);
	tasks->swept_ns = event->time_ns;
}

// A process that has lost its pid to another is known only to its threads.
void tasks_list_files(const struct tasks *tasks, struct u32_vec *ids)
{
	SCOPED(map_deinit) struct map listed = { 0 };
	MAP_EACH(slot, &tasks->threads) {
		const struct process *process = ((const struct thread *)slot->pointer)->process;
		if (map_claim(&listed, (uintptr_t)process, 0)->value++)
			continue;
		VEC_EACH(range, &process->code.map)
			if (range->kind == REGION(FILE))
				VEC_PUSH(ids, range->id);
	}
}

void tasks_apply(struct tasks *tasks, struct task_event *event)
{
	struct thread *thread;
	switch (event->change) {
	case TASK_FORK:
		apply_fork(tasks, event);
		break;
	case TASK_EXEC:
		thread = thread_add(tasks,
				    process_add(tasks, event->pid, space_of(event), event->name),
				    event->tid, event->name);
		thread->process->loading = true;
		break;
	case TASK_RENAME:
		thread = tasks_thread(tasks, event->pid, event->tid);
		if (tasks->sideband->execs_look_like_renames && event->pid == event->tid)
			thread = thread_add(
				tasks, process_copy(tasks, thread->process, event, event->name),
				event->tid, event->name);
		name_set(thread->sampled.name, event->name);
		thread->sampled.serial = ++tasks->serial;
		break;
	case TASK_MAP:
		apply_map(tasks, event);
		break;
	case TASK_EXIT:
		apply_exit(tasks, event);
		break;
	}
}
