// A function's instructions, each with its time.
#include <inttypes.h>

#include "host/binary/binary.h"
#include "host/binary/demangle.h"
#include "host/binary/disassembler.h"
#include "host/report/annotate.h"

#define FUNCTION_MAX_BYTES (4 * MIB)

struct listing {
	const struct report_request *request;
	struct table *table;
	struct nodes rows;
	struct map pending; // row + 1, by module and address, until it is printed
	struct source_frames frames;
	char *build; // says which binary the rows at hand are of
};

static void row_add(struct listing *listing, uint32_t module, uint64_t address, uint32_t line,
		    const char *text)
{
	uint64_t row = map_get(&listing->pending, module, address);
	map_remove(&listing->pending, module, address);
	table_add_text(listing->table, "0x%" PRIx64, address);
	table_add_text(listing->table, "%.0u", line);
	table_add_text(listing->table, "%s", text);
	weight_cells_add(listing->table, listing->request->profile, &listing->rows,
			 row ? row - 1 : ROW_NONE);
	table_add_name(listing->table, listing->build);
	table_add_count(listing->table, module);
}

// A jump or call to another function gets that one's name.
static char *instruction_text(struct binary *binary, const struct symbol *function,
			      const cs_insn *instruction)
{
	const char *operand = instruction->op_str;
	// s390x names the link register first.
	if (str_starts(instruction->mnemonic, "bras") && strchr(operand, ' '))
		operand = strchr(operand, ' ') + 1;
	operand += *operand == '#';
	char *end;
	uint64_t target = strtoull(operand, &end, 16);
	struct symbol callee =
		str_starts(operand, "0x") && !*end && strchr("bcj", *instruction->mnemonic)
			? binary_function(binary, target)
			: *function;
	if (!callee.name || callee.start == function->start)
		return str_format("%s%s%s", instruction->mnemonic, *operand ? " " : "",
				  instruction->op_str);
	SCOPED(plain_name_deinit) struct plain_name name;
	plain_name_init(&name, callee.name, binary_language(binary, &callee));
	return str_format("%s %s <%s>", instruction->mnemonic, instruction->op_str, name.brief);
}

// The line in the function that was asked for, which may be inlined here, or have others inlined.
static uint32_t line_at(struct listing *listing, struct binary *binary,
			const struct symbol *function, uint64_t address, uint32_t declared)
{
	binary_frames(binary, function, address, &listing->frames);
	VEC_EACH(frame, &listing->frames)
		if (frame->function_line == declared)
			return frame->line;
	return 0;
}

// Where capstone does not know an instruction, its length is unknown too, and the next sampled
// address is the only sure place to go on from.
static uint64_t resume_at(const struct listing *listing, const struct binary *binary,
			  const struct symbol *function, uint32_t module, uint64_t address)
{
	unsigned bytes = instruction_bytes(&binary->file, address, function->is_thumb);
	if (bytes)
		return address + bytes;
	while (++address < function->end && !map_get(&listing->pending, module, address))
		;
	return address;
}

static void function_list(struct listing *listing, struct binary *binary, uint32_t module,
			  uint64_t sampled, uint32_t declared)
{
	struct symbol function = binary_function(binary, sampled);
	SCOPED(disassembler_deinit) struct disassembler disassembler;
	if (!function.name)
		function.is_thumb = elf_file_looks_like_thumb(&binary->file, sampled);
	disassembler_init(&disassembler, &binary->file, function.is_thumb);
	function.end = MIN(function.end, function.start + FUNCTION_MAX_BYTES);
	for (uint64_t address = function.start; address < function.end;) {
		const cs_insn *instruction = disassembler_at(&disassembler, address);
		SCOPED_FREE char *text = instruction
						 ? instruction_text(binary, &function, instruction)
						 : str_dup("(not decoded)");
		uint64_t next = instruction
					? address + instruction->size
					: resume_at(listing, binary, &function, module, address);
		row_add(listing, module, address,
			line_at(listing, binary, &function, address, declared), text);
		address = next;
	}
}

void annotate_binaries_close(struct map *binaries)
{
	MAP_EACH(slot, binaries) {
		binary_close(slot->pointer);
		free(slot->pointer);
	}
	map_deinit(binaries);
}

// NULL if it cannot be opened.
static struct binary *binary_of(const struct report_request *request, struct map *binaries,
				uint32_t module)
{
	const struct profile *profile = request->profile;
	struct binary *binary = map_get_pointer(binaries, module, 0);
	if (binary)
		return binary;
	const char *stored =
		path_base(profile_text(profile, profile->table->module_stored[module]));
	SCOPED_FREE char *path = result_binary_path(request->result, stored);
	binary = MEM_NEW(struct binary);
	SCOPED(err_release) struct err *err = binary_open(binary, path, NULL);
	if (!err)
		return map_claim(binaries, module, 0)->pointer = binary;
	binary_close(binary);
	free(binary);
	return NULL;
}

static void module_list(struct listing *listing, uint32_t module)
{
	const struct report_request *request = listing->request;
	const struct profile *profile = request->profile;
	const Pb__Profile *in = profile->table;
	SCOPED(annotate_binaries_close) struct map own = { 0 };
	struct binary *binary =
		binary_of(request, request->binaries ? request->binaries : &own, module);
	const struct arch *arch = binary ? binary->file.arch : NULL;
	listing->build = str_format("%s (%s, %.8s)", profile_text(profile, in->module_name[module]),
				    arch ? arch->name : "unknown",
				    path_base(profile_text(profile, in->module_stored[module])));
	VEC_PUSH(&listing->table->owned, listing->build);
	if (!binary)
		console_note(listing->request->console,
			     "warning: the result does not hold the code of %s, so only addresses "
			     "are shown; if it is a file, give it with -search-dir",
			     profile_text(profile, in->module_name[module]));
	VEC_EACH(row, &listing->rows) {
		uint32_t function = in->location_function[row->subject.location];
		uint64_t address = in->location_address[row->subject.location];
		if (profile_location_module(profile, row->subject.location) != module)
			continue;
		if (binary && map_get(&listing->pending, module, address))
			function_list(listing, binary, module, address,
				      in->function_line[function]);
		if (map_get(&listing->pending, module, address))
			row_add(listing, module, address, in->location_line[row->subject.location],
				"");
	}
}

struct err *annotate_assembly(const struct report_request *request, struct table *table)
{
	const Pb__Profile *in = request->profile->table;
	struct listing listing = { request, table };
	SCOPED(map_deinit) struct map listed = { 0 };
	TRY(annotate_rows(request, GROUP_ADDRESS, &listing.rows, table));
	table_add_column(table, "Address", CELL_TEXT, USE_KEY);
	table_add_column(table, "Source Line", CELL_NUMERAL, USE_IF_FILLED);
	table_add_column(table, "Assembly", CELL_TEXT, USE_KEY);
	weight_columns_add(table, request->profile, request->query, &listing.rows);
	size_t build = VEC_PUSH(&table->columns, { ASSEMBLY_BUILD, CELL_TEXT, USE_NEVER });
	table_add_column(table, "", CELL_COUNT, USE_NEVER);
	for (size_t i = 0; i < listing.rows.len; i++) {
		uint32_t location = listing.rows.at[i].subject.location;
		map_claim(&listing.pending, profile_location_module(request->profile, location),
			  in->location_address[location])
			->value = i + 1;
	}
	VEC_EACH(row, &listing.rows) {
		uint32_t module = profile_location_module(request->profile, row->subject.location);
		if (!map_claim(&listed, module, 0)->value++)
			module_list(&listing, module);
	}
	table->columns.at[build].use = listed.len > 1 ? USE_ALWAYS : USE_NEVER;
	nodes_deinit(&listing.rows);
	VEC_FREE(&listing.frames);
	map_deinit(&listing.pending);
	return NULL;
}
