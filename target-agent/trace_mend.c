#include "target-agent/trace_mend.h"

#include <errno.h>

#include "sonde/clock.h"
#include "target-agent/trace_transfer.h"

#define RESTART_UNLESS_HANDLED (-514) // ERESTARTNOHAND
// A signal handler that makes more system calls than this has probably left by longjmp.
#define HANDLER_CALLS_MAX 32

// The kernel's own codes for a call that a signal cut, which only a tracer sees.
static bool was_cut(int64_t result)
{
	return result == -EINTR || (result <= -512 && result >= -516);
}

static void timeout_shorten(const struct mend *mend, struct system_call *next)
{
	int64_t timeout_ms = (int32_t)next->arguments[3];
	int64_t waited_ms = (int64_t)((clock_now_ns() - mend->began_ns) / NS_PER_MS);
	if ((next->kind == CALL_EPOLL_WAIT || next->kind == CALL_EPOLL_PWAIT) && timeout_ms > 0)
		next->arguments[3] = (uint64_t)MAX(timeout_ms - waited_ms, 0);
}

static bool rest_make(struct mend *mend, pid_t tid)
{
	struct system_call next = mend->call;
	struct trace_registers registers = mend->cut;
	if (!mend->moved)
		timeout_shorten(mend, &next);
	else if (!transfer_rest(&next, mend->moved, tid, mend->cut.word_bytes))
		return false;
	trace_call_set(&registers, &next);
	mend->state = trace_registers_write(&registers, tid) ? MEND_REWOUND : MEND_IDLE;
	return true;
}

static void finish(struct mend *mend, pid_t tid, int64_t result)
{
	trace_result_set(&mend->cut, mend->moved ? (int64_t)mend->moved : result);
	trace_registers_write(&mend->cut, tid);
	mend->state = MEND_IDLE;
}

void mend_begin(struct mend *mend, pid_t tid, const struct trace_registers *registers,
		uint64_t began_ns)
{
	int64_t result = trace_result(registers);
	if (mend->state || mend->result_stands || (result != -EINTR && result <= 0) ||
	    !trace_call_read(registers, tid, &mend->call) || mend->call.kind == CALL_CLOSE)
		return;
	mend->cut = *registers;
	mend->moved = (uint64_t)MAX(result, 0);
	mend->began_ns = began_ns;
	rest_make(mend, tid);
}

// Elsewhere than on x86, a handler's return to a call that its signal ended looks like a call that
// was just cut. Entries and exits alternate, and only that return exits at another address.
static void handler_follow(struct mend *mend, uint64_t pc)
{
	bool enters = --mend->handlers.stops_left % 2;
	mend->result_stands = !enters && pc != mend->handlers.call_pc;
	mend->handlers.call_pc = pc;
	mend->handlers.count =
		mend->handlers.stops_left ? mend->handlers.count - mend->result_stands : 0;
}

void mend_step(struct mend *mend, pid_t tid, bool leaving)
{
	struct trace_registers now;
	mend->result_stands = false;
	if (mend->state == MEND_REWOUND) {
		trace_call_enter(tid);
		mend->state = MEND_CALLING;
		return;
	}
	if (!trace_registers_read(&now, tid))
		return;
	if (!mend->state) {
		if (!TRACE_KNOWS_CALLS && mend->handlers.count)
			handler_follow(mend, trace_pc(&now));
		return;
	}
	int64_t result = trace_result(&now);
	// A signal that cut this call stops the thread before it makes the next.
	bool goes_on = was_cut(result) || (mend->moved && result > 0);
	if (mend->moved && result > 0)
		mend->moved += (uint64_t)result;
	// If the thread were moved back instead, a signal that came first would not end the wait.
	if (goes_on && leaving && !mend->moved)
		finish(mend, tid, RESTART_UNLESS_HANDLED);
	else if (!goes_on || !rest_make(mend, tid))
		finish(mend, tid, result);
}

void mend_yield_to_signal(struct mend *mend, pid_t tid)
{
	if (mend->state)
		finish(mend, tid, -EINTR);
	mend->handlers.count += !TRACE_KNOWS_CALLS;
	mend->handlers.stops_left = 2 * HANDLER_CALLS_MAX;
}

void mend_yield_to_stop(struct mend *mend, pid_t tid)
{
	if (mend->state)
		finish(mend, tid, -EINTR);
	mend->result_stands = true;
}
