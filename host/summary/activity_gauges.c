// What sysfs and nvidia-smi say of whole devices.
#include <ctype.h>
#include <math.h>

#include "host/summary/activity.h"
#include "sonde/buf.h"
#include "sonde/clock.h"

#define LINE_MAX_BYTES 300
// A line of nvidia-smi's speaks for the time since the one before, unless that is long ago.
#define TOOL_REACH_NS (1500 * NS_PER_MS)
#define TOOL_FIRST_REACH_NS (100 * NS_PER_MS)

// From nvidia-smi's units: percent, MiB, W and MHz.
static const double tool_scales[GAUGE_COUNT] = { 1, 1, 1.048576, 1, 1e-3 };

struct file {
	const struct gauge_file *kind; // NULL if it is none that is known
	size_t gpu;
	double value; // NAN while it cannot be read
};

struct gauges {
	struct activity *activity;
	VEC(struct file) files;
	struct buf line;
	uint64_t heard_ns[GPUS_MAX];
};

// NAN for what is no number, such as "[N/A]".
static double number_of(const char *text)
{
	char *end;
	double number = strtod(text, &end);
	return isdigit((unsigned char)text[strspn(text, " ")]) && !end[strspn(end, " \r\n")] &&
			       number < 1e18
		       ? number
		       : NAN;
}

static void gauge_add(struct activity *activity, struct activity_key key, struct span span)
{
	struct activity_track *track = isnan(span.value) ? NULL : activity_track(activity, key);
	if (key.gauge == GAUGE_BUSY)
		span.value = MIN(span.value / 100, 1);
	if (track && (!track->spans.len || VEC_LAST(&track->spans).to_ns < span.to_ns))
		spans_add(&track->spans, span);
}

// nvidia-smi writes a slot as "00000000:3B:00.0". NULL if the text is none.
static char *slot_parse(const char *text)
{
	unsigned long numbers[4];
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		char *end;
		numbers[i] = strtoul(text, &end, 16);
		if (!isxdigit((unsigned char)*text) || *end != "::."[i])
			return NULL;
		text = end + (*end != 0);
	}
	return str_format("%04lx:%02lx:%02lx.%lx", numbers[0], numbers[1], numbers[2], numbers[3]);
}

// False if it is no reading.
static bool line_take(struct gauges *gauges, const char *line, uint64_t time_ns)
{
	struct activity *activity = gauges->activity;
	SCOPED_FREE char *copy = str_dup(line);
	char *rest = copy;
	SCOPED_FREE char *slot = slot_parse(strsep(&rest, ","));
	double values[GAUGE_COUNT];
	for (size_t i = 0; i < GAUGE_COUNT; i++)
		values[i] = rest ? number_of(strsep(&rest, ",")) * tool_scales[i] : NAN;
	if (!slot || !rest)
		return false;
	size_t gpu = gpus_place(&activity->gpus, slot, "");
	activity->gpus.at[gpu].computes = true;
	str_replace(&activity->gpus.at[gpu].model, str_dup(rest + strspn(rest, " ")));
	uint64_t heard_ns = gauges->heard_ns[gpu];
	uint64_t reach_ns = heard_ns ? MIN(time_ns - heard_ns, TOOL_REACH_NS)
				     : MIN(time_ns, TOOL_FIRST_REACH_NS);
	for (size_t i = 0; i < GAUGE_COUNT; i++)
		gauge_add(activity,
			  (struct activity_key){ gpu, SOURCE_NVIDIA_SMI, (enum gpu_gauge)i, 0, "" },
			  (struct span){ time_ns - reach_ns, time_ns, values[i] });
	activity->tool.last_ns = gauges->heard_ns[gpu] = time_ns;
	return true;
}

static void output_take(struct gauges *gauges, const Pb__Readings__Text *text, uint64_t time_ns)
{
	struct activity *activity = gauges->activity;
	activity->tool.ended |= text->ended;
	for (size_t i = 0; i < text->text.len + (text->ended != 0); i++) {
		if (i < text->text.len && text->text.data[i] != '\n') {
			buf_put(&gauges->line, text->text.data + i,
				gauges->line.len < LINE_MAX_BYTES);
			continue;
		}
		const char *line = buf_text(&gauges->line);
		if (!line_take(gauges, line, time_ns) && *line && !activity->tool.complaint)
			activity->tool.complaint = str_dup(line);
		gauges->line.len = 0;
	}
}

static void files_list(struct gauges *gauges, const Pb__Watch *watch)
{
	for (size_t i = 0; i < MIN(watch->n_files, GAUGE_FILES_MAX); i++) {
		SCOPED_FREE char *path = pb_to_text(watch->files[i]);
		struct file file = { gauge_file_find(path), .value = NAN };
		if (file.kind) {
			const char *card = path + strlen(FACTS_DRM);
			SCOPED_FREE char *node = str_from(card, strcspn(card, "/"));
			file.gpu = gpus_place(&gauges->activity->gpus, "", node);
		}
		VEC_PUSH(&gauges->files, file);
	}
}

static void reading_take(struct gauges *gauges, const Pb__Readings *readings, struct span span)
{
	for (size_t i = 0; i < readings->n_texts; i++) {
		const Pb__Readings__Text *text = readings->texts[i];
		if (text->origin == PB__READINGS__TEXT__ORIGIN__OUTPUT)
			output_take(gauges, text, span.to_ns);
		if (text->origin != PB__READINGS__TEXT__ORIGIN__FILE ||
		    text->id >= gauges->files.len)
			continue;
		SCOPED_FREE char *number = pb_to_text(text->text);
		gauges->files.at[text->id].value = number_of(number);
	}
	for (size_t i = 0; i < gauges->files.len; i++) {
		const struct file *file = &gauges->files.at[i];
		if (!file->kind)
			continue;
		span.value = file->value * file->kind->scale;
		gauge_add(
			gauges->activity,
			(struct activity_key){ file->gpu, SOURCE_SYSFS, file->kind->gauge, 0, "" },
			span);
	}
}

void activity_read_gauges(struct activity *activity, const struct stream *stream)
{
	struct gauges gauges = { activity };
	struct span span = { 0 };
	files_list(&gauges, stream->begin->plan->watch);
	for (size_t i = 0; i < stream->readings.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Readings *readings =
			stream_record(&parcel, stream->readings.at[i])->readings;
		span = (struct span){ span.to_ns,
				      MAX(stream_since_start_ns(stream, readings->time_ns),
					  span.to_ns) };
		reading_take(&gauges, readings, span);
	}
	// A container's sysfs shows all of its host's, and a node does not say which one it is.
	for (size_t i = 0; i < activity->gpus.len && activity->tool.last_ns; i++)
		activity->gpus.at[i].computes &=
			gauges.heard_ns[i] || !gpu_needs_tool(&activity->gpus.at[i]);
	VEC_FREE(&gauges.files);
	buf_deinit(&gauges.line);
}
