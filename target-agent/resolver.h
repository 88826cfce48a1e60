// Threads that find the files behind mappings, in the order of the records, so that no worker ever
// waits long for a file system. Any thread may call these.
#pragma once

#include "target-agent/file_identify.h"

struct resolver;
struct resolution;

struct resolver *resolver_create(struct files *files);

// A thread that is stuck in a file system is left behind.
void resolver_destroy(struct resolver *resolver);

// Asks what a mapping holds, for that many takers; NULL if there are none. `clues` may be NULL.
// Records of other kinds are passed on to the holds of files.
struct resolution *resolver_ask(struct resolver *resolver, const struct perf_task_record *record,
				const struct file_clues *clues, size_t takers);

// Sets a thread to work on what was asked. Call it without any lock, and also now and then.
void resolver_tend(struct resolver *resolver);

const struct mapping *resolution_mapping(const struct resolution *resolution);

// The answer; an anonymous range has no id. If that does not come in time, it is a stand-in for the
// file or for generated code of `space`, and `is_stand_in` is set.
struct code_range resolver_await(struct resolver *resolver, struct resolution *resolution,
				 uint32_t space, bool *is_stand_in);

// The workers are gone. It waits a little for the files behind stand-ins that samples touch.
void resolver_drain(struct resolver *resolver);

// The id of the file that it refers to so far, or 0.
uint32_t resolver_peek(struct resolver *resolver, const struct resolution *resolution);

// Each taker calls this once. `resolution` may be NULL.
void resolver_drop(struct resolver *resolver, struct resolution *resolution);
