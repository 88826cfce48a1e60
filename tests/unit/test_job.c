// A rank's place in its job, its share of the node, and the order in which ranks leave.
#include <sys/wait.h>

#include "host/job/membership.h"
#include "host/job/node_clock.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "tests/support/unit.h"

#define BATCH "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_GTIDS=0 "
#define STEP "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=8 "
#define OPEN_MPI "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_SIZE=3 "
#define HYDRA "PMI_RANK=5 PMI_SIZE=6 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3 "

static void the_innermost_launcher_gives_the_rank(void **state)
{
	(void)state;
	static const struct {
		const char *environment, *daemon, *expected;
	} cases[] = {
		{ "HOME=/", NULL, "" },
		{ BATCH, NULL, "" },
		{ BATCH "SLURM_STEP_ID=4294967290", NULL, "" },
		{ STEP "SLURM_PTY_PORT=4000 PMI_RANK=0 PMI_SIZE=2", NULL, "" },
		{ STEP, "slurmstepd: [8.batch]", "" }, // submitted from within a step
		{ STEP "SLURM_GTIDS=0,1", "slurmstepd: [7.2]", "Slurm 1/2/2" },
		{ STEP "PMI_RANK=1 PMI_SIZE=2 PMIX_RANK=1", NULL, "Slurm 1/2/0" },
		{ BATCH OPEN_MPI, NULL, "Open MPI 5/6/3" },
		{ STEP OPEN_MPI "PMIX_RANK=5", "/usr/bin/orted", "Open MPI 5/6/3" },
		{ STEP OPEN_MPI, "slurmstepd: [7.2]", "Slurm 1/2/0" },
		{ STEP HYDRA, NULL, "Hydra 5/6/3" },
		{ OPEN_MPI "PMI_ID=1 MPI_LOCALRANKID=1", "/opt/hydra_pmi_proxy", "Hydra 1/0/0" },
		{ STEP "FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4", NULL, "Flux 3/4/0" },
		{ "PALS_RANKID=3 PALS_LOCAL_SIZE=2 PMIX_RANK=3", NULL, "PALS 3/0/2" },
		{ "PMIX_RANK=9", NULL, "PMIx 9/0/0" },
		{ "PMI_RANK=9 PMI_SIZE=4", NULL, "PMI 9/0/0" },
		{ "PMI_RANK=-1 PMIX_RANK=99999999999 FLUX_TASK_RANK=", NULL, "" },
		{ OPEN_MPI "SONDE_RANK=none", "orted", "" },
		{ OPEN_MPI "SONDE_RANK=1 SONDE_SIZE=2", "orted", "SONDE_RANK 1/2/0" },
	};
	ARRAY_EACH(item, cases) {
		SCOPED(str_vec_deinit) struct str_vec settings = { 0 };
		struct rank rank;
		str_vec_split(&settings, item->environment, " ");
		SCOPED_FREE char *found =
			rank_find(str_vec_argv(&settings), item->daemon, &rank)
				? str_format("%s %u/%u/%u", rank.launcher->name, rank.number,
					     rank.size, rank.node_size)
				: str_dup("");
		assert_string_equal(found, item->expected);
	}
}

static char *identity_with(const char *name, const char *value)
{
	SCOPED(membership_deinit) struct membership membership = { 0 };
	setenv(name, value, true);
	assert_true(membership_find(&membership));
	return membership_identity(&membership, 0);
}

static void each_step_and_requeue_is_another_job(void **state)
{
	(void)state;
	static const char *const telling[] = { "SLURM_JOB_ID", "SLURM_STEP_ID",
					       "SLURM_RESTART_COUNT", "SLURM_NTASKS" };
	SCOPED(str_vec_deinit) struct str_vec seen = { 0 };
	struct membership inherited;
	clearenv();
	setenv("SLURM_STEP_ID", "0", true);
	setenv("SLURM_PROCID", "0", true);
	if (!membership_find(&inherited))
		skip(); // these tests run in a batch script
	membership_deinit(&inherited);
	ARRAY_EACH(name, telling) {
		char *identity = identity_with(*name, "5");
		assert_false(str_vec_has(&seen, identity));
		VEC_PUSH(&seen, identity);
	}
	SCOPED_FREE char *peers = identity_with("SLURM_PROCID", "1");
	assert_string_equal(peers, VEC_LAST(&seen));
}

static char *folder_make(void)
{
	const char *top = getenv("TMPDIR");
	char *path = str_format("%s/sonde-test-XXXXXX", top ? top : "/tmp");
	assert_non_null(mkdtemp(path));
	return path;
}

// Here the clock that stamps files is the system's own, so the truth is known.
static void stamps_give_an_offset_within_its_bound(void **state)
{
	(void)state;
	FILE *file = tmpfile();
	struct clock_reading reading;
	struct timespec date;
	assert_non_null(file);
	assert_true(clock_read_stamps(fileno(file), &reading));
	fclose(file);
	int64_t before_ns = (int64_t)clock_now_ns();
	clock_gettime(CLOCK_REALTIME_COARSE, &date);
	// A tick that is late holds back the stamps too.
	assert_true(reading.offset_ns + (int64_t)reading.error_ns + (int64_t)NS_PER_S >=
		    (int64_t)timespec_ns(date) - (int64_t)clock_now_ns());
	clock_gettime(CLOCK_REALTIME, &date);
	assert_true(reading.offset_ns - (int64_t)reading.error_ns <=
		    (int64_t)timespec_ns(date) - before_ns);
}

// Exits with 1 if it is the one to sum up, and with 2 if it is so while another is still there.
_Noreturn static void member_run(const char *dir, const int entered[2], const int go[2],
				 const int present[2])
{
	struct muster muster;
	char byte;
	close(go[1]);
	if (muster_enter(&muster, dir, 0) || !io_write_all(entered[1], "", 1) ||
	    read(go[0], &byte, 1) != 0)
		_exit(3);
	close(present[1]);
	muster_leave(&muster);
	if (!muster_is_empty(&muster) || !muster_mark(&muster, MUSTER_SUMMARY, ""))
		_exit(0);
	_exit(poll(&(struct pollfd){ .fd = present[0] }, 1, 0) == 1 ? 1 : 2);
}

static void of_ranks_that_leave_at_once_one_sums_up(void **state)
{
	(void)state;
	enum {
		MEMBERS = 12,
		ROUNDS = 5
	};
	SCOPED_FREE char *dir = folder_make();
	for (int round = 0; round < ROUNDS; round++) {
		int entered[2] = { -1, -1 };
		int go[2] = { -1, -1 };
		int present[2] = { -1, -1 };
		assert_true(!pipe(entered) && !pipe(go) && !pipe(present));
		for (int i = 0; i < MEMBERS; i++) {
			if (fork() == 0)
				member_run(dir, entered, go, present);
			assert_int_equal(read(entered[0], &(char){ 0 }, 1), 1);
		}
		close(present[1]);
		close(go[1]);
		int sum = 0;
		for (int status; wait(&status) > 0;)
			sum += WIFEXITED(status) ? WEXITSTATUS(status) : 100;
		assert_int_equal(sum, 1);
		ARRAY_EACH(fd, entered)
			close(*fd);
		close(go[0]);
		close(present[0]);
		struct muster muster;
		assert_null(muster_enter(&muster, dir, 0));
		assert_false(muster_is_empty(&muster));
		muster_leave(&muster);
		muster_remove(&muster);
		muster_deinit(&muster);
	}
	assert_int_equal(rmdir(dir), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_launcher_gives_the_rank),
		cmocka_unit_test(stamps_give_an_offset_within_its_bound),
		cmocka_unit_test(of_ranks_that_leave_at_once_one_sums_up),
		cmocka_unit_test(each_step_and_requeue_is_another_job),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
