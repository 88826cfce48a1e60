#include "target-agent/upload.h"

#include <sys/file.h>

#include "proto/lz4_block.h"
#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"
#include "target-agent/owner.h"

static struct err *storing_failure(int reason, const char *name, const char *home)
{
	return err_new(ERR_FAILED,
		       "cannot store %s in %s: %s; make room there, or choose another folder with "
		       "-target-install-dir",
		       path_base(name), home, strerror(reason));
}

static struct err *upload_begin(struct upload *upload, const char *home, ProtobufCBinaryData name)
{
	SCOPED_FREE char *dir = str_format("%s/sonde-upload-XXXXXX", home);
	SCOPED_FREE char *given = pb_to_text(name);
	if (!mkdtemp(dir))
		return storing_failure(errno, given, home);
	upload->path = str_format("%s/%s", dir, path_base(given));
	upload->lock_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	flock(upload->lock_fd, LOCK_SH | LOCK_NB);
	upload->dir = MEM_TAKE(dir);
	return NULL;
}

static struct err *upload_write(struct upload *upload, const char *home, const Pb__Upload *slice)
{
	SCOPED_BUF struct buf bytes = { 0 };
	struct err *err = upload->path ? NULL : upload_begin(upload, home, slice->name);
	if (!upload->path)
		return err;
	if (!lz4_block_unpack(&bytes, cursor_over(slice->data.data, slice->data.len),
			      FILE_SLICE_BYTES))
		return err_new(ERR_FAILED, "%s arrived damaged; try again",
			       path_base(upload->path));
	SCOPED_FD int fd = open(upload->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0700);
	if (fd < 0 || !io_write_all(fd, bytes.at, bytes.len))
		return storing_failure(errno, upload->path, home);
	return NULL;
}

void upload_append(struct upload *upload, const char *home, const Pb__Upload *slice)
{
	SCOPED_AS_OWNER;
	if (!upload->failure)
		upload->failure = upload_write(upload, home, slice);
}

void upload_remove(const struct upload *upload)
{
	if (!upload->path)
		return;
	SCOPED_AS_OWNER;
	unlink(upload->path);
	rmdir(upload->dir);
}

void upload_deinit(struct upload *upload)
{
	if (upload->path)
		fd_release(&upload->lock_fd);
	free(upload->path);
	free(upload->dir);
	err_destroy(upload->failure);
	*upload = (struct upload){ 0 };
}
