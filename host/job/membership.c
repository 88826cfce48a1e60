#include "host/job/membership.h"

#include <sys/socket.h>

#include "host/result/ranges.h"
#include "host/result/result.h"
#include "sonde/digest.h"
#include "sonde/io.h"

#define ANCESTORS_MAX 32
#define PROC_FILE_MAX_BYTES MIB

static void proc_read(long pid, const char *name, struct buf *out)
{
	SCOPED_FREE char *path = str_format("/proc/%ld/%s", pid, name);
	out->len = 0;
	io_read_file(path, out, PROC_FILE_MAX_BYTES);
}

// The arguments of the nearest ancestor that belongs to a launcher; none if there is none to see.
static void daemon_find(struct buf *arguments)
{
	long pid = getppid();
	for (int depth = 0; pid > 0 && depth < ANCESTORS_MAX; depth++) {
		proc_read(pid, "cmdline", arguments);
		if (launcher_of_daemon(buf_text(arguments)))
			return;
		proc_read(pid, "status", arguments);
		const char *line = strstr(buf_text(arguments), "\nPPid:");
		pid = line ? strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
	}
	arguments->len = 0;
}

// MPICH's Hydra names a launch in no variable, but all its proxies report to one address.
static const char *control_port(struct buf *arguments)
{
	const char *at = buf_text(arguments);
	for (const char *end = at + arguments->len; at < end; at += strlen(at) + 1)
		if (str_eq(at, "--control-port") && at + strlen(at) < end)
			return at + strlen(at) + 1;
	return "";
}

bool membership_find(struct membership *membership)
{
	SCOPED_BUF struct buf daemon = { 0 };
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	struct buf launch = { 0 };
	*membership = (struct membership){ 0 };
	if (!rank_find(environ, NULL, &membership->rank))
		return false;
	daemon_find(&daemon);
	if (!rank_find(environ, buf_text(&daemon), &membership->rank))
		return false;
	const struct launcher *launcher = membership->rank.launcher;
	str_vec_split(&names, launcher->identity ? launcher->identity : "", " ");
	str_vec_add(&names, "SONDE_JOB");
	for (size_t i = 0; i < names.len; i++)
		if (getenv(names.at[i]))
			buf_format(&launch, "%s=%s ", names.at[i], getenv(names.at[i]));
	if (launcher_of_daemon(buf_text(&daemon)) == launcher)
		buf_put_text(&launch, control_port(&daemon));
	membership->launch = buf_take_text(&launch);
	return true;
}

void membership_deinit(struct membership *membership)
{
	free(membership->launch);
	VEC_FREE(&membership->chosen);
}

struct err *ranks_parse(const char *text, uint32_t limit, struct u32_vec *ranks)
{
	if (!ranges_parse(text, limit, ranks))
		return err_new(ERR_USAGE, "-ranks cannot be '%.80s'; list the ranks, as in 0,8-15",
			       text);
	return ranks->len ? NULL
			  : err_new(ERR_USAGE, "-ranks %.80s names no rank; choose among 0-%u",
				    text, limit - 1);
}

struct err *membership_choose(struct membership *membership, const char *ranks)
{
	uint32_t size = MIN(membership->rank.size, STREAMS_MAX);
	if (ranks && !str_eq(ranks, "all"))
		return ranks_parse(ranks, size ? size : STREAMS_MAX, &membership->chosen);
	for (uint32_t rank = 0; rank < size; rank++)
		VEC_PUSH(&membership->chosen, rank);
	return NULL;
}

bool membership_is_chosen(const struct membership *membership)
{
	for (size_t i = 0; i < membership->chosen.len; i++)
		if (membership->chosen.at[i] == membership->rank.number)
			return true;
	return !membership->chosen.len;
}

uint32_t membership_first(const struct membership *membership)
{
	return membership->chosen.len ? membership->chosen.at[0] : 0;
}

void membership_abort(const struct membership *membership, int status)
{
	const char *fd = getenv("PMI_FD");
	SCOPED_FREE char *request = str_format("cmd=abort exitcode=%d\n", status);
	if (fd && membership->rank.size != 1 && str_eq(membership->rank.launcher->name, "Hydra"))
		send((int)strtol(fd, NULL, 10), request, strlen(request), MSG_NOSIGNAL);
}

// A hash, since Open MPI's variables hold a key.
char *membership_identity(const struct membership *membership, unsigned round)
{
	SCOPED_FREE char *text =
		str_format("%s %u %u", membership->launch, membership->rank.size, round);
	struct digest digest = digest_of(text, strlen(text));
	return str_format("%s %s", membership->rank.launcher->name, digest_text(&digest).text);
}
