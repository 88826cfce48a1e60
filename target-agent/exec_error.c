#include "target-agent/exec_error.h"

#include <sys/statvfs.h>

#include "sonde/io.h"
#include "target-agent/machine.h"

// The first file of that name in PATH, or else the name itself. The caller frees it.
static char *path_search(const char *name)
{
	const char *list = getenv("PATH");
	SCOPED(str_vec_deinit) struct str_vec folders = { 0 };
	if (list && *name && !strchr(name, '/'))
		str_vec_split(&folders, list, ":");
	for (size_t i = 0; i < folders.len; i++) {
		struct stat status;
		SCOPED_FREE char *path = str_format("%s/%s", folders.at[i], name);
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
			return MEM_TAKE(path);
	}
	return str_dup(name);
}

static struct err *missing(const char *file, bool is_local)
{
	const char *remedy =
		is_local ? "check the name"
			 : "check the name, or add -upload to copy it there from this host";
	SCOPED_FREE char *folder = getcwd(NULL, 0);
	if (access(file, F_OK) == 0 && strchr(file, '/'))
		return err_new(ERR_FAILED,
			       "cannot run %s: its interpreter or dynamic loader is missing; check "
			       "its #! line, or link it statically",
			       file);
	if (access(file, F_OK) == 0)
		return err_new(ERR_FAILED,
			       "no such program in PATH: %s; write ./%s for the one in %s", file,
			       file, folder ? folder : ".");
	// ssh gives its words to a shell, and people expect the same here.
	if (file[strcspn(file, "=/")] == '=' && strcspn(file, "=") < strcspn(file, " "))
		return err_new(ERR_FAILED,
			       "no such program: %s; set variables with -env NAME=VALUE", file);
	if (file[strcspn(file, " /")] == ' ')
		return err_new(ERR_FAILED,
			       "no such program: '%s'; no shell reads it, so leave out the "
			       "quotes, or write -- sh -c '...'",
			       file);
	if (!strchr(file, '/'))
		return err_new(ERR_FAILED, "no such program in PATH: %s; give its path, or %s",
			       file, remedy);
	if (file[0] != '/' && folder)
		return err_new(ERR_FAILED, "no such program: %s (from %s); %s", file, folder,
			       remedy);
	return err_new(ERR_FAILED, "no such program: %s; %s", file, remedy);
}

static struct err *denied(const char *file)
{
	struct stat status;
	struct statvfs mount;
	if (stat(file, &status) == 0 && S_ISDIR(status.st_mode))
		return err_new(ERR_FAILED, "cannot run %s: it is a folder; name the program in it",
			       file);
	if (statvfs(file, &mount) == 0 && mount.f_flag & ST_NOEXEC)
		return err_new(
			ERR_FAILED,
			"cannot run %s: its file system is mounted noexec; move it elsewhere",
			file);
	return err_new(ERR_FAILED,
		       "cannot run %s: permission denied; check the path, and make it executable "
		       "with 'chmod +x'",
		       file);
}

struct err *exec_error(const char *name, int code, bool is_local)
{
	SCOPED_FREE char *file = path_search(name);
	// execvp() says this of a folder in PATH that it may not search, too.
	if (code == EACCES && !strchr(file, '/'))
		code = ENOENT;
	switch (code) {
	case ENOENT:
	case ENOTDIR:
		return missing(file, is_local);
	case EACCES:
		return denied(file);
	case ENOEXEC:
		return err_new(ERR_FAILED,
			       "cannot run %s: it is no " AGENT_ARCH
			       " program, and has no #! line; build it for " AGENT_ARCH,
			       path_base(file));
	case ETXTBSY:
		return err_new(ERR_FAILED,
			       "cannot run %s: it is still being written; let its build or its "
			       "copy finish",
			       file);
	case E2BIG:
		return err_new(
			ERR_FAILED,
			"cannot run %s: its arguments and environment are too long; pass fewer, "
			"or raise 'ulimit -s'",
			file);
	default:
		return err_new(ERR_FAILED, "cannot run %s: %s; see that it starts without sonde",
			       file, strerror(code));
	}
}
