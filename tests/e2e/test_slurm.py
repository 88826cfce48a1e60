"""Jobs under a real Slurm of two nodes."""
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from driver import PROGRAM
from jobs import (AGENT_OPTIONS, assert_measured, await_nothing_left, collect, finish,
                  own_measures, result_of, start, streams, summaries)
from jobs import user_fixture  # noqa: F401
from lab import IS_ROOT, ROOT, wait_until


class Cluster:
    def __init__(self, folder):
        self.dir = folder
        log = folder / "log"
        with open(log, "wb") as out:
            self.process = subprocess.Popen(
                ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--mount-proc",
                 "--kill-child", "sh", ROOT / "tests/lab/slurm.sh", folder], cwd=folder,
                stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})

    def await_up(self):
        def is_up():
            text = (self.dir / "log").read_text(errors="replace")
            assert self.process.poll() is None, text
            return "the cluster is up" in text
        wait_until(is_up, "Slurm to start", 120)
        pid = self.process.pid
        self.first = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        return self

    def start(self, sonde, *command, **settings):
        tools = sonde.dir.parent / "bin"
        if not tools.exists():
            tools.mkdir()
            agent = f'case $1 in -collect) set -- {" ".join(AGENT_OPTIONS)} "$@" ;; esac'
            (tools / "sonde").write_text(f'#!/bin/sh\n{agent}\nexec "{PROGRAM}" "$@"\n')
            (tools / "sonde").chmod(0o755)
        env = {**sonde.env, "SLURM_CONF": str(self.dir / "slurm.conf"), "UCX_TLS": "self,posix",
               "PATH": f"{tools}:{sonde.env['PATH']}"}
        return start(sonde, ["nsenter", "-t", self.first, "-m", "-n", "-u", "-i", "-p", "env", "-C",
                             sonde.dir, *command], env, **settings)

    def run(self, sonde, *command):
        return finish(self.start(sonde, *command))

    def await_idle(self, sonde):
        self.run(sonde, "sh", "-c", 'while [ -n "$(squeue -h)" ]; do sleep 0.2; done')


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not IS_ROOT:
        pytest.skip("Slurm's daemons need root")
    if not all(shutil.which(name, path="/usr/sbin:/usr/bin")
               for name in ("slurmctld", "slurmd", "munged", "srun", "mpicc.mpich")):
        pytest.skip("Slurm, munge or MPICH is not installed")
    made = Cluster(tmp_path_factory.mktemp("slurm"))
    try:
        yield made.await_up()
    finally:
        made.process.kill()
        made.process.wait()


def test_the_manuals_batch_script(cluster, user, build):
    script = re.search(r"```sh\n(#!.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)
    (user.dir / "profile.sh").write_text(script[1])
    (user.dir / "app").write_text(
        f'#!/bin/sh\nexec "{build("imbalance.c", cc="mpicc.mpich")}" 0.15\n')
    (user.dir / "app").chmod(0o755)
    number = cluster.run(user, "sbatch", "--parsable", "-o", "log", "profile.sh").out.strip()
    cluster.await_idle(user)
    log = (user.dir / "log").read_text()
    result = result_of(user, f"job{number}")
    assert summaries(log) == 1 and "sonde: warning" not in log, log
    assert streams(result) == sorted(own_measures(log)) == [0, 1, 2, 3]
    assert_measured(result, own_measures(log), "computed", "compute")
    assert {(row["Host"], row["Rank"]) for row in result.rows("hotspots", "-group-by", "host,rank")
            } == {("node1", "0"), ("node1", "1"), ("node2", "2"), ("node2", "3")}
    assert (user.dir / f"job{number}.html").stat().st_size


def test_steps_get_a_result_each_and_the_script_is_no_rank(cluster, user):
    (user.dir / "steps.sh").write_text("""#!/bin/sh
srun sonde -collect hotspots -- sh -c 'exit $SLURM_PROCID'; echo "first $?"
srun sonde -collect hotspots -r r000hs -- true; echo "again $?"
sonde -collect hotspots -- false; echo "plain $?"
echo over
""")
    cluster.run(user, "sbatch", "-N2", "-n2", "-o", "log", "steps.sh")
    cluster.await_idle(user)
    log = (user.dir / "log").read_text()
    assert re.findall(r"^(?:first|again|plain) \d+", log, re.MULTILINE) == [
        "first 1", "again 1", "plain 0"], log
    assert [streams(result_of(user, name)) for name in ("r000hs", "r001hs")] == [[0, 1], [0]]
    assert summaries(log) == 2


def test_a_job_killed_as_at_its_time_limit_keeps_its_data(cluster, user, build):
    """Slurm sends SIGTERM to every process, and SIGKILL later. Rank 1 ignores the first."""
    script = f'[ $SLURM_PROCID = 0 ] || trap "" TERM; exec "{build("split.c")}" 100'
    (user.dir / "long.sh").write_text(f"#!/bin/sh\nsrun sonde -collect hotspots -r job -- sh -c "
                                      f"'{script}'\n")
    number = cluster.run(user, "sbatch", "--parsable", "-N2", "-n2", "-o", "log", "long.sh").out
    result = result_of(user)

    def both_are_in_leaf():
        time.sleep(0.3)
        return len(result.report("hotspots", "-group-by", "rank", "-filter", "function=leaf",
                                 "-format", "csv", status=(0, 1, 2)).splitlines()) == 3
    wait_until(both_are_in_leaf, "samples of both ranks", 120)
    cluster.run(user, "scancel", number.strip())
    cluster.await_idle(user)
    await_nothing_left(user)
    assert both_are_in_leaf()
    assert result.share_through("main", "sixty", "leaf") > 80
    last = result.summary()["streams"][1]
    assert last["status"] == "partial" or last["exit_code"] == 128 + 9


def test_a_signal_to_a_step_arrives_once(cluster, user, build):
    running = cluster.start(user, "srun", "-u", "-n1", *collect(user, "-no-summary"),
                            build("receiver.c"), stdin=subprocess.PIPE)
    running.stdout.readline()
    step = cluster.run(user, "squeue", "-h", "-s", "-o", "%i").out.strip()
    for number in (10, 15, 12):
        cluster.run(user, "scancel", "-s", number, step)
        assert int(running.stdout.readline()) == number
    assert (finish(running).returncode, running.out) == (0, "")
    assert result_of(user, "r000hs").summary()["status"] == "complete"
