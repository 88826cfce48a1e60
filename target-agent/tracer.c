#include "target-agent/tracer.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "proto/keeping.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "sonde/signal_state.h"
#include "target-agent/shortage.h"
#include "target-agent/tracees.h"

#define SEIZE_PASSES 4
#define GAP_STEPS 64 // in an interval
#define SLICE_NS (100 * NS_PER_US)
#define PAUSED_WAKE_NS (100 * NS_PER_MS)
#define LINGERING_WAKE_NS NS_PER_S
#define SETTLE_NS (100 * NS_PER_MS) // how long the agent waits for the tracer's exit

enum order {
	ORDER_PAUSE,
	ORDER_SAMPLE,
	ORDER_LEAVE,
};

// Both processes use these atomically.
struct tracer_board {
	uint32_t order;
	uint32_t cpu_ms;
	uint32_t lingers;
	uint32_t tallies[TRACE_TALLY_COUNT];
	uint32_t late_percent;
};

// The agent's link and the program's pipes must close when their owners close them.
static void descriptors_drop(const struct events *events, int kept)
{
	struct u32_vec fds = { 0 };
	procfs_descriptors(&fds);
	VEC_PUSH(&fds, 0);
	for (size_t i = 0; i < fds.len; i++) {
		int fd = (int)fds.at[i];
		bool needed = fd == kept || fd == events->sidebands.at[0].fd;
		for (size_t ring = 0; ring < events->samplers.len; ring++)
			needed |= fd == events->samplers.at[ring].fd;
		if (!needed)
			syscall(SYS_close, fd); // of any owner, which the tests forbid to close()
	}
	VEC_FREE(&fds);
}

// Threads that begin meanwhile are caught by their parents, or by the next pass.
static int family_seize(struct tracees *tracees, struct family *family)
{
	struct u32_vec pids = { 0 };
	struct u32_vec tids = { 0 };
	int reason = ESRCH;
	VEC_PUSH(&pids, tracees->root);
	family_list(family, &pids);
	for (size_t pass = 0, before = SIZE_MAX; pass < SEIZE_PASSES && tracees->list.len != before;
	     pass++) {
		before = tracees->list.len;
		for (size_t i = 0; i < pids.len && (!i || tracees->list.len); i++) {
			tids.len = 0;
			procfs_threads(pids.at[i], &tids);
			for (size_t j = 0; j < tids.len; j++)
				reason = tracees_seize(tracees, pids.at[i], tids.at[j]);
		}
	}
	VEC_FREE(&pids);
	VEC_FREE(&tids);
	return tracees->list.len ? 0 : reason;
}

static void stops_await(struct tracees *tracees, uint64_t until_ns)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	uint64_t now_ns = clock_now_ns();
	uint64_t wait_ns = until_ns - MIN(until_ns, now_ns);
	sigtimedwait(
		&child, NULL,
		&(struct timespec){ (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) });
	int status;
	// Bounded, so that a stream of signals cannot keep the ticks and orders waiting.
	for (size_t left = 2 * tracees->list.len + 16; left; left--) {
		pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
		if (tid <= 0)
			return;
		tracees_handle(tracees, tid, status);
	}
	kill(getpid(), SIGCHLD);
}

// A tick that waits for a CPU, or for another timer, comes when the program's state changes, and so
// at the same point of periodic work. Since Linux 6.12, a task with a short slice need not wait.
static void punctuality_ask(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr;
	prctl(PR_SET_TIMERSLACK, 1);
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) != 0)
		return;
	attr.slice_ns = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

// A stop may cost a thread its CPU, and so change what it does next. Only ticks that are as likely
// at every moment, however long ago the last one was, find each moment equally often even then.
static uint64_t gap_draw(uint64_t period_ns, unsigned *seed)
{
	uint64_t steps = 1;
	while (rand_r(seed) > RAND_MAX / GAP_STEPS)
		steps++;
	return period_ns * steps / GAP_STEPS;
}

static void ticks_run(struct tracees *tracees, struct tracer_board *board, pid_t agent)
{
	uint64_t period_ns = tracees->writer.events->plan->period_ns;
	uint64_t due_ns = 0;
	unsigned seed = (unsigned)getpid();
	for (uint32_t order;
	     (order = __atomic_load_n(&board->order, __ATOMIC_ACQUIRE)) != ORDER_LEAVE &&
	     getppid() == agent;) {
		if (order == ORDER_SAMPLE && !tracees->sampling) {
			tracees_rebase(tracees);
			due_ns = 0;
		}
		tracees->sampling = order == ORDER_SAMPLE;
		uint64_t now_ns = clock_now_ns();
		if (now_ns >= due_ns) {
			struct rusage own;
			if (tracees->sampling)
				tracees_tick(tracees, due_ns ? due_ns : now_ns);
			__atomic_store_n(
				&board->late_percent,
				(uint32_t)(100 * tracees->late_looks / (tracees->looks + 1)),
				__ATOMIC_RELAXED);
			getrusage(RUSAGE_SELF, &own);
			__atomic_store_n(
				&board->cpu_ms,
				(uint32_t)((timeval_ns(own.ru_utime) + timeval_ns(own.ru_stime)) /
					   NS_PER_MS),
				__ATOMIC_RELAXED);
			due_ns = now_ns +
				 (tracees->sampling ? gap_draw(period_ns, &seed) : PAUSED_WAKE_NS);
		}
		stops_await(tracees, due_ns);
	}
}

// A transfer that is being completed may take any time, so the agent does not wait for that.
static void threads_leave(struct tracees *tracees, struct tracer_board *board)
{
	uint64_t linger_ns = clock_now_ns() + SETTLE_NS;
	tracees->sampling = false;
	events_close(tracees->writer.events);
	while (!tracees_settle(tracees)) {
		bool lingers = clock_now_ns() >= linger_ns;
		__atomic_store_n(&board->lingers, lingers, __ATOMIC_RELEASE);
		stops_await(tracees, lingers ? clock_now_ns() + LINGERING_WAKE_NS : linger_ns);
	}
}

// Its exit lets go of the threads that are left.
_Noreturn static void tracer_run(struct tracer *tracer, struct events *events,
				 const struct subject *subject, struct family *family, pid_t agent,
				 int report_fd)
{
	struct tracees tracees = { .writer.events = events,
				   .tallies = tracer->board->tallies,
				   .root = subject->pid,
				   .with_children = subject->with_children,
				   .awaits_exec = subject->kind == SUBJECT(LAUNCHED) };
	prctl(PR_SET_NAME, "sonde-tracer");
	signals_block_only(UINT64_MAX);
	prctl(PR_SET_PDEATHSIG, SIGCHLD); // which wakes it
	setpgid(0, 0); // Ctrl-Z reaches the program only through a tracer that still runs
	descriptors_drop(events, report_fd);
	(void)!chdir("/"); // it may outlive the agent, and must not keep a folder busy
	int reason = family_seize(&tracees, family);
	io_write_all(report_fd, &reason, sizeof(reason));
	close(report_fd);
	if (reason)
		_exit(0);
	punctuality_ask();
	ticks_run(&tracees, tracer->board, agent);
	threads_leave(&tracees, tracer->board);
	_exit(0);
}

static struct err *refusal(const struct subject *subject, int reason)
{
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/sys/kernel/yama/ptrace_scope", &text, 16);
	long scope = strtol(buf_text(&text), NULL, 10);
	bool launched = subject->kind == SUBJECT(LAUNCHED);
	uint64_t other = procfs_status_number(subject->pid, "TracerPid:");
	if (other)
		return err_new(
			ERR_FAILED,
			"process %u is already traced by process %u; end that debugger first",
			subject->pid, (uint32_t)other);
	if (reason == EIO || reason == ENOSYS)
		return err_new(ERR_FAILED, "the target's kernel lacks PTRACE_SEIZE; the ptrace "
					   "sampler needs Linux 3.4 or later");
	if (reason == EPERM && scope > launched)
		return err_new(
			ERR_FAILED,
			"the target refuses ptrace (kernel.yama.ptrace_scope is %ld); add -sudo, "
			"or run 'sudo sysctl kernel.perf_event_paranoid=2' there and use the "
			"default sampler",
			scope);
	if (launched)
		return err_new(ERR_FAILED,
			       "a security policy on the target refuses ptrace (%s); for a "
			       "container, add '--cap-add PERFMON' or '--cap-add SYS_PTRACE'",
			       strerror(reason));
	return subject_refusal(subject, reason);
}

static bool ring_add(struct ring_vec *rings, uint32_t cpu, size_t bytes)
{
	VEC_PUSH(rings, { .cpu = cpu });
	return ring_make(&VEC_LAST(rings), bytes);
}

struct err *tracer_start(struct tracer *tracer, struct events *events, const Pb__Plan *plan,
			 const struct subject *subject, struct family *family)
{
	int report[2];
	int reason = ECHILD;
	events->plan = plan;
	bool made = ring_add(&events->sidebands, 0, plan->sideband_bytes);
	CPUS_EACH(cpu, &subject->cpus)
		made = made && ring_add(&events->samplers, cpu, plan->ring_bytes);
	void *board = mmap(NULL, sizeof(*tracer->board), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	tracer->board = board == MAP_FAILED ? NULL : board;
	if (!made || !tracer->board || pipe2(report, O_CLOEXEC) != 0)
		return shortage_of_descriptors(errno, "make the ptrace sampler's rings");
	if (subject->kind == SUBJECT(ATTACHED))
		family_search(family, subject->pid);
	pid_t agent = getpid();
	pid_t pid = fork();
	if (!pid)
		tracer_run(tracer, events, subject, family, agent, report[1]);
	struct err *err = pid < 0 ? shortage_of_processes(errno) : NULL;
	tracer->pid = MAX(pid, 0);
	close(report[1]);
	if (!err && (read(report[0], &reason, sizeof(reason)) != sizeof(reason) || reason))
		err = refusal(subject, reason);
	close(report[0]);
	return err;
}

static void order_give(struct tracer *tracer, enum order order)
{
	__atomic_store_n(&tracer->board->order, order, __ATOMIC_RELEASE);
	kill(tracer->pid, SIGCHLD);
}

void tracer_set_sampling(struct tracer *tracer, bool on)
{
	if (tracer->pid)
		order_give(tracer, on ? ORDER_SAMPLE : ORDER_PAUSE);
}

void tracer_stop(struct tracer *tracer)
{
	if (!tracer->pid)
		return;
	tracer_own_bytes(tracer);
	order_give(tracer, ORDER_LEAVE);
	while (!tracer->lingering_pid && waitpid(tracer->pid, NULL, WNOHANG) == 0) {
		if (__atomic_load_n(&tracer->board->lingers, __ATOMIC_ACQUIRE))
			tracer->lingering_pid = tracer->pid;
		clock_sleep_ms(1);
	}
	tracer->pid = 0;
}

pid_t tracer_pid(const struct tracer *tracer)
{
	pid_t pid = tracer->pid ? tracer->pid : tracer->lingering_pid;
	siginfo_t info;
	return pid && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 ? pid : 0;
}

char *tracer_warning(const struct tracer *tracer, enum trace_tally tally)
{
	static const char *const fates[] = {
		[TRACE_RELEASED] = "with set-user-id, set-group-id or file capabilities ran with "
				   "those privileges, and so unsampled, with any children",
		[TRACE_UNPRIVILEGED] = "with set-user-id, set-group-id or file capabilities ran "
				       "without those privileges, since a second exec failed",
		[TRACE_CLOSED] = "ran unsampled while closed to debuggers",
	};
	if (!tracer->board)
		return NULL;
	uint32_t count = __atomic_load_n(tracer->board->tallies + tally, __ATOMIC_RELAXED);
	if (!count)
		return NULL;
	return str_format("under ptrace, %u %s %s; add -sudo, or for a container "
			  "'--cap-add SYS_PTRACE'",
			  count, count == 1 ? "process" : "processes", fates[tally]);
}

uint32_t tracer_late_percent(const struct tracer *tracer)
{
	return tracer->board ? __atomic_load_n(&tracer->board->late_percent, __ATOMIC_RELAXED) : 0;
}

uint64_t tracer_own_bytes(struct tracer *tracer)
{
	uint64_t bytes =
		tracer->pid ? procfs_status_number((uint32_t)tracer->pid, "RssAnon:") * KIB : 0;
	return tracer->own_bytes = MAX(tracer->own_bytes, bytes);
}

uint64_t tracer_cpu_ns(const struct tracer *tracer)
{
	return tracer->board ? __atomic_load_n(&tracer->board->cpu_ms, __ATOMIC_RELAXED) * NS_PER_MS
			     : 0;
}

void tracer_deinit(struct tracer *tracer)
{
	tracer_stop(tracer);
	if (tracer->board)
		munmap(tracer->board, sizeof(*tracer->board));
}
