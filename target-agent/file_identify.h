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

// A range of a file, or an anonymous one without its id. The file is sought through the thread.
struct code_range file_identify(struct files *files, uint32_t pid, uint32_t tid,
				const struct mapping *mapping);

// The part of the anonymous memory `copy` that holds the code of the file that is mapped at
// `neighbour`, at that code's own address. The range is empty if there is none.
struct code_range file_identify_moved(struct files *files, uint32_t pid, uint32_t tid,
				      const struct mapping *neighbour, struct code_range copy);

// Whether the memory at an address holds the bytes that a file has at an offset.
bool memory_matches_file(uint32_t tid, uint64_t address, int fd, uint64_t offset);
