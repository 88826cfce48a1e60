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
	uint64_t room_bytes; // how far the stream may grow before the disk is looked at again
	uint64_t samples, lost, begun_ns, elapsed_ns;
	uint32_t program_pid; // if one was launched
	bool begun, paused;
	bool stopped; // sampling is over, for `reason`
	Pb__StopReason reason;
	struct ending ending;
	bool ending_is_stored;
	struct err *failure; // why records are no longer stored; they are still followed
};

// Whether the program, too, is over or let go.
static inline bool intake_has_ended(const struct intake *intake)
{
	return intake->stopped && !intake->ending.pending;
}

// Set the first three fields, and `fd` to -1, before either of these.
MUST_USE struct err *intake_create(struct intake *intake);

// Takes over the stream of a controller that is gone, and asks the fetcher again for every file.
// Past `synced_bytes`, it drops all from the first frame that is not whole.
MUST_USE struct err *intake_reopen(struct intake *intake, uint64_t synced_bytes);

// It fails only for nonsense.
MUST_USE struct err *intake_store(struct intake *intake, const Pb__Record *record,
				  struct cursor frame);

// For an end that is no part of the stream.
void intake_note_end(struct intake *intake, const Pb__End *end);

// Gives back the disk space that was set aside for saying that the disk is full.
void intake_spend_reserve(struct intake *intake);
void intake_close(struct intake *intake);

// Whether some process is collecting into the result.
bool intake_is_busy(const struct result *result);
