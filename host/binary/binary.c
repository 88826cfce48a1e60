#include "host/binary/binary.h"

#include "host/binary/companion.h"
#include "host/binary/plt.h"

struct err *binary_open(struct binary *binary, const char *path)
{
	*binary = (struct binary){ 0 };
	TRY(elf_file_open(&binary->file, path));
	if (!binary->file.loads.len) {
		binary_close(binary);
		return err_new(ERR_FAILED, "it has no loadable segment");
	}
	SCOPED_FREE char *debug_path = companion_debug_path(path);
	err_destroy(elf_file_open(&binary->debug, debug_path)); // most have none
	symbols_add(&binary->symbols, &binary->file);
	symbols_add(&binary->symbols, &binary->debug);
	symbols_sort(&binary->symbols);
	plt_add_stubs(&binary->stubs, &binary->file, &binary->symbols);
	symbols_sort(&binary->stubs);
	frame_ranges_read(&binary->spans, &binary->file);
	return NULL;
}

void binary_close(struct binary *binary)
{
	dwarf_end(binary->dwarf);
	symbols_deinit(&binary->symbols);
	symbols_deinit(&binary->stubs);
	VEC_FREE(&binary->spans);
	elf_file_close(&binary->file);
	elf_file_close(&binary->debug);
	binary->dwarf = NULL;
}

bool binary_is_stub(const struct binary *binary, uint64_t address)
{
	return symbols_find(&binary->stubs, address) != NULL;
}

struct symbol binary_function(const struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbols_find(&binary->stubs, address);
	symbol = symbol ? symbol : symbols_find(&binary->symbols, address);
	if (symbol)
		return *symbol;
	// A label has no size, so it names only code that nothing else can begin: never the static
	// function that follows an export in a stripped library.
	const struct code_span *span = code_spans_find(&binary->spans, address);
	const struct symbol *label = symbols_find_label(&binary->symbols, address);
	if (label && (span ? label->start >= span->start : binary->symbols.has_locals))
		return (struct symbol){ label->start, span ? span->end : label->end, label->name,
					0 };
	if (span)
		return (struct symbol){ span->start, span->end, NULL, 0 };
	return (struct symbol){ address, address + 1, NULL, 0 };
}
