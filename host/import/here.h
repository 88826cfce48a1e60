// Whether what this machine has now is what a recording saw, where no build id can tell.
#pragma once

#include "host/import/mapped.h"
#include "host/import/recording.h"

// Whether the file at the recorded path is the very one that was mapped, and unchanged since.
bool here_has_file(const struct recording *recording, const struct recorded_file *file);

// Whether the recording was made here, and since the last boot.
bool here_is_recorder(const struct recording *recording, const struct mapped *mapped);

// Whether a file that a running program keeps writing to was begun before the recording ended.
bool here_had_begun(const struct recording *recording, const char *path);

// Appends this process's vDSO.
void here_vdso(struct buf *image);
