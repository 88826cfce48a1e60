#include "target-agent/trace_registers.h"

#include <elf.h>
#include <sys/uio.h>

#include "proto/sieve.h"
#include "target-agent/procfs.h"
#include "target-agent/trace_request.h"

#define NO_CALL (-1)

// socketcall's first argument.
enum {
	SOCKET_SEND = 9,
	SOCKET_RECV,
};
static const uint8_t socket_call_kinds[] = {
	[11] = CALL_SENDTO, CALL_RECVFROM,	  [16] = CALL_SENDMSG,
	CALL_RECVMSG,	    [19] = CALL_RECVMMSG, CALL_SENDMMSG,
};

// The numbers of socketcall, send and recv; 0 where there is none.
struct socket_calls {
	unsigned multiplexer, send, receive;
};

// Registers are named by their place in NT_PRSTATUS, whose size tells one ABI from another.
struct trace_abi {
	unsigned word_bytes, words;
	uint8_t pc, result, number, arguments[CALL_ARGUMENTS];
	uint8_t call_bytes;
	const uint8_t *place_of_perf; // 34 of them; NULL where the numbers are the same
	const int16_t *numbers;	      // by kind
	struct socket_calls older;
};

// Calls that 64-bit architectures, or old headers, may lack.
#ifndef SYS_copy_file_range
#define SYS_copy_file_range NO_CALL
#endif
#ifndef SYS_epoll_wait
#define SYS_epoll_wait NO_CALL
#endif
#ifndef SYS_execveat
#define SYS_execveat NO_CALL
#endif
#ifndef SYS_getrandom
#define SYS_getrandom NO_CALL
#endif
#ifndef SYS_preadv2
#define SYS_preadv2 NO_CALL
#endif
#ifndef SYS_pwritev2
#define SYS_pwritev2 NO_CALL
#endif
#ifndef SYS_recvmmsg
#define SYS_recvmmsg NO_CALL
#endif
#ifndef SYS_recvmmsg_time64
#define SYS_recvmmsg_time64 NO_CALL
#endif
#ifndef SYS_sendfile64
#define SYS_sendfile64 NO_CALL
#endif
#ifndef SYS_sendmmsg
#define SYS_sendmmsg NO_CALL
#endif

#define PERF_PLACES(...) ((const uint8_t[34]){ __VA_ARGS__ })
#define NUMBERS(column) ((const int16_t[CALL_KIND_COUNT]){ NO_CALL, CALL_KINDS(column) })
#define OWN(kind, name, on_i386, on_arm) SYS_##name,
#define ON_I386(kind, name, on_i386, on_arm) on_i386,
#define ON_ARM(kind, name, on_i386, on_arm) on_arm,

// clang-format off
static const struct trace_abi abis[] = {
#if defined(__x86_64__)
	{ 8, 27, 16, 10, 10, { 14, 13, 12, 7, 9, 8 }, 2,
	  PERF_PLACES(10, 5, 11, 12, 13, 14, 4, 19, 16, [16] = 9, 8, 7, 6, 3, 2, 1, 0), NUMBERS(OWN) },
#endif
#if defined(__x86_64__) || defined(__i386__)
	{ 4, 17, 12, 6, 6, { 0, 1, 2, 3, 4, 5 }, 2, PERF_PLACES(6, 0, 1, 2, 3, 4, 5, 15, 12),
	  NUMBERS(ON_I386), { 102 } },
#endif
#if defined(__aarch64__)
	{ 8, 34, 32, 0, 8, { 0, 1, 2, 3, 4, 5 }, 4, NULL, NUMBERS(OWN) },
#endif
#if defined(__aarch64__) || defined(__arm__)
	{ 4, 18, 15, 0, 7, { 0, 1, 2, 3, 4, 5 }, 4,
	  PERF_PLACES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, [30] = 14, 13, 15),
	  NUMBERS(ON_ARM), { 0, 289, 291 } },
#endif
#if defined(__riscv)
	{ 8, 32, 0, 10, 17, { 10, 11, 12, 13, 14, 15 }, 4, NULL, NUMBERS(OWN) },
#endif
#if defined(__powerpc64__)
	{ 8, 48, 32, 3, 0, { 3, 4, 5, 6, 7, 8 }, 4, NULL, NUMBERS(OWN), { 102, 334, 336 } },
#endif
#if defined(__s390x__)
	{ 8, 27, 1, 4, 3, { 4, 5, 6, 7, 8, 9 }, 2,
	  PERF_PLACES(2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17,
		      33, 34, 35, 36, 37, 38, 39, 40, [32] = 0, 1), NUMBERS(OWN), { 102 } },
#endif
};
// clang-format on

static uint64_t get(const struct trace_registers *registers, unsigned place)
{
	return registers->word_bytes == 8 ? registers->wide[place] : registers->narrow[place];
}

static void set(struct trace_registers *registers, unsigned place, uint64_t value)
{
	if (registers->word_bytes == 8)
		registers->wide[place] = value;
	else
		registers->narrow[place] = (uint32_t)value;
}

static int64_t get_signed(const struct trace_registers *registers, unsigned place)
{
	uint64_t value = get(registers, place);
	return registers->word_bytes == 8 ? (int64_t)value : (int32_t)value;
}

static bool set_transfer(int request, pid_t tid, unsigned set_name, struct iovec *io)
{
	return syscall(SYS_ptrace, (long)request, (long)tid, (long)set_name, io) == 0;
}

bool trace_registers_read(struct trace_registers *registers, pid_t tid)
{
	struct iovec io = { registers->wide, sizeof(registers->wide) };
	if (!set_transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io))
		return false;
	registers->bytes = io.iov_len;
#if defined(__s390x__)
	// A leaf saves registers in f0 to f7, which follow a control word.
	set_transfer(PTRACE_GETREGSET, tid, NT_PRFPREG,
		     &(struct iovec){ registers->wide + 32, 9 * sizeof(uint64_t) });
#endif
	ARRAY_EACH(abi, abis) {
		registers->abi = abi;
		registers->word_bytes = abi->word_bytes;
		if (io.iov_len == (size_t)abi->word_bytes * abi->words)
			return true;
	}
	return false;
}

bool trace_registers_write(const struct trace_registers *registers, pid_t tid)
{
	return set_transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS,
			    &(struct iovec){ (void *)registers->wide, registers->bytes });
}

uint64_t trace_register(const struct trace_registers *registers, unsigned number)
{
	const struct trace_abi *abi = registers->abi;
	if (abi->place_of_perf)
		return number < 34 ? get(registers, abi->place_of_perf[number]) : 0;
	return number < abi->words ? get(registers, number) : 0;
}

uint64_t trace_pc(const struct trace_registers *registers)
{
	return get(registers, registers->abi->pc);
}

#if defined(__powerpc64__)
// After `sc` an error is positive, and flagged in the condition register; after `scv` it is not.
#define CONDITION 38
#define TRAP 40
#define FAILED (UINT64_C(1) << 28)
#define AFTER_SC(registers) ((get(registers, TRAP) & 0xfff0) == 0xc00)
#endif

int64_t trace_result(const struct trace_registers *registers)
{
	int64_t result = get_signed(registers, registers->abi->result);
#if defined(__powerpc64__)
	if (AFTER_SC(registers) && get(registers, CONDITION) & FAILED)
		return -result;
#endif
	return result;
}

void trace_result_set(struct trace_registers *registers, int64_t result)
{
#if defined(__powerpc64__)
	if (AFTER_SC(registers)) {
		set(registers, CONDITION,
		    (get(registers, CONDITION) & ~FAILED) | (result < 0 ? FAILED : 0));
		result = result < 0 ? -result : result;
	}
#endif
	set(registers, registers->abi->result, (uint64_t)result);
}

static unsigned call_bytes(const struct trace_registers *registers)
{
#if defined(__aarch64__) || defined(__arm__)
	if (registers->word_bytes == 4 && get(registers, 16) & 0x20) // Thumb
		return 2;
#endif
	return registers->abi->call_bytes;
}

#if defined(__aarch64__)
static void running_call_set(pid_t tid, int number)
{
	set_transfer(PTRACE_SETREGSET, tid, 0x404, &(struct iovec){ &number, sizeof(number) });
}
#endif

#if TRACE_KNOWS_CALLS

#define ORIG_AX(registers) ((registers)->word_bytes == 8 ? 15 : 11)

// Once the kernel has moved a thread back to restart a call, its number looks like a result.
static bool is_restarting(const struct trace_registers *registers, pid_t tid, int64_t number)
{
	uint16_t code;
	return trace_result(registers) == number &&
	       (procfs_memory((uint32_t)tid, trace_pc(registers), &code, 2) != 2 ||
		code == 0x050f || code == 0x80cd); // syscall, int $0x80
}

static bool call_find(const struct trace_registers *registers, pid_t tid, struct system_call *call)
{
	int64_t number = get_signed(registers, ORIG_AX(registers));
	call->number = (uint64_t)number;
	return number >= 0 && !is_restarting(registers, tid, number);
}

#else

// Whether the last instruction was a system call. Elsewhere than on x86 the kernel has forgotten.
static bool follows_call(const struct trace_registers *registers, pid_t tid, uint64_t *number)
{
	uint8_t bytes[4] = { 0 };
	unsigned len = call_bytes(registers);
	procfs_memory((uint32_t)tid, trace_pc(registers) - len, bytes, len);
	uint32_t code = (uint32_t)cursor_uint(&(struct cursor){ bytes, len }, len, false);
	*number = get(registers, registers->abi->number);
#if defined(__s390x__)
	*number = bytes[1] ? bytes[1] : *number;
	return (code & 0xff) == 0x0a;
#elif defined(__riscv)
	return code == 0x73;
#elif defined(__powerpc64__)
	return code == 0x44000002 || code == 0x44000001;
#else
	return code == (registers->word_bytes == 8 ? 0xd4000001 : len == 2 ? 0xdf00 : 0xef000000);
#endif
}

// The result has taken the first argument's register, and ptrace does not show the kernel's copy.
static __attribute__((unused)) bool first_argument_ask(pid_t tid, struct system_call *call)
{
	SCOPED_BUF struct buf text = { 0 };
	char *at;
#if defined(__aarch64__)
	running_call_set(tid, (int)call->number); // /proc tells only of a thread in a call
#endif
	procfs_read((uint32_t)tid, "syscall", &text);
#if defined(__aarch64__)
	running_call_set(tid, NO_CALL);
#endif
	bool found = strtoll(buf_text(&text), &at, 10) == (long long)call->number && *at == ' ';
	call->arguments[0] = strtoull(at, NULL, 16);
	return found;
}

static bool call_find(const struct trace_registers *registers, pid_t tid, struct system_call *call)
{
	if (!follows_call(registers, tid, &call->number))
		return false;
#if defined(__s390x__)
	call->arguments[0] = get(registers, 26);
#elif defined(__powerpc64__)
	call->arguments[0] = get(registers, 34);
#else
	if (registers->word_bytes == 8)
		return first_argument_ask(tid, call);
	call->arguments[0] = get(registers, 17);
#endif
	return true;
}

#endif

// C libraries reach sendto and recvfrom by older calls where there are any. The rest of a transfer
// is made by the newer one.
static void socket_call_translate(const struct trace_registers *registers, pid_t tid,
				  struct system_call *call)
{
	const struct socket_calls *older = &registers->abi->older;
	bool sends = older->send && call->number == older->send;
	bool receives = older->receive && call->number == older->receive;
	if (older->multiplexer && call->number == older->multiplexer) {
		uint64_t which = call->arguments[0];
		uint8_t words[CALL_ARGUMENTS * sizeof(uint64_t)] = { 0 };
		procfs_memory((uint32_t)tid, call->arguments[1], words,
			      CALL_ARGUMENTS * (size_t)registers->word_bytes);
		for (size_t i = 0; i < CALL_ARGUMENTS; i++)
			call->arguments[i] =
				word_load(words + i * registers->word_bytes, registers->word_bytes);
		sends = which == SOCKET_SEND;
		receives = which == SOCKET_RECV;
		call->kind =
			which < sizeof(socket_call_kinds) ? socket_call_kinds[which] : CALL_OTHER;
	}
	if (sends || receives) {
		call->kind = sends ? CALL_SENDTO : CALL_RECVFROM;
		call->arguments[4] = call->arguments[5] = 0;
	}
}

bool trace_call_read(const struct trace_registers *registers, pid_t tid, struct system_call *call)
{
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		call->arguments[i] = get(registers, registers->abi->arguments[i]);
	if (!call_find(registers, tid, call))
		return false;
	call->kind = CALL_KIND_COUNT - 1;
	while (call->kind && (uint64_t)registers->abi->numbers[call->kind] != call->number)
		call->kind--;
	if (trace_result(registers) > 0)
		socket_call_translate(registers, tid, call);
	return true;
}

void trace_call_rewind(struct trace_registers *registers)
{
	set(registers, registers->abi->pc, trace_pc(registers) - call_bytes(registers));
}

void trace_call_set(struct trace_registers *registers, const struct system_call *call)
{
	const struct trace_abi *abi = registers->abi;
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		set(registers, abi->arguments[i], call->arguments[i]);
	set(registers, abi->number, call->kind ? (uint64_t)abi->numbers[call->kind] : call->number);
	trace_call_rewind(registers);
}

void trace_call_enter(pid_t tid)
{
#if defined(__s390x__)
	// The instruction may hold a number of its own. At this stop, r2 overrides that.
	struct trace_registers registers;
	if (!trace_registers_read(&registers, tid))
		return;
	set(&registers, registers.abi->result, get(&registers, registers.abi->number));
	trace_registers_write(&registers, tid);
#else
	(void)tid;
#endif
}

static __attribute__((unused)) void register_write(struct trace_registers registers, pid_t tid,
						   unsigned place, uint64_t value)
{
	set(&registers, place, value);
	trace_registers_write(&registers, tid);
}

// By this stop, some kernels have overwritten the register that will take the result.
void trace_call_cancel(struct trace_registers *registers, pid_t tid)
{
	const struct trace_abi *abi = registers->abi;
	uint64_t harmless = (uint64_t)abi->numbers[CALL_GETPID];
#if defined(__aarch64__)
	running_call_set(tid, (int)harmless);
#elif defined(__arm__)
	trace_request(23, (uint32_t)tid, (uintptr_t)harmless); // PTRACE_SET_SYSCALL
#elif defined(__s390x__)
	register_write(*registers, tid, abi->result, harmless);
	set(registers, abi->result, get(registers, 26));
#elif TRACE_KNOWS_CALLS
	register_write(*registers, tid, ORIG_AX(registers), harmless);
	set(registers, abi->result, get(registers, ORIG_AX(registers)));
	set(registers, ORIG_AX(registers), (uint64_t)NO_CALL);
#else
#if defined(__riscv)
	uint64_t info[5] = { [4] = get(registers, abi->result) }; // the first argument comes last
	syscall(SYS_ptrace, 0x420eL, (long)tid, sizeof(info), info); // PTRACE_GET_SYSCALL_INFO
	set(registers, abi->result, info[4]);
#endif
	register_write(*registers, tid, abi->number, harmless);
#endif
}
