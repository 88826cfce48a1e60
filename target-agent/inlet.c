#include "target-agent/inlet.h"

#include <sys/socket.h>

#include "target-agent/procfs.h"

#define SHADOWS_MAX 1024 // of one process; its further threads have no stacks

struct inlet_thread {
	uint32_t tid;
	uint8_t shadow[INLET_SHADOW_BYTES];
};

void inlet_send(int socket_fd, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sendmsg(socket_fd,
		&(struct msghdr){ .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) },
		MSG_NOSIGNAL);
}

void inlet_deinit(struct inlet *inlet)
{
	MAP_EACH(slot, &inlet->threads)
		free(slot->pointer);
	map_deinit(&inlet->threads);
}

void inlet_refresh(struct inlet *inlet)
{
	inlet->head = __atomic_load_n(&inlet->memory->head, __ATOMIC_ACQUIRE);
	inlet->is_damaged |= inlet->head - inlet->tail > INLET_RING_BYTES;
}

static void circle_read(const uint8_t *circle, size_t circle_bytes, uint64_t place, void *out,
			size_t len)
{
	size_t offset = (size_t)(place % circle_bytes);
	size_t first = MIN(len, circle_bytes - offset);
	memcpy(out, circle + offset, first);
	if (len > first)
		memcpy((uint8_t *)out + first, circle, len - first);
}

// In a pid namespace of its own, a thread knows itself by another number.
static uint32_t tid_translate(const struct inlet *inlet, const struct inlet_head *head)
{
	struct u32_vec tids = { 0 };
	uint32_t found = inlet->pid;
	if (head->pid == inlet->pid)
		return head->tid;
	procfs_threads(inlet->pid, &tids);
	for (size_t i = 0; i < tids.len; i++)
		if (procfs_status_number(tids.at[i], "NSpid:") == head->tid)
			found = tids.at[i];
	VEC_FREE(&tids);
	return found;
}

static void thread_remove(struct inlet *inlet, uint32_t tid)
{
	free(map_get_pointer(&inlet->threads, tid, 0));
	map_remove(&inlet->threads, tid, 0);
}

static bool stack_take(struct inlet *inlet, struct cursor in, uint8_t *out,
		       struct inlet_record *record)
{
	struct inlet_head *head = &record->head;
	cursor_copy(&in, &record->stack, sizeof(record->stack));
	if (record->stack.is_first)
		thread_remove(inlet, head->tid);
	struct inlet_thread *thread = map_get_pointer(&inlet->threads, head->tid, 0);
	if (record->stack.is_first && inlet->threads.len < SHADOWS_MAX) {
		map_claim(&inlet->threads, head->tid, 0)->pointer = thread =
			MEM_NEW(struct inlet_thread);
		thread->tid = tid_translate(inlet, head);
	}
	head->tid = thread ? thread->tid : head->pid == inlet->pid ? head->tid : inlet->pid;
	while (thread && in.left) {
		struct inlet_run run;
		cursor_copy(&in, &run, sizeof(run));
		if ((size_t)(run.block + run.blocks) > INLET_SHADOW_BYTES / INLET_BLOCK_BYTES)
			return false;
		cursor_copy(&in, thread->shadow + run.block * INLET_BLOCK_BYTES,
			    run.blocks * INLET_BLOCK_BYTES);
	}
	if (in.failed || record->stack.bytes > INLET_STACK_MAX_BYTES)
		return false;
	size_t offset = (size_t)(record->stack.sp % INLET_SHADOW_BYTES);
	if (thread && offset + record->stack.bytes <= INLET_SHADOW_BYTES) {
		record->stack_bytes = thread->shadow + offset;
	} else if (thread) {
		circle_read(thread->shadow, INLET_SHADOW_BYTES, record->stack.sp, out,
			    record->stack.bytes);
		record->stack_bytes = out;
	}
	return true;
}

static bool body_take(struct inlet *inlet, struct cursor in, uint8_t *stack_room,
		      struct inlet_record *record)
{
	record->report = cursor_take(&in, record->head.report_bytes);
	if (in.failed || record->report.left > OFFLOAD_REPORT_MAX_BYTES)
		return false;
	if (record->head.type == INLET_LAUNCH)
		return stack_take(inlet, in, stack_room, record);
	if (record->head.type == INLET_THREAD_GONE)
		thread_remove(inlet, record->head.tid);
	if (record->head.type == INLET_NAME)
		cursor_copy(&in, &record->name, sizeof(record->name));
	record->head.tid = inlet->pid;
	record->text = in;
	return !in.failed && in.left <= OFFLOAD_NAME_MAX_BYTES;
}

// A record is copied before it is looked at, since the program could still change it.
bool inlet_take(struct inlet *inlet, uint64_t until_ns, struct buf *scratch,
		struct inlet_record *record)
{
	struct inlet_head *head = &record->head;
	if (inlet->is_damaged || inlet->tail == inlet->head)
		return false;
	*record = (struct inlet_record){ 0 };
	circle_read(inlet->memory->ring, INLET_RING_BYTES, inlet->tail, head, sizeof(*head));
	if (head->time_ns > until_ns)
		return false;
	inlet->is_damaged = head->bytes < sizeof(*head) ||
			    head->bytes > MIN(INLET_RECORD_MAX_BYTES, inlet->head - inlet->tail);
	if (inlet->is_damaged)
		return false;
	size_t len = head->bytes - sizeof(*head);
	uint8_t *room = buf_room(scratch, INLET_RECORD_MAX_BYTES + INLET_SHADOW_BYTES);
	circle_read(inlet->memory->ring, INLET_RING_BYTES, inlet->tail + sizeof(*head), room, len);
	inlet->tail += head->bytes;
	__atomic_store_n(&inlet->memory->tail, inlet->tail, __ATOMIC_RELEASE);
	inlet->is_damaged =
		!body_take(inlet, cursor_over(room, len), room + INLET_RECORD_MAX_BYTES, record);
	head->pid = inlet->pid;
	return !inlet->is_damaged;
}
