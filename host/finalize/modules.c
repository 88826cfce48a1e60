#include "host/finalize/modules.h"

#include <inttypes.h>

#include "host/binary/demangle.h"
#include "host/finalize/runtimes.h"

void modules_deinit(struct modules *modules)
{
	VEC_EACH(slot, &modules->all) {
		struct module *module = *slot;
		if (module->binary.file.elf) {
			rule_finder_deinit(&module->rules);
			binary_close(&module->binary);
		}
		map_deinit(&module->functions);
		free(module->name);
		free(module->path);
		free(module->problem);
		free(module);
	}
	MAP_EACH(slot, &modules->rules)
		free(slot->pointer);
	VEC_FREE(&modules->all);
	VEC_FREE(&modules->site_list);
	VEC_FREE(&modules->unnamed_in);
	map_deinit(&modules->by_region);
	map_deinit(&modules->by_identity);
	map_deinit(&modules->sites);
	map_deinit(&modules->rules);
}

static struct module *module_add(struct modules *modules, region_kind kind, const char *path,
				 const char *stored)
{
	struct module *module = MEM_NEW(struct module);
	module->kind = kind;
	module->name = str_dup(path_base(path));
	module->path = str_dup(path);
	module->id = builder_module(modules->builder, module->name, path, stored);
	VEC_PUSH(&modules->all, module);
	return module;
}

static void binary_load(struct modules *modules, struct module *module, const char *stored)
{
	SCOPED_FREE char *path = str_format("%s/%s", modules->result->binaries_dir, stored);
	SCOPED(err_release) struct err *err = binary_open(&module->binary, path);
	if (err)
		module->problem =
			str_format("its copy in the result cannot be used: %s", err->message);
	else
		rule_finder_init(&module->rules, &module->binary);
}

// One file may have several ids: it was replaced by an equal one, or seen in several containers.
static struct module *module_create(struct modules *modules, const struct decoded_region *region)
{
	struct digest digest;
	bool is_file = region->kind == REGION(FILE);
	bool is_stored = is_file && receipt_file(modules->receipt, region->id, &digest);
	struct digest_text stored = is_stored ? digest_text(&digest) : (struct digest_text){ "" };
	const char *path = is_file			       ? region->path
			   : region->kind == REGION(KERNEL)    ? "[kernel]"
			   : region->kind == REGION(ANONYMOUS) ? "[anonymous]"
							       : "[unknown]";
	SCOPED_FREE char *identity = str_format("%u %s %s", region->kind, stored.text, path);
	XXH128_hash_t hash = XXH3_128bits(identity, strlen(identity));
	struct module *module = map_get_pointer(&modules->by_identity, hash.high64, hash.low64);
	if (module)
		return module;
	module = module_add(modules, region->kind, path, stored.text);
	map_claim(&modules->by_identity, hash.high64, hash.low64)->pointer = module;
	const char *problem = receipt_problem(modules->receipt, region->id);
	if (is_stored)
		binary_load(modules, module, stored.text);
	else if (is_file)
		module->problem = *problem ? str_format("it could not be fetched: %s", problem)
					   : str_dup("it was not fetched");
	return module;
}

struct module *modules_find(struct modules *modules, const struct decoded_region *region)
{
	struct module *module = map_get_pointer(&modules->by_region, region->kind, region->id);
	if (!module) {
		module = module_create(modules, region);
		map_claim(&modules->by_region, region->kind, region->id)->pointer = module;
	}
	return module;
}

static uint32_t function_intern(struct modules *modules, struct module *module, const char *symbol,
				uint64_t start)
{
	struct map_slot *slot = map_claim(&module->functions, (uintptr_t)symbol, start);
	if (slot->value)
		return (uint32_t)slot->value;
	SCOPED_FREE char *made_up = str_format("func@0x%" PRIx64, start);
	SCOPED(plain_name_deinit) struct plain_name name;
	plain_name_init(&name, symbol ? symbol : "");
	slot->value = builder_function(
		modules->builder, &(struct function_info){
					  .name = symbol ? name.brief : made_up,
					  .full = symbol ? name.full : made_up,
					  .module = module->id,
					  .start = name.is_clone ? 0 : start,
					  .kind = runtime_function_kind(name.brief, module->name),
				  });
	return (uint32_t)slot->value;
}

static uint32_t location_add(struct modules *modules, struct module *module, const char *symbol,
			     uint64_t start, uint64_t address, bool named)
{
	uint32_t location =
		builder_location(modules->builder, function_intern(modules, module, symbol, start),
				 NULL, 0, address, 0);
	while (modules->unnamed_in.len <= location)
		VEC_PUSH(&modules->unnamed_in, NULL);
	modules->unnamed_in.at[location] = named ? NULL : module;
	return location;
}

// A few hundred distinct rules cover a binary.
static const struct rule *rule_intern(struct modules *modules, const struct rule *rule)
{
	uint64_t key[3 + 2 * DWARF_REGS] = {
		(uint64_t)rule->kind << 24 | rule->signal_frame << 18 | rule->may_be_root << 17 |
			rule->frame_record << 16 | rule->return_column,
	};
	size_t len = 1;
	for (int reg = -1; reg < DWARF_REGS; reg++) {
		const struct rule_value *value = reg < 0 ? &rule->cfa : &rule->regs[reg];
		if (reg >= 0 && !(rule->restored >> reg & 1))
			continue;
		key[len++] = (uint64_t)(reg + 1) << 16 | (uint64_t)value->base << 8 | value->load;
		key[len++] = (uint64_t)(uint32_t)value->offset << 32 | (uint32_t)value->after;
	}
	XXH128_hash_t hash = XXH3_128bits(key, len * sizeof(*key));
	struct map_slot *slot = map_claim(&modules->rules, hash.high64, hash.low64);
	if (!slot->pointer)
		slot->pointer = memcpy(MEM_NEW(struct rule), rule, sizeof(*rule));
	return slot->pointer;
}

static struct site site_resolve(struct modules *modules, struct module *module,
				const struct arch *arch, uint64_t offset, bool is_return)
{
	uint64_t address;
	offset &= arch->has_thumb ? ~UINT64_C(1) : UINT64_MAX;
	// A call may be the last instruction of its segment.
	if (!module->binary.file.elf ||
	    !elf_file_address_of(&module->binary.file, offset - is_return, &address)) {
		struct rule rule = module->kind == REGION(ANONYMOUS)
					   ? arch_frame_pointer_rule(arch)
					   : (struct rule){ .kind = RULE_NONE };
		return (struct site){ rule_intern(modules, &rule),
				      location_add(modules, module, "[unknown]", 0, offset,
						   false) };
	}
	struct rule rule = rule_finder_find(&module->rules, address + is_return, is_return);
	// A signal handler returns to the start of its trampoline, with no call before it.
	address += is_return && rule.signal_frame;
	struct symbol function = binary_function(&module->binary, address);
	return (struct site){ rule_intern(modules, &rule),
			      location_add(modules, module, function.name, function.start, address,
					   function.name) };
}

struct site modules_site(struct modules *modules, struct module *module, const struct arch *arch,
			 uint64_t offset, bool is_return)
{
	struct map_slot *slot =
		map_claim(&modules->sites, (uint64_t)module->id << 1 | is_return, offset);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&modules->site_list,
					   site_resolve(modules, module, arch, offset, is_return));
	return modules->site_list.at[slot->value - 1];
}

uint32_t modules_marker(struct modules *modules, const char *name, const char *module,
			enum function_kind kind)
{
	struct builder *builder = modules->builder;
	uint32_t module_id = *module ? builder_module(builder, module, module, "") : 0;
	return builder_location(
		builder,
		builder_function(builder,
				 &(struct function_info){ name, name, NULL, module_id, 0, kind }),
		NULL, 0, 0, 0);
}
