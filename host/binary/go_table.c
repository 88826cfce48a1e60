#include "host/binary/go_table.h"

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MODULE_DATA_TEXT_WORD 22

static struct cursor from(struct cursor all, uint64_t offset)
{
	cursor_take(&all, offset);
	return all;
}

static uint64_t number(const struct go_table *table, struct cursor *in, size_t bytes)
{
	return cursor_uint(in, bytes, table->big_endian);
}

static bool header_parse(struct go_table *table, struct cursor all, const struct elf_file *file)
{
	struct cursor in = all;
	*table = (struct go_table){ .big_endian = elf_file_is_big_endian(file) };
	uint64_t magic = number(table, &in, 4);
	table->version = magic == 0xfffffffa   ? 16
			 : magic == 0xfffffff0 ? 18
			 : magic == 0xfffffff1 ? 20
					       : 0;
	bool padded = !cursor_u16(&in);
	table->quantum = cursor_u8(&in);
	unsigned word = cursor_u8(&in);
	if (!table->version || !padded || !table->quantum || table->quantum > 4 ||
	    word != file->arch->word_bytes)
		return false;
	table->entry_bytes = table->version == 16 ? word : 4;
	table->count = number(table, &in, word);
	number(table, &in, word); // how many files
	table->text_start = table->version == 16 ? 0 : number(table, &in, word);
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->values,
				   &table->functions };
	ARRAY_EACH(part, parts) {
		**part = from(all, number(table, &in, word));
		in.failed |= (*part)->failed;
	}
	return !in.failed && table->count &&
	       table->count < table->functions.left / 2 / table->entry_bytes;
}

// Where the header leaves it out, the runtime's own record has it; that begins with the header's
// address.
static uint64_t text_start_find(const struct go_table *table, const struct elf_file *file,
				uint64_t header_address)
{
	size_t word = file->arch->word_bytes;
	GElf_Shdr text;
	if (!elf_file_section(file, ".text", &text))
		return 0;
	VEC_EACH(load, &file->loads) {
		for (struct cursor in = elf_file_bytes_at(file, load->p_vaddr);
		     load->p_flags & PF_W && in.left >= word;) {
			if (number(table, &in, word) != header_address)
				continue;
			struct cursor field = from(in, (MODULE_DATA_TEXT_WORD - 1) * word);
			uint64_t start = number(table, &field, word);
			if (start - text.sh_addr < text.sh_size)
				return start;
		}
	}
	return text.sh_addr;
}

void go_table_find(struct go_table *table, const struct elf_file *file)
{
	// An external linker may merge the table into the other relocated data.
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	bool is_go = file->arch && (elf_file_section(file, ".go.buildinfo", NULL) ||
				    elf_file_section(file, ".gopclntab", NULL));
	ARRAY_EACH(name, sections) {
		GElf_Shdr header;
		if (!is_go || !elf_file_section(file, *name, &header))
			continue;
		struct cursor all = elf_file_section_bytes(file, *name);
		for (size_t at = 0; at < all.left; at += 4) {
			if (!header_parse(table, from(all, at), file))
				continue;
			if (table->version > 16 && !table->text_start)
				table->text_start =
					text_start_find(table, file, header.sh_addr + at);
			return;
		}
	}
	*table = (struct go_table){ 0 };
}

// The list is pairs of a start and a record's offset, and then the last function's end.
static uint64_t list_entry(const struct go_table *table, uint64_t index)
{
	struct cursor in = from(table->functions, index * table->entry_bytes);
	return number(table, &in, table->entry_bytes);
}

bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint64_t offset = address - table->text_start;
	uint64_t low = 0;
	uint64_t high = table->count;
	if (!high || offset < list_entry(table, 0) || offset >= list_entry(table, 2 * high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		*(list_entry(table, 2 * middle) <= offset ? &low : &high) = middle;
	}
	struct cursor record = from(table->functions, list_entry(table, 2 * low + 1));
	cursor_take(&record, table->entry_bytes);
	struct cursor name = from(table->names, number(table, &record, 4));
	*function = (struct go_function){
		.start = table->text_start + list_entry(table, 2 * low),
		.end = table->text_start + list_entry(table, 2 * high),
		.name = cursor_string(&name),
	};
	cursor_take(&record, 8);
	function->sp_values = (uint32_t)number(table, &record, 4);
	function->file_values = (uint32_t)number(table, &record, 4);
	function->line_values = (uint32_t)number(table, &record, 4);
	cursor_take(&record, 4);
	function->unit = (uint32_t)number(table, &record, 4);
	cursor_take(&record, table->version >= 20 ? 5 : 1);
	uint8_t flags = cursor_u8(&record);
	function->is_top_frame = flags & FLAG_TOP_FRAME;
	function->writes_sp = flags & FLAG_WRITES_SP;
	return !record.failed && function->name && *function->name;
}

// A list of changes to a value, each with the length of code for which it holds.
static bool value_at(const struct go_table *table, uint32_t list,
		     const struct go_function *function, uint64_t address, int32_t *value)
{
	struct cursor in = from(table->values, list);
	uint32_t current = UINT32_MAX;
	for (uint64_t pc = function->start; list && in.left;) {
		uint64_t change = cursor_varint(&in);
		uint64_t length = cursor_varint(&in) * table->quantum;
		if (!change && pc != function->start)
			break;
		current += (uint32_t)zigzag_decode(change);
		pc += length;
		*value = (int32_t)current;
		if (address < pc)
			return *value >= 0;
	}
	return false;
}

bool go_table_frame_bytes(const struct go_table *table, const struct go_function *function,
			  uint64_t address, int32_t *bytes)
{
	return value_at(table, function->sp_values, function, address, bytes);
}

void go_table_line(const struct go_table *table, const struct go_function *function,
		   uint64_t address, const char **file, uint32_t *line)
{
	int32_t value;
	*line = value_at(table, function->line_values, function, address, &value) ? (uint32_t)value
										  : 0;
	*file = NULL;
	if (!value_at(table, function->file_values, function, address, &value))
		return;
	struct cursor entry = from(table->units, ((uint64_t)function->unit + (uint32_t)value) * 4);
	struct cursor name = from(table->files, number(table, &entry, 4));
	*file = entry.failed ? NULL : cursor_string(&name);
}
