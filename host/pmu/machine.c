#include "host/pmu/machine.h"

#include <linux/perf_event.h>

#include "host/pmu/family.h"
#include "host/pmu/rights.h"

static bool is_core_name(const char *name)
{
	return str_eq(name, "cpu") || str_eq(name, "cpum_cf") || str_starts(name, "armv");
}

// The agent describes only the first box of each kind.
static char *files_find(const struct machine *machine, const struct pmu *pmu)
{
	SCOPED_FREE char *stem = str_from(pmu->name, pmu_stem_len(pmu->name));
	for (size_t i = 0; pmu->kind == PMU_UNCORE && i < machine->pmus.len; i++)
		if (machine->pmus.at[i].kind == PMU_UNCORE &&
		    pmu_answers_to(&machine->pmus.at[i], stem))
			return str_dup(machine->pmus.at[i].files);
	return str_format(FACTS_PMUS "%s/", pmu->name);
}

static void pmu_add(struct machine *machine, const char *name)
{
	SCOPED_FREE char *type = facts_trimmed(machine->facts, FACTS_PMUS "%s/type", name);
	SCOPED_FREE char *cpus = facts_trimmed(machine->facts, FACTS_PMUS "%s/cpus", name);
	SCOPED_FREE char *mask = facts_trimmed(machine->facts, FACTS_PMUS "%s/cpumask", name);
	struct pmu pmu = { str_dup(name), .type = (uint32_t)strtoul(type, NULL, 10),
			   .kind = PMU_OTHER };
	if (cpu_list_count(cpus) || (is_core_name(name) && !*mask)) {
		pmu.kind = PMU_CORE;
		pmu.cpus = cpu_list_count(cpus) ? MEM_TAKE(cpus) : NULL;
	} else if (cpu_list_count(mask) && !str_starts(name, "ibs_")) {
		pmu.kind = PMU_UNCORE;
		pmu.cpus = MEM_TAKE(mask);
	}
	pmu.files = files_find(machine, &pmu);
	VEC_PUSH(&machine->pmus, pmu);
}

static int pmu_compare(const void *left, const void *right)
{
	const struct pmu *a = left;
	const struct pmu *b = right;
	if (a->kind != b->kind)
		return ORDER(a->kind, b->kind);
	if (str_eq(a->name, "cpu_core") != str_eq(b->name, "cpu_core"))
		return str_eq(a->name, "cpu_core") ? -1 : 1;
	return strverscmp(a->name, b->name);
}

static void topology_read(struct machine *machine)
{
	SCOPED_FREE char *online = facts_text(machine->facts, FACTS_CPUS "online");
	SCOPED_FREE char *sets = facts_text(machine->facts, "topology.cores");
	SCOPED(str_vec_deinit) struct str_vec cores = { 0 };
	int64_t configured = facts_number(machine->facts, "agent.cpus", 1);
	str_vec_split(&cores, sets, " \n");
	machine->cpus = cpu_list_count(online);
	if (!machine->cpus)
		machine->cpus = (size_t)MIN(MAX(configured, 1), CPUS_MAX);
	machine->cores = cores.len;
	machine->smt = facts_number(machine->facts, FACTS_CPUS "smt/active", 0) > 0 ||
		       strpbrk(sets, ",-") || cpuinfo_shows_smt(machine->facts);
}

static char *problem_find(const struct machine *machine, bool has_core)
{
	SCOPED_FREE char *verdict = facts_text(machine->facts, "probe.cycles");
	if (has_core && (!*verdict || str_eq(verdict, PROBE_WORKS)))
		return NULL;
	if (has_core && str_eq(verdict, PROBE_DENIED))
		return rights_denial(machine->facts);
	if (cpuinfo_has_flag(machine->facts, "hypervisor"))
		return str_dup("the target has no PMU (hardware counters), since its hypervisor "
			       "passes none through; enable the virtual PMU, or use bare metal");
	return str_dup(
		"the target's kernel offers no PMU (hardware counters); in a virtual machine "
		"enable the virtual PMU, and otherwise use a kernel that knows this CPU");
}

void machine_init(struct machine *machine, struct facts facts)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	*machine = (struct machine){
		.facts = facts,
		.id = cpuinfo_id(facts),
		.watchdog = facts_number(facts, FACTS_SYSCTL "nmi_watchdog", 0) > 0,
		.may_see_kernel = facts_probe_works(facts, "probe.kernel"),
		.may_see_cpus = facts_probe_works(facts, "probe.cpu_wide"),
	};
	topology_read(machine);
	facts_names(facts, FACTS_PMUS, "/type", &names);
	for (size_t i = 0; i < names.len; i++)
		pmu_add(machine, names.at[i]);
	size_t cores = 0;
	for (size_t i = 0; i < machine->pmus.len; i++)
		cores += machine->pmus.at[i].kind == PMU_CORE;
	// A container may have no sysfs.
	if (!cores && facts_probe_works(facts, "probe.cycles")) {
		VEC_PUSH(&machine->pmus, { str_dup("cpu"), NULL, str_dup(FACTS_PMUS "cpu/"),
					   PERF_TYPE_RAW, PMU_CORE });
		cores = 1;
	}
	VEC_SORT(&machine->pmus, pmu_compare);
	for (size_t i = 0; i < cores; i++)
		family_assign(machine, &machine->pmus.at[i], cores > 1);
	machine->problem = problem_find(machine, cores);
	machine->core_kinds = machine->problem ? 0 : MIN(cores, CORE_KINDS_MAX);
}

void machine_deinit(struct machine *machine)
{
	for (size_t i = 0; i < machine->pmus.len; i++) {
		free(machine->pmus.at[i].name);
		free(machine->pmus.at[i].cpus);
		free(machine->pmus.at[i].files);
	}
	VEC_FREE(&machine->pmus);
	free(machine->problem);
}

const struct pmu *machine_pmu(const struct machine *machine, const char *name)
{
	for (size_t i = 0; i < machine->pmus.len; i++)
		if (str_eq(machine->pmus.at[i].name, name))
			return &machine->pmus.at[i];
	return NULL;
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
	return str_eq(pmu->name, name) ||
	       (strlen(name) == pmu_stem_len(pmu->name) && str_starts(pmu->name, name));
}

const char *pmu_label(const struct pmu *pmu)
{
	return str_eq(pmu->name, "cpu_core")   ? "P-core"
	       : str_eq(pmu->name, "cpu_atom") ? "E-core"
					       : pmu->name;
}

char *pmu_file(const struct machine *machine, const struct pmu *pmu, const char *folder,
	       const char *name)
{
	return facts_trimmed(machine->facts, "%s%s/%s", pmu->files, folder, name);
}

void pmu_list(const struct machine *machine, const struct pmu *pmu, const char *folder,
	      struct str_vec *names)
{
	SCOPED_FREE char *prefix = str_format("%s%s/", pmu->files, folder);
	SCOPED(str_vec_deinit) struct str_vec files = { 0 };
	facts_names(machine->facts, prefix, "", &files);
	// Beside an event lie NAME.scale, NAME.unit and the like.
	for (size_t i = 0; i < files.len; i++)
		if (!strchr(files.at[i], '.'))
			str_vec_add(names, files.at[i]);
}
