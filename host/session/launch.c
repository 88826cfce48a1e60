#include "host/session/launch.h"

#include "host/base/fs.h"
#include "host/base/text.h"
#include "host/session/agents.h"
#include "host/session/upload_slice.h"
#include "sonde/limits.h"

#define WORD_OVERHEAD_BYTES 8

VEC_DECLARE(bytes_vec, ProtobufCBinaryData);

static size_t words_bytes(const struct str_vec *words)
{
	size_t bytes = 0;
	VEC_EACH(word, words)
		bytes += strlen(*word) + WORD_OVERHEAD_BYTES;
	return bytes;
}

struct err *launch_check(const struct launch *launch)
{
	struct stat status;
	if (words_bytes(launch->argv) + words_bytes(launch->environment) > FRAME_MAX_BYTES / 2)
		return err_new(ERR_USAGE, "the program's arguments and -env settings take more "
					  "than 2 MiB; pass them in a file");
	SCOPED_FD int fd = launch->upload ? io_open_regular(launch->argv->at[0], &status) : -1;
	if (launch->upload && fd < 0)
		return err_new(
			ERR_FAILED,
			"cannot upload %s: %s; with -upload, the program is a path on this host",
			launch->argv->at[0], strerror(errno));
	return NULL;
}

// Until the program starts, the agent sends only heartbeats.
static struct err *drain(struct connection *connection)
{
	while (connection->link.out.len) {
		TRY(connection_await(connection));
		TRY(connection_take_all(connection, NULL, NULL));
	}
	return NULL;
}

struct err *launch_upload(struct connection *connection, const struct launch *launch,
			  struct console *console)
{
	const char *path = launch->argv->at[0];
	SCOPED(fs_unmap) struct mapped_file file = { 0 };
	SCOPED_BUF struct buf scratch = { 0 };
	TRY(fs_map(&file, path));
	struct cursor rest = cursor_over(file.bytes, file.len);
	do {
		console_progress(console, "uploading", file.len - rest.left, file.len,
				 path_base(path));
		struct cursor slice = cursor_take(&rest, MIN(rest.left, FILE_SLICE_BYTES));
		Pb__Upload upload = PB__UPLOAD__INIT;
		Pb__FromHost message = PB__FROM_HOST__INIT;
		upload.name = pb_text(path_base(path));
		upload.data = upload_slice_pack(&scratch, slice);
		message.body_case = PB__FROM_HOST__BODY_UPLOAD;
		message.upload = &upload;
		link_send(&connection->link, &message.base);
		TRY(drain(connection));
	} while (rest.left);
	return NULL;
}

static void settings_put(Pb__Start *start, const struct launch *launch, const struct ticket *ticket)
{
	PB_SET(start, duration_ns, launch->duration_ns);
	PB_SET(start, reconnect_timeout_ns, ticket->patience_ns);
	PB_SET(start, detached, ticket->detached);
	PB_SET(start, no_children, launch->no_children);
	PB_SET(start, paused, launch->paused);
	PB_SET(start, resume_after_ns, launch->resume_after_ns);
	PB_SET(start, data_limit_bytes, launch->data_limit_bytes);
	PB_SET(start, ring_buffer_ns, launch->ring_buffer_ns);
	PB_SET(start, kill_after_ns, launch->kill_after_ns);
	PB_SET(start, linger_ns, launch->linger_ns);
	PB_SET(start, awaits_first, launch->awaits_first);
	if (launch->spool_dir)
		PB_SET(start, spool_dir, pb_text(launch->spool_dir));
	if (launch->pid)
		PB_SET(start, pid, launch->pid);
	if (launch->process_name)
		PB_SET(start, process_name, pb_text(launch->process_name));
	if (launch->has_rank)
		PB_SET(start, rank, launch->rank);
	if (launch->keeper_fd)
		PB_SET(start, own_cpus, true);
	if (launch->cpus)
		PB_SET(start, cpus, pb_text(launch->cpus));
}

// Elsewhere the program gets what the login, or the launcher, would have given it.
static void inheritance_put(Pb__Program *program, const struct launch *launch,
			    const struct ticket *ticket)
{
	enum target_kind kind = ticket->route.target.kind;
	if (kind == TARGET_LOCAL) {
		PB_SET(program, ignored_signals, launch->signals.ignored);
		PB_SET(program, blocked_signals, launch->signals.blocked);
	} else if (kind != TARGET_SSH) {
		PB_SET(program, restore_sigint, !(launch->signals.ignored & SIGNAL_BIT(SIGINT)));
	}
	if (launch_shares_terminal(launch, ticket))
		PB_SET(program, process_group, launch->process_group);
}

void launch_start(struct connection *connection, const struct launch *launch, const Pb__Plan *plan,
		  const struct ticket *ticket)
{
	Pb__Start start = PB__START__INIT;
	Pb__Program program = PB__PROGRAM__INIT;
	struct bytes_vec argv = { 0 };
	struct bytes_vec environment = { 0 };
	if (connection->transport.stdio[0] >= 0) {
		PB_SET(&program, whole_environment, true);
		start.stdio = connection->transport.stdio;
		start.n_stdio = ARRAY_LEN(connection->transport.stdio);
		// Ours, not the agent's: the shell in between adds and drops variables.
		for (char **setting = environ; *setting; setting++)
			VEC_PUSH(&environment, pb_text(*setting));
	}
	VEC_EACH(word, launch->argv)
		VEC_PUSH(&argv, pb_text(*word));
	VEC_EACH(setting, launch->environment)
		VEC_PUSH(&environment, pb_text(*setting));
	program.argv = argv.at;
	program.n_argv = argv.len;
	program.environment = environment.at;
	program.n_environment = environment.len;
	inheritance_put(&program, launch, ticket);
	PB_SET(&program, uploaded, launch->upload);
	if (launch->keeper_fd)
		PB_SET(&program, keeper_fd, launch->keeper_fd);
	if (launch->working_dir)
		PB_SET(&program, working_dir, pb_text(launch->working_dir));

	Pb__Plan sent_plan = *plan;
	Pb__Ticket sent_ticket = ticket_message(ticket);
	Pb__FromHost message = PB__FROM_HOST__INIT;
	start.plan = &sent_plan;
	start.program = argv.len ? &program : NULL;
	start.ticket = &sent_ticket;
	SCOPED_BUF struct buf packed = { 0 };
	Pb__Upload library;
	if (plan->computing_tasks && argv.len &&
	    agent_library_pack(connection->facts, &packed, &library))
		start.library = &library;
	settings_put(&start, launch, ticket);
	message.body_case = PB__FROM_HOST__BODY_START;
	message.start = &start;
	link_send(&connection->link, &message.base);
	VEC_FREE(&argv);
	VEC_FREE(&environment);
}
