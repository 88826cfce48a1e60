// Libraries that are loaded when they are first needed. Relocating libssh, capstone and libpfm4
// would double the time of a small report, which needs none of them.
#pragma once

#include <dlfcn.h>

#include "sonde/base.h"

// The command line defines it: as from the dynamic loader, a broken installation ends the program.
_Noreturn void library_missing(const char *reason);

// Any thread may call it. The library stays loaded.
void *library_function(const char *library, const char *name);

// A function that its library's header declares. Finding it takes about a microsecond.
#define LIBRARY_FUNCTION(library, function) \
	((__typeof__(&(function)))library_function(library, #function))
