#include "tests/support/gpu_script.h"

#include "host/summary/sections.h"
#include "proto/frame.h"
#include "sonde/clock.h"

#define TEXTS_MAX 16

struct player {
	struct buf frames;
	uint64_t sequence;
	struct builder builder;
	json_t *summary;
	Pb__Readings readings;
	Pb__Readings__Text texts[TEXTS_MAX];
};

static void record_put(struct player *player, Pb__Record *record)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	record->sequence = player->sequence++;
	message.body_case = PB__FROM_AGENT__BODY_RECORD;
	message.record = record;
	frame_append(&player->frames, &message.base);
}

static void begin_put(struct player *player, Pb__Subject subject)
{
	Pb__Record record = PB__RECORD__INIT;
	Pb__Begin begin = PB__BEGIN__INIT;
	Pb__Plan plan = PB__PLAN__INIT;
	Pb__Watch watch = PB__WATCH__INIT;
	ProtobufCBinaryData file = pb_text(FACTS_DRM "card0/device/gpu_busy_percent");
	watch.files = &file;
	watch.n_files = 1;
	plan.watch = &watch;
	begin.plan = &plan;
	PB_SET(&begin, subject, subject);
	record.body_case = PB__RECORD__BODY_BEGIN;
	record.begin = &begin;
	record_put(player, &record);
}

// The agent lists the newest first.
static void reading_put(struct player *player)
{
	Pb__Record record = PB__RECORD__INIT;
	Pb__Readings__Text *texts[TEXTS_MAX];
	Pb__Readings readings = player->readings;
	for (size_t i = 0; i < readings.n_texts; i++)
		texts[i] = &player->texts[readings.n_texts - 1 - i];
	readings.texts = texts;
	record.body_case = PB__RECORD__BODY_READINGS;
	record.readings = &readings;
	if (readings.searched)
		record_put(player, &record);
	player->readings.n_texts = 0;
}

static uint64_t number_take(char **line)
{
	uint64_t number = strtoull(*line, line, 10);
	*line += **line == ' ';
	return number;
}

static void text_play(struct player *player, const char *verb, char *line)
{
	Pb__Readings__Text text = PB__READINGS__TEXT__INIT;
	text.origin = str_eq(verb, "file")  ? PB__READINGS__TEXT__ORIGIN__FILE
		      : str_eq(verb, "say") ? PB__READINGS__TEXT__ORIGIN__OUTPUT
					    : PB__READINGS__TEXT__ORIGIN__CLIENT;
	if (text.origin == PB__READINGS__TEXT__ORIGIN__CLIENT)
		text.id = (uint32_t)number_take(&line);
	if (str_eq(verb, "client")) {
		PB_SET(&text, pid, (uint32_t)number_take(&line));
		PB_SET(&text, process, pb_text("program"));
		PB_SET(&text, node, pb_bytes(line, strcspn(line, " ")));
		line += text.node.len + (line[text.node.len] != 0);
	}
	PB_SET(&text, partial, str_eq(verb, "change"));
	PB_SET(&text, ended, str_eq(verb, "close"));
	for (char *bar = strchr(line, '|'); bar; bar = strchr(bar, '|'))
		*bar = '\n';
	text.text = pb_text(line);
	if (player->readings.n_texts < TEXTS_MAX)
		player->texts[player->readings.n_texts++] = text;
}

static void task_play(struct builder *builder, char *line)
{
	struct task task = { .kind = (enum task_kind)(number_take(&line) % (TASK_OTHER + 1)) };
	task.queued_ns = number_take(&line) * NS_PER_US;
	task.start_ns = number_take(&line) * NS_PER_US;
	task.end_ns = number_take(&line) * NS_PER_US;
	task.name = builder_string(builder, line);
	builder_task(builder, &task);
}

static void sample_play(struct builder *builder, char *line)
{
	uint64_t time_us = number_take(&line) * 1000;
	uint32_t function = builder_function(builder, &(struct function_info){ line, line });
	uint32_t stack =
		builder_stack(builder, 0, builder_location(builder, function, "", 0, 0, 0));
	builder_sample(builder, stack, 0, 0, time_us, NS_PER_MS);
}

static void line_play(struct player *player, char *line)
{
	const char *verb = strsep(&line, " ");
	if (!line)
		return;
	if (str_eq(verb, "at")) {
		reading_put(player);
		player->readings.time_ns = number_take(&line) * NS_PER_MS;
		PB_SET(&player->readings, searched, true);
	} else if (str_eq(verb, "pause")) {
		double begin_s = (double)number_take(&line) / 1e3;
		json_array_append_new(json_object_get(player->summary, "pauses"),
				      json_pack("{s:f, s:f}", "begin_s", begin_s, "end_s",
						(double)number_take(&line) / 1e3));
	} else if (str_eq(verb, "task")) {
		task_play(&player->builder, line);
	} else if (str_eq(verb, "sample")) {
		sample_play(&player->builder, line);
	} else {
		text_play(player, verb, line);
	}
}

json_t *gpu_script_summary(const char *script)
{
	SCOPED_FREE char *copy = str_dup(script);
	SCOPED(stream_close) struct stream stream = { 0 };
	struct player player = {
		.summary = json_pack("{s:s, s:[]}", "analysis", "gpu-offload", "pauses"),
		.readings = PB__READINGS__INIT,
	};
	builder_init(&player.builder);
	builder_thread(&player.builder, 1, 1, "program", "program");
	builder_device(&player.builder, "device", "OpenCL", true);
	begin_put(&player, str_starts(script, "attached") ? PB__SUBJECT__SUBJECT_ATTACHED
							  : PB__SUBJECT__SUBJECT_LAUNCHED);
	for (char *rest = copy; rest;)
		line_play(&player, strsep(&rest, "\n"));
	reading_put(&player);
	json_object_set_new(player.summary, "elapsed_s",
			    json_real(ns_to_s(player.readings.time_ns)));
	stream_parse(&stream, cursor_over(player.frames.at, player.frames.len));
	gpu_section(player.summary,
		    &(struct findings){ .stream = &stream, .builder = &player.builder });
	builder_deinit(&player.builder);
	buf_deinit(&player.frames);
	return player.summary;
}
