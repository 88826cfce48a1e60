// Where an imported recording says that its kernel and modules lay.
#pragma once

#include "host/replay/stream.h"

struct loaded_module {
	uint64_t start, end;
	const char *name; // like "[ext4]"
};

// All zeros is empty.
struct kernel_layout {
	char *text; // the names point into it
	VEC(struct loaded_module) modules;
};

void kernel_layout_read(struct kernel_layout *layout, const struct stream *stream);
void kernel_layout_deinit(struct kernel_layout *layout);

// NULL outside every module.
const struct loaded_module *kernel_layout_find(const struct kernel_layout *layout,
					       uint64_t address);

// The name of one symbol of the kernel, with its address; NULL if there is none. The caller frees
// it.
char *kernel_layout_anchor(const struct stream *stream, uint64_t *address);
