"""How the agent counts and samples events: software ones, and those of a simulated PMU."""
import os

import pytest

from lab import wait_until
from machines import PMUS
from running import Run, spawn
from simulated import Simulated

pytestmark = pytest.mark.usefixtures("may_sample")
GENERIC = ("fixed 0 0 2", "fixed 0 1 3")  # cycles and instructions in a nanosecond


def runsa(sonde, events, *program, options=()):
    return sonde.collect(None, *program, analysis="runsa",
                         options=["-knob", f"event-config={events}", *options])


def hits_through(result, event, *path):
    return sum(count for frames, count in result.stacks("-metric", event)
               if f";{';'.join(path)};" in f";{';'.join(frames)};")


def assert_rate(summary, event, per_ns, coverage=1):
    found = summary["events"][event]
    assert found["count"] == pytest.approx(per_ns * summary["counted_cpu_time_s"] * 1e9, rel=0.03)
    assert found["coverage"] == pytest.approx(coverage, abs=0.02)


def test_group_that_never_runs_is_split_and_multiplexed(tmp_path, build):
    # The host takes all four counters to be free, and a watchdog holds one.
    sonde = Simulated(tmp_path, "skylake", "pmu 4 4 1 -1", *GENERIC,
                      *(f"event 4 {n} 0.{n}" for n in range(1, 7)))
    names = [f"cpu/event={n}/" for n in range(1, 7)]
    result = runsa(sonde, ",".join(f"{name}:sa={(n + 1) * 200000}" for n, name in enumerate(names)),
                   build("split.c"), "0.5", options=["-knob", "stack-size=2048"])
    summary = result.summary()
    for n, name in enumerate(names, 1):
        assert_rate(summary, name, n / 10, coverage=0.5)
    sampled = hits_through(result, names[0], "main")
    assert 0.5 < sampled / summary["events"][names[0]]["count"] < 1.1
    assert hits_through(result, names[0], "sixty", "leaf") / sampled == pytest.approx(0.6, abs=0.15)


def test_cycles_give_the_cpu_time(tmp_path, build):
    sonde = Simulated(tmp_path, "skylake", "pmu 4 4 0 -1", *GENERIC)
    result = sonde.collect(None, build("split.c"), "0.5", options=["-knob", "sampling-mode=hw"])
    summary = result.summary()
    assert summary["sampler"] == "hw"
    assert summary["cpu_time_s"] == pytest.approx(summary["counted_cpu_time_s"], rel=0.03)
    assert result.shares()["leaf"] > 60
    assert result.share_through("main", "sixty", "leaf") == pytest.approx(60, abs=15)


def test_unlike_cores_count_only_their_own_time(tmp_path, build):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    sonde = Simulated(
        tmp_path, "alderlake", "pmu 4 8 0 0", "pmu 10 6 0 1", *GENERIC, "event 4 1 4",
        "event 10 1 1", changes={f"{PMUS}/cpu_core/cpus": "0\n", f"{PMUS}/cpu_atom/cpus": "1\n"})
    split = build("split.c")
    result = runsa(sonde, "cpu_core/event=1/:sa=8000000,cpu_atom/event=1/:sa=2000000", "sh", "-c",
                   f"taskset -c 0 {split} 0.1; taskset -c 1 {split} 0.3")
    summary = result.summary()
    core, atom = (summary["events"][f"cpu_{kind}/event=1/"] for kind in ("core", "atom"))
    assert core["coverage"] > 0.98 and atom["coverage"] > 0.98
    assert core["count"] >= 4 * 0.09e9 and atom["count"] >= 0.29e9
    assert core["count"] / 4 + atom["count"] == pytest.approx(
        summary["counted_cpu_time_s"] * 1e9, rel=0.03)


def test_counting_stops_during_a_pause(sonde, build):
    with Run(sonde, None, "-knob", "event-config=task-clock", "-start-paused", "--",
             build("split.c"), "1000", analysis="runsa") as run:
        wait_until(lambda: run.status()["elapsed_s"] > 0.5, "some unwatched work")
        run.command("resume")
        run.await_samples(400)
        summary = run.stop().summary()
    assert summary["events"]["task-clock"]["count"] <= 1e9 * (
        summary["elapsed_s"] - summary["paused_s"] + 0.1)
    assert summary["events"]["task-clock"]["count"] >= 0.15e9


def test_attach_counts_every_thread_or_says_why_not(sonde, make_server, build):
    server = make_server(sshd=['ForceCommand ulimit -n 256; eval "$SSH_ORIGINAL_COMMAND"'])
    crowd = server.put(build("crowd.c"))
    summaries = []
    for threads in (3, 300):
        pid = spawn(server, f"{crowd} {threads}")
        wait_until(lambda: len(list(server.path(f"/proc/{pid}/task").iterdir())) >= threads,
                   "its threads")
        arguments, result = sonde.collecting(server, "-target-pid", pid, "-duration", "0.5",
                                             analysis="performance-snapshot")
        sonde.run(*arguments)
        server.sh(f"kill {pid}")
        summaries.append(result.summary())
    assert summaries[0]["events"]["page-faults"]["coverage"] == 1
    assert "raise 'ulimit -Hn'" in " ".join(summaries[1]["unavailable"].values())
    assert summaries[1]["cpu_time_s"] > 0
