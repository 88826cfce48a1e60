#include "host/replay/runtimes.h"

#include <fnmatch.h>

#include "host/profile/builder.h"

static const char *const spinning[] = {
	"pthread_spin_lock",
	"pthread_spin_trylock",
	"sched_yield",
	"__sched_yield",
	"gomp_*barrier_wait*",
	"do_spin",
	"do_wait",
	"gomp_*_lock_slow",
	"__kmp_wait*",
	"__kmp_*barrier*",
	"kmp_flag*::wait*",
	"__kmp_yield",
	"opal_progress",
	"MPID*_[Pp]rogress*",
	"MPIR_Wait*",
	"ucp_worker_progress",
};

// These count only in the libraries below; a program with MPI linked in has just those above.
static const char *const mpi_spinning[] = {
	"*_[Pp]rogress",       "*_[Pp]rogress[_.]*", "*_poll",	   "*_poll_*",	 "*_cq_read*",
	"ompi_request_*wait*", "ompi_sync_wait*",    "MPIR_Wait*", "MPID_Wait*", "MPIC_Wait",
	"opal_timer_*get_*",   "psm2_mq_ipeek*",
};

// MPI, and what carries its messages.
static const char *const mpi_modules[] = {
	"libmpi[._]*",	   "libmpich*",	  "libmpifort*", "libopen-pal*",
	"libopen-rte*",	   "libmca_*",	  "mca_*.so",	 "libpmix[.-]*",
	"libuc[pts][._]*", "libfabric.*", "lib*-fi.so",	 "libpsm*",
};

static const char *const mpi_waits[] = { "*MPI_Barrier", "*MPI_Wait*",	"*MPI_Test*",
					 "*MPI_Probe",	 "*MPI_Iprobe", "*MPI_Mprobe" };

static const char *const runtime_functions[] = { "pthread_*", "__pthread_*", "___pthread_*",
						 "__lll_*",   "GOMP_*",	     "gomp_*",
						 "__kmp*" };

static const char *const runtime_modules[] = {
	"libpthread[.-]*",
	"libgomp[.-]*",
	"libomp[.-]*",
	"libiomp5*",
};

static bool any_matches(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if ((patterns[i][0] == name[0] || patterns[i][0] == '*') &&
		    fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static bool is_mpi_module(const char *module)
{
	return any_matches(mpi_modules, ARRAY_LEN(mpi_modules), module);
}

enum function_kind runtime_function_kind(const char *function, const char *module)
{
	if (is_mpi_module(module))
		return any_matches(mpi_spinning, ARRAY_LEN(mpi_spinning), function)
			       ? FUNCTION_SPIN
			       : FUNCTION_OVERHEAD;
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

enum mpi_role {
	ROLE_NAMELESS = 1, // in an MPI library, or a driver's that one polls
	ROLE_POLLS = 2,	   // all that it calls is part of a wait
};

static uint8_t role_of(const struct builder *builder, size_t function)
{
	const char *name = builder_function_name(builder, function);
	const char *module = builder_function_module(builder, function);
	bool in_mpi = is_mpi_module(module);
	if (str_starts(name, "func@"))
		return in_mpi || str_starts(module, "libmlx") || str_starts(module, "libibverbs")
			       ? ROLE_NAMELESS
			       : 0;
	return in_mpi && (builder->function_kind.at[function] == FUNCTION_SPIN ||
			  any_matches(mpi_waits, ARRAY_LEN(mpi_waits), name))
		       ? ROLE_POLLS
		       : 0;
}

void runtimes_settle(struct builder *builder)
{
	size_t functions = builder->function_name.len;
	SCOPED_FREE uint8_t *roles = mem_zalloc(functions, 1);
	bool any = false;
	for (size_t i = 1; i < functions; i++)
		any |= (roles[i] = role_of(builder, i)) == ROLE_NAMELESS;
	if (!any)
		return;
	// Whatever calls the progress engine is the loop that waits.
	for (uint32_t stack = 1; stack < builder->stack_parent.len; stack++) {
		uint32_t function = builder_leaf_function(builder, stack);
		uint32_t caller = builder_leaf_function(builder, builder->stack_parent.at[stack]);
		if (roles[function] == ROLE_POLLS && roles[caller] == ROLE_NAMELESS &&
		    builder->function_kind.at[function] == FUNCTION_SPIN)
			roles[caller] |= ROLE_POLLS;
	}
	SCOPED_FREE bool *waits = mem_zalloc(builder->stack_parent.len, sizeof(*waits));
	for (uint32_t stack = 1; stack < builder->stack_parent.len; stack++)
		waits[stack] = waits[builder->stack_parent.at[stack]] ||
			       roles[builder_leaf_function(builder, stack)] & ROLE_POLLS;
	SCOPED_FREE int64_t *votes = mem_zalloc(functions, sizeof(*votes));
	for (size_t i = 0; i < builder->sample_stack.len; i++) {
		uint32_t stack = builder->sample_stack.at[i];
		votes[builder_leaf_function(builder, stack)] += waits[stack] ? 1 : -1;
	}
	for (size_t i = 1; i < functions; i++)
		if (roles[i] & ROLE_NAMELESS && votes[i] > 0)
			builder->function_kind.at[i] = FUNCTION_SPIN;
}
