#include "host/replay/concurrency.h"

#define SERIES_POINTS 500
#define POINT_MIN_US 1000

// An edge is a time with these two bits below it, so that ends sort before beginnings.
enum {
	EDGE_RUNNING = 1,
	EDGE_BEGINS = 2,
	EDGE_SHIFT = 2
};

struct sweep {
	struct builder *builder;
	struct concurrency *concurrency;
	uint64_t threads[2]; // ready, and running
	uint64_t now_us, point_us, step_us;
	double sums[2]; // of thread-microseconds since the last point
	uint32_t series[2];
};

void concurrency_note(struct u64_vec *edges, struct stretch stretch, bool running)
{
	if (stretch.begin_us >= stretch.end_us)
		return;
	VEC_PUSH(edges, stretch.begin_us << EDGE_SHIFT | EDGE_BEGINS | running);
	VEC_PUSH(edges, stretch.end_us << EDGE_SHIFT | running);
}

static int edge_compare(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void point_add(struct sweep *sweep)
{
	for (size_t i = 0; i < 2 && sweep->now_us > sweep->point_us; i++) {
		builder_point(sweep->builder, sweep->series[i], sweep->now_us,
			      sweep->sums[i] / (double)(sweep->now_us - sweep->point_us));
		sweep->sums[i] = 0;
	}
	sweep->point_us = sweep->now_us;
}

static void sweep_to(struct sweep *sweep, uint64_t time_us)
{
	struct concurrency *concurrency = sweep->concurrency;
	uint64_t runnable = sweep->threads[0] + sweep->threads[1];
	while (sweep->now_us < time_us) {
		uint64_t span_us = MIN(time_us, sweep->point_us + sweep->step_us) - sweep->now_us;
		concurrency->running_us[MIN(MIN(sweep->threads[1], concurrency->cpus),
					    CONCURRENCY_MAX)] += span_us;
		concurrency->oversubscribed_us += runnable > concurrency->cpus ? span_us : 0;
		concurrency->most_runnable = MAX(concurrency->most_runnable, runnable);
		for (size_t i = 0; i < 2; i++)
			sweep->sums[i] += (double)sweep->threads[i] * (double)span_us;
		sweep->now_us += span_us;
		if (sweep->now_us == sweep->point_us + sweep->step_us)
			point_add(sweep);
	}
}

void concurrency_settle(struct u64_vec *edges, const struct stretch_vec *watched,
			struct builder *builder, struct concurrency *concurrency)
{
	struct sweep sweep = { builder, concurrency };
	sweep.series[1] = builder_series(builder, "Running Threads", "");
	sweep.series[0] = builder_series(builder, "Preempted Threads", "");
	for (size_t i = 0; i < watched->len; i++)
		concurrency->watched_us += watched->at[i].end_us - watched->at[i].begin_us;
	sweep.step_us = MAX(concurrency->watched_us / SERIES_POINTS, POINT_MIN_US);
	VEC_SORT(edges, edge_compare);
	for (size_t i = 0, next = 0; i < watched->len; i++) {
		sweep.now_us = watched->at[i].begin_us;
		point_add(&sweep);
		for (; next < edges->len && edges->at[next] >> EDGE_SHIFT <= watched->at[i].end_us;
		     next++) {
			uint64_t edge = edges->at[next];
			sweep_to(&sweep, edge >> EDGE_SHIFT);
			sweep.threads[edge & EDGE_RUNNING] += edge & EDGE_BEGINS ? 1 : UINT64_MAX;
		}
		sweep_to(&sweep, watched->at[i].end_us);
		point_add(&sweep);
	}
	VEC_FREE(edges);
}
