// The files that a recording's processes mapped, and where its kernel and modules lay.
#pragma once

#include "host/import/records.h"
#include "proto/dictionary.h"

#define FILE_KIND(kind) PB__FILE_KIND__FILE_##kind

struct recorded_file {
	Pb__FileKind kind;
	uint32_t pid; // for a JIT file, whose code it describes
	char *path;
	char *build_id;			    // in hex; may be NULL
	uint64_t device, inode, generation; // 0 where unknown
	bool is_narrow;			    // a vDSO below 4 GiB
	bool is_touched;		    // by a sample
	uint64_t size, modified_ns;	    // once it is found
};

struct kernel_part {
	uint64_t start, end;
	char *name; // as /proc/modules has it
};

// All zeros is empty.
struct mapped {
	VEC(struct recorded_file) files; // a file's id is its index plus one
	struct map by_identity;
	size_t path_bytes;
	bool is_full;

	char *anchor; // a symbol of the kernel, such as "_text"; may be NULL
	uint64_t anchor_address;
	VEC(struct kernel_part) modules;
	struct buf generated; // BPF programs and the like, as lines of kallsyms
};

void mapped_deinit(struct mapped *mapped);

struct code_range mapped_add(struct mapped *mapped, const struct recorded_mapping *mapping);
void mapped_add_kernel(struct mapped *mapped, const struct recorded_mapping *mapping);

// Takes a PERF_RECORD_KSYMBOL.
void mapped_add_kernel_symbol(struct mapped *mapped, struct fields body);

// Notes that samples need the region's file.
void mapped_touch(struct mapped *mapped, region_kind kind, uint32_t id);
