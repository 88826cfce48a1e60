"""Control loops, whose period is the sampling interval or in step with it."""
import itertools
import os
import re
import sqlite3
import subprocess

import pytest

from lab import wait_until
from running import Run, spawn
from simulated import Simulated
from test_restricted import PTRACE, SCOPE

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("may_sample")]
# A sample is due every 250 us, so that a short run has enough of them.
QUICK = ["-knob", "sampling-interval=0.25", "-knob", "stack-size=4096"]
LAUNCHES = [("tester", (250, 100), "main"), ("tester", (125, 100), "thread"),
            ("tester", (500, 50), "child"), ("root", (254, 100), "thread")]
if os.environ.get("SONDE_TEST_ALL"):
    LAUNCHES = itertools.product(
        ("tester", "root"), ((250, 100), (254, 100), (125, 100), (1000, 100), (500, 50),
                             (2000, 50)),
        ("main", "thread", "child"))


def assert_shares(result, said, within=5):
    """Chance alone would scatter the shares of 2,400 samples by one point."""
    stacks = result.stacks("-inline-mode", "off")
    first, second = (result.share_through("loop", name, stacks=stacks)
                     for name in ("first", "second"))
    own = float(re.search(r"first (\S+)%", said)[1])
    assert 100 * first / (first + second) == pytest.approx(own, abs=within)


def weights_of(sonde, result):
    """What the samples stand for, in order."""
    file = sonde.dir / "samples.db"
    file.unlink(missing_ok=True)
    sonde.run("export", "-r", result.dir, "-format", "sqlite", "-o", file)
    with sqlite3.connect(file) as database:
        return [weight for weight, in database.execute(
            "SELECT weight FROM samples WHERE time_ns IS NOT NULL ORDER BY time_ns")]


@pytest.mark.parametrize("user, cycle, where", LAUNCHES, ids=str)
def test_launch(request, sonde, server, build, user, cycle, where):
    if user == "root":
        request.getfixturevalue("as_root")
    # A loop that sleeps can hold a timer at one phase for a turn, so it needs more turns.
    seconds = 0.7 if cycle[1] == 100 else 3
    result = sonde.collect(server, server.put(build("periodic.c")), seconds, *cycle, where,
                           options=QUICK, user=user)
    assert_shares(result, result.run.out)


def test_a_thread_that_begins_after_an_attach(sonde, server, build):
    server.sh("mkfifo /tmp/go")
    pid = spawn(server, f"sh -c 'exec {server.put(build('periodic.c'))} 0 0 100 thread "
                "<>/tmp/go >/tmp/said'")
    with Run(sonde, server, "-target-pid", pid, *QUICK) as run:
        server.sh("echo 0.7 250 >/tmp/go")
        assert_shares(run.finish(), server.path("/tmp/said").read_text())


def test_a_loop_that_takes_the_period_of_a_running_timer(sonde, server, build):
    """No choice of periods can prevent this. Without the turns of the two timers, the share is off
    by 15 points or more. With them, each of some 200 turns has a phase of its own."""
    with Run(sonde, server, *QUICK, "--", server.put(build("periodic.c")), 0, 0, 100, "child",
             stdin=subprocess.PIPE) as run:
        run.await_samples(100)
        period_ns = wait_until(lambda: weights_of(sonde, run.result), "samples")[0]
        run.process.stdin.write(f"4 {period_ns / 1000}\n".encode())
        run.process.stdin.flush()
        result = run.finish()
    assert_shares(result, run.out, within=11)
    weights = weights_of(sonde, result)
    assert sum(one != other for one, other in zip(weights, weights[1:])) > 40
    summary = result.summary()
    assert summary["sampling_interval_s"] == 0.00025
    assert sum(weights) / len(weights) == pytest.approx(250_000, rel=0.03)
    assert sum(weights) / 1e9 == pytest.approx(summary["counted_cpu_time_s"], rel=0.1)


def test_cycles(tmp_path, build):
    sonde = Simulated(tmp_path, "skylake", "pmu 4 4 0 -1", "fixed 0 0 3")
    result = sonde.collect(None, build("periodic.c"), "0.7", 250, 100, "thread",
                           options=[*QUICK, "-knob", "sampling-mode=hw"])
    assert result.summary()["sampler"] == "hw"
    assert_shares(result, result.run.out)


def traced_on_one_cpu(sonde, launcher, *program):
    cpu = str(max(os.sched_getaffinity(0)))
    plain = sonde.command
    sonde.command = lambda *words: ["taskset", "-c", cpu, *launcher, *plain(*words)]
    return sonde.collect(None, *program, options=PTRACE)


@pytest.mark.skipif(SCOPE > 1, reason="Yama forbids ptrace here")
def test_a_punctual_tracer(sonde, build, as_root):
    """Real-time priorities keep other work from making it late."""
    if subprocess.run(["chrt", "-f", "2", "true"]).returncode:
        pytest.skip("real-time priorities are not permitted here")
    result = traced_on_one_cpu(sonde, ["chrt", "-f", "2"], "chrt", "-f", "1", build("periodic.c"),
                               2, 1000, 50)
    assert_shares(result, result.run.out)


@pytest.mark.skipif(SCOPE > 1, reason="Yama forbids ptrace here")
def test_a_loop_that_loses_its_cpu_at_a_stop(sonde, build):
    """A rival takes the CPU, often for the rest of the burst, so a stop changes what comes next.
    Chance scatters the share by 1.4 points."""
    rival = subprocess.Popen(["taskset", "-c", str(max(os.sched_getaffinity(0))),
                              build("steady.c")])
    try:
        result = traced_on_one_cpu(sonde, [], build("periodic.c"), 1.5, 4000, 50)
    finally:
        rival.kill()
        rival.wait()
    assert_shares(result, result.run.out)
    assert "[not sampled]" not in result.warnings()


@pytest.mark.skipif(SCOPE > 1, reason="Yama forbids ptrace here")
def test_a_tracer_that_shares_the_cpu_is_right_or_says_so(sonde, build):
    """The kernel decides how long it waits. Below 3% of late looks, the share loses some 4
    points, and chance scatters it by 1.5."""
    result = traced_on_one_cpu(sonde, [], build("periodic.c"), 1, 2000, 50)
    if "the tracer had to wait" not in result.warnings():
        assert_shares(result, result.run.out, within=10)
