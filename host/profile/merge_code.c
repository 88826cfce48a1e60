// Finds the modules, functions and locations of one stream among those of the others.
#include "host/profile/merge_part.h"
#include "host/profile/name_notes.h"

// A binary may lie under another path on each host. Without its contents, the path has to do.
static struct map_slot *build_slot(struct part *part, size_t module)
{
	const Pb__Profile *in = part->in;
	uint64_t stored = string_map(part, in->module_stored[module]);
	return map_claim(&part->merger->builds, string_map(part, in->module_name[module]),
			 stored ? stored << 32 : string_map(part, in->module_path[module]));
}

// The first module of its name that this stream has not got in another build; else itself.
static uint32_t module_choose(struct part *part, uint32_t build)
{
	struct merger *merger = part->merger;
	for (uint64_t namesake = 0;; namesake++) {
		struct map_slot *slot = map_claim(&merger->namesake_modules,
						  part->builder->module_name.at[build], namesake);
		if (!slot->value)
			slot->value = build;
		if (merger->module_taken.at[slot->value] != part->mark)
			return (uint32_t)slot->value;
	}
}

static void modules_map(struct part *part)
{
	struct merger *merger = part->merger;
	const Pb__Profile *in = part->in;
	size_t known = part->builder->module_name.len;
	for (size_t i = 1; i < in->n_module_name; i++) {
		struct map_slot *slot = build_slot(part, i);
		if (!slot->value)
			slot->value =
				builder_module(part->builder, text_in(part, in->module_name[i]),
					       text_in(part, in->module_path[i]),
					       text_in(part, in->module_stored[i]));
		part->builds[i] = (uint32_t)slot->value;
	}
	while (merger->module_taken.len < part->builder->module_name.len) {
		VEC_PUSH(&merger->module_taken, 0);
		VEC_PUSH(&merger->module_of_build, 0);
	}
	for (size_t i = 1; i < in->n_module_name; i++)
		merger->module_taken.at[merger->module_of_build.at[part->builds[i]]] = part->mark;
	for (size_t build = known; build < part->builder->module_name.len; build++) {
		merger->module_of_build.at[build] = module_choose(part, (uint32_t)build);
		merger->module_taken.at[merger->module_of_build.at[build]] = part->mark;
	}
}

static bool has_note(const char *name)
{
	return name[name_bare_len(name)] != 0;
}

// Another build may have a function on another line, so there only known namesakes go by it.
static bool lines_differ(const struct part *part, size_t function, uint32_t known)
{
	const struct builder *builder = part->builder;
	uint32_t line = part->in->function_line[function];
	return line && builder->function_line.at[known] &&
	       line != builder->function_line.at[known] &&
	       (builder->function_module.at[known] ==
			part->builds[part->in->function_module[function]] ||
		has_note(text_in(part, part->in->function_name[function])) ||
		has_note(builder_function_name(builder, known)));
}

// Within a build, a start settles it. Between builds there is only the source file's name. The
// kernel and generated code have no stored binary, and lie elsewhere on each host.
static bool is_same_function(const struct part *part, size_t function, uint32_t known)
{
	const Pb__Profile *in = part->in;
	uint32_t build = part->builds[in->function_module[function]];
	const char *file = text_in(part, in->function_file[function]);
	const char *known_file =
		builder_text(part->builder, part->builder->function_file.at[known]);
	uint64_t start = in->function_start[function];
	uint64_t known_start = map_get(&part->merger->starts, known, build);
	if (start && start == known_start)
		return true;
	if (part->merger->function_taken.at[known] == part->mark ||
	    lines_differ(part, function, known))
		return false;
	if (start && known_start)
		return *file && str_eq(file, known_file);
	return !*file || !*known_file || str_eq(path_base(file), path_base(known_file));
}

static uint32_t function_add(struct part *part, size_t function, uint32_t module)
{
	struct builder *builder = part->builder;
	const Pb__Profile *in = part->in;
	VEC_PUSH(&builder->function_name, string_map(part, in->function_name[function]));
	VEC_PUSH(&builder->function_full, string_map(part, in->function_full[function]));
	VEC_PUSH(&builder->function_file, 0);
	VEC_PUSH(&builder->function_line, 0);
	VEC_PUSH(&builder->function_module, module);
	VEC_PUSH(&builder->function_kind, in->function_kind[function]);
	while (part->merger->function_taken.len < builder->function_name.len)
		VEC_PUSH(&part->merger->function_taken, 0);
	return (uint32_t)VEC_PUSH(&builder->function_start, 0);
}

static uint32_t function_find(struct part *part, size_t function)
{
	const Pb__Profile *in = part->in;
	uint32_t build = part->builds[in->function_module[function]];
	uint32_t module = part->merger->module_of_build.at[build];
	// A name that is only an address means nothing in another build.
	bool is_address = str_starts(text_in(part, in->function_name[function]), "func@");
	uint64_t key = (uint64_t)(is_address ? build : module) << 32 |
		       string_map(part, in->function_full[function]);
	for (uint64_t namesake = 0;; namesake++) {
		struct map_slot *slot = map_claim(&part->merger->namesakes, key, namesake);
		if (!slot->value)
			return (uint32_t)(slot->value = function_add(part, function, module));
		if (is_same_function(part, function, (uint32_t)slot->value))
			return (uint32_t)slot->value;
	}
}

static void functions_map(struct part *part)
{
	struct builder *builder = part->builder;
	const Pb__Profile *in = part->in;
	for (size_t i = 1; i < in->n_function_name; i++) {
		uint32_t known = part->functions[i] = function_find(part, i);
		uint32_t build = part->builds[in->function_module[i]];
		part->merger->function_taken.at[known] = part->mark;
		if (in->function_start[i] && builder->module_stored.at[build])
			map_claim(&part->merger->starts, known, build)->value =
				in->function_start[i];
		if (!builder->function_start.at[known])
			builder->function_start.at[known] = in->function_start[i];
		if (!builder->function_file.at[known]) {
			builder->function_file.at[known] = string_map(part, in->function_file[i]);
			builder->function_line.at[known] = in->function_line[i];
		}
	}
}

// Copies of a binary are younger than the build, so the oldest says most about its sources.
static void sources_map(struct part *part)
{
	struct builder *builder = part->builder;
	const Pb__Profile *in = part->in;
	for (size_t i = 0; i < in->n_source_path; i++) {
		struct map_slot *slot =
			map_claim(&part->merger->sources, string_map(part, in->source_path[i]), 0);
		if (!slot->value) {
			builder_source(builder, text_in(part, in->source_path[i]), UINT64_MAX, "");
			slot->value = builder->source_path.len;
		}
		if (in->source_built_ns[i] >= builder->source_built_ns.at[slot->value - 1])
			continue;
		builder->source_built_ns.at[slot->value - 1] = in->source_built_ns[i];
		builder->source_digest.at[slot->value - 1] = string_map(part, in->source_digest[i]);
	}
}

static void locations_map(struct part *part)
{
	struct builder *builder = part->builder;
	const Pb__Profile *in = part->in;
	if (!builder->location_module.len)
		VEC_PUSH(&builder->location_module, 0);
	for (uint32_t i = 1; i < in->n_location_outer; i++) {
		struct {
			uint32_t function, file, line, outer, build;
		} key = { part->functions[in->location_function[i]],
			  string_map(part, in->location_file[i]), in->location_line[i],
			  part->locations[in->location_outer[i]],
			  part->builds[profile_location_module(part->profile, i)] };
		XXH128_hash_t hash =
			XXH3_128bits_withSeed(&key, sizeof(key), in->location_address[i]);
		struct map_slot *slot =
			map_claim(&part->merger->locations, hash.high64, hash.low64);
		if (!slot->value) {
			slot->value = builder_location(builder, key.function, NULL, key.line,
						       in->location_address[i], key.outer);
			VEC_LAST(&builder->location_file) = key.file;
			VEC_PUSH(&builder->location_module, key.build);
		}
		part->locations[i] = (uint32_t)slot->value;
	}
}

void part_code_map(struct part *part)
{
	modules_map(part);
	functions_map(part);
	sources_map(part);
	locations_map(part);
}
