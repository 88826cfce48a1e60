// The modules of one stream, each opened when a sample first needs it.
#pragma once

#include "host/binary/kallsyms.h"
#include "host/profile/builder.h"
#include "host/replay/jit_names.h"
#include "host/replay/kernel_layout.h"
#include "host/replay/module.h"
#include "host/replay/stream.h"
#include "host/result/cache.h"
#include "host/result/receipt.h"
#include "proto/decoder.h"

// Set the first four, and zero the rest.
struct modules {
	const struct result *result;
	const struct receipt *receipt;
	const struct stream *stream;
	struct builder *builder;
	pthread_mutex_t lock;
	VEC(struct module *) all;
	struct map by_region, by_identity, ids, shifted;
	pthread_mutex_t jit_lock;
	bool has_jit_names;
	struct jit_names jit_names;
	struct cache cache;
	const char *expansions_dir; // NULL without a cache
	struct mapped_file kallsyms_text;
	struct kallsyms kallsyms;
	struct kernel_layout kernel_layout;
	uint64_t kernel_slide; // from the vmlinux's addresses to the running kernel's
};

void modules_deinit(struct modules *modules);

// Lets binaries that are opened later keep their expanded debug sections in the cache.
void modules_use_cache(struct modules *modules);

// Several threads may call these two at once. The others are for when those are done.
struct module *modules_find(struct modules *modules, const struct decoded_region *region);
void modules_preload(struct modules *modules, const struct stream_file *file);

// Its row in the profile.
uint32_t modules_id(struct modules *modules, struct module *module);

// One that is known only by its name, such as "[ext4]".
struct module *modules_named(struct modules *modules, region_kind kind, const char *name);

// What a result calls a file that never arrived, and was found later; the caller frees it.
char *modules_found_name(const struct stream_file *file);

// A location that stands for no code, such as "[truncated]". `module` may be empty.
uint32_t modules_marker(struct modules *modules, const char *name, const char *module,
			enum function_kind kind);
