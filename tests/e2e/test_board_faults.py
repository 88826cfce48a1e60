"""What only a machine of our own can show: isolated and offline CPUs, sysctls, clocks, death."""
import re
import subprocess
import time

import pytest

from driver import assert_split
from board import Board
from lab import wait_until
from running import Run, spawn

pytestmark = pytest.mark.unsanitized

CC = "aarch64-linux-gnu-gcc"
# This board has two CPUs, and so a real clock. An emulated CPU is often off the real one for some
# milliseconds, and its timer then skips beats: only a sample count's upper bound is sure.
SLOWLY = ("-knob", "sampling-interval=8")
CPU_1 = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture(scope="module")
def machine(tmp_path_factory, build):
    board = Board(tmp_path_factory.mktemp("isolated") / "arm64")
    try:
        board.boot(cpus=2, append="isolcpus=1 nohz_full=1")
        board.steady = board.put(build("steady.c", cc=CC))
        board.split = board.put(build("split.c", cc=CC))
        yield board
    finally:
        board.stop()


@pytest.fixture
def setting(machine):
    """Writes a kernel setting of the board, until the test is over."""
    saved = {}

    def write(path, value):
        saved.setdefault(path, machine.sh(f"cat {path}").strip())
        machine.sh(f"echo {value} >{path}", user="root")
    yield write
    for path, value in reversed(saved.items()):
        machine.sh(f"echo {value} >{path}", user="root")


def test_attach_on_an_isolated_cpu(sonde, machine):
    assert machine.sh("cat /sys/devices/system/cpu/isolated").strip() == "1"
    sonde.collect(machine, machine.split, "0.3")  # the emulator translates code on first use
    pid = spawn(machine, f"taskset 2 {machine.steady}")
    with Run(sonde, machine, *SLOWLY, "-target-pid", pid) as run:
        run.await_samples(300)
        allowed = machine.sh("for p in $(grep -l sonde-agent /proc/[0-9]*/comm); do "
                             "grep -h Cpus_allowed_list ${p%comm}task/*/status; done")
        summary = run.stop().summary()
    assert summary["status"] == "complete" and summary["lost_samples"] < 0.1 * summary["samples"]
    assert summary["cpu_time_s"] == pytest.approx(summary["elapsed_s"], rel=0.2)
    assert_split(run.result, within=15)
    assert set(allowed.split()[1::2]) == {"0"}
    assert "(running)" in machine.sh(f"grep State /proc/{pid}/status; kill {pid}")


@pytest.mark.parametrize("user", ["tester", "root"])
def test_cpu_that_comes_online_outside_the_agents_affinity(sonde, machine, setting, user):
    setting(CPU_1, 0)
    script = f"until taskset 2 true 2>/dev/null; do sleep 0.3; done; taskset 2 {machine.split} 1"
    with Run(sonde, machine, *SLOWLY, "--", "sh", "-c", script, user=user) as run:
        setting(CPU_1, 1)
        result = run.finish()
    times = {row["Function"]: float(row["CPU Time"]) for row in
             result.rows("hotspots", "-filter", "process=split")}
    assert 0.05 < times["leaf"] < 1.5


def test_agent_inside_a_narrow_cpuset(sonde, machine):
    pid = spawn(machine, f"taskset 2 {machine.steady}")
    logins = "$(grep -l dropbear /proc/[0-9]*/comm | cut -d/ -f3 | sort -n | head -n 1)"
    machine.sh("mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir narrow && "
               "echo +cpuset >cgroup.subtree_control && echo 0 >narrow/cpuset.cpus && "
               f"echo {logins} >narrow/cgroup.procs", user="root")
    try:
        assert machine.sh("taskset 2 true 2>/dev/null || echo confined") == "confined\n"
        result = sonde.collect(machine, options=[*SLOWLY, "-target-pid", pid, "-d", "2"])
    finally:
        machine.sh(f"echo {logins} >/sys/fs/cgroup/cgroup.procs; kill {pid}", user="root")
    assert result.summary()["samples"] > 20 and result.share_through("leaf") > 80


def test_system_wide_across_a_hot_plug(sonde, machine, setting):
    with Run(sonde, machine, *SLOWLY, user="root") as run:
        setting(CPU_1, 0)
        setting(CPU_1, 1)
        since = run.status()["elapsed_s"]
        wait_until(lambda: run.status()["elapsed_s"] > since + 1.5, "the CPU to be noticed")
        machine.sh(f"taskset 2 {machine.split} 1")
        result = run.stop()
    rows = result.rows("hotspots", "-filter", "process=split")
    assert 0.05 < sum(float(row["CPU Time"]) for row in rows) < 1.5


def test_reconnect_through_dropbear(sonde, machine):
    with Run(sonde, machine, *SLOWLY, "--", machine.split, "2") as run:
        run.kill()
    used = float(re.search(r"used (\S+) s", run.command("reconnect").out)[1])
    assert run.result.summary()["cpu_time_s"] == pytest.approx(used, rel=0.2)


def test_clock_steps_change_nothing(sonde, machine):
    machine.sh("date -s 1999-01-01", user="root")
    started = time.monotonic()
    with Run(sonde, machine, *SLOWLY, "--", machine.steady) as run:
        for samples, date in ((50, "2035-01-01"), (120, "1971-01-01")):
            run.await_samples(samples)
            machine.sh(f"date -s {date}", user="root")
            run.command("mark", "-label", date)
        run.await_samples(200)
        summary = run.stop().summary()
    assert summary["status"] == "complete"
    first, second = (mark["time_s"] for mark in summary["marks"])
    assert 0.3 < first < second < summary["elapsed_s"] < time.monotonic() - started


@pytest.mark.parametrize("when", ["before", "during"])
def test_low_rate_limit_keeps_times_right(sonde, machine, setting, when):
    def lower():
        setting("/proc/sys/kernel/perf_cpu_time_max_percent", 99)
        setting("/proc/sys/kernel/perf_event_max_sample_rate", 200)
    if when == "before":
        lower()
    with Run(sonde, machine, "-k", "sampling-interval=0.5", "--", "sh", "-c",
             f"read until_closed; exec {machine.split} 3", stdin=subprocess.PIPE) as run:
        if when == "during":
            lower()
        result = run.finish()
    used = float(re.search(r"used (\S+) s", run.out)[1])
    assert result.summary()["cpu_time_s"] == pytest.approx(used, rel=0.15)
    assert ("allows 200 samples a second" if when == "before" else "throttled") in result.warnings()


def test_target_dies(sonde, machine):
    """It must come last."""
    with Run(sonde, machine, "-reconnect-timeout", "3", "--", machine.steady) as run:
        wait_until(lambda: run.status()["elapsed_s"] >= 5, "five seconds")
        last = run.status()
        machine.stop()
        summary = run.finish(status=3).summary()
    assert "was lost" in run.err and summary["status"] == "partial"
    assert summary["elapsed_s"] > last["elapsed_s"] - 1
    assert summary["samples"] >= last["samples"] - 500
    # On a crowded machine, the emulated loader can take a quarter of so short a run.
    assert_split(run.result, within=12, options=["-filter", "function=leaf"])
    with pytest.raises(subprocess.CalledProcessError):
        machine.sh("true")
