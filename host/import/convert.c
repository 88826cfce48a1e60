#include "host/import/convert.h"

#include "host/base/text.h"
#include "proto/facts.h"
#include "sonde/clock.h"

#define SEGMENT_NS (4 * NS_PER_S)
#define SEGMENT_MIN_SAMPLES 1000
#define PROGRESS_EVERY_RECORDS 1024
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define KERNEL_TYPES_END 23
#define PERF_TYPES_END 87

// One bit, whose meaning depends on the record.
#define MISC_DATA_MAPPING (1U << 13)
#define MISC_EXEC (1U << 13)
#define MISC_ALREADY_RUNNING (1U << 13)
#define MISC_FILTERED_OUT (1U << 15)

void conversion_deinit(struct conversion *conversion)
{
	if (conversion->encoder)
		encoder_destroy(conversion->encoder);
	weights_deinit(&conversion->weights);
	frames_deinit(&conversion->frames);
	processes_deinit(&conversion->processes);
	mapped_deinit(&conversion->mapped);
	order_deinit(&conversion->order);
	writer_deinit(&conversion->writer);
	reader_close(&conversion->reader);
	recording_deinit(&conversion->recording);
}

static void chunk_flush(struct conversion *conversion)
{
	size_t len;
	const Pb__Definitions__Region *regions = encoder_new_regions(conversion->encoder, &len);
	Pb__Chunk chunk;
	for (size_t i = 0; i < len; i++)
		mapped_touch(&conversion->mapped, regions[i].kind, regions[i].id);
	if (encoder_flush(conversion->encoder, &chunk))
		WRITER_PUT(&conversion->writer, CHUNK, chunk, &chunk);
}

static void encoder_begin(struct conversion *conversion, const struct recorded_sample *sample,
			  const struct code_map *code)
{
	const struct recorded_event *timer = recorded_events_timer(&conversion->recording.events);
	frames_choose_arch(&conversion->frames, conversion->recording.machine, sample, code);
	const struct arch *arch = conversion->frames.arch;
	struct sample_layout layout = { arch->name,
					timer ? MIN(recorded_event_interval_ns(timer), NS_PER_S)
					      : 0,
					arch->perf_mask, arch->perf_sp, arch->perf_pc };
	conversion->encoder = encoder_create(&layout, 0);
	conversion->tally.first_ns = conversion->segment_ns = sample->time_ns;
}

static void segment_check(struct conversion *conversion)
{
	const struct record_tally *tally = &conversion->tally;
	bool is_over = encoder_segment_is_full(conversion->encoder) ||
		       (tally->samples % SEGMENT_MIN_SAMPLES == 0 &&
			tally->last_ns - conversion->segment_ns >= SEGMENT_NS);
	if (is_over || encoder_chunk_is_full(conversion->encoder))
		chunk_flush(conversion);
	if (is_over) {
		encoder_restart(conversion->encoder);
		conversion->segment_ns = tally->last_ns;
	}
}

static bool sample_take(struct conversion *conversion, struct record record)
{
	struct recorded_events *events = &conversion->recording.events;
	struct record_tally *tally = &conversion->tally;
	struct recorded_sample sample;
	if (!recorded_sample_parse(events, record, &sample))
		return false;
	recorded_events_settle(events);
	struct recorded_thread *thread =
		processes_thread(&conversion->processes, sample.pid, sample.tid);
	if (!conversion->encoder)
		encoder_begin(conversion, &sample, &thread->process->code);
	struct extra extra = weights_of(&conversion->weights, events, &sample, thread);
	struct raw_sample raw = { .time_ns = sample.time_ns,
				  .cpu = sample.cpu < CPUS_MAX ? sample.cpu : ID_UNKNOWN,
				  .extra = &extra };
	struct sieve_rules rules;
	frames_make(&conversion->frames, &sample, thread->process, &raw, &rules);
	encoder_sample(conversion->encoder, &thread->sampled, &rules, &raw);
	sample.event->samples++;
	tally->samples++;
	tally->first_ns = MIN(tally->first_ns, sample.time_ns);
	tally->last_ns = MAX(tally->last_ns, sample.time_ns);
	segment_check(conversion);
	return true;
}

static bool mapping_take(struct conversion *conversion, struct record record)
{
	struct recorded_mapping mapping;
	unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!recorded_mapping_parse(record, &mapping))
		return false;
	if (mode == PERF_RECORD_MISC_KERNEL) {
		char *id = build_id_text(mapping.build_id.at, mapping.build_id.left);
		if (id && str_starts(mapping.path, KERNEL_PATH))
			str_replace(&conversion->recording.kernel_build_id, MEM_TAKE(id));
		free(id);
		mapped_add_kernel(&conversion->mapped, &mapping);
	} else if (mode <= PERF_RECORD_MISC_USER && !(record.misc & MISC_DATA_MAPPING) &&
		   mapping.start < mapping.end && !str_starts(mapping.path, "[stack")) {
		processes_map(&conversion->processes, (struct task_ids){ mapping.pid, mapping.tid },
			      mapped_add(&conversion->mapped, &mapping));
	}
	return true;
}

static bool name_take(struct conversion *conversion, struct record record, uint64_t time_ns)
{
	const struct recorded_events *events = &conversion->recording.events;
	struct task_ids task = { .pid = fields_u32(&record.body) };
	task.tid = fields_u32(&record.body);
	const char *name = cursor_string(&record.body.in);
	// Kernels before 3.16 do not tell an exec from a change of name.
	bool marks_exec = false;
	VEC_EACH(event, &events->list)
		marks_exec |= event->marks_exec;
	if (name && record.misc & MISC_EXEC)
		processes_exec(&conversion->processes, task, name);
	else if (name)
		processes_rename(&conversion->processes, task, name, !time_ns || !marks_exec);
	return name != NULL;
}

static bool task_take(struct conversion *conversion, struct record record)
{
	struct task_ids task = { .pid = fields_u32(&record.body) };
	struct task_ids parent = { .pid = fields_u32(&record.body) };
	task.tid = fields_u32(&record.body);
	parent.tid = fields_u32(&record.body);
	uint64_t time_ns = fields_u64(&record.body);
	if (record.body.in.failed)
		return false;
	// For a task that was already running perf makes up a fork, and its name and mappings
	// follow.
	if (record.type == PERF_RECORD_EXIT)
		processes_exit(&conversion->processes, task, time_ns);
	else if (time_ns && !(record.misc & MISC_ALREADY_RUNNING))
		processes_fork(&conversion->processes, task, parent);
	return true;
}

static bool record_apply(struct conversion *conversion, struct record record, uint64_t time_ns)
{
	struct record_tally *tally = &conversion->tally;
	switch (record.type) {
	case PERF_RECORD_SAMPLE:
		return sample_take(conversion, record);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return mapping_take(conversion, record);
	case PERF_RECORD_COMM:
		return name_take(conversion, record, time_ns);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return task_take(conversion, record);
	case PERF_RECORD_LOST:
		fields_u64(&record.body);
		tally->overrun += fields_u64(&record.body);
		return true;
	case PERF_RECORD_LOST_SAMPLES:
		if (!(record.misc & MISC_FILTERED_OUT))
			*(time_ns ? &tally->dropped : &tally->recounted) +=
				fields_u64(&record.body);
		return true;
	case PERF_RECORD_KSYMBOL:
		mapped_add_kernel_symbol(&conversion->mapped, record.body);
		return true;
	default:
		tally->throttles += record.type == PERF_RECORD_THROTTLE;
		tally->has_deferred_chains |= record.type == RECORD_DEFERRED_CHAIN;
		return true;
	}
}

static bool may_go_on(const struct conversion *conversion)
{
	return !conversion->writer.failure && !processes_are_too_many(&conversion->processes);
}

static void record_deliver(void *receiver, struct record record, uint64_t time_ns)
{
	struct conversion *conversion = receiver;
	if (may_go_on(conversion))
		conversion->tally.malformed += !record_apply(conversion, record, time_ns);
}

// Gives the record's time, or 0.
static uint64_t record_take(struct conversion *conversion, struct record record)
{
	struct record_tally *tally = &conversion->tally;
	if (record.type < KERNEL_TYPES_END) {
		uint64_t time_ns = record_time_ns(&conversion->recording.events, record);
		if (record.type == PERF_RECORD_SAMPLE)
			recorded_sample_trim(&conversion->recording.events, &record);
		order_add(&conversion->order, record, time_ns);
		return time_ns;
	}
	if (record.type == RECORD_FINISHED_ROUND && conversion->reader.sources.len == 1)
		order_end_round(&conversion->order);
	tally->has_trace |= record.type == RECORD_AUXTRACE;
	tally->unknown += record.type < RECORD_ATTR || record.type >= PERF_TYPES_END;
	if (!recording_take_record(&conversion->recording, record))
		tally->malformed += record.type != RECORD_FEATURE && record.type != RECORD_BUILD_ID;
	return 0;
}

// The parts of a folder are read abreast, so that the window of the order is enough for them.
static struct source *source_choose(const struct reader *reader, const uint64_t *times_ns)
{
	size_t best = SIZE_MAX;
	for (size_t i = 0; i < reader->sources.len; i++)
		if (reader->sources.at[i].end == SOURCE_OPEN &&
		    (best == SIZE_MAX || times_ns[i] < times_ns[best]))
			best = i;
	return best == SIZE_MAX ? NULL : &reader->sources.at[best];
}

static void progress_show(const struct conversion *conversion, struct console *console,
			  uint64_t *shown_ns)
{
	const struct reader *reader = &conversion->reader;
	if (clock_now_ns() - *shown_ns < PROGRESS_INTERVAL_NS)
		return;
	*shown_ns = clock_now_ns();
	SCOPED_FREE char *detail =
		str_format("%s samples", text_count(conversion->tally.samples).text);
	if (reader->data_bytes)
		console_progress(console, "importing", reader_passed_bytes(reader),
				 reader->data_bytes, detail);
	else
		console_status(console, "importing: %s", detail);
}

void conversion_run(struct conversion *conversion, struct console *console)
{
	struct reader *reader = &conversion->reader;
	SCOPED_FREE uint64_t *times_ns = mem_zalloc(reader->sources.len, sizeof(*times_ns));
	uint64_t records = 0;
	uint64_t shown_ns = clock_now_ns();
	struct record record;
	conversion->order = (struct order){ record_deliver, conversion, ORDER_WINDOW_BYTES };
	for (struct source *source;
	     may_go_on(conversion) && (source = source_choose(reader, times_ns));) {
		uint64_t *time_ns = &times_ns[source - reader->sources.at];
		uint64_t own_ns =
			source_next(source, &record) ? record_take(conversion, record) : 0;
		*time_ns = MAX(*time_ns, own_ns);
		if (++records % PROGRESS_EVERY_RECORDS == 0)
			progress_show(conversion, console, &shown_ns);
	}
	order_finish(&conversion->order);
	recorded_events_settle(&conversion->recording.events);
	if (conversion->encoder)
		chunk_flush(conversion);
}
