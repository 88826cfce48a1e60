"""Each export, read by the tool that it is for."""
import base64
import collections
import csv
import io
import json
import os
import pty
import re
import subprocess

import pytest

from browser import Browser, find_chromium
from conftest import PARANOID
from driver import Sonde
from lab import BUILD, IS_ROOT
from made_up import make_up, running, waiting
from other_tools import export, pprof_top, sql

SPLIT = {"sixty": 60, "thirty": 30, "ten": 10}
HOSTILE = [b"=1+1", b"a,=2+2", b"semi;colon\nline 9", b"\x1b]0;title\x07\xc2\x9b", b"\xff\xfe\"\\",
           b"'); DROP TABLE samples; --"]
SAFE = ["=1+1", "a,=2+2", "semi;colon\\x0aline 9", "\\x1b]0;title\\x07\\xc2\\x9b",
        "\\xff\\xfe\"\\", "'); DROP TABLE samples; --"]


@pytest.fixture(scope="module")
def split(tmp_path_factory, build):
    if PARANOID > 2 and not IS_ROOT:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so only root may sample")
    return Sonde(tmp_path_factory.mktemp("split")).collect(None, build("split.c", "-g"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    records = [record for name in HOSTILE for record in running([name], 0, 2, process=HOSTILE[3])]
    records += waiting([b"lock"], 10, 260, tid=2, process="other", object=HOSTILE[4])
    return make_up(Sonde(tmp_path_factory.mktemp("hostile")), records,
                   marks=[{"label": "here", "time_s": 0.5}])


def assert_known_split(totals):
    """Of the time under main, which leaves out what an ordinary user cannot sample."""
    assert {name: 100 * totals[name] / totals["main"] for name in SPLIT} == pytest.approx(
        SPLIT, abs=3)


def test_pprof(split, hostile):
    totals = pprof_top(export(split, "pprof"))
    assert_known_split(totals)
    tree = {row["Function Stack"].strip(): row for row in split.rows("top-down")}
    assert totals["main"] == pytest.approx(1000 * float(tree["main"]["CPU Time:Total"]), abs=.01)
    assert any(name.endswith("split.c:10") for name in pprof_top(export(split, "pprof"), "-lines"))
    path = export(hostile, "pprof")
    assert pprof_top(path) == dict.fromkeys(SAFE, 2)
    assert pprof_top(path, "-sample_index=wait-time", "-tagfocus=process=other") == {"lock": 250}


def test_sqlite(split, hostile):
    path = export(split, "sqlite")
    assert_known_split({row["name"]: row["total"] for row in sql(path, """
        SELECT name, sum(weight) AS total FROM stacks JOIN functions ON functions.id = function_id
        JOIN samples ON stack_id BETWEEN stacks.id AND last_id GROUP BY functions.id""")})
    assert sql(path, "SELECT sum(samples) AS n FROM hotspots") == sql(
        path, "SELECT json_extract(summary, '$.samples') AS n FROM run")
    assert sql(path, """SELECT path FROM samples JOIN paths USING (stack_id) GROUP BY path
                        ORDER BY count(*) DESC""")[0]["path"].endswith(";main;sixty;leaf")
    path = export(hostile, "sqlite")
    assert {row["function"] for row in sql(path, "SELECT * FROM hotspots")} == {*SAFE, "lock"}
    assert sql(path, "SELECT time_ns, weight, object FROM samples WHERE metric_id") == [
        {"time_ns": 10_000_000, "weight": 250_000_000, "object": SAFE[4]}]


def test_speedscope(split, hostile, tmp_path):
    if not find_chromium():
        pytest.skip("needs Chromium")
    browser = Browser(tmp_path / "chromium")

    def sandwich(path, *names):
        """The total milliseconds of each function, as speedscope's table shows them."""
        page = (BUILD / "node/node_modules/speedscope/dist/release/index.html").resolve()
        script = tmp_path / "load.js"
        script.write_text(f"speedscope.loadFileFromBase64('out.speedscope.json', "
                          f"'{base64.b64encode(path.read_bytes()).decode()}')")
        browser.open(f"file://{page}#localProfilePath={script}&view=sandwich")
        rows = browser.wait_for("""
            (rows => %s.every(name => rows.some(row => row[2] == name)) && rows)(
            [...document.querySelectorAll('tr')].filter(row => row.querySelector('td'))
                .map(row => [...row.cells].map(cell => cell.textContent)))""" % json.dumps(names))
        return {name: float(re.match(r"[\d.]+", total)[0]) * (1 if "ms" in total else 1000)
                for total, _, name in rows}
    try:
        # The table holds only the rows that fit the window, so the kernel's are left out.
        own = export(split, "speedscope", "-filter", "module=split")
        assert_known_split(sandwich(own, "main", *SPLIT))
        totals = sandwich(export(hostile, "speedscope"), "=1+1", SAFE[4])
        assert totals["=1+1"] == totals[SAFE[4]] == 2
    finally:
        browser.close()


def firefox_totals(thread):
    stacks, totals = thread["stackTable"], collections.Counter()
    for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
        while stack is not None:
            function = thread["frameTable"]["func"][stacks["frame"][stack]]
            totals[thread["stringArray"][thread["funcTable"]["name"][function]]] += weight
            assert stacks["prefix"][stack] is None or stacks["prefix"][stack] < stack
            stack = stacks["prefix"][stack]
    return totals


def test_firefox(split, hostile):
    profile = json.loads(export(split, "firefox").read_text("ascii"))
    assert profile["meta"]["preprocessedProfileVersion"] == 54
    thread = profile["threads"][0]
    assert_known_split(firefox_totals(thread))
    assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
    for table in (value for value in thread.values() if isinstance(value, dict)):
        assert {len(column) for column in table.values() if isinstance(column, list)} == {
            table["length"]}
    threads = json.loads(export(hostile, "firefox").read_text("ascii"))["threads"]
    assert firefox_totals(threads[0])["semi;colon\nline 9"] == 2
    assert [(thread["stringArray"][thread["markers"]["name"][0]], thread["markers"]["startTime"],
             thread["markers"]["endTime"]) for thread in threads] == [
        ("here", [500], [500]), ("Wait Time", [10], [260])]


def test_names_stay_text_in_every_report(hostile):
    assert sorted(frames[1] for frames, _ in hostile.stacks()) == sorted(
        name.replace(";", ":") for name in SAFE)
    diff = ["diff", "-r", hostile.dir]
    for words in (["report", "hotspots"], ["report", "top-down"], ["report", "callstacks"],
                  ["report", "gprof-cc"], ["report", "timeline"], diff):
        text, sheet, data = (
            hostile.sonde.run(*words, "-r", hostile.dir, "-group-by", "process,function", "-format",
                              format).stdout.decode() for format in ("text", "csv", "json"))
        assert not re.search(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", text + sheet + data)
        assert "line 9" in text and any("\nline 9" in str(cell) for row in json.loads(data)
                                        for cell in row.values())
        cells = [cell for row in csv.reader(io.StringIO(sheet), delimiter="\t") for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith("=")]
        assert re.search(r'"[^"\t]*a,=2\+2"', sheet)


@pytest.mark.parametrize("format", ["pprof", "sqlite"])
def test_binary_formats_spare_the_terminal(hostile, format):
    sonde = hostile.sonde
    ours, theirs = pty.openpty()
    done = subprocess.run(sonde.command("export", "-format", format), cwd=sonde.dir, env=sonde.env,
                          stdout=theirs, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(theirs)
    os.close(ours)
    assert done.returncode == 2 and "add -o FILE" in done.stderr
    assert sonde.run("export", "-format", format).stdout == export(hostile, format).read_bytes()
