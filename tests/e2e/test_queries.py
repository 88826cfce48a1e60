"""Every report and its options, on results whose every number is known."""
import json
import re

import pytest

from driver import Sonde
from made_up import entry, make_up, point, running, waiting

REPORTS = ["hotspots", "top-down", "callstacks", "gprof-cc", "hw-events", "timeline"]
LONG = "a_name_that_is_long_" * 8 + "日本語"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return make_up(
        Sonde(tmp_path_factory.mktemp("known")),
        running("main;parse;copy", 0, 300) + waiting("main;lock", 300, 700, object="0xa")
        + running("main;walk;walk;walk", 700, 900) + running("main;walk;copy", 900, 1000)
        + waiting("work;lock", 0, 100, tid=2, object="0xb") + running("work;copy", 100, 150, tid=2)
        + waiting("work;sleep", 150, 1000, tid=2) + running(f"work;{LONG}", 0, 10, tid=3)
        + [entry("main;walk", 800, 5000, "cache-misses", "count"),
           entry("main;parse;copy", 100, 2000, "cache-misses", "count"),
           entry("main;parse;copy", 200, 7, "cpu/event=1,umask=2/", "count"),
           point("Frequency", "GHz", 500, 2), point("Frequency", "GHz", 1000, 4)],
        marks=[{"label": "half\x1b[2J", "time_s": 0.5}], pauses=[])


def table(result, report, *options, columns):
    rows = json.loads(result.report(report, "-format", "json", *options))
    return [tuple(row[column] for column in columns) for row in rows]


def test_waits_beside_cpu_time(known):
    columns = ["Function", "CPU Time", "Wait Time", "Wait Count"]
    assert table(known, "hotspots", columns=columns) == [
        ("copy", .45, 0, 0), ("walk", .2, 0, 0), (LONG, .01, 0, 0), ("sleep", 0, .85, 1),
        ("lock", 0, .5, 2)]
    assert table(known, "hotspots", "-metric", "wait-time", "-limit", "2", columns=columns) == [
        ("sleep", 0, .85, 1), ("lock", 0, .5, 2)]
    assert table(known, "hotspots", "-group-by", "object", columns=["Object", "Wait Time"]) == [
        ("[no object]", .85), ("0xa", .4), ("0xb", .1)]
    assert table(known, "top-down", "-filter", "object=0xb",
                 columns=["Function Stack", "Wait Time:Total", "Wait Time:Self"]) == [
        ("Total", .1, 0), ("work", .1, 0), ("lock", .1, .1)]
    assert known.stacks("-metric", "wait-time") == [
        (["app", "work", "sleep"], 850000), (["app", "main", "lock"], 400000),
        (["app", "work", "lock"], 100000)]


def test_time_filter_clips_waits(known):
    ranges = ["-time-filter", "0.25:0.35", "-time-filter", "0.3:0.4", "-time-filter", "0.95:"]
    assert table(known, "hotspots", *ranges, columns=["Function", "CPU Time", "Wait Time"]) == [
        ("copy", .1, 0), ("sleep", 0, .2), ("lock", 0, .1)]
    assert "lasted 1.000 s" in known.sonde.run("report", "top-down", "-time-filter", "5:6").err


def test_callstacks(known):
    assert table(known, "callstacks", "-limit", "3",
                 columns=["Function", "Function Stack", "CPU Time"]) == [
        ("copy", "", .45), ("", "parse", .3), ("", "main", None), ("", "walk", .1),
        ("", "main", None), ("walk", "", .2), ("", "walk", .2), ("", "walk", None),
        ("", "main", None)]


def test_gprof_cc_counts_recursion_once(known):
    rows = table(known, "gprof-cc",
                 columns=["Relation", "Function", "CPU Time:Total", "CPU Time:Self"])
    at = rows.index(("function", "walk", .3, .2))
    assert rows[at - 2:at + 3] == [
        ("caller", "walk", .2, .2), ("caller", "main", .3, 0), rows[at], ("callee", "walk", .2, .2),
        ("callee", "copy", .1, .1)]
    assert table(known, "gprof-cc", "-sort-desc", "CPU Time:Self", "-limit", "1",
                 columns=["Relation", "Function"]) == [
        ("caller", "work"), ("caller", "walk"), ("caller", "parse"), ("function", "copy")]


def test_hw_events(known):
    odd = "cpu/event=1,umask=2/"
    assert table(known, "hw-events", "-limit", "2", columns=["Function", "cache-misses", odd]) == [
        ("walk", 5000, 0), ("copy", 2000, 7)]
    assert known.rows("hw-events", "-sort-desc", odd, "-column", odd, "-limit", "1") == [
        {"Function": "copy", odd: "7"}]


def test_timeline(known):
    rows = json.loads(known.report("timeline", "-format", "json"))
    first = [row for row in rows if row["Track"] == "app (TID: 1)"]
    assert [(row["CPU Time"], row["Wait Time"]) for row in first] == (
        [(.01, 0)] * 30 + [(0, .01)] * 40 + [(.01, 0)] * 30)
    assert [row["Value"] for row in rows if row["Kind"] == "series"] == [2] * 50 + [4] * 50
    assert [row["Begin"] for row in rows if row["Kind"] == "mark"] == [.5]
    text = known.report("timeline", "-report-width", "100")
    assert re.search(r"app \(TID: 1\) +0.600s +0.400s  █{15}·{20}█{15}\n", text)
    assert re.search(r"Frequency +▄{25}█{25}\n", text) and "a: 0.500 s half\\x1b[2J" in text


def test_sorting_and_columns(known):
    assert known.rows("hotspots", "-sort-asc", "wait time,function", "-column", "wait", "-limit",
                      "2") == [{"Function": name, "Wait Time": "0.000000", "Wait Count": "0",
                                "Wait Time:Estimated": "0.000000", "Wait Count:Estimated": "0"}
                               for name in (LONG, "copy")]
    tree = known.rows("top-down", "-sort-desc", "Function Stack", "-filter", "thread=1")
    assert [row["Function Stack"] for row in tree] == [
        "Total", " main", "  walk", "   walk", "    walk", "   copy", "  parse", "   copy",
        "  lock"]
    assert known.rows("hotspots", "-sort-asc", "share")[-1]["Function"] == "copy"
    for report in ("hotspots", "summary"):
        titles = known.report(report, "-group-by", "module,function", "-column", "?").splitlines()
        assert titles[0] == "  Module" and titles.count("  Module") == 1 and "  Wait Time" in titles
    assert "  cache-misses\n" in known.report("hotspots", "-metric", "?")


def test_addresses_sort_as_numbers(sonde):
    locks = ["0x9f", "0x19a0", "0x1a00", "0x1a0e", "0x10000"]
    result = make_up(sonde, [wait for lock in locks for wait in waiting("lock", 0, 1, object=lock)])
    rows = result.rows("hotspots", "-group-by", "object", "-sort-asc", "object")
    assert [row["Object"] for row in rows] == locks


@pytest.mark.parametrize("report", REPORTS)
def test_formats_agree_and_text_fits(known, report):
    options = ["-group-by", "host,rank,process,cpuid,function,module,source-line,address",
               "-time-filter", ":0.9", "-filter", "thread!=3", "-limit", "12"]
    as_json = json.loads(known.report(report, "-format", "json", *options))
    as_csv = known.rows(report, *options)
    assert len(as_csv) == len(as_json) > 1 and set(as_csv[0]) == set(as_json[0]) - {"Depth"}
    for width in (60, 80):
        lines = known.report(report, "-report-width", width).splitlines()
        assert max(len(line) + len(re.findall("[日本語]", line)) for line in lines) <= width


def test_groups_that_the_result_lacks(known):
    done = known.sonde.run("report", "hotspots", "-group-by", "computing-task", "-format", "csv")
    assert done.out.startswith("Computing Task\tTotal Time\tInstance Count\t")
    assert done.out.count("\n") == 1
    assert "no computing tasks" in done.err
    done = known.sonde.run("report", "hotspots", "-group-by", "rank")
    assert "[no rank]" in done.out and "no MPI ranks" in done.err


@pytest.mark.parametrize("words, phrase", [
    ("-metric cache-mises", "did you mean 'cache-misses'"), ("-time-filter 2:1", "BEGIN:END"),
    ("-time-filter nan:", "BEGIN:END"), ("-sort-asc Modle", "did you mean 'Module'"),
    ("-sort-asc cpu -sort-desc wait", "give one"), ("-column nothing", "Start Address")])
def test_wrong_options_leave_the_output_file_alone(known, words, phrase):
    kept = known.sonde.dir / "kept"
    kept.write_text("before")
    assert phrase in known.sonde.run("report", "hotspots", "-o", kept, *words.split(), status=2).err
    assert kept.read_text() == "before" and len(list(known.sonde.dir.iterdir())) == 2


@pytest.mark.parametrize("words, status, phrase", [
    ("report hotspots -filter function=wakl", 0, "no function 'wakl'; did you mean 'walk'"),
    ("report top-down -filter thread!=apps", 0, "no thread 'apps'; did you mean 'app'"),
    ("export -format svg -filter thread=3 -time-filter 0.5:", 0, "in that range of time passes"),
    ("export -format html -filter function=0123456789", 0, "no sample passes the filter"),
    ("report summary -format json -time-filter :0.5", 0, "the summary is of the whole run"),
    ("report hotspots -source-object function=main", 1, "no sample landed in main itself"),
    ("report hotspots -source-object function=walk -time-filter :0.5", 1, "widen them"),
    ("report hotspots -source-object function=walk", 0, "made.c is not on this host")])
def test_what_finds_nothing_says_why(known, words, status, phrase):
    assert phrase in known.sonde.run(*words.split(), status=status).err


def test_what_a_result_did_not_measure(sonde):
    make_up(sonde, [])
    assert "has no samples" in sonde.run("report", "hotspots").err
    only_cpu = make_up(sonde, running("main", 0, 5))
    assert "Wait Time" not in only_cpu.rows()[0]
    assert "collect threading" in sonde.run("report", "hotspots", "-metric", "wait-time",
                                            status=1).err
    assert "collect runsa" in sonde.run("report", "hw-events", status=1).err
    only_events = make_up(sonde, [entry("main", 1, 900, "cycles", "count")])
    assert list(only_events.rows()[0].items())[:2] == [("Function", "main"), ("cycles", "900")]
    assert only_events.stacks() == [(["app", "main"], 1)]


def test_a_very_deep_stack(sonde):
    deep = make_up(sonde, [entry(["down", "up"] * 15000, 1)])
    assert len(deep.report("top-down").splitlines()) == 30002
    assert len(deep.rows("gprof-cc")) == 6 and len(deep.stacks()[0][0]) == 30001
