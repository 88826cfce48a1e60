// Turns the chunks of one segment back into samples. It trusts nothing in them.
#pragma once

#include "proto/dictionary.h"

struct decoded_region {
	region_kind kind;
	uint32_t id;
	char *path;
};

struct decoded_code {
	uint64_t offset;
	uint32_t region;
};

// A range of stack as one sample or peek saw it.
struct stack_window {
	const struct map *pages;
	uint64_t key, start, end;
	unsigned word_bytes;
	uint64_t cached_number;
	const sieved_t *cached_page;
};

// False outside the window: what the shadow holds there is from another time.
static inline bool stack_window_read(struct stack_window *window, uint64_t address, sieved_t *word)
{
	if (address < window->start || address >= window->end || address & (window->word_bytes - 1))
		return false;
	if (!window->cached_page || window->cached_number != address / SHADOW_PAGE_BYTES) {
		window->cached_number = address / SHADOW_PAGE_BYTES;
		window->cached_page =
			map_get_pointer(window->pages, window->key, window->cached_number);
	}
	size_t offset = address % SHADOW_PAGE_BYTES;
	*word = window->cached_page
			? window->cached_page[offset >> (window->word_bytes == 8 ? 3 : 2)]
			: 0;
	return true;
}

// A thread, and its latest sample.
struct decoded_thread {
	uint32_t pid, tid, space;
	unsigned word_bytes;
	char *name, *process;

	uint64_t time_us;
	uint32_t cpu;
	bool in_kernel, has_user;
	// For extra_parse(), until the next chunk; empty for a tick of the timer.
	struct cursor extra;
	sieved_t regs[REGS_MAX]; // by perf_event_open's numbers; sp is `stack.start`
	struct stack_window stack;
	struct u32_vec kernel_chain, user_chain; // codes, outermost first

	// The newest was read just after the sample, and the other one before it.
	struct stack_window peeks[2];
	unsigned peek_count; // the newest is peeks[(peek_count - 1) % 2]
};

// Its tables only grow, and every index that a sample holds is within them.
struct decoder {
	char *arch;
	uint64_t period_ns, register_mask;
	VEC(struct decoded_region) regions;
	VEC(struct decoded_code) codes;
	VEC(struct decoded_thread) threads;

	bool failed;
	struct ZSTD_DCtx_s *zstd;
	struct buf plain;
	struct cursor columns[COLUMN_COUNT];
	struct map pages;
	uint32_t codes_seen;
};

void decoder_init(struct decoder *decoder);
void decoder_deinit(struct decoder *decoder);

// Loads the segment's next chunk. After a failure, nothing more of the segment can be read.
bool decoder_load(struct decoder *decoder, const uint8_t *data, size_t len);

// The thread of the chunk's next sample; NULL at the chunk's end, or with `failed` set.
struct decoded_thread *decoder_next(struct decoder *decoder);
