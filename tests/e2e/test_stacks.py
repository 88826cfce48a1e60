"""Stacks of a program that knows its own call paths."""
import re
import subprocess

import pytest

MARKS = ("[joined]", "[truncated]")
BUILDS = {
    "gcc": dict(),
    "clang": dict(cc="clang"),
    "32-bit": dict(flags=["-m32"]),
    "musl": dict(cc="musl-gcc"),
    "no tables": dict(flags=["-fno-asynchronous-unwind-tables"]),
}


@pytest.fixture
def run(sonde, server, build):
    def run_mode(*arguments, cc="gcc", flags=()):
        return sonde.collect(server, server.put(build("stacks.c", *flags, cc=cc)), *arguments)
    return run_mode


def paths_to(result, leaf):
    """(frames from main to the leaf without marks, marks, samples) for the leaf's samples."""
    found = []
    for frames, count in result.stacks():
        if leaf in frames:
            frames = frames[1:frames.index(leaf) + 1]
            marks = [frame for frame in frames if frame in MARKS]
            frames = [frame for frame in frames if frame not in MARKS]
            start = frames.index("main") if "main" in frames else 0
            found.append((frames[start:], marks, count))
    assert found
    return found


def assert_known_path(result, path, least=0.9):
    """No stack is wrong, and nearly none is marked as truncated."""
    found = paths_to(result, path[-1])
    whole = [(frames, count) for frames, marks, count in found if "[truncated]" not in marks]
    assert all(frames[-len(path):] == path for frames, _ in whole), whole[0][0][:20]
    assert sum(count for _, count in whole) >= least * sum(count for *_, count in found), found[0]


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize("mode", ["with_alloca", "realigned", "last_call"])
def test_awkward_frames(run, kind, mode):
    below = ["never_returns"] if mode == "last_call" else []
    flags = [*BUILDS[kind].get("flags", []), "-DSECONDS=0.1"]
    assert_known_path(run(mode, cc=BUILDS[kind].get("cc", "gcc"), flags=flags),
                      ["main", mode, *below, "innermost"], least=1)


@pytest.mark.parametrize("kind", BUILDS)
def test_direct_caller_is_never_skipped(run, kind):
    result = run("edges", **BUILDS[kind])
    assert_known_path(result, ["main", "edges", "short_frame", "tiny"], least=1)
    assert_known_path(result, ["main", "edges", "short_frame"], least=1)


def test_call_that_only_reads_the_pc(run, build):
    """That is how clang's 32-bit code finds its data. It neither calls nor starts a function."""
    flags = ["-m32", "-fPIC", "-fno-asynchronous-unwind-tables", "-DSECONDS=0.1"]
    path = ["deep", "path_a", *["recurse"] * 10, "bottom_a", "innermost"]
    assert_known_path(run("deep", 10, cc="clang", flags=flags), ["main", *path], least=1)
    listing = subprocess.check_output(["nm", build("stacks.c", *flags, cc="clang")], text=True)
    start = int(re.search(r"(\w+) T innermost$", listing, re.M)[1], 16)
    shares = run("deep", 10, cc="clang", flags=[*flags, "-s"]).shares()
    assert shares.get(f"func@{start:#x}", 0) > 50, shares


@pytest.mark.parametrize("depth, mark", [(200, []), (1000, ["[joined]"]), (12000, ["[joined]"])])
def test_deep_stacks(run, depth, mark):
    result = run("deep", depth)
    assert_known_path(result, ["main", "deep", "path_a", *["recurse"] * depth, "bottom_a",
                               "innermost"])
    assert max(paths_to(result, "innermost"), key=lambda path: path[2])[1] == mark
    assert (result.summary()["stacks"]["joined"] > 400) == bool(mark)


def test_deep_stack_of_a_thread(run):
    assert_known_path(run("deep_thread", 1000),
                      ["thread_main", "path_a", *["recurse"] * 1000, "bottom_a", "innermost"])


def test_deeper_than_the_limit_is_marked(run):
    result = run("deep", 25000)
    assert all(marks[0] == "[truncated]" for _, marks, _ in paths_to(result, "innermost"))
    assert "do not reach their first frame" in result.warnings()


@pytest.mark.parametrize("mode", ["phases", "restless"])
def test_outer_frames_that_change_are_not_guessed(run, mode):
    counts = {"right": 0, "wrong": 0, "truncated": 0}
    for frames, marks, count in paths_to(run(mode, 1000), "innermost"):
        right = frames[-2].replace("bottom", "path") in frames
        counts["truncated" if "[truncated]" in marks else "right" if right else "wrong"] += count
    assert counts["wrong"] == 0, counts


@pytest.mark.parametrize("mode", ["untouched", "huge_frame"])
def test_large_untouched_frame(run, mode):
    result = run(mode)
    assert_known_path(result, ["main", mode, "innermost"], least=0.8)
    if mode == "untouched":
        assert result.summary()["stacks"]["complete"] > 400


@pytest.mark.parametrize("kind", ["gcc", "32-bit", "musl"])
@pytest.mark.parametrize("mode", ["in_signal", "on_altstack"])
def test_signal_handler(run, kind, mode):
    result = run(mode, **BUILDS[kind])
    assert result.share_through("main", mode, "raises") > 80
    assert result.share_through("handler", "innermost") > 95


@pytest.mark.parametrize("kind", ["gcc", "32-bit", "musl"])
def test_vdso(run, kind):
    result = run("vdso", **BUILDS[kind])
    assert result.shares("Module")["[vdso]"] > 30
    assert result.share_through("main", "vdso") > 98 and result.whole_share() >= 99.5


def test_rule_that_loops_gives_way_to_the_code(run):
    for frames, marks, _ in paths_to(run("looping"), "innermost"):
        assert (frames, marks) == (["main", "looping", "innermost"], [])


@pytest.mark.parametrize("flags", [["-static"], ["-static", "-s"]])
def test_threads_of_static_musl(run, flags):
    assert run("deep_thread", 10, cc="musl-gcc", flags=flags).whole_share() >= 99
