// Finds out what an executable mapping holds. This opens and reads files, which may take any time.
#pragma once

#include "target-agent/files.h"

// True if the mapping is of no file, which takes no looking.
bool mapping_is_anonymous(const struct mapping *mapping);

// Without its id.
static inline struct code_range mapping_anonymous_range(const struct mapping *mapping)
{
	return (struct code_range){ mapping->start, mapping->end, mapping->start,
				    REGION(ANONYMOUS) };
}

// Programs copy their text to anonymous huge pages, or to a deleted file of them, at the same
// address. It is still its file's if the bytes are. All zeros is no clue.
struct file_clues {
	uint64_t seen_ns;	      // the date at which the mapping was there already
	struct code_range former;     // of a file, which the mapping has replaced
	bool was_program;	      // that file is the process's own program
	struct mapping neighbours[2]; // what may be left of such a file; those with a path, first
};

// A range of a file, or an anonymous one without its id. The file is sought through the thread.
// Text that was moved may fill only a part of the mapping.
struct code_range file_identify(struct files *files, uint32_t pid, uint32_t tid,
				const struct mapping *mapping, const struct file_clues *clues);
