#include "target-agent/inject/shadow.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "target-agent/inject/libc.h"

#define PAGE_BYTES 4096 // the least

typedef uint64_t lanes_t __attribute__((vector_size(16), aligned(1), may_alias));

// The C library's functions must not touch the stack: a sanitizer would take it for an overflow.
static bool block_take(uint8_t *kept, const uint8_t *live)
{
	lanes_t *to = (lanes_t *)kept;
	const lanes_t *from = (const lanes_t *)live;
	lanes_t a = from[0], b = from[1], c = from[2], d = from[3];
	lanes_t change = (a ^ to[0]) | (b ^ to[1]) | (c ^ to[2]) | (d ^ to[3]);
	if (!(change[0] | change[1]))
		return false;
	to[0] = a;
	to[1] = b;
	to[2] = c;
	to[3] = d;
	return true;
}

// `live` holds the blocks from the address `start`.
static uint8_t *runs_put(struct shadow *shadow, uintptr_t start, const uint8_t *live, size_t len,
			 uint8_t *out)
{
	struct inlet_run run = { 0 };
	uint8_t *run_at = NULL;
	for (size_t at = 0; at < len; at += INLET_BLOCK_BYTES) {
		size_t place = (start + at) % INLET_SHADOW_BYTES;
		if (!block_take(shadow->bytes + place, live + at))
			continue;
		if (!run_at || run.block + run.blocks != place / INLET_BLOCK_BYTES) {
			run = (struct inlet_run){ (uint16_t)(place / INLET_BLOCK_BYTES), 0 };
			run_at = out;
			out += sizeof(run);
		}
		run.blocks++;
		memcpy(run_at, &run, sizeof(run));
		memcpy(out, shadow->bytes + place, INLET_BLOCK_BYTES);
		out += INLET_BLOCK_BYTES;
	}
	return out;
}

static void bounds_find(struct shadow *shadow)
{
	ROOMY(pthread_attr_t) attributes;
	void *bottom;
	size_t bytes;
	if (shadow->top || pthread_getattr_np(pthread_self(), &attributes.it) != 0)
		return;
	if (pthread_attr_getstack(&attributes.it, &bottom, &bytes) == 0) {
		uintptr_t self = (uintptr_t)pthread_self(); // glibc keeps it above the frames
		shadow->bottom = (uintptr_t)bottom;
		shadow->top = shadow->bottom + bytes;
		if (self > shadow->bottom && self < shadow->top)
			shadow->top = self;
	}
	pthread_attr_destroy(&attributes.it);
}

// Nothing says where a coroutine's stack ends, so the kernel reads as many pages as there are.
static size_t foreign_read(uintptr_t start, void *out, size_t len)
{
	struct iovec to = { out, len };
	struct iovec from[INLET_SHADOW_BYTES / PAGE_BYTES + 1];
	size_t count = 0;
	for (uintptr_t at = start; at < start + len; at += from[count++].iov_len)
		from[count] = (struct iovec){ (void *)at,
					      MIN(PAGE_BYTES - at % PAGE_BYTES, start + len - at) };
	long got = syscall(SYS_process_vm_readv, getpid(), &to, 1UL, from, count, 0UL);
	return (size_t)MAX(got, 0);
}

static inline __attribute__((always_inline)) void registers_read(struct inlet_stack *stack)
{
#if defined(__x86_64__)
	__asm__ volatile("mov %%rbp, %2; mov %%rbx, %3; mov %%rsp, %1; lea 0(%%rip), %0"
			 : "=a"(stack->pc), "=c"(stack->sp), "=d"(stack->fp), "=S"(stack->other));
#elif defined(__aarch64__)
	__asm__ volatile("mov %2, x29; mov %3, x30; mov %1, sp; adr %0, ."
			 : "=r"(stack->pc), "=r"(stack->sp), "=r"(stack->fp), "=r"(stack->other));
#else
#error "the library cannot read this architecture's registers"
#endif
}

// The host unwinds from this function's own frame, which must stand until the copy is made.
__attribute__((noinline)) uint8_t *shadow_update(struct shadow *shadow, uint8_t *out)
{
	struct inlet_stack stack = { .is_first = !shadow->is_known };
	uint8_t *end = out + sizeof(stack);
	int saved_errno = errno;
	if (stack.is_first) {
		bounds_find(shadow);
		memset(shadow->bytes, 0, sizeof(shadow->bytes));
		shadow->is_known = true;
	}
	registers_read(&stack);
	uintptr_t start = stack.sp & ~(INLET_BLOCK_BYTES - 1);
	size_t len = INLET_STACK_MAX_BYTES;
	if (stack.sp >= shadow->bottom && stack.sp < shadow->top) {
		stack.top = shadow->top;
		len = MIN(len,
			  (shadow->top - start + INLET_BLOCK_BYTES - 1) & ~(INLET_BLOCK_BYTES - 1));
		end = runs_put(shadow, start, (const uint8_t *)start, len, end);
	} else {
		SCOPED_FREE uint8_t *copy = malloc(len);
		len = copy ? foreign_read(start, copy, len) : 0;
		end = runs_put(shadow, start, copy, len, end);
	}
	stack.bytes = (uint32_t)(len - MIN(len, stack.sp - start));
	memcpy(out, &stack, sizeof(stack));
	errno = saved_errno;
	return end;
}
