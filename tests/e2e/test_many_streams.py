"""Reports and exports by host and rank, imbalance, and time in MPI, on made-up jobs."""
import json
import re

import pytest

import made_up_jobs
from driver import Sonde
from made_up import PARTIAL, make_up, running, stream
from made_up_jobs import HOSTILE, SAFE, work_ms
from other_tools import export, pprof_top, sql


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return made_up_jobs.job(Sonde(tmp_path_factory.mktemp("job")))


def milliseconds(row, *columns):
    return [round(1000 * float(row[column])) for column in columns]


def spreads(rows, key="Function", member="Rank"):
    return {row[key]: (*milliseconds(row, "CPU Time:Min", "CPU Time:Max"), row[f"Min {member}"],
                       row[f"Max {member}"], row["Outliers"]) for row in rows}


def test_ranks_are_numbers(job):
    rows = json.loads(job.report("hotspots", "-group-by", "rank", "-filter", "function=solve",
                                 "-sort-asc", "Rank", "-format", "json"))
    assert [(row["Rank"], row["Host"], row["CPU Time"]) for row in rows] == [
        (rank, f"node{8 + rank // 4}", work_ms(rank) / 1000) for rank in range(12)]
    assert {row["Host"] for row in job.rows("hotspots", "-group-by", "host")} == {
        "node8", "node9", "node10", SAFE}


@pytest.mark.parametrize("filters, ranks", [
    (["rank=0,8-10"], "0 8 9 10"), (["rank!=1-10"], "0 11 [no rank]"),
    (["rank=1", "rank=11, 99"], "1 11"), (["rank=[no rank]"], "[no rank]"),
    ([f"host={HOSTILE}"], "[no rank]"), (["host=node[9-10]", "rank!=5-10"], "4 11"),
    (["host=node1,node[08-09],n[1,2],node10"], "8 9 10 11"), (["host=node[1]0", "rank=0-8"], "8"),
    (["thread=app (TID: 1) [rank 7]"], "7")])
def test_filters(job, filters, ranks):
    options = [word for text in filters for word in ("-filter", text)]
    rows = job.rows("hotspots", "-group-by", "rank", "-sort-asc", "Rank", *options)
    assert " ".join(row["Rank"] for row in rows) == ranks


@pytest.mark.parametrize("value", ["one", "3-1", "1-", "1,,2"])
def test_wrong_ranks(job, value):
    done = job.sonde.run("report", "hotspots", "-r", job.dir, "-filter", f"rank={value}", status=2)
    assert "names no ranks; write" in done.err


def test_equal_ids_stay_apart(job):
    for group in ("thread", "process"):
        rows = job.rows("hotspots", "-group-by", group)
        assert len({(row["Host"], row["Rank"]) for row in rows}) == len(rows) == 13
    assert len(job.rows("hotspots", "-group-by", "cpuid")) == 4
    assert [row["Program"] for row in job.rows("hotspots", "-group-by", "program")] == [
        "app", "server"]
    levels = [row["Function Stack"] for row in job.rows("top-down", "-group-by", "process")]
    assert {" app [rank 11]", f" server [{SAFE}]"} < set(levels)
    tracks = {row["Track"] for row in job.rows("timeline", "-filter", "rank=2")}
    assert tracks == {"app (TID: 1) [rank 2]", "Total", "Frequency [rank 2]"}
    assert re.findall(r"^rank (\d+)", job.report("timeline", "-group-by", "rank"), re.M) == [
        str(rank) for rank in range(12)]


def test_imbalance(job):
    rows = job.rows("imbalance")
    assert list(spreads(rows).items()) == [
        ("solve", (100, 400, "0", "3", "3,10-11")),
        ("MPI_Barrier", (10, 310, "3", "0", "3,10-11")),
        ("write", (0, 60, "1", "0", "0")),
        ("mpi_halo_", (1, 12, "0", "11", "")),
        ("prepare", (0, 60, "5", "0", "5")),
        ("MPI_Allreduce", (10, 10, "0", "0", "")),
        ("Total outside MPI", (106, 472, "5", "11", "0,3,5,10-11")),
        ("Total in MPI", (20, 320, "3", "0", "3,10-11")),
        ("Total", (426, 541, "5", "0", ""))]
    # Neither the rank without data nor the watched server lowers the mean.
    assert milliseconds(rows[0], "CPU Time:Mean", "CPU Time:Imbalance") == [175, 225]
    assert "1 of 13 streams gave no data" in job.sonde.run("report", "imbalance", "-r", job.dir).err
    assert spreads(job.rows("imbalance", "-group-by", "host"), member="Host")["solve"] == (
        400, 1000, "node9", "node10", "")
    assert spreads(job.rows("imbalance", "-filter", "rank=2-4", "-time-filter", "0.05:0.2"))[
        "solve"] == (50, 150, "2", "3", "3")
    assert spreads(job.rows("imbalance", "-group-by", "module"), "Module")["libmpi.so.40"][1] == 10
    assert re.search(r"solve .* 0.100s +0.175s +0.400s +3 ", job.report("hotspots"))
    tree = job.report("top-down", "-filter", "function!=opal_progress")
    assert re.search(r"\n main .* 0.116s +0.252s +0.482s +11 ", tree)
    assert re.search(r"\n  write .* 0.000s +0.005s +0.060s +0 ", tree)


def test_nothing_to_compare(job, sonde):
    done = job.sonde.run("report", "imbalance", "-r", job.dir, "-filter", "rank=3", status=1)
    assert "the filters leave 1 rank to compare" in done.err
    alone = make_up(sonde, running("main;mpi_mul", 0, 5))
    assert "only one host" in sonde.run("report", "imbalance", "-r", alone.dir, status=1).err
    assert "is in MPI" in sonde.run("report", "mpi", "-r", alone.dir, status=1).err
    fleet = make_up(sonde, stream("a", running("main", 0, 5)) + stream("b", [], state=PARTIAL))
    assert spreads(fleet.rows("imbalance"), member="Host")["main"][:4] == (0, 5, "b", "a")
    assert "1 of 2 streams are partial" in sonde.run("report", "imbalance", "-r", fleet.dir).err


def test_time_in_mpi(job):
    assert [(row["MPI Call"], *milliseconds(row, "CPU Time", "CPU Time:Mean"))
            for row in job.rows("mpi")] == [
        ("MPI_Barrier", 2820, 235), ("MPI_Allreduce", 120, 10), ("Total in MPI", 2940, 245)]
    by_rank = {row["Rank"]: row for row in job.rows("mpi", "-group-by", "rank")}
    assert milliseconds(by_rank["3"], "CPU Time", "CPU Time:MPI") == [484, 20]
    assert by_rank["0"]["Greatest Call"] == "MPI_Barrier"
    assert [frames[-1] for frames, _ in job.stacks("-filter", "mpi-call=MPI_Allreduce")] == [
        "PMPI_Send"]


def test_names_of_mpi_calls(sonde):
    own = ["MPI_Send", "PMPI_Send", "MPI_Send_c", "MPI_SEND", "MPI_Send@plt", "PMPI_Send.part.0"]
    fortran = ["mpi_send_", "pmpi_send__", "mpi_send_f08ts_", "mpi_send_f08_large_", "ompi_send_f"]
    stacks = own + [f"{name}\tlibmpifort.so.12" for name in fortran] + [
        "mpi_send_", "MPIR_Send\tlibmpich.so.12", "ompi_free\tlibmpi.so.40;MPI_Wait;MPI_Test"]
    result = make_up(sonde, [record for stack in stacks for record in running(stack, 0, 1)])
    assert {row["MPI Call"]: milliseconds(row, "CPU Time")[0]
            for row in result.rows("hotspots", "-group-by", "mpi-call")} == {
        "MPI_Send": 11, "[outside MPI]": 1, "[MPI, in no known call]": 1, "MPI_Wait": 1}


def test_flames_join_ranks_unless_asked(job):
    assert (["app", "main", "solve"], 2100) in job.stacks()
    assert (["node8", "rank 3", "app", "main", "solve"], 400) in job.stacks(
        "-group-by", "host,rank")
    assert "<title>rank 11" in export(job, "svg", "-group-by", "rank").read_text()


def test_pprof_labels(job):
    path = export(job, "pprof")
    assert pprof_top(path, "-tagfocus=rank=^3$")["solve"] == 400
    assert pprof_top(path, "-tagfocus=host=node10")["solve"] == 1000


def test_sqlite_columns(job):
    path = export(job, "sqlite", "-filter", "rank=3")
    assert sql(path, """SELECT host, rank, count(*) AS n, (SELECT group_concat(rank) FROM series) AS
                        series FROM samples JOIN threads ON id = thread_id GROUP BY rank""") == [
        {"host": "node8", "rank": 3, "n": 484, "series": "3"}]
    assert sql(path, "SELECT host, rank, role, state FROM streams WHERE number > 11") == [
        {"host": "node11", "rank": 12, "role": "program", "state": "absent"},
        {"host": SAFE, "rank": None, "role": "watched", "state": "complete"}]


def test_tracks_have_their_own_names(job):
    threads = json.loads(export(job, "firefox").read_text())["threads"]
    assert [len({thread[key] for thread in threads}) for key in ("pid", "tid", "processName")] == [
        13, 13, 13]
    profiles = json.loads(export(job, "speedscope").read_text())["profiles"]
    assert profiles[1]["name"] == "app (TID: 1) [rank 0]" and len(profiles) == 14


def test_diff_matches_ranks(job, sonde):
    slower = make_up(sonde, [record for rank in (3, 2) for record in stream(
        "other", running("main;solve", 0, 400), rank)])
    rows = json.loads(sonde.run("diff", "-r", job.dir, "-r", slower.dir, "-group-by", "rank",
                                "-filter", "function=solve", "-filter", "rank=2-3", "-format",
                                "json").out)
    assert [(str(row["Rank"]), row["CPU Time:Difference"]) for row in rows] == [
        ("2", 0.3), ("3", 0)]
