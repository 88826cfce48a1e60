#include "target-agent/program.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "proto/keeping.h"
#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/limits.h"
#include "sonde/map.h"
#include "sonde/signal_state.h"
#include "target-agent/procfs.h"

// The end of a process brings a SIGCHLD only if it was our child.
#define SEARCH_INTERVAL_NS NS_PER_S
#define PASSES_MAX 16
#define NO_GROUP INT32_MIN
#define STATUS_UNKNOWN (-1)

struct program *program_create(void)
{
	void *shared = mmap(NULL, sizeof(struct program), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return mem_check(shared == MAP_FAILED ? NULL : shared);
}

void program_destroy(struct program *program)
{
	munmap(program, sizeof(*program));
}

bool program_has_ended(const struct program *program)
{
	siginfo_t info = { 0 };
	while (!program->exited && waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       info.si_pid && info.si_pid != program->pid) {
		waitpid(info.si_pid, NULL, 0); // an orphan that became ours
		info.si_pid = 0;
	}
	return program->exited || info.si_pid == program->pid;
}

// It comes before the reaping, so that the status cannot die with the agent.
static void end_note(struct program *program, const siginfo_t *info)
{
	program->group = getpgid(program->pid);
	program->status = info->si_code == CLD_EXITED ? info->si_status << 8 : info->si_status;
	program->group_lives = program->asked_signal;
	program->exited = true;
	program->changes++;
	struct tidings tidings = { program->pid, true, program->status, program->asked_signal };
	if (program->keeper_fd)
		keeping_send(program->keeper_fd, &tidings, sizeof(tidings));
}

bool program_reap(struct program *program)
{
	for (;;) {
		siginfo_t info = { 0 };
		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
			return true;
		if (!info.si_pid)
			return false;
		if (info.si_pid == program->pid && !program->exited)
			end_note(program, &info);
		if (info.si_pid == program->tracer_pid)
			program->tracer_pid = 0;
		waitpid(info.si_pid, NULL, 0);
		program->search_ns = 0;
	}
}

// Parents come before their children. Without /proc, only the program itself is found.
static void processes_list(struct program *program, struct u32_vec *pids)
{
	if (!program_reap(program))
		procfs_descendants((uint32_t)getpid(), (uint32_t)program->tracer_pid, pids);
	if (!pids->len && !program->exited)
		VEC_PUSH(pids, (uint32_t)program->pid);
}

static void group_list(struct program *program, struct u32_vec *pids)
{
	size_t kept = 0;
	processes_list(program, pids);
	for (size_t i = 0; i < pids->len; i++)
		if (getpgid((pid_t)pids->at[i]) == program->group)
			pids->at[kept++] = pids->at[i];
	pids->len = kept;
}

// A child gets the signal if its parent had not had it at the fork, which the order of pids tells.
// One that was forked later may be the parent's way of cleaning up.
static void members_signal(struct program *program, int signal)
{
	SCOPED(map_deinit) struct map signalled = { 0 }; // the newest pid at the time
	uint32_t first_pid = procfs_newest_pid();
	for (size_t pass = 0, before = SIZE_MAX; pass < PASSES_MAX && signalled.len != before;
	     pass++) {
		struct u32_vec pids = { 0 };
		before = signalled.len;
		group_list(program, &pids);
		VEC_EACH(pid, &pids) {
			struct process_stat stat;
			if (pass && (map_get(&signalled, *pid, 0) || *pid <= first_pid ||
				     !procfs_stat(*pid, &stat) ||
				     *pid >= map_get(&signalled, stat.parent, 0)))
				continue;
			uint64_t next_pid = (uint64_t)procfs_newest_pid() + 1;
			kill((pid_t)*pid, signal);
			map_claim(&signalled, *pid, 0)->value = next_pid;
			map_claim(&signalled, (uint64_t)getpid(), 0)->value = next_pid; // orphans
		}
		VEC_FREE(&pids);
	}
}

// A group that the program does not lead also holds the controller, and whatever started that.
static void group_signal(struct program *program, int signal)
{
	if (program->group == program->pid)
		kill(-program->group, signal);
	else
		members_signal(program, signal);
}

// A shell's background jobs ignore SIGINT, and nobody would wait for them.
static bool group_is_ending(struct program *program)
{
	struct u32_vec pids = { 0 };
	bool found = false;
	group_list(program, &pids);
	VEC_EACH(pid, &pids)
		found = found || program->kill_ns ||
			!(procfs_status_mask(*pid, "SigIgn:") & SIGNAL_BIT(program->asked_signal));
	VEC_FREE(&pids);
	return found;
}

// `signalled_group` is one that has had the signal already, or NO_GROUP.
static void ask_to_end(struct program *program, Pb__StopReason reason, int signal,
		       pid_t signalled_group)
{
	uint64_t now_ns = clock_now_ns();
	if (!program->exited)
		program->group = getpgid(program->pid);
	bool has_had_it = program->group == signalled_group;
	if (!has_had_it && !program_is_alive(program))
		return;
	program->deadline_ns = 0;
	uint64_t kill_ns = now_ns + program->kill_after_ns;
	if (program->kill_after_ns && (!program->kill_ns || kill_ns < program->kill_ns)) {
		program->kill_ns = kill_ns;
		program->changes++;
	}
	// To many servers, a second SIGTERM means "do not save".
	if (signal == SIGTERM && program->asked_signal == SIGTERM &&
	    now_ns - program->asked_ns < PROGRAM_PATIENCE_S * NS_PER_S)
		return;
	program->asked_signal = signal;
	program->asked_for = reason;
	program->asked_by_others = has_had_it;
	program->asked_ns = now_ns;
	program->group_lives = program->exited;
	program->search_ns = 0;
	program->changes++;
	if (has_had_it)
		return;
	group_signal(program, signal);
	struct process_stat stat;
	if (!program->exited && procfs_stat((uint32_t)program->pid, &stat) && stat.state == 'T')
		group_signal(program, SIGCONT); // as a shell's kill does for a suspended job
}

void program_command(struct program *program, const Pb__Command *command)
{
	if (!program->pid || program->released)
		return;
	program_reap(program);
	if (command->kill_after_ns)
		program->kill_after_ns = command->kill_after_ns;
	if (command->signal == SIGINT || command->signal == SIGTERM)
		ask_to_end(program, command->reason, (int)command->signal,
			   command->has_signalled_group ? command->signalled_group : NO_GROUP);
	if (command->reason == STOP(DETACHED)) {
		program->deadline_ns = 0;
		program->released = true;
		program->changes++;
	}
}

static bool is_due(uint64_t due_ns, uint64_t now_ns, uint64_t *next_ns)
{
	if (due_ns > now_ns)
		*next_ns = MIN(*next_ns, due_ns);
	return due_ns && due_ns <= now_ns;
}

int program_step(struct program *program)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t next_ns = now_ns + SEARCH_INTERVAL_NS;
	// Before Linux 3.4, the program of a killed agent goes to init, and its status with it.
	if (program_reap(program) && program->pid && !program->exited && kill(program->pid, 0)) {
		program->status = STATUS_UNKNOWN;
		program->exited = true;
		program->changes++;
	}
	if (program_is_alive(program) && is_due(program->deadline_ns, now_ns, &next_ns))
		ask_to_end(program, STOP(DURATION), SIGTERM, NO_GROUP);
	if (program->group_lives && now_ns >= program->search_ns) {
		program->group_lives = group_is_ending(program);
		program->search_ns = now_ns + SEARCH_INTERVAL_NS;
		program->changes += !program->group_lives;
	}
	if (program_is_alive(program) && is_due(program->kill_ns, now_ns, &next_ns)) {
		program->kill_ns = now_ns + SEARCH_INTERVAL_NS; // for a child that was being forked
		program->changes += !program->killed;
		program->killed = true;
		group_signal(program, SIGKILL);
	}
	return (int)((next_ns - now_ns) / NS_PER_MS) + 1;
}

void program_describe(struct program *program, Pb__End *end)
{
	struct u32_vec pids = { 0 };
	if (!program->pid)
		return;
	processes_list(program, &pids);
	PB_SET(end, left_running, (uint32_t)pids.len);
	end->running_pids = pids.at;
	end->n_running_pids = MIN(pids.len, RUNNING_PIDS_MAX);
	PB_SET(end, pending, program_is_awaited(program));
	PB_SET(end, asked_signal, (uint32_t)program->asked_signal);
	if (program->asked_signal) {
		PB_SET(end, asked_for, program->asked_for);
		PB_SET(end, asked_by_others, program->asked_by_others);
		PB_SET(end, kill_due, program->kill_ns && !program->killed);
		PB_SET(end, killed, program->killed);
	}
	if (!program->exited || program->status == STATUS_UNKNOWN)
		return;
	if (WIFSIGNALED(program->status))
		PB_SET(end, exit_signal, (uint32_t)WTERMSIG(program->status));
	else
		PB_SET(end, exit_code, (uint32_t)WEXITSTATUS(program->status));
}
