// A line with a list of stream numbers, and then a line with an origin and one with a summary for
// each stream, through the summary of them all and its text.
#include "host/report/report.h"
#include "host/result/ranges.h"
#include "host/whole/whole.h"
#include "tests/support/fuzz.h"

#define NUMBERS_MAX 1000

static void member_add(struct roster *roster, struct builder *builder, const char *origin,
		       const char *summary)
{
	SCOPED_JSON json_t *described = json_loads(origin, 0, NULL);
	SCOPED_JSON json_t *part = json_loads(summary, 0, NULL);
	struct member member = { (uint32_t)roster->len, .info = stream_info_of(part) };
	origin_parse(&member.origin, described);
	if (json_is_object(part)) {
		member.summary = str_dup(summary);
	} else {
		member.problem = str_dup(summary);
		member.info.state = STREAM_ABSENT;
	}
	member.info.host = member.host_name = str_dup(member.origin.host ? member.origin.host : "");
	member.info.rank = member.origin.rank;
	member.info.role = member.origin.role;
	member.is_placed = member.origin.clock_method;
	roster->are_ranks |= member.info.rank != RANK_NONE;
	builder_stream(builder, &member.info);
	VEC_PUSH(roster, member);
}

static void text_print(struct builder *builder, const json_t *summary, const struct result *result)
{
	SCOPED_BUF struct buf packed = { 0 };
	SCOPED(profile_deinit) struct profile profile;
	builder_drain(builder, summary, &packed);
	if (!profile_adopt(&profile, &packed))
		return;
	FILE *nowhere = mem_check(fopen("/dev/null", "w"));
	err_destroy(report_summary.print(&(struct report_request){
		result, &profile, &(struct query){ 0 }, .output.file = nowhere }));
	fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *text = str_from(data, size);
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	SCOPED(roster_deinit) struct roster roster = { 0 };
	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	str_vec_split(&lines, text, "\n");
	if (lines.len < 3)
		return 0;
	ranges_parse(lines.at[0], NUMBERS_MAX, &roster.missing);
	for (size_t i = 1; i + 1 < lines.len; i += 2)
		member_add(&roster, &builder, lines.at[i], lines.at[i + 1]);
	roster_name(&roster);
	SCOPED_JSON json_t *meta = json_loads(lines.at[2], 0, NULL);
	struct result result = { "result", meta };
	if (!roster.with_data)
		return 0;
	SCOPED_JSON json_t *summary = whole_summary(&result, &roster, &builder);
	text_print(&builder, summary, &result);
	return 0;
}
