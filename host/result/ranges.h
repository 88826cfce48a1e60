// Sets of ranks and of hosts, written briefly.
#pragma once

#include "sonde/buf.h"

// Appends the numbers of "0,8-15" that are below `limit`, in order and each once. False if the text
// is anything else.
bool ranges_parse(const char *text, uint32_t limit, struct u32_vec *numbers);

// Write "0,8-15" and "gate,node[01-16,20]". They sort their input, and write repeats once. After
// `most` pieces, the rest is " and 12 more". They give how many different ones there are.
size_t ranges_put_numbers(struct buf *out, struct u32_vec *numbers, size_t most);
size_t ranges_put_hosts(struct buf *out, const char *const *hosts, size_t count, size_t most);
