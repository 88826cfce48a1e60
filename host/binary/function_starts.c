#include "host/binary/function_starts.h"

#include "host/base/sort.h"

// A compiler may put this much before the instruction that makes a frame.
#define LEAD_IN_BYTES 24

struct start {
	uint64_t address;
	bool is_prologue;
};

VEC_DECLARE(starts, struct start);

static int start_compare(const void *left, const void *right)
{
	const struct start *a = left;
	const struct start *b = right;
	return a->address != b->address ? ORDER(a->address, b->address)
					: ORDER(a->is_prologue, b->is_prologue);
}

static void gap_scan(struct starts *starts, const struct elf_file *file, struct code_span gap)
{
	const struct arch *arch = file->arch;
	struct cursor code = elf_file_bytes_at(file, gap.start);
	for (uint64_t at = gap.start; at < gap.end && code.left; at += arch->code_alignment) {
		for (unsigned thumb = 0; thumb <= arch->has_thumb; thumb++) {
			uint64_t start = arch->start_hint(code, at | thumb);
			if (start && elf_file_looks_like_thumb(file, at) == thumb)
				VEC_PUSH(starts, { start, start == at });
		}
		cursor_take(&code, arch->code_alignment);
	}
}

static void gap_split(struct code_spans *found, const struct starts *starts, struct code_span gap)
{
	for (size_t i = VEC_COUNT_UP_TO(starts, address, gap.start);
	     i < starts->len && starts->at[i].address < gap.end; i++) {
		struct start start = starts->at[i];
		if (start.address - gap.start <= (start.is_prologue ? LEAD_IN_BYTES : 0))
			continue;
		VEC_PUSH(found, { gap.start, start.address });
		gap.start = start.address;
	}
	VEC_PUSH(found, gap);
}

void function_starts_guess(struct code_spans *spans, const struct elf_file *file,
			   const struct symbols *symbols)
{
	GElf_Shdr text;
	if (!file->arch || !file->arch->start_hint || symbols->has_locals ||
	    !elf_file_section(file, ".text", &text))
		return;
	uint64_t at = text.sh_addr;
	uint64_t end = at + MIN(text.sh_size, elf_file_bytes_at(file, at).left);
	struct code_spans gaps = { 0 };
	for (size_t i = 0; i <= spans->len && at < end; i++) {
		struct code_span next =
			i < spans->len ? spans->at[i] : (struct code_span){ end, end };
		if (next.start > at && next.start - at > LEAD_IN_BYTES) // less is padding
			VEC_PUSH(&gaps, { at, MIN(next.start, end) });
		at = MAX(at, next.end);
	}

	struct starts starts = { 0 };
	VEC_PUSH(&starts, { file->header.e_entry & ~UINT64_C(1), false });
	for (size_t i = 0; i < symbols->sized.len && gaps.len; i++) {
		VEC_PUSH(&starts, { symbols->sized.at[i].start, false });
		VEC_PUSH(&starts, { symbols->sized.at[i].end, false });
	}
	for (size_t i = 0; i < gaps.len; i++)
		gap_scan(&starts, file, gaps.at[i]);
	VEC_SORT(&starts, start_compare);
	for (size_t i = 0; i < gaps.len; i++)
		gap_split(spans, &starts, gaps.at[i]);
	VEC_SORT_BY_KEY(spans);
	VEC_FREE(&starts);
	VEC_FREE(&gaps);
}
