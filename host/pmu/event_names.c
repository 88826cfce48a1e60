#include "host/pmu/event_names.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "host/base/nearest.h"

#define NEAREST_NAMES 3
#define HEX_DIGITS "0123456789abcdefABCDEF"

bool event_name_is_tracepoint(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
	return len && name[len] == ':' && !strpbrk(name + len + 1, ":=/") && strlen(name + len) > 2;
}

// Each line of the fact is "SYSTEM:NAME ID". With a `wanted` name, it gives that one's id, or 0.
static uint64_t tracepoints_scan(const struct machine *machine, const char *wanted,
				 struct str_vec *names)
{
	SCOPED_FREE char *text = facts_text(machine->facts, "tracepoints");
	for (char *rest = text; rest;) {
		char *id = strsep(&rest, "\n");
		const char *name = strsep(&id, " ");
		if (id && names)
			str_vec_add(names, name);
		if (id && wanted && str_eq(name, wanted))
			return strtoull(id, NULL, 10);
	}
	return 0;
}

static uint64_t default_period(const struct machine *machine, const struct event *event)
{
	if (event->pmu->kind == PMU_UNCORE || str_eq(event->pmu->name, "msr") ||
	    event_is_slots_share(machine, event) || event_is_slots(machine, event))
		return 0;
	return event->period ? event->period : PERIOD_MISSES;
}

static struct err *terms_find(const struct machine *machine, const struct pmu *pmu,
			      const char *terms, struct event *event)
{
	TRY(event_from_terms(machine, pmu, terms, event));
	event->period = default_period(machine, event);
	// These exist only as precise events.
	event->data_access = str_starts(terms, "mem-") && !strstr(terms, "-aux");
	event->precise = event->data_access ? 2 : 0;
	return NULL;
}

static bool alias_find(const struct machine *machine, const struct pmu *pmu, const char *name,
		       struct event *event)
{
	SCOPED_FREE char *alias = pmu_file(machine, pmu, "events", name);
	SCOPED(err_release) struct err *err = *alias ? terms_find(machine, pmu, name, event) : NULL;
	return *alias && !err;
}

static bool core_find(const struct machine *machine, const struct pmu *pmu, const char *name,
		      struct event *event)
{
	struct definitions rows = { 0 };
	const struct definition *row = NULL;
	if (event_from_generic(machine, pmu, name, event))
		return true;
	family_events(pmu->family, &rows);
	for (size_t i = 0; i < rows.len && !row; i++)
		row = strcasecmp(rows.at[i]->event, name) == 0 ? rows.at[i] : NULL;
	VEC_FREE(&rows);
	SCOPED(err_release)
	struct err *err = row ? event_from_terms(machine, pmu, row->text, event) : NULL;
	if (row && !err) {
		event->period = row->period;
		return true;
	}
	if (name[0] == 'r' && name[1] && strlen(name) <= 17 &&
	    !name[1 + strspn(name + 1, HEX_DIGITS)]) {
		*event = (struct event){ .pmu = pmu,
					 .type = pmu->type,
					 .config = strtoull(name + 1, NULL, 16) };
	} else if (alias_find(machine, pmu, name, event)) {
		return true;
	} else if (!event_from_library(pmu, name, event)) {
		return false;
	}
	event->period = default_period(machine, event);
	return true;
}

// Some of the library's names cannot be encoded by themselves. Finding out is slow, so it is done
// only if `checked`.
static void core_names(const struct machine *machine, const struct pmu *pmu, bool checked,
		       struct str_vec *names)
{
	SCOPED(str_vec_deinit) struct str_vec own = { 0 };
	SCOPED(str_vec_deinit) struct str_vec library = { 0 };
	struct definitions rows = { 0 };
	struct event event;
	generic_names(machine, pmu, &own);
	pmu_list(machine, pmu, "events", &own);
	family_events(pmu->family, &rows);
	for (size_t i = 0; i < rows.len; i++)
		str_vec_add(&own, rows.at[i]->event);
	VEC_FREE(&rows);
	for (size_t i = 0; i < own.len; i++)
		if (!str_vec_has(names, own.at[i]) && core_find(machine, pmu, own.at[i], &event))
			str_vec_add(names, own.at[i]);
	library_names(pmu, &library);
	for (size_t i = 0; i < library.len; i++)
		if (!checked || (!str_vec_has(&own, library.at[i]) &&
				 event_from_library(pmu, library.at[i], &event)))
			str_vec_add(names, library.at[i]);
}

// Of a kind of uncore PMU, only the first box speaks.
static void other_names(const struct machine *machine, const struct pmu *pmu, struct str_vec *names)
{
	SCOPED(str_vec_deinit) struct str_vec aliases = { 0 };
	SCOPED_FREE char *own = str_format(FACTS_PMUS "%s/", pmu->name);
	if (str_eq(own, pmu->files))
		pmu_list(machine, pmu, "events", &aliases);
	for (size_t i = 0; i < aliases.len; i++)
		VEC_PUSH(names, str_format("%.*s/%s/", (int)pmu_stem_len(pmu->name), pmu->name,
					   aliases.at[i]));
}

static void nearest_put(const struct machine *machine, const char *name, struct buf *out)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	generic_names(machine, NULL, &names);
	tracepoints_scan(machine, NULL, &names);
	for (size_t i = 0; i < machine->pmus.len; i++) {
		if (i < machine->core_kinds)
			core_names(machine, &machine->pmus.at[i], false, &names);
		else if (machine->pmus.at[i].kind != PMU_CORE)
			other_names(machine, &machine->pmus.at[i], &names);
	}
	const char *nearest;
	for (int i = 0; i < NEAREST_NAMES && (nearest = nearest_name(name, &names)); i++) {
		SCOPED_FREE char *taken = str_dup(nearest);
		buf_format(out, "%s'%s'", i ? ", " : "", taken);
		for (size_t j = 0; j < names.len; j++)
			if (str_eq(names.at[j], taken))
				*names.at[j] = 0;
	}
}

// Whether the kernel has that name for an event, on some CPU.
static bool is_generic(const struct machine *machine, const char *name)
{
	struct pmu any = { .files = "" };
	struct event event;
	return event_from_generic(machine, NULL, name, &event) ||
	       event_from_generic(machine, &any, name, &event);
}

static struct err *unknown(const struct machine *machine, const char *name)
{
	SCOPED_BUF struct buf nearest = { 0 };
	SCOPED_FREE char *stem = str_from(name, strcspn(name, ":"));
	if (!str_eq(stem, name) && is_generic(machine, stem))
		return err_new(ERR_USAGE,
			       "%s cannot have '%s' after it; write :sa=PERIOD, :u, :k or :p", stem,
			       name + strlen(stem));
	SCOPED_FREE char *tracepoints = facts_text(machine->facts, "tracepoints");
	if (event_name_is_tracepoint(name) && !*tracepoints)
		return err_new(ERR_FAILED,
			       "%s looks like a tracepoint, and this user can read none on the "
			       "target; add -sudo, and if need be run 'sudo mount -t tracefs none "
			       "/sys/kernel/tracing' there",
			       name);
	nearest_put(machine, name, &nearest);
	bool may_be_hardware =
		is_generic(machine, name) || (!nearest.len && !event_name_is_tracepoint(name));
	if (machine->problem && may_be_hardware)
		return err_new(ERR_FAILED, "%s is no software event, and %s", name,
			       machine->problem);
	if (is_generic(machine, name))
		return err_new(ERR_FAILED,
			       "the target's kernel has no %s for this CPU; '-knob event-config=?' "
			       "lists the events that it has",
			       name);
	if (nearest.len)
		return err_new(ERR_USAGE, "unknown event '%s'; did you mean %s?", name,
			       buf_text(&nearest));
	return err_new(ERR_USAGE,
		       "unknown event '%s'; '-knob event-config=?' lists those of the target",
		       name);
}

static struct err *pmu_unknown(const struct machine *machine, const char *name)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	if (is_generic(machine, name))
		return err_new(ERR_USAGE,
			       "%s is an event, and only a PMU takes terms between slashes; "
			       "write %s, or %s:sa=PERIOD",
			       name, name, name);
	if (machine->problem && (str_starts(name, "cpu") || str_starts(name, "armv")))
		return err_new(ERR_FAILED, "%s", machine->problem);
	for (size_t i = 0; i < machine->pmus.len; i++) {
		SCOPED_FREE char *stem =
			str_from(machine->pmus.at[i].name, pmu_stem_len(machine->pmus.at[i].name));
		if (!str_vec_has(&names, stem))
			str_vec_add(&names, stem);
	}
	return nearest_error("PMU", name, &names);
}

// "PMU/TERMS/". On a hybrid CPU, "cpu" stands for each kind of core.
static struct err *qualified_find(const struct machine *machine, const char *name,
				  struct events *events)
{
	SCOPED_FREE char *pmu_name = str_from(name, strcspn(name, "/"));
	SCOPED_FREE char *terms =
		str_from(name + strlen(pmu_name) + 1, strlen(name) - strlen(pmu_name) - 2);
	for (size_t i = 0; i < machine->pmus.len; i++) {
		const struct pmu *pmu = &machine->pmus.at[i];
		bool is_core = i < machine->core_kinds;
		struct event event;
		if (!(pmu_answers_to(pmu, pmu_name) && (is_core || pmu->kind != PMU_CORE)) &&
		    !(is_core && str_eq(pmu_name, "cpu")))
			continue;
		if (!is_core || !core_find(machine, pmu, terms, &event))
			TRY(terms_find(machine, pmu, terms, &event));
		SCOPED_FREE char *whole = str_format("%s/%s/", pmu->name, terms);
		events_add(events, machine, whole, event);
	}
	return events->len ? NULL : pmu_unknown(machine, pmu_name);
}

struct err *event_name_find(const struct machine *machine, const char *name, struct events *events)
{
	struct event event = { .type = PERF_TYPE_TRACEPOINT, .period = 1 };
	if (strchr(name, '/'))
		return qualified_find(machine, name, events);
	if ((event.config = tracepoints_scan(machine, name, NULL)) ||
	    event_from_generic(machine, NULL, name, &event)) {
		events_add(events, machine, name, event);
		return NULL;
	}
	for (size_t i = 0; i < machine->core_kinds; i++)
		if (core_find(machine, &machine->pmus.at[i], name, &event))
			events_add(events, machine, name, event);
	bool of_core = events->len;
	for (size_t i = 0; i < machine->pmus.len && !of_core; i++)
		if (machine->pmus.at[i].kind != PMU_CORE &&
		    alias_find(machine, &machine->pmus.at[i], name, &event))
			events_add(events, machine, name, event);
	return events->len ? NULL : unknown(machine, name);
}

// It empties `names`.
PRINTF_LIKE(3, 4)
static void section_add(struct str_vec *lines, struct str_vec *names, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (names->len)
		VEC_PUSH(lines, str_vformat(format, args));
	va_end(args);
	for (size_t i = 0; i < names->len; i++)
		VEC_PUSH(lines, str_format("  %s", names->at[i]));
	str_vec_deinit(names);
}

void event_names_describe(const struct machine *machine, struct str_vec *lines)
{
	struct str_vec names = { 0 };
	generic_names(machine, NULL, &names);
	section_add(lines, &names, "Software events:");
	for (size_t i = 0; i < machine->core_kinds; i++) {
		const struct pmu *pmu = &machine->pmus.at[i];
		core_names(machine, pmu, true, &names);
		section_add(lines, &names,
			    "Hardware events of %s (%s); also %s/event=N,.../ and rHEX:", pmu->name,
			    pmu->family->name, pmu->name);
	}
	for (size_t i = 0; i < machine->pmus.len; i++)
		if (machine->pmus.at[i].kind != PMU_CORE)
			other_names(machine, &machine->pmus.at[i], &names);
	section_add(lines, &names, "Events of other PMUs:");
	tracepoints_scan(machine, NULL, &names);
	bool has_tracepoints = names.len;
	section_add(lines, &names, "Tracepoints:");
	if (!has_tracepoints)
		str_vec_add(lines, "No tracepoints: this user cannot read /sys/kernel/tracing; add "
				   "-sudo, or mount it");
	if (machine->problem)
		VEC_PUSH(lines, str_format("No hardware events: %s", machine->problem));
}
