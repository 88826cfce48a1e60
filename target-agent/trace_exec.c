#include "target-agent/trace_exec.h"

#include <elf.h>
#include <fcntl.h>

#include "proto/sieve.h"
#include "target-agent/procfs.h"
#include "target-agent/trace_descriptor.h"

// The exec maps 128 KiB of stack below the arguments.
#define SCRATCH_DEPTH_BYTES (64 * KIB)
// O_PATH and AT_EMPTY_PATH, which old C libraries lack.
#define ONLY_PATH 010000000
#define EMPTY_PATH 0x1000
#define OWN_FILE "/proc/self/exe"

// What a path or a descriptor leads to.
enum found {
	FOUND_NOTHING,
	FOUND_OTHER,
	FOUND_PROGRAM,
};

void initial_stack_read(struct initial_stack *stack, uint32_t pid, unsigned word_bytes)
{
	SCOPED_BUF struct buf auxv = { 0 };
	struct process_stat stat = { 0 };
	size_t pair_bytes = 2 * (size_t)word_bytes;
	procfs_stat(pid, &stat);
	procfs_read(pid, "auxv", &auxv);
	stack->argv = stat.stack_start + word_bytes;
	stack->name = 0;
	for (size_t at = 0; !stack->name && at + pair_bytes <= auxv.len; at += pair_bytes)
		if (word_load(auxv.at + at, word_bytes) == AT_EXECFN)
			stack->name = word_load(auxv.at + at + word_bytes, word_bytes);
	if (!stat.stack_start || stack->name < stack->argv)
		return;
	size_t before_name = (size_t)(stack->name - stack->argv);
	size_t most = before_name + PATH_MAX_BYTES;
	size_t got = procfs_memory(pid, stack->argv, buf_room(&stack->bytes, most + 1), most);
	stack->bytes.at[got] = 0;
	stack->bytes.len = got > before_name ? before_name : 0;
}

static const char *text_at(const struct initial_stack *stack, uint64_t address)
{
	return address - stack->argv <= stack->bytes.len
		       ? (const char *)stack->bytes.at + (address - stack->argv)
		       : "";
}

// Gives the address of the first argument after argv[0] that is `text`, or else of their end.
static uint64_t argument_find(const struct initial_stack *stack, unsigned word_bytes,
			      const char *text)
{
	size_t at = 0;
	for (uint64_t argument; at + word_bytes <= stack->bytes.len &&
				(argument = word_load(stack->bytes.at + at, word_bytes));
	     at += word_bytes)
		if (at && text && str_eq(text_at(stack, argument), text))
			break;
	return stack->argv + at;
}

// Of a name that fexecve() makes; otherwise -1.
static int descriptor_named(const char *name)
{
	const char *number = path_base(name);
	size_t folder = (size_t)(number - name);
	bool fits = (folder == strlen("/dev/fd/") && str_starts(name, "/dev/fd/")) ||
		    (folder == strlen("/proc/self/fd/") && str_starts(name, "/proc/self/fd/"));
	return fits ? (int)strtoul(number, NULL, 10) : -1;
}

static enum found descriptor_look(const struct remote *remote, int fd)
{
	struct stat file;
	struct stat program;
	if (!descriptor_status(remote->tid, fd, &file) ||
	    !descriptor_status(remote->tid, DESCRIPTOR_OF_PROGRAM, &program))
		return FOUND_NOTHING;
	return file.st_dev == program.st_dev && file.st_ino == program.st_ino ? FOUND_PROGRAM
									      : FOUND_OTHER;
}

// Only the process knows its root, its mounts and its own /proc/self. The path stays at `scratch`.
static int path_open(const struct remote *remote, uint64_t scratch, const char *path)
{
	if (!remote_write(remote, scratch, path, strlen(path) + 1))
		return -1;
	return (int)REMOTE_CALL(remote, CALL_OPENAT, (uint64_t)AT_FDCWD, scratch,
				ONLY_PATH | O_CLOEXEC);
}

static enum found path_look(const struct remote *remote, uint64_t scratch, const char *path)
{
	int fd = path_open(remote, scratch, path);
	enum found found = descriptor_look(remote, fd);
	if (fd >= 0)
		REMOTE_CALL(remote, CALL_CLOSE, (uint64_t)fd);
	return found;
}

// The first exec has closed it, and its number may be the process's name.
static void descriptor_reopen(const struct remote *remote, uint64_t scratch, int fd)
{
	int opened = path_open(remote, scratch, OWN_FILE);
	if (opened < 0 || opened == fd)
		return;
	REMOTE_CALL(remote, CALL_DUP3, (uint64_t)opened, (uint64_t)fd, O_CLOEXEC);
	REMOTE_CALL(remote, CALL_CLOSE, (uint64_t)opened);
}

bool exec_prepare(const struct remote *remote, const struct initial_stack *stack,
		  struct system_call *call, int *lent_fd)
{
	if (!stack->bytes.len ||
	    !remote_write(remote, stack->argv, stack->bytes.at, stack->bytes.len))
		return false;
	unsigned word_bytes = remote->own.word_bytes;
	const char *name = text_at(stack, stack->name);
	uint64_t scratch = stack->argv - SCRATCH_DEPTH_BYTES;
	uint64_t argv_end = argument_find(stack, word_bytes, NULL);
	uint64_t envp = argv_end + word_bytes;
	int fd = descriptor_named(name);
	if (fd >= 0 && !descriptor_look(remote, fd))
		descriptor_reopen(remote, scratch, *lent_fd = fd);
	enum found found = fd >= 0 ? descriptor_look(remote, fd) : path_look(remote, scratch, name);
	// Before a script's path the kernel has put its interpreter, and will again.
	uint64_t argv = found == FOUND_OTHER ? argument_find(stack, word_bytes, name) : stack->argv;
	if (!found || argv == argv_end) {
		SCOPED_FREE char *path = procfs_executable((uint32_t)remote->tid);
		*call = (struct system_call){ CALL_EXECVE, 0, { scratch, stack->argv, envp } };
		return path_look(remote, scratch, path) == FOUND_PROGRAM ||
		       path_look(remote, scratch, OWN_FILE) == FOUND_PROGRAM;
	}
	if (fd >= 0 && str_starts(name, "/dev"))
		*call = (struct system_call){
			CALL_EXECVEAT,
			0,
			{ (uint64_t)fd, stack->name + strlen(name), argv, envp, EMPTY_PATH },
		};
	else
		*call = (struct system_call){ CALL_EXECVE, 0, { stack->name, argv, envp } };
	return true;
}
