#include "host/pmu/context.h"

#include "host/base/text.h"
#include "host/pmu/family.h"
#include "host/pmu/gpus.h"

// Facts that are shown as they are, with what their absence means.
static const struct plain {
	const char *key, *fact, *absent;
} settings[] = {
	{ "perf_event_paranoid", FACTS_SYSCTL "perf_event_paranoid", "absent" },
	{ "kptr_restrict", FACTS_SYSCTL "kptr_restrict", "absent" },
	{ "ptrace_scope", FACTS_SYSCTL "yama/ptrace_scope", "absent" },
	{ "nmi_watchdog", FACTS_SYSCTL "nmi_watchdog", "absent" },
	{ "perf_event_max_sample_rate", FACTS_SYSCTL "perf_event_max_sample_rate", "absent" },
	{ "perf_event_max_stack", FACTS_SYSCTL "perf_event_max_stack", "absent" },
	{ "perf_event_mlock_kb", FACTS_SYSCTL "perf_event_mlock_kb", "absent" },
	{ "limit.memlock_bytes", "limit.memlock", "unknown" },
	{ "limit.open_files", "limit.nofile", "unknown" },
	{ "user.id", "agent.uid", "unknown" },
};

struct context {
	json_t *values;
	struct facts facts;
	struct machine machine;
};

// A whole number becomes one in the JSON.
PRINTF_LIKE(3, 4) static void put(struct context *context, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	SCOPED_FREE char *valid_key = text_utf8(key);
	char *end;
	long long number = strtoll(text, &end, 10);
	bool is_list = str_ends(key, "_cpus") || str_ends(key, "online") || str_eq(key, "hostname");
	json_object_set_new(context->values, valid_key,
			    number == INT64_MAX		 ? json_string("unlimited")
			    : *text && !*end && !is_list ? json_integer(number)
							 : json_text(text));
}

static void put_fact(struct context *context, const char *key, const char *fact, const char *absent)
{
	SCOPED_FREE char *text = facts_trimmed(context->facts, "%s", fact);
	if (*text || absent)
		put(context, key, "%s", *text && !str_eq(text, "(null)") ? text : absent);
}

// One line of a file of "NAME: VALUE" or "NAME=VALUE" lines; empty if it is absent.
static char *line_of(const struct context *context, const char *fact, const char *name)
{
	SCOPED_FREE char *text = facts_text(context->facts, fact);
	SCOPED_FREE char *value = cpuinfo_field(text, name);
	const char *start = value ? value + (*value == '"') : "";
	return str_from(start, strcspn(start, "\""));
}

static void put_line_of(struct context *context, const char *key, const char *fact,
			const char *name)
{
	SCOPED_FREE char *value = line_of(context, fact, name);
	if (*value)
		put(context, key, "%s", value);
}

static void put_system(struct context *context)
{
	static const char *const signs[] = { "cpuid.hypervisor", "/sys/hypervisor/type",
					     "/proc/device-tree/hypervisor/compatible" };
	SCOPED_FREE char *vendor = facts_trimmed(context->facts, "/sys/class/dmi/id/sys_vendor");
	SCOPED_FREE char *product = facts_trimmed(context->facts, "/sys/class/dmi/id/product_name");
	SCOPED_FREE char *board = facts_trimmed(context->facts, "/proc/device-tree/model");
	SCOPED_FREE char *model = *product ? str_format("%s %s", vendor, product) : str_dup(board);
	bool virtual = cpuinfo_has_flag(context->facts, "hypervisor") ||
		       strcasestr(model, "virt") || strcasestr(model, "qemu");
	bool x86 = context->machine.id.vendor == VENDOR_INTEL ||
		   context->machine.id.vendor == VENDOR_AMD;
	put_fact(context, "hostname", "uname.nodename", "unknown");
	put(context, "os", "Linux");
	put_line_of(context, "os", "/etc/os-release", "PRETTY_NAME");
	put_fact(context, "kernel", "uname.release", "unknown");
	put_fact(context, "arch", "uname.machine", "unknown");
	put_fact(context, "agent.arch", "agent.arch", "unknown");
	if (*model)
		put(context, "product", "%s", model);
	put(context, "hypervisor", "%s", virtual ? "present" : x86 ? "none" : "none seen");
	put_line_of(context, "hypervisor", "/proc/sysinfo", "VM00 Control Program");
	ARRAY_EACH(sign, signs)
		put_fact(context, "hypervisor", *sign, NULL);
	if (str_starts(json_get_text(context->values, "hypervisor"), "KVMKVM"))
		put(context, "hypervisor", "KVM");
	put_fact(context, "container", "container", "none seen");
	put_line_of(context, "memory", "/proc/meminfo", "MemTotal");
	put_fact(context, "page_bytes", "agent.page_bytes", NULL);
}

static void put_caches(struct context *context)
{
	SCOPED(str_vec_deinit) struct str_vec caches = { 0 };
	facts_names(context->facts, FACTS_CPUS "cpu0/cache/", "/size", &caches);
	for (size_t i = 0; i < caches.len; i++) {
		SCOPED_FREE char *folder = str_format(FACTS_CPUS "cpu0/cache/%s", caches.at[i]);
		SCOPED_FREE char *level = facts_trimmed(context->facts, "%s/level", folder);
		SCOPED_FREE char *type = facts_trimmed(context->facts, "%s/type", folder);
		SCOPED_FREE char *size = facts_trimmed(context->facts, "%s/size", folder);
		SCOPED_FREE char *key = str_format("cpu.cache.L%s%s", level,
						   *type == 'D'	  ? "d"
						   : *type == 'I' ? "i"
								  : "");
		put(context, key, "%s", size);
	}
}

static void put_cpus(struct context *context)
{
	const struct machine *machine = &context->machine;
	SCOPED_FREE char *name = cpuinfo_name(context->facts);
	SCOPED_FREE char *sets = facts_text(context->facts, "topology.packages");
	SCOPED(str_vec_deinit) struct str_vec packages = { 0 };
	str_vec_split(&packages, sets, " \n");
	put(context, "cpu.name", "%s", name);
	put_line_of(context, "cpu.vendor", "/proc/cpuinfo", "vendor_id");
	if (machine->id.vendor != VENDOR_OTHER)
		put(context, "cpu.id",
		    machine->id.vendor == VENDOR_ARM ? "implementer %#x, part %#x, revision %#x"
						     : "family %u, model %#x, stepping %u",
		    machine->id.family, machine->id.model, machine->id.stepping);
	put(context, "cpu.count", "%zu", machine->cpus);
	if (machine->cores)
		put(context, "cpu.cores", "%zu", machine->cores);
	if (packages.len)
		put(context, "cpu.packages", "%zu", packages.len);
	put(context, "cpu.smt", "%s", machine->smt ? "on" : "off");
	put_fact(context, "cpu.online", FACTS_CPUS "online", NULL);
	put_line_of(context, "cpu.allowed_cpus", "/proc/self/status", "Cpus_allowed_list");
	put_fact(context, "cpu.isolated_cpus", FACTS_CPUS "isolated", "none");
	put_fact(context, "cpu.tickless_cpus", FACTS_CPUS "nohz_full", "none");
	put_fact(context, "cpu.governor", FACTS_CPUS "cpu0/cpufreq/scaling_governor", NULL);
	put_fact(context, "cpu.max_khz", FACTS_CPUS "cpu0/cpufreq/cpuinfo_max_freq", NULL);
	put_caches(context);
	put_fact(context, "numa.online", "/sys/devices/system/node/online", NULL);
}

static void put_pmus(struct context *context)
{
	const struct machine *machine = &context->machine;
	put(context, "hardware_events", "%s%s", machine->problem ? "unavailable: " : "available",
	    machine->problem ? machine->problem : "");
	for (size_t i = 0; i < machine->pmus.len; i++) {
		const struct pmu *pmu = &machine->pmus.at[i];
		SCOPED_FREE char *key = str_format("pmu.%s", pmu->name);
		SCOPED_BUF struct buf text = { 0 };
		buf_format(&text, "type %u", pmu->type);
		if (pmu->kind == PMU_CORE)
			buf_format(&text, ", core (%s), %u general counters%s", pmu->family->name,
				   pmu->counters,
				   machine->watchdog ? " beside the watchdog's" : "");
		if (pmu->cpus)
			buf_format(&text, "%s, CPUs %s", pmu->kind == PMU_UNCORE ? ", uncore" : "",
				   pmu->cpus);
		put(context, key, "%s", buf_text(&text));
	}
}

static void put_gpus(struct context *context)
{
	SCOPED(gpus_deinit) struct gpus gpus;
	gpus_init(&gpus, context->facts);
	for (size_t i = 0; i < gpus.len; i++) {
		SCOPED_FREE char *key = str_format("gpu.%zu", i);
		SCOPED_FREE char *text = gpu_describe(&gpus.at[i]);
		put(context, key, "%s", text);
	}
	put(context, "gpu.count", "%zu", gpus.len);
	put_fact(context, "gpu.nvidia_smi", "gpu.nvidia-smi", NULL);
}

static void put_energy(struct context *context)
{
	static const char *const places[][2] = { { "/sys/class/powercap/", "/energy_uj" },
						 { "/sys/class/hwmon/", "/energy1_input" } };
	const struct pmu *power = machine_pmu(&context->machine, "power");
	SCOPED_BUF struct buf list = { 0 };
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	ARRAY_EACH(place, places) {
		facts_names(context->facts, (*place)[0], (*place)[1], &names);
		for (size_t i = 0; i < names.len; i++) {
			SCOPED_FREE char *key =
				str_format("%s%s%s", (*place)[0], names.at[i], (*place)[1]);
			SCOPED_FREE char *title = facts_trimmed(context->facts, "%s%s/name",
								(*place)[0], names.at[i]);
			buf_format(&list, ", %s%s%s%s", names.at[i], *title ? " " : "", title,
				   facts_probe_works(context->facts, key) ? "" : " (root only)");
		}
		str_vec_deinit(&names);
	}
	if (power)
		pmu_list(&context->machine, power, "events", &names);
	for (size_t i = 0; i < names.len; i++)
		buf_format(&list, ", power/%s/", names.at[i]);
	put(context, "energy_counters", "%s", list.len ? buf_text(&list) + 2 : "none");
}

// Each line of the fact is "FREE_BYTES STATE PATH".
static void put_folders(struct context *context)
{
	SCOPED_FREE char *text = facts_text(context->facts, "folders");
	for (char *rest = text; rest;) {
		char *path = strsep(&rest, "\n");
		uint64_t free_bytes = strtoull(strsep(&path, " "), NULL, 10);
		const char *state = strsep(&path, " ");
		if (!path)
			continue;
		SCOPED_FREE char *key = str_format("folder.%s", path);
		if (str_eq(state, "usable") || str_eq(state, "noexec"))
			put(context, key, "%s, %s free", state, text_bytes(free_bytes).text);
		else
			put(context, key, "%s", state);
	}
}

json_t *context_values(struct facts facts)
{
	struct context context = { json_object(), facts };
	SCOPED(str_vec_deinit) struct str_vec probes = { 0 };
	machine_init(&context.machine, facts);
	put_system(&context);
	put_cpus(&context);
	put_pmus(&context);
	ARRAY_EACH(setting, settings)
		put_fact(&context, setting->key, setting->fact, setting->absent);
	put_line_of(&context, "user.seccomp", "/proc/self/status", "Seccomp");
	facts_names(facts, "probe.", "", &probes);
	for (size_t i = 0; i < probes.len; i++) {
		SCOPED_FREE char *key = str_format("probe.%s", probes.at[i]);
		put_fact(&context, key, key, NULL);
	}
	put_gpus(&context);
	put_energy(&context);
	put_folders(&context);
	machine_deinit(&context.machine);
	return context.values;
}
