#include "target-agent/process_code.h"

#include "proto/code_map.h"
#include "target-agent/file_open.h"
#include "target-agent/perf_clock.h"
#include "target-agent/procfs.h"

#define PRUNE_STEP 1024
#define HUGE_PAGE_BYTES (2 * MIB)

VEC_DECLARE(resolution_vec, struct resolution *);

void process_code_inherit(struct process_code *code, const struct process_code *parent,
			  struct sideband *sideband, uint64_t time_ns)
{
	VEC_EACH(range, &parent->map) {
		VEC_PUSH(&code->map, *range);
		if (range->kind == REGION(ANONYMOUS))
			VEC_LAST(&code->map).id = code->space;
	}
	code->pruned_len = parent->pruned_len;
	code->has_generated = parent->has_generated;
	if (code->has_generated && code->space != parent->space)
		jit_files_notice(sideband->jit,
				 (struct jit_notice){ code->space, code->pid, parent->space,
						      parent->pid,
						      time_ns + perf_clock_shift_ns() });
}

// `dump` may be NULL.
static void generated_notice(struct process_code *code, struct sideband *sideband,
			     const struct mapping *dump)
{
	struct jit_notice notice = { code->space, code->pid };
	if (dump)
		notice.dump = *dump;
	if (dump || !code->has_generated)
		jit_files_notice(sideband->jit, notice);
	code->has_generated = true;
}

static struct resolution *ask(const struct process_code *code, const struct code_context *context,
			      const struct mapping *mapping, const struct file_clues *clues)
{
	struct perf_task_record record = { TASK_MAP, .pid = code->pid, .tid = context->tid,
					   .mapping = *mapping };
	return resolver_ask(context->sideband->resolver, &record, clues, 1);
}

// Puts back a part of a file that anonymous memory has covered, if that holds the same text.
static void former_restore(struct process_code *code, const struct code_context *context,
			   struct code_range part)
{
	struct resolver *resolver = context->sideband->resolver;
	struct mapping cover = { part.start, part.end, part.start, .path = part.path };
	struct file_clues clues = { .former = part };
	bool is_stand_in;
	clues.was_program = str_eq(path_base(part.path), context->process_name);
	struct resolution *resolution = ask(code, context, &cover, &clues);
	resolver_tend(resolver);
	part = resolver_await(resolver, resolution, code->space, &is_stand_in);
	if (part.kind == REGION(FILE))
		code_map_insert(&code->map, part);
	resolver_drop(resolver, resolution);
}

void process_code_add(struct process_code *code, const struct code_context *context,
		      struct code_range range)
{
	struct code_map *map = &code->map;
	struct code_map covered = { 0 };
	size_t i = map->len;
	if (range.kind == REGION(ANONYMOUS)) {
		range.id = code->space;
		generated_notice(code, context->sideband, NULL);
		i = VEC_COUNT_UP_TO(map, end, range.start);
	}
	for (; i < map->len && map->at[i].start < range.end; i++) {
		struct code_range part = map->at[i];
		part.offset += MAX(part.start, range.start) - part.start;
		part.start = MAX(part.start, range.start);
		part.end = MIN(part.end, range.end);
		if (part.kind == REGION(FILE))
			VEC_PUSH(&covered, part);
	}
	if (code_map_insert(map, range))
		map->version = ++*context->serial;
	VEC_EACH(part, &covered)
		former_restore(code, context, *part);
	VEC_FREE(&covered);
}

struct code_range process_code_resolve(struct process_code *code,
				       const struct code_context *context,
				       struct resolution *resolution)
{
	const struct mapping *mapping = resolution_mapping(resolution);
	bool is_stand_in;
	struct code_range range =
		resolver_await(context->sideband->resolver, resolution, code->space, &is_stand_in);
	if (mapping_is_jitdump(mapping))
		generated_notice(code, context->sideband, mapping);
	else if (is_stand_in)
		generated_notice(code, context->sideband, NULL);
	process_code_add(code, context, range);
	return range;
}

// The paths point into `text`.
static void mappings_read(uint32_t tid, struct buf *text, struct mapping_vec *mappings)
{
	struct mapping mapping;
	procfs_read(tid, "maps", text);
	for (char *rest = buf_text(text); procfs_next_mapping(&rest, &mapping);)
		VEC_PUSH(mappings, mapping);
}

// Text that was moved before anyone looked lies in anonymous memory, or in a deleted file of huge
// pages, beside what is left of its own file's mappings.
static struct file_clues clues_of(const struct mapping_vec *mappings, const struct mapping *copy)
{
	struct file_clues clues = { 0 };
	size_t count = 0;
	size_t place = (size_t)(copy - mappings->at);
	if (!mapping_is_anonymous(copy) && !str_ends(copy->path, DELETED_SUFFIX))
		return clues;
	for (size_t i = place ? place - 1 : 1; i <= place + 1 && i < mappings->len; i += 2) {
		const struct mapping *neighbour = &mappings->at[i];
		uint64_t gap =
			i > place ? neighbour->start - copy->end : copy->start - neighbour->end;
		if (neighbour->inode && neighbour->inode != copy->inode && gap <= HUGE_PAGE_BYTES)
			clues.neighbours[count++] = *neighbour;
	}
	return clues;
}

void process_code_reread(struct process_code *code, const struct code_context *context)
{
	struct resolver *resolver = context->sideband->resolver;
	SCOPED_BUF struct buf text = { 0 };
	struct mapping_vec now = { 0 };
	struct resolution_vec asked = { 0 };
	mappings_read(context->tid, &text, &now);
	const struct snapshot_process *earlier =
		now.len || !(code->space & SPACE_OF_PID)
			? NULL
			: snapshot_find(&context->sideband->snapshot, code->pid);
	VEC_EACH(mapping, earlier ? earlier->code : &now) {
		if (!mapping_holds_code(mapping) ||
		    (earlier && code_map_find(&code->map, mapping->start)))
			continue;
		struct file_clues clues =
			earlier ? (struct file_clues){ 0 } : clues_of(&now, mapping);
		bool is_anonymous = mapping_is_anonymous(mapping);
		if (is_anonymous || clues.neighbours->path)
			process_code_add(code, context, mapping_anonymous_range(mapping));
		if (!is_anonymous || clues.neighbours->path)
			VEC_PUSH(&asked, ask(code, context, mapping, &clues));
	}
	resolver_tend(resolver);
	VEC_EACH(resolution, &asked) {
		process_code_resolve(code, context, *resolution);
		resolver_drop(resolver, *resolution);
	}
	VEC_FREE(&asked);
	VEC_FREE(&now);
}

void process_code_prune(struct process_code *code, const struct code_context *context)
{
	SCOPED_BUF struct buf text = { 0 };
	struct mapping_vec now = { 0 };
	size_t kept = 0;
	if (code->map.len < 2 * code->pruned_len + PRUNE_STEP)
		return;
	mappings_read(context->tid, &text, &now);
	VEC_EACH(range, &code->map) {
		size_t before = VEC_COUNT_UP_TO(&now, end, range->start);
		if (!now.len || (before < now.len && now.at[before].start < range->end))
			code->map.at[kept++] = *range;
	}
	code->pruned_len = code->map.len = kept;
	code->map.version = ++*context->serial;
	VEC_FREE(&now);
}
