#include "host/cli/destination.h"

#define WIDTH_MAX 10000

static FILE *draft_file(struct destination *destination)
{
	struct stat status;
	bool exists = lstat(destination->path, &status) == 0;
	if (exists && (!S_ISREG(status.st_mode) || access(destination->path, W_OK) != 0))
		return NULL;
	mode_t mode = exists ? status.st_mode & 0777 : 0666;
	SCOPED_FREE char *dir = path_dir(destination->path);
	SCOPED(err_release) struct err *err = draft_open_with_mode(&destination->draft, dir, mode);
	return err ? NULL : fdopen(fcntl(destination->draft.fd, F_DUPFD_CLOEXEC, 0), "w");
}

struct err *destination_open(struct destination *destination, const struct arguments *arguments,
			     struct output *output)
{
	const char *path = destination->path = argument(arguments, OPT_REPORT_OUTPUT);
	size_t width = 0;
	const char *given = argument(arguments, OPT_REPORT_WIDTH);
	if (given && !str_eq(given, "0"))
		TRY(argument_count(arguments, OPT_REPORT_WIDTH, &width));
	if (path && !str_eq(path, "-")) {
		destination->file = draft_file(destination);
		if (!destination->file) {
			draft_deinit(&destination->draft);
			destination->file = fopen(path, "we");
		}
		if (!destination->file)
			return err_os(errno, "write %s", path);
		*output = (struct output){ destination->file, output->format, output->delimiter };
	}
	output->columns = given ? MIN(width, WIDTH_MAX) : output->columns;
	return NULL;
}

struct err *destination_finish(struct destination *destination)
{
	if (!destination->file)
		return NULL;
	bool failed = ferror(destination->file);
	if (fclose(MEM_TAKE(destination->file)) != 0 || failed)
		return err_os(errno, "write %s", destination->path);
	return destination->draft.fd < 0 ? NULL
					 : draft_publish(&destination->draft, destination->path);
}

void destination_close(struct destination *destination)
{
	if (destination->file)
		fclose(destination->file);
	draft_deinit(&destination->draft);
}
