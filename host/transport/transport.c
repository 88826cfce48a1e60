#include "host/transport/transport.h"

#include <ctype.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "host/transport/command.h"
#include "host/transport/ssh_login.h"
#include "host/transport/ssh_pump.h"
#include "sonde/io.h"

#define COMPLAINT_FILE_BYTES (64 * KIB)
#define COMPLAINT_BYTES 1500
#define FRAME "@ "	    // around OpenSSH's warnings
#define STDIO_COPY_FLOOR 64 // above what shells use for themselves

static struct err *open_openssh(struct transport *transport, const struct target *target,
				const struct login_options *options,
				const struct ssh_config *config, const char *line, int far_fd)
{
	SCOPED(str_vec_deinit) struct str_vec argv = { 0 };
	ssh_command_begin(&argv, target, options);
	str_vec_split(&argv,
		      "-T -oRemoteCommand=none -oClearAllForwardings=yes -oPermitLocalCommand=no",
		      " ");
	VEC_PUSH(&argv, str_format("-oConnectTimeout=%u", config->connect_timeout_s));
	str_vec_add(&argv, "--");
	str_vec_add(&argv, target->host);
	str_vec_add(&argv, line);
	return command_start(&argv, far_fd, transport->error_fd, true, &transport->pid);
}

static struct err *open_ssh(struct transport *transport, const struct target *target,
			    const struct login_options *options, const char *line, int *far_fd,
			    struct console *console)
{
	SCOPED(ssh_config_deinit) struct ssh_config config = { 0 };
	TRY(ssh_config_resolve(&config, target, options));
	if (!config.needs_openssh) {
		struct ssh_link link;
		struct err *err = ssh_login(&link, &config, line, console);
		if (!err)
			return ssh_pump_start(&transport->pump, link, fd_take(far_fd),
					      transport->error_fd);
		if (err->kind != ERR_UNSUPPORTED || !config.has_openssh)
			return err;
		err_destroy(err);
	}
	return open_openssh(transport, target, options, &config, line, *far_fd);
}

static struct err *open_command(struct transport *transport, const struct target *target,
				const char *script, const char *line, int far_fd)
{
	SCOPED(str_vec_deinit) struct str_vec argv = { 0 };
	str_vec_split(&argv, "/bin/sh -c", " ");
	if (target->kind != TARGET_LOCAL) {
		VEC_PUSH(&argv, str_format("%s \"$@\"", target->command));
		str_vec_split(&argv, target->kind == TARGET_EXEC ? "sh sh -c" : "sh", " ");
	}
	str_vec_add(&argv, target->kind == TARGET_SHELL ? line : script);
	for (int fd = 0; fd < 3 && target->kind == TARGET_LOCAL; fd++) {
		transport->stdio[fd] = fcntl(fd, F_DUPFD, STDIO_COPY_FLOOR);
		if (transport->stdio[fd] < 0)
			return err_os(EMFILE, "pass on the standard descriptors");
	}
	struct err *err = command_start(&argv, far_fd, transport->error_fd,
					target->kind != TARGET_LOCAL, &transport->pid);
	ARRAY_EACH(fd, transport->stdio)
		if (*fd >= 0)
			close(*fd);
	return err;
}

struct err *transport_open(struct transport *transport, const struct target *target,
			   const struct login_options *options, const char *script,
			   struct console *console)
{
	int ends[2];
	// A file that cannot grow needs no reader, and cannot fill the memory.
	*transport = (struct transport){ .fd = -1,
					 .error_fd = memfd_create("stderr",
								  MFD_CLOEXEC | MFD_ALLOW_SEALING),
					 .stdio = { -1, -1, -1 } };
	if (transport->error_fd < 0 || ftruncate(transport->error_fd, COMPLAINT_FILE_BYTES) != 0 ||
	    fcntl(transport->error_fd, F_ADD_SEALS, F_SEAL_GROW) != 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return err_os(errno, "set up a connection");
	transport->fd = ends[0];
	SCOPED_FD int far_fd = ends[1];
	SCOPED_FREE char *line = str_format("exec sh -c '%s'", script);
	if (target->kind == TARGET_SSH)
		return open_ssh(transport, target, options, line, &far_fd, console);
	return open_command(transport, target, script, line, far_fd);
}

char *transport_complaint(const struct transport *transport)
{
	char text[COMPLAINT_BYTES + 1] = { 0 };
	off_t written = lseek(transport->error_fd, 0, SEEK_CUR);
	if (pread(transport->error_fd, text, COMPLAINT_BYTES,
		  MAX(written, COMPLAINT_BYTES) - COMPLAINT_BYTES) < 0)
		return str_dup("");
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	struct buf joined = { 0 };
	str_vec_split(&lines, text, "\r\n");
	for (size_t i = 0; i < lines.len; i++) {
		const char *line = lines.at[i] + strspn(lines.at[i], FRAME);
		size_t len = strlen(line);
		while (len && strchr(FRAME, line[len - 1]))
			len--;
		if (!len || str_starts(line, "Warning: Permanently added"))
			continue;
		if (joined.len && isalnum(joined.at[joined.len - 1]) && isupper((uint8_t)*line))
			buf_put_text(&joined, ".");
		buf_put_text(&joined, joined.len ? " " : "");
		buf_put(&joined, line, len);
	}
	if (joined.len && joined.at[joined.len - 1] == '.') // the message goes on
		joined.len--;
	return buf_take_text(&joined);
}

void transport_close(struct transport *transport, unsigned patience_ms)
{
	fd_release(&transport->fd);
	if (transport->pump)
		ssh_pump_join(transport->pump, patience_ms);
	if (transport->pid)
		command_finish(transport->pid, patience_ms, transport->stdio[0] < 0);
	transport->pump = NULL;
	transport->pid = 0;
	fd_release(&transport->error_fd);
}

void transport_prepare_for_many(void)
{
	ssh_key_free(NULL);
}
