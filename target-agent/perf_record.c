#include "target-agent/perf_record.h"

static struct address_list take_words(struct cursor *in, uint64_t count)
{
	struct cursor words = cursor_take(in, count <= in->left / 8 ? count * 8 : UINT64_MAX);
	return (struct address_list){ (const uint64_t *)words.at, words.left / 8 };
}

// A chain is runs of addresses, each after a marker that says whose they are.
static void chain_split(struct address_list chain, struct raw_sample *raw)
{
	struct address_list *run = NULL;
	for (size_t i = 0; i < chain.len; i++) {
		uint64_t entry = chain.at[i];
		if (entry < (uint64_t)PERF_CONTEXT_MAX) {
			if (run)
				run->len++;
			continue;
		}
		run = entry == (uint64_t)PERF_CONTEXT_KERNEL ? &raw->kernel_chain
		      : entry == (uint64_t)PERF_CONTEXT_USER ? &raw->user_chain
							     : NULL;
		if (run)
			*run = (struct address_list){ chain.at + i + 1, 0 };
	}
}

static void registers_from_chain(const Pb__Plan *plan, const struct perf_sample_head *head,
				 struct perf_sample *sample)
{
	struct raw_sample *raw = &sample->raw;
	if (raw->in_kernel && !raw->user_chain.len)
		return;
	sample->chain_regs[plan->pc_register > plan->sp_register] =
		raw->in_kernel ? raw->user_chain.at[0] : head->ip;
	raw->regs = sample->chain_regs;
}

static void optional_parse(struct cursor *in, uint64_t fields, struct perf_sample *sample)
{
	if (fields & PERF_SAMPLE_ADDR) {
		sample->address = sample->event_id;
		sample->event_id = cursor_u64(in);
	}
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(in);
}

bool perf_sample_parse(struct cursor record, const Pb__Plan *plan, uint64_t fields,
		       struct perf_sample *sample)
{
	const struct perf_sample_head *head = (const void *)cursor_take(&record, sizeof(*head)).at;
	if (!head || head->header.type != PERF_RECORD_SAMPLE)
		return false;
	*sample = (struct perf_sample){ .pid = head->pid,
					.tid = head->tid,
					.event_id = head->event_id,
					.word_bytes = sizeof(long),
					.stack_wanted = plan->stack_bytes };
	struct raw_sample *raw = &sample->raw;
	raw->time_ns = head->time_ns;
	raw->in_kernel =
		(head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	optional_parse(&record, fields, sample);
	if (plan->call_chain)
		chain_split(take_words(&record, cursor_u64(&record)), raw);
	if (raw->in_kernel && !raw->kernel_chain.len)
		raw->kernel_chain = (struct address_list){ &head->ip, 1 };

	if (plan->chain_only) {
		registers_from_chain(plan, head, sample);
		return !record.failed;
	}

	uint64_t abi = plan->register_mask ? cursor_u64(&record) : PERF_SAMPLE_REGS_ABI_NONE;
	if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
		sample->word_bytes = abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
		raw->regs =
			take_words(&record, (uint64_t)__builtin_popcountll(plan->register_mask)).at;
	}
	uint64_t room = plan->stack_bytes ? cursor_u64(&record) : 0;
	if (room) {
		raw->stack = cursor_take(&record, room).at;
		uint64_t copied = cursor_u64(&record);
		raw->stack_bytes = (size_t)MIN(copied, room);
	}
	// Above the access's latency, some CPUs report others.
	sample->latency = fields & PERF_SAMPLE_WEIGHT ? (uint32_t)cursor_u64(&record) : 0;
	sample->source = fields & PERF_SAMPLE_DATA_SRC ? cursor_u64(&record) : 0;
	return !record.failed;
}

uint64_t perf_event_sample_id(struct cursor record)
{
	struct perf_sample_head head;
	cursor_copy(&record, &head, sizeof(head));
	return head.header.type == PERF_RECORD_SAMPLE ? cursor_u64(&record) : 0;
}

bool perf_switch_parse(struct cursor record, struct perf_sample *sample, struct extra *extra)
{
	struct perf_event_header header;
	cursor_copy(&record, &header, sizeof(header));
	if (header.type == PERF_RECORD_SWITCH_CPU_WIDE)
		cursor_u64(&record); // the other thread
	else if (header.type != PERF_RECORD_SWITCH)
		return false;
	*sample = (struct perf_sample){ .word_bytes = sizeof(long) };
	sample->pid = cursor_u32(&record);
	sample->tid = cursor_u32(&record);
	sample->raw.time_ns = cursor_u64(&record);
	*extra = (struct extra){
		.event = !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)	     ? EXTRA_SWITCH_IN
			 : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? EXTRA_PREEMPTED
									     : EXTRA_BLOCKED,
	};
	return !record.failed;
}

static void mapping_parse(struct cursor *in, bool has_identity, struct mapping *mapping)
{
	mapping->start = cursor_u64(in);
	mapping->end = mapping->start + cursor_u64(in);
	mapping->offset = cursor_u64(in);
	mapping->executable = true;
	if (has_identity) {
		mapping->device = (uint64_t)cursor_u32(in) << 32;
		mapping->device |= cursor_u32(in);
		mapping->inode = cursor_u64(in);
		mapping->generation = cursor_u64(in);
		cursor_take(in, 8); // protection, flags
	}
	mapping->path = cursor_string(in);
	in->failed |= mapping->end <= mapping->start;
}

bool perf_task_record_parse(struct cursor record, struct perf_task_record *out)
{
	struct perf_event_header header;
	cursor_copy(&record, &header, sizeof(header));
	// sample_id_all appends pid, tid and time.
	struct cursor in = cursor_take(&record, record.left - 16);
	cursor_take(&record, 8);
	*out = (struct perf_task_record){ .time_ns = cursor_u64(&record), .pid = cursor_u32(&in) };

	switch (header.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->change = header.type == PERF_RECORD_FORK ? TASK_FORK : TASK_EXIT;
		out->parent_pid = cursor_u32(&in);
		out->tid = cursor_u32(&in);
		out->parent_tid = cursor_u32(&in);
		break;
	case PERF_RECORD_COMM:
		out->change = header.misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_RENAME;
		out->tid = cursor_u32(&in);
		out->name = cursor_string(&in);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		out->change = TASK_MAP;
		out->tid = cursor_u32(&in);
		mapping_parse(&in, header.type == PERF_RECORD_MMAP2, &out->mapping);
		break;
	default:
		return false;
	}
	return !in.failed && !record.failed;
}

uint64_t perf_lost_parse(struct cursor record)
{
	struct perf_event_header header;
	cursor_copy(&record, &header, sizeof(header));
	cursor_u64(&record); // the event's id
	return header.type == PERF_RECORD_LOST ? cursor_u64(&record) : 0;
}
