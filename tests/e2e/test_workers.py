"""Several sampling workers, as on a machine with more than eight CPUs."""
import pytest

from lab import IS_ROOT, wait_until
from running import Run, assert_whole, spawn

pytestmark = pytest.mark.usefixtures("several_workers")
USERS = ["tester", pytest.param("root", marks=pytest.mark.skipif(not IS_ROOT, reason="needs root"))]


@pytest.fixture
def hopper(server, build):
    return server.put(build("hopper.c"))


def assert_hops(result):
    """Of at least 600 samples, three quarters are in `here`."""
    assert len(result.lanes()) >= 2
    stacks = result.stacks("-inline-mode", "off")
    here, there = (result.share_through("hop", name, stacks=stacks) for name in ("here", "there"))
    assert 100 * here / (here + there) == pytest.approx(75, abs=8)
    assert result.whole_share() > 98


@pytest.mark.parametrize("mode", ["sw", "ptrace"])
def test_launch(sonde, server, hopper, mode):
    result = sonde.collect(server, hopper, "50", options=["-k", f"sampling-mode={mode}"])
    assert_hops(result)
    assert result.summary()["cpu_time_s"] == pytest.approx(0.8, rel=0.15)


def test_attach_with_a_pause(sonde, server, hopper):
    with Run(sonde, server, "-target-pid", spawn(server, f"{hopper} 100000")) as run:
        run.await_samples(300)
        run.command("pause")
        run.command("mark")
        run.command("resume")
        run.await_samples(800)
        assert len(assert_whole(run.stop())["pauses"]) == 1
    assert_hops(run.result)


@pytest.mark.parametrize("user", USERS)
def test_short_processes_that_are_forked_on_another_cpu(sonde, server, build, hopper, user):
    result = sonde.collect(server, hopper, "100", server.put(build("phases.c")), "0.005", user=user)
    assert len(result.lanes()) >= 2
    in_work = [(frames, count) for frames, count in result.stacks("-inline-mode", "off")
               if {"parse", "solve", "print"} & set(frames)]
    assert {frames[0] for frames, _ in in_work} == {"phases"}
    assert sum(count for frames, count in in_work if "main" in frames) > 300
    assert result.summary()["unresolved_samples"] <= result.summary()["samples"] / 50


@pytest.mark.parametrize("user", USERS)
def test_threading(sonde, server, hopper, user):
    result = sonde.collect(server, hopper, "50", user=user, analysis="threading")
    assert_hops(result)
    threads = result.rows("hotspots", "-group-by", "thread", "-metric", "wait-time")
    assert [int(row["Wait Count"]) >= 49 for row in threads[:2]] == [True, True]


def test_ring_buffer(sonde, server, hopper):
    with Run(sonde, server, "-ring-buffer", "1.5", "--", hopper, "100000") as run:
        wait_until(lambda: run.status()["elapsed_s"] > 2.5, "time to pass")
        summary = run.stop().summary()
    assert (summary["status"], summary["lost_samples"]) == ("complete", 0)
    assert_hops(run.result)
