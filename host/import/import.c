#include "host/import/import.h"

#include <sys/file.h>

#include "host/import/caveats.h"
#include "host/import/epilogue.h"

static void files_gather(struct shelf *shelf, struct search *search, struct remote *remote,
			 struct console *console)
{
	cache_init(&shelf->cache, shelf->result->binaries_dir);
	console_status(console, "looking for binaries");
	gather_here(shelf, search);
	console->status(console, NULL);
	if (remote)
		gather_remote(shelf, search, remote);
	cache_deinit(&shelf->cache);
}

static struct err *contents_check(const struct conversion *conversion)
{
	const struct reader *reader = &conversion->reader;
	if (!conversion->recording.events.list.len)
		return err_new(ERR_FAILED,
			       "%s ends before it names any event; check that 'perf record' ran",
			       reader->name);
	if (reader->has_parts && reader->sources.len == 1 && !conversion->tally.samples)
		return err_new(ERR_FAILED,
			       "%s has only the header of a recording by 'perf record --threads'; "
			       "give the whole folder, with its data.0 and the other parts",
			       reader->name);
	return NULL;
}

struct err *import_run(struct conversion *conversion, const struct result *result,
		       struct search *search, struct remote *remote, struct console *console)
{
	SCOPED(receipt_deinit) struct receipt receipt = { 0 };
	SCOPED_FD int fd =
		open(result->stream_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FS_PRIVATE_FILE);
	if (fd < 0)
		return err_os(errno, "write %s", result->stream_path);
	flock(fd, LOCK_EX);
	conversion->writer.fd = fd;
	conversion_run(conversion, console);
	console->status(console, NULL);
	TRY(contents_check(conversion));
	files_gather(&(struct shelf){ conversion, result, &receipt }, search, remote, console);
	epilogue_write(conversion);
	if (conversion->writer.failure)
		return err_os(conversion->writer.failure, "write %s", result->stream_path);
	if (close(fd_take(&fd)) != 0)
		return err_os(errno, "write %s", result->stream_path);
	receipt.failure = caveats_shortfall(conversion);
	receipt.stream_bytes = conversion->writer.bytes;
	receipt.samples = conversion->tally.samples;
	return receipt_save(&receipt, result);
}
