// What has become of a launched program, and who had a hand in it.
#pragma once

#include "host/base/json.h"
#include "proto/record.pb-c.h"
#include "sonde/vec.h"

// All zeros is unknown. See End in proto/record.proto.
struct ending {
	bool is_known, pending;
	bool has_status;
	uint32_t exit_code, exit_signal;
	bool knows_requests; // else the next five say nothing
	uint32_t asked_signal;
	Pb__StopReason asked_for;
	bool asked_by_others, kill_due, killed;
	uint32_t running;
	struct u32_vec running_pids; // the first of those
};

void ending_deinit(struct ending *ending);

// These replace what it held.
void ending_from_record(struct ending *ending, const Pb__End *end);
void ending_from_json(struct ending *ending, const json_t *stored);
void ending_from_status(struct ending *ending, int wait_status);

// NULL if it is unknown.
json_t *ending_to_json(const struct ending *ending);

// As a shell would give it; 0 if there is no status.
static inline int ending_exit_code(const struct ending *ending)
{
	return (int)((ending->exit_signal ? 128 + ending->exit_signal : ending->exit_code) & 0xff);
}

// The caller frees these. The first is "the program exited with status 0" and the like, the second
// adds who asked it to end, and the third is "pid 7" or "pids 7, 8 and 20 more".
char *ending_outcome_text(const struct ending *ending);
char *ending_text(const struct ending *ending);
char *ending_pids_text(const struct ending *ending);

// "SIGTERM", or "signal 40".
char *signal_name(uint32_t number);

// For any reason but that the subject has exited.
const char *stop_reason_text(Pb__StopReason reason);
