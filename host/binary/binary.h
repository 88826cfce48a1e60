// A binary stored in a result, with whatever debug files are stored beside it. Addresses are
// link-time ones. One thread uses a binary at a time.
#pragma once

#include <pthread.h>

#include "host/binary/dwarf_index.h"
#include "host/binary/frame_ranges.h"
#include "host/binary/go_table.h"
#include "host/binary/symbols.h"

struct binary {
	char *path;
	const char *expansions_dir;
	struct elf_file file, debug, shared_debug, mini_debug;
	struct symbols symbols, stubs;
	struct code_spans spans;
	struct cursor eh_frame;
	struct go_table go;
	bool knows_gnat, has_gnat;

	pthread_mutex_t dwarf_lock;
	bool dwarf_waits;	     // in the debug file, which has not been read yet
	Dwarf *dwarf, *shared_dwarf; // may be NULL
	struct dwarf_index index;
	const char *flaw; // why it has fewer names or lines than it should, or NULL
};

// On failure, the message completes "the file cannot be used: ...". `expansions_dir` is borrowed,
// and may be NULL; see expansions.h.
MUST_USE struct err *binary_open(struct binary *binary, const char *path,
				 const char *expansions_dir);
void binary_close(struct binary *binary);

// Its debug information, or NULL. That of a separate file is expanded and indexed on the first
// call, which another thread may make while this binary is in use.
Dwarf *binary_dwarf(struct binary *binary);

// The function around an address. Its name is NULL if it has none; its range is the one address
// if not even that is known.
struct symbol binary_function(const struct binary *binary, uint64_t address);

// See dwarf_index_scope().
struct die_scope *binary_scope(struct binary *binary, uint64_t address, struct die_scope **unit);

// As far as it can be told without debug information.
enum language binary_language(struct binary *binary, const struct symbol *function);

// Replaces `frames` with at least one. The first has the name that `function` should be shown by.
void binary_frames(struct binary *binary, const struct symbol *function, uint64_t address,
		   struct source_frames *frames);

// Whether the address is in a PLT, where nothing is on the stack yet.
bool binary_is_stub(const struct binary *binary, uint64_t address);
