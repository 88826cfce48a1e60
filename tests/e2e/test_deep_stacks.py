"""Stacks that are longer than a sample's copy get their true callers, or none."""
import os
import platform

import pytest

LEVELS = 250


@pytest.fixture
def run(sonde, may_sample, build):
    def run_callers(*arguments, flags=(), **how):
        return sonde.collect(None, build("callers.c", *flags), *arguments, **how)
    return run_callers


def callers_of(result, leaf, *options):
    """The samples in a leaf, by the frames from main to it, or under None if they are truncated."""
    counts = {}
    for frames, count in result.stacks(*options):
        if leaf in frames:
            frames = [frame for frame in frames[:frames.index(leaf)] if frame != "[joined]"]
            key = None if "[truncated]" in frames else tuple(frames[frames.index("main"):])
            counts[key] = counts.get(key, 0) + count
    return counts


def path(caller, frames):
    return ("main", caller, *(["buffer"] if frames == "buffer" else ["recursion"] * LEVELS))


# A turn takes about a nanosecond, so caller_b's phases are from 10 µs to 5 ms.
TIMINGS = [("recursion", 10**8, 5 * 10**6), ("recursion", 10**7, 10**5), ("buffer", 10**6, 10**4)]
if "SONDE_TEST_ALL" in os.environ:
    TIMINGS = [(frames, a, b) for frames in ("recursion", "buffer", "busy_recursion")
               for a in (10**4, 10**5, 10**6, 10**7, 10**8) for b in (a, a // 20, a // 100)]


@pytest.mark.parametrize("frames, turns_a, turns_b", TIMINGS)
def test_never_joined_to_the_other_caller(run, frames, turns_a, turns_b):
    result = run(frames, turns_a, turns_b, 1)
    in_a, in_b = (callers_of(result, f"leaf_{name}") for name in "ab")
    assert in_a and set(in_a) <= {None, path("caller_a", frames)}
    assert set(in_b) <= {None, path("caller_b", frames)}


def test_loop_by_longjmp_is_a_loop(run):
    result = run("recursion", 5 * 10**6, 5 * 10**6, 0.5, "jump")
    for name in "ab":
        found = callers_of(result, f"leaf_{name}")
        assert found and all(frames is None or f"caller_{name}" in frames for frames in found)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is x86-64's")
def test_caller_that_cannot_be_unwound_is_still_a_rival(run):
    result = run("recursion", 5 * 10**6, 5 * 10**6, 0.5, "generated")
    assert set(callers_of(result, "leaf_b")) == {None}


def test_brief_caller_that_opens_each_deep_run(run):
    """The read for a sample of caller_b's comes in caller_a, and no other read is due before."""
    in_b = callers_of(run("buffer", 3 * 10**6, 5 * 10**4, 1.5, "rest"), "leaf_b")
    assert in_b and set(in_b) <= {None, path("caller_b", "buffer")}


def test_caller_that_is_never_deep_gets_no_deep_sample(run):
    result = run("buffer", 2 * 10**5, 3 * 10**3, 1.5, "sized", flags=["-DBUFFER_BYTES=30000"])
    deep = [frames for frames, _ in result.stacks()
            if "leaf_a" in frames and {"[joined]", "[truncated]"} & set(frames)]
    assert deep and not any("caller_a" in frames for frames in deep)


def test_reads_do_not_overrule_frame_pointers(run):
    """Only the frame pointers tell caller_b's samples, some 20, from caller_a's."""
    result = run("buffer", 3 * 10**6, 5 * 10**4, 1.5, "same", flags=["-fno-omit-frame-pointer"])
    assert any("caller_b" in frames and "leaf_a" in frames for frames, _ in result.stacks())


def test_rare_caller_of_the_same_work_is_not_hidden(run):
    """A twenty-fifth of the samples are caller_b's, and nothing in their copies says which."""
    assert set(callers_of(run("recursion", 24 * 10**5, 10**5, 1, "alike"), "leaf_a")) == {None}


def test_work_is_not_joined_to_where_the_thread_sleeps(run):
    in_b = callers_of(run("recursion", 2 * 10**6, 3 * 10**5, 0.1, "sleep"), "leaf_b")
    assert in_b and set(in_b) <= {None, path("caller_b", "recursion")}


@pytest.mark.parametrize("frames, turns", [
    ("recursion", 10**8), ("recursion", 10**4), ("busy_recursion", 10**6), ("buffer", 10**4)])
def test_one_caller_stays_whole(run, frames, turns):
    """It leaves its frames and makes them anew, many times between two reads or seldom."""
    result = run(frames, turns, 0, 1)
    assert set(callers_of(result, "leaf_a")) == {path("caller_a", frames)}
    assert result.whole_share() >= 99


def test_rare_calls_of_a_library_stay_whole(run):
    result = run("recursion", 10**6, 0, 1, "library")
    assert set(callers_of(result, "leaf_a_calling")) == {path("caller_a", "recursion")}


def test_sleeping_thread_is_joined(run):
    result = run("recursion", 8 * 10**8, 0, 0, "sleep", analysis="threading")
    waits = callers_of(result, "leaf_a_sleeping", "-metric", "wait-time")
    assert set(waits) == {path("caller_a", "recursion")}
