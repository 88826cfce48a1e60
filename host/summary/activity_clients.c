// Engine time and memory by process, from the fdinfo of the subject's descriptors.
#include "host/summary/activity.h"
#include "host/summary/fdinfo.h"
#include "sonde/digest.h"

#define DESCRIPTORS_MAX 1024
#define CAPACITY_MAX 1024
#define NAME_MAX_BYTES 64

struct descriptor {
	uint32_t id, pid;
	char *process, *node;
	struct fdinfo info;
};

// Of one engine of one client.
struct counter {
	uint64_t highest;	  // a counter may step back for a while
	uint64_t total, total_ns; // all cycles, and when they were read
	double unsettled;	  // what it has counted that is in no track yet
	double unseen;		  // what it had counted at its first reading, until that is settled
	uint64_t unseen_ns;	  // how long it can have counted unseen during the collection
};

struct clients {
	struct activity *activity;
	bool launched;
	VEC(struct descriptor) descriptors; // the oldest first
	struct map counters;		    // by client and engine
	struct map births; // by client: the earliest time that it may count from, plus one
	struct map taken;  // the clients of this reading
	struct map shared; // by track and region: 1 + the most that a client shares in this reading
	struct span span;  // since the reading before
	uint64_t searches, searched_ns[3]; // the latest first
};

static void descriptor_deinit(struct descriptor *descriptor)
{
	free(descriptor->process);
	free(descriptor->node);
	fdinfo_deinit(&descriptor->info);
}

static char *name_of(ProtobufCBinaryData field)
{
	return str_from(field.data, MIN(field.len, NAME_MAX_BYTES));
}

static void text_take(struct clients *clients, const Pb__Readings__Text *text)
{
	size_t at = 0;
	while (at < clients->descriptors.len && clients->descriptors.at[at].id != text->id)
		at++;
	if (at == clients->descriptors.len) {
		if (!text->pid || at == DESCRIPTORS_MAX)
			return;
		VEC_PUSH(&clients->descriptors,
			 { text->id, text->pid, name_of(text->process), name_of(text->node) });
	}
	struct descriptor *descriptor = &clients->descriptors.at[at];
	SCOPED_FREE char *lines = pb_to_text(text->text);
	if (!text->partial)
		fdinfo_deinit(&descriptor->info);
	fdinfo_update(&descriptor->info, lines);
	if (!text->ended)
		return;
	descriptor_deinit(descriptor);
	memmove(descriptor, descriptor + 1,
		(--clients->descriptors.len - at) * sizeof(*descriptor));
}

// A client counts from 0, so all of it is ours if it was opened during the collection. A search may
// just miss a new process, hence the one before the last.
static void birth_note(struct clients *clients, uint64_t client)
{
	struct map_slot *slot = map_claim(&clients->births, client, 0);
	if (!slot->value)
		slot->value = 1 + (clients->launched	   ? 0
				   : clients->searches < 2 ? clients->span.to_ns
							   : clients->searched_ns[2]);
}

// What one count is worth; 0 while that is unknown.
static double ns_per_count(struct counter *counter, const struct fdinfo_part *part, uint64_t now_ns)
{
	uint64_t total = part->values[FDINFO_TOTAL_CYCLES];
	if (part->has[FDINFO_BUSY_NS])
		return 1;
	if (!part->has[FDINFO_TOTAL_CYCLES])
		return 1e9 / (double)part->values[FDINFO_MAX_HZ];
	double rate = total > counter->total ? (double)(now_ns - counter->total_ns) /
						       (double)(total - counter->total)
					     : 0;
	if (total != counter->total) {
		counter->total = total;
		counter->total_ns = now_ns;
	}
	return rate;
}

// How long the engine has worked for the client since the last call.
static double busy_ns_take(struct clients *clients, uint64_t client, const struct fdinfo_part *part,
			   double capacity)
{
	uint64_t now_ns = clients->span.to_ns;
	uint64_t count = part->values[part->has[FDINFO_BUSY_NS] ? FDINFO_BUSY_NS : FDINFO_CYCLES];
	struct map_slot *slot =
		map_claim(&clients->counters, client, XXH3_64bits(part->name, strlen(part->name)));
	struct counter *counter = slot->pointer;
	if (!counter) {
		counter = slot->pointer = MEM_NEW(struct counter);
		*counter = (struct counter){ count, part->values[FDINFO_TOTAL_CYCLES], now_ns,
					     .unseen = (double)count,
					     .unseen_ns = now_ns + 1 -
							  map_get(&clients->births, client, 0) };
	}
	counter->unsettled += (double)(count - MIN(count, counter->highest));
	counter->highest = MAX(counter->highest, count);
	double rate = ns_per_count(counter, part, now_ns);
	if (rate <= 0)
		return 0;
	// With more than it can have had time for, it is an old client that was handed over.
	if (counter->unseen * rate <= 2 * capacity * (double)counter->unseen_ns)
		counter->unsettled += counter->unseen;
	double busy_ns = counter->unsettled * rate;
	counter->unsettled = counter->unseen = 0;
	return busy_ns;
}

// The device's track for a `pid` of 0, and else the process's. NULL if there are too many.
static struct activity_track *track_of(struct clients *clients, const struct descriptor *descriptor,
				       struct activity_key key, uint32_t pid)
{
	key.pid = pid;
	struct activity_track *track = activity_track(clients->activity, key);
	if (track && pid && !track->process)
		track->process = str_dup(descriptor->process);
	return track;
}

static void value_add(const struct clients *clients, struct spans *spans, double value)
{
	if (value > 0)
		spans_add(spans,
			  (struct span){ clients->span.from_ns, clients->span.to_ns, value });
}

static void busy_add(struct clients *clients, const struct descriptor *descriptor,
		     struct activity_key key, double capacity, double value)
{
	const uint32_t pids[] = { 0, descriptor->pid };
	ARRAY_EACH(pid, pids) {
		struct activity_track *track =
			*pid && value <= 0 ? NULL : track_of(clients, descriptor, key, *pid);
		if (!track)
			continue;
		track->capacity = MAX(track->capacity, capacity);
		value_add(clients, &track->spans, value);
	}
}

// The kernel says how much of a client's memory is shared, and not with whom. So in each region,
// only the client that shares the most has that part counted.
static void region_add(struct clients *clients, const struct descriptor *descriptor,
		       struct activity_key key, const struct fdinfo_part *region, uint64_t bytes)
{
	const uint32_t pids[] = { 0, descriptor->pid };
	uint64_t shared = MIN(region->values[FDINFO_SHARED_BYTES], bytes);
	ARRAY_EACH(pid, pids) {
		struct activity_track *track =
			*pid && !bytes ? NULL : track_of(clients, descriptor, key, *pid);
		if (!track)
			continue;
		struct map_slot *most = map_claim(&clients->shared, (uint64_t)*pid << 32 | key.gpu,
						  XXH3_64bits(region->name, strlen(region->name)));
		uint64_t repeated = most->value ? MIN(shared, most->value - 1) : 0;
		most->value = MAX(MIN(shared, UINT64_MAX - 1) + 1, most->value);
		value_add(clients, &track->spans, (double)(bytes - repeated) / 1e6);
		value_add(clients, &track->shared, (double)(shared - repeated) / 1e6);
		value_add(clients, &track->repeated, (double)repeated / 1e6);
	}
}

static bool is_engine(const struct fdinfo_part *part)
{
	return part->has[FDINFO_BUSY_NS] ||
	       (part->has[FDINFO_CYCLES] &&
		(part->has[FDINFO_TOTAL_CYCLES] || part->values[FDINFO_MAX_HZ]));
}

static void descriptor_read(struct clients *clients, const struct descriptor *descriptor)
{
	const struct fdinfo *info = &descriptor->info;
	size_t gpu = gpus_place(&clients->activity->gpus, info->slot, descriptor->node);
	struct activity_key memory = { gpu, SOURCE_CLIENTS, GAUGE_MEMORY_USED, 0, "" };
	// Without an id, a process's descriptors on a device may all be one client.
	uint64_t client = XXH3_64bits_withSeed(info->client, strlen(info->client),
					       gpu << 32 | (*info->client ? 0 : descriptor->pid));
	clients->activity->opened[gpu] = true;
	if (!*clients->activity->gpus.at[gpu].driver)
		str_replace(&clients->activity->gpus.at[gpu].driver, str_dup(info->driver));
	if (map_get(&clients->taken, client, 0))
		return;
	map_claim(&clients->taken, client, 0)->value = 1;
	birth_note(clients, client);
	VEC_EACH(part, &info->parts) {
		uint64_t bytes;
		if (fdinfo_region_bytes(part, &bytes))
			region_add(clients, descriptor, memory, part, bytes);
	}
	VEC_EACH(part, &info->parts) {
		double capacity = (double)MIN(MAX(part->values[FDINFO_CAPACITY], 1), CAPACITY_MAX);
		struct activity_key key = { gpu, SOURCE_CLIENTS, GAUGE_BUSY, 0, part->name };
		if (is_engine(part) && !*clients->activity->gpus.at[gpu].switch_off)
			busy_add(clients, descriptor, key, capacity,
				 busy_ns_take(clients, client, part, capacity) /
					 (double)(clients->span.to_ns - clients->span.from_ns));
	}
}

static void reading_take(struct clients *clients, const Pb__Readings *readings, uint64_t time_ns)
{
	// A reading lists the newest first.
	for (size_t i = readings->n_texts; i--;)
		if (readings->texts[i]->origin == PB__READINGS__TEXT__ORIGIN__CLIENT)
			text_take(clients, readings->texts[i]);
	if (time_ns <= clients->span.to_ns)
		return;
	clients->span = (struct span){ clients->span.to_ns, time_ns };
	if (readings->searched) {
		memmove(clients->searched_ns + 1, clients->searched_ns, 2 * sizeof(uint64_t));
		clients->searched_ns[0] = time_ns;
		clients->searches++;
	}
	map_clear(&clients->taken);
	map_clear(&clients->shared);
	for (size_t i = 0; i < clients->descriptors.len; i++)
		descriptor_read(clients, &clients->descriptors.at[i]);
}

void activity_read_clients(struct activity *activity, const struct stream *stream)
{
	struct clients clients = { activity,
				   stream->begin->subject == PB__SUBJECT__SUBJECT_LAUNCHED };
	for (size_t i = 0; i < stream->readings.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Readings *readings =
			stream_record(&parcel, stream->readings.at[i])->readings;
		activity->hidden = MAX(activity->hidden, readings->hidden);
		reading_take(&clients, readings, stream_since_start_ns(stream, readings->time_ns));
	}
	activity->read_ns = clients.span.to_ns;
	for (size_t i = 0; i < activity->tracks.len; i++)
		if (activity->tracks.at[i].key.gauge == GAUGE_BUSY)
			spans_spread(&activity->tracks.at[i].spans,
				     activity->tracks.at[i].capacity);
	for (size_t i = 0; i < clients.descriptors.len; i++)
		descriptor_deinit(&clients.descriptors.at[i]);
	VEC_FREE(&clients.descriptors);
	MAP_EACH(slot, &clients.counters)
		free(slot->pointer);
	map_deinit(&clients.counters);
	map_deinit(&clients.births);
	map_deinit(&clients.taken);
	map_deinit(&clients.shared);
}
