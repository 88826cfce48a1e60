#include "target-agent/inject/channel.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sonde/clock.h"
#include "target-agent/inject/dial.h"
#include "target-agent/inject/shadow.h"

#define NAME_SLOTS 65536
#define NAMES_MAX 49152
// A full ring holds the program up for this long. Then records are lost until the agent moves.
#define PATIENCE_NS NS_PER_S
#define NAP_US 200
#define NAPS_MIN 1000 // time also passes while the whole machine stands still

struct thread_state {
	uint32_t pid, tid;
	struct shadow shadow;
	uint8_t record[INLET_RECORD_MAX_BYTES];
};

static struct {
	bool dialed, set_up;
	struct inlet_memory *memory;
	uint32_t pid;
	pthread_key_t thread_key;
	uint64_t head, tail;	     // `tail` is the agent's, as last read
	uint64_t stuck_at;	     // a tail that stood still for too long, plus one
	uint64_t *names, name_count; // hashes; a name's number is its slot's, plus one
} channel;

static bool room_await(size_t bytes)
{
	struct inlet_memory *memory = channel.memory;
	for (uint64_t since_ns = 0, naps = 0;
	     channel.head + bytes - channel.tail > INLET_RING_BYTES;) {
		uint64_t tail = ATOMIC_GET(&memory->tail);
		if (tail != channel.tail) {
			channel.tail = tail;
			continue;
		}
		if (channel.stuck_at == tail + 1 || ATOMIC_GET(&memory->state) == INLET_CLOSED)
			return false;
		since_ns = since_ns ? since_ns : clock_now_ns();
		if (++naps >= NAPS_MIN && clock_now_ns() - since_ns > PATIENCE_NS)
			channel.stuck_at = tail + 1;
		library_sleep_us(NAP_US);
	}
	return true;
}

static void ring_put(const void *bytes, size_t len)
{
	size_t offset = channel.head % INLET_RING_BYTES;
	size_t first = MIN(len, INLET_RING_BYTES - offset);
	memcpy(channel.memory->ring + offset, bytes, first);
	if (len > first)
		memcpy(channel.memory->ring, (const uint8_t *)bytes + first, len - first);
	channel.head += len;
}

// With the lock. A process that dies in here leaves no half of a record.
static bool record_put(struct inlet_head head, const void *body, size_t len)
{
	head.bytes = (uint32_t)(sizeof(head) + len);
	head.pid = channel.pid;
	if (!channel.memory || !room_await(head.bytes))
		return false;
	ring_put(&head, sizeof(head));
	ring_put(body, len);
	ATOMIC_SET(&channel.memory->head, channel.head);
	return true;
}

static void thread_forget(void *block)
{
	struct thread_state *thread = block;
	library_lock();
	record_put((struct inlet_head){ .type = INLET_THREAD_GONE, .tid = thread->tid }, "", 0);
	library_unlock();
	free(thread);
}

// A child gets an inlet of its own, once it needs one.
static void parent_forget(void)
{
	if (channel.memory)
		munmap(channel.memory, sizeof(*channel.memory));
	free(channel.names);
	channel = (__typeof__(channel)){ .set_up = true, .thread_key = channel.thread_key };
}

static void channel_dial(void)
{
	int saved_errno = errno;
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	library_lock();
	bool is_first = !channel.set_up && !pthread_key_create(&channel.thread_key, thread_forget);
	channel.set_up |= is_first;
	if (channel.set_up && !channel.dialed) {
		channel.pid = (uint32_t)getpid();
		channel.names = calloc(NAME_SLOTS, sizeof(*channel.names));
		channel.memory = channel.names ? inlet_dial() : NULL;
	}
	ATOMIC_SET(&channel.dialed, true);
	library_unlock();
	if (is_first)
		library_follow_forks(parent_forget);
	pthread_setcancelstate(cancel_state, &cancel_state);
	errno = saved_errno;
}

enum inlet_state channel_state(void)
{
	if (!ATOMIC_GET(&channel.dialed))
		channel_dial();
	return channel.memory ? (enum inlet_state)ATOMIC_GET(&channel.memory->state) : INLET_CLOSED;
}

uint32_t channel_process(void)
{
	return channel.pid;
}

static void loss_count(void)
{
	if (channel.memory)
		__atomic_add_fetch(&channel.memory->lost, 1, __ATOMIC_RELAXED);
}

static uint64_t text_hash(const char *text, size_t len, uint64_t hash)
{
	for (size_t at = 0; at <= len; at += sizeof(uint64_t)) {
		uint64_t word = 0;
		if (len - at >= sizeof(word))
			memcpy(&word, text + at, sizeof(word));
		else
			memcpy(&word, text + at, len - at);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	return hash | UINT64_C(1) << 63;
}

static bool name_put(const struct inlet_name *name, const char *text, size_t len)
{
	SCOPED_FREE uint8_t *body = malloc(sizeof(*name) + len);
	if (!body)
		return false;
	memcpy(body, name, sizeof(*name));
	memcpy(body + sizeof(*name), text, len);
	return record_put((struct inlet_head){ .type = INLET_NAME }, body, sizeof(*name) + len);
}

uint32_t channel_device(const char *text, enum offload_api api, bool is_gpu, uint64_t place)
{
	size_t len = strlen(text);
	uint64_t hash = text_hash(text, len, (place << 2 | api) * 0xd6e8feb86659fd93ULL);
	if (channel_state() == INLET_CLOSED)
		return 0;
	uint32_t slot = hash % NAME_SLOTS;
	library_lock();
	while (channel.names[slot] && channel.names[slot] != hash)
		slot = (slot + 1) % NAME_SLOTS;
	if (!channel.names[slot] && channel.name_count < NAMES_MAX &&
	    name_put(&(struct inlet_name){ slot + 1, (uint16_t)api, is_gpu, place }, text,
		     MIN(len, OFFLOAD_NAME_MAX_BYTES))) {
		channel.names[slot] = hash;
		channel.name_count++;
	}
	uint32_t id = channel.names[slot] ? slot + 1 : 0;
	library_unlock();
	return id;
}

uint32_t channel_name(const char *text)
{
	return channel_device(text, 0, false, 0);
}

static struct thread_state *thread_state(void)
{
	struct thread_state *thread = pthread_getspecific(channel.thread_key);
	if (!thread && (thread = calloc(1, sizeof(*thread))) != NULL)
		pthread_setspecific(channel.thread_key, thread);
	if (thread && thread->pid != channel.pid) {
		thread->pid = channel.pid;
		thread->tid = (uint32_t)syscall(SYS_gettid);
		thread->shadow.is_known = false;
	}
	return thread;
}

uint64_t channel_launch(struct offload_report *report)
{
	struct thread_state *thread = thread_state();
	if (!thread) {
		loss_count();
		return 0;
	}
	// The time is read last, as near to the driver's own reading as can be.
	uint8_t *stack = thread->record + OFFLOAD_REPORT_MAX_BYTES;
	uint8_t *end = shadow_update(&thread->shadow, stack);
	struct inlet_head head = { .type = INLET_LAUNCH, .tid = thread->tid };
	head.time_ns = clock_now_ns();
	report->odd_ns = head.time_ns % NS_PER_US;
	head.report_bytes = (uint16_t)offload_report_put(thread->record, report);
	uint8_t *start = memmove(stack - head.report_bytes, thread->record, head.report_bytes);
	library_lock();
	bool sent = record_put(head, start, (size_t)(end - start));
	library_unlock();
	if (sent)
		return head.time_ns;
	thread->shadow.is_known = false;
	loss_count();
	return 0;
}

void channel_end(const struct offload_report *report, bool *once)
{
	uint8_t bytes[OFFLOAD_REPORT_MAX_BYTES];
	struct inlet_head head = { .type = INLET_END, .time_ns = clock_now_ns() };
	head.report_bytes = (uint16_t)offload_report_put(bytes, report);
	library_lock();
	if (!(once && *once) && !record_put(head, bytes, head.report_bytes))
		loss_count();
	if (once)
		*once = true;
	library_unlock();
}
