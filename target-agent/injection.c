#include "target-agent/injection.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/inlet.h"
#include "proto/rendezvous.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/file_open.h"
#include "target-agent/loaders.h"
#include "target-agent/owner.h"

#define PRELOAD_VARIABLE "SONDE_PRELOAD"
#define NOT_TIMED "kernels and transfers are not timed: "

// As the program would have it; empty if it is not set. The caller frees it.
static char *variable_get(const Pb__Program *program, const char *name)
{
	size_t len = strlen(name);
	for (size_t i = program->n_environment; i--;) {
		ProtobufCBinaryData setting = program->environment[i];
		if (setting.len > len && setting.data[len] == '=' &&
		    !memcmp(setting.data, name, len))
			return str_from(setting.data + len + 1, setting.len - len - 1);
	}
	const char *own = program->whole_environment ? NULL : getenv(name);
	return str_dup(own ? own : "");
}

// Puts `value` before or after what the user has there.
static void variable_extend(struct injection *injection, const Pb__Program *program,
			    const char *name, const char *value, bool goes_first)
{
	SCOPED_FREE char *own = variable_get(program, name);
	VEC_PUSH(&injection->added, str_format("%s=%s%s%s", name, goes_first ? value : own,
					       *own ? ":" : "", goes_first ? own : value));
}

static char *path_resolve(const Pb__Program *program, const char *path)
{
	SCOPED_FREE char *folder = pb_to_text(program->working_dir);
	return *path == '/' || !*folder ? str_dup(path) : str_format("%s/%s", folder, path);
}

// As execvp() will find it; NULL if it will not.
static char *program_find(const Pb__Program *program, const char *file)
{
	SCOPED_FREE char *list = variable_get(program, "PATH");
	SCOPED(str_vec_deinit) struct str_vec folders = { 0 };
	str_vec_split(&folders, strchr(file, '/') ? "." : list, ":");
	for (size_t i = 0; i < folders.len; i++) {
		SCOPED_FREE char *joined =
			str_format("%s/%s", *file == '/' ? "" : folders.at[i], file);
		SCOPED_FREE char *path = path_resolve(program, joined);
		if (access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

// Preloading reaches every child, and some mind it, so it is only for a loader that needs it.
static void program_study(struct injection *injection, const Pb__Program *program, const char *file)
{
	struct stat status;
	SCOPED(str_vec_deinit) struct str_vec folders = { 0 };
	SCOPED_FREE char *wish = variable_get(program, PRELOAD_VARIABLE);
	SCOPED_FREE char *list = variable_get(program, "LD_LIBRARY_PATH");
	SCOPED_FREE char *path = program_find(program, file);
	SCOPED_FREE char *origin = path_dir(path ? path : "");
	SCOPED_FD int fd = path ? io_open_regular(path, &status) : -1;
	str_vec_split(&folders, list, ":;");
	enum linkage linkage = linkage_read(fd, origin, &folders);
	for (size_t i = 0; i < folders.len; i++)
		str_replace(&folders.at[i], path_resolve(program, folders.at[i]));
	injection->preloads = *wish ? !str_eq(wish, "0")
				    : linkage != LINKAGE_FOREIGN && loader_found_is_old(&folders);
	if (linkage == LINKAGE_STATIC)
		injection->obstacle =
			"the program is linked statically, and cannot load the library "
			"that times them; link it dynamically";
	else if (linkage == LINKAGE_FOREIGN)
		injection->obstacle =
			"the program is a 32-bit one, and cannot load the library that "
			"times them; build it for 64 bits";
	else if (fd >= 0 && status.st_mode & (S_ISUID | S_ISGID))
		injection->obstacle = "the program is set-uid or set-gid, and so loads no library "
				      "from outside; run a copy without that bit";
}

static bool listen_begin(struct injection *injection)
{
	struct sockaddr_un address = { 0 };
	SCOPED_FREE char *name = str_format("%d-%" PRIx64, (int)getpid(), clock_now_ns());
	SCOPED_AS_OWNER;
	injection->listen_fd = rendezvous_listen("inlet", name);
	if (getsockname(injection->listen_fd, (struct sockaddr *)&address,
			&(socklen_t){ sizeof(address) - 1 }) != 0)
		return false;
	VEC_PUSH(&injection->added, str_format(INLET_VARIABLE "=%s", address.sun_path + 1));
	return true;
}

static const char *refusal(const struct upload *library, const Pb__Program *program)
{
	if (!program)
		return "the library that times them can only be loaded as a program starts; let "
		       "sonde launch the program";
	if (INJECTION_IS_POSSIBLE && library->failure)
		return library->failure->message;
	if (!INJECTION_IS_POSSIBLE || !library->path)
		return "this sonde has the library that times them only for x86_64 and aarch64; "
		       "the rest of the profile is not affected";
	if (strpbrk(library->path, ": "))
		return "the agent's folder has a colon or a space in its path, which a list of "
		       "libraries cannot hold; choose another with -target-install-dir";
	return NULL;
}

void injection_offer(struct injection *injection, const struct upload *library,
		     Pb__Program *program, const char *file, struct outbox *outbox)
{
	const char *reason = refusal(library, program);
	if (INJECTION_IS_POSSIBLE && !reason && !listen_begin(injection))
		reason = "the agent may not listen on a Unix socket; permit it that";
	if (!INJECTION_IS_POSSIBLE || reason || !program) {
		outbox_warn(outbox, NOT_TIMED "%s", reason);
		return;
	}
	SCOPED_FREE char *first = pb_to_text(program->argv[0]);
	injection->is_offered = true;
	program_study(injection, program, file ? file : first);
	// The first layer is the one nearest the driver, so the user's own see no difference
	// either.
	variable_extend(injection, program, "OPENCL_LAYERS", library->path, true);
	if (injection->preloads) {
		variable_extend(injection, program, "LD_PRELOAD", library->path, false);
		// A program under ASan would refuse to start behind a preloaded library.
		variable_extend(injection, program, "ASAN_OPTIONS", "verify_asan_link_order=0",
				true);
	}
	for (size_t i = 0; i < program->n_environment; i++)
		VEC_PUSH(&injection->environment, program->environment[i]);
	VEC_EACH(setting, &injection->added)
		VEC_PUSH(&injection->environment, pb_text(*setting));
	program->environment = injection->environment.at;
	program->n_environment = injection->environment.len;
}

void injection_see_file(struct injection *injection, uint32_t tid, const struct mapping *mapping)
{
	if (!str_starts(path_base(mapping->path), "libOpenCL") ||
	    map_claim(&injection->files_seen, mapping->device, mapping->inode)->value++)
		return;
	SCOPED_FD int fd = file_open_mapped(tid, mapping);
	if (loader_is_old(fd))
		str_replace(&injection->old_loader, str_dup(mapping->path));
}

void injection_end(struct injection *injection, struct outbox *outbox)
{
	fd_release(&injection->listen_fd);
	if (injection->old_loader && !injection->preloads)
		outbox_warn(
			outbox,
			"calls through %s are not timed: that OpenCL loader takes no layers; add "
			"'-env " PRELOAD_VARIABLE "=1'",
			injection->old_loader);
	else if (!injection->sources && injection->old_loader)
		outbox_warn(outbox,
			    NOT_TIMED
			    "%s takes no layers, and the program made no call that a "
			    "preloaded library could see; use a loader from 2021 or later",
			    injection->old_loader);
	else if (!injection->sources)
		outbox_warn(outbox, NOT_TIMED "%s",
			    injection->obstacle
				    ? injection->obstacle
				    : "no process called OpenCL with the library that times them "
				      "loaded; if one should have, see that it keeps its "
				      "environment, its user and its network namespace");
	if (injection->lost)
		outbox_warn(
			outbox,
			"%" PRIu64 " launches and ends of computing tasks were lost, so counts "
			"are too low and some tasks seem unfinished; leave the agent a free CPU, "
			"and room for its spool",
			injection->lost);
}

void injection_deinit(struct injection *injection)
{
	if (injection->is_offered)
		fd_release(&injection->listen_fd);
	str_vec_deinit(&injection->added);
	VEC_FREE(&injection->environment);
	map_deinit(&injection->files_seen);
	free(injection->old_loader);
}
