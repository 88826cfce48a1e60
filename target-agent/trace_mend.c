#include "target-agent/trace_mend.h"

#include <errno.h>

#include "sonde/clock.h"
#include "target-agent/trace_transfer.h"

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

static void call_make(struct mend *mend, pid_t tid, const struct system_call *call)
{
	struct trace_registers registers = mend->cut;
	trace_call_set(&registers, call);
	mend->state = trace_registers_write(&registers, tid) ? MEND_REWOUND : MEND_IDLE;
}

static bool rest_make(struct mend *mend, pid_t tid)
{
	struct system_call next = mend->call;
	if (!mend->moved)
		timeout_shorten(mend, &next);
	else if (!transfer_rest(&next, mend->moved, tid, mend->cut.word_bytes))
		return false;
	call_make(mend, tid, &next);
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
	// A handler returns to just after the call, with the result that its signal caused.
	bool after_handler = trace_pc(registers) == mend->signalled_pc;
	if (after_handler)
		mend->signalled_pc = 0;
	if (mend->state || (result != -EINTR && result <= 0) ||
	    (after_handler && !TRACE_KNOWS_CALLS) ||
	    !trace_call_read(registers, tid, &mend->call) || mend->call.kind == CALL_CLOSE)
		return;
	mend->cut = *registers;
	mend->moved = (uint64_t)MAX(result, 0);
	mend->began_ns = began_ns;
	rest_make(mend, tid);
}

void mend_step(struct mend *mend, pid_t tid)
{
	struct trace_registers now;
	if (mend->state == MEND_REWOUND) {
		trace_call_enter(tid);
		mend->state = MEND_CALLING;
		return;
	}
	if (mend->state != MEND_CALLING || !trace_registers_read(&now, tid))
		return;
	int64_t result = trace_result(&now);
	// A signal that cut this call stops the thread before it makes the next.
	bool goes_on = was_cut(result) || (mend->moved && result > 0);
	if (mend->moved && result > 0)
		mend->moved += (uint64_t)result;
	if (!goes_on || !rest_make(mend, tid))
		finish(mend, tid, result);
}

void mend_yield(struct mend *mend, pid_t tid)
{
	struct trace_registers now;
	if (mend->state)
		finish(mend, tid, -EINTR);
	if (!TRACE_KNOWS_CALLS && trace_registers_read(&now, tid))
		mend->signalled_pc = trace_pc(&now);
}

void mend_abandon(struct mend *mend, pid_t tid)
{
	if (mend->state != MEND_REWOUND)
		return;
	if (mend->moved)
		finish(mend, tid, 0);
	else
		call_make(mend, tid, &mend->call);
	mend->state = MEND_IDLE;
}
