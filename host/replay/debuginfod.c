#include "host/replay/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#define LIBRARY "libdebuginfod.so.1"
#define CALL(servers, function) ((__typeof__(&function))dlsym((servers)->library, #function))

static bool servers_ready(struct debuginfod *servers)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!servers->tried && urls && urls[strspn(urls, " ")]) {
		servers->library = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
		servers->client = servers->library ? CALL(servers, debuginfod_begin)() : NULL;
		if (!servers->client)
			console_note(servers->console, "DEBUGINFOD_URLS is set, but " LIBRARY
						       " cannot be loaded; install libdebuginfod1");
	}
	servers->tried = true;
	return servers->client && !servers->broken;
}

char *debuginfod_get(struct debuginfod *servers, const char *build_id, bool program)
{
	char *path = NULL;
	if (!build_id || !servers_ready(servers))
		return NULL;
	console_status(servers->console, "asking debuginfod for %s", build_id);
	SCOPED_FD int fd = (program ? CALL(servers, debuginfod_find_executable)
				    : CALL(servers, debuginfod_find_debuginfo))(
		servers->client, (const unsigned char *)build_id, 0, &path);
	// A server that is down would cost its timeout for every module.
	if (fd < 0 && fd != -ENOENT) {
		servers->broken = true;
		console_note(servers->console,
			     "debuginfod does not answer (%s); check DEBUGINFOD_URLS, then run "
			     "'sonde finalize'",
			     strerror(-fd));
	}
	return fd < 0 ? NULL : path;
}

void debuginfod_close(struct debuginfod *servers)
{
	if (servers->client)
		CALL(servers, debuginfod_end)(servers->client);
	if (servers->library)
		dlclose(servers->library);
}
