#include "host/pmu/cpuinfo.h"

#define ARM_LIMITED 0x41

static const struct {
	uint32_t part;
	const char *name;
} arm_parts[] = {
	{ 0xc07, "Cortex-A7" },	  { 0xc09, "Cortex-A9" },   { 0xc0f, "Cortex-A15" },
	{ 0xd03, "Cortex-A53" },  { 0xd05, "Cortex-A55" },  { 0xd07, "Cortex-A57" },
	{ 0xd08, "Cortex-A72" },  { 0xd0b, "Cortex-A76" },  { 0xd0c, "Neoverse N1" },
	{ 0xd40, "Neoverse V1" }, { 0xd49, "Neoverse N2" }, { 0xd4f, "Neoverse V2" },
};

char *cpuinfo_field(const char *text, const char *name)
{
	for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != 0) {
		if (!str_starts(line, name))
			continue;
		const char *rest = line + strlen(name);
		rest += strspn(rest, " \t");
		if (*rest != ':' && *rest != '=')
			continue;
		rest += 1 + strspn(rest + 1, " \t");
		return str_from(rest, strcspn(rest, "\n"));
	}
	return NULL;
}

static uint32_t field_number(const char *text, const char *name)
{
	SCOPED_FREE char *value = cpuinfo_field(text, name);
	return value ? (uint32_t)strtoul(value, NULL, str_starts(value, "0x") ? 16 : 10) : 0;
}

struct cpu_id cpuinfo_id(struct facts facts)
{
	SCOPED_FREE char *text = facts_text(facts, "/proc/cpuinfo");
	SCOPED_FREE char *vendor = cpuinfo_field(text, "vendor_id");
	if (field_number(text, "CPU implementer"))
		return (struct cpu_id){ VENDOR_ARM, field_number(text, "CPU implementer"),
					field_number(text, "CPU part"),
					field_number(text, "CPU variant") << 4 |
						field_number(text, "CPU revision") };
	return (struct cpu_id){
		!vendor				 ? VENDOR_OTHER
		: str_eq(vendor, "GenuineIntel") ? VENDOR_INTEL
		: str_eq(vendor, "AuthenticAMD") ? VENDOR_AMD
						 : VENDOR_OTHER,
		field_number(text, "cpu family"),
		field_number(text, "model"),
		field_number(text, "stepping"),
	};
}

char *cpuinfo_name(struct facts facts)
{
	// x86, POWER, RISC-V in two ways, and s390x.
	static const char *const fields[] = { "model name", "cpu", "uarch", "isa", "vendor_id" };
	SCOPED_FREE char *text = facts_text(facts, "/proc/cpuinfo");
	struct cpu_id id = cpuinfo_id(facts);
	ARRAY_EACH(row, arm_parts)
		if (id.vendor == VENDOR_ARM && id.family == ARM_LIMITED && id.model == row->part)
			return str_format("Arm %s r%up%u", row->name, id.stepping >> 4,
					  id.stepping & 15);
	ARRAY_EACH(field, fields) {
		char *name = cpuinfo_field(text, *field);
		if (name)
			return name;
	}
	return id.vendor == VENDOR_ARM
		       ? str_format("implementer 0x%02x part 0x%03x", id.family, id.model)
		       : str_dup("unknown");
}

bool cpuinfo_has_flag(struct facts facts, const char *flag)
{
	SCOPED_FREE char *text = facts_text(facts, "/proc/cpuinfo");
	SCOPED_FREE char *line = cpuinfo_field(text, "flags");
	SCOPED(str_vec_deinit) struct str_vec flags = { 0 };
	str_vec_split(&flags, line ? line : "", " ");
	return str_vec_has(&flags, flag);
}

bool cpuinfo_shows_smt(struct facts facts)
{
	SCOPED_FREE char *text = facts_text(facts, "/proc/cpuinfo");
	uint32_t cores = field_number(text, "cpu cores");
	return cores && field_number(text, "siblings") > cores;
}
