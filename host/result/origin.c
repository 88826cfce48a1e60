#include "host/result/origin.h"

#include "sonde/clock.h"

void origin_deinit(struct origin *origin)
{
	free(origin->host);
	free(origin->clock_method);
	free(origin->failure);
	free(origin->job);
	*origin = (struct origin)ORIGIN_INIT;
}

static char *text_if_any(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);
	return *text ? str_dup(text) : NULL;
}

void origin_parse(struct origin *origin, const json_t *stored)
{
	const json_t *clock = json_object_get(stored, "clock");
	bool has_rank = json_is_integer(json_object_get(stored, "rank"));
	double drift = json_get_number(clock, "drift");
	origin_deinit(origin);
	*origin = (struct origin){
		.host = text_if_any(stored, "host"),
		.rank = has_rank ? (uint32_t)MIN(json_get_count(stored, "rank"), RANK_NONE)
				 : RANK_NONE,
		.role = str_eq(json_get_text(stored, "role"), "watched") ? ROLE_WATCHED
									 : ROLE_PROGRAM,
		.clock_offset_ns = json_integer_value(json_object_get(clock, "offset_ns")),
		.clock_error_ns = json_get_count(clock, "error_ns"),
		.clock_method = text_if_any(clock, "method"),
		.clock_drift = MIN(MAX(drift, CLOCK_DRIFT_MIN), CLOCK_DRIFT_MAX),
		.clock_anchor_ns = json_get_count(clock, "anchor_ns"),
		.failure = text_if_any(stored, "failure"),
		.job = text_if_any(stored, "job"),
	};
}

struct err *origin_load(struct origin *origin, const struct result *stream)
{
	SCOPED_JSON json_t *stored = NULL;
	if (access(stream->origin_path, F_OK) != 0)
		return NULL;
	TRY(json_read_object(stream->origin_path, &stored));
	origin_parse(origin, stored);
	return NULL;
}

static json_t *json_if_any(const char *text)
{
	return text && *text ? json_text(text) : NULL;
}

struct err *origin_save(const struct origin *origin, const struct result *stream)
{
	json_t *clock = NULL;
	if (origin->clock_method)
		clock = json_pack("{s:I, s:I, s:o}", "offset_ns",
				  (json_int_t)origin->clock_offset_ns, "error_ns",
				  (json_int_t)MIN(origin->clock_error_ns, (uint64_t)INT64_MAX),
				  "method", json_text(origin->clock_method));
	if (clock && origin->clock_drift != 0)
		json_object_update_new(clock,
				       json_pack("{s:f, s:I}", "drift", origin->clock_drift,
						 "anchor_ns", (json_int_t)origin->clock_anchor_ns));
	SCOPED_JSON json_t *stored = json_pack(
		"{s:o*, s:o*, s:o*, s:s, s:o*, s:o*}", "job",
		json_if_any(json_get_text(stream->meta, "job")), "host", json_if_any(origin->host),
		"rank", origin->rank == RANK_NONE ? NULL : json_integer(origin->rank), "role",
		origin->role == ROLE_WATCHED ? "watched" : "program", "clock", clock, "failure",
		json_if_any(origin->failure));
	return json_write(stream->origin_path, stored);
}
