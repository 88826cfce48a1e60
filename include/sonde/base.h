// Language helpers and allocation.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_EACH(item, array) \
	for (__typeof__((array)[0]) *item = (array); (item) < (array) + ARRAY_LEN(array); (item)++)
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define MUST_USE __attribute__((warn_unused_result))
#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_FREE SCOPED(mem_release)
#define SCOPED_FD SCOPED(fd_release)

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
// For comparison functions: -1, 0 or 1.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

// Each program defines this: it says that memory ran out, and exits. Sizes that come from outside
// are capped before they reach the allocator, so the functions below never return NULL.
_Noreturn void mem_exhausted(void);

static inline void *mem_check(void *block)
{
	if (!block)
		mem_exhausted();
	return block;
}

static inline void *mem_zalloc(size_t count, size_t size)
{
	return mem_check(calloc(count ? count : 1, size));
}

static inline void *mem_resize(void *block, size_t count, size_t size)
{
	size_t bytes;
	if (__builtin_mul_overflow(count, size, &bytes))
		mem_exhausted();
	return mem_check(realloc(block, bytes ? bytes : 1));
}

#define MEM_NEW(type) ((type *)mem_zalloc(1, sizeof(type)))

static inline void mem_release(void *pointer_to_block)
{
	free(*(void **)pointer_to_block);
}

// Hands a SCOPED_FREE pointer over to the caller.
#define MEM_TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

static inline char *str_dup(const char *text)
{
	return mem_check(strdup(text));
}

// A C string from counted bytes; it ends at their first NUL.
static inline char *str_from(const void *bytes, size_t len)
{
	return mem_check(strndup(len ? bytes : "", len));
}

PRINTF_LIKE(1, 0) static inline char *str_vformat(const char *format, va_list args)
{
	char *text = NULL;
	if (vasprintf(&text, format, args) < 0)
		mem_exhausted();
	return text;
}

PRINTF_LIKE(1, 2) static inline char *str_format(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = str_vformat(format, args);
	va_end(args);
	return text;
}

// Frees *slot, and gives it ownership of `text`.
static inline void str_replace(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}

static inline bool str_eq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool str_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool str_ends(const char *text, const char *suffix)
{
	size_t len = strlen(text);
	size_t tail = strlen(suffix);
	return len >= tail && str_eq(text + len - tail, suffix);
}

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static inline char *path_dir(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? str_from(path, slash == path ? 1 : (size_t)(slash - path)) : str_dup(".");
}

static inline void fd_release(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
