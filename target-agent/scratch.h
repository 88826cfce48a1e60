// Files with no name, which vanish with the agent however it ends.
#pragma once

// In the first of `preferred_dir` (may be NULL), $TMPDIR and the usual folders that takes one.
int scratch_on_disk(const char *preferred_dir);

// In memory, where the kernel can.
int scratch_in_memory(void);

// The same, of a size that no process that is given it can then reduce.
int scratch_sealed(unsigned bytes);
