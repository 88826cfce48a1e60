#include "host/session/launch.h"

#include "host/base/fs.h"
#include "host/base/text.h"
#include "proto/slice.h"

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
		struct pollfd fds[2];
		link_watch(&connection->link, fds);
		poll(fds, ARRAY_LEN(fds), 1000);
		connection_exchange(connection);
		TRY(connection_check_alive(connection));
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message;
		struct cursor frame;
		TRY(connection_receive(connection, &parcel, &message, &frame));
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
		upload.data = slice_pack(&scratch, slice.at, slice.left);
		message.body_case = PB__FROM_HOST__BODY_UPLOAD;
		message.upload = &upload;
		link_send(&connection->link, &message.base);
		TRY(drain(connection));
	} while (rest.left);
	return NULL;
}

void launch_start(struct connection *connection, const struct launch *launch, const Pb__Plan *plan)
{
	Pb__Program program = PB__PROGRAM__INIT;
	struct bytes_vec argv = { 0 };
	struct bytes_vec environment = { 0 };
	if (connection->transport.stdio[0] >= 0) {
		program.stdio = connection->transport.stdio;
		program.n_stdio = ARRAY_LEN(connection->transport.stdio);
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
	PB_SET(&program, uploaded, launch->upload);
	if (launch->working_dir)
		PB_SET(&program, working_dir, pb_text(launch->working_dir));

	Pb__Plan sent_plan = *plan;
	Pb__Start start = PB__START__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	start.plan = &sent_plan;
	start.program = &program;
	PB_SET(&start, duration_ns, launch->duration_ns);
	if (launch->spool_dir)
		PB_SET(&start, spool_dir, pb_text(launch->spool_dir));
	message.body_case = PB__FROM_HOST__BODY_START;
	message.start = &start;
	link_send(&connection->link, &message.base);
	VEC_FREE(&argv);
	VEC_FREE(&environment);
}
