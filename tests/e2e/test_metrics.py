"""The analyses' hardware metrics, from agent to report, on simulated PMUs.

Each simulated event comes at a fixed rate a nanosecond of CPU time, so every ratio is known.
"""
import os

import pytest

from machines import PMUS, table
from simulated import Simulated

CYCLES = "fixed 0 0 2"  # what the agent tries, to learn whether there is a PMU


def events(pmu, rates, kind="event"):
    return [f"{kind} {pmu} {config:#x} {rate}" for config, rate in rates.items()]


def assert_near(found, expected, within):
    assert {name: found.get(name) for name in expected} == pytest.approx(expected, abs=within)


# 12 slots a nanosecond.
ZEN4 = ["pmu 4 6 1 -1", CYCLES, *events(4, {
    0x76: 2, 0xc0: 1.6, 0xc1: 3.6, 0x7aa: 4.8, 0x1000001a0: 1.2, 0x100001ea0: 6,
    0x1060001a0: 0.1, 0xa2d6: 0.6, 0x2d6: 0.8, 0xc3: 0.009, 0x96: 0.001, 0x1000000c2: 0.24})]
INTEL = events(4, {0x3c: 2, 0xc0: 4}, "fixed")
# 10 slots a nanosecond.
SLOTS = events(4, {0x400: 10, 0x8000: 4, 0x8100: 2, 0x8200: 1, 0x8300: 3, 0x8400: 0.5, 0x8500: 1.5,
                   0x8600: 0.6, 0x8700: 2.5}, "fixed")


def test_detailed_metrics_of_a_run_and_its_functions(tmp_path, build, may_sample):
    """Its three groups take turns. Where the watchdog is off, two are too large, and are split."""
    result = Simulated(tmp_path, "zen4", *ZEN4).collect(None, build("split.c"), "1.5",
                                                        analysis="uarch-exploration")
    summary = result.summary()
    level_one = {"Retiring": 30, "Bad Speculation": 10, "Front-End Bound": 10, "Back-End Bound": 50}
    assert_near(summary["metrics"], {**level_one, "Memory Bound": 37.5, "Core Bound": 12.5,
                                     "Front-End Latency": 5, "Branch Mispredict": 9}, 3)
    assert_near(summary["metrics"], {"CPI Rate": 1.25}, 0.1)
    details = summary["metric_details"]
    assert 0.1 < details["Memory Bound"]["coverage"] < 0.6
    assert {"CPI Rate", "Back-End Bound", "Memory Bound"} <= {
        name for name in details if "flag" in details[name]} and "flag" not in details["Retiring"]
    assert "Memory Bound: the core waits for loads and stores" in result.run.out
    assert not summary["stacks_collected"]

    # Samples of the simulation come from timers, which a loaded host makes skip.
    leaf = table(summary, "Metrics by function")["leaf"]
    assert_near(leaf, {"CPI": 1.25}, 0.4)
    assert_near(leaf, {"Retiring": 30, "Back-End": 50}, 12)
    row = result.rows("hw-events")[0]
    assert (row["Function"], float(row["Back-End Bound"])) == (
        "leaf", pytest.approx(leaf["Back-End"], abs=0.01))


def test_summary_mode_and_the_snapshot_only_count(tmp_path, build, may_sample):
    sonde = Simulated(tmp_path, "sapphirerapids", "pmu 4 8 0 -1", CYCLES, *INTEL, *SLOTS)
    summary = sonde.collect(None, build("split.c"), "0.2", analysis="general-exploration",
                            options=["-knob", "pmu-collection-mode=summary"]).summary()
    assert (summary["samples"], summary["unavailable"]) == (0, {})
    assert_near(summary["metrics"], {
        "Retiring": 40, "Heavy Operations": 5, "Bad Speculation": 20, "Branch Mispredict": 15,
        "Front-End Latency": 6, "Back-End Bound": 30, "Memory Bound": 25, "Core Bound": 5}, 1)
    assert "coverage" not in summary["metric_details"]["Retiring"]

    summary = sonde.collect(None, build("split.c"), "0.2", analysis="ps").summary()
    assert_near(summary["metrics"], {"CPI Rate": 0.5, "Average CPU Frequency": 2}, 0.4)
    assert "Memory Bound" not in summary["metrics"]
    assert "uarch-exploration" in summary["next_analyses"]


def test_events_that_count_nothing_give_no_number(tmp_path, build, may_sample):
    """On Skylake the back end is what the others leave, which here would be all."""
    sonde = Simulated(tmp_path, "skylake", "pmu 4 8 0 -1", CYCLES, *INTEL)
    summary = sonde.collect(None, build("split.c"), "0.3", analysis="ue").summary()
    assert_near(summary["metrics"], {"CPI Rate": 0.5}, 0.05)
    for name in ("Retiring", "Back-End Bound", "Core Bound"):
        assert name not in summary["metrics"] and "counted nothing" in summary["unavailable"][name]
    assert list(table(summary, "Metrics by function")["leaf"]) == ["Function", "Clockticks", "CPI"]


def test_events_that_never_run_give_no_number(tmp_path, build, may_sample):
    sonde = Simulated(tmp_path, "zen4", "pmu 4 6 6 -1", *ZEN4[1:])
    summary = sonde.collect(None, build("split.c"), "0.1", analysis="ps").summary()
    assert "nmi_watchdog" in summary["unavailable"]["CPI Rate"]
    assert "Retiring" not in summary["metrics"] and summary["metrics"]["Page Faults"] > 0


def test_each_kind_of_core_has_its_own_shares(tmp_path, build, may_sample):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    sonde = Simulated(
        tmp_path, "alderlake", "pmu 4 8 0 0", "pmu 10 6 0 1", CYCLES, *INTEL, *SLOTS,
        *events(10, {0x3c: 1, 0xc0: 1}, "fixed"), *events(10, {0xc2: 1, 0x71: 2, 0x74: 1.5}),
        changes={f"{PMUS}/cpu_core/cpus": "0\n", f"{PMUS}/cpu_atom/cpus": "1\n"})
    summary = sonde.collect(None, "sh", "-c", 'taskset -c 0 "$0" 0.4; taskset -c 1 "$0" 0.4',
                            build("split.c"), analysis="ps").summary()
    metrics = summary["metrics"]
    assert_near(metrics, {"Retiring (P-core)": 40, "Retiring (E-core)": 20,
                          "Front-End Bound (E-core)": 40, "Bad Speculation (E-core)": 10}, 2)
    assert_near(metrics, {"CPI Rate": 3 / 5}, 0.09)
    # Scaling each kind's count up to the whole run would double this.
    assert metrics["Clockticks"] == pytest.approx(1.5e9 * summary["cpu_time_s"], rel=0.25)


ICE_LAKE = ["pmu 4 8 0 -1", "pmu 12 4 0 -1", "pmu 13 4 0 -1", CYCLES, *INTEL, *SLOTS,
            *events(12, {0xf04: 0.05, 0x3004: 0.01}), *events(13, {0xf04: 0.05, 0x3004: 0.01})]


def test_hpc_gives_flops_vectorization_and_bandwidth(tmp_path, build, as_root):
    sonde = Simulated(tmp_path, "icelake", *ICE_LAKE, *events(4, {0x1c7: 0.25, 0x10c7: 0.75}))
    summary = sonde.collect(None, build("split.c"), "0.4", analysis="hpc").summary()
    metrics = summary["metrics"]
    assert metrics["GFLOPS"] == pytest.approx(
        3.25 * summary["counted_cpu_time_s"] / summary["elapsed_s"], rel=0.1)
    assert (metrics["SP GFLOPS"], metrics["Vectorization"]) == (0, pytest.approx(75, abs=2))
    assert metrics["DRAM Read Bandwidth"] == pytest.approx(6.4, rel=0.2)
    assert metrics["DRAM Read Bandwidth"] / metrics["DRAM Write Bandwidth"] == pytest.approx(
        5, rel=0.1)


def test_memory_access_gives_misses_loads_and_bandwidth_over_time(tmp_path, build, as_root):
    from_l3 = 0x42 << 5 | 2  # PERF_MEM_LVL_L3 and _HIT, of a load
    sonde = Simulated(tmp_path, "icelake", *ICE_LAKE, f"access {from_l3} 60",
                      *events(4, {0x1cd: 0.001, 0x8d1: 0.1, 0x10d1: 0.04, 0x20d1: 0.01}))
    result = sonde.collect(None, build("split.c"), "1.1", analysis="memory-access")
    summary = result.summary()
    metrics = summary["metrics"]
    assert metrics["L1 Miss Count"] == pytest.approx(1e8 * summary["counted_cpu_time_s"], rel=0.1)
    assert "counted nothing" in summary["unavailable"]["DTLB Miss Count"]
    leaf = table(summary, "Metrics by function")["leaf"]
    assert leaf["LLC Misses"] == pytest.approx(metrics["LLC Miss Count"], rel=0.4)
    assert table(summary, "Sampled loads by level") == {
        "L3": {"Level": "L3", "Share": 100, "Average Latency": pytest.approx(60, abs=0.1)}}
    assert next(iter(table(summary, "Sampled loads by stack"))).startswith("leaf < sixty")
    assert metrics["Peak DRAM Bandwidth"] > 0.6 * metrics["DRAM Bandwidth"] > 0
    assert "DRAM Read Bandwidth" in result.report("timeline", "-format", "csv")
