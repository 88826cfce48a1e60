#include "host/finalize/sites.h"

#include <elf.h>

#include "host/base/parallel.h"
#include "sonde/digest.h"

#define PYTHON_TRAMPOLINE_BYTES 11
#define X86_CALL 0xe8
#define X86_CALL_BYTES 5

// A few hundred distinct rules cover a binary.
static const struct rule *rule_intern(struct module *module, const struct rule *rule)
{
	uint64_t key[3 + 2 * DWARF_REGS] = {
		(uint64_t)rule->frame_bytes << 32 | (uint64_t)rule->kind << 24 |
		(uint64_t)rule->is_measured << 19 | (uint64_t)rule->passes_fp << 18 |
		(uint64_t)rule->signal_frame << 17 | (uint64_t)rule->frame_record << 16 |
		rule->return_column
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
	struct map_slot *slot = map_claim(&module->distinct_rules, hash.high64, hash.low64);
	if (!slot->pointer)
		slot->pointer = memcpy(MEM_NEW(struct rule), rule, sizeof(*rule));
	return slot->pointer;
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

static struct place *place_make(struct sites *sites, struct code_address code,
				const struct arch *arch, const struct jit_entry *entry)
{
	struct module *module = code.module;
	struct rule rule = { .kind = RULE_NONE };
	struct place *place = MEM_NEW(struct place);
	// A call may be the last instruction of its function.
	*place = (struct place){ .module = module,
				 .entry = entry,
				 .address = code.offset - code.is_return };
	if (module->kind == REGION(ANONYMOUS)) {
		rule = jit_rule(arch, entry, place->address);
		rule_abridge(&rule, arch);
	} else if (module->kind != REGION(KERNEL) && module->binary.path &&
		   elf_file_address_of(&module->binary.file, place->address, &place->address)) {
		rule = rule_finder_find(&module->rules, place->address + code.is_return,
					code.is_return);
		place->in_binary = true;
		// A signal handler returns to the start of its trampoline, with no call before it.
		place->address += code.is_return && rule.signal_frame;
	}
	place->site.rule = rule_intern(module, &rule);
	pthread_mutex_lock(&sites->lock);
	place->site.location = SITE_FIRST_PLACE + (uint32_t)VEC_PUSH(&sites->places, place);
	pthread_mutex_unlock(&sites->lock);
	return place;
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
	uint64_t version = entry ? entry->order + 1 : 0;
	struct map_slot *slot =
		map_claim(&module->sites, version << 1 | code.is_return, code.offset);
	if (!slot->pointer)
		slot->pointer = place_make(sites, code, arch, entry);
	struct site site = ((const struct place *)slot->pointer)->site;
	pthread_mutex_unlock(&module->lock);
	site.varies = varies;
	return site;
}

// The function before a return address; it has no range if that is unknown.
static struct symbol caller_of(struct code_address code, uint64_t *address)
{
	const struct binary *binary = &code.module->binary;
	if (!binary->path || !elf_file_address_of(&binary->file, code.offset - 1, address))
		return (struct symbol){ 0 };
	return binary_function(binary, (*address)++);
}

// Five bytes may only look like a call, so its target must be where a function starts.
uint32_t sites_callee(struct sites *sites, struct code_address code, const struct arch *arch)
{
	const struct binary *binary = &code.module->binary;
	uint64_t address;
	if ((arch->elf_machine != EM_X86_64 && arch->elf_machine != EM_386) ||
	    !caller_of(code, &address).end)
		return SITE_JOINED;
	struct cursor call = elf_file_bytes_at(&binary->file, address - X86_CALL_BYTES);
	bool is_call = cursor_uint(&call, 1, false) == X86_CALL;
	uint64_t distance = (uint64_t)(int32_t)cursor_uint(&call, 4, false);
	struct symbol callee = binary_function(binary, address + distance);
	if (!is_call || call.failed || callee.start != address + distance ||
	    callee.end == callee.start + 1 || binary_is_stub(binary, callee.start))
		return SITE_JOINED;
	return sites_get(sites, (struct code_address){ code.module, code.offset + distance }, arch,
			 0)
		.location;
}

bool sites_is_origin(struct code_address code)
{
	uint64_t address;
	const char *name = caller_of(code, &address).name;
	return name && (str_eq(name, "main") || str_eq(name, "start_thread") ||
			str_starts(name, "__libc_start_"));
}
