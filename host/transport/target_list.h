// Several targets in one value: "a,b", "node[01-16]", "@FILE". docs/fleets.md has the forms.
#pragma once

#include "host/transport/target.h"
#include "sonde/map.h"

#define TARGETS_MAX 4096
#define TARGET_SEPARATORS ", \t\r\n"

// All zeros is empty.
struct target_list {
	struct str_vec texts; // each is one that target_parse() takes, and no two name one target
	struct str_vec cards; // those of mic-host-launch, which itself stands for "local"
	struct str_vec notes;
	struct map seen;
	size_t mentions; // with the repeated ones
};

void target_list_deinit(struct target_list *list);

// Whether a value is written as a list. It reads no file.
bool target_is_list(const char *value);

// Whether the text is an `exec:` or `shell:` target, which is never split.
bool target_is_command(const char *text);

// Any value of -target-system.
MUST_USE struct err *target_list_add(struct target_list *list, const char *value);

// The same, without files.
MUST_USE struct err *target_list_expand(struct target_list *list, const char *value);

// How far it is to the first of the separators that is not in brackets.
size_t target_word_bytes(const char *text, const char *separators);
