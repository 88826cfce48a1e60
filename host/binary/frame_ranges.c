#include "host/binary/frame_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "host/base/sort.h"
#include "sonde/map.h"

// Linkers use only fixed sizes, absolute or relative to the field itself.
static uint64_t pointer_read(struct cursor *in, uint8_t encoding, uint64_t field_address,
			     const struct elf_file *file)
{
	static const uint8_t sizes[8] = {
		[DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8
	};
	size_t bytes = encoding & 7 ? sizes[encoding & 7] : file->arch->word_bytes;
	if (!bytes) {
		in->failed = true;
		return 0;
	}
	uint64_t value = cursor_uint(in, bytes, elf_file_is_big_endian(file));
	uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
	if (encoding & DW_EH_PE_signed)
		value = (value ^ sign) - sign;
	return value + ((encoding & 0x70) == DW_EH_PE_pcrel ? field_address : 0);
}

static uint8_t address_encoding(const Dwarf_CIE *cie, const struct elf_file *file)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation; *letter; letter++) {
		uint8_t encoding = strchr("RPL", *letter) ? cursor_u8(&data) : 0;
		if (*letter == 'R')
			return encoding;
		if (*letter == 'P')
			pointer_read(&data, encoding, 0, file);
	}
	return DW_EH_PE_absptr;
}

static uint64_t table_address(const struct elf_file *file, uint64_t *bytes)
{
	GElf_Shdr section;
	GElf_Phdr segment;
	*bytes = UINT64_MAX;
	if (elf_file_section(file, ".eh_frame", &section)) {
		*bytes = section.sh_size;
		return section.sh_addr;
	}
	if (!elf_file_segment(file, PT_GNU_EH_FRAME, &segment))
		return UINT64_MAX;
	struct cursor header = elf_file_bytes_at(file, segment.p_vaddr);
	uint8_t prefix[4]; // a version, then three encodings
	cursor_copy(&header, prefix, sizeof(prefix));
	return pointer_read(&header, prefix[1], segment.p_vaddr + sizeof(prefix), file);
}

static bool entry_read(const struct elf_file *file, struct cursor table, Dwarf_Off at,
		       Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
	Elf_Data data = { .d_buf = (void *)table.at, .d_size = table.left, .d_type = ELF_T_BYTE };
	return at < table.left &&
	       dwarf_next_cfi(file->header.e_ident, &data, true, at, next, entry) == 0 &&
	       *next > at;
}

static struct cursor bytes_between(const uint8_t *start, const uint8_t *end)
{
	return cursor_over(start, end > start ? (size_t)(end - start) : 0);
}

struct cursor frame_ranges_read(struct code_spans *spans, const struct elf_file *file)
{
	if (!file->arch)
		return cursor_over(NULL, 0);
	uint64_t bytes;
	uint64_t address = table_address(file, &bytes);
	struct cursor table = elf_file_bytes_at(file, address);
	table.left = (size_t)MIN(table.left, bytes);
	SCOPED(map_deinit) struct map encodings = { 0 };
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off at = 0, next; entry_read(file, table, at, &next, &entry); at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			map_claim(&encodings, at, 0)->value =
				0x100 | address_encoding(&entry.cie, file);
			continue;
		}
		uint8_t encoding = (uint8_t)map_get(&encodings, entry.fde.CIE_pointer, 0);
		struct cursor in = bytes_between(entry.fde.start, entry.fde.end);
		uint64_t start = pointer_read(
			&in, encoding, address + (uint64_t)(entry.fde.start - table.at), file);
		uint64_t len = pointer_read(&in, encoding & 0x0f, 0, file);
		if (!in.failed && start + len > start)
			VEC_PUSH(spans, { start, start + len, at });
	}
	VEC_SORT_BY_KEY(spans);
	return table;
}

bool frame_entry_read(struct frame_entry *entry, const struct elf_file *file, struct cursor table,
		      const struct code_span *span)
{
	Dwarf_CFI_Entry own;
	Dwarf_CFI_Entry common;
	Dwarf_Off next;
	if (!span->entry || !entry_read(file, table, span->entry, &next, &own) ||
	    !entry_read(file, table, own.fde.CIE_pointer, &next, &common) ||
	    !dwarf_cfi_cie_p(&common))
		return false;
	const Dwarf_CIE *cie = &common.cie;
	if (*cie->augmentation != 'z' ||
	    cie->augmentation[1 + strspn(cie->augmentation + 1, "RPL")])
		return false;
	*entry = (struct frame_entry){ span->start,
				       cie->code_alignment_factor,
				       cie->return_address_register,
				       cie->data_alignment_factor,
				       bytes_between(cie->initial_instructions,
						     cie->initial_instructions_end),
				       bytes_between(own.fde.start, own.fde.end) };
	uint8_t encoding = address_encoding(cie, file);
	pointer_read(&entry->own, encoding, 0, file);
	pointer_read(&entry->own, encoding, 0, file);
	cursor_take(&entry->own, cursor_varint(&entry->own));
	return !entry->own.failed;
}
