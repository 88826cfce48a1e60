// What the agent reads of a program's files: the head of an ELF image, a zip's header, a jitdump.
#include <assert.h>

#include "proto/jitdump.h"
#include "target-agent/elf_layout.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor bytes = cursor_over(data, size);
	struct elf_layout layout;
	elf_layout_parse(bytes, &layout);
	assert(layout.count <= ELF_SEGMENTS_MAX && layout.build_id.left <= 64);
	assert(zip_member_name(bytes).left <= size);

	// What is trimmed is whole records, and trimming those again changes nothing.
	SCOPED_BUF struct buf once = { 0 };
	SCOPED_BUF struct buf twice = { 0 };
	bool is_damaged = false;
	cursor_take(&bytes, jitdump_records_offset(bytes));
	assert(jitdump_trim(bytes, bytes.left, &once, &is_damaged) <= bytes.left);
	is_damaged = false;
	assert(jitdump_trim(cursor_over(once.at, once.len), once.len, &twice, &is_damaged) ==
	       once.len);
	assert(!is_damaged && twice.len == once.len &&
	       (!once.len || !memcmp(once.at, twice.at, once.len)));
	return 0;
}
