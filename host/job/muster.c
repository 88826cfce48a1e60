#include "host/job/muster.h"

#include <dirent.h>
#include <signal.h>

#include "host/base/fs.h"
#include "host/job/node.h"
#include "sonde/clock.h"

#define BEAT_MIN_NS (2 * NS_PER_S)
#define BEATS_A_SECOND 200 // of all ranks together
#define MISSED_BEATS 5
#define ENTER_TRIES 100
#define GLANCE_ENTRIES 16
#define MARK_MAX_BYTES 1024

static int file_make(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FS_PRIVATE_FILE);
}

struct err *muster_enter(struct muster *muster, const char *result_dir, uint32_t ranks)
{
	struct stat pids = { 0 };
	SCOPED_FREE char *boot = node_boot_id();
	stat("/proc/self/ns/pid", &pids);
	*muster = (struct muster){
		.running_dir = str_format("%s/job.running", result_dir),
		.marks_dir = str_format("%s/job.marks", result_dir),
		.place = str_format("%s.%llu.", boot, (unsigned long long)pids.st_ino),
		.beat_ns = MAX(BEAT_MIN_NS, ranks * NS_PER_S / BEATS_A_SECOND),
	};
	muster->entry_path = str_format("%s/%s%d", muster->running_dir, muster->place, getpid());
	mkdir(muster->marks_dir, FS_PRIVATE_DIR);
	// A rank that leaves may remove the folder between the two steps.
	for (int tries = 0; tries < ENTER_TRIES; tries++) {
		if (mkdir(muster->running_dir, FS_PRIVATE_DIR) != 0 && errno != EEXIST)
			break;
		SCOPED_FD int fd = file_make(muster->entry_path);
		if (fd >= 0)
			return NULL;
	}
	return err_os(errno, "write in %s", result_dir);
}

void muster_deinit(struct muster *muster)
{
	free(muster->running_dir);
	free(muster->marks_dir);
	free(muster->entry_path);
	free(muster->place);
}

void muster_beat(const struct muster *muster)
{
	utimensat(AT_FDCWD, muster->entry_path, NULL, 0);
}

void muster_wind_down(const struct muster *muster)
{
	if (truncate(muster->entry_path, 1) != 0)
		muster_beat(muster);
}

void muster_leave(const struct muster *muster)
{
	unlink(muster->entry_path);
}

// Opening makes an NFS client ask the server; stat() would answer from its cache.
static bool fresh_stat(int dir_fd, const char *name, struct stat *status)
{
	SCOPED_FD int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd >= 0 && fstat(fd, status) == 0;
}

// By the clock that stamps the entries.
static uint64_t stamp_now_ns(const struct muster *muster)
{
	struct stat status;
	return utimensat(AT_FDCWD, muster->running_dir, NULL, 0) == 0 &&
			       stat(muster->running_dir, &status) == 0
		       ? timespec_ns(status.st_mtim)
		       : 0;
}

static bool is_alive(const struct muster *muster, DIR *dir, const char *name, uint64_t now_ns)
{
	struct stat status;
	if (str_starts(name, muster->place) &&
	    kill((pid_t)strtol(name + strlen(muster->place), NULL, 10), 0) != 0 && errno == ESRCH)
		return false;
	if (!fresh_stat(dirfd(dir), name, &status))
		return errno != ENOENT && errno != ESTALE;
	return timespec_ns(status.st_mtim) + MISSED_BEATS * muster->beat_ns >= now_ns;
}

// It strikes off the dead that it meets, and stops at the first that lives.
static bool anyone_lives(const struct muster *muster)
{
	uint64_t now_ns = stamp_now_ns(muster);
	bool lives = false;
	DIR *dir = opendir(muster->running_dir);
	for (struct dirent *entry; dir && !lives && (entry = readdir(dir));) {
		// Also NFS's name for an entry that was removed while another rank had it open.
		if (entry->d_name[0] == '.')
			continue;
		lives = is_alive(muster, dir, entry->d_name, now_ns);
		if (!lives)
			unlinkat(dirfd(dir), entry->d_name, 0);
	}
	if (dir)
		closedir(dir);
	return lives;
}

bool muster_is_empty(const struct muster *muster)
{
	// The change also makes this client forget what it knew of the result's folder.
	mkdir(muster->running_dir, FS_PRIVATE_DIR);
	for (unsigned tries = 0; rmdir(muster->running_dir) != 0 && errno != ENOENT; tries++) {
		if (tries == ENTER_TRIES || anyone_lives(muster))
			return false;
		clock_sleep_ms(MIN(tries, 10));
	}
	return true;
}

bool muster_is_busy(const struct muster *muster)
{
	bool busy = false;
	DIR *dir = opendir(muster->running_dir);
	struct dirent *entry;
	for (int i = 0; dir && !busy && i < GLANCE_ENTRIES && (entry = readdir(dir)); i++) {
		struct stat status;
		busy = entry->d_name[0] != '.' && fresh_stat(dirfd(dir), entry->d_name, &status) &&
		       !status.st_size;
	}
	if (dir)
		closedir(dir);
	return busy;
}

bool muster_mark(const struct muster *muster, const char *name, const char *text)
{
	SCOPED_FREE char *path = str_format("%s/%s", muster->marks_dir, name);
	SCOPED_FD int fd = file_make(path);
	if (fd >= 0)
		io_write_all(fd, text, strlen(text));
	return fd >= 0;
}

char *muster_read_mark(const struct muster *muster, const char *name)
{
	SCOPED_FREE char *path = str_format("%s/%s", muster->marks_dir, name);
	SCOPED_BUF struct buf text = { 0 };
	return io_read_file(path, &text, MARK_MAX_BYTES) ? buf_take_text(&text) : NULL;
}

void muster_remove(const struct muster *muster)
{
	DIR *dir = opendir(muster->marks_dir);
	for (struct dirent *entry; dir && (entry = readdir(dir));)
		unlinkat(dirfd(dir), entry->d_name, 0);
	if (dir)
		closedir(dir);
	rmdir(muster->marks_dir);
	rmdir(muster->running_dir);
}
