// The activity of the GPUs: as series, as rows, and as an estimate of when a device worked.
#include "host/summary/offload.h"
#include "sonde/buf.h"
#include "sonde/clock.h"

#define PROCESS_SERIES_MAX 32

static const struct {
	const char *name, *unit;
} gauges[GAUGE_COUNT] = {
	[GAUGE_BUSY] = { "Busy", "%" },
	[GAUGE_MEMORY_BUSY] = { "Memory Busy", "%" },
	[GAUGE_MEMORY_USED] = { "Memory", "MB" },
	[GAUGE_POWER] = { "Power", "W" },
	[GAUGE_FREQUENCY] = { "Frequency", "GHz" },
};

static const char *const source_names[] = { "fdinfo", "PMU", "sysfs", "nvidia-smi" };

static bool is_of_clients(const struct activity_track *track)
{
	return track->key.source == SOURCE_CLIENTS;
}

static double scale_of(const struct activity_track *track)
{
	return track->key.gauge == GAUGE_BUSY ? 100 / track->capacity : 1;
}

static void series_add(const struct offload *offload, const struct activity_track *track)
{
	struct builder *builder = offload->findings->builder;
	const struct activity_key *key = &track->key;
	SCOPED_BUF struct buf name = { 0 };
	buf_format(&name, "GPU %s (%s%s%s", gauges[key->gauge].name,
		   offload->activity.gpus.at[key->gpu].name, *key->engine ? " " : "", key->engine);
	if (key->pid)
		buf_format(&name, ", %s %u", track->process, key->pid);
	buf_put_text(&name, !is_of_clients(track) && key->gauge <= GAUGE_MEMORY_USED
				    ? ", all programs)"
				    : ")");
	uint32_t series = builder_series(builder, buf_text(&name), gauges[key->gauge].unit);
	uint64_t reached_ns = 0;
	for (size_t i = 0; i < track->spans.len; i++) {
		const struct span *span = &track->spans.at[i];
		if (is_of_clients(track) && span->from_ns > reached_ns)
			builder_point(builder, series, span->from_ns / NS_PER_US, 0);
		reached_ns = span->to_ns;
		builder_point(builder, series, reached_ns / NS_PER_US,
			      span->value * scale_of(track));
	}
	if (is_of_clients(track) && offload->activity.read_ns > reached_ns)
		builder_point(builder, series, offload->activity.read_ns / NS_PER_US, 0);
}

// The ranks of a job share a GPU: their own work adds up, and what they saw of all work does not.
static void track_list(const struct offload *offload, const struct activity_track *track)
{
	const struct activity_key *key = &track->key;
	struct exposure exposure = spans_expose(&track->spans, &offload->unpaused);
	double unpaused_s = spans_expose(&offload->unpaused, &offload->unpaused).seconds;
	if ((is_of_clients(track) ? unpaused_s : exposure.seconds) <= 0)
		return;
	bool is_engine = key->gauge == GAUGE_BUSY;
	json_t *row = ledger_row(
		offload->ledger, is_engine ? "engines" : "gauges", "host", offload->host, "device",
		offload->activity.gpus.at[key->gpu].name, "name",
		!is_engine     ? gauges[key->gauge].name
		: *key->engine ? key->engine
			       : "all",
		"unit", gauges[key->gauge].unit, "source", source_names[key->source], NULL);
	ledger_add(row, "integral", exposure.integral * scale_of(track));
	ledger_add(row, is_of_clients(track) ? "peak_seconds" : "seconds",
		   is_of_clients(track) ? unpaused_s : exposure.seconds);
	ledger_add(row, "peak_value", exposure.peak * scale_of(track));
	if (is_of_clients(track))
		ledger_count(row, "streams", 1);
	if (is_engine && is_of_clients(track))
		ledger_add(row, "busy_s", exposure.integral);
	if (!track->shared.len)
		return;
	// Over the ranks of a host the first is a sum and the second the most, as for clients.
	double shared = spans_expose(&track->shared, &offload->unpaused).integral;
	ledger_add(row, "shared_integral", shared);
	ledger_add(row, "peak_shared_integral", shared);
	ledger_add(row, "repeated_integral",
		   spans_expose(&track->repeated, &offload->unpaused).integral);
}

// Gives how many there are, on each device.
static size_t processes_list(const struct offload *offload)
{
	SCOPED(map_deinit) struct map rows = { 0 };
	for (size_t i = 0; i < offload->activity.tracks.len; i++) {
		const struct activity_track *track = &offload->activity.tracks.at[i];
		if (!track->key.pid)
			continue;
		struct map_slot *slot = map_claim(&rows, track->key.pid, track->key.gpu);
		SCOPED_FREE char *pid = str_format("%u", track->key.pid);
		if (!slot->value)
			slot->pointer =
				ledger_row(offload->ledger, "processes", "host", offload->host,
					   "name", track->process, "pid", pid, "device",
					   offload->activity.gpus.at[track->key.gpu].name, NULL);
		struct exposure exposure = spans_expose(&track->spans, &offload->unpaused);
		if (track->key.gauge == GAUGE_BUSY)
			ledger_add(slot->pointer, "busy_s", exposure.integral);
		else
			ledger_add(slot->pointer, "peak_megabytes", exposure.peak);
	}
	ledger_rank(offload->ledger, "processes", "busy_s", OFFLOAD_ROWS_KEPT);
	return rows.len;
}

void offload_engines_add(struct offload *offload)
{
	const struct activity *activity = &offload->activity;
	for (size_t i = 0; i < activity->tracks.len; i++) {
		if (activity->tracks.at[i].key.pid)
			continue;
		series_add(offload, &activity->tracks.at[i]);
		track_list(offload, &activity->tracks.at[i]);
	}
	// One process alone has its device's series.
	size_t room = processes_list(offload) > 1 ? PROCESS_SERIES_MAX : 0;
	for (size_t gauge = 0; gauge < GAUGE_COUNT; gauge++) {
		for (size_t i = 0; i < activity->tracks.len && room; i++) {
			const struct activity_track *track = &activity->tracks.at[i];
			if (!track->key.pid || track->key.gauge != gauge)
				continue;
			series_add(offload, track);
			room--;
		}
	}
}

// The source that best tells when a GPU worked for the subject; -1 for none.
static int source_choose(const struct offload *offload, size_t gpu)
{
	const struct activity *activity = &offload->activity;
	bool has[ARRAY_LEN(source_names)] = { 0 };
	bool worked = false;
	for (size_t i = 0; i < activity->tracks.len; i++) {
		const struct activity_track *track = &activity->tracks.at[i];
		if (track->key.gpu != gpu || track->key.gauge != GAUGE_BUSY)
			continue;
		has[track->key.source] |= is_of_clients(track) || track->spans.len;
		worked |= is_of_clients(track) && track->spans.len;
	}
	// The queues of AMD's compute stack bypass the clients' counters.
	if (worked || (has[SOURCE_CLIENTS] && !has[SOURCE_SYSFS]))
		return SOURCE_CLIENTS;
	if (has[SOURCE_NVIDIA_SMI])
		return SOURCE_NVIDIA_SMI;
	if (!activity->opened[gpu] &&
	    offload->findings->stream->begin->subject != PB__SUBJECT__SUBJECT_SYSTEM)
		return -1;
	return has[SOURCE_PMU] ? SOURCE_PMU : has[SOURCE_SYSFS] ? SOURCE_SYSFS : -1;
}

static bool is_copy_engine(const char *name)
{
	return strstr(name, "copy") || strstr(name, "bcs") || strstr(name, "dma");
}

// Gives the time that the chosen tracks cover.
static struct span tracks_choose(const struct offload *offload, struct spans_walk *walk,
				 struct u32_vec *copies, bool *whole_devices)
{
	const struct activity *activity = &offload->activity;
	struct span covered = { UINT64_MAX, 0, 1 };
	for (size_t gpu = 0; gpu < activity->gpus.len && activity->tracks.len; gpu++) {
		int source = source_choose(offload, gpu);
		for (size_t i = 0; i < activity->tracks.len; i++) {
			const struct activity_track *track = &activity->tracks.at[i];
			if (track->key.gpu != gpu || (int)track->key.source != source ||
			    track->key.gauge != GAUGE_BUSY || track->key.pid ||
			    (!is_of_clients(track) && !track->spans.len))
				continue;
			VEC_PUSH(&walk->all, &track->spans);
			VEC_PUSH(copies, is_copy_engine(track->key.engine));
			*whole_devices |= !is_of_clients(track);
			bool is_tool = source == SOURCE_NVIDIA_SMI;
			covered.from_ns =
				MIN(covered.from_ns, is_tool ? track->spans.at[0].from_ns : 0);
			covered.to_ns = MAX(covered.to_ns,
					    is_tool ? VEC_LAST(&track->spans).to_ns : UINT64_MAX);
		}
	}
	return covered;
}

// Within a reading, the engines that compute are taken to overlap, and copies to take turns with
// them as far as the time allows.
void offload_estimate(struct offload *offload)
{
	SCOPED(spans_walk_deinit) struct spans_walk walk = { 0 };
	struct u32_vec copies = { 0 };
	bool whole_devices = false;
	double seconds[2] = { 0 };
	struct span covered = tracks_choose(offload, &walk, &copies, &whole_devices);
	for (size_t i = 0; i < offload->unpaused.len; i++)
		spans_add(&offload->measured,
			  (struct span){ MAX(offload->unpaused.at[i].from_ns, covered.from_ns),
					 MIN(offload->unpaused.at[i].to_ns, covered.to_ns), 1 });
	VEC_PUSH(&walk.all, &offload->measured);
	while (spans_walk_next(&walk)) {
		double shares[2] = { 0 };
		for (size_t i = 0; i < copies.len && VEC_LAST(&walk.values) > 0; i++)
			shares[copies.at[i] != 0] =
				MAX(shares[copies.at[i] != 0], MIN(walk.values.at[i], 1));
		shares[1] = MIN(shares[1], 1 - shares[0]);
		for (size_t i = 0; i < ARRAY_LEN(shares); i++)
			seconds[i] += shares[i] * ns_to_s(walk.to_ns - walk.from_ns);
		spans_add(&offload->busy,
			  (struct span){ walk.from_ns, walk.to_ns, shares[0] + shares[1] });
	}
	bool has_copies = false;
	for (size_t i = 0; i < copies.len; i++)
		has_copies |= copies.at[i] != 0;
	VEC_FREE(&copies);
	if (!offload->measured.len)
		return;
	ledger_count(offload->ledger, whole_devices ? "from_whole_devices" : "from_clients", 1);
	ledger_add(offload->ledger, "kernel_s", seconds[0]);
	if (has_copies)
		ledger_add(offload->ledger, "transfer_s", seconds[1]);
}
