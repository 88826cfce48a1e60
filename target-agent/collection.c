#include "target-agent/collection.h"

#include <signal.h>
#include <sys/wait.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/procfs.h"

#define OUTBOX_MEMORY_BYTES MIB
#define OUTBOX_SPOOL_BYTES (256 * MIB)
#define TEND_INTERVAL_NS (500 * NS_PER_MS)
#define SENSE_INTERVAL_NS (200 * NS_PER_MS)
// After a stop: how long the program has to end by itself, and then to die.
#define KILL_AFTER_NS (400 * NS_PER_MS)
#define GIVE_UP_AFTER_NS (800 * NS_PER_MS)
#define STOPPING_STEP_MS 20
#define ATTACHED_STEP_NS (100 * NS_PER_MS) // no signal tells of its end

#define STOP(reason) PB__STOP_REASON__STOP_##reason

void collection_init(struct collection *collection, struct link *link)
{
	*collection = (struct collection){ 0 };
	getrlimit(RLIMIT_NOFILE, &collection->descriptor_limit);
	struct rlimit raised = { collection->descriptor_limit.rlim_max,
				 collection->descriptor_limit.rlim_max };
	if (setrlimit(RLIMIT_NOFILE, &raised) != 0)
		raised = collection->descriptor_limit;
	collection->descriptors = (size_t)MIN(raised.rlim_cur, INT32_MAX);
	outbox_init(&collection->outbox, OUTBOX_MEMORY_BYTES, OUTBOX_SPOOL_BYTES);
	files_init(&collection->files, &collection->outbox,
		   MIN(collection->descriptors / 2, FILES_MAX));
	relay_init(&collection->relay, link);
}

static void send_begin(struct collection *collection, const Pb__Start *start,
		       const struct survey *survey)
{
	Pb__Begin begin = PB__BEGIN__INIT;
	Pb__Record record = PB__RECORD__INIT;
	begin.facts = survey->at;
	begin.n_facts = survey->len;
	begin.plan = &collection->sampler->plan;
	PB_SET(&begin, pid, collection->subject.pid);
	PB_SET(&begin, time_ns, collection->started_ns);
	PB_SET(&begin, subject, collection->subject.kind);
	PB_SET(&begin, reach, collection->sampler->coverage.reach);
	PB_SET(&begin, ring_buffer_ns, start->ring_buffer_ns);
	if (collection->subject.name)
		PB_SET(&begin, name, pb_text(collection->subject.name));
	record.body_case = PB__RECORD__BODY_BEGIN;
	record.begin = &begin;
	outbox_add(&collection->outbox, &record);
}

static void send_mark(struct collection *collection, Pb__Mark__Kind kind, ProtobufCBinaryData label)
{
	Pb__Mark mark = PB__MARK__INIT;
	Pb__Record record = PB__RECORD__INIT;
	mark.kind = kind;
	mark.time_ns = clock_now_ns();
	PB_SET(&mark, label, pb_bytes(label.data, MIN(label.len, MARK_LABEL_MAX_BYTES)));
	record.body_case = PB__RECORD__BODY_MARK;
	record.mark = &mark;
	if (collection->marks++ < MARKS_MAX)
		outbox_add(&collection->outbox, &record);
	else if (collection->marks == MARKS_MAX + 1)
		outbox_warn(&collection->outbox,
			    "only the first %d marks and pauses are listed; set fewer", MARKS_MAX);
}

static void pause_set(struct collection *collection, bool paused)
{
	collection->resume_ns = UINT64_MAX;
	if (paused == (collection->pause_began_ns != 0))
		return;
	sampler_set_paused(collection->sampler, paused);
	if (!paused)
		collection->paused_ns += clock_now_ns() - collection->pause_began_ns;
	collection->pause_began_ns = paused ? clock_now_ns() : 0;
	send_mark(collection, paused ? PB__MARK__KIND__PAUSE : PB__MARK__KIND__RESUME, pb_text(""));
}

static struct err *launch(struct collection *collection, const Pb__Start *start)
{
	int stdio[3] = { -1, -1, -1 };
	Pb__Program program = *start->program;
	const char *uploaded = program.uploaded ? collection->upload.path : NULL;
	struct err *err = NULL;
	if (start_shares_terminal(start)) {
		for (size_t i = 0; i < ARRAY_LEN(stdio); i++)
			fcntl(stdio[i] = start->stdio[i], F_SETFD, FD_CLOEXEC);
	} else {
		err = relay_open(&collection->relay, stdio);
	}
	if (start->plan->computing_tasks)
		injection_offer(&collection->injection, &collection->library, &program, uploaded,
				&collection->outbox);
	collection->relay.input_ended = start->detached;
	getrusage(RUSAGE_CHILDREN, &collection->reaped_before);
	if (!err)
		err = program_fork(&collection->program, &program, uploaded, stdio,
				   !start_shares_terminal(start), &collection->descriptor_limit);
	collection->subject.pid = (uint32_t)collection->program.pid;
	ARRAY_EACH(fd, stdio)
		fd_release(fd);
	return err;
}

struct err *collection_start(struct collection *collection, const Pb__Start *start,
			     const struct survey *survey)
{
	if (start->program && !start->program->n_argv)
		return err_new(ERR_FAILED, "this agent cannot carry out the request; use the agent "
					   "that came with this sonde");
	if (collection->upload.failure)
		return MEM_TAKE(collection->upload.failure);
	collection->spool_dir = pb_to_text(start->spool_dir);
	collection->outbox.backlog.spool_dir = collection->spool_dir;
	collection->relay.output.spool_dir = collection->spool_dir;
	if (start->plan->computing_tasks && !start->plan->monotonic_clock && start->program)
		outbox_warn(
			&collection->outbox,
			"this kernel cannot stamp samples with the clock of computing tasks, so "
			"the two may be shifted against each other; use Linux 4.1 or later");
	TRY(subject_find(&collection->subject, start));
	if (start->program)
		TRY(launch(collection, start));
	else if (start->plan->computing_tasks)
		injection_offer(&collection->injection, NULL, NULL, NULL, &collection->outbox);
	TRY(sampler_create(&(struct sampler_setup){ start, &collection->subject,
						    &collection->program, &collection->files,
						    &collection->injection,
						    collection->descriptors },
			   &collection->sampler));
	uint64_t now_ns = collection->started_ns = collection->tended_ns = collection->sensed_ns =
		clock_now_ns();
	send_begin(collection, start, survey);
	TRY(sampler_start(collection->sampler, start->paused));
	if (start->paused) {
		pause_set(collection, true);
		collection->pause_began_ns = now_ns;
	}
	if (start->program)
		TRY(program_release(&collection->program));
	collection->state = COLLECTION_RUNNING;
	collection->data_limit_bytes = start->data_limit_bytes && !start->ring_buffer_ns
					       ? start->data_limit_bytes
					       : UINT64_MAX;
	collection->deadline_ns = start->duration_ns ? now_ns + start->duration_ns : UINT64_MAX;
	collection->resume_ns =
		start->resume_after_ns ? now_ns + start->resume_after_ns : UINT64_MAX;
	return NULL;
}

// It takes no permission, and no event.
static void program_usage_take(struct collection *collection, Pb__Counters *counters)
{
	struct rusage reaped;
	if (!collection->program.exited || collection->reason != STOP(EXITED) ||
	    counters->paused_ns || !collection->subject.with_children ||
	    !program_reap(&collection->program))
		return;
	getrusage(RUSAGE_CHILDREN, &reaped);
	const struct rusage *before = &collection->reaped_before;
	PB_SET(counters, major_faults, (uint64_t)(reaped.ru_majflt - before->ru_majflt));
	PB_SET(counters, faults,
	       counters->major_faults + (uint64_t)(reaped.ru_minflt - before->ru_minflt));
	PB_SET(counters, switches,
	       (uint64_t)(reaped.ru_nvcsw - before->ru_nvcsw + reaped.ru_nivcsw -
			  before->ru_nivcsw));
}

static void counters_take(struct collection *collection, Pb__Counters *counters)
{
	struct rusage own;
	uint64_t now_ns = collection->stopped_ns ? collection->stopped_ns : clock_now_ns();
	getrusage(RUSAGE_SELF, &own);
	sampler_count(collection->sampler, counters);
	PB_SET(counters, time_ns, now_ns);
	PB_SET(counters, paused_ns,
	       collection->paused_ns +
		       (collection->pause_began_ns ? now_ns - collection->pause_began_ns : 0));
	if (collection->stopped_ns)
		program_usage_take(collection, counters);
	counters->agent_cpu_ns += timeval_ns(own.ru_utime) + timeval_ns(own.ru_stime);
	// Not ru_maxrss: that includes whatever this process was before exec.
	PB_SET(counters, agent_peak_rss_bytes,
	       procfs_status_number((uint32_t)getpid(), "VmHWM:") * KIB);
}

static void send_counters(struct collection *collection)
{
	Pb__Counters counters = PB__COUNTERS__INIT;
	Pb__Record record = PB__RECORD__INIT;
	counters_take(collection, &counters);
	record.body_case = PB__RECORD__BODY_COUNTERS;
	record.counters = &counters;
	if (collection->stopped_ns)
		outbox_force(&collection->outbox, &record);
	else if (!collection->sampler->context.recent) // a ring buffer's stream must not grow
		outbox_add(&collection->outbox, &record);
}

static void collection_end(struct collection *collection)
{
	const struct program *program = &collection->program;
	Pb__End end = PB__END__INIT;
	Pb__Record record = PB__RECORD__INIT;
	uint64_t system_ns;
	end.reason = collection->reason;
	if (program->pid && end.reason != STOP(DETACHED))
		PB_SET(&end, left_running,
		       (uint32_t)program_census(&collection->program, &system_ns));
	if (program->exited && WIFSIGNALED(program->status))
		PB_SET(&end, exit_signal, (uint32_t)WTERMSIG(program->status));
	else if (program->exited)
		PB_SET(&end, exit_code, (uint32_t)WEXITSTATUS(program->status));
	jit_files_announce(&collection->sampler->jit);
	send_counters(collection);
	record.body_case = PB__RECORD__BODY_END;
	record.end = &end;
	outbox_add(&collection->outbox, &record);
	relay_finish(&collection->relay);
	collection->state = COLLECTION_ENDED;
}

void collection_stop(struct collection *collection, Pb__StopReason reason)
{
	if (collection->state != COLLECTION_RUNNING)
		return;
	collection->reason = reason;
	collection->stopped_ns = clock_now_ns();
	sampler_stop(collection->sampler);
	if (!collection->program.pid || reason == STOP(EXITED) || reason == STOP(DETACHED) ||
	    program_is_spared(&collection->program, reason)) {
		collection_end(collection);
		return;
	}
	collection->state = COLLECTION_STOPPING;
	program_signal(&collection->program, reason == STOP(INTERRUPTED) ? SIGINT : SIGTERM);
}

void collection_command(struct collection *collection, const Pb__Command *command,
			Pb__Status *answer)
{
	Pb__Command__Verb verb = command->verb;
	if (collection->state == COLLECTION_RUNNING && command->id != collection->last_command) {
		if (verb == PB__COMMAND__VERB__STOP || verb == PB__COMMAND__VERB__CANCEL)
			collection_stop(collection,
					command->has_reason ? command->reason : STOP(REQUESTED));
		else if (verb == PB__COMMAND__VERB__PAUSE || verb == PB__COMMAND__VERB__RESUME)
			pause_set(collection, verb == PB__COMMAND__VERB__PAUSE);
		else if (verb == PB__COMMAND__VERB__MARK)
			send_mark(collection, PB__MARK__KIND__USER, command->label);
	}
	Pb__Counters counters = PB__COUNTERS__INIT;
	if (collection->state != COLLECTION_IDLE)
		counters_take(collection, &counters);
	answer->command = collection->last_command = command->id;
	answer->state = collection->state != COLLECTION_RUNNING ? PB__STATUS__STATE__ENDED
			: collection->pause_began_ns		? PB__STATUS__STATE__PAUSED
								: PB__STATUS__STATE__RUNNING;
	PB_SET(answer, elapsed_ns, counters.time_ns - collection->started_ns);
	PB_SET(answer, samples, counters.samples);
	PB_SET(answer, lost, counters.ring_lost + counters.spool_lost);
}

// Gives the time of the next reading.
static uint64_t sense(struct collection *collection, uint64_t now_ns)
{
	if (now_ns - collection->sensed_ns >= SENSE_INTERVAL_NS) {
		sampler_sense(collection->sampler);
		collection->sensed_ns = now_ns;
	}
	return collection->sensed_ns + SENSE_INTERVAL_NS;
}

static int step_running(struct collection *collection)
{
	uint64_t now_ns = clock_now_ns();
	bool attached = collection->subject.kind == SUBJECT(ATTACHED);
	if (attached ? subject_is_gone(&collection->subject)
		     : collection->program.pid && program_has_ended(&collection->program))
		collection_stop(collection, STOP(EXITED));
	else if (now_ns >= collection->deadline_ns)
		collection_stop(collection, STOP(DURATION));
	else if (outbox_bytes(&collection->outbox) >= collection->data_limit_bytes)
		collection_stop(collection, STOP(DATA_LIMIT));
	if (collection->state != COLLECTION_RUNNING)
		return 0;
	if (now_ns >= collection->resume_ns)
		pause_set(collection, false);
	if (now_ns - collection->tended_ns >= TEND_INTERVAL_NS) {
		sampler_tend(collection->sampler);
		send_counters(collection);
		collection->tended_ns = now_ns;
	}
	uint64_t due_ns = MIN(MIN(collection->deadline_ns, collection->resume_ns),
			      collection->tended_ns + TEND_INTERVAL_NS);
	if (collection->sampler->plan.sensors)
		due_ns = MIN(due_ns, sense(collection, now_ns));
	return (int)(MIN(due_ns - now_ns, attached ? ATTACHED_STEP_NS : UINT64_MAX) / NS_PER_MS) +
	       1;
}

static int step_stopping(struct collection *collection)
{
	uint64_t waited_ns = clock_now_ns() - collection->stopped_ns;
	if (!program_reap(&collection->program) && waited_ns >= KILL_AFTER_NS)
		program_signal(&collection->program, SIGKILL);
	if (!program_reap(&collection->program) && waited_ns < GIVE_UP_AFTER_NS)
		return STOPPING_STEP_MS;
	collection_end(collection);
	return 0;
}

int collection_step(struct collection *collection)
{
	relay_step(&collection->relay);
	if (collection->state == COLLECTION_RUNNING)
		return step_running(collection);
	return collection->state == COLLECTION_STOPPING ? step_stopping(collection) : INT32_MAX;
}

void collection_deinit(struct collection *collection)
{
	collection_stop(collection, STOP(AGENT_SIGNAL));
	while (collection->state == COLLECTION_STOPPING)
		clock_sleep_ms((unsigned)step_stopping(collection));
	if (collection->sampler)
		sampler_destroy(collection->sampler);
	program_deinit(&collection->program);
	upload_deinit(&collection->upload);
	upload_deinit(&collection->library);
	injection_deinit(&collection->injection);
	files_deinit(&collection->files);
	outbox_deinit(&collection->outbox);
	free(collection->subject.name);
	free(collection->spool_dir);
}
