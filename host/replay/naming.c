#include "host/replay/naming.h"

#include <inttypes.h>

#include "host/base/parallel.h"
#include "host/profile/name_notes.h"
#include "host/replay/folds.h"
#include "host/replay/imported.h"
#include "host/replay/runtimes.h"
#include "sonde/clock.h"

#define UNKNOWN "[unknown]"
#define SOURCE_MAX_BYTES (64 * MIB)

// What a module says of one place. Its frames are among those of the place's module.
struct description {
	uint64_t start, address;
	const char *kernel_part; // the kernel's module that it lies in, or NULL
	const struct fold *fold; // NULL if the code is of one function
	uint32_t first_frame, frames;
	uint32_t location;
	bool is_wanted, is_named;
};

struct module_work {
	struct module *module; // if it has places
	struct u32_vec places;
	struct source_frames frames;
	struct folds folds;
};

struct naming {
	struct modules *modules;
	const struct sites *sites;
	struct description *descriptions; // by place
	struct module_work *work;	  // by module
	struct map functions, sources;
	struct map calls; // by the places of a call and of folded code: 1 + the location of that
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
// With a `fold`, it is any of that one's members.
static uint32_t function_intern(struct naming *naming, struct module *module,
				const struct source_frame *frame, uint64_t start,
				const struct fold *fold)
{
	const uint64_t place[] = { (uintptr_t)frame->function_file, frame->function_line,
				   frame->ordinal };
	struct map_slot *slot = map_claim(&naming->functions,
					  (fold ? (uintptr_t)fold : (uintptr_t)frame->name) ^
						  (uint64_t)module->serial << 48,
					  start ? start : XXH3_64bits(place, sizeof(place)));
	if (slot->value)
		return (uint32_t)slot->value;
	SCOPED_FREE char *made_up =
		start ? str_format("func@0x%" PRIx64, start) : nameless(naming, module);
	SCOPED(plain_name_deinit) struct plain_name name = { 0 };
	if (fold)
		fold_name(fold, &name);
	else if (frame->name && module->kind != REGION(ANONYMOUS))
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

static void describe_in_binary(struct description *out, struct module_work *work, uint64_t address,
			       struct source_frames *frames)
{
	struct binary *binary = &work->module->binary;
	struct symbol function = binary_function(binary, address);
	binary_frames(binary, &function, address, frames);
	out->fold = folds_find(&work->folds, binary, &function);
	if (out->fold && binary->dwarf)
		dwarf_index_own_line(&binary->index, binary->dwarf, address, &VEC_LAST(frames));
	out->start = function.start;
	out->address = address;
}

static void describe_in_kernel(struct description *out, struct modules *modules,
			       struct module_work *work, struct source_frames *frames)
{
	struct module *kernel = work->module;
	const struct kernel_symbol *symbol = kallsyms_find(&modules->kallsyms, out->address);
	uint64_t linked = out->address - modules->kernel_slide;
	if (!(symbol && symbol->module) && kernel->binary.path &&
	    binary_function(&kernel->binary, linked).name) {
		describe_in_binary(out, work, linked, frames);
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
			describe_in_kernel(out, naming->modules, work, &frames);
		else if (place->in_binary)
			describe_in_binary(out, work, place->address, &frames);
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

static const struct source_frame *frames_of(const struct naming *naming, uint32_t place)
{
	return naming->work[sites_place(naming->sites, place)->module->serial].frames.at +
	       naming->descriptions[place].first_frame;
}

// `outer` stands for the place's first frame, and `count` of its frames are taken.
static uint32_t location_make(struct naming *naming, uint32_t place,
			      const struct source_frame *outer, uint32_t count,
			      const struct fold *fold)
{
	const struct description *description = &naming->descriptions[place];
	struct module *module = module_shown(naming, place);
	uint32_t location = 0;
	for (uint32_t i = 0; i < count; i++) {
		const struct source_frame *frame = i ? &frames_of(naming, place)[i] : outer;
		uint32_t function = function_intern(naming, module, frame,
						    i ? 0 : description->start, i ? NULL : fold);
		location = builder_location(naming->modules->builder, function, frame->file,
					    frame->line, description->address, location);
	}
	return location;
}

static uint32_t location_of(struct naming *naming, uint32_t place)
{
	struct description *description = &naming->descriptions[place];
	if (!description->location)
		description->location = location_make(naming, place, frames_of(naming, place),
						      description->frames, description->fold);
	return description->location;
}

// Folded code as the member that a call names; 0 if the caller's debug information does not say.
// What that says of a caller that is folded itself holds for only one of its members.
static uint32_t location_called(struct naming *naming, uint32_t place, uint32_t caller)
{
	const struct description *description = &naming->descriptions[place];
	const struct place *call = sites_place(naming->sites, caller);
	struct source_frame callee = { 0 };
	if (!call->in_binary || naming->descriptions[caller].fold ||
	    !definition_called(&call->module->binary, call->address + 1, &callee))
		return 0;
	const struct fold_member *member = fold_member_called(description->fold, &callee);
	if (!member)
		return 0;
	// The lines are those of one member, and fit another only if both come from one template.
	struct source_frame outer = *frames_of(naming, place);
	bool lines_fit = (description->fold->first_is_described &&
			  member == description->fold->members.at) ||
			 (outer.function_file && callee.function_file &&
			  outer.function_line == callee.function_line &&
			  str_eq(outer.function_file, callee.function_file));
	outer = lines_fit ? outer : (struct source_frame){ 0 };
	outer.name = member->symbol;
	outer.language = description->fold->language;
	return location_make(naming, place, &outer, lines_fit ? description->frames : 1, NULL);
}

// `above` is what the stack holds for its caller.
static uint32_t location_under(struct naming *naming, uint32_t place, uint32_t above)
{
	uint32_t caller = (above ^ STACK_HOLDS_SITE) - SITE_FIRST_PLACE;
	if (!naming->descriptions[place].fold || caller >= naming->sites->places)
		return location_of(naming, place);
	struct map_slot *slot = map_claim(&naming->calls, caller, place);
	if (!slot->value)
		slot->value = 1 + (uint64_t)location_called(naming, place, caller);
	return slot->value > 1 ? (uint32_t)(slot->value - 1) : location_of(naming, place);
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
	const uint32_t *parents = naming->modules->builder->stack_parent.at;
	uint32_t *named = mem_zalloc(stacks->len, sizeof(*named));
	for (size_t i = 0; i < stacks->len; i++) {
		uint32_t site = stacks->at[i] ^ STACK_HOLDS_SITE;
		if (!(stacks->at[i] & STACK_HOLDS_SITE))
			named[i] = stacks->at[i];
		else if (site < SITE_FIRST_PLACE)
			named[i] = markers[site];
		else
			named[i] = location_under(naming, site - SITE_FIRST_PLACE,
						  stacks->at[parents[i]]);
	}
	memcpy(stacks->at, named, stacks->len * sizeof(*named));
	free(named);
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
		folds_deinit(&work[i].folds);
	}
	modules_tidy(modules);
	map_deinit(&naming.functions);
	map_deinit(&naming.sources);
	map_deinit(&naming.calls);
	return unresolved;
}
