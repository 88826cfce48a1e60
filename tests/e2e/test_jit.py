"""Generated code, named by perf maps and jitdumps."""
import os
import shutil
import subprocess

import pytest

from lab import BUILD, ROOT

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
