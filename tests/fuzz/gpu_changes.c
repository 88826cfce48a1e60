// The agent's side: successive contents of one fdinfo, with NULs between them.
#include <assert.h>
#include <sys/mman.h>

#include "sonde/io.h"
#include "target-agent/watched.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(watchlist_deinit) struct watchlist list = { 0 };
	SCOPED_FD int fd = memfd_create("fdinfo", MFD_CLOEXEC);
	VEC_PUSH(&list.all, { str_format("/proc/self/fd/%d", fd), 0, 1, str_dup(""), str_dup("") });
	for (size_t at = 0, len; at < size; at += len + 1) {
		len = strnlen((const char *)data + at, size - at);
		if (ftruncate(fd, 0) != 0 || pwrite(fd, data + at, len, 0) < 0)
			return 0;
		const Pb__Readings__Text *text = watched_read(list.all.at);
		assert(!text || !text->text.len ||
		       (!memcmp(text->text.data, "drm-", 4) &&
			text->text.data[text->text.len - 1] == '\n'));
	}
	return 0;
}
