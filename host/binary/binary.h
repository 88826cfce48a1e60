// A binary stored in a result, with whatever debug files are stored beside it. Addresses are
// link-time ones. One thread uses a binary at a time.
#pragma once

#include <elfutils/libdw.h>

#include "host/binary/frame_ranges.h"
#include "host/binary/symbols.h"

struct binary {
	struct elf_file file, debug;
	struct symbols symbols, stubs;
	struct code_spans spans;
	Dwarf *dwarf; // may be NULL
};

// On failure, the message completes "the file cannot be used: ...".
MUST_USE struct err *binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

// The function around an address. Its name is NULL if it has none; its range is the one address
// if not even that is known.
struct symbol binary_function(const struct binary *binary, uint64_t address);

// Whether the address is in a PLT, where nothing is on the stack yet.
bool binary_is_stub(const struct binary *binary, uint64_t address);
