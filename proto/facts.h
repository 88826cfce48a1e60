// Reading the facts that an agent reports about its target.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/vec.h"

#define CPUS_MAX 8192

// What a "probe.*" fact says, where it is not the text of another error.
#define PROBE_WORKS "works"
#define PROBE_DENIED "denied"
#define PROBE_UNSUPPORTED "unsupported"

// A view of a message's facts.
struct facts {
	Pb__Fact *const *at;
	size_t len;
};

// The caller frees the text; it is empty if the fact is absent.
char *facts_text(struct facts facts, const char *key);
int64_t facts_number(struct facts facts, const char *key, int64_t absent);
bool facts_probe_works(struct facts facts, const char *key);

// Appends the CPUs of a list such as "0-3,8"; false if it is malformed.
bool cpu_list_parse(const char *text, struct u32_vec *cpus);
