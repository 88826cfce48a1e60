#include "host/binary/binary.h"

#include <lzma.h>

#include "host/binary/companion.h"
#include "host/binary/function_starts.h"
#include "host/binary/plt.h"

#define MINI_DEBUG_MAX_BYTES (256 * MIB)

// MiniDebugInfo: a small ELF file with the local symbols, packed with xz into a section.
static void mini_debug_open(struct binary *binary)
{
	struct cursor packed = elf_file_section_bytes(&binary->file, ".gnu_debugdata");
	SCOPED_BUF struct buf plain = { 0 };
	lzma_stream xz = { .next_in = packed.at, .avail_in = packed.left };
	if (!packed.left)
		return;
	lzma_ret status = lzma_stream_decoder(&xz, MINI_DEBUG_MAX_BYTES, 0);
	while (status == LZMA_OK && plain.len < MINI_DEBUG_MAX_BYTES) {
		xz.next_out = buf_room(&plain, xz.avail_out = 256 * KIB);
		status = lzma_code(&xz, LZMA_FINISH);
		plain.len = (size_t)xz.total_out;
	}
	lzma_end(&xz);
	if (status == LZMA_STREAM_END)
		err_destroy(elf_file_adopt(&binary->mini_debug, &plain));
	if (!binary->mini_debug.elf)
		binary->flaw = "its MiniDebugInfo is damaged";
}

static Dwarf *dwarf_open(struct binary *binary, struct elf_file *file)
{
	if (!elf_file_expand(file, binary->expansions_dir))
		binary->flaw = "part of its debug information cannot be decompressed";
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	elf_file_release_fd(file);
	return dwarf;
}

// Left to itself, libdw would look for a missing dwz or .dwo file wherever the binary says.
static const char *dwarf_load(struct binary *binary, struct elf_file *holder)
{
	binary->dwarf = dwarf_open(binary, holder);
	if (!binary->dwarf)
		return "its debug information is damaged";
	if (elf_file_section(holder, ".gnu_debugaltlink", NULL)) {
		SCOPED_FREE char *id = companion_shared_id(holder, NULL);
		SCOPED_FREE char *dir = path_dir(binary->path);
		SCOPED_FREE char *path = companion_shared_path(dir, id ? id : "");
		err_destroy(elf_file_open(&binary->shared_debug, path));
		binary->shared_dwarf =
			binary->shared_debug.elf ? dwarf_open(binary, &binary->shared_debug) : NULL;
		if (!binary->shared_dwarf ||
		    elf_file_section(&binary->shared_debug, ".gnu_debugaltlink", NULL))
			return "the dwz file that its debug information refers to is missing";
		dwarf_setalt(binary->dwarf, binary->shared_dwarf);
	}
	SCOPED_FREE char *package = companion_package_path(binary->path);
	if (dwarf_package_open(&binary->index.split.package, package))
		binary->index.split.dir = path_dir(binary->path);
	return split_units_redirect(binary->dwarf) ? NULL
						   : "its split debug information is damaged";
}

static void dwarf_read(struct binary *binary, struct elf_file *holder)
{
	const char *flaw = dwarf_load(binary, holder);
	if (flaw) {
		binary->flaw = flaw;
		dwarf_end(MEM_TAKE(binary->dwarf));
	}
}

static void debug_open(struct binary *binary)
{
	struct elf_file *file = &binary->file;
	SCOPED_FREE char *debug_path = companion_debug_path(binary->path);
	err_destroy(elf_file_open(&binary->debug, debug_path)); // most have none
	if (!binary->debug.elf)
		mini_debug_open(binary);
	if (elf_file_has_dwarf(&binary->debug))
		binary->dwarf_waits = true;
	else if (elf_file_has_dwarf(file))
		dwarf_read(binary, file);
	else if (elf_file_section(file, ".debug_frame", NULL) &&
		 !elf_file_section(file, ".debug_info", NULL))
		binary->dwarf = dwarf_open(binary, file);
}

Dwarf *binary_dwarf(struct binary *binary)
{
	pthread_mutex_lock(&binary->dwarf_lock);
	if (binary->dwarf_waits) {
		dwarf_read(binary, &binary->debug);
		if (binary->dwarf)
			dwarf_index_prepare(&binary->index, binary->dwarf);
	}
	binary->dwarf_waits = false;
	pthread_mutex_unlock(&binary->dwarf_lock);
	return binary->dwarf;
}

struct err *binary_open(struct binary *binary, const char *path, const char *expansions_dir)
{
	*binary = (struct binary){ .expansions_dir = expansions_dir };
	TRY(elf_file_open(&binary->file, path));
	if (!binary->file.loads.len) {
		binary_close(binary);
		return err_new(ERR_FAILED, "it has no loadable segment");
	}
	binary->path = str_dup(path);
	if (binary->file.truncated)
		binary->flaw =
			"the file is cut short, or was deleted and had to be read from memory";
	debug_open(binary);
	symbols_add(&binary->symbols, &binary->file);
	symbols_add(&binary->symbols, &binary->debug);
	symbols_add(&binary->symbols, &binary->mini_debug);
	symbols_sort(&binary->symbols);
	plt_add_stubs(&binary->stubs, &binary->file, &binary->symbols);
	symbols_sort(&binary->stubs);
	binary->eh_frame = frame_ranges_read(&binary->spans, &binary->file);
	function_starts_guess(&binary->spans, &binary->file, &binary->symbols);
	go_table_find(&binary->go, &binary->file);
	return NULL;
}

void binary_close(struct binary *binary)
{
	dwarf_index_deinit(&binary->index);
	dwarf_end(binary->dwarf);
	dwarf_end(binary->shared_dwarf);
	symbols_deinit(&binary->symbols);
	symbols_deinit(&binary->stubs);
	VEC_FREE(&binary->spans);
	elf_file_close(&binary->file);
	elf_file_close(&binary->debug);
	elf_file_close(&binary->shared_debug);
	elf_file_close(&binary->mini_debug);
	free(binary->path);
	*binary = (struct binary){ 0 };
}

bool binary_is_stub(const struct binary *binary, uint64_t address)
{
	return symbols_find(&binary->stubs, address) != NULL;
}

struct symbol binary_function(const struct binary *binary, uint64_t address)
{
	struct go_function go;
	if (go_table_function(&binary->go, address, &go))
		return (struct symbol){ .start = go.start, .end = go.end, .name = go.name };
	const struct symbol *symbol = symbols_find(&binary->stubs, address);
	symbol = symbol ? symbol : symbols_find(&binary->symbols, address);
	if (symbol)
		return *symbol;
	// A label has no size, so it names only code that nothing else can begin: never the static
	// function that follows an export in a stripped library.
	const struct code_span *span = code_spans_find(&binary->spans, address);
	const struct symbol *label = symbols_find_label(&binary->symbols, address);
	if (label && (span ? label->start >= span->start : binary->symbols.has_locals))
		return (struct symbol){ label->start, span ? span->end : label->end, label->name, 0,
					label->is_thumb };
	if (span)
		return (struct symbol){ span->start, span->end, NULL, 0 };
	return (struct symbol){ address, address + 1, NULL, 0 };
}

struct die_scope *binary_scope(struct binary *binary, uint64_t address, struct die_scope **unit)
{
	*unit = NULL;
	return binary_dwarf(binary)
		       ? dwarf_index_scope(&binary->index, binary->dwarf, address, unit)
		       : NULL;
}

// Code from GNAT calls its run-time library, or has that inside.
static bool mentions_gnat(const struct elf_file *file)
{
	static const char *const tables[] = { ".dynstr", ".strtab" };
	ARRAY_EACH(table, tables) {
		struct cursor names = elf_file_section_bytes(file, *table);
		if (names.left && memmem(names.at, names.left, "__gnat_", strlen("__gnat_")))
			return true;
	}
	return false;
}

enum language binary_language(struct binary *binary, const struct symbol *function)
{
	struct go_function go;
	if (go_table_function(&binary->go, function->start, &go))
		return LANGUAGE_GO;
	if (!function->name || (!strstr(function->name + (*function->name != 0), "__") &&
				!str_starts(function->name, "_ada_")))
		return LANGUAGE_OTHER;
	if (!binary->knows_gnat)
		binary->has_gnat = mentions_gnat(&binary->file) || mentions_gnat(&binary->debug);
	binary->knows_gnat = true;
	return binary->has_gnat ? LANGUAGE_ADA : LANGUAGE_OTHER;
}

void binary_frames(struct binary *binary, const struct symbol *function, uint64_t address,
		   struct source_frames *frames)
{
	struct go_function go;
	frames->len = 0;
	if (binary_dwarf(binary) && !binary_is_stub(binary, address))
		dwarf_index_frames(&binary->index, binary->dwarf, address, frames);
	if (binary->index.split.has_failed)
		binary->flaw = "its .dwp file is damaged, or the result cannot be written to";
	if (!frames->len)
		VEC_PUSH(frames, { 0 });
	struct source_frame *first = frames->at;
	if (frames->len == 1 && !first->file && go_table_function(&binary->go, address, &go)) {
		go_table_line(&binary->go, &go, go.start, &first->function_file,
			      &first->function_line);
		go_table_line(&binary->go, &go, address, &first->file, &first->line);
	}
	if (!first->name)
		first->language = binary_language(binary, function);
	if (function->name && !(first->name && first->name_is_best))
		first->name = function->name;
}
