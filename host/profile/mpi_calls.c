#include "host/profile/mpi_calls.h"

#include <ctype.h>
#include <strings.h>

#include "sonde/digest.h"
#include "sonde/map.h"

static bool is_mpi_library(const struct profile *profile, uint32_t function)
{
	static const char *const stems[] = { "libmpi.",	   "libmpi_",	 "libmpich",
					     "libmpifort", "libmpicxx.", "libopen-pal" };
	const Pb__Profile *in = profile->table;
	const char *module = profile_text(profile, in->module_name[in->function_module[function]]);
	ARRAY_EACH(stem, stems)
		if (str_starts(module, *stem))
			return true;
	return false;
}

static size_t length_without(const char *name, size_t len, const char *suffix)
{
	size_t cut = strlen(suffix);
	return len > cut && strncasecmp(name + len - cut, suffix, cut) == 0 ? len - cut : len;
}

// Appends "MPI_Send" for PMPI_Send, MPI_Send_c, mpi_send_, MPI_SEND, pmpi_send_f08ts_ and Open
// MPI's ompi_send_f. Only the forms of C are reserved, so the others count in MPI's libraries
// alone.
static bool entry_name_put(const struct profile *profile, uint32_t function, struct buf *out)
{
	static const char *const suffixes[] = { "_", "_", "_large", "_f08ts", "_f08", "_f", "_c" };
	const char *name = profile_text(profile, profile->table->function_name[function]);
	size_t len = strcspn(name, "@. "); // a note follows a space
	bool is_open_mpi = str_starts(name, "ompi_") && length_without(name, len, "_f") < len;
	const char *stem = name + (is_open_mpi || *name == 'P' || *name == 'p');
	size_t prefix = str_starts(stem, "MPIX_") ? 5 : 4;
	if (prefix == 4 && strncasecmp(stem, "mpi_", 4) != 0)
		return false;
	if (!isalpha((uint8_t)stem[prefix]) || (*stem != 'M' && !is_mpi_library(profile, function)))
		return false;
	const char *rest = stem + prefix;
	len -= (size_t)(rest - name);
	ARRAY_EACH(suffix, suffixes)
		len = length_without(rest, len, *suffix);
	buf_format(out, "%s%c", prefix == 5 ? "MPIX_" : "MPI_", toupper((uint8_t)*rest));
	for (size_t i = 1; i < len; i++)
		VEC_PUSH(out, (uint8_t)tolower((uint8_t)rest[i]));
	return true;
}

static bool stands_for_no_stack(const struct profile *profile, uint32_t function)
{
	return profile->table->function_kind[function] == FUNCTION_UNSAMPLED ||
	       str_eq(profile_text(profile, profile->table->function_name[function]),
		      STACK_NOT_SEEN);
}

static uint32_t *calls_by_function(const struct profile *profile)
{
	uint32_t *calls = mem_zalloc(profile->table->n_function_name, sizeof(*calls));
	SCOPED(map_deinit) struct map named = { 0 };
	SCOPED_BUF struct buf name = { 0 };
	bool has_mpi = false;
	for (uint32_t function = 1; function < profile->table->n_function_name; function++) {
		name.len = 0;
		if (entry_name_put(profile, function, &name)) {
			XXH128_hash_t hash = XXH3_128bits(name.at, name.len);
			struct map_slot *slot = map_claim(&named, hash.high64, hash.low64);
			slot->value = slot->value ? slot->value : function;
			calls[function] = (uint32_t)slot->value;
		} else if (is_mpi_library(profile, function)) {
			calls[function] = MPI_CALL_UNKNOWN;
		}
		has_mpi |= calls[function] != MPI_CALL_NONE;
	}
	for (uint32_t function = 1; has_mpi && function < profile->table->n_function_name;
	     function++)
		if (stands_for_no_stack(profile, function))
			calls[function] = MPI_CALL_UNSAMPLED;
	return calls;
}

static uint32_t call_within(uint32_t outer, uint32_t inner)
{
	return !inner || (outer && outer != MPI_CALL_UNKNOWN) ? outer : inner;
}

uint32_t *mpi_calls_by_stack(const struct profile *profile)
{
	const Pb__Profile *in = profile->table;
	SCOPED_FREE uint32_t *of_function = calls_by_function(profile);
	SCOPED_FREE uint32_t *of_location = mem_zalloc(in->n_location_outer, sizeof(*of_location));
	uint32_t *of_stack = mem_zalloc(in->n_stack_parent, sizeof(*of_stack));
	for (size_t at = 1; at < in->n_location_outer; at++)
		of_location[at] = call_within(of_location[in->location_outer[at]],
					      of_function[in->location_function[at]]);
	for (size_t at = 1; at < in->n_stack_parent; at++)
		of_stack[at] = call_within(of_stack[in->stack_parent[at]],
					   of_location[in->stack_location[at]]);
	return of_stack;
}

void mpi_call_label(const struct profile *profile, uint32_t call, struct buf *out)
{
	if (call == MPI_CALL_UNKNOWN)
		buf_put_text(out, "[MPI, in no known call]");
	else if (call == MPI_CALL_UNSAMPLED)
		buf_put_text(out, "[not sampled]");
	else if (call == MPI_CALL_NONE || !entry_name_put(profile, call, out))
		buf_put_text(out, MPI_CALL_NONE_LABEL);
}

bool profile_has_mpi(const struct profile *profile)
{
	SCOPED_FREE uint32_t *calls = calls_by_function(profile);
	for (size_t function = 1; function < profile->table->n_function_name; function++)
		if (calls[function])
			return true;
	return false;
}
