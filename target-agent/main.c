// The agent: a static program that sonde places on a target. Nobody runs it by hand.
#include "sonde/digest.h"
#include "target-agent/server.h"

void mem_exhausted(void)
{
	fputs("sonde-agent: out of memory\n", stderr);
	_exit(1);
}

// Proves that the file is whole, and that its folder lets it run.
static int print_own_digest(const char *path)
{
	struct stat status;
	struct digest digest;
	SCOPED_FD int fd = io_open_regular(path, &status);
	if (fd < 0 || !digest_file(fd, (uint64_t)status.st_size, &digest))
		return 1;
	puts(digest_text(&digest).text);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && str_eq(argv[1], "digest"))
		return print_own_digest(argv[0]);
	if (argc != 2 || !str_eq(argv[1], "serve")) {
		fputs("sonde-agent: 'sonde collect' starts this program by itself; it is safe to "
		      "delete\n",
		      stderr);
		return 2;
	}
	SCOPED_FREE char *self = realpath(argv[0], NULL);
	SCOPED_FREE char *home = path_dir(self ? self : argv[0]);
	server_run(home);
	return 0;
}
