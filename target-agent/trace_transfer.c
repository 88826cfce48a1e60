#include "target-agent/trace_transfer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/sieve.h"
#include "target-agent/procfs.h"
#include "target-agent/trace_descriptor.h"

// The kernel's limits for one call.
#define VECTOR_MAX 1024
#define TRANSFER_MAX_BYTES 0x7ffff000

// struct msghdr and struct mmsghdr, in words.
#define MESSAGE_NAME 0
#define MESSAGE_PIECES 2
#define MESSAGE_CONTROL 4
#define MESSAGE_WORDS 8

#define FIRST_MESSAGE_IS_ENOUGH 0x10000 // MSG_WAITFORONE, which old C libraries lack

struct transfer {
	pid_t tid;
	unsigned word_bytes;
	uint64_t moved;
};

// All ones where it cannot be read.
static uint64_t word_read(const struct transfer *transfer, uint64_t address, uint64_t index)
{
	uint8_t bytes[8];
	unsigned size = transfer->word_bytes;
	return procfs_memory((uint32_t)transfer->tid, address + index * size, bytes, size) == size
		       ? word_load(bytes, size)
		       : UINT64_MAX;
}

static bool count_lower(uint64_t *count, uint64_t moved)
{
	uint64_t whole = MIN(*count, TRANSFER_MAX_BYTES);
	*count = whole - moved;
	return moved < whole;
}

// A span is an address and a length.
static bool span_advance(uint64_t span[2], uint64_t moved)
{
	span[0] += moved;
	return count_lower(span + 1, moved);
}

// Replaces the span of an iovec list with what is left of its first unfinished piece.
static bool piece_find(const struct transfer *transfer, uint64_t span[2])
{
	uint64_t list = span[0];
	uint64_t count = MIN(span[1], VECTOR_MAX);
	uint64_t skip = transfer->moved;
	for (uint64_t i = 0; i < count; i++) {
		span[0] = word_read(transfer, list, 2 * i);
		span[1] = word_read(transfer, list, 2 * i + 1);
		if (skip < span[1])
			return span[1] != UINT64_MAX && span_advance(span, skip);
		skip -= span[1];
	}
	return false;
}

// A file takes less only at a limit, where one more write would raise SIGXFSZ.
static bool write_may_be_cut(pid_t tid, int fd)
{
	return !S_ISREG(descriptor_type(tid, fd));
}

static bool pieces_write(const struct transfer *transfer, struct system_call *call)
{
	call->kind = CALL_WRITE;
	return piece_find(transfer, call->arguments + 1) &&
	       write_may_be_cut(transfer->tid, (int)call->arguments[0]);
}

// The address and the control data went with the first part.
static bool message_rest(const struct transfer *transfer, struct system_call *call,
			 enum call_kind kind)
{
	uint64_t *arguments = call->arguments;
	*call = (struct system_call){
		kind,
		0,
		{ arguments[0], word_read(transfer, arguments[1], MESSAGE_PIECES),
		  word_read(transfer, arguments[1], MESSAGE_PIECES + 1), arguments[2] },
	};
	return piece_find(transfer, arguments + 1);
}

// On a stream, the last message that was counted may itself be cut.
static bool messages_rest(const struct transfer *transfer, uint64_t *arguments)
{
	arguments[1] += transfer->moved * MESSAGE_WORDS * transfer->word_bytes;
	return count_lower(arguments + 2, transfer->moved) &&
	       !descriptor_is_stream(transfer->tid, (int)arguments[0], true);
}

// Where the kernel does not tell a socket's type, asking for the sender speaks for datagrams.
static bool waits_for_all(pid_t tid, int fd, uint64_t flags, bool wants_sender)
{
	return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
	       descriptor_is_stream(tid, fd, !wants_sender);
}

// A copy into a pipe ends when the pipe is full.
static bool copy_rest(const struct transfer *transfer, uint64_t out_fd, uint64_t *count)
{
	mode_t type = descriptor_type(transfer->tid, (int)out_fd);
	return count_lower(count, transfer->moved) && type && !S_ISFIFO(type);
}

bool transfer_rest(struct system_call *call, uint64_t moved, pid_t tid, unsigned word_bytes)
{
	const struct transfer transfer = { tid, word_bytes, moved };
	uint64_t *arguments = call->arguments;
	int fd = (int)arguments[0];
	switch (call->kind) {
	case CALL_GETRANDOM:
		return span_advance(arguments, moved);
	case CALL_READ:
	case CALL_PREAD:
		return span_advance(arguments + 1, moved) && descriptor_fills_buffers(tid, fd);
	case CALL_READV:
	case CALL_PREADV:
	case CALL_PREADV2:
		call->kind = CALL_READ;
		return descriptor_fills_buffers(tid, fd) && piece_find(&transfer, arguments + 1);
	case CALL_WRITE:
		return span_advance(arguments + 1, moved) && write_may_be_cut(tid, fd);
	case CALL_WRITEV:
		return pieces_write(&transfer, call);
	case CALL_PWRITEV2: // with no offset and no flags, it is writev
		return (int32_t)arguments[3] == -1 && !(uint32_t)arguments[5] &&
		       pieces_write(&transfer, call);
	// A send that has moved something raises no SIGPIPE.
	case CALL_SENDTO:
		arguments[3] |= MSG_NOSIGNAL;
		return span_advance(arguments + 1, moved);
	case CALL_SENDMSG:
		arguments[2] |= MSG_NOSIGNAL;
		return message_rest(&transfer, call, CALL_SENDTO);
	case CALL_RECVFROM: {
		bool wants_sender = arguments[4];
		arguments[4] = 0;
		return span_advance(arguments + 1, moved) &&
		       waits_for_all(tid, fd, arguments[3], wants_sender);
	}
	case CALL_RECVMSG: // the rest would drop control data, such as descriptors
		return waits_for_all(tid, fd, arguments[2],
				     word_read(&transfer, arguments[1], MESSAGE_NAME)) &&
		       !word_read(&transfer, arguments[1], MESSAGE_CONTROL) &&
		       message_rest(&transfer, call, CALL_RECVFROM);
	case CALL_SENDMMSG:
		arguments[2] = MIN(arguments[2], VECTOR_MAX);
		return messages_rest(&transfer, arguments);
	case CALL_RECVMMSG:
	case CALL_RECVMMSG_TIME64:
		return !(arguments[3] & (FIRST_MESSAGE_IS_ENOUGH | MSG_DONTWAIT)) &&
		       messages_rest(&transfer, arguments);
	case CALL_SENDFILE:
	case CALL_SENDFILE64:
		return copy_rest(&transfer, arguments[0], arguments + 3);
	case CALL_SPLICE: // it never waits for its pipe to be filled again
		arguments[5] |= SPLICE_F_NONBLOCK;
		return copy_rest(&transfer, arguments[2], arguments + 4);
	case CALL_COPY_FILE_RANGE:
		return copy_rest(&transfer, arguments[2], arguments + 4);
	default:
		return false;
	}
}
