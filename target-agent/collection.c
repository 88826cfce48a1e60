#include "target-agent/collection.h"

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/procfs.h"

#define OUTBOX_MEMORY_BYTES MIB
#define OUTBOX_SPOOL_BYTES (256 * MIB)
#define TEND_INTERVAL_NS (500 * NS_PER_MS)
#define SENSE_INTERVAL_NS (200 * NS_PER_MS)
#define ATTACHED_STEP_NS (100 * NS_PER_MS) // no signal tells of its end
// Closing many events takes long, so the last data goes first.
#define SAMPLER_KEPT_NS NS_PER_S

void collection_init(struct collection *collection)
{
	*collection =
		(struct collection){ .program = program_create(), .totals = PB__STATUS__INIT };
	getrlimit(RLIMIT_NOFILE, &collection->descriptor_limit);
	struct rlimit raised = { collection->descriptor_limit.rlim_max,
				 collection->descriptor_limit.rlim_max };
	if (setrlimit(RLIMIT_NOFILE, &raised) != 0)
		raised = collection->descriptor_limit;
	collection->descriptors = (size_t)MIN(raised.rlim_cur, INT32_MAX);
	outbox_init(&collection->outbox, OUTBOX_MEMORY_BYTES, OUTBOX_SPOOL_BYTES);
	files_init(&collection->files, &collection->outbox,
		   MIN(collection->descriptors / 2, FILES_MAX));
	jit_files_init(&collection->jit, &collection->files);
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

void collection_prepare(struct collection *collection, const Pb__Start *start)
{
	SCOPED_FREE char *given = pb_to_text(start->spool_dir);
	collection->spool_dir = realpath(given, NULL); // the working folder may be given up
	collection->outbox.backlog.spool_dir = collection->spool_dir;
	collection->files.holds.spool_dir = collection->spool_dir;
}

struct err *collection_launch(struct collection *collection, const Pb__Start *start,
			      const int stdio[3], struct signal_state signals)
{
	Pb__Program request = *start->program;
	const char *uploaded = request.uploaded ? collection->upload.path : NULL;
	if (!request.n_argv)
		return err_new(ERR_FAILED, "this agent cannot carry out the request; use the agent "
					   "that came with this sonde");
	if (collection->upload.failure)
		return MEM_TAKE(collection->upload.failure);
	if (start->plan->computing_tasks && !start->plan->monotonic_clock)
		outbox_warn(
			&collection->outbox,
			"this kernel cannot stamp samples with the clock of computing tasks, so "
			"the two may be shifted against each other; use Linux 4.1 or later");
	if (start->plan->computing_tasks)
		injection_offer(&collection->injection, &collection->library, &request, uploaded,
				&collection->outbox);
	file_holds_note_mounts(&collection->files.holds);
	getrusage(RUSAGE_CHILDREN, &collection->reaped_before);
	return launcher_fork(&collection->launcher,
			     &(struct launcher_setup){ &request, uploaded, stdio,
						       collection->descriptor_limit, signals });
}

struct err *collection_start(struct collection *collection, const Pb__Start *start,
			     const struct survey *survey)
{
	struct program *program = collection->program;
	TRY(subject_find(&collection->subject, start));
	if (start->program) {
		*program = (struct program){ .pid = collection->launcher.pid,
					     .keeper_fd = start->program->keeper_fd,
					     .kill_after_ns = start->kill_after_ns };
		collection->subject.pid = (uint32_t)program->pid;
	} else if (start->plan->computing_tasks) {
		injection_offer(&collection->injection, NULL, NULL, NULL, &collection->outbox);
	}
	TRY(sampler_create(&(struct sampler_setup){ start, &collection->subject, program,
						    &collection->files, &collection->jit,
						    &collection->injection,
						    collection->descriptors },
			   &collection->sampler));
	program->tracer_pid = tracer_pid(&collection->sampler->tracer);
	uint64_t now_ns = collection->started_ns = collection->tended_ns = collection->sensed_ns =
		clock_now_ns();
	send_begin(collection, start, survey);
	TRY(sampler_start(collection->sampler, start->paused));
	if (start->paused) {
		pause_set(collection, true);
		collection->pause_began_ns = now_ns;
	}
	if (start->program)
		TRY(launcher_release(&collection->launcher));
	collection->state = COLLECTION_RUNNING;
	collection->data_limit_bytes = start->data_limit_bytes && !start->ring_buffer_ns
					       ? start->data_limit_bytes
					       : UINT64_MAX;
	collection->deadline_ns = start->duration_ns ? now_ns + start->duration_ns : UINT64_MAX;
	program->deadline_ns = start->duration_ns ? collection->deadline_ns : 0;
	collection->resume_ns =
		start->resume_after_ns ? now_ns + start->resume_after_ns : UINT64_MAX;
	return NULL;
}

// It takes no permission, and no event.
static void program_usage_take(struct collection *collection, Pb__Counters *counters)
{
	struct rusage reaped;
	if (!collection->program->pid || collection->reason != STOP(EXITED) ||
	    counters->paused_ns || !collection->subject.with_children ||
	    !program_reap(collection->program))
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
	counters->agent_peak_rss_bytes += procfs_status_number((uint32_t)getpid(), "VmHWM:") * KIB;
}

static void totals_set(Pb__Status *status, const struct collection *collection,
		       const Pb__Counters *counters)
{
	pb__status__init(status);
	PB_SET(status, elapsed_ns, counters->time_ns - collection->started_ns);
	PB_SET(status, samples, counters->samples);
	PB_SET(status, lost, counters->ring_lost + counters->spool_lost);
}

static void send_counters(struct collection *collection)
{
	Pb__Counters counters = PB__COUNTERS__INIT;
	Pb__Record record = PB__RECORD__INIT;
	counters_take(collection, &counters);
	totals_set(&collection->totals, collection, &counters);
	record.body_case = PB__RECORD__BODY_COUNTERS;
	record.counters = &counters;
	if (collection->stopped_ns)
		outbox_force(&collection->outbox, &record);
	else if (collection->sampler->context.recent) // a ring buffer's stream must not grow
		recent_note_counters(collection->sampler->context.recent, &counters);
	else
		outbox_add(&collection->outbox, &record);
}

// A runtime may write its JIT map only as it exits, so those wait as long as a controller does.
static void send_end(struct collection *collection, bool is_last_for_now)
{
	Pb__End end = PB__END__INIT;
	Pb__Record record = PB__RECORD__INIT;
	end.reason = collection->reason;
	program_describe(collection->program, &end);
	collection->changes_told = collection->program->changes;
	collection->state = end.pending ? COLLECTION_WAITING : COLLECTION_ENDED;
	collection->ended_ns = clock_now_ns();
	if (!end.pending || is_last_for_now)
		jit_files_flush(&collection->jit);
	record.body_case = PB__RECORD__BODY_END;
	record.end = &end;
	outbox_add(&collection->outbox, &record);
	free(end.running_pids);
}

static void sampling_stop(struct collection *collection, Pb__StopReason reason)
{
	collection->state = COLLECTION_WAITING;
	collection->reason = reason;
	collection->stopped_ns = clock_now_ns();
	sampler_stop(collection->sampler);
	collection->program->tracer_pid = tracer_pid(&collection->sampler->tracer);
	resolver_drain(collection->sampler->sideband.resolver);
	files_end_sampling(&collection->files);
	send_counters(collection);
}

void collection_stop(struct collection *collection, Pb__StopReason reason)
{
	if (collection->state != COLLECTION_RUNNING)
		return;
	sampling_stop(collection, reason);
	program_step(collection->program);
	send_end(collection, false);
}

static void stop_command(struct collection *collection, const Pb__Command *command)
{
	Pb__StopReason reason = command->has_reason ? command->reason : STOP(REQUESTED);
	bool was_running = collection->state == COLLECTION_RUNNING;
	if (was_running)
		sampling_stop(collection, reason);
	program_command(collection->program, command);
	program_step(collection->program);
	bool has_changed = collection->changes_told != collection->program->changes;
	// The terminal's signal can end the program before the controller has told of it.
	if (has_changed && collection->reason == STOP(EXITED) && command->signal)
		collection->reason = reason;
	if (was_running || has_changed)
		send_end(collection, false);
}

static void command_carry_out(struct collection *collection, const Pb__Command *command)
{
	bool is_running = collection->state == COLLECTION_RUNNING;
	switch (command->verb) {
	case PB__COMMAND__VERB__STOP:
	case PB__COMMAND__VERB__CANCEL:
		stop_command(collection, command);
		break;
	case PB__COMMAND__VERB__LEAVE:
		if (collection->state == COLLECTION_WAITING)
			send_end(collection, true);
		break;
	case PB__COMMAND__VERB__PAUSE:
	case PB__COMMAND__VERB__RESUME:
		if (is_running)
			pause_set(collection, command->verb == PB__COMMAND__VERB__PAUSE);
		break;
	case PB__COMMAND__VERB__MARK:
		if (is_running)
			send_mark(collection, PB__MARK__KIND__USER, command->label);
		break;
	default:
		break;
	}
}

void collection_command(struct collection *collection, const Pb__Command *command,
			Pb__Status *answer)
{
	if (collection->state != COLLECTION_IDLE && command->id != collection->last_command)
		command_carry_out(collection, command);
	if (collection->state == COLLECTION_RUNNING) {
		Pb__Counters counters = PB__COUNTERS__INIT;
		counters_take(collection, &counters);
		totals_set(answer, collection, &counters);
		answer->state = collection->pause_began_ns ? PB__STATUS__STATE__PAUSED
							   : PB__STATUS__STATE__RUNNING;
	} else {
		*answer = collection->totals;
		answer->state = PB__STATUS__STATE__ENDED;
	}
	if (collection->state == COLLECTION_WAITING)
		PB_SET(answer, awaited_pid, (uint32_t)collection->program->pid);
	answer->command = collection->last_command = command->id;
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
		     : collection->program->pid && program_has_ended(collection->program))
		collection_stop(collection, STOP(EXITED));
	else if (now_ns >= collection->deadline_ns)
		collection_stop(collection, STOP(DURATION));
	else if (outbox_bytes(&collection->outbox) - collection->jit.sent_bytes >=
		 collection->data_limit_bytes)
		collection_stop(collection, STOP(DATA_LIMIT));
	if (collection->state != COLLECTION_RUNNING)
		return 0;
	if (now_ns >= collection->resume_ns)
		pause_set(collection, false);
	uint64_t due_ns = protected_time_step(&collection->sampler->protected_time);
	if (now_ns - collection->tended_ns >= TEND_INTERVAL_NS) {
		sampler_tend(collection->sampler);
		send_counters(collection);
		collection->tended_ns = now_ns;
	}
	due_ns = MIN(MIN(collection->deadline_ns, collection->resume_ns),
		     MIN(due_ns, collection->tended_ns + TEND_INTERVAL_NS));
	if (collection->sampler->plan.sensors)
		due_ns = MIN(due_ns, sense(collection, now_ns));
	return (int)(MIN(due_ns - now_ns, attached ? ATTACHED_STEP_NS : UINT64_MAX) / NS_PER_MS) +
	       1;
}

static int step_stopped(struct collection *collection)
{
	uint64_t now_ns = clock_now_ns();
	int wait_ms = program_step(collection->program);
	if (collection->state == COLLECTION_WAITING &&
	    collection->changes_told != collection->program->changes)
		send_end(collection, false);
	// Its rings are locked memory, and new processes would still inherit its events.
	if (collection->sampler && now_ns - collection->stopped_ns >= SAMPLER_KEPT_NS)
		sampler_destroy(MEM_TAKE(collection->sampler));
	return wait_ms;
}

int collection_step(struct collection *collection)
{
	if (collection->state == COLLECTION_IDLE)
		return INT32_MAX;
	int wait_ms = collection->state == COLLECTION_RUNNING ? step_running(collection)
							      : step_stopped(collection);
	int jit_ms =
		collection->state == COLLECTION_ENDED ? wait_ms : jit_files_step(&collection->jit);
	return MIN(wait_ms, jit_ms);
}

void collection_deinit(struct collection *collection)
{
	if (collection->sampler)
		sampler_destroy(collection->sampler);
	launcher_deinit(&collection->launcher);
	injection_deinit(&collection->injection);
	jit_files_deinit(&collection->jit);
	files_deinit(&collection->files);
	outbox_deinit(&collection->outbox);
	free(collection->subject.name);
	free(collection->spool_dir);
}
