// Turns a symbol's name into the one that its programmer wrote.
#pragma once

#include "host/binary/source_frames.h"

struct plain_name {
	char *brief; // without parameters, and if it is long, without template arguments
	char *full;
	bool is_clone; // the symbol was a part or a variant that the compiler made of the function
	bool is_mangled;
};

void plain_name_init(struct plain_name *name, const char *symbol, enum language language);
// The same for a frame that has a name.
void plain_name_of_frame(struct plain_name *name, const struct source_frame *frame);
void plain_name_deinit(struct plain_name *name);
