// Code from one source: a file, the kernel or one of its modules, or one process's JIT.
#pragma once

#include <pthread.h>

#include "host/binary/jit_map.h"
#include "host/unwind/rule_finder.h"
#include "proto/dictionary.h"

struct module {
	uint32_t serial;
	region_kind kind;
	uint32_t region_id; // of the first region that it was found for
	char *name, *path;
	char *stored; // its name among the result's binaries, or empty
	// Some are only another module with its offsets moved; this is then all that they have.
	struct module *real;
	uint64_t shift;

	// While segments are unwound, the lock guards all that follows.
	pthread_mutex_t lock;
	bool is_loaded;
	char *problem; // why it has no names at all, or NULL
	uint64_t modified_ns;
	struct binary binary; // open if `binary.path` is set
	struct rule_finder rules;
	struct jit_map jit;	   // borrowed
	struct map sites;	   // of places
	struct map distinct_rules; // owned

	uint32_t id; // in the profile, once it has one; all processes' JIT code shares one
	uint64_t own_ns, unnamed_ns; // of the samples that landed in it
};
