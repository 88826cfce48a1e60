// The facts about what can be counted: PMUs, the CPUs that share them, and tracepoints.
#include <glob.h>

#include "proto/facts.h"
#include "sonde/io.h"
#include "target-agent/perf.h"
#include "target-agent/survey.h"

#define LIST_MAX_BYTES (512 * KIB)

static bool add_member(struct survey *survey, const char *folder, const char *name)
{
	SCOPED_FREE char *path = str_format("%s/%s", folder, name);
	return survey_add_file(survey, path);
}

// A server has a hundred uncore boxes of a dozen kinds. The first of each kind speaks for the rest.
static void add_pmu(struct survey *survey, const char *folder, struct str_vec *kinds)
{
	static const char *const details[] = { "format/*", "events/*", "caps/*" };
	SCOPED_FREE char *kind = str_from(path_base(folder), pmu_stem_len(path_base(folder)));
	add_member(survey, folder, "type");
	if (!add_member(survey, folder, "cpus") && add_member(survey, folder, "cpumask")) {
		if (str_vec_has(kinds, kind))
			return;
		str_vec_add(kinds, kind);
	}
	ARRAY_EACH(detail, details) {
		SCOPED_FREE char *pattern = str_format("%s/%s", folder, *detail);
		survey_add_files(survey, pattern);
	}
}

// Each set of CPUs once, with spaces between them, as in "0,52 1,53".
static void add_cpu_sets(struct survey *survey, const char *key, const char *file)
{
	SCOPED_BUF struct buf online = { 0 };
	SCOPED_BUF struct buf sets = { 0 };
	SCOPED_FREE bool *seen = mem_zalloc(CPUS_MAX, sizeof(*seen));
	struct u32_vec cpus = { 0 };
	struct u32_vec members = { 0 };
	io_read_file(FACTS_CPUS "online", &online, 64 * KIB);
	cpu_list_parse(buf_text(&online), &cpus);
	for (size_t i = 0; i < cpus.len && sets.len < LIST_MAX_BYTES; i++) {
		SCOPED_FREE char *path =
			str_format(FACTS_CPUS "cpu%u/topology/%s", cpus.at[i], file);
		SCOPED_BUF struct buf set = { 0 };
		members.len = 0;
		if (seen[cpus.at[i]] || !io_read_file(path, &set, 4 * KIB) ||
		    !cpu_list_parse(buf_text(&set), &members))
			continue;
		for (size_t j = 0; j < members.len; j++)
			seen[members.at[j]] = true;
		buf_put_text(&sets, sets.len ? " " : "");
		buf_put(&sets, set.at, strcspn(buf_text(&set), "\n"));
	}
	survey_add(survey, key, buf_text(&sets));
	VEC_FREE(&cpus);
	VEC_FREE(&members);
}

static const char *probe_cycles(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_HARDWARE,
					.config = PERF_COUNT_HW_CPU_CYCLES,
					.disabled = 1,
					.exclude_kernel = 1 };
	SCOPED_FD int fd = perf_open(&attr, 0, -1);
	// Some PMUs cannot tell user from kernel.
	attr.exclude_kernel = 0;
	if (fd < 0 && (errno == EINVAL || errno == EOPNOTSUPP))
		fd = perf_open(&attr, 0, -1);
	return fd < 0 && errno == ENOENT ? PROBE_UNSUPPORTED : survey_verdict(fd);
}

void survey_pmus_named(struct survey *survey, const char *pattern)
{
	SCOPED(globfree) glob_t folders = { 0 };
	SCOPED(str_vec_deinit) struct str_vec kinds = { 0 };
	glob(pattern, 0, NULL, &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++)
		add_pmu(survey, folders.gl_pathv[i], &kinds);
}

void survey_pmus(struct survey *survey, bool may_open)
{
	if (may_open)
		survey_add(survey, "probe.cycles", probe_cycles());
	survey_add_file(survey, FACTS_SYSCTL "nmi_watchdog");
	survey_add_file(survey, FACTS_CPUS "smt/active");
	add_cpu_sets(survey, "topology.cores", "thread_siblings_list");
	add_cpu_sets(survey, "topology.packages", "core_siblings_list");
	survey_pmus_named(survey, FACTS_PMUS "*");
}

// One fact, with a line "SYSTEM:NAME ID" for each.
void survey_tracepoints(struct survey *survey)
{
	static const char *const tops[] = { "/sys/kernel/tracing/events/",
					    "/sys/kernel/debug/tracing/events/" };
	SCOPED_BUF struct buf list = { 0 };
	for (size_t top = 0; top < ARRAY_LEN(tops) && !list.len; top++) {
		SCOPED_FREE char *pattern = str_format("%s*/*/id", tops[top]);
		SCOPED(globfree) glob_t paths = { 0 };
		glob(pattern, 0, NULL, &paths);
		for (size_t i = 0; i < paths.gl_pathc && list.len < LIST_MAX_BYTES; i++) {
			SCOPED_BUF struct buf id = { 0 };
			SCOPED_FREE char *name = path_dir(paths.gl_pathv[i] + strlen(tops[top]));
			name[strcspn(name, "/")] = ':';
			if (io_read_file(paths.gl_pathv[i], &id, 32))
				buf_format(&list, "%s %lu\n", name,
					   strtoul(buf_text(&id), NULL, 10));
		}
	}
	survey_add(survey, "tracepoints", buf_text(&list));
}
