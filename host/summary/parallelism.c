// How a program's threads share the cores and the work, from its samples of CPU time.
#include <fnmatch.h>

#include "host/profile/mpi_calls.h"
#include "host/summary/cores.h"
#include "host/summary/remade.h"
#include "sonde/clock.h"

#define SAMPLES_MIN 20
#define WORKER_MIN_SHARE 0.01	  // of the busiest thread's time; less makes a helper, not a worker
#define WORKER_MIN_SHARE_MPI 0.05 // whose own threads talk to the launcher
#define IMBALANCE_LIMIT 20
#define SPIN_LIMIT 10
#define UNSAMPLED_LIMIT 5
#define LISTED_THREADS 16

static const char *const titles[] = { "Spin Time", "OpenMP Time", "MPI Time", "Thread Imbalance" };

enum runtime {
	IN_OPENMP = 1,
	IN_MPI = 2,
};

static const char *const openmp_modules[] = { "libgomp[.-]*", "libomp[.-]*", "libiomp5*",
					      "libnvomp*" };
static const char *const openmp_functions[] = { "GOMP_*", "gomp_*", "__kmp*" };

struct thread_time {
	uint32_t thread;
	uint64_t all_ns, idle_ns; // the second is in a runtime
};

struct times {
	uint64_t all_ns, spin_ns, openmp_ns, mpi_ns;
	uint64_t unsampled_ns; // beside those; it may be of any kind, and any thread's
	VEC(struct thread_time) threads;
};

static bool is_openmp(const struct builder *builder, size_t function)
{
	ARRAY_EACH(pattern, openmp_modules)
		if (fnmatch(*pattern, builder_function_module(builder, function), 0) == 0)
			return true;
	ARRAY_EACH(pattern, openmp_functions)
		if (fnmatch(*pattern, builder_function_name(builder, function), 0) == 0)
			return true;
	return false;
}

// All that MPI calls is its time. OpenMP calls the program back, so its time is only what it spends
// itself, and in the C library and the kernel for its own ends.
static uint8_t *stacks_classify(const struct builder *builder)
{
	Pb__Profile table;
	builder_lend(builder, &table);
	SCOPED_FREE uint32_t *calls = mpi_calls_by_stack(&(struct profile){ .table = &table });
	SCOPED_FREE uint8_t *of_function = mem_zalloc(builder->function_name.len, 1);
	uint8_t *of_stack = mem_zalloc(builder->stack_parent.len, 1);
	for (size_t i = 0; i < builder->function_name.len; i++)
		of_function[i] = is_openmp(builder, i) ? IN_OPENMP : 0;
	for (uint32_t stack = 1; stack < builder->stack_parent.len; stack++) {
		uint32_t function = builder_leaf_function(builder, stack);
		const char *module = builder_function_module(builder, function);
		bool serves = str_starts(module, "libc.") || str_starts(module, "libpthread") ||
			      *module == '[' ||
			      builder->function_kind.at[function] != FUNCTION_PLAIN;
		of_stack[stack] = of_function[function] |
				  (mpi_call_is_in_mpi(calls[stack]) ? IN_MPI : 0) |
				  (serves ? of_stack[builder->stack_parent.at[stack]] : 0);
	}
	return of_stack;
}

static int work_compare(const void *left, const void *right)
{
	const struct thread_time *a = left;
	const struct thread_time *b = right;
	int order = ORDER(b->all_ns - b->idle_ns, a->all_ns - a->idle_ns);
	return order ? order : ORDER(a->thread, b->thread);
}

static void times_sum(const struct builder *builder, struct times *times)
{
	SCOPED_FREE uint8_t *runtimes = stacks_classify(builder);
	for (uint32_t i = 0; i < builder->thread_tid.len; i++)
		VEC_PUSH(&times->threads, { i });
	for (size_t i = 0; i < builder->sample_stack.len && times->threads.len; i++) {
		uint32_t stack = builder->sample_stack.at[i];
		uint32_t kind = builder->function_kind.at[builder_leaf_function(builder, stack)];
		uint64_t ns = kind == FUNCTION_UNSAMPLED ? 0 : builder->sample_weight_ns.at[i];
		struct thread_time *thread =
			&times->threads.at[builder->thread_track.at[builder->sample_thread.at[i]]];
		times->all_ns += ns;
		times->unsampled_ns += builder->sample_weight_ns.at[i] - ns;
		times->spin_ns += kind == FUNCTION_SPIN ? ns : 0;
		times->openmp_ns += runtimes[stack] == IN_OPENMP ? ns : 0;
		times->mpi_ns += runtimes[stack] & IN_MPI ? ns : 0;
		thread->all_ns += ns;
		thread->idle_ns += runtimes[stack] || kind == FUNCTION_SPIN ? ns : 0;
	}
	VEC_SORT(&times->threads, work_compare);
}

// Says so where much time has no samples to tell its kind by.
static bool note_unsampled(json_t *details, const struct times *times)
{
	bool matters = (double)times->unsampled_ns * 100 > (double)times->all_ns * UNSAMPLED_LIMIT;
	if (matters)
		json_object_set_new(details, "note", json_string("of the sampled time only"));
	return matters;
}

static void runtime_put(json_t *summary, const char *title, uint64_t ns, const struct times *times,
			const char *sentence)
{
	json_t *details = sheet_metric(summary, title, "s", ns_to_s(ns));
	bool is_partial = note_unsampled(details, times);
	if ((double)ns * 100 > (double)times->all_ns * SPIN_LIMIT)
		json_object_set_new(details, "flag",
				    json_sprintf("%.0f%% of the %sCPU time goes to %s",
						 100 * (double)ns / (double)times->all_ns,
						 is_partial ? "sampled " : "", sentence));
}

static void runtimes_put(json_t *summary, const struct times *times)
{
	runtime_put(summary, titles[0], times->spin_ns, times,
		    "busy waiting; balance the work, or use fewer threads than cores.");
	runtime_put(summary, titles[1], times->openmp_ns, times,
		    "OpenMP's barriers and scheduling; balance the loops, and make parallel "
		    "regions larger.");
	runtime_put(summary, titles[2], times->mpi_ns, times,
		    "MPI; balance the ranks, and send fewer and larger messages.");
}

void runtime_times_put(json_t *summary, const struct builder *builder)
{
	struct times times = { 0 };
	times_sum(builder, &times);
	if (builder->sample_stack.len >= SAMPLES_MIN && times.all_ns)
		runtimes_put(summary, &times);
	VEC_FREE(&times.threads);
}

static void threads_put(struct measured *run, const struct times *times)
{
	const struct builder *builder = run->findings->builder;
	double most = (double)(times->threads.at[0].all_ns - times->threads.at[0].idle_ns);
	double least = most * (times->mpi_ns ? WORKER_MIN_SHARE_MPI : WORKER_MIN_SHARE);
	double sum = 0;
	size_t workers = 0;
	json_t *table = sheet_table(run->summary, "Threads, those with the most work first");
	sheet_column(table, "Thread", "");
	sheet_column(table, "Effective Time", "s");
	sheet_column(table, "Spin and Runtime", "s");
	for (size_t i = 0; i < times->threads.len; i++) {
		const struct thread_time *thread = &times->threads.at[i];
		if (!thread->all_ns || (double)thread->all_ns < least)
			continue;
		sum += (double)(thread->all_ns - thread->idle_ns);
		if (workers++ >= LISTED_THREADS)
			continue;
		SCOPED_FREE char *name = str_format(
			"%s (%u)", builder_text(builder, builder->thread_name.at[thread->thread]),
			builder->thread_tid.at[thread->thread]);
		json_t *row = sheet_row(table);
		json_array_append_new(row, json_text(name));
		json_array_append_new(row, sheet_real(ns_to_s(thread->all_ns - thread->idle_ns)));
		json_array_append_new(row, sheet_real(ns_to_s(thread->idle_ns)));
	}
	sheet_count(run->summary, "Working Threads", workers);
	if (workers < 2 || most <= 0)
		return;
	double imbalance = 100 * (1 - sum / (double)workers / most);
	json_t *details = sheet_metric(run->summary, "Thread Imbalance", "%", imbalance);
	note_unsampled(details, times);
	if (imbalance > IMBALANCE_LIMIT)
		json_object_set_new(
			details, "flag",
			json_string(
				"some threads have much less work than the busiest; divide it more "
				"evenly, as a dynamic schedule does, or shorten the serial part."));
}

void parallelism_add(struct measured *run)
{
	struct times times = { 0 };
	times_sum(run->findings->builder, &times);
	if (run->findings->tally->samples < SAMPLES_MIN || !times.all_ns) {
		ARRAY_EACH(title, titles)
			sheet_unavailable(run->summary, *title,
					  "there are too few samples; profile a longer run");
	} else {
		cores_add(run);
		runtimes_put(run->summary, &times);
		threads_put(run, &times);
	}
	VEC_FREE(&times.threads);
}
