#include "target-agent/subject.h"

#include "proto/launchers.h"
#include "proto/message.h"
#include "sonde/map.h"
#include "target-agent/procfs.h"
#include "target-agent/shortage.h"

#define LISTED_MAX 8

// By the kernel's name for it, its first argument or its file; the last two with or without a path.
static bool is_named(uint32_t pid, const char *name)
{
	SCOPED_FREE char *comm = procfs_name(pid);
	SCOPED_FREE char *file = procfs_executable(pid);
	SCOPED_BUF struct buf arguments = { 0 };
	procfs_read(pid, "cmdline", &arguments);
	const char *first = buf_text(&arguments);
	return str_eq(name, comm) || str_eq(name, first) || str_eq(name, path_base(first)) ||
	       str_eq(name, file) || str_eq(name, path_base(file));
}

static bool is_ours(uint32_t pid)
{
	return !geteuid() || procfs_status_number(pid, "Uid:") == geteuid();
}

// This user's own processes come first. A server's workers go with the server that forked them.
static void matches_list(const char *name, bool with_children, struct u32_vec *found)
{
	SCOPED(map_deinit) struct map matches = { 0 };
	struct u32_vec all = { 0 };
	struct process_stat stat;
	bool any_ours = false;
	procfs_processes(&all);
	VEC_EACH(pid, &all) {
		if (*pid == (uint32_t)getpid() || *pid == (uint32_t)getppid() ||
		    !is_named(*pid, name) || !procfs_stat(*pid, &stat) || !process_is_alive(&stat))
			continue;
		map_claim(&matches, *pid, 0)->value = stat.parent + 1;
		any_ours |= is_ours(*pid);
	}
	VEC_EACH(pid, &all) {
		uint64_t parent = map_get(&matches, *pid, 0);
		if (!parent || (any_ours && !is_ours(*pid)))
			continue;
		if (!with_children || !map_get(&matches, parent - 1, 0) ||
		    (any_ours && !is_ours((uint32_t)parent - 1)))
			VEC_PUSH(found, *pid);
	}
	VEC_FREE(&all);
}

static bool rank_of(uint32_t pid, uint32_t *number)
{
	SCOPED_BUF struct buf text = { 0 };
	struct str_vec settings = { 0 }; // borrowed from the text
	struct rank rank;
	procfs_read(pid, "environ", &text);
	for (char *at = buf_text(&text); at < (char *)text.at + text.len; at += strlen(at) + 1)
		VEC_PUSH(&settings, at);
	bool found = rank_find(str_vec_argv(&settings), NULL, &rank);
	*number = rank.number;
	VEC_FREE(&settings);
	return found;
}

static struct err *find_by_name(struct subject *subject, const char *name, const Pb__Start *request)
{
	SCOPED_BUF struct buf list = { 0 };
	struct u32_vec found = { 0 };
	size_t count = 0;
	bool any_ranked = false;
	matches_list(name, subject->with_children, &found);
	size_t named = found.len;
	for (size_t i = 0; i < named; i++) {
		uint32_t rank;
		bool ranked = rank_of(found.at[i], &rank);
		any_ranked |= ranked;
		if (i < LISTED_MAX)
			buf_format(&list, "%s%u", i ? ", " : "", found.at[i]);
		if (i < LISTED_MAX && ranked)
			buf_format(&list, " is rank %u", rank);
		if (!request->has_rank || (ranked && rank == request->rank)) {
			subject->pid = found.at[i];
			count++;
		}
	}
	buf_put_text(&list, named > LISTED_MAX ? ", ..." : "");
	VEC_FREE(&found);
	if (named && !count)
		return err_new(ERR_FAILED,
			       "no process named '%s' here is rank %u (%s); choose one "
			       "of those, or the node that the rank runs on",
			       name, request->rank, buf_text(&list));
	if (!count)
		return err_new(ERR_FAILED,
			       "no process is named '%s'; check the name with 'ps', or use "
			       "-target-pid",
			       name);
	if (count > 1)
		return err_new(ERR_FAILED,
			       "%zu processes are named '%s' (%s); choose one with -target-pid%s",
			       named, name, buf_text(&list),
			       any_ranked && !request->has_rank ? " or -ranks" : "");
	return NULL;
}

static struct err *process_find(struct subject *subject, const Pb__Start *request)
{
	struct process_stat stat;
	SCOPED_FREE char *name = pb_to_text(request->process_name);
	if (request->has_pid) // it may be a thread's
		subject->pid = (uint32_t)procfs_status_number(request->pid, "Tgid:");
	else
		TRY(find_by_name(subject, name, request));
	if (!subject->pid || !procfs_stat(subject->pid, &stat))
		return err_new(
			ERR_FAILED,
			"there is no process %u that this user can see; check the number with "
			"'ps'",
			request->has_pid ? request->pid : subject->pid);
	if (!process_is_alive(&stat))
		return subject_refusal(subject, ESRCH);
	subject->start_ticks = stat.start_ticks;
	subject->name = procfs_whole_name(subject->pid);
	return NULL;
}

static struct err *cpus_choose(struct subject *subject, const Pb__Start *request)
{
	struct cpu_mask present = subject->cpus;
	subject->name = pb_to_text(request->cpus);
	subject->cpus = cpus_parse(subject->name);
	CPUS_EACH(cpu, &subject->cpus)
		if (!cpus_has(&present, cpu))
			return err_new(ERR_FAILED,
				       "there is no CPU %u among the %zu here; check -cpu-mask",
				       cpu, cpus_count(&present));
	return NULL;
}

struct err *subject_find(struct subject *subject, const Pb__Start *request)
{
	bool attaches = request->has_pid || request->has_process_name;
	*subject = (struct subject){
		.kind = request->program ? SUBJECT(LAUNCHED)
			: attaches	 ? SUBJECT(ATTACHED)
					 : SUBJECT(SYSTEM),
		.with_children = !request->no_children,
		.cpus = cpus_present(),
		.confined = request->own_cpus,
	};
	if (request->own_cpus) {
		subject->cpus = (struct cpu_mask){ 0 };
		cpus_add_allowed(&subject->cpus, 0);
	}
	if (subject->kind == SUBJECT(ATTACHED))
		return process_find(subject, request);
	return request->has_cpus ? cpus_choose(subject, request) : NULL;
}

bool subject_is_gone(const struct subject *subject)
{
	// The main thread's own line is cheap to read, however many threads there are.
	struct process_stat stat;
	errno = 0;
	if (!procfs_thread_stat(subject->pid, subject->pid, &stat))
		return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
	return stat.start_ticks != subject->start_ticks || !process_is_alive(&stat);
}

struct err *subject_refusal(const struct subject *subject, int reason)
{
	uint32_t pid = subject->pid;
	if (reason == ESRCH)
		return err_new(
			ERR_FAILED,
			"process %u has already exited; attach to one that runs, or let sonde "
			"launch the program",
			pid);
	if (reason != EACCES && reason != EPERM)
		return shortage_of_events(reason, "sample the process");
	if (!is_ours(pid))
		return err_new(
			ERR_FAILED,
			"not permitted to sample process %u: it belongs to user %u, and this "
			"is user %u; log in as its owner, or add -sudo",
			pid, (unsigned)procfs_status_number(pid, "Uid:"), (unsigned)geteuid());
	return err_new(
		ERR_FAILED,
		"not permitted to sample process %u: it has privileges that this user lacks, "
		"or has made itself undumpable; %s",
		pid, shortage_privilege_remedy());
}
