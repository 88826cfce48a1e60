#include "host/unwind/code_path.h"

#define OFFSET_MAX (1 << 29)
#define THUMB_FP 7

static const struct path_value unknown = { VALUE_UNKNOWN, false, 0 };
static const struct path_value elsewhere = { VALUE_CONSTANT, false, 0 }; // as a slot

static unsigned kept_register(const struct arch *arch, enum kept kept)
{
	return kept == KEPT_LINK			  ? arch->dwarf_return
	       : kept == KEPT_THUMB_FP && arch->has_thumb ? THUMB_FP
							  : arch->dwarf_fp;
}

static bool value_eq(struct path_value a, struct path_value b)
{
	return a.base == b.base && a.loaded == b.loaded && a.offset == b.offset &&
	       a.after == b.after;
}

static struct path_value first_value(unsigned reg)
{
	return (struct path_value){ (uint8_t)reg, false, 0 };
}

static struct path_value moved(struct path_value value, int64_t offset)
{
	if (!offset)
		return value;
	int32_t *field = value.loaded ? &value.after : &value.offset;
	if (value.base == VALUE_UNKNOWN || offset < -OFFSET_MAX || offset > OFFSET_MAX ||
	    llabs(*field + offset) > OFFSET_MAX)
		return unknown;
	*field += (int32_t)offset;
	return value;
}

static bool is_address(struct path_value value)
{
	return value.base < DWARF_REGS && !value.loaded;
}

static bool is_on_stack(struct path_value value, const struct arch *arch)
{
	return value.base == arch->dwarf_sp && !value.loaded;
}

void code_path_init(struct code_path *path, uint64_t at)
{
	*path = (struct code_path){ .at = at, .slots = { unknown, unknown, unknown } };
	for (unsigned reg = 0; reg < DWARF_REGS; reg++)
		path->regs[reg] = first_value(reg);
}

// From where this way itself stored it, or from what was there before.
static struct path_value load(struct code_path *path, const struct arch *arch,
			      struct path_value address, unsigned into)
{
	if (!is_address(address))
		return unknown;
	for (enum kept kept = 0; kept < KEPT_COUNT; kept++) {
		if (!value_eq(path->slots[kept], address))
			continue;
		if (kept_register(arch, kept) == into)
			path->slots[kept] = unknown;
		return path->saved[kept];
	}
	address.loaded = true;
	return address;
}

// Only the first store counts: a later one may follow a change that was not noticed. After a tail
// call, what was just loaded is stored anew.
static void store(struct code_path *path, const struct arch *arch, struct path_value address,
		  struct path_value value)
{
	for (enum kept kept = 0; kept < (arch->has_thumb ? KEPT_COUNT : KEPT_THUMB_FP); kept++) {
		unsigned reg = kept_register(arch, kept);
		if (path->slots[kept].base == arch->dwarf_sp ||
		    !value_eq(value, value.loaded ? path->regs[reg] : first_value(reg)))
			continue;
		path->slots[kept] = is_on_stack(address, arch) ? address : elsewhere;
		path->saved[kept] = value;
	}
}

static struct path_value result_of(struct code_path *path, const struct arch *arch,
				   const struct change *change)
{
	struct path_value base = path->regs[change->base];
	switch (change->kind) {
	case CHANGE_ADD:
		return moved(base, change->offset);
	case CHANGE_ADD_REGISTER:
	case CHANGE_SUBTRACT_REGISTER: {
		struct path_value other = path->regs[change->offset];
		bool adds = change->kind == CHANGE_ADD_REGISTER;
		return other.base == VALUE_CONSTANT
			       ? moved(base, adds ? other.offset : -other.offset)
		       : adds && base.base == VALUE_CONSTANT ? moved(other, base.offset)
							     : unknown;
	}
	case CHANGE_LOAD:
		return load(path, arch, moved(base, change->offset), change->reg);
	case CHANGE_STORE:
		store(path, arch, moved(base, change->offset), path->regs[change->reg]);
		return path->regs[change->reg];
	case CHANGE_CONSTANT:
		return moved(first_value(VALUE_CONSTANT), change->offset);
	default:
		return unknown;
	}
}

void code_path_apply(struct code_path *path, const struct arch *arch, const struct effect *effect)
{
	for (unsigned i = 0; i < effect->count; i++) {
		const struct change *change = &effect->changes[i];
		struct path_value result = result_of(path, arch, change);
		path->regs[change->reg] = result;
		path->sp_varies |= change->reg == arch->dwarf_sp && change->kind != CHANGE_STORE &&
				   (result.base == VALUE_UNKNOWN || change->base != arch->dwarf_sp);
	}
	if (effect->flow == FLOW_CALL) {
		for (unsigned reg = 0; reg < DWARF_REGS; reg++)
			if (path->regs[reg].base == VALUE_CONSTANT && reg != arch->dwarf_fp)
				path->regs[reg] = unknown;
		path->regs[arch->dwarf_return] = unknown;
	}
	path->at = effect->flow == FLOW_JUMP ? effect->target : effect->next;
}

void code_path_pop(struct code_path *path, const struct arch *arch, uint64_t bytes)
{
	path->regs[arch->dwarf_sp] = moved(path->regs[arch->dwarf_sp], (int64_t)bytes);
}

static bool has_frame_record(const struct code_path *path, const struct arch *arch)
{
	return arch->has_frame_records && is_on_stack(path->slots[KEPT_FP], arch) &&
	       value_eq(path->regs[arch->dwarf_fp], path->slots[KEPT_FP]);
}

// The frame pointer that points into the stack, or else sp.
static unsigned frame_register(const struct code_path *path, const struct arch *arch, bool thumb)
{
	unsigned reg = kept_register(arch, thumb ? KEPT_THUMB_FP : KEPT_FP);
	return is_on_stack(path->regs[reg], arch) ? reg : arch->dwarf_sp;
}

bool code_path_may_use_fp(const struct code_path *path, const struct arch *arch)
{
	return !has_frame_record(path, arch) &&
	       frame_register(path, arch, path->at & 1) != arch->dwarf_sp;
}

// A thread's first function ends the chain of frames, or calls with no way to return.
static bool is_root(const struct code_path *path, const struct arch *arch, bool is_return)
{
	return (arch->has_frame_records && !is_on_stack(path->slots[KEPT_FP], arch) &&
		value_eq(path->regs[arch->dwarf_fp], first_value(VALUE_CONSTANT))) ||
	       (arch->has_link_register && is_return && value_eq(path->slots[KEPT_LINK], unknown));
}

bool code_path_rule_from_entry(const struct code_path *path, const struct arch *arch,
			       bool is_return, bool sp_varies, struct rule *rule)
{
	if (is_root(path, arch, is_return)) {
		*rule = (struct rule){ .kind = RULE_ROOT };
		return true;
	}
	*rule = arch_entry_rule(arch);
	int32_t pushed = rule->cfa.offset;
	// A frame pointer also holds where alloca on another way would fool the count.
	rule->frame_record = has_frame_record(path, arch);
	unsigned base =
		rule->frame_record || sp_varies || !is_on_stack(path->regs[arch->dwarf_sp], arch)
			? frame_register(path, arch, path->at & 1)
			: arch->dwarf_sp;
	if (!is_on_stack(path->regs[base], arch) || path->regs[base].offset > 0 ||
	    (is_return && value_eq(path->slots[KEPT_LINK], elsewhere)))
		return false;
	rule->cfa = (struct rule_value){ .base = (uint8_t)base,
					 .offset = pushed - path->regs[base].offset };
	for (enum kept kept = 0; kept < KEPT_COUNT; kept++)
		if (is_on_stack(path->slots[kept], arch))
			rule_saved_at(rule, kept_register(arch, kept),
				      path->slots[kept].offset - pushed);
	// A leaf on s390x keeps them in floating-point registers instead.
	for (unsigned reg = 0; reg < arch->dwarf_regs; reg++) {
		struct path_value value = path->regs[reg];
		if (arch->cfa_bias && reg > arch->dwarf_sp && !value.loaded && !value.offset &&
		    (value.base == arch->dwarf_fp || value.base == arch->dwarf_return))
			rule_restore(rule, value.base, (struct rule_value){ .base = (uint8_t)reg });
	}
	return true;
}

static struct rule_value rule_value_of(struct path_value value)
{
	return (struct rule_value){ value.base, value.loaded, value.offset, value.after };
}

bool code_path_returns(const struct code_path *path, const struct arch *arch)
{
	struct path_value sp = path->regs[arch->dwarf_sp];
	struct path_value link = path->regs[arch->dwarf_return];
	return !(is_on_stack(sp, arch) && sp.offset < 0) &&
	       (!arch->has_link_register ||
		(link.base != VALUE_UNKNOWN &&
		 !(link.loaded && link.base == arch->dwarf_sp && link.offset < 0)));
}

bool code_path_rule_to_return(const struct code_path *path, const struct arch *arch,
			      struct rule *rule)
{
	*rule = arch_entry_rule(arch);
	struct path_value cfa = moved(path->regs[arch->dwarf_sp], rule->cfa.offset);
	if (cfa.base >= DWARF_REGS ||
	    (arch->has_link_register && path->regs[arch->dwarf_return].base >= DWARF_REGS))
		return false;
	rule->cfa = rule_value_of(cfa);
	for (enum kept kept = !arch->has_link_register; kept < KEPT_COUNT; kept++) {
		unsigned reg = kept_register(arch, kept);
		if (path->regs[reg].base < DWARF_REGS &&
		    !value_eq(path->regs[reg], first_value(reg)))
			rule_restore(rule, reg, rule_value_of(path->regs[reg]));
	}
	return true;
}
