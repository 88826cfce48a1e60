// What the agent reads from a program: the ring that its library writes, and its ELF file.
#include "target-agent/inlet.h"

#include <assert.h>

#include "sonde/io.h"
#include "target-agent/loaders.h"
#include "target-agent/scratch.h"
#include "tests/support/fuzz.h"

// Odd first bytes get plausible heads, which a fuzzer would take long to find.
static void records_make(struct buf *out, struct cursor in)
{
	bool has_heads = cursor_u8(&in) & 1;
	while (has_heads && in.left) {
		uint8_t choice = cursor_u8(&in);
		size_t len = cursor_u8(&in);
		struct cursor body = cursor_take(&in, MIN(len, in.left));
		struct inlet_head head = { (uint32_t)(sizeof(head) + body.left), choice % 8,
					   choice / 8 % 4, 1, choice / 32 };
		buf_put(out, &head, sizeof(head));
		buf_put(out, body.at, body.left);
	}
	buf_put(out, in.at, MIN(in.left, INLET_RING_BYTES));
}

static void ring_read(struct cursor in)
{
	static struct inlet_memory memory;
	SCOPED_BUF struct buf records = { 0 };
	SCOPED_BUF struct buf scratch = { 0 };
	SCOPED_BUF struct buf copy = { 0 };
	SCOPED(inlet_deinit) struct inlet inlet = { &memory, .pid = 1 };
	struct inlet_record record;
	memory.head = inlet.tail = INLET_RING_BYTES - cursor_u8(&in);
	records_make(&records, in);
	for (size_t i = 0; i < records.len; i++)
		memory.ring[memory.head++ % INLET_RING_BYTES] = records.at[i];
	inlet_refresh(&inlet);
	while (inlet_take(&inlet, UINT64_MAX, &scratch, &record)) {
		offload_report_parse(record.report, &(struct offload_report){ 0 });
		copy.len = 0;
		buf_put(&copy, record.stack_bytes, record.stack_bytes ? record.stack.bytes : 0);
	}
	assert(inlet.is_damaged || inlet.tail == memory.head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(str_vec_deinit) struct str_vec folders = { 0 };
	SCOPED_FD int fd = scratch_in_memory();
	ring_read(cursor_over(data, size));
	if (io_write_all(fd, "\177ELF\2", 5) && io_write_all(fd, data, size))
		linkage_read(fd, "/origin", &folders);
	return 0;
}
