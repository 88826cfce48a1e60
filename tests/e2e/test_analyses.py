"""The analyses of events, on this machine's kernel: without a PMU, and beside perf with one."""
import json
import os
import platform
import subprocess

import pytest

from driver import Sonde
from machines import table


@pytest.fixture(scope="module")
def has_pmu(tmp_path_factory):
    sonde = Sonde(tmp_path_factory.mktemp("facts"))
    facts = json.loads(sonde.run("context-value-list", "-format", "json").out)
    return facts["hardware_events"] == "available"


@pytest.fixture
def no_pmu(has_pmu, may_sample):
    if has_pmu:
        pytest.skip("this machine has a PMU")


def test_snapshot_counts_what_the_kernel_accounts(sonde, server, build, has_pmu):
    result = sonde.collect(server, server.put(build("pages.c")), analysis="performance-snapshot")
    faults, _, switches, _ = result.run.out.split()[:4]
    summary = result.summary()
    metrics = summary["metrics"]
    assert (summary["sampler"], summary["samples"]) == ("none", 0)
    assert not [text for text in summary["warnings"] if "sample" in text]
    assert abs(metrics["Page Faults"] - int(faults)) < 300
    assert metrics["Context Switches"] == pytest.approx(int(switches), rel=0.2, abs=50)
    assert summary["cpu_time_s"] > 0
    assert metrics["CPU Utilization"] == pytest.approx(
        100 * summary["cpu_time_s"] / summary["elapsed_s"] / summary["targets"][0]["cpus"], abs=1)
    assert summary["next_analyses"][-1] == "hotspots"
    assert "run 'sonde collect hotspots'" in result.run.out
    for name in () if has_pmu else ("CPI Rate", "Retiring", "Back-End Bound"):
        assert name not in metrics and "PMU" in summary["unavailable"][name]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written for x86-64")
def test_snapshot_needs_no_event(sonde, build):
    target = f"exec:{build('restricted.c')} container"
    result = sonde.collect(None, build("pages.c"), analysis="ps", options=["-t", target])
    summary = result.summary()
    assert abs(summary["metrics"]["Page Faults"] - int(result.run.out.split()[0])) < 300
    assert "--cap-add PERFMON" in summary["unavailable"]["CPU Migrations"]


def test_snapshot_of_a_sleeper_points_to_threading(sonde, as_root):
    sonde.run("collect", "performance-snapshot", "--", "sleep", "0.5")
    summary = json.loads(sonde.run("report", "summary", "-r", "r000ps", "-format", "json").out)
    assert summary["next_analyses"][0] == "threading"
    assert summary["metrics"]["Context Switches"] >= 1


def test_memory_access_finds_faults_by_stack_and_mapping(sonde, server, build, has_pmu):
    result = sonde.collect(server, server.put(build("pages.c")), analysis="memory-access")
    summary = result.summary()
    stacks = {name.split(" < ")[1]: row for name, row in table(summary, "Page faults by stack")
              .items() if name.startswith("touch < ")}
    ledger, = (row for name, row in table(summary, "Page faults by mapping").items()
               if "ledger" in name)
    # Each CPU that the program visits may keep up to one period to itself.
    slack = 101 * (2 + min(os.cpu_count(), 8)) + 101 * summary["lost_samples"]
    assert abs(stacks["fill_memory"]["Page Faults"] - 9000) < slack
    assert abs(stacks["fill_file"]["Page Faults"] - 3000) < slack
    assert abs(ledger["Page Faults"] - 3000) < slack
    assert abs(summary["metrics"]["Page Faults"] - int(result.run.out.split()[0])) < 300
    assert result.rows("hw-events", "-metric", "page-faults")[0]["Function"] == "touch"
    for name in () if has_pmu else ("LLC Miss Count", "DRAM Bandwidth", "Average Latency"):
        assert name not in summary["metrics"] and "PMU" in summary["unavailable"][name]


def test_hpc_finds_imbalance_and_waiting_in_openmp(sonde, build, may_sample, has_pmu):
    sonde.env["OMP_WAIT_POLICY"] = "active"
    result = sonde.collect(None, build("lopsided.c", "-fopenmp"), analysis="hpc-performance")
    most, least, waiting = map(float, result.run.out.split()[:3])
    summary = result.summary()
    metrics = summary["metrics"]
    assert metrics["Working Threads"] == 2
    assert metrics["Thread Imbalance"] == pytest.approx(50 * (1 - least / most), abs=8)
    assert "divide it more evenly" in summary["metric_details"]["Thread Imbalance"]["flag"]
    assert metrics["OpenMP Time"] == pytest.approx(waiting, rel=0.25, abs=0.05)
    assert metrics["Spin Time"] == pytest.approx(waiting, rel=0.25, abs=0.15)
    assert metrics["MPI Time"] == 0
    assert 0 < metrics["Physical Core Utilization"] <= 100
    for name in () if has_pmu else ("GFLOPS", "Vectorization", "Memory Bound"):
        assert name not in metrics and "PMU" in summary["unavailable"][name]


def test_runsa_samples_software_events(sonde, build, may_sample):
    result = sonde.collect(None, build("pages.c"), analysis="runsa",
                           options=["-knob", "event-config=faults:sa=53,task-clock"])
    summary = result.summary()
    assert abs(summary["metrics"]["faults"] - int(result.run.out.split()[0])) < 300
    assert summary["metrics"]["task-clock"] > 0
    sampled = table(summary, "Events by function")["touch"]["faults"]
    assert abs(sampled - 12000) < 53 * (20 + summary["lost_samples"])


def test_runsa_samples_a_tracepoint(sonde, build, as_root):
    name = "syscalls:sys_enter_clock_nanosleep"
    if name not in sonde.run("collect", "runsa", "-knob", "event-config=?").out:
        pytest.skip("this machine has no tracepoints of system calls mounted")
    result = sonde.collect(None, build("pages.c"), analysis="runsa",
                           options=["-knob", f"event-config={name}"])
    assert result.summary()["metrics"][name] == 100
    assert result.share_through("main", "fill_memory", "touch", options=["-metric", name]) > 25


def test_without_a_pmu_hardware_is_refused_or_replaced(sonde, build, no_pmu):
    for analysis, options in (("uarch-exploration", []), ("runsa", ["-k", "event-config=cycles"])):
        refusal = sonde.run("collect", analysis, *options, "--", "touch", "ran", status=1)
        assert "PMU" in refusal.err and not list(sonde.dir.iterdir())
    result = sonde.collect(None, build("split.c"), "0.1", options=["-k", "sampling-mode=hw"])
    assert result.summary()["sampler"] == "sw"
    assert "in place of sampling-mode=hw" in result.warnings()


@pytest.fixture(scope="module")
def perf_instructions(has_pmu, build):
    """What perf counts in workloads/counted.c outside the kernel, the same in two runs."""
    if not has_pmu:
        pytest.skip("this machine has no PMU")
    counts = []
    for _ in range(2):
        lines = subprocess.run(["perf", "stat", "-x,", "-e", "instructions:u", build("counted.c")],
                               capture_output=True, text=True).stderr.splitlines()
        counts.append([int(line.split(",")[0]) for line in lines if line[:1].isdigit()])
    if any(len(run) != 1 or run[0] < 10**9 for run in counts) or abs(
            counts[0][0] / counts[1][0] - 1) > 0.02:
        pytest.skip(f"perf itself gets no steady count of instructions here: {counts}")
    return counts[0][0]


def test_counts_agree_with_perf_stat(sonde, build, perf_instructions):
    metrics = sonde.collect(None, build("counted.c"), analysis="runsa", options=[
        "-knob", "event-config=instructions:u", "-knob", "pmu-collection-mode=summary"
    ]).summary()["metrics"]
    assert metrics["instructions:u"] == pytest.approx(perf_instructions, rel=0.1)


def test_snapshot_agrees_with_perf_stat(sonde, build, perf_instructions):
    summary = sonde.collect(None, build("counted.c"), analysis="performance-snapshot").summary()
    if "Instructions Retired" not in summary["metrics"]:
        pytest.skip(summary["unavailable"]["Instructions Retired"])
    # This count has the kernel's share too, and may be scaled up from a part of the run.
    assert 0.5 < summary["metrics"]["Instructions Retired"] / perf_instructions < 2
