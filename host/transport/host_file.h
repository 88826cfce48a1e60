// Host files, as people and schedulers write them.
#pragma once

#include "host/transport/target_list.h"
#include "sonde/cursor.h"

// The file may be a pipe.
MUST_USE struct err *host_file_read(struct target_list *list, const char *path);

// `name` is for messages.
MUST_USE struct err *host_file_parse(struct target_list *list, const char *name,
				     struct cursor bytes);
