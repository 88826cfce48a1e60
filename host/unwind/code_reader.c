#include "host/unwind/code_reader.h"

#define FILE_STEPS 20000000
#define SEARCH_STEPS 20000
#define CALL_DEPTH_MAX 4
#define START_GUESS_BYTES 512
#define OFFSET_MAX (1 << 30)

enum {
	CALLEE_RETURNS = 1,
	CALLEE_NEVER_RETURNS
};

// A value in terms of the registers where the search began.
struct value {
	enum {
		VALUE_SP,
		VALUE_FP,
		VALUE_LINK,
		VALUE_ZERO,
		VALUE_UNKNOWN
	} base;
	bool loaded;
	int64_t offset;
};

// One way through the code.
struct path {
	uint64_t at;
	struct value sp, fp, link;
	struct value fp_slot, link_slot; // where the first values of those two were stored
};

struct search {
	struct code_reader *reader;
	uint64_t goal; // the address to reach; 0 to reach a return
	bool after_call;
	uint64_t start, end; // stay within these
	unsigned depth;
	bool unsure; // some way could not be followed
};

static const struct value unknown = { VALUE_UNKNOWN, false, 0 };

void code_reader_init(struct code_reader *reader, const struct elf_file *file)
{
	*reader = (struct code_reader){ .file = file,
					.steps_left = file->arch && file->arch->has_frame_records
							      ? FILE_STEPS
							      : 0 };
}

void code_reader_deinit(struct code_reader *reader)
{
	disassembler_deinit(&reader->disassembler);
	map_deinit(&reader->callees);
}

static bool is_address(struct value value)
{
	return value.base <= VALUE_FP && !value.loaded;
}

static struct value moved(struct value value, int64_t offset, bool loaded)
{
	if (!is_address(value) || llabs(value.offset + offset) > OFFSET_MAX)
		return unknown;
	return (struct value){ value.base, loaded, value.offset + offset };
}

static void change_apply(struct value *value, struct value *slot, unsigned own_base,
			 struct register_change change, struct value sp, struct value fp)
{
	struct value address = moved(sp, change.offset, false);
	switch (change.how) {
	case CHANGE_NONE:
		break;
	case CHANGE_FROM_SP:
		*value = address;
		break;
	case CHANGE_FROM_FP:
		*value = moved(fp, change.offset, false);
		break;
	case CHANGE_LOAD: // from where this way itself stored it, or from what was there before
		*value = moved(address, 0, true);
		if (is_address(*slot) && slot->base == address.base &&
		    slot->offset == address.offset) {
			*value = (struct value){ own_base, false, 0 };
			*slot = unknown;
		}
		break;
	case CHANGE_STORE:
		if (value->base == own_base && !value->loaded && !value->offset)
			*slot = address;
		break;
	default:
		*value = change.how == CHANGE_ZERO ? (struct value){ VALUE_ZERO, false, 0 }
						   : unknown;
	}
}

static void effect_apply(struct path *path, const struct effect *effect)
{
	struct value sp = path->sp;
	struct value fp = path->fp;
	struct value no_slot = unknown;
	change_apply(&path->sp, &no_slot, VALUE_UNKNOWN, effect->sp, sp, fp);
	change_apply(&path->fp, &path->fp_slot, VALUE_FP, effect->fp,
		     effect->loads_via_fp ? fp : sp, fp);
	change_apply(&path->link, &path->link_slot, VALUE_LINK, effect->link, sp, fp);
	if (effect->flow == FLOW_CALL)
		path->link = unknown;
	path->at = effect->flow == FLOW_JUMP ? effect->target : effect->next;
}

static bool explore(struct search *search, uint64_t from, struct path *found);

// What follows a call that never returns is another function.
static bool callee_returns(const struct search *caller, uint64_t callee)
{
	struct map *known = &caller->reader->callees;
	if (!callee || caller->depth == CALL_DEPTH_MAX || map_get(known, callee, 0))
		return map_get(known, callee, 0) != CALLEE_NEVER_RETURNS;
	struct search search = { .reader = caller->reader,
				 .end = UINT64_MAX,
				 .depth = caller->depth + 1 };
	struct path path;
	map_claim(known, callee, 0)->value = CALLEE_RETURNS;
	if (explore(&search, callee, &path) || search.unsure)
		return true;
	map_claim(known, callee, 0)->value = CALLEE_NEVER_RETURNS;
	return false;
}

// Follows every way from an address, breadth first, until one reaches the goal.
static bool explore(struct search *search, uint64_t from, struct path *found)
{
	struct code_reader *reader = search->reader;
	SCOPED(map_deinit) struct map seen = { 0 };
	VEC(struct path) ways = { 0 };
	VEC_PUSH(&ways, { from, { VALUE_SP }, { VALUE_FP }, { VALUE_LINK }, unknown, unknown });
	bool reached = false;
	for (size_t way = 0; way < ways.len && !reached; way++) {
		struct path path = ways.at[way];
		while (!reached && path.at >= search->start && path.at < search->end &&
		       !map_claim(&seen, path.at, 0)->value++) {
			if (seen.len > SEARCH_STEPS || !reader->steps_left) {
				search->unsure = true;
				break;
			}
			reader->steps_left--;
			struct effect effect = effect_at(&reader->disassembler, path.at);
			*found = path;
			if (search->after_call)
				reached = effect.flow == FLOW_CALL && effect.next == search->goal;
			else
				reached = search->goal ? path.at == search->goal
						       : effect.flow == FLOW_RETURN;
			search->unsure |= effect.flow == FLOW_COMPUTED;
			if (reached || effect.flow >= FLOW_RETURN ||
			    (effect.flow == FLOW_CALL && !callee_returns(search, effect.target)))
				break;
			effect_apply(&path, &effect);
			if (effect.flow == FLOW_BRANCH) {
				VEC_PUSH(&ways, path);
				VEC_LAST(&ways).at = effect.target;
			}
		}
	}
	VEC_FREE(&ways);
	return reached;
}

static struct rule_value rule_value_of(const struct arch *arch, struct value value)
{
	return (struct rule_value){ value.base == VALUE_SP ? arch->dwarf_sp : arch->dwarf_fp,
				    value.loaded, (int32_t)value.offset, 0 };
}

// The path runs from the function's entry to here.
static bool rule_from_entry(const struct arch *arch, const struct path *path, bool is_return,
			    struct rule *rule)
{
	int32_t pushed = arch_entry_rule(arch).cfa.offset;
	bool fp_saved = path->fp_slot.base == VALUE_SP;
	bool link_saved = path->link_slot.base == VALUE_SP;
	// A thread's first function ends the chain of frames, or calls with no way to return.
	if ((path->fp.base == VALUE_ZERO && !fp_saved) ||
	    (arch->has_link_register && is_return && !link_saved)) {
		*rule = (struct rule){ .kind = RULE_ROOT };
		return true;
	}
	bool by_fp = path->sp.base != VALUE_SP || path->sp.loaded;
	struct value base = by_fp ? path->fp : path->sp;
	if (base.base != VALUE_SP || base.loaded || base.offset > 0)
		return false;
	*rule = arch_entry_rule(arch);
	rule->cfa.base = by_fp ? arch->dwarf_fp : arch->dwarf_sp;
	rule->cfa.offset -= (int32_t)base.offset;
	rule->frame_record =
		fp_saved && path->fp.base == VALUE_SP && path->fp.offset == path->fp_slot.offset;
	// A frame pointer also holds where alloca in a loop would fool the count.
	if (rule->frame_record)
		rule->cfa = (struct rule_value){ .base = arch->dwarf_fp,
						 .offset = pushed - (int32_t)path->fp.offset };
	if (fp_saved)
		rule_saved_at(rule, arch->dwarf_fp, (int32_t)path->fp_slot.offset - pushed);
	if (link_saved)
		rule_saved_at(rule, arch->dwarf_return, (int32_t)path->link_slot.offset);
	return true;
}

// The path runs from here to a return.
static bool rule_to_return(const struct arch *arch, const struct path *path, struct rule *rule)
{
	if (!is_address(path->sp) ||
	    (arch->has_link_register && path->link.base != VALUE_LINK && !path->link.loaded))
		return false;
	*rule = arch_entry_rule(arch);
	rule->cfa = rule_value_of(arch, moved(path->sp, rule->cfa.offset, false));
	if (path->fp.loaded)
		rule_restore(rule, arch->dwarf_fp, rule_value_of(arch, path->fp));
	if (path->link.loaded)
		rule_restore(rule, arch->dwarf_return, rule_value_of(arch, path->link));
	return true;
}

static bool rule_by_start(struct code_reader *reader, uint64_t start, uint64_t end,
			  uint64_t address, bool is_return, struct rule *rule)
{
	struct search search = { .reader = reader,
				 .goal = address,
				 .after_call = is_return,
				 .start = start,
				 .end = end };
	struct path path;
	return explore(&search, start, &path) &&
	       rule_from_entry(reader->file->arch, &path, is_return, rule);
}

// Whether the instruction that ends at an address could be the last of a function.
static bool follows_function(struct code_reader *reader, uint64_t address, unsigned step)
{
	for (unsigned back = step; back <= 15 && reader->steps_left; back += step) {
		reader->steps_left--;
		struct effect effect = effect_at(&reader->disassembler, address - back);
		if (effect.next == address && effect.flow != FLOW_NEXT &&
		    effect.flow != FLOW_BRANCH &&
		    (effect.flow != FLOW_CALL ||
		     !callee_returns(&(struct search){ .reader = reader }, effect.target)))
			return true;
	}
	return false;
}

// For a function with no symbol that never returns, like the one that calls main: the nearest
// start from which the call is reached with the stack aligned as the ABI wants it.
static bool rule_by_guessed_start(struct code_reader *reader, uint64_t address, struct rule *rule)
{
	const struct arch *arch = reader->file->arch;
	unsigned step = arch->has_link_register ? 4 : 1;
	bool found_root = false;
	for (uint64_t start = address - step;
	     address - start < START_GUESS_BYTES && reader->steps_left; start -= step) {
		if (!follows_function(reader, start, step) ||
		    !rule_by_start(reader, start, address + START_GUESS_BYTES, address, true, rule))
			continue;
		if (rule->kind == RULE_STEP && rule->cfa.offset % 16 == 0)
			return true;
		found_root |= rule->kind == RULE_ROOT;
	}
	*rule = (struct rule){ .kind = RULE_ROOT };
	return found_root;
}

bool code_reader_rule(struct code_reader *reader, const struct symbol *function, uint64_t address,
		      bool is_return, struct rule *rule)
{
	if (!reader->steps_left || (!reader->disassembler.instruction &&
				    !disassembler_init(&reader->disassembler, reader->file, false)))
		return false;
	if (function->name &&
	    rule_by_start(reader, function->start, function->end, address, is_return, rule))
		return true;
	// After a call that never returns comes another function, whose returns are not this one's.
	struct search search = { .reader = reader, .end = UINT64_MAX };
	unsigned call_bytes = reader->file->arch->has_link_register ? 4 : 5;
	struct effect call = effect_at(&reader->disassembler, address - call_bytes);
	bool goes_on = !is_return || call.flow != FLOW_CALL || call.next != address ||
		       callee_returns(&search, call.target);
	struct path path;
	if (goes_on && explore(&search, address, &path))
		return rule_to_return(reader->file->arch, &path, rule);
	return is_return && !search.unsure && rule_by_guessed_start(reader, address, rule);
}
