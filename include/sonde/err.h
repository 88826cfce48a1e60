// Errors as values. NULL is success. A message names the cause and, after a semicolon, the remedy.
#pragma once

#include <errno.h>

#include "sonde/base.h"

#define NEVER_NULL __attribute__((returns_nonnull))

enum err_kind {
	ERR_FAILED,
	ERR_USAGE,	 // the command line is wrong
	ERR_LINK,	 // the connection failed; another attempt may work
	ERR_UNSUPPORTED, // this way cannot do it; another may
};

struct err {
	enum err_kind kind;
	char *message;
};

PRINTF_LIKE(2, 3)
NEVER_NULL MUST_USE static inline struct err *err_new(enum err_kind kind, const char *format, ...)
{
	struct err *err = MEM_NEW(struct err);
	va_list args;
	va_start(args, format);
	*err = (struct err){ kind, str_vformat(format, args) };
	va_end(args);
	return err;
}

static inline const char *errno_remedy(int code)
{
	switch (code) {
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
		return "; free some space there, or choose another folder";
	case EACCES:
	case EROFS:
		return "; check its permissions, or choose another place";
	case ENOENT:
	case ENOTDIR:
	case EISDIR:
	case ELOOP:
		return "; check the path";
	case ENAMETOOLONG:
		return "; choose a shorter path";
	case EIO:
	case ESTALE:
		return "; check the disk or the file server, and try again";
	case ENOMEM:
		return "; free some memory, or raise the limit with 'ulimit -v'";
	case EMFILE:
		return "; raise the limit with 'ulimit -n'";
	default:
		return "";
	}
}

// "cannot WHAT: the system's reason; the usual remedy".
PRINTF_LIKE(2, 3)
NEVER_NULL MUST_USE static inline struct err *err_os(int code, const char *what, ...)
{
	va_list args;
	va_start(args, what);
	char *action = str_vformat(what, args);
	va_end(args);
	struct err *err =
		err_new(ERR_FAILED, "cannot %s: %s%s", action, strerror(code), errno_remedy(code));
	free(action);
	return err;
}

static inline void err_destroy(struct err *err)
{
	if (err)
		free(err->message);
	free(err);
}

static inline void err_release(struct err **err)
{
	err_destroy(*err);
	*err = NULL;
}

#define TRY(call) \
	do { \
		struct err *try_err_ = (call); \
		if (try_err_) \
			return try_err_; \
	} while (0)
