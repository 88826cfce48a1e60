"""The page of a job and of an offloading program, in a real browser, against the reports."""
import json

import pytest

import made_up_jobs
import pages
from assembled import assemble
from driver import Result, Sonde
from made_up import make_up, running, stream
from made_up_jobs import SAFE
from pages import assert_bottom_up, assert_same, data_of, export, hotspots, number

browser, show = pages.browser, pages.show
LANE = 30
AXIS = 20
LABELS = 300


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    result = made_up_jobs.job(Sonde(tmp_path_factory.mktemp("job")))
    result.page = export(result, "html")
    return result


def assert_imbalance(page, result, *options, member="Rank"):
    shown = page.rows("imbalance")
    printed = result.rows("imbalance", *options)
    assert_same([row[:5] for row in shown],
                [[row["Function"], *(row[f"CPU Time:{name}"] for name in (
                    "Imbalance", "Min", "Mean", "Max"))] for row in printed])
    assert {row[0]: row[5:8] for row in shown} == {
        row["Function"]: [row[f"Min {member}"], row[f"Max {member}"], row["Outliers"]]
        for row in printed}


def lane_point(page, lane, fraction):
    box = page.box("#timeline-canvas")
    return (round(box["x"] + LABELS + fraction * (box["width"] - LABELS)),
            round(box["y"] + AXIS + (lane + 0.5) * LANE))


def tooltip_at(page, x, y):
    page.browser.mouse("Moved", x, y, clicks=0)
    return page.text("#tooltip")


def test_imbalance(show, job):
    page = show(job.page)
    page.press("7")
    assert_imbalance(page, job)
    page.click("#ranks")
    page.press(*"2-5,1x")
    assert page.of("#ranks", ".ariaInvalid") == "true"
    page.press("Backspace", "0")
    assert_imbalance(page, job, "-filter", "rank=2-5,10", *page.drag("#overview", 0.1, 0.8))
    page.click("#clear")
    page.choose("over", "Hosts")
    assert_imbalance(page, job, "-group-by", "host", member="Host")
    page.click("#only-mpi")
    assert [row[0] for row in page.rows("imbalance")] == [
        "Total in MPI", "MPI_Barrier", "MPI_Allreduce"]
    page.click("#imbalance-grid-2", clicks=2)
    assert_bottom_up(page, job, "-filter", "mpi-call=MPI_Allreduce")


def test_time_with_no_stack_is_neither_in_mpi_nor_outside(show, sonde):
    result = make_up(sonde, [record for rank in range(2) for record in stream(
        "node", [*running("main;solve", 0, 10 + rank), *running("main;MPI_Send", 20, 40),
                 *running("[stack not seen]", 40, 70)], rank)])
    page = show(export(result, "html"))
    page.press("7")
    assert_imbalance(page, result)
    assert {row[0]: number(row[4]) for row in page.rows("imbalance") if "Total " in row[0]} == {
        "Total outside MPI": 0.011, "Total in MPI": 0.02, "Total not sampled": 0.03}


def test_groups_and_lanes(show, job):
    page = show(job.page, "view=bottom-up&group=host")
    assert page.of("#tasks-tab", ".hidden")
    assert_same(page.rows("bottom-up"), hotspots(job, "-group-by", "host", name="Host"))
    page.choose("group", "MPI Call")
    assert_same(page.rows("bottom-up"), hotspots(job, "-group-by", "mpi-call", name="MPI Call"))
    page.choose("group", "Thread")
    assert {"app (TID: 1) [rank 11]", f"server (TID: 1) [{SAFE}]"} < {
        row[0] for row in page.rows("bottom-up")}

    # The first lane is of what has no rank. A third into the run, only rank 3 still solves.
    page.click("#timeline-tab")
    assert [page.pixel("#timeline-canvas", *lane_point(page, 1 + rank, 1 / 3)) for rank in (2, 3)
            ] == [page.colour("mpi"), page.colour("running")]
    page.browser.click(*lane_point(page, 1 + 3, -0.1))
    page.settle()
    page.choose("group", "Function")
    assert_bottom_up(page, job, "-filter", "rank=3")
    assert b"node9" not in data_of(export(job, "html", "-filter", "host=node8"))


def test_code_of_two_builds(show, sonde, build, may_sample):
    """Both have `leaf` at nearly the same addresses, with other instructions there."""
    runs = [sonde.collect(None, build("split.c", "-g", level), 0.1) for level in ("-O1", "-O2")]
    parts = [assemble(sonde.dir / f"part{rank}", {rank: run.dir}) for rank, run in enumerate(runs)]
    both = Result(sonde, sonde.dir / "part*")
    leaf = ["-source-object", "function=leaf", "-group-by"]

    def timed(rows, *columns):
        return sorted((*(row[column] for column in columns), row["CPU Time"]) for row in rows)
    assembly = both.rows("hotspots", *leaf, "address")
    assert len({row["Binary"] for row in assembly}) == 2
    assert timed(assembly, "Address", "Assembly") == timed(
        [row for run in runs for row in run.rows("hotspots", *leaf, "address")],
        "Address", "Assembly")
    source = both.rows("hotspots", *leaf, "source-line")
    assert len({row["Source Line"] for row in source}) == len(source)
    assert sum(float(row["CPU Time"]) for row in source) == pytest.approx(
        sum(float(dict(hotspots(run))["leaf"]) for run in runs), abs=1e-4)

    page = show(export(both, "html"), "view=source")
    assert_same([(f"{address} {text}", time) for time, address, _, text in page.rows("assembly")
                 if address],
                [(f"{row['Address']} {row['Assembly']}", row["CPU Time"]) for row in assembly])

    # Two parts of one job merge, unless a diff is asked for by name; so do those of one side.
    assert Result(sonde, parts[0]).rows("hotspots", "-r", parts[1]) == both.rows()
    for base, wanted in ((parts[0], runs[0]), (both.dir, both)):
        rows = json.loads(sonde.run("diff", "-r", base, "-r", parts[1], "-filter", "function=leaf",
                                    "-format", "json").out)
        assert rows[0]["CPU Time:Base"] == pytest.approx(float(dict(hotspots(wanted))["leaf"]))


@pytest.mark.unsanitized
def test_a_thousand_ranks(show, sonde):
    job = made_up_jobs.large_job(sonde, 1000)
    page = show(export(job, "html"), "view=imbalance")
    assert_imbalance(page, job)
    assert page.rows("imbalance")[0][7] == "17,267,517,767"
    box = page.box("#imbalance-canvas")
    x, y = int(box["x"] + 267 * box["width"] / 1000), box["y"] + 5
    assert page.pixel("#imbalance-canvas", x, y) == page.colour("mark")
    assert tooltip_at(page, x, y).startswith("rank 267\n0.900 s")
    page.browser.click(x, y)
    page.settle()
    assert (page.of("#ranks", ".value"), page.total()) == ("267", "1.000 s")


def test_computing_tasks(show, sonde):
    result = made_up_jobs.offload(sonde)
    page = show(export(result, "html"), "view=timeline")
    assert page.of("#imbalance-tab", ".hidden")
    assert tooltip_at(page, *lane_point(page, 0, 0.5)).endswith("50 %")
    assert tooltip_at(page, *lane_point(page, 1, 0.246)).endswith("saxpy 5.5 ms · 1024 / 64")
    assert tooltip_at(page, *lane_point(page, 1, 0.7)).startswith(f"queue 1\n{SAFE}\n")

    def assert_tasks(*options):
        assert_same([row[:3] for row in page.rows("tasks")], [
            [row["Computing Task"], row["Total Time"], row["Instance Count"]]
            for row in result.rows("hotspots", "-group-by", "computing-task", *options)])
    page.press("8")
    assert_tasks()
    assert page.rows("tasks")[1][3:8] == ["1", "20 ms", "2.0 MB", "0.05", "from device"]
    assert_tasks(*page.drag("#overview", 0.305, 0.78))
    page.click("#clear")
    page.click("#tasks-grid-0", clicks=2)
    assert number(page.total()) == 0.11
    assert_bottom_up(page, result, "-filter", "computing-task=saxpy", metric="Device Time")
