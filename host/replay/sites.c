#include "host/replay/sites.h"

#include "host/base/parallel.h"
#include "sonde/digest.h"

#define PYTHON_TRAMPOLINE_BYTES 11

static XXH128_hash_t rule_hash(const struct rule *rule)
{
	uint64_t key[3 + 2 * DWARF_REGS] = {
		(uint64_t)rule->frame_bytes << 32 | (uint64_t)rule->kind << 24 |
		(uint64_t)rule->role << 22 | (uint64_t)rule->is_planted << 21 |
		(uint64_t)rule->is_guess << 20 | (uint64_t)rule->is_measured << 19 |
		(uint64_t)rule->passes_fp << 18 | (uint64_t)rule->signal_frame << 17 |
		(uint64_t)rule->frame_record << 16 | rule->return_column
	};
	size_t len = 1;
	for (int reg = -1; reg < DWARF_REGS; reg++) {
		const struct rule_value *value = reg < 0 ? &rule->cfa : &rule->regs[reg];
		if (reg >= 0 && !(rule->restored >> reg & 1))
			continue;
		key[len++] = (uint64_t)(reg + 1) << 16 | (uint64_t)value->base << 8 | value->load;
		key[len++] = (uint64_t)(uint32_t)value->offset << 32 | (uint32_t)value->after;
	}
	return XXH3_128bits(key, len * sizeof(*key));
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

// Call it with the module locked. It lets go of that while it reads a plain rule, so that threads
// that unwind the same binary do not wait for each other.
static XXH128_hash_t place_read(struct place *place, struct code_address code,
				const struct arch *arch, struct rule *rule)
{
	struct module *module = code.module;
	// A call may be the last instruction of its function.
	place->address = code.offset - code.is_return;
	place->in_binary =
		module->kind != REGION(ANONYMOUS) && module->kind != REGION(KERNEL) &&
		module->binary.path &&
		elf_file_address_of(&module->binary.file, place->address, &place->address);
	if (!place->in_binary) {
		*rule = module->kind == REGION(ANONYMOUS)
				? jit_rule(arch, place->entry, place->address)
				: (struct rule){ .kind = RULE_NONE };
		rule_abridge(rule, arch);
		return rule_hash(rule);
	}
	uint64_t address = place->address + code.is_return;
	pthread_mutex_unlock(&module->lock);
	bool is_plain = rule_finder_find_plain(&module->rules, address, code.is_return, rule);
	XXH128_hash_t hash = is_plain ? rule_hash(rule) : (XXH128_hash_t){ 0 };
	lock_briefly(&module->lock);
	if (is_plain)
		return hash;
	*rule = rule_finder_find(&module->rules, address, code.is_return);
	// A signal handler returns to the start of its trampoline, with no call before it.
	place->address += code.is_return && (rule->signal_frame || rule->is_planted);
	return rule_hash(rule);
}

// A few hundred distinct rules cover a binary.
static const struct rule *rule_intern(struct module *module, const struct rule *rule,
				      XXH128_hash_t hash)
{
	struct map_slot *slot = map_claim(&module->distinct_rules, hash.high64, hash.low64);
	if (!slot->pointer)
		slot->pointer = memcpy(MEM_NEW(struct rule), rule, sizeof(*rule));
	return slot->pointer;
}

void sites_deinit(struct sites *sites)
{
	while (sites->blocks.len)
		free(sites->blocks.at[--sites->blocks.len]);
	VEC_FREE(&sites->blocks);
}

static struct place *place_add(struct sites *sites, struct place found)
{
	lock_briefly(&sites->lock);
	if (sites->places % SITES_BLOCK_PLACES == 0)
		VEC_PUSH(&sites->blocks,
			 mem_resize(NULL, SITES_BLOCK_PLACES, sizeof(struct place)));
	struct place *place = &VEC_LAST(&sites->blocks)[sites->places % SITES_BLOCK_PLACES];
	found.site.location = SITE_FIRST_PLACE + (uint32_t)sites->places++;
	pthread_mutex_unlock(&sites->lock);
	*place = found;
	return place;
}

static const struct place *place_get(struct sites *sites, struct code_address code,
				     const struct arch *arch, const struct jit_entry *entry)
{
	struct module *module = code.module;
	uint64_t variant = (entry ? entry->order + 1 : 0) << 1 | code.is_return;
	const struct place *known = map_get_pointer(&module->sites, variant, code.offset);
	if (known)
		return known;
	struct place found = { .module = module, .entry = entry };
	struct rule rule;
	XXH128_hash_t hash = place_read(&found, code, arch, &rule);
	struct map_slot *slot = map_claim(&module->sites, variant, code.offset);
	if (slot->pointer) // another thread was quicker
		return slot->pointer;
	found.site.rule = rule_intern(module, &rule, hash);
	return slot->pointer = place_add(sites, found);
}

struct site sites_get(struct sites *sites, struct code_address code, const struct arch *arch,
		      uint64_t time_ns)
{
	struct module *module = code.module;
	bool varies = false;
	code.offset &= arch->has_thumb ? ~UINT64_C(1) : UINT64_MAX;
	if (module->kind == REGION(KERNEL) && module->problem) { // one row, and one frame
		const struct loaded_module *loaded =
			kernel_layout_find(sites->kernel_layout, code.offset);
		code = (struct code_address){ module, loaded ? loaded->start : 0 };
	}
	lock_briefly(&module->lock);
	const struct jit_entry *entry =
		jit_map_find(&module->jit, code.offset - code.is_return, time_ns, &varies);
	const struct place *place = place_get(sites, code, arch, entry);
	pthread_mutex_unlock(&module->lock);
	return (struct site){ place->site.rule, place->site.location, varies };
}

// The function before a return address; it has no range if that is unknown.
static struct symbol caller_of(struct code_address code, uint64_t *address)
{
	const struct binary *binary = &code.module->binary;
	if (!binary->path || !elf_file_address_of(&binary->file, code.offset - 1, address))
		return (struct symbol){ 0 };
	return binary_function(binary, (*address)++);
}

// The bytes may only look like a call, so its target must be where a function starts.
uint32_t sites_callee(struct sites *sites, struct code_address code, const struct arch *arch)
{
	const struct binary *binary = &code.module->binary;
	uint64_t address;
	int64_t signed_distance;
	if (!caller_of(code, &address).end ||
	    !arch_direct_call(arch,
			      elf_file_bytes_at(&binary->file, address - DIRECT_CALL_LOOKBACK),
			      &signed_distance))
		return SITE_JOINED;
	uint64_t distance = (uint64_t)signed_distance;
	struct symbol callee = binary_function(binary, address + distance);
	if (callee.start != address + distance || callee.end == callee.start + 1 ||
	    binary_is_stub(binary, callee.start))
		return SITE_JOINED;
	return sites_get(sites, (struct code_address){ code.module, code.offset + distance }, arch,
			 0)
		.location;
}

struct code_source sites_source(struct code_address code, uint64_t time_ns)
{
	struct module *module = code.module;
	struct code_source source = { NULL,
				      &module->lock,
				      module->serial,
				      0,
				      module->kind == REGION(ANONYMOUS),
				      module->name && str_starts(module->name, "[vdso") };
	if (source.is_generated) {
		lock_briefly(&module->lock);
		const struct jit_entry *entry = jit_map_find(
			&module->jit, code.offset - code.is_return, time_ns, &(bool){ 0 });
		source.address = entry ? entry->start : 0;
		pthread_mutex_unlock(&module->lock);
		return source;
	}
	if (module->kind == REGION(KERNEL) || !module->binary.path || !module->binary.file.arch ||
	    !elf_file_address_of(&module->binary.file,
				 (code.offset & ~(uint64_t)module->binary.file.arch->has_thumb) -
					 code.is_return,
				 &source.address))
		return source;
	source.reader = &module->rules.reader;
	source.address += code.is_return;
	return source;
}

bool sites_is_origin(struct code_address code)
{
	uint64_t address;
	const char *name = caller_of(code, &address).name;
	return name && (str_eq(name, "main") || str_eq(name, "start_thread") ||
			str_starts(name, "__libc_start_"));
}
