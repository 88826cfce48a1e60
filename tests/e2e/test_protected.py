"""The time of processes that the kernel protects from an ordinary user's profiler."""
import pytest

from lab import wait_until
from running import Run, pids_named, spawn
from test_ptrace_privileges import NET_RAW, Lab
from test_restricted import PTRACE, SCOPE

pytestmark = pytest.mark.usefixtures("as_root")  # to make such files
ROW = "[protected, not sampled]"
KINDS = {"set-user-id": {}, "set-group-id": {"mode": 0o2755}, "execute-only": {"mode": 0o711},
         "capabilities": {"mode": 0o755, "capabilities": (NET_RAW, True)}}


def traced(*values):
    return pytest.param(*values, PTRACE, marks=pytest.mark.skipif(SCOPE, reason="Yama is on"))


@pytest.fixture
def plain(server, build):
    return server.put(build("spender.c"))


@pytest.fixture
def install(sonde, server, build):
    lab = Lab(sonde, server, build)
    return lambda kind="set-user-id": lab.install(source="spender.c", **KINDS[kind])


def times(result):
    return {row["Function"]: float(row["CPU Time"]) for row in result.rows()}


def assert_protected(result, seconds, sampled=0.0, within=0.04):
    found = times(result)
    assert found[ROW] == pytest.approx(seconds, abs=within), found
    assert found.get("early", 0) == pytest.approx(sampled, abs=0.04)
    assert result.summary()["cpu_time_s"] == pytest.approx(seconds + sampled, abs=within + 0.03)
    assert f"{ROW}: it was used by processes (tool" in result.warnings()
    assert "slept" not in result.warnings()


@pytest.mark.parametrize("kind, options", [("capabilities", []), ("execute-only", []),
                                           ("set-user-id", ["-no-follow-child"]),
                                           traced("set-group-id"), traced("execute-only")])
def test_the_launched_program(sonde, server, install, kind, options):
    result = sonde.collect(server, install(kind), "late", 0.3, options=options)
    assert_protected(result, 0.3)
    assert f"  {ROW}  " in result.run.out
    assert result.rows("hotspots", "-group-by", "process")[0]["Process"] == "tool"


@pytest.mark.parametrize("steps, options", [("late 0.1 fork 1 kernel 0.2", []),
                                            traced("late 0.1 fork 1 late 0.2")])
def test_a_child_and_its_children(sonde, server, plain, install, steps, options):
    script = f"{plain} early 0.1; {install()} {steps}; {plain} early 0.1"
    result = sonde.collect(server, "sh", "-c", script, options=options)
    assert_protected(result, 0.3, sampled=0.2)
    assert times(result).get("[kernel, not sampled]", 0) < 0.04


def test_many_short_ones(sonde, server, install):
    """Each also takes up to a millisecond to start and to end."""
    script = f"for i in $(seq 60); do {install()} late 0.005; done"
    assert 0.27 < times(sonde.collect(server, "sh", "-c", script))[ROW] < 0.45


@pytest.mark.parametrize("when, options", [("before", []), ("after", []), traced("before")])
def test_the_child_of_an_attached_process(sonde, server, plain, install, when, options):
    server.sh("mkfifo /tmp/go")
    # The shell itself waits to open a named pipe only for reading.
    script = f"{install()} gate 1 fork 1 late 0.3 {'<' if when == 'after' else '<>'}/tmp/go"
    pid = spawn(server, f"sh -c '{script}; {plain} early 0.2; true'")
    if when == "before":
        wait_until(lambda: pids_named(server, "tool"), "the protected child")
    with Run(sonde, server, "-target-pid", pid, *options) as run:
        server.sh("echo >/tmp/go")
        assert_protected(run.finish(), 0.3, sampled=0.2, within=0.06)


def test_a_pause_leaves_its_time_out(sonde, server, install):
    server.sh("mkfifo /tmp/go")
    script = f"{install()} late 0.2 say 1 gate 1 late 0.2 <>/tmp/go >/tmp/said"
    with Run(sonde, server, "-start-paused", "--", "sh", "-c", script) as run:
        said = server.path("/tmp/said")
        wait_until(lambda: said.exists() and said.read_text(), "the first part")
        run.command("resume")
        server.sh("echo >/tmp/go")
        assert_protected(run.finish(), 0.2)


def test_a_snapshot_finds_it_busy(sonde, server, install):
    summary = sonde.collect(server, install(), "late", 0.3,
                            analysis="performance-snapshot").summary()
    assert summary["metrics"]["CPU Utilization"] == pytest.approx(
        100 * 0.3 / summary["elapsed_s"] / summary["targets"][0]["cpus"], rel=0.2)


def test_root_samples_it(sonde, server, install):
    result = sonde.collect(server, install(), "early", 0.3, user="root")
    assert ROW not in times(result) and "protect" not in result.warnings()
    assert result.summary()["counted_cpu_time_s"] == pytest.approx(0.3, abs=0.04)
