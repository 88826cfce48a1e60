// speedscope's own format. Its "evented" profiles name only the frames that change from one sample
// to the next, where its "sampled" ones would repeat every stack in full.
#include "host/export/export.h"
#include "host/export/tracks.h"
#include "host/report/command_line.h"
#include "host/report/put.h"

struct writer {
	const struct report_request *request;
	const struct nodes *tree;
	struct buf out;
	// 1 + the frame of each function that has one. The rows of threads follow the functions.
	uint32_t *frames;
	struct u32_vec functions, opening;
	uint32_t node; // whose stack is open
	uint64_t at;
	bool has_events;
};

static void frame_event_put(struct writer *writer, const char *type, uint32_t function)
{
	if (!writer->frames[function])
		writer->frames[function] = 1 + (uint32_t)VEC_PUSH(&writer->functions, function);
	buf_put_text(&writer->out, writer->has_events ? ",{\"type\":\"" : "{\"type\":\"");
	buf_put_text(&writer->out, type);
	buf_put_text(&writer->out, "\",\"frame\":");
	put_count(&writer->out, writer->frames[function] - 1);
	buf_put_text(&writer->out, ",\"at\":");
	put_count(&writer->out, writer->at);
	put_char(&writer->out, '}');
	put_spill(&writer->out, writer->request->output.file);
	writer->has_events = true;
}

static void event_put(struct writer *writer, const char *type, uint32_t node)
{
	frame_event_put(writer, type,
			node_function(writer->request->profile, &writer->tree->at[node]));
}

static void stack_put(struct writer *writer, uint32_t node, uint64_t weight)
{
	const struct node *nodes = writer->tree->at;
	// In pre-order, the later of two nodes is never an ancestor of the earlier.
	for (uint32_t from = writer->node, to = node; from != to;) {
		if (from > to) {
			event_put(writer, "C", from);
			from = nodes[from].parent;
		} else {
			VEC_PUSH(&writer->opening, to);
			to = nodes[to].parent;
		}
	}
	while (writer->opening.len)
		event_put(writer, "O", writer->opening.at[--writer->opening.len]);
	writer->node = node;
	writer->at += weight;
}

// The stacks of a renamed thread begin with the name that it had then.
static void steps_put(struct writer *writer, const struct track *track)
{
	uint32_t functions = (uint32_t)writer->request->profile->table->n_function_name;
	const struct step *steps = track->steps.at;
	for (size_t i = 0; i < track->steps.len;) {
		uint32_t row = steps[i].thread;
		if (row != track->thread)
			frame_event_put(writer, "O", functions + row);
		for (; i < track->steps.len && steps[i].thread == row; i++)
			stack_put(writer, steps[i].node, steps[i].weight);
		stack_put(writer, 0, 0);
		if (row != track->thread)
			frame_event_put(writer, "C", functions + row);
	}
}

static void profile_begin(struct writer *writer, bool is_first, const char *name)
{
	const struct report_request *request = writer->request;
	buf_format(&writer->out,
		   "%s\n{\"type\":\"evented\",\"unit\":\"%s\",\"name\":", is_first ? "" : ",",
		   metric_is_time(request->profile, request->query->metric) ? "nanoseconds"
									    : "none");
	put_json_text(&writer->out, name);
	buf_put_text(&writer->out, ",\"startValue\":0,\"events\":[");
	writer->at = 0;
	writer->has_events = false;
}

static void profile_end(struct writer *writer)
{
	stack_put(writer, 0, 0);
	buf_put_text(&writer->out, "],\"endValue\":");
	put_count(&writer->out, writer->at);
	put_char(&writer->out, '}');
}

static void frames_put(struct writer *writer)
{
	const struct profile *profile = writer->request->profile;
	const Pb__Profile *in = profile->table;
	for (size_t i = 0; i < writer->functions.len; i++) {
		uint32_t function = writer->functions.at[i];
		buf_put_text(&writer->out, i ? ",\n{\"name\":" : "\n{\"name\":");
		if (function >= in->n_function_name) {
			uint32_t name = in->thread_name[function - in->n_function_name];
			put_json_text(&writer->out, profile_text(profile, name));
			put_char(&writer->out, '}');
			continue;
		}
		uint32_t file = in->function_file[function];
		put_json_text(&writer->out, profile_text(profile, in->function_name[function]));
		buf_put_text(&writer->out, ",\"file\":");
		put_json_text(
			&writer->out,
			profile_text(profile,
				     file ? file : in->module_name[in->function_module[function]]));
		if (in->function_line[function])
			buf_format(&writer->out, ",\"line\":%u", in->function_line[function]);
		put_char(&writer->out, '}');
	}
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	SCOPED(tracks_deinit) struct tracks tracks;
	tracks_init(&tracks, profile, request->query, WEIGH_METRIC);
	report_note_misses(request, tracks.list.len);
	SCOPED_FREE uint32_t *frames = mem_zalloc(
		profile->table->n_function_name + profile->table->n_thread_pid, sizeof(*frames));
	struct writer writer = { request, &tracks.tree, .frames = frames };
	buf_put_text(&writer.out,
		     "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		     "\"exporter\":\"sonde\",\"activeProfileIndex\":0,\"name\":");
	SCOPED_FREE char *line = command_line_of(profile->summary);
	put_json_text(&writer.out, request->with_arguments && *line ? line : request->result->dir);
	buf_put_text(&writer.out, ",\"profiles\":[");
	// speedscope cannot add threads up by itself.
	if (tracks.list.len != 1) {
		profile_begin(&writer, true, "All threads");
		for (uint32_t node = 1; node < tracks.tree.len; node++)
			stack_put(&writer, node, tracks.tree.at[node].self.weight);
		profile_end(&writer);
	}
	for (size_t i = 0; i < tracks.list.len; i++) {
		const struct track *track = &tracks.list.at[i];
		SCOPED_BUF struct buf name = { 0 };
		grouping_label_alone(profile, GROUP_THREAD,
				     (struct subject){ .thread = track->thread }, &name);
		profile_begin(&writer, tracks.list.len == 1, buf_text(&name));
		steps_put(&writer, track);
		profile_end(&writer);
	}
	buf_put_text(&writer.out, "],\n\"shared\":{\"frames\":[");
	frames_put(&writer);
	buf_put_text(&writer.out, "]}}\n");
	put_flush(&writer.out, request->output.file);
	buf_deinit(&writer.out);
	VEC_FREE(&writer.functions);
	VEC_FREE(&writer.opening);
	return NULL;
}

const struct report export_speedscope = { "speedscope", "each thread in order, for speedscope.app",
					  print, HAS_NO_GROUPS | HAS_NO_LIMIT };
