// The one query engine: filters a profile's samples and hits, and groups them into a list or a
// tree.
#pragma once

#include "host/profile/grouping.h"
#include "host/profile/metric.h"

struct filter {
	enum grouping column;
	bool negated;
	char *value; // owned
};

// The verdict of several filters on one subject. All zeros passes.
struct tally {
	unsigned required, matched; // a bit for each column
	bool is_refused;
};

static inline void tally_add(struct tally *tally, const struct filter *filter, bool matches)
{
	tally->is_refused |= filter->negated && matches;
	tally->required |= (unsigned)!filter->negated << filter->column;
	tally->matched |= (unsigned)matches << filter->column;
}

static inline bool tally_passes(struct tally tally)
{
	return !tally.is_refused && tally.matched == tally.required;
}

struct time_range {
	uint64_t begin_ns, end_ns; // since the start; the end is outside
};

// What is weighed beside the query's metric. Whatever is weighed makes rows.
enum breadth {
	WEIGH_METRIC,
	WEIGH_TIMES, // also CPU time and waits, unless the query is of tasks
	WEIGH_ALL,
};

// All zeros asks for all CPU time, by function.
struct query {
	VEC(enum grouping) groups;
	// A sample passes if it matches some plain filter of each column, and no negated one.
	// Filters on frames look at the innermost.
	VEC(struct filter) filters;
	VEC(struct time_range) ranges; // in order, and apart; none means the whole run
	uint32_t metric;	       // which orders the rows
	enum breadth breadth;
	bool tasks_as_leaves; // in a tree, a task is a node below the stack that enqueued it
	bool no_inlines;      // inlined code counts as the function that it is in
	bool whole_threads;   // a thread is its track, whatever its name was; filters see that name
	bool samples_only;    // leaves out time that was counted and not sampled, as ranges do too
};

void query_deinit(struct query *query);

// Parses "a,b"; "COLUMN=VALUE" or "COLUMN!=VALUE"; and "BEGIN:END" in seconds.
MUST_USE struct err *query_add_groups(struct query *query, const char *list);
MUST_USE struct err *query_add_filter(struct query *query, const char *text);
MUST_USE struct err *query_add_range(struct query *query, const char *text);

// Sets the metric by its name. NULL chooses CPU time, unless only another can give an answer.
MUST_USE struct err *query_choose_metric(struct query *query, const struct profile *profile,
					 const char *name);

// A view of the query with other groups, for one call. Only its `groups` must be freed.
// GROUPING_COUNT as the second stands for the query's own groups, and as the first for none.
struct query query_regrouped(const struct query *query, enum grouping first, enum grouping second);

// The same, as flame graphs have their levels: hosts and ranks, if the query groups by them, then
// the program, unless it groups by process, and then its other groups. Tasks are leaves.
struct query query_of_flames(const struct query *query);

bool query_groups_by(const struct query *query, enum grouping grouping);
bool query_groups_only_frames(const struct query *query);
enum grouping query_frame_grouping(const struct query *query); // what a tree's frames are
bool query_filters_by(const struct query *query, enum grouping grouping);
bool query_asks_for(const struct query *query, enum grouping grouping); // either of those
bool query_is_of_tasks(const struct query *query); // it asks for what only computing tasks have
bool query_weighs(const struct query *query, const struct profile *profile, uint32_t metric);

struct cost {
	uint64_t weight, samples;	   // of the query's metric: in its unit, and how many
	uint64_t ns, spin_ns, overhead_ns; // CPU time, if it is weighed
};

static inline void cost_add(struct cost *sum, const struct cost *more)
{
	sum->weight += more->weight;
	sum->samples += more->samples;
	sum->ns += more->ns;
	sum->spin_ns += more->spin_ns;
	sum->overhead_ns += more->overhead_ns;
}

// A row of a list, or a node of a tree.
struct node {
	struct subject subject; // any one that it stands for
	enum grouping grouping; // in a tree, which level it is
	uint32_t parent, depth;
	struct cost self, total;
};

struct event_weight {
	uint64_t self, total, self_hits;
	uint64_t estimated_self, estimated_total, estimated_hits; // of those
};

// All zeros is empty.
struct nodes {
	struct node *at;
	size_t len, cap;
	struct u32_vec events;	      // the metrics that are weighed, but for CPU time
	struct event_weight *weights; // of each node, one for each of those
	// In a tree of frames alone, the node of each of the profile's stacks that passed.
	uint32_t *of_stack;
};

void nodes_deinit(struct nodes *nodes);

#define SCOPED_NODES SCOPED(nodes_deinit)

// `column` is an index into `events`.
static inline struct event_weight *nodes_weight(const struct nodes *nodes, size_t node,
						size_t column)
{
	return &nodes->weights[node * nodes->events.len + column];
}

// One row for each combination of the groups, hottest first.
void query_list(const struct profile *profile, const struct query *query, struct nodes *rows);

// The call tree in pre-order, hottest child first; node 0 is the total. Groups such as thread are
// its first levels. Below them come the frames, by the query's first group of frames.
void query_tree(const struct profile *profile, const struct query *query, struct nodes *tree);
