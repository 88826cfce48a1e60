#include "target-agent/inlet_worker.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/rendezvous.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/inlet.h"
#include "target-agent/lane.h"
#include "target-agent/perf_clock.h"
#include "target-agent/scratch.h"

#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)
#define BUSY_WAKE_MS 2
#define OPEN_WAKE_MS 10
#define IDLE_WAKE_MS 100
#define BUSY_BYTES (INLET_RING_BYTES / 32)
#define INLETS_MAX 1024
#define NAMES_MAX_BYTES (64 * MIB)

struct inlet_worker {
	pthread_t thread;
	struct lane lane;
	struct injection *injection;
	pthread_mutex_t lock; // of `state`, and of changes to the list of inlets
	enum inlet_state state;
	VEC(struct inlet) inlets;
	uint64_t lost_by_closed, name_bytes;
	struct str_vec warnings;
	struct buf scratch;
};

static void warn_once(struct inlet_worker *worker, const char *text)
{
	if (str_vec_has(&worker->warnings, text))
		return;
	str_vec_add(&worker->warnings, text);
	outbox_warn(worker->lane.context->outbox, "%s", text);
}

static void state_set(struct inlet_worker *worker, enum inlet_state state)
{
	pthread_mutex_lock(&worker->lock);
	worker->state = state;
	for (size_t i = 0; i < worker->inlets.len; i++)
		__atomic_store_n(&worker->inlets.at[i].memory->state, state, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&worker->lock);
}

void inlet_worker_set_paused(struct inlet_worker *worker, bool paused)
{
	state_set(worker, paused ? INLET_PAUSED : INLET_OPEN);
}

// perf_event_open's numbers for the frame pointer and the other register.
#ifdef __x86_64__
static const unsigned fp_register = 6, other_register = 1;
#else
static const unsigned fp_register = 29, other_register = 30;
#endif

static void task_encode(struct lane *lane, const struct inlet *inlet,
			const struct inlet_record *record)
{
	const Pb__Plan *plan = lane->context->plan;
	const struct inlet_stack *stack = &record->stack;
	uint64_t regs[REGS_MAX];
	struct perf_sample sample = { .raw.time_ns = record->head.time_ns - perf_clock_shift_ns(),
				      .pid = record->head.pid,
				      .tid = record->head.tid,
				      .word_bytes = sizeof(long),
				      .stack_wanted = INLET_STACK_MAX_BYTES };
	if (record->stack_bytes && plan->stack_bytes) {
		size_t len = 0;
		for (uint64_t mask = plan->register_mask; mask; mask &= mask - 1) {
			unsigned number = (unsigned)__builtin_ctzll(mask);
			regs[len++] = number == plan->pc_register   ? stack->pc
				      : number == plan->sp_register ? stack->sp
				      : number == fp_register	    ? stack->fp
				      : number == other_register    ? stack->other
								    : 0;
		}
		sample.raw.regs = regs;
		sample.raw.stack = record->stack_bytes;
		sample.raw.stack_bytes = stack->bytes;
	}
	lane_take_task(lane, &sample,
		       &(struct extra){ record->head.type == INLET_LAUNCH ? EXTRA_TASK_LAUNCH
									  : EXTRA_TASK_END,
					.source = inlet->source, .label = record->report },
		       stack->top);
}

static void name_send(struct inlet_worker *worker, const struct inlet *inlet,
		      const struct inlet_record *from)
{
	Pb__TaskName name = PB__TASK_NAME__INIT;
	Pb__Record record = PB__RECORD__INIT;
	name.source = inlet->source;
	name.id = from->name.id;
	name.text = pb_bytes(from->text.at, from->text.left);
	if (from->name.api) {
		PB_SET(&name, api, from->name.api);
		PB_SET(&name, is_gpu, from->name.is_gpu != 0);
		PB_SET(&name, place, from->name.place);
	}
	record.body_case = PB__RECORD__BODY_TASK_NAME;
	record.task_name = &name;
	worker->name_bytes += from->head.bytes;
	if (worker->name_bytes <= NAMES_MAX_BYTES)
		outbox_add(worker->lane.context->outbox, &record);
}

static void inlets_drain(struct inlet_worker *worker, uint64_t until_ns)
{
	struct inlet_record record;
	for (size_t i = 0; i < worker->inlets.len; i++) {
		struct inlet *inlet = &worker->inlets.at[i];
		while (inlet_take(inlet, until_ns, &worker->scratch, &record)) {
			uint16_t type = record.head.type;
			if (type == INLET_LAUNCH || type == INLET_END)
				task_encode(&worker->lane, inlet, &record);
			else if (type == INLET_NAME)
				name_send(worker, inlet, &record);
		}
	}
}

// Gives the most that any inlet held.
static uint64_t drain(struct inlet_worker *worker, bool settles)
{
	struct lane *lane = &worker->lane;
	uint64_t most = 0;
	uint64_t began_ns = clock_now_ns();
	for (size_t i = 0; i < worker->inlets.len; i++) {
		struct inlet *inlet = &worker->inlets.at[i];
		inlet_refresh(inlet);
		most = MAX(most, inlet->is_damaged ? 0 : inlet->head - inlet->tail);
	}
	uint64_t settled_ns = lane_round_begin(lane, began_ns);
	for (size_t i = 0; i < lane->pending.len; i++) {
		const struct task_event *event = &lane->pending.at[i];
		if (event->resolution)
			injection_see_file(worker->injection, event->tid,
					   resolution_mapping(event->resolution));
		inlets_drain(worker, event->time_ns + perf_clock_shift_ns());
	}
	inlets_drain(worker, UINT64_MAX);
	lane_round_end(lane, settles ? UINT64_MAX : settled_ns);
	return most;
}

// The tracer learns of mappings only as it samples, and the process may be gone before that.
static void mappings_learn(struct inlet_worker *worker, uint32_t pid)
{
	struct tasks *tasks = &worker->lane.tasks;
	drain(worker, true);
	tasks_check_mappings(tasks, tasks_thread(tasks, pid, pid), 0, perf_clock_now_ns());
}

static void caller_admit(struct inlet_worker *worker, int socket_fd)
{
	const struct family *family = worker->lane.context->sideband->family;
	struct ucred peer = { 0 };
	getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (!peer.pid || (!family->with_children && (uint32_t)peer.pid != family->root))
		return;
	SCOPED_FD int fd =
		worker->inlets.len < INLETS_MAX ? scratch_sealed(sizeof(struct inlet_memory)) : -1;
	struct inlet_memory *memory =
		mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		warn_once(worker,
			  "some processes' computing tasks are not timed, for want of shared "
			  "memory; run fewer at a time, or raise 'ulimit -f' and 'ulimit -n'");
		return;
	}
	uint32_t source =
		(uint32_t)__atomic_add_fetch(&worker->injection->sources, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&worker->lock);
	memory->state = worker->state;
	VEC_PUSH(&worker->inlets, { memory, (uint32_t)peer.pid, source });
	pthread_mutex_unlock(&worker->lock);
	if (worker->lane.context->plan->sampler == SAMPLER(PTRACE))
		mappings_learn(worker, (uint32_t)peer.pid);
	inlet_send(socket_fd, fd);
}

// An inlet is closed one round after it is found to be over, so that its last records are read.
static void inlets_tend(struct inlet_worker *worker, bool is_last)
{
	size_t kept = 0;
	uint64_t lost = 0;
	pthread_mutex_lock(&worker->lock);
	for (size_t i = 0; i < worker->inlets.len; i++) {
		struct inlet *inlet = &worker->inlets.at[i];
		uint64_t own_lost = __atomic_load_n(&inlet->memory->lost, __ATOMIC_RELAXED);
		if (inlet->is_damaged)
			warn_once(worker,
				  "the program wrote over the record of its computing tasks, "
				  "so later ones are missing; look for a stray pointer in it");
		if (is_last || inlet->is_over || inlet->is_damaged) {
			worker->lost_by_closed += inlet->is_damaged ? 0 : own_lost;
			__atomic_store_n(&inlet->memory->state, INLET_CLOSED, __ATOMIC_RELEASE);
			munmap(inlet->memory, sizeof(*inlet->memory));
			inlet_deinit(inlet);
			continue;
		}
		lost += own_lost;
		inlet->is_over = kill((pid_t)inlet->pid, 0) != 0 && errno == ESRCH;
		worker->inlets.at[kept++] = *inlet;
	}
	worker->inlets.len = kept;
	pthread_mutex_unlock(&worker->lock);
	__atomic_store_n(&worker->injection->lost,
			 worker->lost_by_closed + lost + worker->lane.task_items_lost,
			 __ATOMIC_RELAXED);
}

static void *inlet_worker_run(void *argument)
{
	struct inlet_worker *worker = argument;
	struct lane *lane = &worker->lane;
	struct pollfd fds[] = { { lane->context->stop_fd, POLLIN, 0 },
				{ worker->injection->listen_fd, POLLIN, 0 } };
	uint64_t tended_ns = 0;
	thread_favor();
	for (uint64_t held = 0; !fds[0].revents;) {
		poll(fds, ARRAY_LEN(fds),
		     held > BUSY_BYTES	  ? BUSY_WAKE_MS
		     : worker->inlets.len ? OPEN_WAKE_MS
					  : IDLE_WAKE_MS);
		bool is_last = fds[0].revents;
		if (is_last)
			state_set(worker, INLET_CLOSED);
		else if (fds[1].revents)
			for (int fd; (fd = rendezvous_accept(fds[1].fd)) >= 0; close(fd))
				caller_admit(worker, fd);
		held = drain(worker, is_last);
		if (is_last || clock_now_ns() - tended_ns >= FLUSH_INTERVAL_NS) {
			lane_flush(lane);
			inlets_tend(worker, is_last);
			tended_ns = clock_now_ns();
		}
	}
	return NULL;
}

static void inlet_worker_destroy(struct inlet_worker *worker)
{
	lane_deinit(&worker->lane);
	pthread_mutex_destroy(&worker->lock);
	VEC_FREE(&worker->inlets);
	str_vec_deinit(&worker->warnings);
	buf_deinit(&worker->scratch);
	free(worker);
}

struct inlet_worker *inlet_worker_start(struct worker_context *context, uint32_t lane,
					struct injection *injection, bool paused)
{
	struct inlet_worker *worker = MEM_NEW(struct inlet_worker);
	lane_init(&worker->lane, context, lane);
	pthread_mutex_init(&worker->lock, NULL);
	worker->injection = injection;
	inlet_worker_set_paused(worker, paused);
	int failure = thread_start(&worker->thread, inlet_worker_run, worker);
	if (!failure)
		return worker;
	inlet_worker_destroy(worker);
	errno = failure;
	return NULL;
}

void inlet_worker_join(struct inlet_worker *worker)
{
	pthread_join(worker->thread, NULL);
	inlet_worker_destroy(worker);
}
