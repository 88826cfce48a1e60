"""Wait time by stack and by lock, where not every wait can be seen, and on kernels before 4.17."""
import os
import platform

import pytest

from conftest import PARANOID
from lab import IS_ROOT
from other_tools import export, sql
from test_threading import table

pytestmark = pytest.mark.usefixtures("may_sample")
ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def collect(sonde, server, build, cycle, user="tester", before=()):
    """Gives the result, and the (seconds, count) that workloads/wait_cycle.c has measured."""
    if user == "root" and not IS_ROOT:
        pytest.skip("needs root")
    result = sonde.collect(server, *before, server.put(build("wait_cycle.c")), *cycle.split(),
                           user=user, analysis="threading")
    lines = map(str.split, result.run.out.splitlines()[:13])
    return result, {name: (float(seconds), int(count)) for name, seconds, count in lines
                    if int(count)}


def assert_times(result, own):
    summary = result.summary()
    found = {}
    for name, seconds, *_ in table(summary, "Waits") + table(summary, "Locks"):
        found[name] = found.get(name, 0) + seconds
    expected = {name: seconds for name, (seconds, _) in own.items() if name != "preempted"}
    assert {name: found.get(name) for name in expected} == pytest.approx(expected, rel=0.05), (
        result.report("summary"))
    return summary


# A sanitized agent takes longer for one look than these waits last.
@pytest.mark.unsanitized
@pytest.mark.parametrize("cycle, user, before", [
    pytest.param("0 0 25000 a35 b55", "tester", (), id="tens of microseconds"),
    pytest.param("0 0 8000 a35 b55", "root", (), id="as root"),
    pytest.param("0 0 3000 c300 r400 p300", "tester", (), id="alike but for the run before"),
    pytest.param("4 1 1000 r200 a100 r200 n300", "tester", ONE_CPU, id="mostly in the run queue"),
    pytest.param("3 1500 3 a100 b300", "tester", (), id="short-lived threads"),
])
def test_time_by_stack_and_lock(sonde, server, build, cycle, user, before):
    assert_times(*collect(sonde, server, build, cycle, user, before))


# With one look in each period, the times come out right even if the other wait borrows its stack.
# The counts do not.
@pytest.mark.unsanitized
def test_a_period_of_1_ms(sonde, server, build):
    result, own = collect(sonde, server, build, "0 0 2500 a280 b690")
    counts = {row[0]: row[2] for row in table(assert_times(result, own), "Waits")}
    for name in "in_a", "in_b":
        assert counts[name] == pytest.approx(own[name][1], rel=0.1)


@pytest.mark.unsanitized
@pytest.mark.parametrize("cycle", [pytest.param("0 0 2000 x600 y1000", id="one stack, two locks"),
                                   pytest.param("4 1 1000 m300 n500", id="a contended mutex")])
def test_with_a_worker_for_each_cpu(sonde, server, build, cycle):
    sonde.cpus_per_worker = 1
    assert_times(*collect(sonde, server, build, cycle))


@pytest.mark.skipif(PARANOID < 2, reason="every user may sample the kernel here")
def test_what_was_not_seen_is_marked(sonde, server, build):
    result, own = collect(sonde, server, build, "0 0 1 n300000" + " a150" * 3000)
    summary = result.summary()
    rows = {row[0]: row for row in table(summary, "Waits")}
    assert rows["in_sleep"][2::2] == [1, 0] and rows["in_a"][4] > 5
    assert "estimated from a sample" in result.warnings()
    estimated = summary["metrics"]["Estimated Wait Time"]

    lock, = (row for row in result.rows("hotspots", "-group-by", "object", "-metric", "wait-time")
             if row["Object"][len("futex "):] in own)
    assert 150 < int(lock["Wait Count:Estimated"]) < int(lock["Wait Count"]) <= own["in_a"][1] + 30
    assert float(lock["Wait Time:Estimated"]) == pytest.approx(estimated, abs=0.02)
    assert float(result.rows("top-down")[0]["Wait Time:Total:Estimated"]) == estimated
    assert sql(export(result, "sqlite"), "SELECT sum(weight) / 1e9 AS s FROM samples "
               "WHERE estimated") == [{"s": pytest.approx(estimated)}]
    assert "Wait Time (estimated)" in export(result, "firefox").read_text()
    assert "is estimated" in sonde.run("export", "-r", result.dir, "-format", "folded", "-metric",
                                       "wait-time").err


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written for x86-64")
@pytest.mark.parametrize("user", ["tester", "root"])
def test_preemption_is_no_wait_before_linux_4_17(sonde, make_server, build, user):
    server = make_server(sshd=[
        'ForceCommand exec /run/restricted 4.16 sh -c "$SSH_ORIGINAL_COMMAND"'])
    server.path("/run/restricted").write_bytes(build("restricted.c").read_bytes())
    server.path("/run/restricted").chmod(0o755)
    result, own = collect(sonde, server, build, "4 1 20 r40000 a20000", user, ONE_CPU)
    summary = assert_times(result, own)
    metrics = summary["metrics"]
    assert "Linux 4.17" in result.warnings()
    assert own["preempted"][0] > 0.5
    assert metrics["Preempted Time"] == pytest.approx(own["preempted"][0], rel=0.1)
    assert metrics.get("Unclassified Time", 0) < 0.1 * own["preempted"][0]
    assert "start fewer threads" in " ".join(summary["advice"])
