#include "target-agent/tracees.h"

#include <errno.h>
#include <sys/wait.h>

#include "sonde/clock.h"
#include "target-agent/trace_privileges.h"
#include "target-agent/trace_release.h"
#include "target-agent/trace_request.h"

// Threads that have slept this long are looked at in turns, so that thousands cost little.
#define IDLE_AFTER_NS (100 * NS_PER_MS)
#define IDLE_LOOKS_A_TICK 16
#define COPIES_MAX 16
#define LATE_NS (200 * NS_PER_US)
// The stops over which a difference between samples and CPU time is evened out.
#define DRIFT_STOPS 8
#define BACKLOG_PERIODS 4
// A process counts as closed after this many looks; the exec of an unreadable file explains fewer.
#define CLOSED_LOOKS 16

struct traced_process {
	size_t threads;
	struct traced_code code;
	bool is_closed;	       // at the last look
	uint64_t closed_looks; // at which it ran, and was closed to the tracer
};

struct tracee {
	struct progress progress;
	struct traced_process *process;
	size_t place;	     // in the list
	uint64_t sampled_ns; // how much of its CPU time samples stand for
	int64_t heir_ns;     // and what it took over from threads that ended
	int64_t worth_ns;    // of its next stop
	uint64_t due_ns;     // of the tick that interrupted it
	uint64_t waited_ns;  // as of that tick
	bool interrupted, exiting;
	char name[KERNEL_NAME_BYTES + 1]; // as last reported
	struct mend mend;
	struct release release;
};

static struct task_id id_of(const struct tracee *tracee)
{
	return (struct task_id){ tracee->progress.pid, tracee->progress.tid };
}

static int64_t period_of(const struct tracees *tracees)
{
	return (int64_t)tracees->writer.events->plan->period_ns;
}

static struct tracee *tracee_add(struct tracees *tracees, uint32_t pid, uint32_t tid)
{
	struct tracee *tracee = MEM_NEW(struct tracee);
	struct map_slot *slot = map_claim(&tracees->processes, pid, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct traced_process);
	tracee->process = slot->pointer;
	tracee->process->threads++;
	progress_init(&tracee->progress, pid, tid);
	tracee->sampled_ns = tracee->progress.cpu_ns;
	tracee->worth_ns = period_of(tracees) * 3 / 2;
	memcpy(tracee->name, tracee->progress.stat.name, sizeof(tracee->name));
	tracee->place = VEC_PUSH(&tracees->list, tracee);
	map_claim(&tracees->threads, tid, 0)->pointer = tracee;
	return tracee;
}

// Negative if it has had more samples than its due.
static int64_t unsampled_ns(const struct tracee *tracee)
{
	return (int64_t)(tracee->progress.cpu_ns - tracee->sampled_ns) + tracee->heir_ns;
}

// Ticks follow the wall clock and may be late, so the thread's own CPU time corrects what stops are
// worth. That is done slowly and beforehand, or the end of a burst of work would outweigh its
// start. Only a large backlog is worked off faster.
static void worth_correct(const struct tracees *tracees, struct tracee *tracee)
{
	int64_t period_ns = period_of(tracees);
	int64_t drift_ns = unsampled_ns(tracee) - (tracee->worth_ns - period_ns * 3 / 2);
	tracee->worth_ns += drift_ns / DRIFT_STOPS + MAX(drift_ns - DRIFT_STOPS * period_ns, 0) / 2;
}

static void tracee_remove(struct tracees *tracees, uint32_t tid)
{
	struct tracee *tracee = map_get_pointer(&tracees->threads, tid, 0);
	if (!tracee)
		return;
	if (!--tracee->process->threads) {
		map_remove(&tracees->processes, tracee->progress.pid, 0);
		VEC_FREE(&tracee->process->code.mappings);
		free(tracee->process);
	}
	VEC_LAST(&tracees->list)->place = tracee->place;
	tracees->list.at[tracee->place] = tracees->list.at[--tracees->list.len];
	map_remove(&tracees->threads, tid, 0);
	progress_deinit(&tracee->progress);
	release_deinit(&tracee->release);
	free(tracee);
}

// See SIGN_TRACER.
static void protection_report(struct tracees *tracees, uint32_t pid)
{
	struct task_id id = { pid, pid };
	trace_write_task(&tracees->writer, PERF_RECORD_EXIT, id, (struct task_id){ 0 });
}

int tracees_seize(struct tracees *tracees, uint32_t pid, uint32_t tid)
{
	uintptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
			    PTRACE_O_TRACEEXIT |
			    (tracees->with_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
	if (map_get_pointer(&tracees->threads, tid, 0))
		return 0;
	if (trace_request(TRACE_SEIZE, tid, options)) {
		tracee_add(tracees, pid, tid);
		return 0;
	}
	int reason = errno;
	if (pid == tid && thread_is_closed(tid))
		protection_report(tracees, pid);
	return reason;
}

// A new task is known by its first stop, which may come before its parent's. Tasks shorter than
// an interval would never earn a sample, so each takes over what the ended ones left.
static struct tracee *tracee_greet(struct tracees *tracees, uint32_t tid)
{
	uint32_t pid = (uint32_t)procfs_status_number(tid, "Tgid:");
	struct tracee *tracee = tracee_add(tracees, pid ? pid : tid, tid);
	uint32_t parent = tracee->progress.pid != tid ? pid : tracee->progress.stat.parent;
	if (!map_get_pointer(&tracees->processes, parent, 0))
		parent = tracees->root;
	trace_write_task(&tracees->writer, PERF_RECORD_FORK, id_of(tracee),
			 (struct task_id){ parent, parent });
	trace_write_name(&tracees->writer, id_of(tracee), tracee->name, false);
	tracee->sampled_ns = 0;
	tracee->heir_ns = tracees->orphan_ns;
	tracees->orphan_ns = 0;
	worth_correct(tracees, tracee);
	return tracee;
}

static void interrupt(struct tracee *tracee)
{
	if (!tracee->interrupted)
		tracee->interrupted = trace_request(TRACE_INTERRUPT, tracee->progress.tid, 0);
}

// Whether the thread would come to harm if the tracer were gone.
static bool is_busy(const struct tracee *tracee)
{
	return tracee->interrupted || tracee->mend.state || tracee->release.pending;
}

static void tally(struct tracees *tracees, enum trace_tally which)
{
	__atomic_add_fetch(tracees->tallies + which, 1, __ATOMIC_RELAXED);
}

// Of a closed process the tracer could neither read the stack nor mend every call.
static void look(struct tracees *tracees, struct tracee *tracee, uint64_t now_ns, uint64_t due_ns)
{
	struct progress *progress = &tracee->progress;
	uint64_t before_ns = progress->cpu_ns;
	bool is_running = progress_is_running(progress, now_ns);
	bool is_missed = now_ns - due_ns > LATE_NS && progress->stat.state == 'S' &&
			 progress->cpu_ns != before_ns;
	tracees->looks += is_running || is_missed;
	tracees->late_looks += is_missed;
	if (!is_running || tracee->exiting || is_busy(tracee))
		return;
	struct traced_process *process = tracee->process;
	bool was_closed = process->is_closed;
	process->is_closed = !progress->stat.stack_start && thread_is_closed(progress->tid);
	if (process->is_closed && !was_closed)
		protection_report(tracees, progress->pid);
	if (was_closed && !process->is_closed) {
		SCOPED_FREE char *name = procfs_name(progress->pid);
		trace_write_name(&tracees->writer, (struct task_id){ progress->pid, progress->pid },
				 name, false);
	}
	if (!process->is_closed) {
		tracee->due_ns = due_ns;
		tracee->waited_ns = progress->waited_ns;
		interrupt(tracee);
		return;
	}
	tracee->sampled_ns += (uint64_t)unsampled_ns(tracee);
	if (++process->closed_looks == CLOSED_LOOKS)
		tally(tracees, TRACE_CLOSED);
}

void tracees_tick(struct tracees *tracees, uint64_t due_ns)
{
	uint64_t now_ns = clock_now_ns();
	size_t count = tracees->list.len;
	size_t first = tracees->next_idle;
	size_t idle_looks = 0;
	for (size_t i = 0; i < count && !tracees->awaits_exec; i++) {
		struct tracee *tracee = tracees->list.at[(first + i) % count];
		bool idle = now_ns - tracee->progress.active_ns > IDLE_AFTER_NS;
		if (idle && idle_looks++ >= IDLE_LOOKS_A_TICK)
			continue;
		if (idle)
			tracees->next_idle = (first + i + 1) % count;
		look(tracees, tracee, now_ns, due_ns);
	}
}

void tracees_rebase(struct tracees *tracees)
{
	tracees->orphan_ns = 0;
	for (size_t i = 0; i < tracees->list.len; i++) {
		struct tracee *tracee = tracees->list.at[i];
		progress_read_time(&tracee->progress);
		tracee->sampled_ns = tracee->progress.cpu_ns + (uint64_t)tracee->heir_ns;
	}
}

// A thread that only waits for a CPU looks as if it ran, and its stop shows where it lost the CPU.
// The kernel counts a wait when it ends, so one that outlasts the time since the tick began before.
static bool was_waiting(const struct tracee *tracee)
{
	return tracee->progress.waited_ns > tracee->waited_ns + (clock_now_ns() - tracee->due_ns);
}

static uint64_t sample_read(struct tracees *tracees, struct tracee *tracee,
			    const struct trace_registers *registers)
{
	struct progress *progress = &tracee->progress;
	int64_t period_ns = period_of(tracees);
	if (!tracees->sampling)
		return 0;
	int64_t copies = MIN(MAX(tracee->worth_ns, 0) / period_ns, COPIES_MAX);
	progress_read_time(progress);
	// A thread that is seldom met on a CPU must have its samples all the same.
	if (was_waiting(tracee) && unsampled_ns(tracee) < BACKLOG_PERIODS * period_ns)
		return 0;
	tracee->sampled_ns += (uint64_t)(copies * period_ns);
	tracee->worth_ns += (1 - copies) * period_ns;
	worth_correct(tracees, tracee);
	if (!copies)
		return 0;
	if (!str_eq(tracee->name, progress->stat.name)) {
		memcpy(tracee->name, progress->stat.name, sizeof(tracee->name));
		trace_write_name(&tracees->writer, id_of(tracee), tracee->name, false);
	}
	trace_write_code(&tracees->writer, id_of(tracee), &tracee->process->code,
			 trace_pc(registers), progress->stat.total_bytes);
	trace_sample_read(&tracees->writer, id_of(tracee), registers);
	return (uint64_t)copies;
}

// Whichever thread called exec now has the main thread's id.
static struct tracee *exec_follow(struct tracees *tracees, struct tracee *tracee)
{
	struct task_id id = id_of(tracee);
	unsigned long former = id.tid;
	trace_request(PTRACE_GETEVENTMSG, id.tid, (uintptr_t)&former);
	if (former != id.tid) {
		tracee_remove(tracees, (uint32_t)former);
		tracee_remove(tracees, id.tid);
		tracee = tracee_add(tracees, id.pid, id.tid);
	}
	progress_read_stat(&tracee->progress);
	memcpy(tracee->name, tracee->progress.stat.name, sizeof(tracee->name));
	tracee->process->code.mappings.len = 0;
	tracee->mend = (struct mend){ 0 };
	tracee->process->closed_looks = 0;
	tracee->process->is_closed = false;
	release_begin(&tracee->release, (pid_t)id.tid);
	tracees->awaits_exec = false;
	trace_write_name(&tracees->writer, id, tracee->name, true);
	return tracee;
}

static bool signal_is_in(uint32_t tid, const char *set, int signal)
{
	return procfs_status_mask(tid, set) >> (signal - 1) & 1;
}

// Untraced, the kernel would have dropped such a signal without waking the thread.
static bool signal_is_ignored(uint32_t tid, int signal)
{
	if (signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG || signal == SIGCONT)
		return !signal_is_in(tid, "SigCgt:", signal);
	return signal_is_in(tid, "SigIgn:", signal);
}

// Gives how many copies of a sample are ready to be written.
static uint64_t stop_unasked(struct tracees *tracees, struct tracee *tracee, bool was_running)
{
	struct trace_registers registers;
	pid_t tid = (pid_t)tracee->progress.tid;
	if (!trace_registers_read(&registers, tid))
		return 0;
	mend_begin(&tracee->mend, tid, &registers,
		   was_running ? clock_now_ns() : progress_asleep_since(&tracee->progress));
	return was_running ? sample_read(tracees, tracee, &registers) : 0;
}

static void exit_note(struct tracees *tracees, struct tracee *tracee)
{
	progress_read_time(&tracee->progress);
	if (!tracee->process->is_closed)
		tracees->orphan_ns += MIN(unsampled_ns(tracee), COPIES_MAX * period_of(tracees));
	tracee->exiting = true;
	tracee->mend.state = MEND_IDLE;
}

// True if the process is no longer the tracer's.
static bool release_follow(struct tracees *tracees, struct tracee *tracee)
{
	enum release_outcome outcome = release_step(&tracee->release, (pid_t)tracee->progress.tid);
	// Job control may have stopped it meanwhile. This fails if it has died.
	if (outcome != RELEASE_DONE)
		interrupt(tracee);
	else
		tally(tracees, TRACE_RELEASED);
	if (outcome == RELEASE_FAILED && tracee->interrupted)
		tally(tracees, TRACE_UNPRIVILEGED);
	if (tracee->interrupted)
		return false;
	protection_report(tracees, tracee->progress.pid);
	tracee_remove(tracees, tracee->progress.tid);
	return true;
}

static int resumption(const struct tracees *tracees, const struct tracee *tracee,
		      bool stays_stopped)
{
	if (tracees->leaving && !is_busy(tracee))
		return PTRACE_DETACH;
	if (stays_stopped)
		return TRACE_LISTEN;
	return tracee->release.pending || mend_traces_calls(&tracee->mend) ? PTRACE_SYSCALL
									   : PTRACE_CONT;
}

static void stop_handle(struct tracees *tracees, struct tracee *tracee, int event, int signal)
{
	uint32_t tid = tracee->progress.tid;
	bool was_running = tracee->interrupted; // any stop takes the place of the one asked for
	bool at_call = signal == TRACE_CALL_SIGNAL;
	bool by_job_control = event == TRACE_EVENT_STOP && signal != SIGTRAP;
	uint64_t copies = 0;
	tracee->interrupted = false;
	if (by_job_control) {
		mend_yield_to_stop(&tracee->mend, (pid_t)tid);
	} else if (event == PTRACE_EVENT_EXEC) {
		tracee = exec_follow(tracees, tracee);
	} else if (event == PTRACE_EVENT_EXIT) {
		exit_note(tracees, tracee);
	} else if (at_call && tracee->release.pending) {
		if (release_follow(tracees, tracee))
			return;
	} else if (at_call) {
		// The interrupt, or detaching here, may cut the call. A later stop can mend that.
		if (!tracee->mend.state && (was_running || tracees->leaving))
			interrupt(tracee);
		mend_step(&tracee->mend, (pid_t)tid, tracees->leaving);
	} else if (event == TRACE_EVENT_STOP || (!event && signal_is_ignored(tid, signal))) {
		copies = stop_unasked(tracees, tracee, was_running);
	} else if (!event) {
		mend_yield_to_signal(&tracee->mend, (pid_t)tid);
	}
	progress_note_stop(&tracee->progress, copies > 0);
	int verb = resumption(tracees, tracee, by_job_control);
	trace_request(verb, tid, event || at_call ? 0 : (uintptr_t)signal);
	if (copies)
		trace_sample_write(&tracees->writer, tracee->progress.stat.cpu, copies);
	if (verb == PTRACE_DETACH)
		tracee_remove(tracees, tid);
}

void tracees_handle(struct tracees *tracees, pid_t tid, int status)
{
	struct tracee *tracee = map_get_pointer(&tracees->threads, (uint32_t)tid, 0);
	if (WIFSTOPPED(status)) {
		stop_handle(tracees, tracee ? tracee : tracee_greet(tracees, (uint32_t)tid),
			    status >> 16, WSTOPSIG(status));
	} else if (tracee) {
		trace_write_task(&tracees->writer, PERF_RECORD_EXIT, id_of(tracee), id_of(tracee));
		tracee_remove(tracees, (uint32_t)tid);
	}
}

// A thread that sleeps is left to the tracer's exit, which does not wake it. One that is awake
// may be in a call that a signal has cut, or in an exec.
static bool needs_last_stop(const struct tracee *tracee)
{
	if (tracee->mend.state)
		return tracee->mend.state == MEND_CALLING && !tracee->mend.moved;
	return tracee->progress.stat.state != 'S' && !tracee->exiting && !tracee->release.pending &&
	       tracee->process->closed_looks < CLOSED_LOOKS;
}

static bool tracee_settle(struct tracee *tracee)
{
	struct progress *progress = &tracee->progress;
	progress_read_stat(progress);
	// An exec by a thread that was let go ends the others, with no word to the tracer.
	if (strchr("ZX", progress->stat.state) ||
	    (is_busy(tracee) &&
	     procfs_status_number(progress->tid, "TracerPid:") != (uint64_t)getpid()))
		return true;
	if (needs_last_stop(tracee))
		interrupt(tracee);
	return !is_busy(tracee);
}

static bool some_settle(struct tracees *tracees, bool all)
{
	bool settled = true;
	VEC_EACH(tracee, &tracees->list)
		if (all || is_busy(*tracee))
			settled &= tracee_settle(*tracee);
	return settled;
}

// Sleepers may be thousands, so they are looked at only first and last.
bool tracees_settle(struct tracees *tracees)
{
	bool was_leaving = tracees->leaving;
	tracees->leaving = true;
	return (!was_leaving || some_settle(tracees, false)) && some_settle(tracees, true);
}
