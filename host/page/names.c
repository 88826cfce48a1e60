#include "host/page/names.h"

#include "host/base/text.h"
#include "host/page/palette.h"
#include "host/profile/mpi_calls.h"

json_t *json_safe_text(const char *text)
{
	SCOPED_FREE char *safe = text_safe(text);
	return json_string(safe);
}

json_t *json_safe_copy(json_t *value)
{
	const char *key;
	size_t i;
	json_t *child;
	if (json_is_string(value))
		return json_safe_text(json_string_value(value));
	if (!json_is_object(value) && !json_is_array(value))
		return json_incref(value);
	json_t *copy = json_is_object(value) ? json_object() : json_array();
	json_array_foreach(value, i, child)
		json_array_append_new(copy, json_safe_copy(child));
	json_object_foreach(value, key, child) {
		SCOPED_FREE char *safe = text_safe(key);
		json_object_set_new(copy, safe, json_safe_copy(child));
	}
	return copy;
}

static json_t *label_of(const struct names *names, enum grouping grouping, struct subject subject)
{
	SCOPED_BUF struct buf label = { 0 };
	grouping_label(names->profile, grouping, subject, &label);
	return json_safe_text(buf_text(&label));
}

uint32_t names_find(const struct names *names, enum grouping grouping, uint64_t key)
{
	return (uint32_t)map_get(&names->index, grouping, key);
}

uint32_t names_add(struct names *names, const char *list, enum grouping grouping, uint64_t key,
		   json_t *item)
{
	json_t *items = json_object_get(names->json, list);
	json_array_append_new(items, item);
	map_claim(&names->index, grouping, key)->value = json_array_size(items);
	return (uint32_t)json_array_size(items) - 1;
}

uint32_t names_labelled(struct names *names, const char *list, enum grouping grouping,
			struct subject subject)
{
	uint64_t key = grouping_key(names->profile, grouping, subject);
	uint32_t found = names_find(names, grouping, key);
	return found ? found - 1
		     : names_add(names, list, grouping, key, label_of(names, grouping, subject));
}

static json_t *frame_json(json_t *name, uint32_t module, uint32_t colour)
{
	return json_pack("{s:o, s:I, s:o}", "name", name, "module", (json_int_t)module, "colour",
			 json_sprintf("#%06x", colour));
}

void names_init(struct names *names, const struct profile *profile)
{
	static const char *const lists[] = { "modules", "objects",   "calls",
					     "hosts",	"streams",   "processes",
					     "threads", "taskNames", "queues" };
	json_t *total = frame_json(json_string("Total"), 0, COLOUR_OF_GROUP);
	*names = (struct names){
		profile, json_pack("{s:[o], s:[{s:i}]}", "frames", total, "tasks", "name", 0),
		palette_make(profile), mem_zalloc(profile->table->n_stream_host, sizeof(uint32_t))
	};
	ARRAY_EACH(list, lists)
		json_object_set_new(names->json, *list, json_array());
	names_object(names, (struct subject){ 0 });
	names_call(names, (struct subject){ 0 });
}

void names_deinit(struct names *names)
{
	json_decref(names->json);
	free(names->colours);
	free(names->streams);
	map_deinit(&names->index);
}

uint32_t names_function(struct names *names, struct subject subject)
{
	const Pb__Profile *in = names->profile->table;
	uint32_t function = in->location_function[subject.location];
	uint32_t found = names_find(names, GROUP_FUNCTION, function);
	if (found)
		return found - 1;
	const char *full = profile_text(names->profile, in->function_full[function]);
	const char *file = profile_text(names->profile, in->function_file[function]);
	json_t *frame = frame_json(label_of(names, GROUP_FUNCTION, subject),
				   names_labelled(names, "modules", GROUP_MODULE, subject),
				   names->colours[function]);
	if (*full && in->function_full[function] != in->function_name[function])
		json_object_set_new(frame, "full", json_safe_text(full));
	if (*file)
		json_object_set_new(frame, "file", json_safe_text(path_base(file)));
	if (in->function_kind[function] == FUNCTION_UNSAMPLED)
		json_object_set_new(frame, "kind", json_string("unsampled"));
	return names_add(names, "frames", GROUP_FUNCTION, function, frame);
}

uint32_t names_program(struct names *names, struct subject subject)
{
	uint32_t name = names->profile->table->thread_process[subject.thread];
	uint32_t found = names_find(names, GROUP_PROGRAM, name);
	if (found)
		return found - 1;
	json_t *frame = frame_json(label_of(names, GROUP_PROCESS, subject), 0, COLOUR_OF_GROUP);
	json_object_set_new(frame, "kind", json_string("process"));
	return names_add(names, "frames", GROUP_PROGRAM, name, frame);
}

static uint32_t names_process(struct names *names, struct subject subject)
{
	uint64_t key = grouping_key(names->profile, GROUP_PROCESS, subject);
	uint32_t found = names_find(names, GROUP_PROCESS, key);
	if (found)
		return found - 1;
	json_int_t stream = names->streams[subject_stream(names->profile, subject)] - 1;
	return names_add(names, "processes", GROUP_PROCESS, key,
			 json_pack("{s:o, s:I, s:I}", "name",
				   label_of(names, GROUP_PROCESS, subject), "pid",
				   (json_int_t)names->profile->table->thread_pid[subject.thread],
				   "stream", stream));
}

static uint32_t thread_add(struct names *names, struct subject subject, uint32_t track_found)
{
	json_int_t process = names_process(names, subject);
	json_t *thread = json_pack("{s:o, s:I}", "name", label_of(names, GROUP_THREAD, subject),
				   "process", process);
	if (track_found)
		json_object_set_new(thread, "track", json_integer(track_found - 1));
	return names_add(names, "threads", GROUP_THREAD, subject.thread, thread);
}

uint32_t names_thread(struct names *names, struct subject subject)
{
	uint32_t found = names_find(names, GROUP_THREAD, subject.thread);
	if (found)
		return found - 1;
	struct subject track = { .thread = names->profile->table->thread_track[subject.thread] };
	if (track.thread != subject.thread && !names_find(names, GROUP_THREAD, track.thread))
		thread_add(names, track, 0);
	return thread_add(names, subject, names_find(names, GROUP_THREAD, track.thread));
}

uint32_t names_call(struct names *names, struct subject subject)
{
	uint32_t call = names_labelled(names, "calls", GROUP_MPI_CALL, subject);
	if (subject.call == MPI_CALL_UNSAMPLED)
		json_object_set_new(names->json, "unsampledCall", json_integer(call));
	return call;
}

uint32_t names_object(struct names *names, struct subject subject)
{
	return names_labelled(names, "objects", GROUP_OBJECT, subject);
}
