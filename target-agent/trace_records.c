#include "target-agent/trace_records.h"

#include "proto/sieve.h"
#include "target-agent/perf_clock.h"
#include "target-agent/procfs.h"

// A library may take the very place of another, which nothing else shows.
#define CODE_REREAD_NS (100 * NS_PER_MS)
#define RECORD_MAX_BYTES 65528
#define CHAIN_FRAMES 127

// By perf_event_open's number, where it leads to the caller's, and then the return address.
#if defined(__x86_64__) || defined(__i386__)
#define FRAME_REGISTER 6
#elif defined(__aarch64__)
#define FRAME_REGISTER 29
#else
#define FRAME_REGISTER 64
#endif

static void put_u64(struct buf *record, uint64_t value)
{
	buf_put(record, &value, sizeof(value));
}

static void put_pair(struct buf *record, uint32_t first, uint32_t second)
{
	buf_put(record, (uint32_t[]){ first, second }, 8);
}

static void put_string(struct buf *record, const char *text)
{
	size_t len = strnlen(text, PATH_MAX_BYTES);
	buf_put(record, text, len);
	buf_put(record, &(uint64_t){ 0 }, 8 - len % 8);
}

static struct buf *record_begin(struct trace_writer *writer, uint32_t type, uint16_t misc)
{
	writer->record.len = 0;
	buf_put(&writer->record, &(struct perf_event_header){ type, misc, 0 }, 8);
	return &writer->record;
}

static void record_put(struct ring *ring, struct buf *record, uint64_t *lost, size_t wake_bytes)
{
	struct {
		struct perf_event_header header;
		uint64_t id, count, task, time_ns;
	} loss = { { PERF_RECORD_LOST, 0, sizeof(loss) }, .count = *lost };
	((struct perf_event_header *)record->at)->size = (uint16_t)record->len;
	if (*lost && ring_put(ring, &loss, sizeof(loss), wake_bytes))
		*lost = 0;
	*lost += !ring_put(ring, record->at, record->len, wake_bytes);
}

static void sideband_put(struct trace_writer *writer, struct task_id task)
{
	if (!writer->events->sidebands.len)
		return;
	put_pair(&writer->record, task.pid, task.tid);
	put_u64(&writer->record, perf_clock_now_ns());
	record_put(writer->events->sidebands.at, &writer->record, &writer->lost_sideband, 1);
}

void trace_write_task(struct trace_writer *writer, uint32_t type, struct task_id task,
		      struct task_id parent)
{
	struct buf *record = record_begin(writer, type, 0);
	put_pair(record, task.pid, parent.pid);
	put_pair(record, task.tid, parent.tid);
	put_u64(record, perf_clock_now_ns());
	sideband_put(writer, task);
}

void trace_write_name(struct trace_writer *writer, struct task_id task, const char *name,
		      bool by_exec)
{
	struct buf *record =
		record_begin(writer, PERF_RECORD_COMM, by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	put_pair(record, task.pid, task.tid);
	put_string(record, name);
	sideband_put(writer, task);
}

static void mapping_write(struct trace_writer *writer, struct task_id task,
			  const struct mapping *mapping)
{
	struct buf *record = record_begin(writer, PERF_RECORD_MMAP2, 0);
	put_pair(record, task.pid, task.tid);
	put_u64(record, mapping->start);
	put_u64(record, mapping->end - mapping->start);
	put_u64(record, mapping->offset);
	put_pair(record, (uint32_t)(mapping->device >> 32), (uint32_t)mapping->device);
	put_u64(record, mapping->inode);
	put_u64(record, 0); // generation
	put_u64(record, 0); // protection and flags
	put_string(record, mapping->path);
	sideband_put(writer, task);
}

static const struct mapping *mapping_at(const struct traced_code *code, uint64_t address)
{
	size_t place = VEC_COUNT_UP_TO(&code->mappings, start, address);
	return place && address < code->mappings.at[place - 1].end ? &code->mappings.at[place - 1]
								   : NULL;
}

// The heap changes the total all the time, so the size of the code decides.
static bool code_may_differ(struct traced_code *code, uint32_t tid, uint64_t total_bytes)
{
	uint64_t before = code->code_kib;
	if (total_bytes != code->total_bytes)
		code->code_kib = procfs_status_number(tid, "VmLib:");
	code->total_bytes = total_bytes;
	return code->code_kib != before || clock_now_ns() - code->read_ns >= CODE_REREAD_NS;
}

void trace_write_code(struct trace_writer *writer, struct task_id task, struct traced_code *code,
		      uint64_t pc, uint64_t total_bytes)
{
	if (!code_may_differ(code, task.tid, total_bytes) && mapping_at(code, pc))
		return;
	struct traced_code known = *code;
	struct mapping mapping;
	memset(&code->mappings, 0, sizeof(code->mappings));
	code->read_ns = clock_now_ns();
	writer->text.len = 0;
	procfs_read(task.tid, "maps", &writer->text);
	for (char *text = buf_text(&writer->text); procfs_next_mapping(&text, &mapping);) {
		if (!mapping.executable)
			continue;
		const struct mapping *old = mapping_at(&known, mapping.start);
		if (!old || old->start != mapping.start || old->end != mapping.end ||
		    old->offset != mapping.offset || old->inode != mapping.inode)
			mapping_write(writer, task, &mapping);
		mapping.path = NULL;
		VEC_PUSH(&code->mappings, mapping);
	}
	VEC_FREE(&known.mappings);
}

// The kernel's walk of frame pointers, which leads to other stacks too. The writer's text holds
// the copy of this one.
static void put_chain(struct trace_writer *writer, uint32_t tid, uint64_t sp,
		      const struct trace_registers *registers)
{
	uint64_t chain[3 + CHAIN_FRAMES] = { 2, (uint64_t)PERF_CONTEXT_USER, trace_pc(registers) };
	size_t size = registers->word_bytes;
	uint64_t frame = trace_register(registers, FRAME_REGISTER);
	for (uint8_t words[16]; frame && frame % size == 0 && chain[0] + 1 < ARRAY_LEN(chain);) {
		if (frame >= sp && frame - sp < writer->text.len - MIN(writer->text.len, 2 * size))
			memcpy(words, writer->text.at + (frame - sp), 2 * size);
		else if (procfs_memory(tid, frame, words, 2 * size) != 2 * size)
			break;
		chain[++chain[0]] = word_load(words + size, (unsigned)size);
		uint64_t outer = word_load(words, (unsigned)size);
		frame = outer == frame ? 0 : outer;
	}
	buf_put(&writer->record, chain, (1 + (size_t)chain[0]) * sizeof(*chain));
}

void trace_sample_read(struct trace_writer *writer, struct task_id task,
		       const struct trace_registers *registers)
{
	const Pb__Plan *plan = writer->events->plan;
	uint64_t sp = trace_register(registers, plan->sp_register);
	struct buf *stack = &writer->text;
	stack->len = 0;
	stack->len = procfs_memory(task.tid, sp, buf_room(stack, plan->stack_bytes + 8),
				   plan->stack_bytes);
	struct buf *record = record_begin(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	put_u64(record, trace_pc(registers));
	put_pair(record, task.pid, task.tid);
	put_u64(record, perf_clock_now_ns());
	put_u64(record, 0); // the event's id
	put_u64(record, plan->period_ns);
	if (plan->call_chain)
		put_chain(writer, task.tid, sp, registers);
	put_u64(record,
		registers->word_bytes == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
	for (uint64_t mask = plan->register_mask; mask; mask &= mask - 1)
		put_u64(record, trace_register(registers, (unsigned)__builtin_ctzll(mask)));
	if (!plan->stack_bytes)
		return;
	size_t copied = MIN(stack->len, RECORD_MAX_BYTES - 16 - record->len);
	size_t padded = (copied + 7) / 8 * 8;
	put_u64(record, padded);
	buf_put(record, stack->at, padded);
	if (padded)
		put_u64(record, copied);
}

void trace_sample_write(struct trace_writer *writer, uint32_t cpu, uint64_t copies)
{
	struct ring_vec *rings = &writer->events->samplers;
	struct ring *ring = &rings->at[MAX(VEC_COUNT_UP_TO(rings, cpu, cpu), 1) - 1];
	while (copies--)
		record_put(ring, &writer->record, &writer->lost_samples, ring->bytes / 5);
}
