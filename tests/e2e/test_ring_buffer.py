"""What -ring-buffer keeps adds up to the kernel's account of the same time."""
import os

import pytest

from conftest import PARANOID
from test_restricted import restricted  # noqa: F401

two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def times(result):
    return {row["Function"]: float(row["CPU Time"]) for row in result.rows()}


def assert_nothing_is_lost(result):
    summary = result.summary()
    assert (summary["status"], summary["lost_samples"]) == ("complete", 0), summary["warnings"]
    return summary


@pytest.mark.skipif(PARANOID < 2, reason="every user may sample the kernel here")
def test_kernel_time_of_just_the_kept_seconds(sonde, server, build):
    """The run's first time in the kernel is older than what is kept. The later steps take well
    under the span of 1.5 s, unless the machine is so loaded that they get a fifth of a CPU."""
    steps = "kernel 0.3 early 0.1 sleep 2.2 kernel 0.2 late 0.1".split()
    result = sonde.collect(server, server.put(build("spender.c")), *steps,
                           options=["-ring-buffer", "1.5"])
    summary, found = assert_nothing_is_lost(result), times(result)
    assert found["[kernel, not sampled]"] == pytest.approx(0.2, abs=0.04)
    assert found["late"] == pytest.approx(0.1, abs=0.03) and "early" not in found
    assert summary["cpu_time_s"] == pytest.approx(0.3, abs=0.04)
    assert summary["cpu_time_s"] == pytest.approx(summary["counted_cpu_time_s"], abs=0.01)
    assert 0.4 < summary["ring_buffer_begin_s"] < summary["elapsed_s"] - 1.5


def test_an_idle_program_keeps_its_last_work(sonde, server, build):
    result = sonde.collect(server, server.put(build("spender.c")), "late", 0.05, "sleep", 2.2,
                           options=["-ring-buffer", "1"])
    assert times(result)["late"] == pytest.approx(0.05, abs=0.015)


@two_cpus
def test_a_burst_on_a_cpu_that_was_idle(sonde, server, build):
    """The worker of the second CPU last had samples before the time that is kept. Segments last a
    tenth of the span, so with this span its segment was still open then."""
    sonde.cpus_per_worker = 1
    steps = "cpu 1 early 0.02 cpu 0 sleep 6 late 0.03 sleep 0.4 cpu 1 late 0.1".split()
    result = sonde.collect(server, server.put(build("spender.c")), *steps,
                           options=["-ring-buffer", "5"])
    assert_nothing_is_lost(result)
    found = times(result)
    assert found["late"] == pytest.approx(0.13, abs=0.02) and "early" not in found


def test_a_kernel_whose_samples_have_a_clock_of_their_own(sonde, restricted, build):  # noqa: F811
    card = restricted("2.6.38")
    steps = "early 0.1 sleep 2.2 late 0.2".split()
    result = sonde.collect(card, card.put(build("spender.c")), *steps,
                           options=["-ring-buffer", "1.5"])
    summary, found = assert_nothing_is_lost(result), times(result)
    assert found["late"] == pytest.approx(0.2, abs=0.03) and "early" not in found
    assert summary["counted_cpu_time_s"] == pytest.approx(0.2, abs=0.04)
    assert not result.rows("hotspots", "-time-filter", "0:2.2")
