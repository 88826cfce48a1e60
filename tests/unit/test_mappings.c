// What the agent makes of mappings that look alike.
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "sonde/io.h"
#include "target-agent/data_maps.h"
#include "target-agent/file_identify.h"
#include "tests/support/unit.h"

#define START 0x10000
#define END 0x20000

static void assert_label(struct data_maps *maps, uint64_t address, const char *name)
{
	struct extra extra = { .address = address };
	data_maps_label(maps, &(struct perf_sample){ .pid = UINT32_MAX }, &extra);
	SCOPED_FREE char *label = str_from(extra.label.at, extra.label.left);
	assert_string_equal(label, name);
}

static void data_is_named_after_the_latest_mapping(void **state)
{
	(void)state;
	SCOPED(data_maps_deinit) struct data_maps maps = { 0 };
	data_maps_add(&maps, UINT32_MAX, &(struct mapping){ START, END, .path = "/first" });
	data_maps_add(&maps, UINT32_MAX, &(struct mapping){ START, END, .path = "/second" });
	assert_label(&maps, START, "/second");
	data_maps_add(&maps, UINT32_MAX,
		      &(struct mapping){ START, START + 4096, .path = "//anon" });
	assert_label(&maps, START, "[anonymous]");
	assert_label(&maps, END - 1, "/second");
}

// The first file of a fresh tmpfs. Its mapping has a device that stat() does not give, as on btrfs.
static bool volume_make(const char *path, struct mapping *mapping)
{
	struct stat status;
	SCOPED_FREE char *folder = path_dir(path);
	if (mkdir(folder, 0700) != 0 || mount("none", folder, "tmpfs", 0, NULL) != 0)
		return false;
	SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (!io_write_all(fd, "\177ELF", 4) || fstat(fd, &status) != 0)
		return false;
	*mapping = (struct mapping){ START, END, 0, UINT32_MAX, status.st_ino, .path = path };
	return true;
}

enum verdict {
	TOLD_APART,
	CONFUSED,
	NO_VOLUMES,
};

static enum verdict volumes_try(void)
{
	struct mapping one;
	struct mapping other;
	struct files files;
	if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("none", "/tmp", "tmpfs", 0, NULL) != 0 || !volume_make("/tmp/one/app", &one) ||
	    !volume_make("/tmp/other/app", &other) || one.inode != other.inode)
		return NO_VOLUMES;
	files_init(&files, NULL, 8);
	bool right = true;
	for (uint32_t turn = 0; turn < 4; turn++)
		right &= file_identify(&files, (uint32_t)getpid(), (uint32_t)getpid(),
				       turn % 2 ? &other : &one, &(struct file_clues){ UINT64_MAX })
				 .id == 1 + turn % 2;
	files_deinit(&files);
	return right ? TOLD_APART : CONFUSED;
}

static void files_of_two_subvolumes_may_share_an_inode(void **state)
{
	(void)state;
	int status;
	pid_t pid = fork();
	if (!pid)
		_exit((int)volumes_try());
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	if (WEXITSTATUS(status) == NO_VOLUMES) {
		print_message("two file systems with the same inodes take root, and Linux 5.9\n");
		skip();
	}
	assert_int_equal(WEXITSTATUS(status), TOLD_APART);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(data_is_named_after_the_latest_mapping),
		cmocka_unit_test(files_of_two_subvolumes_may_share_an_inode),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
