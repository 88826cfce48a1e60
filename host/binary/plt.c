#include "host/binary/plt.h"

#include "sonde/map.h"

#define STUB_MAX_BYTES 32
#define NAME_MAX_BYTES 16384
// Of stubs and relocations together. A hostile file has thousands, each as large as itself.
#define SECTIONS_MAX 16
#define TOC_BIAS 0x8000

static bool holds_stubs(const struct elf_file *file, const char *name)
{
	if (file->arch->has_toc)
		return str_eq(name, ".text") || str_eq(name, ".init");
	return str_eq(name, ".plt") || str_starts(name, ".plt.") || str_eq(name, ".iplt");
}

static bool relocation_get(Elf_Data *data, bool has_addend, int index, GElf_Rela *out)
{
	GElf_Rel plain;
	if (has_addend)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

// A slot with no symbol is an ifunc's, and holds the address of its resolver.
static const char *slot_name(const struct elf_file *file, const GElf_Shdr *relocations,
			     const GElf_Rela *relocation, const struct symbols *symbols)
{
	Elf_Scn *table = elf_getscn(file->elf, relocations->sh_link);
	GElf_Shdr header;
	GElf_Sym symbol;
	if (GELF_R_SYM(relocation->r_info))
		return gelf_getshdr(table, &header) &&
				       gelf_getsym(elf_getdata(table, NULL),
						   (int)GELF_R_SYM(relocation->r_info), &symbol)
			       ? elf_strptr(file->elf, header.sh_link, symbol.st_name)
			       : NULL;
	struct cursor slot = elf_file_bytes_at(file, relocation->r_offset);
	uint64_t resolver =
		relocations->sh_type == SHT_RELA
			? (uint64_t)relocation->r_addend
			: cursor_uint(&slot, file->arch->word_bytes, elf_file_is_big_endian(file));
	const struct symbol *found = symbols_find(symbols, resolver);
	return found ? found->name : NULL;
}

static void stubs_find(struct symbols *stubs, struct map *by_slot, const struct elf_file *file,
		       const GElf_Shdr *header)
{
	struct cursor all = elf_file_bytes_at(file, header->sh_addr);
	struct cursor code = cursor_take(&all, MIN(all.left, header->sh_size));
	uint64_t end = header->sh_addr + code.left;
	uint64_t got = elf_file_dynamic(file, DT_PLTGOT);
	GElf_Shdr toc;
	if (file->arch->has_toc && elf_file_section(file, ".got", &toc))
		got = toc.sh_addr + TOC_BIAS;
	size_t first = stubs->sized.len;
	for (struct plt_stub stub = { 0 };
	     file->arch->plt_decode(&code, end - code.left, got, &stub);) {
		// What looks like a second stub for the same slot is the first one's own jump.
		if (map_get(by_slot, stub.slot, 0) > first)
			continue;
		if (stubs->sized.len > first)
			VEC_LAST(&stubs->sized).end = MIN(VEC_LAST(&stubs->sized).end, stub.start);
		uint64_t stub_end =
			MIN(stub.start + (stub.bytes ? stub.bytes : STUB_MAX_BYTES), end);
		map_claim(by_slot, stub.slot, 0)->value =
			1 + VEC_PUSH(&stubs->sized, { stub.start, stub_end, NULL, 0 });
	}
}

static void stubs_name(struct symbols *stubs, struct map *by_slot, const struct elf_file *file,
		       Elf_Scn *section, const GElf_Shdr *header, const struct symbols *symbols)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela relocation;
	for (int i = 0; data && relocation_get(data, header->sh_type == SHT_RELA, i, &relocation);
	     i++) {
		uint64_t index = map_get(by_slot, relocation.r_offset, 0);
		const char *name = index ? slot_name(file, header, &relocation, symbols) : NULL;
		if (!name || stubs->sized.at[index - 1].name)
			continue;
		VEC_PUSH(&stubs->owned,
			 str_format("%.*s" PLT_SUFFIX, (int)MIN(strcspn(name, "@"), NAME_MAX_BYTES),
				    name));
		stubs->sized.at[index - 1].name = VEC_LAST(&stubs->owned);
	}
}

void plt_add_stubs(struct symbols *stubs, const struct elf_file *file,
		   const struct symbols *symbols)
{
	SCOPED(map_deinit) struct map by_slot = { 0 };
	GElf_Shdr header;
	size_t sections = 0;
	if (!file->arch)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    holds_stubs(file, elf_file_section_name(file, &header)) &&
		    sections++ < SECTIONS_MAX)
			stubs_find(stubs, &by_slot, file, &header);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    header.sh_flags & SHF_ALLOC && sections++ < SECTIONS_MAX)
			stubs_name(stubs, &by_slot, file, section, &header, symbols);
	size_t kept = 0;
	VEC_EACH(stub, &stubs->sized)
		if (stub->name)
			stubs->sized.at[kept++] = *stub;
	stubs->sized.len = kept;
}
