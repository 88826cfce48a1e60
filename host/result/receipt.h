// What the host knows about a stream that the stream cannot: which stored binary each of its files
// is, what the transfer cost, and what went wrong with it.
#pragma once

#include "host/result/ending.h"
#include "host/result/result.h"
#include "sonde/digest.h"

// All zeros is empty.
struct receipt {
	uint64_t wire_bytes, fetched_bytes, uploaded_agent_bytes;
	uint64_t stream_bytes, samples; // stored when this was written
	uint64_t reconnections;
	uint64_t output_bytes; // of the program's output, in frames, that a controller has written
	uint64_t dropped_output_bytes; // of the program's, while no controller was there
	struct ending ending;	       // if the host knows more of that than the stream says
	char *failure;		       // why the transfer ended early, or NULL
	struct str_vec notes;
	json_t *files;
};

void receipt_deinit(struct receipt *receipt);

// A result whose controller was killed early may have none; it then stays empty.
MUST_USE struct err *receipt_load(struct receipt *receipt, const struct result *result);
MUST_USE struct err *receipt_save(const struct receipt *receipt, const struct result *result);

// What receipt_save() would write. The caller frees it.
char *receipt_text(const struct receipt *receipt);

void receipt_set_file(struct receipt *receipt, uint32_t id, const struct digest *digest);
void receipt_set_problem(struct receipt *receipt, uint32_t id, const char *problem);
bool receipt_file(const struct receipt *receipt, uint32_t id, struct digest *digest);

// Why the target could not give a file; "" if it was never asked, or could.
const char *receipt_problem(const struct receipt *receipt, uint32_t id);
