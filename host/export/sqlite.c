// An SQLite database of every sample, hit and task that passes the query. docs/exports.md has its
// schema.
#include "host/export/export.h"
#include "host/export/inserter.h"
#include "host/export/tracks.h"
#include "host/profile/members.h"
#include "host/profile/moments.h"
#include "host/profile/scan.h"
#include "host/profile/task_totals.h"
#include "sonde/clock.h"

static const char schema[] =
	"PRAGMA user_version = 1; PRAGMA journal_mode = OFF; BEGIN;\n"
	"CREATE TABLE run(summary TEXT);\n"
	"CREATE TABLE modules(id INTEGER PRIMARY KEY, name TEXT, path TEXT);\n"
	"CREATE TABLE functions(id INTEGER PRIMARY KEY, name TEXT, full_name TEXT,\n"
	"  module_id REFERENCES modules, file TEXT, line INTEGER);\n"
	"CREATE TABLE locations(id INTEGER PRIMARY KEY, function_id REFERENCES functions,\n"
	"  file TEXT, line INTEGER, address INTEGER);\n"
	"CREATE TABLE stacks(id INTEGER PRIMARY KEY, caller_id REFERENCES stacks,\n"
	"  function_id REFERENCES functions, depth INTEGER, last_id INTEGER);\n"
	"CREATE TABLE threads(id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, name TEXT,\n"
	"  process TEXT, host TEXT, rank INTEGER);\n"
	"CREATE TABLE streams(number INTEGER, host TEXT, rank INTEGER, role TEXT, state TEXT);\n"
	"CREATE TABLE tasks(name TEXT, kind TEXT, state TEXT, device TEXT, queue INTEGER,\n"
	"  thread_id REFERENCES threads, stack_id REFERENCES stacks, queued_ns INTEGER,\n"
	"  start_ns INTEGER, end_ns INTEGER, bytes INTEGER, work_size TEXT);\n"
	"CREATE TABLE metrics(id INTEGER PRIMARY KEY, name TEXT, unit TEXT);\n"
	"CREATE TABLE samples(metric_id REFERENCES metrics, time_ns INTEGER, weight INTEGER,\n"
	"  thread_id REFERENCES threads, cpu INTEGER, stack_id REFERENCES stacks,\n"
	"  location_id REFERENCES locations, object TEXT, estimated INTEGER);\n"
	"CREATE TABLE series(name TEXT, unit TEXT, time_ns INTEGER, value REAL, host TEXT,\n"
	"  rank INTEGER);\n"
	"CREATE TABLE marks(kind TEXT, label TEXT, begin_ns INTEGER, end_ns INTEGER);\n"
	"CREATE VIEW hotspots AS\n"
	"  SELECT metrics.name AS metric, functions.name AS function, modules.name AS module,\n"
	"    sum(weight) AS weight, count(time_ns) AS samples\n"
	"  FROM samples JOIN metrics ON metrics.id = metric_id\n"
	"    JOIN stacks ON stacks.id = stack_id JOIN functions ON functions.id = function_id\n"
	"    JOIN modules ON modules.id = module_id\n"
	"  GROUP BY metrics.id, functions.id ORDER BY metrics.id, 4 DESC;\n"
	"CREATE VIEW paths AS\n"
	"  WITH RECURSIVE walk(stack_id, caller_id, path) AS (\n"
	"    SELECT stacks.id, caller_id, name FROM stacks JOIN functions ON functions.id = "
	"function_id\n"
	"    WHERE stacks.id IN (SELECT stack_id FROM samples)\n"
	"    UNION ALL\n"
	"    SELECT stack_id, stacks.caller_id, name || ';' || path FROM walk\n"
	"      JOIN stacks ON stacks.id = walk.caller_id JOIN functions ON functions.id = "
	"function_id)\n"
	"  SELECT stack_id, path FROM walk WHERE caller_id IS NULL;\n";

static void code_write(struct inserter *writer)
{
	const Pb__Profile *in = writer->profile->table;
	insert_begin(writer, "modules", 3);
	for (size_t i = 0; i < in->n_module_name; i++) {
		insert_number(writer, i);
		insert_name(writer, in->module_name[i]);
		insert_name(writer, in->module_path[i]);
	}
	insert_begin(writer, "functions", 6);
	for (size_t i = 0; i < in->n_function_name; i++) {
		insert_number(writer, i);
		insert_name(writer, in->function_name[i]);
		insert_name(writer, in->function_full[i]);
		insert_number(writer, in->function_module[i]);
		insert_name(writer, in->function_file[i]);
		insert_optional(writer, in->function_line[i], in->function_line[i]);
	}
	insert_begin(writer, "locations", 5);
	for (size_t i = 0; i < in->n_location_function; i++) {
		insert_number(writer, i);
		insert_number(writer, in->location_function[i]);
		insert_name(writer, in->location_file[i]);
		insert_optional(writer, in->location_line[i], in->location_line[i]);
		insert_optional(writer, in->location_address[i], in->location_address[i]);
	}
}

static void stacks_write(struct inserter *writer, const struct nodes *tree)
{
	SCOPED_FREE uint32_t *descendants = mem_zalloc(tree->len, sizeof(*descendants));
	for (size_t i = tree->len; i-- > 1;)
		descendants[tree->at[i].parent] += descendants[i] + 1;
	insert_begin(writer, "stacks", 5);
	for (size_t i = 1; i < tree->len; i++) {
		insert_number(writer, i);
		insert_optional(writer, tree->at[i].parent, tree->at[i].parent);
		insert_number(writer, node_function(writer->profile, &tree->at[i]));
		insert_number(writer, tree->at[i].depth);
		insert_number(writer, i + descendants[i]);
	}
}

static void samples_write(struct inserter *writer, const struct query *query,
			  const struct nodes *tree)
{
	const Pb__Profile *in = writer->profile->table;
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, writer->profile, query);
	insert_begin(writer, "samples", 9);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct subject subject = entry->subject;
		bool counted = in->function_kind[in->location_function[subject.location]] ==
			       FUNCTION_UNSAMPLED;
		insert_number(writer, entry->metric);
		insert_optional(writer, !counted, entry->time_us * NS_PER_US);
		insert_number(writer, entry->weight);
		insert_number(writer, subject.thread);
		insert_optional(writer, subject.cpu != CPU_UNKNOWN, subject.cpu);
		insert_optional(writer, tree->of_stack[entry->stack], tree->of_stack[entry->stack]);
		insert_number(writer, subject.location);
		insert_name(writer, subject.object);
		insert_number(writer, entry->is_estimated);
	}
}

static void tasks_write(struct inserter *writer, const struct query *given,
			const struct nodes *tree)
{
	static const char *const states[] = { "done", "failed", "unfinished", "untimed" };
	const Pb__Profile *in = writer->profile->table;
	if (!in->n_task_name ||
	    !query_weighs(given, writer->profile, metric_of_tasks(writer->profile)))
		return;
	struct query query = *given;
	query.metric = metric_of_tasks(writer->profile);
	query.breadth = WEIGH_METRIC;
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, writer->profile, &query);
	insert_begin(writer, "tasks", 12);
	size_t i = SIZE_MAX;
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		if (i == entry->subject.task - 1)
			continue;
		i = entry->subject.task - 1;
		insert_name(writer, in->task_name[i]);
		insert_text(writer, task_kind_name(in->task_kind[i]));
		insert_text(writer, states[in->task_state[i]]);
		insert_name(writer, in->device_name[in->task_device[i]]);
		insert_number(writer, in->task_queue[i]);
		insert_number(writer, in->task_thread[i]);
		insert_optional(writer, tree->of_stack[entry->stack], tree->of_stack[entry->stack]);
		insert_number(writer, in->task_queued_ns[i]);
		insert_optional(writer, task_is_timed(in, i), in->task_start_ns[i]);
		insert_optional(writer, task_is_timed(in, i), in->task_end_ns[i]);
		insert_number(writer, in->task_bytes[i]);
		insert_name(writer, in->task_sizes[i]);
	}
}

static void place_write(struct inserter *writer, size_t stream)
{
	const Pb__Profile *in = writer->profile->table;
	insert_name(writer, in->stream_host[stream]);
	insert_optional(writer, in->stream_rank[stream] != RANK_NONE, in->stream_rank[stream]);
}

static void streams_write(struct inserter *writer)
{
	static const char *const states[] = { "complete", "partial", "absent" };
	const Pb__Profile *in = writer->profile->table;
	insert_begin(writer, "streams", 5);
	for (size_t i = 0; i < in->n_stream_number; i++) {
		insert_number(writer, in->stream_number[i]);
		place_write(writer, i);
		insert_text(writer, in->stream_role[i] == ROLE_WATCHED ? "watched" : "program");
		insert_text(writer, states[in->stream_state[i]]);
	}
}

// The rows that some sample, hit or task refers to.
static void threads_write(struct inserter *writer)
{
	const Pb__Profile *in = writer->profile->table;
	SCOPED_FREE bool *is_used = mem_zalloc(in->n_thread_pid, sizeof(*is_used));
	for (size_t i = 0; i < in->n_sample_thread; i++)
		is_used[in->sample_thread[i]] = true;
	for (size_t i = 0; i < in->n_hit_thread; i++)
		is_used[in->hit_thread[i]] = true;
	for (size_t i = 0; i < in->n_task_thread; i++)
		is_used[in->task_thread[i]] = true;
	insert_begin(writer, "threads", 7);
	for (size_t i = 0; i < in->n_thread_pid; i++) {
		if (!is_used[i])
			continue;
		insert_number(writer, i);
		insert_optional(writer, in->thread_pid[i], in->thread_pid[i]);
		insert_optional(writer, in->thread_tid[i], in->thread_tid[i]);
		insert_name(writer, in->thread_name[i]);
		insert_name(writer, in->thread_process[i]);
		place_write(writer, in->thread_stream[i]);
	}
}

static void run_write(struct inserter *writer)
{
	const struct profile *profile = writer->profile;
	SCOPED_FREE char *summary = mem_check(
		json_dumps(profile->summary, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)));
	insert_begin(writer, "run", 1);
	insert_text(writer, summary);
	threads_write(writer);
	insert_begin(writer, "metrics", 3);
	for (uint32_t metric = 0; metric < metric_count(profile); metric++) {
		insert_number(writer, metric);
		insert_text(writer, metric_name(profile, metric));
		insert_text(writer, metric_is_time(profile, metric) ? "ns" : "count");
	}
}

static void course_write(struct inserter *writer, const struct query *query)
{
	const Pb__Profile *in = writer->profile->table;
	struct moment moment;
	insert_begin(writer, "series", 6);
	for (size_t i = 0; i < in->n_point_series; i++) {
		uint32_t stream = in->series_stream[in->point_series[i]];
		if (!query_passes_stream(query, writer->profile, stream))
			continue;
		insert_name(writer, in->series_name[in->point_series[i]]);
		insert_name(writer, in->series_unit[in->point_series[i]]);
		insert_number(writer, in->point_time_us[i] * NS_PER_US);
		insert_real(writer, in->point_value[i]);
		place_write(writer, stream);
	}
	insert_begin(writer, "marks", 4);
	for (size_t i = 0; moment_get(writer->profile, i, &moment); i++) {
		insert_text(writer, moment.is_pause ? "pause" : "mark");
		insert_text(writer, moment.is_pause ? "" : moment.label);
		insert_number(writer, moment.begin_ns);
		insert_number(writer, moment.end_ns);
	}
}

static void writer_deinit(struct inserter *writer)
{
	sqlite3_finalize(writer->insert);
	sqlite3_close(writer->db);
}

// The database is made in memory, so that it can go to a pipe as well as to a file.
static struct err *print(const struct report_request *request)
{
	SCOPED(writer_deinit) struct inserter writer = { request->profile };
	SCOPED_NODES struct nodes tree = { 0 };
	struct query query = query_regrouped(request->query, GROUPING_COUNT, GROUPING_COUNT);
	query.breadth = request->names_metric ? WEIGH_METRIC : WEIGH_ALL;
	query_tree(request->profile, &query, &tree);
	report_note_misses(request, tree.len - 1);
	if (sqlite3_open_v2(":memory:", &writer.db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    NULL) != SQLITE_OK)
		mem_exhausted();
	insert_check(&writer, sqlite3_exec(writer.db, schema, NULL, NULL, NULL));
	run_write(&writer);
	streams_write(&writer);
	code_write(&writer);
	stacks_write(&writer, &tree);
	samples_write(&writer, &query, &tree);
	tasks_write(&writer, &query, &tree);
	course_write(&writer, &query);
	insert_check(&writer, sqlite3_exec(writer.db, "COMMIT", NULL, NULL, NULL));
	sqlite3_int64 len = 0;
	uint8_t *bytes =
		writer.status == SQLITE_OK ? sqlite3_serialize(writer.db, "main", &len, 0) : NULL;
	if (!bytes)
		return err_new(
			ERR_FAILED,
			"cannot make the database (%s); it holds up to 2 GB, so export a part "
			"with -time-filter or -filter",
			sqlite3_errstr(writer.status ? writer.status : SQLITE_TOOBIG));
	fwrite(bytes, 1, (size_t)len, request->output.file);
	sqlite3_free(bytes);
	return NULL;
}

const struct report export_sqlite = { "sqlite", "a database of every sample, for your own queries",
				      print, IS_BINARY | HAS_NO_GROUPS | HAS_NO_LIMIT };
