#include "host/finalize/sites.h"

#include <inttypes.h>

#include "host/binary/demangle.h"
#include "host/finalize/runtimes.h"
#include "sonde/clock.h"

#define UNKNOWN "[unknown]"
#define PYTHON_TRAMPOLINE_BYTES 11
#define SOURCE_MAX_BYTES (64 * MIB)

void sites_deinit(struct sites *sites)
{
	MAP_EACH(slot, &sites->rules)
		free(slot->pointer);
	map_deinit(&sites->rules);
	map_deinit(&sites->index);
	map_deinit(&sites->functions);
	map_deinit(&sites->sources);
	VEC_FREE(&sites->list);
	VEC_FREE(&sites->landings);
	VEC_FREE(&sites->frames);
}

// A few hundred distinct rules cover a binary.
static const struct rule *rule_intern(struct sites *sites, const struct rule *rule)
{
	uint64_t key[3 + 2 * DWARF_REGS] = { (uint64_t)rule->kind << 24 |
					     (uint64_t)rule->passes_fp << 18 |
					     (uint64_t)rule->signal_frame << 17 |
					     (uint64_t)rule->frame_record << 16 |
					     rule->return_column };
	size_t len = 1;
	for (int reg = -1; reg < DWARF_REGS; reg++) {
		const struct rule_value *value = reg < 0 ? &rule->cfa : &rule->regs[reg];
		if (reg >= 0 && !(rule->restored >> reg & 1))
			continue;
		key[len++] = (uint64_t)(reg + 1) << 16 | (uint64_t)value->base << 8 | value->load;
		key[len++] = (uint64_t)(uint32_t)value->offset << 32 | (uint32_t)value->after;
	}
	XXH128_hash_t hash = XXH3_128bits(key, len * sizeof(*key));
	struct map_slot *slot = map_claim(&sites->rules, hash.high64, hash.low64);
	if (!slot->pointer)
		slot->pointer = memcpy(MEM_NEW(struct rule), rule, sizeof(*rule));
	return slot->pointer;
}

// A source file here that is older than the binary is taken for the one that it was built from.
// Its hash lets a later report tell an edit from a fresh checkout.
static void source_note(struct sites *sites, const struct module *module, const char *path)
{
	struct stat status;
	struct digest digest;
	if (!path ||
	    map_claim(&sites->sources, builder_string(sites->modules->builder, path), module->id)
		    ->value++)
		return;
	SCOPED_FD int fd = io_open_regular(path, &status);
	bool is_original = fd >= 0 && (size_t)status.st_size <= SOURCE_MAX_BYTES &&
			   timespec_ns(status.st_mtim) <= module->modified_ns &&
			   digest_file(fd, (uint64_t)status.st_size, &digest);
	builder_source(sites->modules->builder, path, module->modified_ns,
		       is_original ? digest_text(&digest).text : "");
}

// `start` is 0 for an inlined frame. Names are not copied until here, so their addresses are keys.
static uint32_t function_intern(struct sites *sites, struct module *module,
				const struct source_frame *frame, uint64_t start)
{
	struct map_slot *slot = map_claim(&sites->functions,
					  (uintptr_t)frame->name ^ (uint64_t)module->serial << 48,
					  start ? start : (uintptr_t)frame->function_file);
	if (slot->value)
		return (uint32_t)slot->value;
	SCOPED_FREE char *made_up = start ? str_format("func@0x%" PRIx64, start) : str_dup(UNKNOWN);
	SCOPED(plain_name_deinit) struct plain_name name = { 0 };
	if (frame->name && module->kind != REGION(ANONYMOUS))
		plain_name_init(&name, frame->name);
	const char *given = frame->name ? frame->name : made_up;
	struct function_info info = {
		.name = name.brief ? name.brief : given,
		.full = name.full ? name.full : given,
		.file = frame->function_file,
		.line = frame->function_line,
		.module = module->id,
		.start = name.is_clone ? 0 : start,
	};
	info.kind = runtime_function_kind(info.name, module->name);
	uint32_t function = builder_function(sites->modules->builder, &info);
	slot->value = function;
	source_note(sites, module, frame->function_file);
	return function;
}

// Makes a location of sites->frames.
static uint32_t location_add(struct sites *sites, struct module *module, uint64_t start,
			     uint64_t address)
{
	uint32_t location = 0;
	VEC_EACH(frame, &sites->frames) {
		uint32_t function = function_intern(sites, module, frame, location ? 0 : start);
		location = builder_location(sites->modules->builder, function, frame->file,
					    frame->line, address, location);
	}
	while (sites->landings.len <= location)
		VEC_PUSH(&sites->landings, { 0 });
	sites->landings.at[location] =
		(struct landing){ module, VEC_LAST(&sites->frames).name != NULL };
	return location;
}

static uint32_t location_plain(struct sites *sites, struct module *module, const char *name,
			       uint64_t start, uint64_t address)
{
	sites->frames.len = 0;
	VEC_PUSH(&sites->frames, { .name = name });
	return location_add(sites, module, start, address);
}

static uint32_t location_in_binary(struct sites *sites, struct module *module, uint64_t address)
{
	struct symbol function = binary_function(&module->binary, address);
	binary_frames(&module->binary, &function, address, &sites->frames);
	return location_add(sites, module, function.start, address);
}

static uint32_t location_in_kernel(struct sites *sites, struct module *kernel, uint64_t address)
{
	struct modules *modules = sites->modules;
	const struct kernel_symbol *symbol = kallsyms_find(&modules->kallsyms, address);
	if (symbol && symbol->module)
		return location_plain(sites, modules_named(modules, REGION(KERNEL), symbol->module),
				      symbol->name, symbol->start, address);
	if (kernel->binary.path &&
	    binary_function(&kernel->binary, address - modules->kernel_slide).name)
		return location_in_binary(sites, kernel, address - modules->kernel_slide);
	if (symbol)
		return location_plain(sites, kernel, symbol->name, symbol->start, address);
	uint32_t location =
		location_plain(sites, kernel, kernel->problem ? "[kernel, no names]" : NULL, 0,
			       kernel->problem ? 0 : address);
	sites->landings.at[location].named = false;
	return location;
}

// Runtimes keep frame pointers in the code that they generate, but for Python 3.12's trampoline on
// x86-64, which only moves sp.
static struct rule jit_rule(const struct arch *arch, const struct jit_entry *entry,
			    uint64_t address)
{
	if (!entry ||
	    (address != entry->start && !(arch == &arch_x86_64 && str_starts(entry->name, "py::") &&
					  entry->end - entry->start == PYTHON_TRAMPOLINE_BYTES)))
		return arch_frame_pointer_rule(arch);
	struct rule rule = arch_entry_rule(arch);
	rule.cfa.offset += address > entry->start && address + 1 < entry->end ? 8 : 0;
	return rule;
}

static struct site site_resolve(struct sites *sites, struct module *module, const struct arch *arch,
				uint64_t offset, bool is_return, const struct jit_entry *entry)
{
	struct rule rule = { .kind = RULE_NONE };
	uint32_t location;
	uint64_t address = offset - is_return; // a call may be the last instruction of its function
	if (module->kind == REGION(KERNEL)) {
		location = location_in_kernel(sites, module, address);
	} else if (module->kind == REGION(ANONYMOUS)) {
		rule = jit_rule(arch, entry, address);
		location = location_plain(sites, module, entry ? entry->name : NULL, 0, address);
	} else if (module->binary.path &&
		   elf_file_address_of(&module->binary.file, address, &address)) {
		rule = rule_finder_find(&module->rules, address + is_return, is_return);
		// A signal handler returns to the start of its trampoline, with no call before it.
		location = location_in_binary(sites, module,
					      address + (is_return && rule.signal_frame));
	} else {
		location = location_plain(sites, module, NULL, 0, address);
	}
	return (struct site){ .rule = rule_intern(sites, &rule), .location = location };
}

struct site sites_get(struct sites *sites, struct module *module, const struct arch *arch,
		      uint64_t offset, bool is_return, uint64_t time_ns)
{
	bool varies = false;
	offset &= arch->has_thumb ? ~UINT64_C(1) : UINT64_MAX;
	if (module->kind == REGION(KERNEL) && module->problem) { // one row, and one frame
		offset = 0;
		is_return = false;
	}
	const struct jit_entry *entry =
		jit_map_find(&module->jit, offset - is_return, time_ns, &varies);
	uint64_t version = entry ? entry->order + 1 : 0;
	struct map_slot *slot = map_claim(
		&sites->index, version << 32 | (uint64_t)module->serial << 1 | is_return, offset);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&sites->list, site_resolve(sites, module, arch, offset,
								      is_return, entry));
	struct site site = sites->list.at[slot->value - 1];
	site.varies = varies;
	return site;
}

bool sites_land(struct sites *sites, uint32_t location, uint64_t weight_ns)
{
	struct landing landing = location < sites->landings.len ? sites->landings.at[location]
								: (struct landing){ 0 };
	if (landing.module) {
		landing.module->own_ns += weight_ns;
		landing.module->unnamed_ns += landing.named ? 0 : weight_ns;
	}
	return landing.named;
}
