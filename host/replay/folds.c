#include "host/replay/folds.h"

#include <dwarf.h>
#include <strings.h>

#include "host/profile/name_notes.h"
#include "host/unwind/effect.h"
#include "sonde/digest.h"

#define GOLD_NOTE ".note.gnu.gold-version"
#define WRAPPER_MAX_BYTES 24
#define MEMBERS_MAX 20000
#define MEMBERS_NAMED 20
#define PLAIN_NAMES_COMPARED 64

static struct fold not_folded;

static void fold_destroy(struct fold *fold)
{
	VEC_EACH(member, &fold->members)
		plain_name_deinit(&member->name);
	VEC_FREE(&fold->members);
	free(fold);
}

void folds_deinit(struct folds *folds)
{
	MAP_EACH(slot, &folds->by_start)
		if (slot->pointer != &not_folded)
			fold_destroy(slot->pointer);
	map_deinit(&folds->by_start);
	definitions_deinit(&folds->definitions);
	map_deinit(&folds->small_symbols);
	map_deinit(&folds->wrappers);
	map_deinit(&folds->units);
}

static uint64_t text_key(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

// The address that a function jumps to without doing anything else, or 0.
static uint64_t jump_target(const struct binary *binary, const struct symbol *symbol)
{
	SCOPED(disassembler_deinit) struct disassembler disassembler;
	struct effect effect = { .next = symbol->start + symbol->is_thumb };
	if (!binary->file.arch)
		return 0;
	disassembler_init(&disassembler, &binary->file, false);
	for (int i = 0; i < 4 && effect.next < symbol->end && effect.flow <= FLOW_PADDING; i++)
		effect_at(&disassembler, effect.next, &effect);
	return effect.flow == FLOW_JUMP ? effect.target & ~(uint64_t)symbol->is_thumb : 0;
}

// Where a function must keep an address of its own, GCC leaves a jump to its twin there, and lets
// its callers call the twin. Its DIE then has no code, unlike that of a tail call in the source.
// With line tables only, LLVM gives a tail call none either; such a DIE also lacks its file.
static void wrappers_find(struct folds *folds, struct binary *binary, struct die_scope *unit)
{
	if (!unit || !unit->codeless.len ||
	    map_claim(&folds->units, (uintptr_t)unit->die.addr, 0)->value++)
		return;
	if (!folds->small_symbols.len)
		VEC_EACH(symbol, &binary->symbols.sized)
			if (symbol->end - symbol->start <= WRAPPER_MAX_BYTES)
				map_claim(&folds->small_symbols, text_key(symbol->name), 0)
					->pointer = symbol;
	VEC_EACH(function, &unit->codeless) {
		struct die_scope *its_unit;
		const char *name = definition_symbol(function);
		struct symbol *symbol =
			name ? map_get_pointer(&folds->small_symbols, text_key(name), 0) : NULL;
		if (!symbol || !dwarf_hasattr_integrate(function, DW_AT_decl_file) ||
		    binary_scope(binary, symbol->start, &its_unit) || its_unit != unit)
			continue;
		uint64_t target = jump_target(binary, symbol);
		uint64_t number = 0;
		while (target && map_get(&folds->wrappers, target, number))
			number++;
		if (target)
			map_claim(&folds->wrappers, target, number)->pointer = symbol;
	}
}

static bool has_section(const struct binary *binary, const char *name)
{
	return elf_file_section(&binary->file, name, NULL) ||
	       elf_file_section(&binary->debug, name, NULL);
}

// GNU ld cannot fold. The others leave their marks, whether they did or not.
static bool is_by_folding_linker(const struct binary *binary)
{
	const struct elf_file *files[] = { &binary->file, &binary->debug };
	ARRAY_EACH(file, files) {
		struct cursor comment = elf_file_section_bytes(*file, ".comment");
		for (const char *line; (line = cursor_string(&comment));)
			if (strstr(line, "LLD ") || str_starts(line, "mold "))
				return true;
	}
	return has_section(binary, GOLD_NOTE) || has_section(binary, ".note.bolt_info");
}

// As with __libc_malloc and malloc, PMPI_Send and MPI_Send, or DGEMM and dgemm_.
static bool is_spelling_of(const char *name, const char *other)
{
	size_t len = strcspn(name, "@.");
	size_t other_len = strcspn(other, "@.");
	bool is_same = len == other_len && strncmp(name, other, len) == 0;
	while (len && name[len - 1] == '_')
		len--;
	while (other_len && other[other_len - 1] == '_')
		other_len--;
	return !is_same && len >= other_len &&
	       strncasecmp(name + len - other_len, other, other_len) == 0;
}

// Without DWARF, symbols that are not mangled are taken for functions only if they could have been
// folded, and if none of them looks like another's alias.
static bool may_be_functions(const struct symbol_vec *symbols, bool is_folding_linker)
{
	bool has_local = false;
	size_t count = MIN(symbols->len, PLAIN_NAMES_COMPARED);
	for (size_t i = 0; i < count; i++) {
		if (symbols->at[i].is_ifunc)
			return false;
		has_local |= symbols->at[i].binding_rank == BINDING_LOCAL;
		for (size_t j = 0; j < count && symbols->len == count; j++)
			if (is_spelling_of(symbols->at[i].name, symbols->at[j].name))
				return false;
	}
	return has_local || is_folding_linker;
}

// Takes over the member. C++ has two symbols of one name for each constructor.
static void member_add(struct fold *fold, struct map *seen, struct fold_member member)
{
	bool is_new = !map_claim(seen, text_key(member.name.full), 0)->value++;
	if (member.definition)
		is_new &= !map_claim(seen, (uintptr_t)member.definition, 1)->value++;
	if (is_new)
		VEC_PUSH(&fold->members, member);
	else
		plain_name_deinit(&member.name);
}

// An allocator gives its malloc and free the names of C++'s operators too.
static bool is_new_or_delete(const char *symbol)
{
	return str_starts(symbol, "_Znw") || str_starts(symbol, "_Zna") ||
	       str_starts(symbol, "_Zdl") || str_starts(symbol, "_Zda");
}

static void members_add(struct folds *folds, struct binary *binary,
			const struct symbol_vec *symbols, struct fold *fold, struct map *seen)
{
	bool is_folding_linker = is_by_folding_linker(binary);
	bool plain_ones_count = may_be_functions(symbols, is_folding_linker);
	bool has_c_name = false;
	VEC_EACH(symbol, symbols)
		has_c_name |= !str_starts(symbol->name, "_Z");
	VEC_EACH(symbol, symbols) {
		if (has_c_name && is_new_or_delete(symbol->name))
			continue;
		struct fold_member member = { symbol->name };
		plain_name_init(&member.name, symbol->name, fold->language);
		enum definition definition = DEFINITION_FOUND;
		if (!member.name.is_mangled)
			definition = definition_find(&folds->definitions, binary, symbol->start,
						     member.name.full, is_folding_linker,
						     &member.definition);
		if (definition == DEFINITION_FOUND ||
		    (definition == DEFINITION_UNKNOWN && plain_ones_count && *symbol->name != '_' &&
		     symbol->binding_rank != BINDING_WEAK))
			member_add(fold, seen, member);
		else
			plain_name_deinit(&member.name);
	}
}

// DWARF lacks the symbols of some functions, such as C++'s static ones.
static struct fold_member *member_find(const struct fold *fold, const struct source_frame *function)
{
	SCOPED(plain_name_deinit) struct plain_name name;
	struct fold_member *found = NULL;
	size_t count = 0;
	plain_name_init(&name, function->name, function->language);
	VEC_EACH(member, &fold->members) {
		if (str_eq(member->name.full, name.full))
			return member;
		if (!name.is_mangled && str_eq(member->name.brief, name.brief)) {
			found = member;
			count++;
		}
	}
	return count == 1 ? found : NULL;
}

// gold drops the symbol of a static function that it folds, but leaves its DIE on the code.
static void nameless_add(struct binary *binary, uint64_t start, struct fold *fold, struct map *seen)
{
	struct source_frames functions = { 0 };
	bool names_differ = false;
	dwarf_index_functions_at(&binary->index, binary->dwarf, start, &functions);
	VEC_EACH(function, &functions)
		names_differ |= !str_eq(function->name, functions.at->name);
	for (size_t i = 0; names_differ && i < MIN(functions.len, PLAIN_NAMES_COMPARED); i++) {
		struct fold_member member = { functions.at[i].name };
		if (member_find(fold, &functions.at[i]))
			continue;
		plain_name_init(&member.name, member.symbol, fold->language);
		member_add(fold, seen, member);
	}
	VEC_FREE(&functions);
}

static void described_put_first(struct fold *fold, struct binary *binary,
				struct die_scope *function)
{
	struct source_frame frame = { 0 };
	if (function)
		dwarf_names_describe(&binary->index.names, &function->die, &frame);
	struct fold_member *described = frame.name ? member_find(fold, &frame) : NULL;
	if (!described)
		return;
	struct fold_member first = *described;
	memmove(fold->members.at + 1, fold->members.at,
		(size_t)(described - fold->members.at) * sizeof(first));
	fold->members.at[0] = first;
	fold->first_is_described = true;
}

static struct fold *fold_make(struct folds *folds, struct binary *binary,
			      const struct symbol *function)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	struct symbol_vec symbols = { 0 };
	struct die_scope *unit;
	struct die_scope *scope = binary_scope(binary, function->start, &unit);
	wrappers_find(folds, binary, unit);
	symbols_list_at(&binary->symbols, function->start, &symbols);
	symbols.len = MIN(symbols.len, MEMBERS_MAX);
	struct fold *fold = MEM_NEW(struct fold);
	*fold = (struct fold){ .language = binary_language(binary, function),
			       .has_wrappers = map_get(&folds->wrappers, function->start, 0) };
	bool is_by_gold = scope && has_section(binary, GOLD_NOTE);
	if (symbols.len > 1 || fold->has_wrappers || is_by_gold)
		members_add(folds, binary, &symbols, fold, &seen);
	if (is_by_gold)
		nameless_add(binary, function->start, fold, &seen);
	VEC_FREE(&symbols);
	for (uint64_t i = 0; map_get(&folds->wrappers, function->start, i); i++) {
		const struct symbol *wrapper =
			map_get_pointer(&folds->wrappers, function->start, i);
		struct fold_member member = { wrapper->name };
		plain_name_init(&member.name, wrapper->name, fold->language);
		member_add(fold, &seen, member);
	}
	if (fold->members.len < 2) {
		fold_destroy(fold);
		return &not_folded;
	}
	described_put_first(fold, binary, scope);
	return fold;
}

const struct fold *folds_find(struct folds *folds, struct binary *binary,
			      const struct symbol *function)
{
	if (!function->name)
		return NULL;
	struct map_slot *slot = map_claim(&folds->by_start, function->start, 0);
	if (!slot->pointer)
		slot->pointer = fold_make(folds, binary, function);
	return slot->pointer == &not_folded ? NULL : slot->pointer;
}

// Where all have one short name, as a template's instances may, that is right as it is.
void fold_name(const struct fold *fold, struct plain_name *name)
{
	SCOPED(map_deinit) struct map briefs = { 0 };
	const struct plain_name *first = &fold->members.at[0].name;
	const char *others[2] = { 0 };
	struct buf brief = { 0 };
	struct buf full = { 0 };
	for (size_t i = 0; i < fold->members.len; i++) {
		const struct plain_name *member = &fold->members.at[i].name;
		if (!map_claim(&briefs, text_key(member->brief), 0)->value++ && i &&
		    briefs.len <= 3)
			others[briefs.len - 2] = member->brief;
		if (i < MEMBERS_NAMED)
			buf_format(&full, "%s%s",
				   i > 1 ? " and "
				   : i	 ? FOLDED_NOTE
					 : "",
				   member->full);
	}
	if (fold->members.len > MEMBERS_NAMED)
		buf_format(&full, " and %zu more", fold->members.len - MEMBERS_NAMED);
	buf_put_text(&full, "]");
	buf_put_text(&brief, first->brief);
	if (briefs.len > 3)
		buf_format(&brief, FOLDED_NOTE "%s and %zu more]", others[0], briefs.len - 2);
	else if (briefs.len == 3)
		buf_format(&brief, FOLDED_NOTE "%s and %s]", others[0], others[1]);
	else if (briefs.len == 2)
		buf_format(&brief, FOLDED_NOTE "%s]", others[0]);
	*name = (struct plain_name){ buf_take_text(&brief), buf_take_text(&full), first->is_clone };
}

const struct fold_member *fold_member_called(const struct fold *fold,
					     const struct source_frame *callee)
{
	const struct fold_member *member = member_find(fold, callee);
	return fold->has_wrappers && (member == fold->members.at || !fold->first_is_described)
		       ? NULL
		       : member;
}
