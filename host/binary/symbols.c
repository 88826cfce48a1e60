#include "host/binary/symbols.h"

#include "host/base/sort.h"
#include "host/binary/local_labels.h"

#define NESTING_MAX 8

// One symbol table. Its strings are megabytes, and few are ever read.
struct table {
	const struct elf_file *file;
	struct cursor strings;	 // the last is terminated
	uint16_t section_number; // of the last symbol
	bool has_section;
	GElf_Shdr section;
};

static void symbol_add(struct symbols *symbols, struct table *table, const GElf_Sym *in)
{
	const struct elf_file *file = table->file;
	const GElf_Shdr *section = &table->section;
	unsigned type = GELF_ST_TYPE(in->st_info);
	unsigned binding = GELF_ST_BIND(in->st_info);
	if (!in->st_name || in->st_name >= table->strings.left || in->st_shndx == SHN_UNDEF ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return;
	const char *name = (const char *)table->strings.at + in->st_name;
	// Labels with '$' mark the kind of code on Arm; those with ".L" are the assembler's own.
	if (!in->st_size && (!*name || *name == '$' || str_starts(name, ".L")))
		return;
	if (table->section_number != in->st_shndx)
		table->has_section =
			gelf_getshdr(elf_getscn(file->elf, in->st_shndx), &table->section);
	table->section_number = in->st_shndx;
	if (table->has_section ? !(section->sh_flags & SHF_EXECINSTR)
			       : type == STT_NOTYPE || !in->st_size)
		return;
	uint64_t start =
		in->st_value & (file->arch && file->arch->has_thumb ? ~UINT64_C(1) : UINT64_MAX);
	struct symbol symbol = {
		.start = start,
		.end = in->st_size ? start + in->st_size : section->sh_addr + section->sh_size,
		.name = name,
		.is_thumb = start != in->st_value,
		.is_ifunc = type == STT_GNU_IFUNC,
		.binding_rank = binding == STB_GLOBAL || type == STT_GNU_IFUNC ? BINDING_GLOBAL
				: binding == STB_LOCAL			       ? BINDING_LOCAL
									       : BINDING_WEAK,
	};
	if (symbol.end > symbol.start)
		VEC_PUSH(in->st_size ? &symbols->sized : &symbols->labels, symbol);
}

static void table_add(struct symbols *symbols, const struct elf_file *file, Elf_Data *entries,
		      struct cursor strings)
{
	GElf_Sym symbol;
	while (strings.left && strings.at[strings.left - 1])
		strings.left--;
	struct table table = { file, strings };
	for (int i = 1; entries && gelf_getsym(entries, i, &symbol); i++)
		symbol_add(symbols, &table, &symbol);
}

// Whether the full table has all that the dynamic one has, under the same names.
static bool exports_are_repeated(const struct elf_file *file)
{
	return elf_file_section_bytes(file, ".symtab").left >
		       elf_file_section_bytes(file, ".dynsym").left &&
	       !elf_file_section(file, ".gnu.version_d", NULL);
}

// A file without section headers still has its exports. Linkers put the strings after the table.
static void exports_add(struct symbols *symbols, const struct elf_file *file)
{
	uint64_t table = elf_file_dynamic(file, DT_SYMTAB);
	uint64_t strings = elf_file_dynamic(file, DT_STRTAB);
	uint64_t hash = MAX(elf_file_dynamic(file, DT_GNU_HASH), elf_file_dynamic(file, DT_HASH));
	// In an image from memory, the loader has made these absolute. The first is on the first
	// page.
	if (!elf_file_bytes_at(file, table).left && file->loads.len) {
		uint64_t bias = (MIN(table, hash) & ~UINT64_C(0xfff)) - file->loads.at[0].p_vaddr;
		table -= bias;
		strings -= bias;
	}
	struct cursor bytes = elf_file_bytes_at(file, table);
	if (!table || strings <= table || !bytes.left)
		return;
	Elf_Data *data = elf_getdata_rawchunk(file->elf, bytes.at - file->image.at,
					      (size_t)MIN(strings - table, bytes.left), ELF_T_SYM);
	table_add(symbols, file, data, elf_file_bytes_at(file, strings));
}

void symbols_add(struct symbols *symbols, const struct elf_file *file)
{
	if (!file->elf)
		return;
	if (!elf_nextscn(file->elf, NULL))
		exports_add(symbols, file);
	// A file has at most one table of each kind.
	bool seen[2] = { exports_are_repeated(file), false };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
		    seen[header.sh_type == SHT_SYMTAB])
			continue;
		seen[header.sh_type == SHT_SYMTAB] = true;
		Elf_Data *strings = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
		if (!strings || !strings->d_buf)
			continue;
		table_add(symbols, file, elf_getdata(section, NULL),
			  cursor_over(strings->d_buf, strings->d_size));
		symbols->has_locals |= header.sh_type == SHT_SYMTAB;
	}
}

// Among aliases, the name that a programmer would write comes first: malloc, not __libc_malloc.
static int alias_compare(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;
	int order = ORDER(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ? order : ORDER(a->binding_rank, b->binding_rank);
	order = order ? order : ORDER(strcspn(a->name, "@"), strcspn(b->name, "@"));
	return order ? order : strcmp(a->name, b->name);
}

// `others` may be NULL.
static void sort_and_merge(struct symbol_vec *vec, struct symbol_vec *others)
{
	VEC_SORT_BY_KEY(vec);
	size_t kept = 0;
	VEC_EACH(symbol, vec) {
		if (!kept || vec->at[kept - 1].start != symbol->start) {
			vec->at[kept++] = *symbol;
			continue;
		}
		struct symbol *best = &vec->at[kept - 1];
		uint64_t end = MAX(best->end, symbol->end);
		int order = alias_compare(symbol, best);
		if (others && order)
			VEC_PUSH(others, order < 0 ? *best : *symbol);
		if (order < 0)
			*best = *symbol;
		best->end = end;
	}
	vec->len = kept;
}

void symbols_sort(struct symbols *symbols)
{
	local_labels_drop(symbols);
	sort_and_merge(&symbols->sized, &symbols->others);
	sort_and_merge(&symbols->labels, NULL);
}

void symbols_deinit(struct symbols *symbols)
{
	VEC_FREE(&symbols->sized);
	VEC_FREE(&symbols->others);
	VEC_FREE(&symbols->labels);
	str_vec_deinit(&symbols->owned);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(&symbols->sized, start, address);
	for (size_t back = 1; back <= MIN(before, NESTING_MAX); back++)
		if (address < symbols->sized.at[before - back].end)
			return &symbols->sized.at[before - back];
	return NULL;
}

void symbols_list_at(const struct symbols *symbols, uint64_t start, struct symbol_vec *out)
{
	const struct symbol_vec *tables[] = { &symbols->sized, &symbols->others };
	ARRAY_EACH(table, tables)
		for (size_t i = VEC_COUNT_UP_TO(*table, start, start);
		     i && (*table)->at[i - 1].start == start; i--)
			VEC_PUSH(out, (*table)->at[i - 1]);
	VEC_SORT(out, alias_compare);
}

const struct symbol *symbols_find_label(const struct symbols *symbols, uint64_t address)
{
	size_t labels = VEC_COUNT_UP_TO(&symbols->labels, start, address);
	size_t sized = VEC_COUNT_UP_TO(&symbols->sized, start, address);
	const struct symbol *label = labels ? &symbols->labels.at[labels - 1] : NULL;
	if (!label || address >= label->end ||
	    (sized && symbols->sized.at[sized - 1].end > label->start))
		return NULL;
	return label;
}
