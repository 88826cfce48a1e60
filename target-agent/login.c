#include "target-agent/login.h"

#include <grp.h>
#include <sys/resource.h>

#include "proto/control.pb-c.h"
#include "proto/rendezvous.h"
#include "sonde/io.h"
#include "sonde/limits.h"
#include "target-agent/owner.h"
#include "target-agent/scratch.h"

#define DESCRIPTORS_MAX 4096 // those with higher numbers are not passed on

// The first packet brings a file that holds the Login, which may be large, and the folder. Each of
// the others brings one descriptor.
static bool descriptors_send(int socket_fd, int first, int second)
{
	Pb__Login nothing = PB__LOGIN__INIT;
	return rendezvous_send(socket_fd, &nothing.base, (int[]){ first, second });
}

static bool descriptors_receive(int socket_fd, int fds[2])
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	return rendezvous_receive(socket_fd, &parcel, &pb__login__descriptor, fds) && fds[1] >= 0;
}

// Stdin and stdout go through sudo, which may be set to log them.
static void inherited_list(struct u32_vec *numbers)
{
	for (int fd = STDERR_FILENO; fd < DESCRIPTORS_MAX; fd++)
		if (fcntl(fd, F_GETFD) == 0)
			VEC_PUSH(numbers, (uint32_t)fd);
}

static void login_pack(struct buf *out, const struct u32_vec *descriptors)
{
	Pb__Login login = PB__LOGIN__INIT;
	int group_count = getgroups(0, NULL);
	SCOPED_FREE gid_t *groups = mem_zalloc((size_t)MAX(group_count, 0), sizeof(*groups));
	group_count = getgroups(group_count, groups);
	login.groups = groups;
	login.n_groups = (size_t)MAX(group_count, 0);
	PB_SET(&login, group, getegid());
	PB_SET(&login, umask, umask(0));
	umask(login.umask);

	uint64_t limits[RLIMIT_NLIMITS][2];
	struct rlimit limit;
	for (int kind = 0; kind < RLIMIT_NLIMITS && getrlimit(kind, &limit) == 0; kind++) {
		limits[kind][0] = limit.rlim_cur;
		limits[kind][1] = limit.rlim_max;
		login.n_limits += 2;
	}
	login.limits = (uint64_t *)limits;

	VEC(ProtobufCBinaryData) environment = { 0 };
	for (char **setting = environ; *setting; setting++)
		VEC_PUSH(&environment, pb_text(*setting));
	login.environment = environment.at;
	login.n_environment = environment.len;
	login.descriptors = descriptors->at;
	login.n_descriptors = descriptors->len;
	frame_append(out, &login.base);
	VEC_FREE(&environment);
}

bool login_send(int socket_fd)
{
	SCOPED_BUF struct buf packed = { 0 };
	struct u32_vec descriptors = { 0 };
	inherited_list(&descriptors);
	login_pack(&packed, &descriptors);
	SCOPED_FD int file = scratch_in_memory();
	SCOPED_FD int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	fcntl(socket_fd, F_SETFL, 0);
	bool sent = io_write_all(file, packed.at, packed.len) && lseek(file, 0, SEEK_SET) == 0 &&
		    descriptors_send(socket_fd, file, folder >= 0 ? folder : file);
	for (size_t i = 0; sent && i < descriptors.len; i++)
		sent = descriptors_send(socket_fd, (int)descriptors.at[i], (int)descriptors.at[i]);
	VEC_FREE(&descriptors);
	return sent;
}

static const Pb__Login *login_receive(int socket_fd, struct parcel *parcel)
{
	SCOPED_BUF struct buf packed = { 0 };
	struct frame frame;
	int fds[2];
	if (!descriptors_receive(socket_fd, fds))
		return NULL;
	SCOPED_FD int file = fds[0];
	SCOPED_FD int folder = fds[1];
	// sudo has kept the folder, unless it is set not to.
	if ((fchdir(folder) != 0 && errno != ENOTDIR) ||
	    !io_read_all(file, &packed, FRAME_HEADER_BYTES + FRAME_MAX_BYTES) ||
	    frame_peek(packed.at, packed.len, &frame) != FRAME_READY)
		return NULL;
	return parcel_unpack(parcel, &pb__login__descriptor, frame.body);
}

// They come in rising order, so the socket only has to move on when its number is next.
static bool descriptors_adopt(int *socket_fd, const Pb__Login *login)
{
	for (size_t i = 0; i < login->n_descriptors; i++) {
		int number = (int)login->descriptors[i];
		int fds[2];
		if (*socket_fd == number) {
			*socket_fd = fcntl(number, F_DUPFD_CLOEXEC, number + 1);
			close(number);
		}
		if (!descriptors_receive(*socket_fd, fds))
			return false;
		close(fds[1]);
		SCOPED_FD int fd = fds[0];
		if (fd == number ? fcntl(fd_take(&fd), F_SETFD, 0) != 0 : dup2(fd, number) < 0)
			return false;
	}
	return true;
}

// In a container, even root may be unable to raise a hard limit that sudo's session has lowered.
static void limit_adopt(int kind, rlim_t soft, rlim_t hard)
{
	struct rlimit now;
	if (setrlimit(kind, &(struct rlimit){ soft, hard }) != 0 && getrlimit(kind, &now) == 0)
		setrlimit(kind, &(struct rlimit){ MIN(soft, now.rlim_max), now.rlim_max });
}

static void settings_adopt(const Pb__Login *login)
{
	for (size_t i = 0; i + 1 < login->n_limits; i += 2)
		limit_adopt((int)(i / 2), login->limits[i], login->limits[i + 1]);
	umask(login->umask);
	char **settings = mem_zalloc(login->n_environment + 1, sizeof(*settings));
	for (size_t i = 0; i < login->n_environment; i++)
		settings[i] = pb_to_text(login->environment[i]);
	environ = settings;
}

static const Pb__Login *login_fetch(const char *name, int *socket_fd, struct parcel *parcel)
{
	SCOPED_AS_OWNER;
	*socket_fd = rendezvous_connect(RENDEZVOUS_LOGIN, name);
	return fcntl(*socket_fd, F_SETFL, 0) == 0 ? login_receive(*socket_fd, parcel) : NULL;
}

struct err *login_adopt(uid_t owner, const char *name)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	SCOPED_FD int socket_fd = -1;
	if (geteuid() != 0 || setresuid(0, 0, owner) != 0)
		return err_new(ERR_FAILED, "it runs commands as user %u, and not as root",
			       (unsigned)geteuid());
	const Pb__Login *login = login_fetch(name, &socket_fd, &parcel);
	if (!login)
		return err_os(errno, "reach the login session from under sudo");
	if (setgroups(login->n_groups, login->groups) != 0 || setresgid(0, 0, login->group) != 0)
		return err_os(errno, "take on the login's groups");
	settings_adopt(login);
	return descriptors_adopt(&socket_fd, login)
		       ? NULL
		       : err_os(errno, "take on the login's descriptors");
}
