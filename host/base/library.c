#include "host/base/library.h"

void *library_function(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NODELETE);
	void *function = handle ? dlsym(handle, name) : NULL;
	if (!function)
		library_missing(dlerror());
	dlclose(handle);
	return function;
}
