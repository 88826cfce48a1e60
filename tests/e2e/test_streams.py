"""Results of many streams that were really collected: their merge, and what damage costs."""
import json
import os
import shutil
import subprocess

import pytest

from assembled import add_stream, assemble, origin
from conftest import PARANOID
from driver import Result, Sonde
from lab import IS_ROOT
from wire import fields, stream_records


@pytest.fixture(scope="module")
def runs(tmp_path_factory, build):
    """One program in two builds, whose functions lie at different addresses."""
    if PARANOID > 2 and not IS_ROOT:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so only root may sample")
    sonde = Sonde(tmp_path_factory.mktemp("runs"))
    return [sonde.collect(None, build("split.c", "-g", *flags), seconds, analysis="hpc-performance")
            for flags, seconds in (([], 0.15), (["-no-pie", "-falign-functions=512"], 0.3))]


def job(sonde, runs, kinds, name="job", **settings):
    """`kinds` says by number which run each stream is a copy of; None gave no data."""
    kinds = dict(enumerate(kinds)) if isinstance(kinds, list) else kinds
    sources = {number: None if kind is None else runs[kind].dir for number, kind in kinds.items()}
    return Result(sonde, assemble(sonde.dir / name, sources, **settings))


def samples(runs, *kinds):
    counts = [run.summary()["samples"] for run in runs]
    return sum(counts[kind] for kind in kinds)


def time_of(result, function, *options):
    row, = (row for row in result.rows("hotspots", *options) if row["Function"] == function)
    return float(row["CPU Time"])


def test_builds_merge_into_one_function_and_threads_stay_apart(sonde, runs):
    result = job(sonde, runs, {0: 0, 7: 1, 900: 0})
    own = [time_of(run, "leaf") for run in runs]
    assert time_of(result, "leaf") == pytest.approx(2 * own[0] + own[1], abs=1e-5)
    assert time_of(result, "leaf", "-filter", "rank=7") == own[1]
    assert [row["Module"] for row in result.rows("hotspots", "-group-by", "module")
            ].count("split") == 1
    for column in ("thread", "process"):
        assert len([row for row in result.rows("hotspots", "-group-by", column)
                    if "split" in row[column.title()]]) >= 3
    summary = result.summary()
    assert (summary["status"], summary["samples"]) == ("complete", samples(runs, 0, 1, 0))
    assert [target["host"] for target in summary["targets"]] == ["node00", "node03", "node450"]
    assert summary["imbalance"]["cpu_time"]["highest"] == "7"
    assert summary["imbalance"]["cpu_time"]["max_s"] == pytest.approx(
        runs[1].summary()["cpu_time_s"], abs=1e-5)


def test_each_bad_stream_costs_only_its_own_data(sonde, runs):
    result = job(sonde, runs, {**dict.fromkeys(range(8), 0), 8: None, 9: None, 12: 1},
                 origins={9: origin(9, failure="it is down; start it")}, streams="0-12")
    raw = (runs[0].dir / "data.0/stream").read_bytes()
    for number in range(1, 7):
        (result.dir / f"data.{number}/profile").unlink()
    (result.dir / "data.2/stream").write_bytes(raw[:list(stream_records(raw))[-1][0]])
    (result.dir / "data.3/stream").write_bytes(b"")
    (result.dir / "data.4/stream").write_bytes(b"\xff" * 5000)
    (result.dir / "data.5/receipt.json").write_text("{")
    (result.dir / "data.6/origin.json").write_text("[")
    (result.dir / "data.7/profile").write_bytes(b"damaged" * 100)
    (result.dir / "data.x").mkdir()
    summary = result.summary()
    assert summary["samples"] == samples(runs, 0, 0, 0, 0, 0, 1)
    assert summary["members"] == {
        "kind": "rank", "expected": 13, "with_data": 6, "partial": "rank 2 on node01",
        "absent": "ranks 3-5,8-9 on node[01-02,04]", "missing": "ranks 10-11"}
    text = result.report("summary")
    for said in ("6 of 13", "the result is partial", "ranks 3,8 on node[01,04]: no data: it has "
                 "written nothing", "rank 4 on node02: no data: none of its raw data can be read",
                 "data.5/receipt.json is damaged", "data.6/origin.json is damaged",
                 "rank 9 on node04: no data: it is down; start it", "ranks 10-11: not in this",
                 "rank 2 on node01: the result is partial: its raw data has no end"):
        assert said in text
    assert "is partial" in sonde.run("report", "hotspots", "-r", result.dir).err


def test_no_data_at_all_is_an_error(sonde, runs):
    result = job(sonde, runs, [None, None], origins=[
        origin(number, f"n{number}", rank=None, failure=f"cannot reach n{number}; start it")
        for number in range(2)])
    assert "holds no data: n0, and likewise n1: cannot reach n0" in sonde.run(
        "report", "summary", "-r", result.dir, status=1).err


def test_a_stored_merge_is_used_and_never_stale(sonde, runs):
    """Nothing holds a lock here, as on a file system that has none."""
    result = job(sonde, runs, [0, 1])
    raw = (runs[1].dir / "data.0/stream").read_bytes()
    (result.dir / "data.1/profile").unlink()
    (result.dir / "data.1/stream").write_bytes(raw[:list(stream_records(raw))[-1][0]])
    assert result.summary()["status"] == "partial"
    stored = (result.dir / "merged-profile").stat().st_ino
    assert result.summary()["status"] == "partial"
    assert (result.dir / "merged-profile").stat().st_ino == stored

    (result.dir / "data.1/stream").write_bytes(raw)
    assert result.summary()["status"] == "complete"
    add_stream(result.dir, 2, runs[0].dir, origin(2))
    assert result.summary()["samples"] == samples(runs, 0, 1, 0)
    (result.dir / "data.2/origin.json").write_text(json.dumps(origin(2, "renamed")))
    assert result.summary()["streams"][2]["host"] == "renamed"
    shutil.rmtree(result.dir / "data.0")
    assert result.summary()["samples"] == samples(runs, 1, 0)


def test_a_read_only_result_reports(sonde, runs):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    result = job(sonde, runs, [0, 1, 0])
    for path in result.dir.glob("data.*/profile"):
        path.unlink()
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", 'mount --bind -r "$0" "$0" && exec "$@"', result.dir,
         *sonde.command("report", "summary", "-r", result.dir, "-format", "json")],
        env=sonde.env, check=True, capture_output=True, text=True)
    assert json.loads(done.stdout)["samples"] == samples(runs, 0, 1, 0)
    assert done.stderr.count("the profile is not stored") == 1
    assert not list(result.dir.glob("**/*profile"))


def test_folders_of_one_job_merge_with_no_rank_twice_and_no_other_job(sonde, runs):
    first = job(sonde, runs, {0: 0, 1: 0, 5: 1}, "a", origins={5: origin(5, job="earlier")},
                streams="0-3")
    second = job(sonde, runs, {1: 0, 2: 1, 3: 1, 4: 1}, "b", origins={4: origin(3)}, streams="0-3")
    assert first.summary()["members"]["missing"] == "ranks 2-3"
    summary = json.loads(first.report("summary", "-r", second.dir, "-r", f"{first.dir}/.",
                                      "-format", "json"))
    assert (summary["status"], summary["samples"]) == ("complete", samples(runs, 0, 0, 1, 1))
    warnings = "\n".join(summary["warnings"])
    assert "data.5 is left out: another job" in warnings
    assert "data.[1,4] are left out: that data is there twice" in warnings
    assert first.summary()["samples"] == samples(runs, 0, 0)
    assert "not parts of one job" in sonde.run(
        "report", "summary", "-r", first.dir, "-r", runs[0].dir, status=1).err


def test_clocks_put_streams_on_one_timeline(sonde, runs):
    second = 10**9
    result = job(sonde, runs, [0, 0, 0, 0], origins=[
        origin(0, offset_ns=-5 * second), origin(1, offset_ns=95 * second, error_ns=250_000),
        origin(2, offset_ns=2**62), {**origin(3), "clock": None}])
    summary = result.summary()
    assert [stream["start_s"] for stream in summary["streams"]] == [0, 100, 0, 0]
    assert summary["elapsed_s"] == pytest.approx(100 + runs[0].summary()["elapsed_s"])
    assert [row["Rank"] for row in result.rows("hotspots", "-group-by", "rank", "-time-filter",
                                               "100:200")] == ["1"]
    text = result.report("summary")
    assert "to within 0.250 ms" in text and "ranks 2-3 on node01: no usable clock" in text


@pytest.mark.parametrize("drift", [0.01, 2.5])  # as an emulator's
def test_a_drifting_clock_is_followed_from_its_anchor(sonde, runs, drift):
    began_ns = fields(next(record[2] for _, _, record in stream_records(
        (runs[0].dir / "data.0/stream").read_bytes()) if 2 in record))[4]
    drifting = origin(1)
    drifting["clock"].update(drift=drift, anchor_ns=began_ns + 100 * 10**9)
    summary = job(sonde, runs, [0, 0], origins=[origin(0), drifting]).summary()
    assert [stream["start_s"] for stream in summary["streams"]] == pytest.approx(
        [100 * drift, 0], abs=2e-6)


def test_a_thousand_ranks_read_as_briefly_as_two_and_need_few_descriptors(sonde, runs):
    result = job(sonde, runs, [int(rank == 617) for rank in range(1000)], copy=os.link)
    text = subprocess.run(["sh", "-c", 'ulimit -n 48 && exec "$@"', "sh",
                           *sonde.command("report", "summary", "-r", result.dir)],
                          env=sonde.env, check=True, capture_output=True, text=True).stdout
    assert "node[00-499]" in text and "1,000, on 500 hosts" in text
    assert len(text.splitlines()) < 90 and max(map(len, text.splitlines())) < 500
    summary = result.summary()
    assert summary["imbalance"]["cpu_time"]["outliers"] == "617"
    assert summary["samples"] == 999 * samples(runs, 0) + samples(runs, 1)
