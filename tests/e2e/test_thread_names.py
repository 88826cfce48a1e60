"""A sample has the name that its thread had then, and a renamed thread is still one thread."""
import itertools
import json
import re

import pytest

import pages
from driver import Sonde
from other_tools import export, sql, tool
from test_import import imported, perf, perf_command
from test_page_of_many import lane_point

pytestmark = pytest.mark.usefixtures("may_sample")
browser, show = pages.browser, pages.show
NAMES = {"serve": {"server"}, "parse": {"parser"}, "render": {"renderer"}}


def name_of(label):
    return label.partition(" (TID")[0]


def names_by_function(pairs):
    found = {function: set() for function in NAMES}
    for function, name in pairs:
        found.get(function, set()).add(name_of(name))
    return found


def reported_names(result):
    return names_by_function((row["Function"], row["Thread"])
                             for row in result.rows("hotspots", "-group-by", "thread,function"))


def tracks(result):
    labels = {row["Track"] for row in result.rows("timeline") if row["Kind"] == "thread"}
    assert len({label.partition(" (TID")[2] for label in labels}) == len(labels)
    return set(map(name_of, labels))


@pytest.fixture(scope="module")
def renamed(tmp_path_factory, build):
    return Sonde(tmp_path_factory.mktemp("renamed")).collect(
        None, build("renamed.c"), build("split.c"), "0.1", analysis="threading")


def test_reports(renamed):
    assert reported_names(renamed) == NAMES
    assert renamed.shares("Function", "-filter", "thread=parser")["parse"] > 80
    waits = {name_of(row["Thread"]): float(row["Wait Time"])
             for row in renamed.rows("hotspots", "-group-by", "thread")}
    assert waits["parser"] >= 0.099 and waits["renderer"] >= 0.199
    assert renamed.summary()["metrics"]["Thread Count"] == 4
    assert tracks(renamed) == {"renamed", "server", "parser, renderer", "renamed, split"}


def test_exports(renamed):
    assert names_by_function(row.values() for row in sql(
        export(renamed, "sqlite"),
        "SELECT functions.name AS f, threads.name AS t FROM samples JOIN threads ON threads.id = "
        "thread_id JOIN stacks ON stacks.id = stack_id JOIN functions ON functions.id = function_id"
    )) == NAMES
    assert names_by_function((frames[-1], frames[1]) for frames, _ in
                             renamed.stacks("-group-by", "thread")) == NAMES
    traces = tool("go", "tool", "pprof", "-traces", "-sample_index=cpu", export(renamed, "pprof"))
    labelled = re.findall(r"thread: +(.*)\n(?: +\w+: .*\n)* +[\d.]+m?s +(\S+)", traces)
    assert names_by_function((function, name) for name, function in labelled) == NAMES

    threads = json.loads(export(renamed, "firefox").read_text())["threads"]
    pool, = (thread for thread in threads if thread["name"] == "parser, renderer")
    marked = [pool["stringArray"][name] for name in pool["markers"]["name"]]
    # A sample from before the thread has named itself splits the first name's marker.
    own = itertools.groupby(name for name in marked if name in ("parser", "renderer"))
    assert len(threads) == 4 and [name for name, _ in own] == ["parser", "renderer"]

    speedscope = json.loads(export(renamed, "speedscope").read_text())
    pool, = (one for one in speedscope["profiles"] if name_of(one["name"]) == "parser, renderer")
    stack, pairs = [], set()
    for event in pool["events"]:
        name = speedscope["shared"]["frames"][event["frame"]]["name"]
        if event["type"] == "O":
            stack.append(name)
            pairs.add((name, stack[0]))
        else:
            assert stack.pop() == name
    assert names_by_function(pairs) == {**NAMES, "serve": set()} and not stack


def test_page(renamed, show):
    page = show(export(renamed, "html", "-filter", "thread=parser", "-filter", "thread=renderer"),
                "view=bottom-up&group=thread")
    assert {name_of(row[0]) for row in page.rows("bottom-up")} == {"parser", "renderer"}
    page.click("#timeline-tab")
    page.browser.click(*lane_point(page, 2, -0.1))  # after the two series
    page.settle()
    assert page.of("#thread", ".selectedOptions[0].text").startswith("parser, renderer (TID")
    page.choose("group", "Function")
    pages.assert_bottom_up(page, renamed, "-filter", "thread=parser", "-filter", "thread=renderer")


def test_a_renamed_thread_is_one_worker(sonde, build):
    summary = sonde.collect(None, build("renamed.c"), analysis="hpc-performance").summary()
    threads, = (table for table in summary["tables"] if table["title"].startswith("Threads"))
    seconds = {name.rpartition(" (")[0]: effective for name, effective, _ in threads["rows"]}
    assert seconds["parser, renderer"] == pytest.approx(seconds["server"], rel=0.2)
    assert summary["metrics"]["Working Threads"] == len(seconds) == 2 + ("renamed" in seconds)


def test_ptrace(sonde, build):
    assert reported_names(sonde.collect(None, build("renamed.c"),
                                        options=["-knob", "sampling-mode=ptrace"])) == NAMES


def test_import(sonde, build):
    perf(sonde.dir, *perf_command("-e", "cpu-clock", "-F", "1000", "-o", "perf.data",
                                  build("renamed.c")))
    result = imported(sonde, "perf.data")
    assert reported_names(result) == NAMES
    assert {"server", "parser, renderer"} <= tracks(result)
