#include "target-agent/sampler.h"

#include <sys/eventfd.h>

#include "proto/message.h"

static struct err *plan_check(const Pb__Plan *plan)
{
	bool has_registers = plan->sp_register < REGS_MAX && plan->pc_register < REGS_MAX &&
			     plan->register_mask >> plan->sp_register &
				     plan->register_mask >> plan->pc_register & 1;
	if (!has_registers || !plan->cpus_per_worker || plan->stack_bytes > STACK_COPY_MAX_BYTES)
		return err_new(ERR_FAILED, "this agent cannot carry out the plan; use the agent "
					   "that came with this sonde");
	return NULL;
}

static struct err *workers_start(struct sampler *sampler)
{
	struct ring_vec *rings = &sampler->events.samplers;
	size_t step = sampler->plan.cpus_per_worker;
	for (size_t first = 0; first < rings->len; first += step) {
		struct worker *worker =
			worker_start(&sampler->context, (uint32_t)sampler->workers.len,
				     rings->at + first, MIN(step, rings->len - first));
		if (!worker)
			return err_new(ERR_FAILED, "cannot start a thread: %s; raise 'ulimit -u'",
				       strerror(errno));
		VEC_PUSH(&sampler->workers, worker);
	}
	return NULL;
}

struct err *sampler_create(const Pb__Plan *plan, pid_t pid, struct files *files,
			   struct sampler **out)
{
	TRY(plan_check(plan));
	struct sampler *sampler = MEM_NEW(struct sampler);
	sampler->plan = *plan;
	sampler->plan.base.n_unknown_fields = 0; // they belong to the caller's message
	struct err *err = events_open(&sampler->events, &sampler->plan, pid);
	size_t workers =
		(sampler->events.samplers.len + plan->cpus_per_worker - 1) / plan->cpus_per_worker;
	jit_files_init(&sampler->jit, files);
	sideband_init(&sampler->sideband, &sampler->events.sidebands, files, &sampler->jit,
		      workers);
	sampler->context = (struct worker_context){
		.plan = &sampler->plan,
		.sideband = &sampler->sideband,
		.outbox = files->outbox,
		.stop_fd = eventfd(0, EFD_CLOEXEC),
	};
	if (!err)
		err = sampler->context.stop_fd < 0 ? err_os(errno, "make an event descriptor")
						   : workers_start(sampler);
	if (err)
		sampler_destroy(sampler);
	else
		*out = sampler;
	return err;
}

void sampler_stop(struct sampler *sampler)
{
	events_disable(&sampler->events);
	eventfd_write(sampler->context.stop_fd, 1);
	VEC_EACH(worker, &sampler->workers)
		worker_join(*worker);
	VEC_FREE(&sampler->workers);
}

static uint64_t total(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

void sampler_count(struct sampler *sampler, Pb__Counters *counters)
{
	// The kernel reports a loss with the next record that fits, so the last one is only
	// counted.
	uint64_t counted_lost = events_lost(&sampler->events);
	uint64_t reported_lost = total(&sampler->context.ring_lost);
	PB_SET(counters, samples, total(&sampler->context.samples));
	PB_SET(counters, ring_lost, MAX(counted_lost, reported_lost));
	PB_SET(counters, spool_lost, total(&sampler->context.spool_lost));
	PB_SET(counters, throttles, total(&sampler->context.throttles));
	PB_SET(counters, sideband_lost, total(&sampler->sideband.lost));
	PB_SET(counters, tasks, total(&sampler->sideband.tasks));
	PB_SET(counters, task_clock_ns, events_task_clock_ns(&sampler->events));
}

void sampler_destroy(struct sampler *sampler)
{
	sampler_stop(sampler);
	fd_release(&sampler->context.stop_fd);
	sideband_deinit(&sampler->sideband);
	jit_files_deinit(&sampler->jit);
	events_close(&sampler->events);
	free(sampler);
}
