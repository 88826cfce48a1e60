#include "host/profile/thread_tracks.h"

#include "sonde/clock.h"

#define TITLE_NAMES_MAX 3
// Less, such as the moment before a new thread names itself, is left out of a track's name.
#define TITLE_MIN_PERCENT 2

struct row_use {
	uint64_t thread; // its pid and tid
	uint64_t first_us, ns;
	uint32_t row;
	bool is_used;
};

static void use_note(struct row_use *use, uint64_t time_us, uint64_t ns)
{
	use->first_us = use->is_used ? MIN(use->first_us, time_us) : time_us;
	use->ns += ns;
	use->is_used = true;
}

// By thread; within one, the rows that are used come first, in order of time.
static int use_compare(const void *left, const void *right)
{
	const struct row_use *a = left;
	const struct row_use *b = right;
	if (a->thread != b->thread)
		return ORDER(a->thread, b->thread);
	if (a->is_used != b->is_used)
		return ORDER(b->is_used, a->is_used);
	return a->first_us != b->first_us ? ORDER(a->first_us, b->first_us) : ORDER(a->row, b->row);
}

// The caller frees them.
static struct row_use *uses_list(const struct builder *builder)
{
	struct row_use *uses = mem_zalloc(builder->thread_pid.len, sizeof(*uses));
	for (uint32_t row = 0; row < builder->thread_pid.len; row++)
		uses[row] = (struct row_use){
			(uint64_t)builder->thread_pid.at[row] << 32 | builder->thread_tid.at[row],
			.row = row,
		};
	for (size_t i = 0; i < builder->sample_thread.len; i++)
		use_note(&uses[builder->sample_thread.at[i]], builder->sample_time_us.at[i],
			 builder->sample_weight_ns.at[i]);
	for (size_t i = 0; i < builder->hit_thread.len; i++)
		use_note(&uses[builder->hit_thread.at[i]], builder->hit_time_us.at[i],
			 builder->event_unit.at[builder->hit_event.at[i]] == EVENT_UNIT_NS
				 ? builder->hit_weight.at[i]
				 : 0);
	for (size_t i = 0; i < builder->task_thread.len; i++)
		use_note(&uses[builder->task_thread.at[i]],
			 builder->task_queued_ns.at[i] / NS_PER_US, 0);
	qsort(uses, builder->thread_pid.len, sizeof(*uses), use_compare);
	return uses;
}

static uint32_t track_add(struct builder *builder, const struct row_use *uses, size_t count)
{
	SCOPED_BUF struct buf title = { 0 };
	const struct row_use *heaviest = uses;
	uint64_t all_ns = 0;
	for (const struct row_use *use = uses; use < uses + count; use++) {
		all_ns += use->ns;
		heaviest = use->ns > heaviest->ns ? use : heaviest;
	}
	uint64_t least_ns = MIN(all_ns / 100 * TITLE_MIN_PERCENT, heaviest->ns / 2);
	uint32_t last = 0;
	for (size_t i = 0, shown = 0; i < count && shown <= TITLE_NAMES_MAX; i++) {
		uint32_t name = builder->thread_name.at[uses[i].row];
		if (uses[i].ns < least_ns || name == last)
			continue;
		buf_put_text(&title, shown ? ", " : "");
		buf_put_text(&title,
			     shown++ < TITLE_NAMES_MAX ? builder_text(builder, name) : "...");
		last = name;
	}
	return builder_thread_row(builder, (uint32_t)(uses->thread >> 32), (uint32_t)uses->thread,
				  builder_string(builder, buf_text(&title)),
				  builder->thread_process.at[heaviest->row]);
}

void thread_tracks_settle(struct builder *builder)
{
	size_t count = builder->thread_pid.len;
	SCOPED_FREE struct row_use *uses = uses_list(builder);
	for (size_t first = 0, end = 0; first < count; first = end) {
		size_t used = 0;
		for (; end < count && uses[end].thread == uses[first].thread; end++)
			used += uses[end].is_used;
		// Rows with no tid stand for all kinds of tasks.
		if (!(uint32_t)uses[first].thread)
			continue;
		uint32_t track =
			used > 1 ? track_add(builder, uses + first, used) : uses[first].row;
		for (size_t i = first; i < end; i++)
			builder->thread_track.at[uses[i].row] = track;
	}
}
