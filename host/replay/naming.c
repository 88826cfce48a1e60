#include "host/replay/naming.h"

#include <inttypes.h>

#include "host/base/parallel.h"
#include "host/binary/demangle.h"
#include "host/profile/name_notes.h"
#include "host/replay/imported.h"
#include "host/replay/runtimes.h"
#include "sonde/clock.h"

#define UNKNOWN "[unknown]"
#define SOURCE_MAX_BYTES (64 * MIB)

// What a module says of one place. Its frames are among those of the place's module.
struct description {
	uint64_t start, address;
	const char *kernel_part; // the kernel's module that it lies in, or NULL
	uint32_t first_frame, frames;
	uint32_t location;
	bool is_wanted, is_named;
};

struct module_work {
	struct module *module; // if it has places
	struct u32_vec places;
	struct source_frames frames;
};

struct naming {
	struct modules *modules;
	const struct sites *sites;
	struct description *descriptions; // by place
	struct module_work *work;	  // by module
	struct map functions, sources;
};

// A source file here that is older than the binary is taken for the one that it was built from.
// Its hash lets a later report tell an edit from a fresh checkout.
static void source_note(struct naming *naming, const struct module *module, const char *path)
{
	struct stat status;
	struct digest digest;
	if (!path || map_claim(&naming->sources, builder_string(naming->modules->builder, path),
			       module->serial)
			     ->value++)
		return;
	SCOPED_FD int fd = io_open_regular(path, &status);
	bool is_original = fd >= 0 && (size_t)status.st_size <= SOURCE_MAX_BYTES &&
			   timespec_ns(status.st_mtim) <= module->modified_ns &&
			   digest_file(fd, (uint64_t)status.st_size, &digest);
	builder_source(naming->modules->builder, path, module->modified_ns,
		       is_original ? digest_text(&digest).text : "");
}

// An imported recording may lack every binary, and its stacks must still be told apart.
static char *nameless(const struct naming *naming, const struct module *module)
{
	if (!module->problem || module->kind != REGION(FILE) ||
	    !stream_is_imported(naming->modules->stream))
		return str_dup(UNKNOWN);
	return str_format(*module->name == '[' ? "%s" : "[%s]", module->name);
}

// `start` is 0 for an inlined frame. Names are not copied until here, so their addresses are keys.
static uint32_t function_intern(struct naming *naming, struct module *module,
				const struct source_frame *frame, uint64_t start)
{
	uint64_t declared = (uintptr_t)frame->function_file ^ (uint64_t)frame->function_line << 47;
	struct map_slot *slot = map_claim(&naming->functions,
					  (uintptr_t)frame->name ^ (uint64_t)module->serial << 48,
					  start ? start : declared);
	if (slot->value)
		return (uint32_t)slot->value;
	SCOPED_FREE char *made_up =
		start ? str_format("func@0x%" PRIx64, start) : nameless(naming, module);
	SCOPED(plain_name_deinit) struct plain_name name = { 0 };
	if (frame->name && module->kind != REGION(ANONYMOUS))
		plain_name_of_frame(&name, frame);
	const char *given = frame->name ? frame->name : made_up;
	struct function_info info = {
		.name = name.brief ? name.brief : given,
		.full = name.full ? name.full : given,
		.file = frame->function_file,
		.line = frame->function_line,
		.module = modules_id(naming->modules, module),
		.start = name.is_clone ? 0 : start,
	};
	info.kind = runtime_function_kind(info.name, module->name);
	uint32_t function = builder_function(naming->modules->builder, &info);
	slot->value = function;
	source_note(naming, module, frame->function_file);
	return function;
}

static void describe_in_binary(struct description *out, struct module *module, uint64_t address,
			       struct source_frames *frames)
{
	struct symbol function = binary_function(&module->binary, address);
	binary_frames(&module->binary, &function, address, frames);
	out->start = function.start;
	out->address = address;
}

static void describe_in_kernel(struct description *out, struct modules *modules,
			       struct module *kernel, struct source_frames *frames)
{
	const struct kernel_symbol *symbol = kallsyms_find(&modules->kallsyms, out->address);
	uint64_t linked = out->address - modules->kernel_slide;
	if (!(symbol && symbol->module) && kernel->binary.path &&
	    binary_function(&kernel->binary, linked).name) {
		describe_in_binary(out, kernel, linked, frames);
	} else if (symbol) {
		frames->at[0].name = symbol->name;
		out->start = symbol->start;
		out->kernel_part = symbol->module;
	} else {
		const struct loaded_module *loaded =
			kernel_layout_find(&modules->kernel_layout, out->address);
		out->kernel_part = loaded ? loaded->name : NULL;
		frames->at[0].name = loaded	       ? loaded->name
				     : kernel->problem ? "[kernel, no names]"
						       : NULL;
		out->address = kernel->problem ? 0 : out->address;
		out->is_named = false;
	}
}

// Reading debug information is the slow part, and each module's is its own.
static void module_describe(void *context, size_t serial)
{
	struct naming *naming = context;
	struct module_work *work = &naming->work[serial];
	struct source_frames frames = { 0 };
	for (size_t i = 0; i < work->places.len; i++) {
		const struct place *place = sites_place(naming->sites, work->places.at[i]);
		struct description *out = &naming->descriptions[work->places.at[i]];
		struct module *module = work->module = place->module;
		out->address = place->address;
		out->is_named = true;
		frames.len = 0;
		VEC_PUSH(&frames, { .name = place->entry ? place->entry->name : NULL });
		if (module->kind == REGION(KERNEL))
			describe_in_kernel(out, naming->modules, module, &frames);
		else if (place->in_binary)
			describe_in_binary(out, module, place->address, &frames);
		out->is_named &= VEC_LAST(&frames).name != NULL;
		out->first_frame = (uint32_t)work->frames.len;
		out->frames = (uint32_t)frames.len;
		for (size_t j = 0; j < frames.len; j++)
			VEC_PUSH(&work->frames, frames.at[j]);
	}
	VEC_FREE(&frames);
	// Only now is every unit known that has a part of each function.
	VEC_EACH(frame, &work->frames)
		function_lines_fill(&work->module->binary.index.function_lines, frame);
}

static struct module *module_shown(struct naming *naming, uint32_t place)
{
	const char *part = naming->descriptions[place].kernel_part;
	return part ? modules_named(naming->modules, REGION(KERNEL), part)
		    : sites_place(naming->sites, place)->module;
}

static uint32_t location_of(struct naming *naming, uint32_t place)
{
	struct description *description = &naming->descriptions[place];
	if (description->location)
		return description->location;
	const struct source_frame *frame =
		naming->work[sites_place(naming->sites, place)->module->serial].frames.at +
		description->first_frame;
	struct module *module = module_shown(naming, place);
	for (uint32_t i = 0; i < description->frames; i++, frame++)
		description->location = builder_location(
			naming->modules->builder,
			function_intern(naming, module, frame, i ? 0 : description->start),
			frame->file, frame->line, description->address, description->location);
	return description->location;
}

static void work_gather(struct naming *naming, const struct u32_vec *stacks)
{
	for (size_t i = 0; i < stacks->len; i++) {
		uint32_t place = (stacks->at[i] ^ STACK_HOLDS_SITE) - SITE_FIRST_PLACE;
		if (place >= naming->sites->places || naming->descriptions[place].is_wanted)
			continue;
		naming->descriptions[place].is_wanted = true;
		VEC_PUSH(&naming->work[sites_place(naming->sites, place)->module->serial].places,
			 place);
	}
}

// In the order of the stacks, so that the profile does not depend on which thread came first.
static void stacks_name(struct naming *naming, struct u32_vec *stacks)
{
	const uint32_t markers[SITE_FIRST_PLACE] = {
		[SITE_JOINED] = modules_marker(naming->modules, "[joined]", "", FUNCTION_PLAIN),
		[SITE_TRUNCATED] =
			modules_marker(naming->modules, "[truncated]", "", FUNCTION_PLAIN),
		[SITE_NOWHERE] = modules_marker(naming->modules, UNKNOWN, "", FUNCTION_PLAIN),
	};
	for (size_t i = 0; i < stacks->len; i++) {
		uint32_t site = stacks->at[i] ^ STACK_HOLDS_SITE;
		if (stacks->at[i] & STACK_HOLDS_SITE)
			stacks->at[i] = site < SITE_FIRST_PLACE
						? markers[site]
						: location_of(naming, site - SITE_FIRST_PLACE);
	}
}

static uint64_t landings_settle(struct naming *naming, const struct landings *landings)
{
	uint64_t unresolved = 0;
	for (uint32_t site = 0; site < landings->len; site++) {
		const struct landing *landing = &landings->at[site];
		bool is_named = false;
		if (site >= SITE_FIRST_PLACE && landing->samples) {
			struct module *module =
				sites_place(naming->sites, site - SITE_FIRST_PLACE)->module;
			is_named = naming->descriptions[site - SITE_FIRST_PLACE].is_named;
			module->own_ns += landing->ns;
			module->unnamed_ns += is_named ? 0 : landing->ns;
		}
		unresolved += is_named ? 0 : landing->samples;
	}
	return unresolved;
}

static int id_compare(const void *left, const void *right)
{
	return ORDER((*(struct module *const *)left)->id, (*(struct module *const *)right)->id);
}

// Threads opened the modules in any order, and some that no stack turned out to need.
static void modules_tidy(struct modules *modules)
{
	VEC_SORT(&modules->all, id_compare);
	for (size_t i = 0; i < modules->all.len; i++)
		if (!modules->all.at[i]->id && !modules->all.at[i]->own_ns)
			str_replace(&modules->all.at[i]->problem, NULL);
}

uint64_t naming_run(struct modules *modules, const struct sites *sites,
		    const struct landings *landings)
{
	size_t module_count = modules->all.len;
	SCOPED_FREE struct description *descriptions =
		mem_zalloc(sites->places, sizeof(*descriptions));
	SCOPED_FREE struct module_work *work = mem_zalloc(module_count, sizeof(*work));
	struct naming naming = { modules, sites, descriptions, work };
	work_gather(&naming, &modules->builder->stack_location);
	parallel_each(module_count, module_describe, &naming);
	stacks_name(&naming, &modules->builder->stack_location);
	name_notes_add(modules->builder);
	uint64_t unresolved = landings_settle(&naming, landings);
	for (size_t i = 0; i < module_count; i++) {
		VEC_FREE(&work[i].places);
		VEC_FREE(&work[i].frames);
	}
	modules_tidy(modules);
	map_deinit(&naming.functions);
	map_deinit(&naming.sources);
	return unresolved;
}
