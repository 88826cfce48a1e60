// The table that every Go program carries for its own tracebacks, stripped or not. Go 1.16 on.
#pragma once

#include "host/binary/elf_file.h"

// All zeros is no table.
struct go_table {
	struct cursor names, units, files, values, functions;
	uint64_t count, text_start;
	unsigned version; // 16, 18 or 20: the first Go 1.x that had this layout
	unsigned quantum, entry_bytes;
	bool big_endian;
};

struct go_function {
	uint64_t start, end;
	const char *name;
	bool is_top_frame, writes_sp;
	uint32_t sp_values, file_values, line_values, unit;
};

void go_table_find(struct go_table *table, const struct elf_file *file);
bool go_table_function(const struct go_table *table, uint64_t address,
		       struct go_function *function);

// How far sp is below where it was at the function's entry.
bool go_table_frame_bytes(const struct go_table *table, const struct go_function *function,
			  uint64_t address, int32_t *bytes);

// The file may be NULL, and the line 0.
void go_table_line(const struct go_table *table, const struct go_function *function,
		   uint64_t address, const char **file, uint32_t *line);
