// Appends the agent's records to a result's stream, and keeps what they say about the run so far.
// The stream's lock, held until intake_close(), tells others that it still grows.
#pragma once

#include "host/session/fetch.h"

struct intake {
	const struct result *result;
	struct fetcher *fetcher;
	const char *target; // for messages
	int fd;
	uint64_t bytes, sequence;
	uint64_t samples, lost, begun_ns, elapsed_ns;
	bool begun, paused, ended, write_failed;
	int exit_code; // as a shell would give it; 0 if unknown
};

// Set the first three fields, and `fd` to -1, before either of these.
MUST_USE struct err *intake_create(struct intake *intake);

// Takes over the stream of a controller that is gone: drops a last frame that is not whole, and
// asks the fetcher again for every file.
MUST_USE struct err *intake_reopen(struct intake *intake);

MUST_USE struct err *intake_store(struct intake *intake, const Pb__Record *record,
				  struct cursor frame);

// Gives back the disk space that was set aside for saying that the disk is full.
void intake_spend_reserve(struct intake *intake);
void intake_close(struct intake *intake);

// Whether some process is collecting into the result.
bool intake_is_busy(const struct result *result);
