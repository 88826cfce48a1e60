"""Generated code, named by perf maps and jitdumps."""
import os
import shutil
import subprocess

import pytest

from lab import BUILD, HOME, ROOT, wait_until
from running import Run, pids_named, spawn

WORKLOADS = ROOT / "tests/workloads"


def share_with(result, text):
    stacks = result.stacks()
    return 100 * sum(count for frames, count in stacks if any(text in frame for frame in frames)
                     ) / sum(count for _, count in stacks)


def test_jitdump_names_code_by_time(sonde, server, build):
    result = sonde.collect(server, server.put(build("generated.c")))
    assert result.share_through("main", "run_generated", "first") == pytest.approx(75, abs=4)
    assert result.share_through("main", "run_generated", "second") == pytest.approx(25, abs=4)


def test_damaged_perf_map_keeps_its_sound_lines(sonde, server, build):
    result = sonde.collect(server, server.put(build("generated.c")),
                           "a name\nnonsense\nffffffffffffffff ff wraps\n0 ffffffffffff all")
    assert result.share_through("a name") > 90
    assert "3 entries of a perf map or jitdump are damaged" in result.warnings()


def seconds_by_name(result):
    return {row["Function"]: float(row["CPU Time"]) for row in result.rows()
            if row["Module"] == "[jit]" and float(row["CPU Time"]) >= 0.05}


SCRIPTS = {
    "reuse": ("=first 0.4 =second 0.2 =third 0.3", {"first": 0.4, "second": 0.2, "third": 0.3}),
    "a last name that never ran": ("=hot 0.4 =cold", {"hot": 0.4}),
    "a map that is written anew": ("=first 0.3 truncate =a_longer_name 0.3",
                                   {"first": 0.3, "a_longer_name": 0.3}),
    "named at the exit": ("~late 0.3 @1 ~later 0.2", {"late": 0.3, "later": 0.2}),
    "reused and named at the exit": ("~one 0.3 ~other 0.2",
                                     {"[reused address, named too late]": 0.5}),
    "fork": ("=kept @1 =lost fork =own 0.3 @0 0.2 @2 =new 0.2",
             {"own": 0.3, "kept": 0.2, "new": 0.2}),
    "two forks": ("=first fork @1 =second fork 0.2 @0 0.3", {"first": 0.3, "second": 0.2}),
    "a cut jitdump": ("=mapped cut @1 =only_mapped 0.3 @0 0.04 @1 0.1", {"only_mapped": 0.4}),
    "a map that begins late": ("0.01 idle:1600 =first 0.15 =second 0.1 =third 0.15",
                               {"first": 0.16, "second": 0.1, "third": 0.15}),
    "after many processes": ("crowd:4200 fork =last 0.3", {"last": 0.3}),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_perf_map_is_followed(sonde, server, build, name):
    steps, expected = SCRIPTS[name]
    result = sonde.collect(server, server.put(build("runtime.c")), *steps.split())
    assert seconds_by_name(result) == pytest.approx(expected, abs=0.05)
    assert ("jitdump is cut short" in result.warnings()) == ("cut" in steps)


@pytest.mark.parametrize("name", ["reuse", "a map that is written anew"])
def test_a_ring_buffer_has_the_names_of_its_time(sonde, server, build, name):
    result = sonde.collect(server, server.put(build("runtime.c")), *SCRIPTS[name][0].split(),
                           options=["-ring-buffer", "30"])
    assert seconds_by_name(result) == pytest.approx(SCRIPTS[name][1], abs=0.05)


@pytest.mark.parametrize("steps", [
    "=stale =kept fork @1 =own wait 0.2 @0 0.3",
    "+stale idle:50 +kept idle:50 split:parents idle:300 @1 =own wait 0.2 @0 0.3"])
def test_an_attach_finds_what_a_child_has_inherited(sonde, server, build, steps):
    pid = spawn(server, f"sh -c 'exec {server.put(build('runtime.c'))} {steps} >said'")
    wait_until(lambda: server.sh("cat said 2>/dev/null; :"), "the program to wait")
    with Run(sonde, server, "-target-pid", pid) as run:
        run.status()
        server.path(f"{HOME}/gate").touch()
        assert seconds_by_name(run.finish()) == pytest.approx({"own": 0.2, "kept": 0.3}, abs=0.05)


@pytest.mark.parametrize("program, name", [(["runtime.c", "=hot", "100"], "hot"),
                                           (["generated.c", "-DFIRST_S=100"], "first")])
def test_names_outlast_their_target(sonde, server, build, program, name):
    flags = [word for word in program[1:] if word.startswith("-")]
    with Run(sonde, server, "--", server.put(build(program[0], *flags)),
             *program[1 + len(flags):]) as run:
        run.await_samples(1000)
        everything = pids_named(server, ("sonde", "program-shim", program[0][:-2]))
        server.sh(f"kill -9 {' '.join(map(str, everything))}")
        assert run.finish(status=3).share_through("run_generated", name) > 90


@pytest.mark.unsanitized
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof", "--no-deprecation"])
def test_node(sonde, server, flag):
    result = sonde.collect(server, "node", flag, server.put(WORKLOADS / "real.js"))
    assert result.whole_share() >= 99.5
    if "perf" in flag:
        assert share_with(result, "*fib") > 10
    else:
        assert "node --perf-basic-prof" in result.warnings()


@pytest.mark.unsanitized
def test_java(sonde, server, tmp_path):
    subprocess.run(["javac", "-d", tmp_path, WORKLOADS / "Hot.java"], check=True)
    server.put(tmp_path / "Hot.class")
    result = sonde.collect(server, "java", "-XX:+UnlockDiagnosticVMOptions",
                           "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer", "Hot")
    assert share_with(result, "Hot.fib") > 60 and result.whole_share() >= 90


@pytest.mark.unsanitized
def test_python(sonde, may_sample):
    python = shutil.which("python3.12", path=f"{BUILD}/lab/python312/bin:/usr/local/bin:/usr/bin")
    if not python:
        pytest.skip("there is no Python 3.12; .ci/run shows how to get one")
    result = sonde.collect(None, python, "-X", "perf", "-c", "import os; print(os.getpid());"
                           f"exec(open('{WORKLOADS}/real.py').read())")
    os.unlink(f"/tmp/perf-{int(result.run.out.split()[0])}.map")
    assert share_with(result, "py::fib") > 20 and result.whole_share() >= 99
