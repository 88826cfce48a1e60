#include "target-agent/collection.h"

#include <signal.h>
#include <sys/wait.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/procfs.h"

#define OUTBOX_MEMORY_BYTES MIB
#define OUTBOX_SPOOL_BYTES (256 * MIB)
#define COUNT_INTERVAL_NS (500 * NS_PER_MS)
// After a stop: how long the program has to end by itself, and then to die.
#define KILL_AFTER_NS (500 * NS_PER_MS)
#define GIVE_UP_AFTER_NS (900 * NS_PER_MS)
#define STOPPING_STEP_MS 20
#define IDLE_STEP_MS 1000

void collection_init(struct collection *collection, struct link *link)
{
	*collection = (struct collection){ .deadline_ns = UINT64_MAX };
	getrlimit(RLIMIT_NOFILE, &collection->descriptor_limit);
	struct rlimit raised = { collection->descriptor_limit.rlim_max,
				 collection->descriptor_limit.rlim_max };
	if (setrlimit(RLIMIT_NOFILE, &raised) != 0)
		raised = collection->descriptor_limit;
	outbox_init(&collection->outbox, OUTBOX_MEMORY_BYTES, OUTBOX_SPOOL_BYTES);
	files_init(&collection->files, &collection->outbox,
		   (size_t)MIN(raised.rlim_cur / 2, FILES_MAX));
	relay_init(&collection->relay, link);
}

static void send_begin(struct collection *collection, const struct survey *survey)
{
	Pb__Begin begin = PB__BEGIN__INIT;
	Pb__Record record = PB__RECORD__INIT;
	begin.facts = survey->at;
	begin.n_facts = survey->len;
	begin.plan = &collection->sampler->plan;
	PB_SET(&begin, pid, (uint32_t)collection->program.pid);
	PB_SET(&begin, time_ns, clock_now_ns());
	record.body_case = PB__RECORD__BODY_BEGIN;
	record.begin = &begin;
	outbox_add(&collection->outbox, &record);
}

static struct err *launch(struct collection *collection, const Pb__Program *request)
{
	int stdio[3] = { -1, -1, -1 };
	struct err *err = NULL;
	if (request->n_stdio == ARRAY_LEN(stdio)) {
		for (size_t i = 0; i < ARRAY_LEN(stdio); i++)
			fcntl(stdio[i] = request->stdio[i], F_SETFD, FD_CLOEXEC);
	} else {
		err = relay_open(&collection->relay, stdio);
	}
	if (!err)
		err = program_fork(&collection->program, request,
				   request->uploaded ? collection->upload.path : NULL, stdio,
				   &collection->descriptor_limit);
	ARRAY_EACH(fd, stdio)
		fd_release(fd);
	return err;
}

struct err *collection_start(struct collection *collection, const Pb__Start *start,
			     const struct survey *survey)
{
	if (collection->state != COLLECTION_IDLE || collection->program.file || !start->program ||
	    !start->program->n_argv)
		return err_new(ERR_FAILED, "this agent cannot carry out the request; use the agent "
					   "that came with this sonde");
	if (collection->upload.failure)
		return MEM_TAKE(collection->upload.failure);
	if (start->has_spool_dir)
		collection->outbox.spool_dir = pb_to_text(start->spool_dir);
	TRY(launch(collection, start->program));
	TRY(sampler_create(start->plan, collection->program.pid, &collection->files,
			   &collection->sampler));
	send_begin(collection, survey);
	TRY(program_release(&collection->program));
	collection->state = COLLECTION_RUNNING;
	collection->counted_ns = clock_now_ns();
	if (start->duration_ns)
		collection->deadline_ns = collection->counted_ns + start->duration_ns;
	return NULL;
}

static void send_counters(struct collection *collection)
{
	Pb__Counters counters = PB__COUNTERS__INIT;
	Pb__Record record = PB__RECORD__INIT;
	struct rusage own;
	getrusage(RUSAGE_SELF, &own);
	collection->counted_ns = clock_now_ns();
	sampler_count(collection->sampler, &counters);
	PB_SET(&counters, time_ns,
	       collection->stopped_ns ? collection->stopped_ns : collection->counted_ns);
	PB_SET(&counters, agent_cpu_ns, timeval_ns(own.ru_utime) + timeval_ns(own.ru_stime));
	// Not ru_maxrss: that includes whatever this process was before exec.
	PB_SET(&counters, agent_peak_rss_bytes,
	       procfs_status_number((uint32_t)getpid(), "VmHWM:") * KIB);
	if (collection->stopped_ns)
		PB_SET(&counters, system_ns, collection->system_ns);
	record.body_case = PB__RECORD__BODY_COUNTERS;
	record.counters = &counters;
	outbox_add(&collection->outbox, &record);
}

static void sampling_end(struct collection *collection, Pb__StopReason reason)
{
	collection->reason = reason;
	collection->stopped_ns = clock_now_ns();
	sampler_stop(collection->sampler);
	program_census(&collection->program, &collection->system_ns);
}

static void collection_end(struct collection *collection)
{
	const struct program *program = &collection->program;
	Pb__End end = PB__END__INIT;
	Pb__Record record = PB__RECORD__INIT;
	uint64_t system_ns;
	end.reason = collection->reason;
	PB_SET(&end, left_running, (uint32_t)program_census(&collection->program, &system_ns));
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
	sampling_end(collection, reason);
	collection->state = COLLECTION_STOPPING;
	program_signal(&collection->program,
		       reason == PB__STOP_REASON__STOP_INTERRUPTED ? SIGINT : SIGTERM);
}

static int step_running(struct collection *collection)
{
	program_reap(&collection->program);
	uint64_t now_ns = clock_now_ns();
	if (collection->program.exited) {
		sampling_end(collection, PB__STOP_REASON__STOP_EXITED);
		collection_end(collection);
		return 0;
	}
	if (now_ns >= collection->deadline_ns) {
		collection_stop(collection, PB__STOP_REASON__STOP_DURATION);
		return 0;
	}
	if (now_ns - collection->counted_ns >= COUNT_INTERVAL_NS)
		send_counters(collection);
	uint64_t due_ns = MIN(collection->deadline_ns, collection->counted_ns + COUNT_INTERVAL_NS);
	return (int)((due_ns - now_ns) / NS_PER_MS) + 1;
}

static int step_stopping(struct collection *collection)
{
	uint64_t waited_ns = clock_now_ns() - collection->stopped_ns;
	if (program_reap(&collection->program) || waited_ns >= GIVE_UP_AFTER_NS) {
		collection_end(collection);
		return 0;
	}
	if (waited_ns >= KILL_AFTER_NS)
		program_signal(&collection->program, SIGKILL);
	return STOPPING_STEP_MS;
}

int collection_step(struct collection *collection)
{
	relay_step(&collection->relay);
	if (collection->state == COLLECTION_RUNNING)
		return step_running(collection);
	if (collection->state == COLLECTION_STOPPING)
		return step_stopping(collection);
	return IDLE_STEP_MS;
}

void collection_deinit(struct collection *collection)
{
	collection_stop(collection, PB__STOP_REASON__STOP_REQUESTED);
	while (collection->state == COLLECTION_STOPPING)
		clock_sleep_ms((unsigned)step_stopping(collection));
	if (collection->sampler)
		sampler_destroy(collection->sampler);
	program_deinit(&collection->program);
	upload_deinit(&collection->upload);
	relay_deinit(&collection->relay);
	files_deinit(&collection->files);
	outbox_deinit(&collection->outbox);
}
