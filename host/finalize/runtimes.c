#include "host/finalize/runtimes.h"

#include <fnmatch.h>

static const char *const spinning[] = {
	"pthread_spin_lock",
	"pthread_spin_trylock",
	"gomp_*barrier_wait*",
	"do_spin",
	"do_wait",
	"gomp_*_lock_slow",
	"__kmp_wait*",
	"__kmp_*barrier*",
	"kmp_flag*::wait*",
	"__kmp_yield",
	"opal_progress",
	"ompi_request_default_wait*",
	"MPID*_[Pp]rogress*",
	"MPIR_Wait*",
	"ucp_worker_progress",
};

static const char *const runtime_functions[] = { "pthread_*", "__pthread_*", "___pthread_*",
						 "__lll_*",   "GOMP_*",	     "gomp_*",
						 "__kmp*" };

static const char *const runtime_modules[] = {
	"libpthread[.-]*", "libgomp[.-]*", "libomp[.-]*",  "libiomp5*",
	"libmpi[._]*",	   "libmpich*",	   "libopen-pal*", "mca_*.so",
};

static bool any_matches(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (patterns[i][0] == name[0] && fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

enum function_kind runtime_function_kind(const char *function, const char *module)
{
	bool in_runtime = any_matches(runtime_modules, ARRAY_LEN(runtime_modules), module);
	// Distributions strip libgomp. Its loops of waiting are then all that takes time without a
	// name.
	if (str_starts(module, "libgomp") && str_starts(function, "func@"))
		return FUNCTION_SPIN;
	// libgomp's "do_" names are common in programs too.
	if (any_matches(spinning, ARRAY_LEN(spinning), function) &&
	    (in_runtime || !str_starts(function, "do_")))
		return FUNCTION_SPIN;
	if (in_runtime || any_matches(runtime_functions, ARRAY_LEN(runtime_functions), function))
		return FUNCTION_OVERHEAD;
	return FUNCTION_PLAIN;
}
