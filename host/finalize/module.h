// Code from one source: a file, the kernel or one of its modules, or one process's JIT.
#pragma once

#include "host/binary/jit_map.h"
#include "host/unwind/rule_finder.h"
#include "proto/dictionary.h"

struct module {
	uint32_t id; // in the profile; all processes' JIT code shares one
	uint32_t serial;
	region_kind kind;
	char *name, *path;
	char *problem; // why it has no names at all, or NULL
	uint64_t modified_ns;
	struct binary binary; // open if `binary.path` is set
	struct rule_finder rules;
	struct jit_map jit;
	uint64_t own_ns, unnamed_ns; // of the samples that landed in it
};
