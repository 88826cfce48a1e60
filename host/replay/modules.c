#include "host/replay/modules.h"

#include "host/replay/kernel_slide.h"

void modules_use_cache(struct modules *modules)
{
	if (cache_init(&modules->cache, modules->result->binaries_dir))
		modules->expansions_dir = modules->cache.binaries_dir;
}

static void module_close(struct module *module)
{
	if (module->binary.path) {
		rule_finder_deinit(&module->rules);
		binary_close(&module->binary);
	}
}

void modules_deinit(struct modules *modules)
{
	VEC_EACH(slot, &modules->all) {
		struct module *module = *slot;
		module_close(module);
		map_deinit(&module->sites);
		map_deinit_owning(&module->distinct_rules);
		free(module->stored);
		free(module->name);
		free(module->path);
		free(module->problem);
		free(module);
	}
	VEC_FREE(&modules->all);
	map_deinit_owning(&modules->shifted);
	jit_names_deinit(&modules->jit_names);
	map_deinit(&modules->by_region);
	map_deinit(&modules->by_identity);
	map_deinit(&modules->ids);
	kallsyms_deinit(&modules->kallsyms);
	fs_unmap(&modules->kallsyms_text);
	cache_deinit(&modules->cache);
	kernel_layout_deinit(&modules->kernel_layout);
}

char *modules_found_name(const struct stream_file *file)
{
	struct digest of_path = digest_of(file->path, strlen(file->path));
	return str_format("%s.found", file->build_id ? file->build_id : digest_text(&of_path).text);
}

static struct map_slot *slot_for_text(struct map *map, const char *first, const char *second,
				      uint64_t seed)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(
		first, strlen(first), XXH3_64bits_withSeed(second, strlen(second), seed));
	return map_claim(map, hash.high64, hash.low64);
}

// One file may have several ids: it was replaced by an equal one, or seen in several containers.
static struct module *module_get(struct modules *modules, region_kind kind, uint32_t id,
				 const char *path, const char *stored)
{
	uint64_t pid = kind == REGION(ANONYMOUS) ? id : 0;
	struct map_slot *slot = slot_for_text(&modules->by_identity, path, stored, pid << 8 | kind);
	if (slot->pointer)
		return slot->pointer;
	struct module *module = slot->pointer = MEM_NEW(struct module);
	module->serial = (uint32_t)VEC_PUSH(&modules->all, module);
	module->kind = kind;
	module->region_id = id;
	module->name = str_dup(path_base(path));
	module->path = str_dup(path);
	module->stored = str_dup(stored);
	return module;
}

struct module *modules_named(struct modules *modules, region_kind kind, const char *name)
{
	return module_get(modules, kind, 0, name, "");
}

uint32_t modules_id(struct modules *modules, struct module *module)
{
	if (module->id)
		return module->id;
	struct map_slot *slot = slot_for_text(&modules->ids, module->path, module->stored, 0);
	if (!slot->value)
		slot->value = builder_module(modules->builder, module->name, module->path,
					     module->stored);
	return module->id = (uint32_t)slot->value;
}

static char *stored_path(const struct modules *modules, const char *name)
{
	return str_format("%s/%s", modules->result->binaries_dir, name);
}

// NULL if it was not fetched.
static char *fetched_name(const struct modules *modules, uint32_t id)
{
	struct digest digest;
	return receipt_file(modules->receipt, id, &digest) ? str_dup(digest_text(&digest).text)
							   : NULL;
}

static char *found_name(const struct modules *modules, const struct stream_file *file)
{
	SCOPED_FREE char *name = file ? modules_found_name(file) : NULL;
	SCOPED_FREE char *path = name ? stored_path(modules, name) : NULL;
	return path && access(path, F_OK) == 0 ? MEM_TAKE(name) : NULL;
}

static void binary_load(struct modules *modules, struct module *module)
{
	SCOPED_FREE char *path = stored_path(modules, module->stored);
	SCOPED(err_release)
	struct err *err = binary_open(&module->binary, path, modules->expansions_dir);
	if (err)
		module->problem =
			str_format("its copy in the result cannot be used (%s)", err->message);
	else
		rule_finder_init(&module->rules, &module->binary);
	module->rules.measures = modules->stream->begin && modules->stream->begin->plan->waits;
}

static void file_load(struct modules *modules, struct module *module)
{
	const struct stream_file *file = stream_file(modules->stream, module->region_id);
	const char *problem = receipt_problem(modules->receipt, module->region_id);
	module->modified_ns = file ? file->modified_ns : 0;
	if (*module->stored)
		binary_load(modules, module);
	else
		module->problem = *problem ? str_format("it could not be fetched (%s)", problem)
					   : str_dup("it was not fetched");
}

static const struct stream_file *file_of_kind(const struct modules *modules, Pb__FileKind kind,
					      uint32_t pid)
{
	VEC_EACH(file, &modules->stream->files)
		if (file->kind == kind && file->pid == pid)
			return file;
	return NULL;
}

static char *fetched_path(const struct modules *modules, const struct stream_file *file)
{
	SCOPED_FREE char *name = file ? fetched_name(modules, file->id) : NULL;
	return name ? stored_path(modules, name) : NULL;
}

static void kernel_load(struct modules *modules, struct module *module)
{
	SCOPED_FREE char *path =
		fetched_path(modules, file_of_kind(modules, PB__FILE_KIND__FILE_KALLSYMS, 0));
	kernel_layout_read(&modules->kernel_layout, modules->stream);
	if (path)
		err_destroy(fs_map(&modules->kallsyms_text, path)); // it then reads as empty
	kallsyms_parse(&modules->kallsyms,
		       cursor_over(modules->kallsyms_text.bytes, modules->kallsyms_text.len));
	if (*module->stored)
		binary_load(modules, module);
	if (module->binary.path && !kernel_slide_find(&module->binary, &modules->kallsyms,
						      modules->stream, &modules->kernel_slide))
		module_close(module);
	bool has_names = module->binary.path || modules->kallsyms.lines.len;
	str_replace(&module->problem,
		    has_names ? NULL
			      : str_dup(path ? "the target hides their addresses from this user"
					     : "its symbols were not fetched"));
}

static void jit_load(struct modules *modules, struct module *module)
{
	const struct stream *stream = modules->stream;
	pthread_mutex_lock(&modules->jit_lock);
	for (size_t i = 0; !modules->has_jit_names && i < stream->files.len; i++) {
		const struct stream_file *file = &stream->files.at[i];
		bool is_jit = file->kind == PB__FILE_KIND__FILE_JITDUMP ||
			      file->kind == PB__FILE_KIND__FILE_PERF_MAP;
		SCOPED_FREE char *path = is_jit ? fetched_path(modules, file) : NULL;
		if (path)
			jit_names_add_file(&modules->jit_names, file, path);
	}
	if (!modules->has_jit_names)
		jit_names_finish(&modules->jit_names, stream);
	modules->has_jit_names = true;
	pthread_mutex_unlock(&modules->jit_lock);
	module->jit = jit_names_of(&modules->jit_names, module->region_id);
}

static struct module *region_module(struct modules *modules, const struct decoded_region *region)
{
	if (region->kind == REGION(ANONYMOUS))
		return module_get(modules, region->kind, region->id, "[jit]", "");
	if (region->kind == REGION(KERNEL)) {
		SCOPED_FREE char *vmlinux =
			found_name(modules, file_of_kind(modules, PB__FILE_KIND__FILE_KALLSYMS, 0));
		return module_get(modules, region->kind, 0, "[kernel]", vmlinux ? vmlinux : "");
	}
	if (region->kind != REGION(FILE))
		return modules_named(modules, REGION(UNMAPPED), "[unmapped]");
	SCOPED_FREE char *found = found_name(modules, stream_file(modules->stream, region->id));
	SCOPED_FREE char *fetched = fetched_name(modules, region->id);
	return module_get(modules, region->kind, region->id, region->path,
			  found	    ? found
			  : fetched ? fetched
				    : "");
}

static struct module *module_find(struct modules *modules, const struct decoded_region *region)
{
	pthread_mutex_lock(&modules->lock);
	struct map_slot *slot = map_claim(&modules->by_region, region->kind, region->id);
	if (!slot->pointer)
		slot->pointer = region_module(modules, region);
	struct module *module = slot->pointer;
	pthread_mutex_unlock(&modules->lock);

	pthread_mutex_lock(&module->lock);
	if (!module->is_loaded && module->kind == REGION(FILE))
		file_load(modules, module);
	else if (!module->is_loaded && module->kind == REGION(KERNEL))
		kernel_load(modules, module);
	else if (!module->is_loaded && module->kind == REGION(ANONYMOUS))
		jit_load(modules, module);
	module->is_loaded = true;
	pthread_mutex_unlock(&module->lock);
	return module;
}

struct module *modules_find(struct modules *modules, const struct decoded_region *region)
{
	const struct stand_in *stand_in =
		region->kind == REGION(FILE)
			? map_get_pointer(&modules->stream->stand_ins, region->id, 0)
			: NULL;
	if (!stand_in)
		return module_find(modules, region);
	const struct stream_file *file = stream_file(modules->stream, stand_in->file);
	struct module *real = module_find(
		modules, stand_in->file
				 ? &(struct decoded_region){ REGION(FILE), stand_in->file,
							     file ? file->path : region->path }
				 : &(struct decoded_region){ REGION(ANONYMOUS), stand_in->space });
	pthread_mutex_lock(&modules->lock);
	struct map_slot *slot = map_claim(&modules->shifted, real->serial, stand_in->shift);
	if (!slot->pointer) {
		slot->pointer = MEM_NEW(struct module);
		*(struct module *)slot->pointer =
			(struct module){ .real = real, .shift = stand_in->shift };
	}
	struct module *shifted = slot->pointer;
	pthread_mutex_unlock(&modules->lock);
	return stand_in->shift ? shifted : real;
}

void modules_preload(struct modules *modules, const struct stream_file *file)
{
	if (file->kind == PB__FILE_KIND__FILE_ELF)
		binary_dwarf(
			&modules_find(modules, &(struct decoded_region){ REGION(FILE), file->id,
									 file->path })
				 ->binary);
	else if (file->kind == PB__FILE_KIND__FILE_KALLSYMS)
		modules_find(modules, &(struct decoded_region){ REGION(KERNEL) });
}

uint32_t modules_marker(struct modules *modules, const char *name, const char *module,
			enum function_kind kind)
{
	struct function_info info = { .name = name, .full = name, .kind = kind };
	info.module =
		*module ? modules_id(modules, modules_named(modules, REGION(UNMAPPED), module)) : 0;
	return builder_location(modules->builder, builder_function(modules->builder, &info), NULL,
				0, 0, 0);
}
