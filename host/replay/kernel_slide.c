#include "host/replay/kernel_slide.h"

#include "host/replay/chunk.h"
#include "host/replay/kernel_layout.h"

#define ALIGNMENT_BYTES (64 * KIB) // the finest that any architecture randomizes by
#define TEXT_MAX_BYTES (256 * MIB)
#define RETURNS_WANTED 200
#define RETURNS_NEEDED 8

static bool symbol_address(const struct binary *binary, const char *name, uint64_t *address)
{
	const struct symbol_vec *lists[] = { &binary->symbols.labels, &binary->symbols.sized };
	ARRAY_EACH(list, lists) {
		VEC_EACH(symbol, *list) {
			if (str_eq(symbol->name, name)) {
				*address = symbol->start;
				return true;
			}
		}
	}
	return false;
}

// Any symbol that both have will do; aliases hide some.
static bool slide_by_symbols(const struct binary *vmlinux, struct kallsyms *kallsyms,
			     uint64_t *slide)
{
	static const char *const anchors[] = { "schedule", "do_exit", "panic" };
	ARRAY_EACH(anchor, anchors) {
		const struct kernel_symbol *symbol = kallsyms_named(kallsyms, *anchor);
		uint64_t linked;
		if (symbol && symbol_address(vmlinux, *anchor, &linked)) {
			*slide = symbol->start - linked;
			return true;
		}
	}
	return false;
}

static void returns_gather(const struct stream *stream, struct u64_vec *returns)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	struct decoder decoder;
	decoder_init(&decoder);
	VEC_EACH(chunk, &stream->chunks) {
		if (returns->len >= RETURNS_WANTED)
			break;
		if (!chunk->index) {
			decoder_deinit(&decoder);
			decoder_init(&decoder);
		}
		chunk_decode(&decoder, chunk);
		for (const struct decoded_thread *thread; (thread = decoder_next(&decoder));) {
			for (size_t i = 0; thread->in_kernel && i + 1 < thread->kernel_chain.len;
			     i++) {
				uint64_t address =
					decoder.codes.at[thread->kernel_chain.at[i]].offset;
				if (returns->len < RETURNS_WANTED &&
				    !map_claim(&seen, address, 0)->value++)
					VEC_PUSH(returns, address);
			}
		}
	}
	decoder_deinit(&decoder);
}

static bool follows_call(const struct elf_file *file, uint64_t address)
{
	bool is_arm = file->header.e_machine == EM_AARCH64;
	struct cursor code = elf_file_bytes_at(file, address - (is_arm ? 4 : 5));
	return is_arm ? cursor_uint(&code, 4, false) >> 26 == 0x25 : cursor_u8(&code) == 0xe8;
}

bool kernel_slide_find(const struct binary *vmlinux, struct kallsyms *kallsyms,
		       const struct stream *stream, uint64_t *slide)
{
	GElf_Shdr text;
	uint64_t recorded;
	uint64_t linked;
	SCOPED_FREE char *anchor = kernel_layout_anchor(stream, &recorded);
	if (anchor && symbol_address(vmlinux, anchor, &linked)) {
		*slide = recorded - linked;
		return true;
	}
	if (kallsyms->lines.len)
		return slide_by_symbols(vmlinux, kallsyms, slide);
	struct u64_vec returns = { 0 };
	returns_gather(stream, &returns);
	size_t best = 0;
	size_t second = 0;
	// The first is the outermost frame of a chain: entry code, and so in the kernel's own text.
	for (uint64_t into = 0; returns.len && elf_file_section(&vmlinux->file, ".text", &text) &&
				into < MIN(text.sh_size, TEXT_MAX_BYTES) + ALIGNMENT_BYTES;
	     into += ALIGNMENT_BYTES) {
		uint64_t candidate =
			(returns.at[0] - text.sh_addr - into) / ALIGNMENT_BYTES * ALIGNMENT_BYTES;
		size_t score = 0;
		VEC_EACH(address, &returns)
			score += follows_call(&vmlinux->file, *address - candidate);
		second = MAX(second, MIN(score, best));
		*slide = score > best ? candidate : *slide;
		best = MAX(best, score);
	}
	free(returns.at);
	return best >= RETURNS_NEEDED && best >= 2 * second;
}
