#include "host/binary/expansions.h"

#include <sys/mman.h>

#include "host/base/fs.h"
#include "sonde/digest.h"

#define KEPT_MIN_BYTES (128 * KIB)
#define KEPT_MAX_BYTES (256 * MIB)

static char *expansion_path(const char *dir, struct cursor packed, size_t len)
{
	if (!dir || len < KEPT_MIN_BYTES || len > KEPT_MAX_BYTES)
		return NULL;
	struct digest digest = digest_of(packed.at, packed.left);
	return str_format("%s/%s.expanded", dir, digest_text(&digest).text);
}

// The hash of the contents follows them, so that a damaged file gives no wrong line.
void *expansion_map(const char *dir, struct cursor packed, size_t len)
{
	struct stat status;
	struct digest stated;
	SCOPED_FREE char *path = expansion_path(dir, packed, len);
	SCOPED_FD int fd = path ? io_open_regular(path, &status) : -1;
	if (fd < 0 || pread(fd, &stated, sizeof(stated), (off_t)len) != sizeof(stated))
		return NULL;
	void *plain = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	if (plain == MAP_FAILED)
		return NULL;
	struct digest found = digest_of(plain, len);
	if (digest_eq(&found, &stated))
		return plain;
	munmap(plain, len);
	return NULL;
}

static struct err *expansion_write(const char *dir, const char *path, const void *plain, size_t len)
{
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	struct digest digest = digest_of(plain, len);
	TRY(draft_open(&draft, dir));
	TRY(draft_write(&draft, plain, len));
	TRY(draft_write(&draft, &digest, sizeof(digest)));
	return draft_publish(&draft, path);
}

void expansion_store(const char *dir, struct cursor packed, const void *plain, size_t len)
{
	SCOPED_FREE char *path = expansion_path(dir, packed, len);
	if (path)
		err_destroy(expansion_write(dir, path, plain, len));
}
