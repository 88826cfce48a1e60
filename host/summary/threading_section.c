// The summary of `threading`: how long threads waited, where and for what, and how many ran.
#include <fnmatch.h>
#include <math.h>

#include "host/base/text.h"
#include "host/profile/builder.h"
#include "host/summary/ranking.h"
#include "host/summary/remade.h"
#include "host/summary/sections.h"
#include "sonde/clock.h"

#define HISTOGRAM_ROWS 16
#define MATTERS_PERCENT 5.0
#define OVERSUBSCRIBED_PERCENT 20.0

// Code through which a program waits, and which is seldom the reason.
static const char *const plumbing_modules[] = { "libc[.-]*",  "ld-*",	 "libpthread[.-]*",
						"libstdc++*", "libc++*", "[[]vdso]" };
static const char *const plumbing_functions[] = { "__*",	"std::*",  "runtime.*",
						  "futex_*",	"syscall", "sccp",
						  "*nanosleep", "usleep",  "sleep" };

// The program's own function, and what it called.
struct caller {
	uint32_t function, callee;
};

static bool is_plumbing(const struct builder *builder, uint32_t function)
{
	const char *module = builder_function_module(builder, function);
	ARRAY_EACH(pattern, plumbing_modules)
		if (!fnmatch(*pattern, module, 0))
			return true;
	ARRAY_EACH(pattern, plumbing_functions)
		if (!fnmatch(*pattern, builder_function_name(builder, function), 0))
			return true;
	return builder->function_kind.at[function] != FUNCTION_PLAIN || !*module;
}

static struct caller caller_find(const struct builder *builder, uint32_t stack)
{
	uint32_t innermost = builder_leaf_function(builder, stack);
	uint32_t callee = 0;
	for (; stack; stack = builder->stack_parent.at[stack]) {
		for (uint32_t location = builder->stack_location.at[stack]; location;
		     location = builder->location_outer.at[location]) {
			uint32_t function = builder->location_function.at[location];
			if (!is_plumbing(builder, function))
				return (struct caller){ function, callee };
			callee = function;
		}
	}
	return (struct caller){ innermost, 0 };
}

static struct caller caller_of(const struct builder *builder, struct map *known, uint32_t stack)
{
	struct map_slot *slot = map_claim(known, stack, 0);
	if (!slot->value) {
		struct caller caller = caller_find(builder, stack);
		slot->value = 1 + ((uint64_t)caller.function << 32 | caller.callee);
	}
	return (struct caller){ (uint32_t)((slot->value - 1) >> 32), (uint32_t)(slot->value - 1) };
}

static json_t *function_cell(const struct builder *builder, uint32_t function)
{
	const char *name = builder_function_name(builder, function);
	const char *module = builder_function_module(builder, function);
	SCOPED_FREE char *placed = str_format("%s in %s", name, module);
	return json_text(str_starts(name, "func@") ? placed : name);
}

static json_t *table_begin(json_t *summary, const char *title, const char *first, const char *last,
			   bool with_estimates)
{
	json_t *table = sheet_table(summary, title);
	sheet_column(table, first, "");
	sheet_column(table, "Wait Time", "s");
	sheet_column(table, "Wait Count", "");
	sheet_column(table, last, "");
	if (with_estimates)
		sheet_column(table, "Estimated", "%");
	return table;
}

static void row_add(json_t *table, json_t *first, const struct rank *rank, json_t *last)
{
	json_t *row = sheet_row(table);
	json_array_append_new(row, first);
	json_array_append_new(row, sheet_real(ns_to_s(rank->ns)));
	json_array_append_new(row, sheet_integer(rank->count));
	json_array_append_new(row, last);
	if (json_array_size(row) < json_array_size(json_object_get(table, "columns")))
		json_array_append_new(row, sheet_real(sheet_percent(rank->estimated_ns, rank->ns)));
}

static void add_waits(json_t *summary, struct builder *builder, bool with_locks)
{
	SCOPED(ranking_deinit) struct ranking callers = { 0 };
	SCOPED(ranking_deinit) struct ranking locks = { 0 };
	SCOPED(map_deinit) struct map known = { 0 };
	uint32_t wait = builder_event(builder, EVENT_WAIT, EVENT_UNIT_NS);
	bool estimates = false;
	for (size_t i = 0; i < builder->hit_event.len; i++) {
		if (builder->hit_event.at[i] != wait)
			continue;
		struct caller caller = caller_of(builder, &known, builder->hit_stack.at[i]);
		uint32_t object = builder->hit_object.at[i];
		uint32_t pid = builder->thread_pid.at[builder->hit_thread.at[i]];
		uint64_t ns = builder->hit_weight.at[i];
		uint64_t estimated_ns = builder->hit_estimated.at[i] ? ns : 0;
		estimates |= estimated_ns != 0;
		ranking_add(&callers, caller.function, caller.callee, ns, 0)->estimated_ns +=
			estimated_ns;
		if (with_locks && str_starts(builder_text(builder, object), LOCK_PREFIX))
			ranking_add(&locks, object, pid, ns, caller.function)->estimated_ns +=
				estimated_ns;
	}
	size_t shown = ranking_finish(&callers);
	json_t *table =
		shown ? table_begin(summary, "Waits", "Function", "Waits In", estimates) : NULL;
	for (const struct rank *rank = callers.ranks.at; shown--; rank++)
		row_add(table, function_cell(builder, rank->key), rank,
			function_cell(builder, rank->second_key));
	shown = ranking_finish(&locks);
	table = shown ? table_begin(summary, "Locks", "Address", "Longest Wait By", estimates)
		      : NULL;
	for (const struct rank *rank = locks.ranks.at; shown--; rank++)
		row_add(table, json_text(builder_text(builder, rank->key) + strlen(LOCK_PREFIX)),
			rank, function_cell(builder, rank->example));
}

// A lock is known by its process, so each stream lists its own.
void waits_table_put(json_t *summary, struct builder *builder)
{
	add_waits(summary, builder, false);
}

// Gives the mean number of running threads.
static double add_histogram(json_t *summary, const struct concurrency *concurrency)
{
	size_t most = CONCURRENCY_MAX;
	double sum = 0;
	while (most && !concurrency->running_us[most])
		most--;
	size_t width = (most + HISTOGRAM_ROWS - 1) / HISTOGRAM_ROWS;
	json_t *table = sheet_table(summary, "Concurrency");
	sheet_column(table, "Running Threads", "");
	sheet_column(table, "Elapsed Time", "s");
	sheet_column(table, "Share", "%");
	for (size_t first = 0, last = 0; first <= most; first = last + 1) {
		uint64_t us = 0;
		last = first ? MIN(first + width - 1, most) : 0;
		for (size_t count = first; count <= last; count++) {
			us += concurrency->running_us[count];
			sum += (double)count * (double)concurrency->running_us[count];
		}
		SCOPED_FREE char *label = first == last ? str_format("%zu", first)
							: str_format("%zu-%zu", first, last);
		json_t *row = sheet_row(table);
		json_array_append_new(row, json_text(label));
		json_array_append_new(row, sheet_real(us_to_s(us)));
		json_array_append_new(row, sheet_real(sheet_percent(us, concurrency->watched_us)));
	}
	return sum / (double)concurrency->watched_us;
}

static void add_doubts(json_t *summary, const struct findings *findings)
{
	const struct wait_tally *tally = &findings->tally->waits;
	const Pb__Counters *counters = findings->stream->counters;
	bool as_root = findings->stream->begin && findings->stream->begin->plan->sample_kernel;
	double estimated = sheet_percent(tally->blocked.estimated_us, tally->blocked.us);
	double unseen = sheet_percent(tally->blocked.unseen_us, tally->blocked.us);
	double truncated = sheet_percent(tally->blocked.truncated_us, tally->blocked.us);
	if (counters && counters->switch_lost)
		sheet_warn(summary,
			   "%s switches were lost because the agent could not keep up, so wait "
			   "times are inexact; raise 'ulimit -l' on the target, or lower its load",
			   text_count(counters->switch_lost).text);
	if (findings->stream->begin && findings->stream->begin->plan->preemption_unflagged)
		sheet_warn(summary,
			   "the target's kernel does not tell preemption from waiting (that came "
			   "with Linux 4.17), so the split between them rests on looks at the "
			   "threads; what no look stands for is Unclassified Time");
	if (json_is_false(json_object_get(summary, "stacks_collected")))
		return;
	if (estimated >= MATTERS_PERCENT)
		sheet_warn(
			summary,
			"%.0f%% of the wait time is in waits too %s for each stack to be read, so "
			"its stacks and locks are estimated from a sample; chance may move a row "
			"by up to %.3f s; %s",
			estimated, as_root ? "many" : "short",
			ceil(sqrt(tally->error_squares) / 1e3) / 1e3,
			as_root ? "a lower -knob stack-size keeps more"
				: "with -sudo or as root, every one is read");
	if (unseen >= MATTERS_PERCENT)
		sheet_warn(
			summary,
			"%.0f%% of the wait time is shown as [stack not seen]: the waits were too "
			"short, their threads were already woken and in the run queue, or the "
			"threads' memory may not be read; %s",
			unseen,
			as_root ? "profile a longer run"
				: "add -sudo, log in as root, or check kernel.yama.ptrace_scope");
	if (truncated >= MATTERS_PERCENT)
		sheet_warn(summary,
			   "%.0f%% of the wait time has stacks that do not reach their first "
			   "frame; %s",
			   truncated,
			   as_root ? "they are shown under [truncated]"
				   : "the rest needs registers that are seen only with -sudo or as "
				     "root");
}

// A part of the metric before it.
static void part_add(json_t *summary, const char *name, uint64_t us)
{
	if (us)
		json_object_set_new(sheet_metric(summary, name, "s", us_to_s(us)), "level",
				    json_integer(1));
}

void threading_section(json_t *summary, const struct findings *findings)
{
	const struct wait_tally *tally = &findings->tally->waits;
	const struct concurrency *concurrency = &tally->concurrency;
	if (!concurrency->watched_us) {
		sheet_unavailable(
			summary, "Wait Time",
			"no thread was seen to run or wait; collect for longer, unpaused");
		return;
	}
	add_waits(summary, findings->builder, true);
	double running = add_histogram(summary, concurrency);
	double oversubscribed =
		sheet_percent(concurrency->oversubscribed_us, concurrency->watched_us);
	uint64_t cpus =
		json_get_count(json_array_get(json_object_get(summary, "targets"), 0), "cpus");
	sheet_count(summary, "Thread Count", tally->threads);
	sheet_metric(summary, "Average Running Threads", "", running);
	if (cpus)
		sheet_metric(summary, "CPU Utilization", "%", 100 * running / (double)cpus);
	sheet_metric(summary, "Wait Time", "s", us_to_s(tally->blocked.us));
	part_add(summary, "Estimated Wait Time", tally->blocked.estimated_us);
	part_add(summary, "Wait Time with No Stack", tally->blocked.unseen_us);
	sheet_count(summary, "Wait Count", tally->blocked.count);
	sheet_metric(summary, "Preempted Time", "s", us_to_s(tally->preempted.us));
	part_add(summary, "Estimated Preempted Time", tally->preempted.estimated_us);
	sheet_count(summary, "Preemption Count", tally->preempted.count);
	if (tally->unclassified_us)
		sheet_metric(summary, "Unclassified Time", "s", us_to_s(tally->unclassified_us));
	sheet_metric(summary, "Thread Oversubscription", "s",
		     us_to_s(concurrency->oversubscribed_us));
	if (oversubscribed >= OVERSUBSCRIBED_PERCENT)
		sheet_advice(
			summary,
			"for %.0f%% of the time, up to %s threads wanted the %u CPU%s that they "
			"ran on; start fewer threads",
			oversubscribed, text_count(concurrency->most_runnable).text,
			concurrency->cpus, concurrency->cpus == 1 ? "" : "s");
	add_doubts(summary, findings);
}
