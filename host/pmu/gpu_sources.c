#include "host/pmu/gpu_sources.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "host/pmu/planner.h"
#include "proto/message.h"
#include "sonde/clock.h"

#define CARD FACTS_DRM "card*/"
// nvidia-smi's figures are themselves means over a sixth of a second or more.
#define NVIDIA_INTERVAL_MIN_MS 100
#define NVIDIA_QUERY \
	"--query-gpu=pci.bus_id,utilization.gpu,utilization.memory,memory.used,power.draw," \
	"clocks.sm,name"

// Where a device has several for one gauge, the first counts.
static const struct gauge_file gauge_files[] = {
	{ CARD "device/gpu_busy_percent", GAUGE_BUSY, 1 },
	{ CARD "device/mem_busy_percent", GAUGE_MEMORY_BUSY, 1 },
	{ CARD "device/mem_info_vram_used", GAUGE_MEMORY_USED, 1e-6 },
	{ CARD "device/hwmon/*/power1_average", GAUGE_POWER, 1e-6 },
	{ CARD "device/hwmon/*/power1_input", GAUGE_POWER, 1e-6 },
	{ CARD "device/hwmon/*/freq1_input", GAUGE_FREQUENCY, 1e-9 },
	{ CARD "device/devfreq/*/cur_freq", GAUGE_FREQUENCY, 1e-9 },
	{ CARD "device/tile0/gt0/freq0/act_freq", GAUGE_FREQUENCY, 1e-3 },
	{ CARD "gt_act_freq_mhz", GAUGE_FREQUENCY, 1e-3 },
};

// xe's classes of engine, in the order of their numbers, and how many of each to ask for. Its
// sysfs lists no instances, so those that do not open are taken to be absent.
static const struct {
	const char *name;
	unsigned instances;
} xe_classes[] = { { "rcs", 1 }, { "bcs", 1 }, { "vcs", 4 }, { "vecs", 2 }, { "ccs", 4 } };

const struct gauge_file *gauge_file_find(const char *path)
{
	ARRAY_EACH(file, gauge_files)
		if (!fnmatch(file->pattern, path, FNM_PATHNAME))
			return file;
	return NULL;
}

// One with a slot and nothing else is known from nvidia-smi alone. WSL's node is for any vendor.
bool gpu_needs_tool(const struct gpu *gpu)
{
	return str_starts(gpu->driver, "nvidia") || str_starts(gpu->name, "nvidia") ||
	       str_eq(gpu->name, "dxg") || (!*gpu->driver && !gpu->nodes.len);
}

bool gpu_is_drm(const struct gpu *gpu)
{
	return str_starts(gpu->name, "card") || str_starts(gpu->name, "renderD") ||
	       str_starts(gpu->name, "accel");
}

static void list_add(ProtobufCBinaryData **list, size_t *len, const char *text)
{
	*list = mem_resize(*list, *len + 1, sizeof(**list));
	(*list)[(*len)++] = pb_text(str_dup(text));
}

static void files_plan(const struct gpu *gpu, struct facts facts, Pb__Watch *watch)
{
	SCOPED_FREE char *folder = str_format(FACTS_DRM "%s/", gpu->name);
	bool found[GAUGE_COUNT] = { 0 };
	for (size_t i = 0; i < facts.len && watch->n_files < GAUGE_FILES_MAX; i++) {
		SCOPED_FREE char *path = pb_to_text(facts.at[i]->key);
		const struct gauge_file *file =
			str_starts(path, folder) ? gauge_file_find(path) : NULL;
		if (!file || found[file->gauge])
			continue;
		found[file->gauge] = true;
		list_add(&watch->files, &watch->n_files, path);
	}
}

void gpus_plan_watch(const struct gpus *gpus, struct facts facts, uint64_t interval_ns,
		     Pb__Plan *plan)
{
	SCOPED_FREE char *tool = facts_text(facts, "gpu.nvidia-smi");
	SCOPED(err_release) struct err *absent = gpus_require(gpus, facts);
	if (absent)
		return;
	Pb__Watch *watch = plan->watch = MEM_NEW(Pb__Watch);
	pb__watch__init(watch);
	watch->interval_us = (uint32_t)(interval_ns / NS_PER_US);
	list_add(&watch->nodes, &watch->n_nodes, "/dev/dri/");
	list_add(&watch->nodes, &watch->n_nodes, "/dev/accel/");
	for (size_t i = 0; i < gpus->len; i++)
		files_plan(&gpus->at[i], facts, watch);
	SCOPED_FREE char *loop_ms =
		str_format("%" PRIu64, MAX(interval_ns / NS_PER_MS, NVIDIA_INTERVAL_MIN_MS));
	const char *words[] = { tool, (NVIDIA_QUERY), "--format=csv,noheader,nounits", "-lms",
				loop_ms };
	for (size_t i = 0; *tool && i < ARRAY_LEN(words); i++)
		list_add(&watch->command, &watch->n_command, words[i]);
}

// It is named after the driver and the slot, but for Intel's built-in GPU under i915.
const struct pmu *gpu_pmu(const struct gpu *gpu, const struct machine *machine)
{
	SCOPED_FREE char *name = str_format("%s_%s", gpu->driver, gpu->slot);
	for (char *colon = strchr(name, ':'); colon; colon = strchr(colon, ':'))
		*colon = '_';
	const struct pmu *pmu = machine_pmu(machine, name);
	if (!pmu)
		pmu = machine_pmu(machine, gpu->driver);
	return pmu && pmu->kind == PMU_UNCORE ? pmu : NULL;
}

// `total_terms` may be NULL.
static struct err *engine_plan(const struct machine *machine, const struct pmu *pmu,
			       const char *engine, const char *busy_terms, const char *total_terms,
			       Pb__Plan *plan)
{
	struct event busy;
	struct event total;
	SCOPED_FREE char *busy_name = str_format("%s-busy", engine);
	SCOPED_FREE char *total_name = str_format("%s-total", engine);
	TRY(event_from_terms(machine, pmu, busy_terms, &busy));
	TRY(total_terms ? event_from_terms(machine, pmu, total_terms, &total) : NULL);
	TRY(event_restrict(machine, "the GPU's PMU", &busy));
	if (2 * plan->n_groups >= PLAN_MAX_EVENTS)
		return NULL;
	busy.name = busy_name;
	total.name = total_name;
	Pb__Group *group = planner_group_create(machine, &busy);
	if (total_terms)
		planner_group_extend(group, &total);
	PB_SET(group, unsplittable, true);
	plan->groups = mem_resize(plan->groups, plan->n_groups + 1, sizeof(*plan->groups));
	plan->groups[plan->n_groups++] = group;
	return NULL;
}

static struct err *xe_class_plan(const struct machine *machine, const struct pmu *pmu,
				 const char *folder, Pb__Plan *plan)
{
	unsigned long gt = strtoul(strstr(folder, "/gt") + strlen("/gt"), NULL, 10);
	SCOPED_FREE char *prefix = gt ? str_format("gt%lu-", gt) : str_dup("");
	for (size_t class = 0; class < ARRAY_LEN(xe_classes); class ++) {
		if (!str_eq(path_base(folder), xe_classes[class].name))
			continue;
		for (unsigned i = 0; i < xe_classes[class].instances; i++) {
			SCOPED_FREE char *engine =
				str_format("%s%s%u", prefix, path_base(folder), i);
			SCOPED_FREE char *place = str_format(
				"gt=%lu,engine_class=%zu,engine_instance=%u", gt, class, i);
			SCOPED_FREE char *busy = str_format("engine-active-ticks,%s", place);
			SCOPED_FREE char *total = str_format("engine-total-ticks,%s", place);
			TRY(engine_plan(machine, pmu, engine, busy, total, plan));
		}
	}
	return NULL;
}

static struct err *engines_plan(const struct gpu *gpu, const struct machine *machine,
				const struct pmu *pmu, Pb__Plan *plan)
{
	SCOPED(str_vec_deinit) struct str_vec events = { 0 };
	pmu_list(machine, pmu, "events", &events);
	for (size_t i = 0; i < events.len; i++) {
		if (!str_ends(events.at[i], "-busy"))
			continue;
		SCOPED_FREE char *engine =
			str_from(events.at[i], strlen(events.at[i]) - strlen("-busy"));
		TRY(engine_plan(machine, pmu, engine, events.at[i], NULL, plan));
	}
	SCOPED_FREE char *classes =
		str_format(FACTS_DRM "%s/device/tile*/gt*/engines/*", gpu->name);
	for (size_t i = 0; str_vec_has(&events, "engine-active-ticks") && i < machine->facts.len;
	     i++) {
		SCOPED_FREE char *key = pb_to_text(machine->facts.at[i]->key);
		if (!fnmatch(classes, key, FNM_PATHNAME))
			TRY(xe_class_plan(machine, pmu, key, plan));
	}
	return NULL;
}

struct err *gpus_plan_engines(const struct gpus *gpus, const struct machine *machine,
			      Pb__Plan *plan)
{
	for (size_t i = 0; i < gpus->len; i++) {
		const struct pmu *pmu = gpu_pmu(&gpus->at[i], machine);
		TRY(pmu ? engines_plan(&gpus->at[i], machine, pmu, plan) : NULL);
	}
	return NULL;
}

void gpus_plan_own_only(Pb__Plan *plan)
{
	Pb__Watch *watch = plan->watch;
	while (watch && watch->n_files)
		free(watch->files[--watch->n_files].data);
	while (watch && watch->n_command)
		free(watch->command[--watch->n_command].data);
}
