"""How the figures of many streams combine, from profiles whose every number is known."""
import contextlib
import sqlite3

import pytest

from assembled import assemble, origin
from driver import Result
from machines import table
from made_up import device, make_up, point, running, task, waiting
from simulated import Simulated

MPI = "\tlibmpi.so.40"


def part(sonde, records=(), metrics=None, **summary):
    """`metrics` gives a value and a unit for each name, and perhaps further details."""
    metrics = metrics or {}
    summary = {"cpu_time_s": 1.0, "targets": [{"arch": "x86_64", "cpus": 4}], **summary}
    return make_up(sonde, list(records), metrics={name: row[0] for name, row in metrics.items()},
                   metric_details={name: {"unit": row[1], **(row[2] if row[2:] else {})}
                                   for name, row in metrics.items()}, **summary).dir


def whole(sonde, parts, origins=None, **meta):
    return Result(sonde, assemble(sonde.dir / "whole", parts, origins, **meta))


def test_each_metric_combines_by_its_own_rule(sonde):
    """Ranks 0 and 1 share a host."""
    def rank(cpu_s, elapsed_s, cpi, instructions, dram, **more):
        flag = {"flag": "slow."} if cpi > 1 else {}
        return part(sonde, cpu_time_s=cpu_s, elapsed_s=elapsed_s, metrics={
            "CPU Utilization": (25 * cpu_s / elapsed_s, "%"), "Page Faults": (10, ""),
            "Kernel Time": (10.0 * cpu_s, "%"), "GFLOPS": (3.0, ""), "Wait Time": (0.5, "s"),
            "CPI Rate": (cpi, "", {"weight": instructions, **flag}),
            **({"DRAM Bandwidth": (dram, "GB/s"), "Peak DRAM Bandwidth": (dram + 1, "GB/s")}
               if dram else {}), **more.pop("metrics", {})}, **more)
    summary = whole(sonde, [
        rank(1.0, 2.0, 4.0, 100, 5.0, metrics={"Vectorization": (50.0, "%")}),
        rank(2.0, 2.0, 0.5, 900, 5.0, unavailable={"Vectorization": "no event; get one"}),
        rank(1.0, 1.0, 0.5, 1000, None, unavailable={"DRAM Bandwidth": "another rank has it"}),
        rank(4.0, 2.0, 0.5, 2000, 7.0, unavailable={"Retiring": "no PMU; get one"})]).summary()
    assert summary["metrics"] == pytest.approx({
        "CPU Utilization": 100 * 8 / (2 * 8), "Page Faults": 40, "Kernel Time": 220 / 8,
        "GFLOPS": 3 * 7 / 2, "Wait Time": 2, "CPI Rate": (400 + 1950) / 4000, "DRAM Bandwidth": 12,
        "Peak DRAM Bandwidth": 8, "Vectorization": 50, "Rank Imbalance": 50})
    assert "flag" not in summary["metric_details"]["CPI Rate"]
    assert summary["unavailable"] == {"Retiring": "no PMU; get one"}
    assert [text for text in summary["warnings"] if "leave" in text] == [
        "Vectorization leaves out rank 1 on node00: no event; get one"]


def test_busy_cpus_add_up_over_hosts(sonde):
    parts = [part(sonde, analysis="system-overview", metrics={"Average Busy CPUs": (busy, "")})
             for busy in (3.0, 3.0, 0.5)]
    assert whole(sonde, parts).summary()["metrics"]["Average Busy CPUs"] == 3.5


def test_one_rank_reads_the_gpus_for_its_host(sonde):
    other = part(sonde, unavailable={"GPU Utilization": "another rank ran nvidia-smi"})
    parts = [part(sonde, metrics={"GPU Utilization": (40.0, "%")}), other, other]
    assert [text for text in whole(sonde, parts).summary()["warnings"] if "GPU" in text] == [
        "GPU Utilization leaves out rank 2 on node01: another rank ran nvidia-smi"]


def test_ratios_of_counters_are_those_of_the_summed_counts(tmp_path, build, may_sample):
    sonde = Simulated(tmp_path, "zen4")
    parts = []
    for instructions in (8, 0.5):
        sonde.simulate("pmu 4 6 1 -1", "fixed 0 0 2", "event 4 0x76 2",
                       f"event 4 0xc0 {instructions}")
        parts.append(sonde.collect(None, build("split.c"), "0.2", analysis="uarch-exploration"))
    summary = whole(sonde, [result.dir for result in parts]).summary()
    metrics = summary["metrics"]
    assert table(summary, "Metrics by function")["leaf"]["Clockticks"] == sum(
        table(result.summary(), "Metrics by function")["leaf"]["Clockticks"] for result in parts)
    assert metrics["CPI Rate"] == pytest.approx(
        metrics["Clockticks"] / metrics["Instructions Retired"], rel=1e-4)


def test_ranks_on_one_core_keep_only_that_core_busy(sonde):
    half = {"Physical Core Utilization": (50.0, "%", {"cores": 2, "siblings": "0,2 1,3"})}
    parts = [part(sonde, running("main", 0, 1000), half)] * 3
    assert whole(sonde, parts).summary()["metrics"]["Physical Core Utilization"] == 50


def test_imbalance_and_time_in_mpi_by_call(sonde):
    def rank(work):
        return part(sonde, [*running("main;solve", 0, work),
                            *running(f"main;PMPI_Allreduce{MPI};opal_progress{MPI}", work, 900),
                            *running(f"main;mpi_send_{MPI}", 900, 910)])
    even, slow = rank(200), rank(900)
    result = whole(sonde, [even, even, even, slow, even], analysis="hpc-performance")
    summary = result.summary()
    found = summary["imbalance"]
    assert found["outside_mpi"] == {"total_s": 1.7, "min_s": 0.2, "mean_s": 0.34, "max_s": 0.9,
                                    "lowest": "0", "highest": "3", "outliers": "3"}
    assert {name: (call["min_s"], call["mean_s"], call["max_s"])
            for name, call in found["mpi_calls"].items()} == {
        "MPI_Allreduce": (0, 0.56, 0.7), "MPI_Send": (0.01, 0.01, 0.01)}
    assert summary["metrics"]["MPI Time"] == found["in_mpi"]["total_s"] == 2.85
    assert "rank 3 works for 0.900 s outside MPI" in result.report("summary")


def test_a_top_list_is_made_from_all_data_and_not_from_the_streams_lists(sonde):
    def rank(number):
        own = [wait for i in range(10) for wait in waiting(f"own{number}_{i}", 0, 20)]
        return part(sonde, [*own, *waiting("shared", 0, 15)], tables=[
            {"title": "Waits", "columns": [{"title": "Function"}], "rows": [["own"]]},
            {"title": "Locks", "columns": [{"title": "Address"}, {"title": "Wait Time"}],
             "rows": [["0x10", number + 0.5]]}])
    summary = whole(sonde, [rank(0), rank(1)], analysis="threading").summary()
    assert next(iter(table(summary, "Waits").values())) == {
        "Function": "shared", "Wait Time": 0.03, "Wait Count": 2, "Waits In": ""}
    assert [entry["rows"] for entry in summary["tables"] if entry["title"] == "Locks"] == [
        [["1", "0x10", 1.5], ["0", "0x10", 0.5]]]


def test_warnings_are_said_once_and_the_program_decides_how_it_ended(sonde):
    def host(code, *warnings):
        return part(sonde, exit_code=code, stop_reason=f"status {code}",
                    warnings=["all say this", *warnings], marks=[{"label": "a", "time_s": 0.5}])
    names = ["n08", "n09", "n10", "n12", "server"]
    summary = whole(sonde, [
        host(0, "3.5% is lost on n08", "lib1.so lacks names"),
        host(0, "12% is lost on n09", "lib2.so lacks names"),
        host(7, "1,000% is lost on n10", "lib1.so lacks names"), host(0),
        host(143)
    ], [origin(number, name, rank=None, role="watched" if name == "server" else "program")
        for number, name in enumerate(names)]).summary()
    assert [text for text in summary["warnings"] if "clock" not in text] == [
        "all say this", "n08, and likewise n[09-10]: 3.5% is lost on n08",
        "n[08,10]: lib1.so lacks names", "n09: lib2.so lacks names"]
    assert (summary["exit_code"], summary["stop_reason"]) == (
        7, "on n10, status 7; elsewhere, status 0")
    assert len(summary["marks"]) == 1 and summary["imbalance"]["count"] == 4


def test_a_host_that_is_sampled_twice_is_named(sonde):
    parts = [part(sonde, subject={"kind": "system", "cpus": "all"}), part(sonde), part(sonde)]
    assert "rank 0 on node00 sampled the whole of a host" in whole(sonde, parts).warnings()


def test_tasks_and_series_keep_their_stream(sonde):
    parts = [part(sonde, [point("Power", "W", 500, 10 * count), device(f"card{count}"),
                          *(task("step", "main", 10 * i, 10 * i + 5) for i in range(count))])
             for count in (1, 3)]
    result = whole(sonde, parts)
    assert {row["Rank"]: row["Instance Count"] for row in result.rows(
        "hotspots", "-group-by", "rank,computing-task")} == {"0": "1", "1": "3"}
    database = sonde.dir / "whole.db"
    sonde.run("export", "-r", result.dir, "-format", "sqlite", "-o", database)
    with contextlib.closing(sqlite3.connect(database)) as read:
        assert read.execute("SELECT rank, value FROM series").fetchall() == [(0, 10), (1, 30)]
