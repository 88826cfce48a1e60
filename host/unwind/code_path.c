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
	return (value.base < DWARF_REGS || value.base == VALUE_FRAME) && !value.loaded;
}

static bool is_on_stack(struct path_value value, const struct arch *arch)
{
	return value.base == arch->dwarf_sp && !value.loaded;
}

void code_path_init(struct code_path *path, uint64_t at)
{
	*path = (struct code_path){ .at = at,
				    .slots = { unknown, unknown, unknown },
				    .frame = unknown };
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
	for (unsigned i = 0; i < path->spill_count; i++)
		if (value_eq(path->spills[i].address, address))
			return path->spills[i].value;
	address.loaded = true;
	return address;
}

// With no room left, only what points into the stack is worth a place.
static void spill(struct code_path *path, const struct arch *arch, struct path_value address,
		  struct path_value value)
{
	unsigned at = 0;
	if (!is_address(address) || (address.base != arch->dwarf_sp &&
				     address.base != arch->dwarf_fp && address.base != VALUE_FRAME))
		return;
	while (at < path->spill_count && !value_eq(path->spills[at].address, address))
		at++;
	if (at == path->spill_count &&
	    (at == SPILLS_MAX ? !is_on_stack(value, arch) : value.base >= DWARF_REGS))
		return;
	at = MIN(at, SPILLS_MAX - 1);
	path->spills[at] = (struct spill){ address, value };
	path->spill_count = (uint8_t)MAX(path->spill_count, at + 1);
}

static void frame_forget(struct path_value *value)
{
	*value = value->base == VALUE_FRAME ? unknown : *value;
}

// Gives sp a name of its own, so that what is stored and loaded beside it can still be followed.
static void frame_begin(struct code_path *path, const struct arch *arch)
{
	ARRAY_EACH(value, path->regs)
		frame_forget(value);
	ARRAY_EACH(spilt, path->spills) {
		frame_forget(&spilt->address);
		frame_forget(&spilt->value);
	}
	path->frame = path->regs[arch->dwarf_sp];
	path->regs[arch->dwarf_sp] = first_value(VALUE_FRAME);
}

// Only the first store counts: a later one may follow a change that was not noticed. After a tail
// call, what was just loaded is stored anew.
static void store(struct code_path *path, const struct arch *arch, struct path_value address,
		  struct path_value value)
{
	if (!arch->has_link_register)
		spill(path, arch, address, value);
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
		if (change->reg == arch->dwarf_sp && !arch->has_link_register &&
		    !is_address(result))
			frame_begin(path, arch);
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

static struct path_value substituted(struct code_path *path, const struct arch *arch,
				     struct path_value value)
{
	if (value.base >= DWARF_REGS)
		return value;
	struct path_value sum = moved(path->regs[value.base], value.offset);
	return value.loaded ? moved(load(path, arch, sum, DWARF_REGS), value.after) : sum;
}

void code_path_append(struct code_path *path, const struct arch *arch, const struct code_path *rest)
{
	struct code_path before = *path;
	bool has_own_frame = rest->regs[arch->dwarf_sp].base == VALUE_FRAME;
	struct path_value frame = substituted(&before, arch, rest->frame);
	for (unsigned reg = 0; reg < DWARF_REGS; reg++) {
		struct path_value value = rest->regs[reg];
		path->regs[reg] = substituted(&before, arch, value);
		if (has_own_frame != (value.base == VALUE_FRAME))
			frame_forget(&path->regs[reg]);
	}
	if (has_own_frame) {
		frame_forget(&frame);
		path->frame = frame;
	}
	path->at = rest->at;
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

// Where x86 code has put the sp that it had before it realigned it.
static bool saved_sp_find(const struct code_path *path, const struct arch *arch, int32_t pushed,
			  struct rule_value *cfa)
{
	struct path_value sp = path->regs[arch->dwarf_sp];
	for (unsigned i = 0; i < path->spill_count && sp.base == VALUE_FRAME; i++) {
		struct spill spilt = path->spills[i];
		if (spilt.address.base != VALUE_FRAME || !is_on_stack(spilt.value, arch))
			continue;
		*cfa = (struct rule_value){ arch->dwarf_sp, true, spilt.address.offset - sp.offset,
					    pushed - spilt.value.offset };
		return true;
	}
	for (uint8_t reg = 0; reg < arch->dwarf_regs && sp.base == VALUE_FRAME; reg++) {
		if (!is_on_stack(path->regs[reg], arch))
			continue;
		*cfa = (struct rule_value){ .base = reg,
					    .offset = pushed - path->regs[reg].offset };
		return true;
	}
	return false;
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
	rule->cfa = (struct rule_value){ .base = (uint8_t)base,
					 .offset = pushed - path->regs[base].offset };
	if ((is_on_stack(path->regs[base], arch)
		     ? path->regs[base].offset > 0
		     : !saved_sp_find(path, arch, pushed, &rule->cfa)) ||
	    (is_return && value_eq(path->slots[KEPT_LINK], elsewhere)))
		return false;
	for (unsigned i = 0; i < path->spill_count; i++) {
		struct spill spilt = path->spills[i];
		if (is_on_stack(spilt.address, arch) && spilt.address.offset < 0 &&
		    spilt.value.base < arch->dwarf_regs && spilt.value.base != arch->dwarf_sp &&
		    value_eq(spilt.value, first_value(spilt.value.base)))
			rule_saved_at(rule, spilt.value.base, spilt.address.offset - pushed);
	}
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
	struct path_value top = moved(path->regs[arch->dwarf_sp], rule->cfa.offset);
	struct path_value cfa = top.base != VALUE_FRAME ? top
				: top.loaded		? unknown
							: moved(path->frame, top.offset);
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
	// On x86 a caller may keep its own caller's sp in any register that this frame gives back.
	for (unsigned reg = 0; reg < arch->dwarf_regs && !arch->has_link_register; reg++) {
		struct path_value value = path->regs[reg];
		if (value.loaded && !value.after && value.base == top.base &&
		    value.offset < top.offset &&
		    (value.base != arch->dwarf_sp || value.offset >= 0))
			rule_saved_at(rule, reg, value.offset - top.offset);
	}
	return true;
}
