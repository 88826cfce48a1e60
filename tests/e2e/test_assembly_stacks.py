"""Stacks through hand-written and generated x86-64 code, and on fibers."""
import platform
import subprocess

import pytest

from lab import ROOT

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is x86-64's")
WORKLOADS = ROOT / "tests/workloads"


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    path = tmp_path_factory.mktemp("nasm") / "labels.o"
    subprocess.run(["nasm", "-felf64", WORKLOADS / "labels.asm", "-o", path], check=True)
    return path


@pytest.fixture
def run(sonde, may_sample, build, labels):
    def run_kernel(*arguments, flags=()):
        program = build("kernels.c", WORKLOADS / "kernels.S", labels, *flags)
        return sonde.collect(None, program, *arguments)
    return run_kernel


def paths_to(result, leaf):
    """The samples of each path, from main or else the first frame, to the last frame `leaf`."""
    paths = {}
    for frames, count in result.stacks():
        if leaf in frames:
            end = len(frames) - frames[::-1].index(leaf)
            path = ";".join(frames[frames.index("main") if "main" in frames else 1:end])
            paths[path] = paths.get(path, 0) + count
    return paths


def assert_only(result, path, rare=()):
    """A kernel's first and last instructions need no search, and no subroutine runs in them."""
    paths = paths_to(result, path.split(";")[-1])
    assert paths.get(path, 0) > 100, paths
    assert set(paths) <= {path, path.replace("[joined];", ""), *rare}, paths


@pytest.mark.parametrize("kernel, below", [
    ("sp_in_register", "sp_in_register"), ("sp_in_frame", "sp_in_frame;inner_label"),
    ("very_long", "very_long"), ("wrong_table", "wrong_table;wrong_table"),
    ("with_labels", "with_labels"), ("sp_below_sp", "[joined];sp_below_sp"),
    ("sp_after_data", "[joined];sp_after_data")])
def test_frames_of_assembly(run, kernel, below):
    result = run(kernel, "direct")
    assert_only(result, f"main;call_{kernel};{below}", rare=[f"main;call_{kernel};{kernel}"])
    assert result.share_through(*below.split(";")) > 90


@pytest.mark.parametrize("kernel", ["sp_in_register", "sp_in_frame", "very_long"])
def test_frames_of_stripped_assembly(run, kernel):
    """_start, two functions of the C library, main, dispatch, and the kernel."""
    result = run(kernel, "trap", flags=["-s"])
    depth = 7 if kernel == "sp_in_frame" else 6
    stacks = result.stacks()
    right = sum(count for frames, count in stacks if len(frames) == 1 + depth and
                frames[2] == "__libc_start_main" and "[joined]" not in frames)
    assert right > 0.9 * sum(count for _, count in stacks), stacks[:5]


@pytest.mark.parametrize("kernel, leaf", [("sp_below_sp", "sp_below_sp"),
                                          ("jit_leaves_fp", "[unknown]")])
def test_search_takes_no_stale_caller(run, kernel, leaf):
    assert_only(run(kernel, "pointer"), f"main;dispatch;[joined];{leaf}",
                rare=[f"[truncated];{leaf}"])
    assert_only(run(kernel, "trap"), f"[truncated];{leaf}", rare=[f"main;dispatch;{leaf}",
                                                                  f"main;dispatch;[joined];{leaf}"])


@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"]])
def test_stale_call_by_name_does_not_outrank_a_call_through_a_pointer(run, flags):
    paths = paths_to(run("sp_below_sp", "wrapped", flags=flags), "sp_below_sp")
    in_wrapper = sum(count for path, count in paths.items() if "wrapper" in path)
    assert in_wrapper < 0.05 * sum(paths.values()), paths


def test_saved_frame_pointer_tells_a_stale_caller_from_the_true_one(run):
    assert_only(run("jit", "trap"), "main;dispatch;[joined];[unknown]",
                rare=["[truncated];[unknown]"])


def test_saved_sp_tells_a_stale_caller_from_the_true_one(run):
    assert_only(run("sp_after_data", "trap"), "main;dispatch;[joined];sp_after_data")


@pytest.mark.parametrize("kind, first", [
    ("context", "__start_context;fiber_that_returns"), ("null", "fiber_that_exits"),
    ("exit", "start_with_exit;fiber_that_returns")])
def test_fibers_are_complete_at_their_entry(run, kind, first):
    result = run("fiber", kind)
    assert_only(result, f"{first};fiber_work")
    assert result.summary()["stacks"]["joined"] == 0
