"""The threading analysis, on a program that times its own waits."""
import json
import os

import pytest

from lab import IS_ROOT, wait_until
from running import Run, spawn

pytestmark = pytest.mark.usefixtures("may_sample")


def time_through(result, metric, *path):
    wanted = f";{';'.join(path)};"
    return sum(us for frames, us in result.stacks("-metric", metric, "-inline-mode", "off")
               if wanted in f";{';'.join(frames)};") / 1e6


def table(summary, title):
    found, = (table for table in summary["tables"] if table["title"] == title)
    return found["rows"]


def assert_waits(result):
    """The program's clock also runs while it is preempted."""
    own, summary = json.loads(result.run.out.splitlines()[0]), result.summary()
    slack = summary["metrics"]["Preempted Time"]
    for path in (("main", "nap"), ("main", "doze"), ("contender", "contend")):
        found = time_through(result, "wait-time", *path)
        assert 0.95 * own[path[-1]] - slack <= found <= 1.05 * own[path[-1]], (path, found, own)
        assert found >= 0.5 * own[path[-1]]
    assert time_through(result, "wait-time", "[truncated]") < 0.1
    _, seconds, _, waiter = next(row for row in table(summary, "Locks") if row[0] == own["lock"])
    assert waiter == "contend"
    assert seconds == pytest.approx(time_through(result, "wait-time", "contend"), rel=0.01)
    assert ["doze", "nanosleep"] in [row[::3] for row in table(summary, "Waits")]
    assert summary["metrics"]["Thread Count"] == 2
    return summary


@pytest.mark.parametrize("user, flags", [("root", "-O2"), ("tester", "-O2"),
                                         ("tester", "-fno-omit-frame-pointer")])
def test_known_waits(sonde, server, build, user, flags):
    if user == "root" and not IS_ROOT:
        pytest.skip("needs root")
    result = sonde.collect(server, server.put(build("waiter.c", flags)), user=user,
                           analysis="threading")
    summary = assert_waits(result)
    histogram = {row[0]: row[1] for row in table(summary, "Concurrency")}
    assert sum(histogram.values()) == pytest.approx(summary["elapsed_s"], rel=0.01)
    assert histogram["0"] >= 0.5 and histogram["1"] >= 0.04
    assert sum(float(row["Wait Time"]) for row in result.rows()) == pytest.approx(
        summary["metrics"]["Wait Time"], abs=0.001)


def test_locks_of_forked_processes_are_told_apart(sonde, build):
    result = sonde.collect(None, build("forked_locks.c"), analysis="threading")
    locks = result.run.out.splitlines()[:2]
    assert locks[0].split()[0] == locks[1].split()[0] and locks[0] != locks[1]
    assert set(locks) <= {row[0] for row in table(result.summary(), "Locks")}
    assert {f"futex {lock}" for lock in locks} <= {
        row["Object"] for row in result.rows("hotspots", "-group-by", "object")}


def test_preemption_is_no_wait(sonde, build):
    cpu = min(os.sched_getaffinity(0))
    spin = f"{build('split.c')} 0.1 >/dev/null"
    sonde.command = lambda *words, plain=sonde.command: ["taskset", "-c", str(cpu), *plain(*words)]
    result = sonde.collect(None, "sh", "-c", f"{spin} & {spin} & {spin} & wait",
                           analysis="threading")
    summary = result.summary()
    # Each of the three waits for the CPU while the other two use theirs, but for the first to end.
    assert summary["metrics"]["Preempted Time"] >= 0.3
    assert summary["metrics"]["Thread Oversubscription"] >= 0.15
    assert [row[0] for row in table(summary, "Concurrency")] == ["0", "1"]
    assert "start fewer threads" in " ".join(summary["advice"])
    assert time_through(result, "wait-time", "leaf") < 0.1


def test_sleeper_that_never_wakes_is_timed_outside_pauses(sonde, server):
    pid = spawn(server, "sleep 1000")
    wait_until(lambda: server.processes().get(pid) == "sleep"
               and ") S " in server.path(f"/proc/{pid}/stat").read_text(), "it to sleep")
    with Run(sonde, server, "-target-pid", pid, analysis="threading") as run:
        for word in ("status", "pause", "status", "resume"):
            run.command(word)
        began = run.status()["elapsed_s"]
        wait_until(lambda: run.status()["elapsed_s"] > began + 0.5, "some of its sleep")
        result = run.stop()
    summary = result.summary()
    assert summary["paused_s"] > 0
    assert summary["metrics"]["Wait Time"] <= summary["elapsed_s"] - summary["paused_s"] + 0.02
    assert time_through(result, "wait-time", "clock_nanosleep") >= 0.49


def test_ptrace_is_refused(sonde):
    result = sonde.collect(None, "true", options=["-knob", "sampling-mode=ptrace"],
                           analysis="threading", status=(1, 2))
    assert "ptrace" in result.run.err and not result.dir.exists()
