// Whole reads and writes. On failure they return false and leave the reason in errno.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "sonde/buf.h"

static inline bool io_would_block(void)
{
	return errno == EAGAIN || errno == EINTR;
}

static inline void io_set_nonblocking(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static inline bool io_write_all(int fd, const void *bytes, size_t len)
{
	for (const uint8_t *at = bytes; len;) {
		ssize_t done = write(fd, at, len);
		if (done < 0 && !io_would_block())
			return false;
		if (done < 0) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
			continue;
		}
		at += done;
		len -= (size_t)done;
	}
	return true;
}

// One read of at most `most` bytes, appended to `out`.
static inline ssize_t io_read_some(int fd, struct buf *out, size_t most)
{
	ssize_t got = read(fd, buf_room(out, most), most);
	if (got > 0)
		out->len += (size_t)got;
	return got;
}

// Appends to `out` until the end of the file, or until `out` holds `most` bytes.
static inline bool io_read_all(int fd, struct buf *out, size_t most)
{
	while (out->len < most) {
		// Most files are a few lines, and musl would map and unmap a large buffer for each.
		size_t step = MIN(MAX(out->len, 2 * KIB), 64 * KIB);
		ssize_t got = io_read_some(fd, out, MIN(most - out->len, step));
		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return false;
	}
	return true;
}

// Opens a regular file for reading, and nothing else: a FIFO could block, and a device could act.
static inline int io_open_regular(const char *path, struct stat *status)
{
	if (stat(path, status) != 0)
		return -1;
	errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
	if (!S_ISREG(status->st_mode))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode)))
		fd_release(&fd);
	return fd;
}

static inline bool io_read_file(const char *path, struct buf *out, size_t most)
{
	struct stat status;
	SCOPED_FD int fd = io_open_regular(path, &status);
	return fd >= 0 && io_read_all(fd, out, most);
}
