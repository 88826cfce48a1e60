#include "host/profile/merge_part.h"
#include "host/profile/name_notes.h"
#include "sonde/clock.h"

static void samples_add(struct part *part)
{
	struct builder *builder = part->builder;
	const Pb__Profile *in = part->in;
	for (size_t i = 1; i < in->n_stack_parent; i++)
		part->stacks[i] = builder_stack(builder, part->stacks[in->stack_parent[i]],
						part->locations[in->stack_location[i]]);
	for (size_t i = 0; i < in->n_thread_pid; i++)
		part->threads[i] = builder_thread_row(builder, in->thread_pid[i], in->thread_tid[i],
						      string_map(part, in->thread_name[i]),
						      string_map(part, in->thread_process[i]));
	for (size_t i = 0; i < in->n_thread_pid; i++)
		builder->thread_track.at[part->threads[i]] = part->threads[in->thread_track[i]];
	for (size_t i = 0; i < in->n_sample_cpu; i++)
		builder_sample(builder, part->stacks[in->sample_stack[i]],
			       part->threads[in->sample_thread[i]], in->sample_cpu[i],
			       in->sample_time_us[i], in->sample_weight_ns[i]);
}

static void hits_add(struct part *part)
{
	const Pb__Profile *in = part->in;
	SCOPED_FREE uint32_t *events = mem_zalloc(in->n_event_name, sizeof(*events));
	for (size_t i = 0; i < in->n_event_name; i++)
		events[i] = builder_event(part->builder, text_in(part, in->event_name[i]),
					  in->event_unit[i]);
	for (size_t i = 0; i < in->n_hit_cpu; i++)
		builder_hit(part->builder,
			    &(struct hit){ events[in->hit_event[i]], part->stacks[in->hit_stack[i]],
					   part->threads[in->hit_thread[i]], in->hit_cpu[i],
					   string_map(part, in->hit_object[i]), in->hit_time_us[i],
					   in->hit_weight[i], in->hit_estimated[i] });
}

static void points_add(struct part *part)
{
	const Pb__Profile *in = part->in;
	SCOPED_FREE uint32_t *series = mem_zalloc(in->n_series_name, sizeof(*series));
	for (size_t i = 0; i < in->n_series_name; i++)
		series[i] = builder_series(part->builder, text_in(part, in->series_name[i]),
					   text_in(part, in->series_unit[i]));
	for (size_t i = 0; i < in->n_point_value; i++)
		builder_point(part->builder, series[in->point_series[i]], in->point_time_us[i],
			      in->point_value[i]);
}

static void tasks_add(struct part *part)
{
	const Pb__Profile *in = part->in;
	uint32_t first_device = (uint32_t)part->builder->device_name.len;
	for (size_t i = 0; i < in->n_device_name; i++)
		builder_device(part->builder, text_in(part, in->device_name[i]),
			       text_in(part, in->device_api[i]), in->device_is_gpu[i]);
	for (size_t i = 0; i < in->n_task_queue; i++)
		builder_task(part->builder, &(struct task){
						    .name = string_map(part, in->task_name[i]),
						    .sizes = string_map(part, in->task_sizes[i]),
						    .kind = in->task_kind[i],
						    .state = in->task_state[i],
						    .device = first_device + in->task_device[i],
						    .queue = in->task_queue[i],
						    .thread = part->threads[in->task_thread[i]],
						    .stack = part->stacks[in->task_stack[i]],
						    .queued_ns = in->task_queued_ns[i],
						    .start_ns = in->task_start_ns[i],
						    .end_ns = in->task_end_ns[i],
						    .bytes = in->task_bytes[i],
					    });
}

void merger_add(struct merger *merger, const struct profile *profile)
{
	const Pb__Profile *in = profile->table;
	SCOPED_FREE uint32_t *rows =
		mem_zalloc(in->strings.len + in->n_module_name + in->n_function_name +
				   in->n_location_outer + in->n_stack_parent + in->n_thread_pid,
			   sizeof(*rows));
	struct part part = { merger,
			     merger->builder,
			     profile,
			     in,
			     1 + (uint32_t)merger->builder->stream_number.len,
			     rows };
	part.builds = part.strings + in->strings.len;
	part.functions = part.builds + in->n_module_name;
	part.locations = part.functions + in->n_function_name;
	part.stacks = part.locations + in->n_location_outer;
	part.threads = part.stacks + in->n_stack_parent;
	part_code_map(&part);
	samples_add(&part);
	hits_add(&part);
	points_add(&part);
	tasks_add(&part);
}

struct shift {
	const uint64_t *starts_us;
	const double *drifts;
	const uint32_t *streams; // of each owner
	uint64_t per_us;
};

static void times_shift(struct u64_vec *times, const struct u32_vec *owners, struct shift shift)
{
	for (size_t i = 0; i < times->len; i++) {
		uint32_t stream = shift.streams[owners->at[i]];
		times->at[i] += shift.starts_us[stream] * shift.per_us +
				clock_gain((double)times->at[i], shift.drifts[stream]);
	}
}

void merger_finish(struct merger *merger, const double *drifts)
{
	struct builder *out = merger->builder;
	struct shift shift = { out->stream_start_us.at, drifts, out->series_stream.at, 1 };
	times_shift(&out->point_time_us, &out->point_series, shift);
	shift.streams = out->thread_stream.at;
	times_shift(&out->sample_time_us, &out->sample_thread, shift);
	times_shift(&out->hit_time_us, &out->hit_thread, shift);
	shift.per_us = NS_PER_US;
	times_shift(&out->task_queued_ns, &out->task_thread, shift);
	times_shift(&out->task_start_ns, &out->task_thread, shift);
	times_shift(&out->task_end_ns, &out->task_thread, shift);
	name_notes_add(out);
	for (size_t build = 0; build < merger->module_of_build.len; build++)
		if (merger->module_of_build.at[build] != build)
			return;
	VEC_FREE(&out->location_module);
}

void merger_deinit(struct merger *merger)
{
	map_deinit(&merger->builds);
	map_deinit(&merger->namesake_modules);
	map_deinit(&merger->namesakes);
	map_deinit(&merger->starts);
	map_deinit(&merger->locations);
	map_deinit(&merger->sources);
	VEC_FREE(&merger->module_of_build);
	VEC_FREE(&merger->module_taken);
	VEC_FREE(&merger->function_taken);
}
