// A filter's value and a name from a target, apart at the first newline: as a list of hosts and a
// host, as a list of ranks, and as a function that may enter MPI.
#include "host/profile/builder.h"
#include "host/profile/imbalance.h"
#include "host/profile/matching.h"
#include "host/profile/mpi_calls.h"
#include "tests/support/fuzz.h"

static void profile_make(struct profile *profile, const char *name)
{
	SCOPED(builder_deinit) struct builder builder;
	SCOPED_BUF struct buf packed = { 0 };
	SCOPED_JSON json_t *summary = json_object();
	builder_init(&builder);
	uint32_t module = builder_module(&builder, "libmpi.so", "", "");
	uint32_t function =
		builder_function(&builder, &(struct function_info){ name, name, .module = module });
	uint32_t stack =
		builder_stack(&builder, 0, builder_location(&builder, function, "", 0, 0, 0));
	for (uint32_t rank = 0; rank < 3; rank++) {
		builder_sample(&builder, stack, builder_thread(&builder, 1, 1, "", ""), 0, 0, rank);
		builder_stream(&builder, &(struct stream_info){ name, rank, rank });
	}
	builder_drain(&builder, summary, &packed);
	if (!profile_adopt(profile, &packed))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *value = str_from((const char *)data, size);
	char *name = value + strcspn(value, "\n");
	if (*name)
		*name++ = 0;
	SCOPED(profile_deinit) struct profile profile;
	SCOPED(query_deinit) struct query query = { 0 };
	SCOPED(imbalance_deinit) struct imbalance imbalance;
	SCOPED_BUF struct buf call = { 0 };
	SCOPED_FREE char *ranks = str_format("rank=%s", value);
	profile_make(&profile, name);
	stream_matches(&profile, GROUP_HOST, 0, value);
	if (*name && !stream_matches(&profile, GROUP_HOST, 0, name))
		abort();
	err_destroy(query_add_filter(&query, ranks));
	imbalance_init(&imbalance, &profile, &query, SPREAD_BY_MPI_CALL);
	if (imbalance.rows.len)
		mpi_call_label(&profile, imbalance.rows.at[0].subject.call, &call);
	return 0;
}
