// Encodes "NAME=VALUE,..." by the fields and aliases that a PMU shows in sysfs.
#include <ctype.h>
#include <errno.h>

#include "host/base/nearest.h"
#include "host/pmu/event.h"

struct encoding {
	const struct machine *machine;
	const struct pmu *pmu;
	struct event *event;
};

// Kernels before 3.4 do not describe the fields, which for a core are the architecture's.
static const char *usual_field(const struct encoding *encoding, const char *name)
{
	static const char *const x86[][2] = {
		{ "event", "config:0-7" }, { "umask", "config:8-15" }, { "edge", "config:18" },
		{ "any", "config:21" },	   { "inv", "config:23" },     { "cmask", "config:24-31" },
	};
	SCOPED_FREE char *described = pmu_file(encoding->machine, encoding->pmu, "format", "event");
	enum vendor vendor = encoding->machine->id.vendor;
	if (*described || encoding->pmu->kind != PMU_CORE || vendor == VENDOR_OTHER)
		return "";
	if (vendor != VENDOR_INTEL && str_eq(name, "event"))
		return vendor == VENDOR_ARM ? "config:0-15" : "config:0-7,32-35";
	ARRAY_EACH(row, x86)
		if (vendor != VENDOR_ARM && str_eq((*row)[0], name))
			return (*row)[1];
	return "";
}

static uint64_t *word_find(struct event *event, const char *name)
{
	return str_eq(name, "config")	 ? &event->config
	       : str_eq(name, "config1") ? &event->config1
	       : str_eq(name, "config2") ? &event->config2
					 : NULL;
}

// `layout` is like "config:0-7,32-35".
static struct err *field_set(const struct encoding *encoding, const char *name, const char *layout,
			     uint64_t value)
{
	SCOPED_FREE char *word_name = str_from(layout, strcspn(layout, ":"));
	uint64_t *word = word_find(encoding->event, word_name);
	struct u32_vec bits = { 0 };
	bool sound = word && strchr(layout, ':') && cpu_list_parse(strchr(layout, ':') + 1, &bits);
	size_t width = bits.len;
	for (size_t i = 0; i < width && (sound = sound && bits.at[i] < 64); i++, value >>= 1)
		*word = (*word & ~(UINT64_C(1) << bits.at[i])) | (value & 1) << bits.at[i];
	VEC_FREE(&bits);
	if (!sound)
		return err_new(ERR_FAILED, "sonde cannot set %s's field %s (%s); leave it out",
			       encoding->pmu->name, name, layout);
	if (value)
		return err_new(ERR_USAGE, "%s's field %s has only %zu bit%s; give a smaller value",
			       encoding->pmu->name, name, width, width == 1 ? "" : "s");
	return NULL;
}

static struct err *term_unknown(const struct encoding *encoding, const char *name)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	SCOPED_FREE char *what = str_format("field or event of %s", encoding->pmu->name);
	str_vec_add(&names, "config");
	pmu_list(encoding->machine, encoding->pmu, "format", &names);
	pmu_list(encoding->machine, encoding->pmu, "events", &names);
	return nearest_error(what, name, &names);
}

static struct err *terms_apply(const struct encoding *encoding, const char *terms, bool in_alias);

static struct err *term_apply(const struct encoding *encoding, const char *term, bool in_alias)
{
	SCOPED_FREE char *name = str_from(term, strcspn(term, "="));
	const char *number = strchr(term, '=') ? strchr(term, '=') + 1 : "1";
	char *end;
	errno = 0;
	uint64_t value = strtoull(number, &end, str_starts(number, "0x") ? 16 : 10);
	if (!isdigit((unsigned char)*number) || *end || errno)
		return err_new(ERR_USAGE, "%s cannot be '%s'; give a number, as in 60 or 0x3c",
			       name, number);
	uint64_t *whole = str_eq(name, "period") ? &encoding->event->period
						 : word_find(encoding->event, name);
	if (whole) {
		*whole = value;
		return NULL;
	}
	SCOPED_FREE char *described = pmu_file(encoding->machine, encoding->pmu, "format", name);
	const char *layout = *described ? described : usual_field(encoding, name);
	if (*layout)
		return field_set(encoding, name, layout, value);
	SCOPED_FREE char *alias = pmu_file(encoding->machine, encoding->pmu, "events", term);
	return *alias && !in_alias ? terms_apply(encoding, alias, true)
				   : term_unknown(encoding, name);
}

static struct err *terms_apply(const struct encoding *encoding, const char *terms, bool in_alias)
{
	SCOPED(str_vec_deinit) struct str_vec list = { 0 };
	str_vec_split(&list, terms, ", ");
	for (size_t i = 0; i < list.len; i++)
		TRY(term_apply(encoding, list.at[i], in_alias));
	return NULL;
}

struct err *event_from_terms(const struct machine *machine, const struct pmu *pmu,
			     const char *terms, struct event *event)
{
	*event = (struct event){ .pmu = pmu, .type = pmu->type };
	return terms_apply(&(struct encoding){ machine, pmu, event }, terms, false);
}
