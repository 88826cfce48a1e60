#include "target-agent/tasks.h"

#include "proto/code_map.h"
#include "sonde/clock.h"
#include "target-agent/procfs.h"

#define REREAD_INTERVAL_NS (20 * NS_PER_MS)
// A task runs on for a little after its exit record, and events on CPUs still sample it.
#define AFTERLIFE_NS (200 * NS_PER_MS)
#define COMPARE_BYTES 256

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
	VEC_FREE(&process->code);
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

// Takes over the pid; an earlier process lives on, unlisted, until its threads are gone.
static struct process *process_add(struct tasks *tasks, uint32_t pid, const char *name)
{
	struct process *process = MEM_NEW(struct process);
	process->pid = pid;
	process->code.version = ++tasks->serial;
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

// Whether the start of `part` still holds its file's bytes. A process that is gone cannot say;
// only its own program, which it could not have unloaded, is then taken to be in place.
static bool still_holds_file(struct tasks *tasks, const struct thread *thread,
			     const struct code_range *part)
{
	uint8_t in_memory[COMPARE_BYTES];
	uint8_t in_file[COMPARE_BYTES];
	const char *problem;
	if (procfs_memory(thread->sampled.tid, part->start, in_memory, COMPARE_BYTES) !=
	    COMPARE_BYTES)
		return str_eq(path_base(part->path), thread->process->name);
	SCOPED_FD int fd = files_open(tasks->sideband->files, part->id, &problem);
	return fd >= 0 && pread(fd, in_file, COMPARE_BYTES, (off_t)part->offset) == COMPARE_BYTES &&
	       memcmp(in_memory, in_file, COMPARE_BYTES) == 0;
}

// Programs copy their text to anonymous huge pages at the same address; it is still that file.
static void range_add(struct tasks *tasks, struct thread *thread, struct code_range range)
{
	struct code_map *code = &thread->process->code;
	struct code_map kept = { 0 };
	size_t i = range.kind == REGION(ANONYMOUS) ? VEC_COUNT_UP_TO(code, end, range.start)
						   : code->len;
	for (; i < code->len && code->at[i].start < range.end; i++) {
		struct code_range part = code->at[i];
		part.offset += MAX(part.start, range.start) - part.start;
		part.start = MAX(part.start, range.start);
		part.end = MIN(part.end, range.end);
		if (part.kind == REGION(FILE) && still_holds_file(tasks, thread, &part))
			VEC_PUSH(&kept, part);
	}
	if (code_map_insert(code, range))
		code->version = ++tasks->serial;
	VEC_EACH(part, &kept)
		code_map_insert(code, *part);
	VEC_FREE(&kept);
}

// Through the thread, since /proc shows no mappings under a main thread that has exited.
static void mappings_reread(struct tasks *tasks, struct thread *thread)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping mapping;
	procfs_read(thread->sampled.tid, "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);)
		if (mapping.executable && !str_starts(mapping.path, "[stack"))
			range_add(tasks, thread,
				  sideband_resolve(tasks->sideband, thread->sampled.pid,
						   thread->sampled.tid, &mapping));
}

// The kernel gives no ids for a task in an outer pid namespace, or at the very end of its exit.
static char *comm_read(uint32_t id)
{
	if (!id || id == UINT32_MAX)
		return str_dup(id ? "[exiting]" : "[other namespace]");
	return procfs_whole_name(id);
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
		SCOPED_FREE char *name = comm_read(pid);
		process = process_add(tasks, pid, name);
		process->doubts_seen = UINT64_MAX; // so that its first sample reads its mappings
	}
	SCOPED_FREE char *name = comm_read(tid);
	return thread_add(tasks, process, tid, name);
}

void tasks_check_mappings(struct tasks *tasks, struct thread *thread, uint64_t pc, uint64_t time_ns)
{
	struct process *process = thread->process;
	uint64_t doubts = __atomic_load_n(&tasks->sideband->doubts, __ATOMIC_RELAXED);
	if ((doubts == process->doubts_seen && code_map_find(&process->code, pc)) ||
	    (process->reread_ns && time_ns - process->reread_ns < REREAD_INTERVAL_NS))
		return;
	process->doubts_seen = doubts;
	process->reread_ns = time_ns;
	mappings_reread(tasks, thread);
}

static struct process *process_copy(struct tasks *tasks, const struct process *model, uint32_t pid,
				    const char *name)
{
	struct process *process = process_add(tasks, pid, name);
	process->doubts_seen = model->doubts_seen;
	VEC_EACH(range, &model->code)
		VEC_PUSH(&process->code, *range);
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
		process = process_copy(tasks, process, event->pid, process->name);
	}
	thread_add(tasks, process, event->tid, parent->sampled.name);
}

// The kernel cuts names to 15 bytes; the first file that exec maps has the rest.
static void name_complete(struct tasks *tasks, struct thread *thread, const char *path)
{
	struct process *process = thread->process;
	if (!path || process->code.len || strlen(process->name) != COMM_BYTES - 1 ||
	    !str_starts(path_base(path), process->name))
		return;
	name_set(process->name, path_base(path));
	name_set(thread->sampled.name, process->name);
	name_set(thread->sampled.process, process->name);
	thread->sampled.serial = ++tasks->serial;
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

void tasks_apply(struct tasks *tasks, const struct task_event *event)
{
	struct thread *thread;
	switch (event->change) {
	case TASK_FORK:
		apply_fork(tasks, event);
		break;
	case TASK_EXEC:
		thread = thread_add(tasks, process_add(tasks, event->pid, event->name), event->tid,
				    event->name);
		thread->process->loading = true;
		break;
	case TASK_RENAME:
		thread = tasks_thread(tasks, event->pid, event->tid);
		if (tasks->sideband->execs_look_like_renames && event->pid == event->tid)
			thread = thread_add(
				tasks,
				process_copy(tasks, thread->process, event->pid, event->name),
				event->tid, event->name);
		name_set(thread->sampled.name, event->name);
		thread->sampled.serial = ++tasks->serial;
		break;
	case TASK_MAP:
		thread = tasks_thread(tasks, event->pid, event->tid);
		name_complete(tasks, thread, event->range.path);
		range_add(tasks, thread, event->range);
		break;
	case TASK_EXIT:
		apply_exit(tasks, event);
		break;
	}
}
