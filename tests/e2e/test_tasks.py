"""Computing tasks in reports and exports, on a made-up result."""
import json
import re

import pytest

import made_up_jobs
from driver import Sonde
from made_up import device, make_up, stream, task
from made_up_jobs import HOSTILE, SAFE
from other_tools import export, pprof_top, sql


@pytest.fixture(scope="module")
def offload(tmp_path_factory):
    return made_up_jobs.offload(Sonde(tmp_path_factory.mktemp("offload")))


def tasks(result, *options, columns=("Total Time", "Instance Count")):
    rows = json.loads(result.report("hotspots", "-group-by", "computing-task", "-format", "json",
                                    *options))
    return {row["Computing Task"]: [row[column] for column in columns] for row in rows}


def test_list(offload):
    columns = ("Total Time", "Instance Count", "Average Time", "Failed Count", "Untimed Count",
               "Kind", "Bytes", "Bandwidth (GB/s)", "Work Size")
    assert list(tasks(offload, columns=columns).items()) == [
        ("saxpy", [0.11, 20, 0.0055, 0, 0, "kernel", 0, None, "1024 / 64"]),
        ("read", [0.02, 2, 0.02, 1, 1, "from device", 2_000_000, 0.05, ""]),
        ("write", [0.004, 1, 0.004, 0, 0, "to device", 8_000_000, 2, ""]),
        (HOSTILE, [0.000008, 3, 0.0000025, 0, 0, "kernel", 0, None, "various"]),
        ("left", [0, 1, None, 0, 1, "kernel", 0, None, ""])]
    text = offload.report("hotspots", "-group-by", "computing-task")
    assert " 5.50ms " in text and " 2.5us " in text and "\x1b" not in text


def test_filters_and_ranges(offload):
    assert tasks(offload, "-filter", "function=warm") == {"saxpy": [0.0275, 5]}
    assert tasks(offload, "-filter", "queue=2") == tasks(offload, "-filter", "thread=2") == {
        HOSTILE: [0.000008, 3]}
    # A task that two ranges cut counts once.
    assert tasks(offload, "-time-filter", "0.381:0.382", "-time-filter", "0.39:0.392") == {
        "read": [0.003, 1]}


def test_stacks_that_enqueued(offload):
    assert offload.stacks("-filter", "computing-task=saxpy") == [
        (["app", "main", "step", "saxpy"], 82500), (["app", "main", "warm", "saxpy"], 27500)]
    tree = [(row["Function Stack"], row["Device Time:Total"])
            for row in offload.rows("top-down", "-group-by", "computing-task", "-limit", "4")]
    assert tree == [("Total", "0.134008"), (" saxpy", "0.110000"), ("  main", "0.110000"),
                    ("   step", "0.082500")]
    first = offload.rows("callstacks", "-metric", "device-time")[0]
    assert (first["Function"], first["Device Time"]) == ("step", "0.082500")
    assert [row["Function"] for row in offload.rows()] == ["prepare", "check"]


def test_timeline(offload):
    busy = {}
    for row in offload.rows("timeline", "-time-filter", "0.1:0.2"):
        if row["Device Time"]:
            key = row["Kind"], row["Track"]
            busy[key] = busy.get(key, 0) + round(1e6 * float(row["Device Time"]))
    assert busy == {("queue", f"queue 1 on {SAFE}"): 53500,
                    ("computing-task", "queue 1 / saxpy"): 49500,
                    ("computing-task", "queue 1 / write"): 4000}
    text = offload.report("timeline")
    assert re.search(r"^queue 1 +0.134s .*\n  saxpy +0.110s", text, re.M)
    # Half of all that a share can be.
    assert re.search(r"^GPU Busy \(card0 render\) .*[4▄]{30}", text, re.M)


def test_devices_of_ranks_stay_apart(sonde):
    job = make_up(sonde, [record for rank in range(2) for record in stream(
        "node", [device("card"), task("saxpy", "main", 0, 10 + 30 * rank)], rank)])
    assert tasks(job) == {"saxpy": [0.05, 2]}
    assert [(row["Rank"], row["Total Time"]) for row in job.rows("hotspots", "-group-by", "queue")
            ] == [("1", "0.040000"), ("0", "0.010000")]
    row = job.rows("imbalance", "-group-by", "computing-task")[0]
    assert (row["Computing Task"], row["Device Time:Mean"], row["Max Rank"]) == (
        "saxpy", "0.025000", "1")


def test_pprof(offload):
    assert pprof_top(export(offload, "pprof"), "-sample_index=device-time",
                     "-tagfocus=computing-task=saxpy") == {"main": 110, "step": 82.5, "warm": 27.5}


def test_sqlite(offload):
    assert sql(export(offload, "sqlite"), """
        SELECT name, state, path, end_ns - start_ns AS ns, bytes FROM tasks
        JOIN paths USING (stack_id) WHERE kind = 'from device' ORDER BY state""") == [
        {"name": "read", "state": state, "path": "main;download", "ns": ns, "bytes": 1_000_000}
        for state, ns in (("done", 20_000_000), ("failed", None))]


def test_firefox(offload):
    queue = json.loads(export(offload, "firefox").read_text())["threads"][-1]
    markers = queue["markers"]
    assert queue["name"] == f"queue 2 on {HOSTILE}"
    assert [queue["stringArray"][name] for name in markers["name"]] == [HOSTILE] * 3
    assert (markers["startTime"][1], markers["endTime"][1]) == (201, 201.0025)
