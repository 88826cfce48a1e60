"""Jobs under the real launchers of Open MPI and MPICH."""
import os
import shutil
import subprocess

import pytest

from conftest import PARANOID
from driver import Sonde
from jobs import (AGENT_OPTIONS, assert_measured, await_nothing_left, collect, finish,
                  own_measures, plain_environment, result_of, start, streams, summaries)
from jobs import user_fixture  # noqa: F401
from lab import IS_ROOT

# The launchers listen on every address that they have, so they get a network of their own.
ALONE = ["unshare", "-n" if IS_ROOT else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_pml": "ob1", "UCX_TLS": "self,posix",
            # It waits as on a cluster, however few cores there are here.
            "OMPI_MCA_mpi_yield_when_idle": "0"}


class Mpi:
    def __init__(self, name, build):
        if not shutil.which(f"mpicc.{name}") or not shutil.which(f"mpirun.{name}"):
            pytest.skip(f"{name} is not installed")
        if subprocess.run([*ALONE, "true"]).returncode:
            pytest.skip("this user may not make namespaces")
        self.name = name
        self.program = build("imbalance.c", cc=f"mpicc.{name}", name=f"mpi{os.getpid()}")
        self.mpirun = [f"mpirun.{name}", *(["-host", "localhost"] if name == "mpich" else [])]

    def start(self, sonde, *words, before=(), **env):
        return start(sonde, [*ALONE, *before, *self.mpirun, *words],
                     {**plain_environment(sonde), **SETTINGS, "TMPDIR": str(sonde.dir), **env})

    def run(self, sonde, *words, **settings):
        return finish(self.start(sonde, *words, **settings))


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request, build):
    return Mpi(request.param, build)


@pytest.fixture
def mpich(build):
    return Mpi("mpich", build)


@pytest.fixture(scope="module")
def jobs():
    return {}


@pytest.fixture
def job(mpi, jobs, tmp_path_factory, may_sample):
    """One for each MPI, shared by the tests."""
    if mpi.name not in jobs:
        jobs[mpi.name] = job_run(mpi, Sonde(tmp_path_factory.mktemp("job")))
    return jobs[mpi.name]


def job_run(mpi, sonde):
    # As inside a batch job, whose variables the ranks inherit.
    done = mpi.run(sonde, "-np", 3, *collect(sonde, "-r", "job", analysis="hpc-performance"),
                   mpi.program, 0.3, SLURM_PROCID="0", SLURM_NTASKS="1", SLURM_STEP_ID="4")
    assert done.returncode == 0, done.err
    result = result_of(sonde)
    result.run, result.measures = done, own_measures(done.out)
    return result


def test_each_rank_is_within_5_percent_of_what_it_measured(job):
    assert streams(job) == sorted(job.measures) == [0, 1, 2]
    assert_measured(job, job.measures, "computed", "compute")
    assert summaries(job.run.out) == 1 and "\033" not in job.run.out
    assert job.summary()["status"] == "complete"
    await_nothing_left(job.sonde)


def test_waiting_in_mpi_is_spin_and_computing_is_not(job):
    assert_measured(job, job.measures, "exchanged", "exchange", slack_s=0.06)
    rows = job.rows("hotspots", "-filter", "mpi-call=MPI_Allreduce")
    own = [row for row in rows if not row["Module"].startswith(("[", "ld-", "libc."))]
    spin, effective, whole = (sum(float(row[f"CPU Time{part}"]) for row in own)
                              for part in (":Spin Time", ":Effective Time", ""))
    assert spin >= 0.8 * whole - 0.02 and effective <= 0.02 * whole + 0.005, own
    assert whole > 0.05
    compute, = (row for row in job.rows() if row["Function"] == "compute")
    assert compute["CPU Time"] == compute["CPU Time:Effective Time"]


@pytest.mark.skipif(PARANOID < 2, reason="every user may sample the kernel here")
def test_kernel_time_with_no_samples_is_neither_in_mpi_nor_outside(user, build):
    """The rank that waits does so in sched_yield."""
    mpi = Mpi("openmpi", build)
    done = mpi.run(user, "--bind-to", "none", "-np", 2,
                   *collect(user, "-r", "job", analysis="hpc-performance"), mpi.program, 0.4,
                   before=["setpriv", "--bounding-set=-all"], OMPI_MCA_mpi_yield_when_idle="1")
    assert done.returncode == 0, done.err
    job, measures = result_of(user), own_measures(done.out)
    parts = job.summary()["imbalance"]
    rows = job.rows()
    unsampled = sum(float(row["CPU Time"]) for row in rows if "not sampled]" in row["Function"])
    assert unsampled > 0.02
    assert parts["not_sampled"]["total_s"] == pytest.approx(unsampled, abs=1e-4)
    assert parts["outside_mpi"]["total_s"] <= 1.03 * sum(m["computed"] for m in measures.values())
    assert sum(parts[part]["total_s"] for part in ("outside_mpi", "in_mpi", "not_sampled")
               ) == pytest.approx(parts["cpu_time"]["total_s"], abs=1e-4)
    for report, key in (("mpi", "MPI Call"), ("imbalance", "Function")):
        totals = {row[key]: float(row["CPU Time"]) for row in job.rows(report)}
        assert totals["Total not sampled"] == pytest.approx(unsampled, abs=1e-4)
    assert totals["Total outside MPI"] == pytest.approx(parts["outside_mpi"]["total_s"], abs=1e-4)
    assert sum(float(row["CPU Time:Not Sampled"]) for row in job.rows("mpi", "-group-by", "rank")
               ) == pytest.approx(unsampled, abs=1e-4)


def test_a_later_job_is_refused_whole(job, mpi):
    before = {path: path.stat().st_mtime_ns for path in job.dir.rglob("data.*/stream")}
    # Only rank 3 would write, and it would find no stream of its number.
    done = mpi.run(job.sonde, "-np", 4, *collect(job.sonde, "-r", "job", "-ranks", 3), mpi.program,
                   0.01)
    assert done.returncode == 1 and "computed" not in done.out
    assert 1 <= done.err.count("a result already exists in job") < 4
    assert before == {path: path.stat().st_mtime_ns for path in job.dir.rglob("data.*/stream")}


def test_a_refusal_ends_the_ranks_that_are_not_under_sonde(job, mpi):
    done = mpi.run(job.sonde, "-np", 1, mpi.program, 0.01, ":",
                   "-np", 1, *collect(job.sonde, "-r", "job"), mpi.program, 0.01)
    assert done.returncode and "a result already exists in job" in done.err
    await_nothing_left(job.sonde)


def test_ranks_that_all_fail_get_their_summary_and_status(user, mpi):
    done = mpi.run(user, "-np", 2, *collect(user), mpi.program, 0.02, "fail")
    assert (done.returncode, summaries(done.out)) == (7, 1), done.err
    assert [streams(result_of(user, path.name)) for path in user.dir.glob("r0*")] == [[0, 1]]


@pytest.mark.parametrize("name, end, ranks", [("openmpi", "abort", [0]), ("mpich", "abort", [1]),
                                              ("mpich", "crash", [0, 1])])
def test_a_job_that_one_rank_brings_down_keeps_its_data(user, build, name, end, ranks):
    mpi = Mpi(name, build)
    done = mpi.run(user, "-np", 2, *collect(user, "-r", "job", "-ranks", ",".join(map(str, ranks))),
                   mpi.program, 0.1, end)
    # Hydra gives a blend of the signals of which its ranks died.
    assert done.returncode == 9 if end == "abort" else done.returncode, done.out + done.err
    await_nothing_left(user)
    assert summaries(done.out) <= 1 and streams(result_of(user)) == ranks
    measures = own_measures(done.out)
    assert_measured(result_of(user), {rank: measures[rank] for rank in ranks}, "computed",
                    "compute", slack_s=0.01)


def test_attaching_to_one_rank_by_name_or_pid(user, mpich):
    running = mpich.start(user, "-np", 2, mpich.program, 0.01, "stay")
    measures = own_measures(running.stdout.readline() + running.stdout.readline())
    name = mpich.program.name
    refusal = user.run("collect", "hotspots", *AGENT_OPTIONS, "-target-process", name, status=1).err
    assert f"{measures[1]['pid']} is rank 1" in refusal and "or -ranks" in refusal
    for rank, options, caller in ((1, ["-target-process", name, "-ranks", 1], "compute"),
                                  (0, ["-target-pid", measures[0]["pid"]], "PMPI_Barrier")):
        arguments, result = user.collecting(None, *options, "-d", 0.8)
        user.run(*arguments)
        stacks = result.stacks("-filter", "function!=[not sampled]")
        assert result.share_through("main", caller, stacks=stacks) > 90
        assert all(str(measures[rank]["pid"]) in row["Process"] + row.get("PID", "")
                   for row in result.rows("hotspots", "-group-by", "process"))
    assert running.poll() is None


def test_sonde_in_front_of_the_launcher_profiles_all_ranks_here(user, mpich):
    done = mpich.run(user, "-np", 2, mpich.program, 0.2, before=collect(user, "-r", "job"))
    assert (done.returncode, summaries(done.out)) == (0, 1), done.err
    rows = result_of(user).rows("hotspots", "-group-by", "process", "-filter", "function=compute")
    computed = sorted(measure["computed"] for measure in own_measures(done.out).values())
    assert sorted(float(row["CPU Time"]) for row in rows) == pytest.approx(computed, rel=0.25)
