// An SQLite database of every sample and hit that passes the query. docs/exports.md has its schema.
#include <sqlite3.h>

#include "host/base/text.h"
#include "host/export/export.h"
#include "host/export/tracks.h"
#include "host/profile/moments.h"
#include "host/profile/scan.h"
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
	"  process TEXT);\n"
	"CREATE TABLE metrics(id INTEGER PRIMARY KEY, name TEXT, unit TEXT);\n"
	"CREATE TABLE samples(metric_id REFERENCES metrics, time_ns INTEGER, weight INTEGER,\n"
	"  thread_id REFERENCES threads, cpu INTEGER, stack_id REFERENCES stacks,\n"
	"  location_id REFERENCES locations, object TEXT);\n"
	"CREATE TABLE series(name TEXT, unit TEXT, time_ns INTEGER, value REAL);\n"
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

// After a failure, all calls do nothing.
struct writer {
	const struct profile *profile;
	sqlite3 *db;
	sqlite3_stmt *insert;
	int column, status;
};

static void check(struct writer *writer, int status)
{
	if (writer->status == SQLITE_OK && status != SQLITE_DONE)
		writer->status = status;
}

static void table_begin(struct writer *writer, const char *table, int columns)
{
	SCOPED_FREE char *sql = str_format("INSERT INTO %s VALUES(%.*s)", table, 2 * columns - 1,
					   "?,?,?,?,?,?,?,?");
	sqlite3_finalize(writer->insert);
	check(writer, sqlite3_prepare_v2(writer->db, sql, -1, &writer->insert, NULL));
}

// The row is inserted with its last value.
static void value_end(struct writer *writer, int status)
{
	check(writer, status);
	if (writer->column < sqlite3_bind_parameter_count(writer->insert))
		return;
	if (writer->status == SQLITE_OK)
		check(writer, sqlite3_step(writer->insert));
	sqlite3_reset(writer->insert);
	writer->column = 0;
}

static void optional_put(struct writer *writer, bool is_known, uint64_t number)
{
	writer->column++;
	value_end(writer,
		  is_known ? sqlite3_bind_int64(writer->insert, writer->column, (int64_t)number)
			   : sqlite3_bind_null(writer->insert, writer->column));
}

static void number_put(struct writer *writer, uint64_t number)
{
	optional_put(writer, true, number);
}

// The sqlite3 shell prints text as it is, so it is made safe for a terminal here.
static void text_put(struct writer *writer, const char *text)
{
	value_end(writer, sqlite3_bind_text(writer->insert, ++writer->column,
					    *text ? text_safe(text) : NULL, -1, free));
}

static void name_put(struct writer *writer, uint32_t string)
{
	text_put(writer, profile_text(writer->profile, string));
}

static void code_write(struct writer *writer)
{
	const Pb__Profile *in = writer->profile->table;
	table_begin(writer, "modules", 3);
	for (size_t i = 0; i < in->n_module_name; i++) {
		number_put(writer, i);
		name_put(writer, in->module_name[i]);
		name_put(writer, in->module_path[i]);
	}
	table_begin(writer, "functions", 6);
	for (size_t i = 0; i < in->n_function_name; i++) {
		number_put(writer, i);
		name_put(writer, in->function_name[i]);
		name_put(writer, in->function_full[i]);
		number_put(writer, in->function_module[i]);
		name_put(writer, in->function_file[i]);
		optional_put(writer, in->function_line[i], in->function_line[i]);
	}
	table_begin(writer, "locations", 5);
	for (size_t i = 0; i < in->n_location_function; i++) {
		number_put(writer, i);
		number_put(writer, in->location_function[i]);
		name_put(writer, in->location_file[i]);
		optional_put(writer, in->location_line[i], in->location_line[i]);
		optional_put(writer, in->location_address[i], in->location_address[i]);
	}
}

static void stacks_write(struct writer *writer, const struct nodes *tree)
{
	SCOPED_FREE uint32_t *descendants = mem_zalloc(tree->len, sizeof(*descendants));
	for (size_t i = tree->len; i-- > 1;)
		descendants[tree->at[i].parent] += descendants[i] + 1;
	table_begin(writer, "stacks", 5);
	for (size_t i = 1; i < tree->len; i++) {
		number_put(writer, i);
		optional_put(writer, tree->at[i].parent, tree->at[i].parent);
		number_put(writer, node_function(writer->profile, &tree->at[i]));
		number_put(writer, tree->at[i].depth);
		number_put(writer, i + descendants[i]);
	}
}

static void samples_write(struct writer *writer, const struct query *query,
			  const struct nodes *tree)
{
	const Pb__Profile *in = writer->profile->table;
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, writer->profile, query);
	table_begin(writer, "samples", 8);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct subject subject = entry->subject;
		bool counted = in->function_kind[in->location_function[subject.location]] ==
			       FUNCTION_UNSAMPLED;
		number_put(writer, entry->metric);
		optional_put(writer, !counted, entry->time_us * NS_PER_US);
		number_put(writer, entry->weight);
		number_put(writer, subject.thread);
		optional_put(writer, subject.cpu != CPU_UNKNOWN, subject.cpu);
		optional_put(writer, tree->of_stack[entry->stack], tree->of_stack[entry->stack]);
		number_put(writer, subject.location);
		name_put(writer, subject.object);
	}
}

static void run_write(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const Pb__Profile *in = profile->table;
	SCOPED_FREE char *summary = mem_check(
		json_dumps(profile->summary, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)));
	table_begin(writer, "run", 1);
	value_end(writer,
		  sqlite3_bind_text(writer->insert, ++writer->column, MEM_TAKE(summary), -1, free));
	table_begin(writer, "threads", 5);
	for (size_t i = 0; i < in->n_thread_pid; i++) {
		number_put(writer, i);
		optional_put(writer, in->thread_pid[i], in->thread_pid[i]);
		optional_put(writer, in->thread_tid[i], in->thread_tid[i]);
		name_put(writer, in->thread_name[i]);
		name_put(writer, in->thread_process[i]);
	}
	table_begin(writer, "metrics", 3);
	for (uint32_t metric = 0; metric < metric_count(profile); metric++) {
		number_put(writer, metric);
		text_put(writer, metric_name(profile, metric));
		text_put(writer, metric_is_time(profile, metric) ? "ns" : "count");
	}
}

static void course_write(struct writer *writer)
{
	const Pb__Profile *in = writer->profile->table;
	struct moment moment;
	table_begin(writer, "series", 4);
	for (size_t i = 0; i < in->n_point_series; i++) {
		name_put(writer, in->series_name[in->point_series[i]]);
		name_put(writer, in->series_unit[in->point_series[i]]);
		number_put(writer, in->point_time_us[i] * NS_PER_US);
		value_end(writer, sqlite3_bind_double(writer->insert, ++writer->column,
						      in->point_value[i]));
	}
	table_begin(writer, "marks", 4);
	for (size_t i = 0; moment_get(writer->profile, i, &moment); i++) {
		text_put(writer, moment.is_pause ? "pause" : "mark");
		text_put(writer, moment.is_pause ? "" : moment.label);
		number_put(writer, moment.begin_ns);
		number_put(writer, moment.end_ns);
	}
}

static void writer_deinit(struct writer *writer)
{
	sqlite3_finalize(writer->insert);
	sqlite3_close(writer->db);
}

// The database is made in memory, so that it can go to a pipe as well as to a file.
static struct err *print(const struct report_request *request)
{
	SCOPED(writer_deinit) struct writer writer = { request->profile };
	SCOPED_NODES struct nodes tree = { 0 };
	struct query query = query_regrouped(request->query, GROUPING_COUNT, GROUPING_COUNT);
	query.breadth = request->names_metric ? WEIGH_METRIC : WEIGH_ALL;
	query_tree(request->profile, &query, &tree);
	report_note_empty(request, tree.len - 1);
	if (sqlite3_open_v2(":memory:", &writer.db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    NULL) != SQLITE_OK)
		mem_exhausted();
	check(&writer, sqlite3_exec(writer.db, schema, NULL, NULL, NULL));
	run_write(&writer);
	code_write(&writer);
	stacks_write(&writer, &tree);
	samples_write(&writer, &query, &tree);
	course_write(&writer);
	check(&writer, sqlite3_exec(writer.db, "COMMIT", NULL, NULL, NULL));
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
