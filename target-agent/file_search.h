// Finds a file that the host asks for by name, if a profile can need it. Under sudo the agent is
// root, and anyone with the login user's id and the ticket can ask.
#pragma once

#include "proto/record.pb-c.h"

// Each gives a descriptor; or -1, with errno EACCES for a file that is there and is not served.

// Debug information for `binary`: an ELF file that has its build id, its .dwp file, or one that
// the login user can read.
int file_search_debug(const Pb__File *binary, const char *path);

// What a recording of perf names: an ELF file, a JIT runtime's map, or the kernel's symbols and id.
int file_search_recorded(const char *path);
