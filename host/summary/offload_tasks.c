// What the computing tasks add up to, and when they kept a device busy.
#include "host/profile/builder.h"
#include "host/summary/offload.h"
#include "sonde/clock.h"

struct task_sum {
	uint32_t name;
	bool is_transfer;
	uint64_t ns, count, timed, bytes;
};

static bool is_transfer(const struct builder *builder, size_t task)
{
	return builder->task_kind.at[task] != TASK_KERNEL &&
	       builder->task_kind.at[task] != TASK_OTHER;
}

static bool is_timed(const struct builder *builder, size_t task)
{
	return builder->task_state.at[task] == TASK_DONE &&
	       builder->task_start_ns.at[task] <= builder->task_end_ns.at[task];
}

static struct span task_span(const struct builder *builder, size_t task)
{
	return (struct span){ builder->task_start_ns.at[task], builder->task_end_ns.at[task], 1 };
}

static void sums_list(json_t *ledger, const struct builder *builder)
{
	SCOPED(map_deinit) struct map index = { 0 };
	VEC(struct task_sum) sums = { 0 };
	for (size_t i = 0; i < builder->task_name.len; i++) {
		uint32_t name = builder->task_name.at[i];
		struct map_slot *slot = map_claim(&index, name, is_transfer(builder, i));
		if (!slot->value)
			slot->value = 1 + VEC_PUSH(&sums, { name, is_transfer(builder, i) });
		struct task_sum *sum = &sums.at[slot->value - 1];
		struct span span = task_span(builder, i);
		sum->count++;
		sum->bytes += builder->task_bytes.at[i];
		sum->timed += is_timed(builder, i);
		sum->ns += is_timed(builder, i) ? span.to_ns - span.from_ns : 0;
	}
	for (size_t i = 0; i < sums.len; i++) {
		const struct task_sum *sum = &sums.at[i];
		json_t *row = ledger_row(ledger, sum->is_transfer ? "transfers" : "kernels", "name",
					 builder_text(builder, sum->name), NULL);
		ledger_add(row, "total_s", ns_to_s(sum->ns));
		ledger_count(row, "count", sum->count);
		ledger_count(row, "timed", sum->timed);
		if (sum->is_transfer)
			ledger_count(row, "bytes", sum->bytes);
		ledger_count(ledger, sum->is_transfer ? "transfer_count" : "kernel_count",
			     sum->count);
	}
	ledger_rank(ledger, "kernels", "total_s", OFFLOAD_ROWS_KEPT);
	ledger_rank(ledger, "transfers", "total_s", OFFLOAD_ROWS_KEPT);
	VEC_FREE(&sums);
}

static void totals_add(json_t *ledger, const struct builder *builder)
{
	uint64_t states[TASK_TIMELESS + 1] = { 0 };
	uint64_t bytes[TASK_OTHER + 1] = { 0 };
	for (size_t i = 0; i < builder->task_name.len; i++) {
		states[MIN(builder->task_state.at[i], TASK_TIMELESS)]++;
		bytes[MIN(builder->task_kind.at[i], TASK_OTHER)] += builder->task_bytes.at[i];
	}
	ledger_count(ledger, "kernel_count", 0);
	ledger_count(ledger, "transfer_count", 0);
	ledger_count(ledger, "bytes_to_device", bytes[TASK_TO_DEVICE]);
	ledger_count(ledger, "bytes_from_device", bytes[TASK_FROM_DEVICE]);
	ledger_count(ledger, "failed", states[TASK_FAILED]);
	ledger_count(ledger, "unfinished", states[TASK_UNFINISHED]);
	ledger_count(ledger, "timeless", states[TASK_TIMELESS]);
}

static double seconds_in(struct spans *spans, const struct offload *offload)
{
	spans_unite(spans);
	return spans_expose(spans, &offload->unpaused).seconds;
}

// Processes each have their own number for a device, so namesakes share a row.
static void devices_list(struct offload *offload, const struct builder *builder)
{
	SCOPED(map_deinit) struct map places = { 0 };
	SCOPED_FREE struct spans *busy = mem_zalloc(builder->device_name.len, sizeof(*busy));
	for (size_t i = 0; i < builder->task_name.len; i++) {
		uint32_t device = builder->task_device.at[i];
		if (device >= builder->device_name.len || !is_timed(builder, i))
			continue;
		struct map_slot *slot = map_claim(&places, builder->device_name.at[device],
						  builder->device_api.at[device]);
		slot->value = slot->value ? slot->value : 1 + device;
		VEC_PUSH(&busy[slot->value - 1], task_span(builder, i));
	}
	for (size_t i = 0; i < builder->device_name.len; i++) {
		if (!busy[i].len)
			continue;
		json_t *row = ledger_row(offload->ledger, "devices", "name",
					 builder_text(builder, builder->device_name.at[i]), "api",
					 builder_text(builder, builder->device_api.at[i]), NULL);
		ledger_count(row, "count", busy[i].len);
		ledger_add(row, "busy_s", seconds_in(&busy[i], offload));
		spans_deinit(&busy[i]);
	}
}

static void times_add(struct offload *offload, const struct builder *builder)
{
	SCOPED(spans_deinit) struct spans kernels = { 0 };
	SCOPED(spans_deinit) struct spans outstanding = { 0 };
	for (size_t i = 0; i < builder->task_name.len; i++) {
		struct span span = task_span(builder, i);
		if (!is_timed(builder, i))
			continue;
		VEC_PUSH(&offload->busy, span);
		if (!is_transfer(builder, i))
			VEC_PUSH(&kernels, span);
		span.from_ns = MIN(span.from_ns, builder->task_queued_ns.at[i]);
		VEC_PUSH(&outstanding, span);
	}
	double busy_s = seconds_in(&offload->busy, offload);
	double kernel_s = seconds_in(&kernels, offload);
	if (!offload->busy.len || !offload->unpaused.len)
		return;
	struct span active = { offload->busy.at[0].from_ns, VEC_LAST(&offload->busy).to_ns, 1 };
	ledger_add(offload->ledger, "kernel_s", kernel_s);
	ledger_add(offload->ledger, "transfer_s", MAX(busy_s - kernel_s, 0));
	ledger_add(offload->ledger, "queued_s", MAX(seconds_in(&outstanding, offload) - busy_s, 0));
	ledger_add(offload->ledger, "active_s", seconds_in(&(struct spans){ &active, 1 }, offload));
	for (size_t i = 0; i < offload->unpaused.len; i++)
		VEC_PUSH(&offload->measured, offload->unpaused.at[i]);
}

void offload_tasks_add(struct offload *offload)
{
	const struct builder *builder = offload->findings->builder;
	if (!builder->task_name.len)
		return;
	totals_add(offload->ledger, builder);
	sums_list(offload->ledger, builder);
	devices_list(offload, builder);
	times_add(offload, builder);
}
