"""The HTML page in a real browser: what it shows equals what the command line prints."""
import os
import re
import shutil
from xml.etree import ElementTree

import pytest

import pages
from browser import SHIFT
from conftest import PARANOID
from driver import Sonde
from lab import IS_ROOT
from made_up import entry, make_up, point, running, waiting
from pages import assert_bottom_up, assert_same, data_of, export, hotspots, number

SVG = "{http://www.w3.org/2000/svg}"
browser, show = pages.browser, pages.show


@pytest.fixture(scope="module")
def family(tmp_path_factory, build):
    """Three processes and four threads; one of them runs split.c."""
    if PARANOID > 2 and not IS_ROOT:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so only root may sample")
    sonde = Sonde(tmp_path_factory.mktemp("family"))
    result = sonde.collect(None, build("family.c", "-g"), build("split.c", "-g"))
    result.page = export(result, "html", "-source", "-arguments")
    return result


def top_down(result, *options):
    """The total of each path from the root, as a tuple of names."""
    rows = result.rows("top-down", *options)
    return paths([(row["Function Stack"], row["CPU Time:Total"]) for row in rows])


def paths(rows):
    totals, path = {}, []
    for name, total, *_ in rows:
        path[len(name) - len(name.lstrip()):] = [name.strip()]
        totals[tuple(path)] = totals.get(tuple(path), 0) + number(total)
    return totals


def test_summary_themes_and_policy(show, family, browser):
    page = show(family.page)
    summary = family.summary()
    assert browser.eval("document.title")[:60] == family.report("summary")[:60]
    figures = page.text("#figures")
    assert f"Elapsed\n{summary['elapsed_s']:.3f} s" in figures
    assert f"Samples\n{summary['samples']:,}\n" in figures
    assert f"{summary['stacks']['complete']:,} complete" in page.text("#facts")
    assert number(page.total()) == pytest.approx(summary["cpu_time_s"], abs=0.000502)
    assert number(page.text("#rankings .amount")) == pytest.approx(
        float(family.rows()[0]["CPU Time"]), abs=0.000501)

    light = page.colour("panel")
    browser.prefer("dark")
    browser.wait_for("document.documentElement.dataset.theme === 'dark'")
    assert page.colour("panel") < "#3" < light
    page.press("t")
    assert page.colour("panel") == light

    # Even a script that got in could neither load a file beside the page nor write markup.
    assert browser.eval(f"""new Promise((resolve) => {{
      document.addEventListener('securitypolicyviolation', (e) => resolve(e.effectiveDirective));
      new Image().src = '{family.page.name}';
    }})""") == "img-src"
    assert "Trusted" in browser.eval(
        "try { document.body.innerHTML = '<b>'; '' } catch (error) { error.message }")
    browser.open("about:blank")


def test_flame_graph(show, family, browser):
    page = show(family.page, "view=flame")
    page.choose("process", "split")
    printed = top_down(family, "-filter", "process=split")
    main = max((path for path in printed if path[-1] == "main"), key=printed.get)
    depth = len(main) + 1  # of its callees, below the level of processes

    def assert_frame(fraction, level, name, amount):
        shown = page.flame_frame(fraction, level)
        assert (shown[0], number(shown[1])) == (name, pytest.approx(amount, abs=0.000501))
    assert_frame(0.3, depth, "sixty", printed[*main, "sixty"])
    assert_frame(0.72, depth, "thirty", printed[*main, "thirty"])
    browser.click(*page.flame_point(0.72, depth))
    page.settle()
    assert_frame(0.01, depth, "thirty", printed[*main, "thirty"])
    assert_frame(0.3, depth + 1, "leaf", printed[*main, "thirty", "leaf"])
    assert page.text("#flame-details .name") == "thirty"

    page.press("Escape", "ArrowLeft", "ArrowDown")
    assert page.text("#flame-details .name") == "leaf"
    assert number(page.text("#flame-details .amounts").split(" (")[0]) == pytest.approx(
        printed[*main, "sixty", "leaf"], abs=0.000501)

    page.press("/", *"SIXT", "Enter")
    assert number(page.text("#found").split(" (")[0]) == pytest.approx(printed[*main, "sixty"],
                                                                       abs=0.000501)
    assert [page.pixel("#flame-canvas", *page.flame_point(at, depth)) == page.colour("flame-found")
            for at in (0.3, 0.72)] == [True, False]
    page.press("/", *"/(/")
    assert page.text("#found") == "not a regular expression"

    page.press("Escape", "i")
    assert_frame(0.3, 1, "leaf", float(dict(hotspots(family))["leaf"]))
    assert [page.flame_frame(0.3, level)[0] for level in (2, 3)] == ["sixty", "main"]


def test_range_and_filters(show, family):
    page = show(family.page, "view=timeline")
    options = page.drag("#timeline-canvas", 0.35, 0.8)
    assert 0 < number(page.total()) < family.summary()["cpu_time_s"]
    assert_bottom_up(page, family, *options)
    page.choose("group", "Thread")
    assert_same(page.rows("bottom-up"),
                hotspots(family, "-group-by", "thread", *options, name="Thread"))

    page.press("Escape", "4", "3")
    page.choose("group", "Function")
    page.choose("process", "family (all")
    page.choose("module", "family")
    options = page.drag("#overview", 0.9, 0.1)
    page.press("ArrowLeft", modifiers=SHIFT)
    assert page.time_filter() != options
    assert_bottom_up(page, family, *page.time_filter(), "-filter", "process=family",
                     "-filter", "module=family")
    page.click("#clear")
    page.choose("thread", "renamed")
    assert_bottom_up(page, family, "-filter", "thread=renamed")

    # The address holds all this, and what makes no sense there is ignored.
    page.browser.wait_for("/thread=/.test(location.hash) && !/module=/.test(location.hash)")
    total, address = page.total(), page.browser.eval("location.hash.slice(1)")
    assert show(family.page, address + "&module=999&begin=x&zoom=a.7&metric=-1").total() == total


def test_tables(show, family):
    page = show(family.page, "view=top-down&byProcess=false")
    shown, printed = paths(page.rows("top-down")), top_down(family)
    assert any(path[-3:] == ("main", "sixty", "leaf") for path in shown)
    # Two programs have a `main` each, so a path of names can be two rows.
    for path in shown:
        assert "main" not in path or shown[path] == pytest.approx(printed[path], abs=0.00101)

    page.press("3", "/", *"/^leaf$/", "Enter", "ArrowRight")
    callers = page.rows("bottom-up")
    assert [row[0] for row in callers] == ["leaf", " sixty", " thirty", " ten"]
    assert sum(number(row[1]) for row in callers[1:]) == pytest.approx(number(callers[0][1]),
                                                                       abs=0.00201)
    page.click("#bottom-up-grid .head button")
    assert [row[0] for row in page.rows("bottom-up")] == ["leaf", " sixty", " ten", " thirty"]
    page.press("Enter")
    assert [row[0] for row in page.rows("bottom-up")] == ["leaf", " thirty", " ten", " sixty"]


def test_source_and_assembly(show, family):
    page = show(family.page, "view=bottom-up&search=leaf")
    page.click("#bottom-up-grid .rows .name", clicks=2)
    options = ["-source-object", "function=leaf", *page.drag("#overview", 0.05, 0.95)]
    printed = family.rows("hotspots", *options, "-group-by", "source-line")
    assert_same([(f"{line} {text}", time) for time, line, text in page.rows("source")],
                [(f"{row['Source Line']} {row['Source']}", row["CPU Time"]) for row in printed])
    printed = family.rows("hotspots", *options, "-group-by", "address")
    assert_same([(f"{address} {text}", time) for time, address, _, text in page.rows("assembly")],
                [(f"{row['Address']} {row['Assembly']}", row["CPU Time"]) for row in printed])

    assert b"SPIN_FOR" in data_of(family.page)
    assert b"SPIN_FOR" not in data_of(export(family, "html", "-no-source"))
    assert b"in_fork" not in data_of(export(family, "html", "-filter", "process=split"))


def test_options_of_the_export(show, sonde, build, may_sample):
    result = sonde.collect(None, build("inlined.c", "-g"))
    options = ["-inline-mode", "off", "-filter", "module=inlined", "-time-filter", "0.1:"]
    page = show(export(result, "html", *options))
    assert page.text("#scope") == "-filter module=inlined -time-filter 0.1: -inline-mode off"
    assert_bottom_up(page, result, *options)
    assert "inner" in dict(hotspots(result)) and "inner" not in page.text("#bottom-up-grid")
    page = show(export(result, "html", "-filter", "module=absent"))
    for view in "234561":
        page.press(view)
        assert page.of("#empty", ".hidden") == (view in "15")


def test_waits_events_and_series(show, sonde):
    result = make_up(
        sonde, [*running("main;work", 1, 401), *waiting("main;lock", 400, 900, object="mutex a"),
                *waiting("helper;read", 0, 100, tid=2, object="mutex b"),
                entry("helper", 200, 1234, "misses", "", tid=2),
                entry("helper;copy", 800, 5, "misses", "", tid=2),
                point("Frequency", "GHz", 500, 2), point("Frequency", "GHz", 1000, 4)],
        marks=[{"label": "go", "time_s": 0.95}], warnings=["mind this"],
        metrics={"CPI Rate": 1.25}, unavailable={"A": "no PMU", "B": "no PMU"},
        metric_details={"CPI Rate": {"note": "on 2 of 3 hosts"}})
    page = show(export(result, "html", "-metric", "wait-time"))
    assert page.text("#warnings") == "mind this"
    assert re.search(r"CPI Rate \(on 2 of 3 hosts\)\s+1.250.*A, B\nno PMU", page.text("#facts"),
                     re.S)
    options = page.drag("#overview", 0.05, 0.6)
    assert_bottom_up(page, result, *options, "-metric", "wait-time", metric="Wait Time")
    page.choose("group", "Object")
    assert_same(page.rows("bottom-up"), hotspots(result, *options, "-group-by", "object",
                                                 name="Object", metric="Wait Time"))
    page.choose("metric", "misses")
    assert page.total() == "1,234"

    page.choose("metric", "CPU Time")
    page.press("Escape", "5")
    box = page.box("#timeline-canvas")

    def spot(lane, seconds):
        return box["x"] + 300 + seconds * (box["width"] - 300), box["y"] + 38 + 30 * lane + 20
    assert [page.pixel("#timeline-canvas", *spot(1, at)) for at in (0.25, 0.65, 0.9505)] == [
        page.colour(name) for name in ("running", "waiting", "mark")]
    page.browser.mouse("Moved", *spot(0, 0.75), clicks=0)
    assert re.fullmatch(r"Frequency\nAt 0.7\d+ s: 4 GHz", page.text("#tooltip"))


def test_result_without_samples(show, sonde):
    page = show(export(make_up(sonde, [], cpu_time_s=None, metrics={"Page Faults": 1234}), "html"))
    page.press("2")
    shown = page.text("body")
    assert re.search(r"Page Faults\s+1,234", shown)
    assert "Flame graph" not in shown and "0.000 s" not in shown


def test_very_deep_stack(show, sonde):
    result = make_up(sonde, [entry(["a", "b"] * 25_000, 1)])
    page = show(export(result, "html"))
    page.press("2", "i", "4", "End")
    assert page.text("#top-down-grid [aria-selected=true] .depth") == "depth 50000"
    page.press("3")
    assert [row[:3] for row in page.rows("bottom-up")] == [["b", "0.001 s", "0.001 s"],
                                                           ["a", "", "0.001 s"]]
    assert len(ElementTree.parse(export(result, "svg")).findall(f"{SVG}g")) == 1500


def test_names_stay_text(show, sonde, build, may_sample, tmp_path):
    markup = "</script></title><img src=x onerror=alert(1)><!--]]>&amp;\"'{{data}}"
    name = markup.encode() + b"\x1b\n\xff\xe2\x80\xae"
    shown = markup + r"\x1b\x0a\xff\xe2\x80\xae"
    records = [entry([name, "__proto__", "\uffff"], 1, 7, name, "", process=name, object=name),
               point(name, name, 1, 1)]
    result = make_up(sonde, records, warnings=[markup + "\u202e"], command=[markup],
                     marks=[{"label": markup, "time_s": 0}], metrics={markup: 1},
                     unavailable={markup: markup})
    page = show(export(result, "html"))
    assert markup[:50] in page.text("h1") and page.text("#warnings") == markup + r"\xe2\x80\xae"
    page.press("2")
    assert [page.flame_frame(0.5, depth)[0] for depth in (1, 2)] == [shown, "__proto__"]
    page.press("3", "5", "6", "4")
    assert page.rows("top-down")[1][0] == " " + shown
    assert page.of("#metric", ".value") == shown
    assert page.browser.eval("[document.images.length, document.scripts.length]") == [0, 1]

    picture = ElementTree.parse(export(result, "svg"))
    assert [title.text.split("\n")[0] for title in picture.iter(f"{SVG}title")] == [
        "Total", shown, shown, "__proto__", r"\xef\xbf\xbf"]

    program = os.fsencode(tmp_path) + b"/<b>\xff\x1b&"
    shutil.copy(build("split.c"), program)
    page = show(export(sonde.collect(None, program, "0.1"), "html"), "view=bottom-up")
    assert page.rows("bottom-up")[0][::3] == ["leaf", r"<b>\xff\x1b&"]


def test_damaged_page_says_so(show, family, tmp_path):
    (tmp_path / "cut.html").write_bytes(family.page.read_bytes()[:-500])
    assert "cannot be shown" in show(tmp_path / "cut.html").text("#status")


def test_svg(family):
    frames = {}
    picture = ElementTree.parse(export(family, "svg", "-filter", "process=split"))
    for group in picture.iter(f"{SVG}g"):
        name, note = group.find(f"{SVG}title").text.split("\n")
        box = {key: float(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width")}
        frames.setdefault(name, {**box, "time": number(note.split(" (")[0])})
    printed = top_down(family, "-filter", "process=split")
    left = frames["main"]["x"]
    for name in ("sixty", "thirty", "ten"):
        time = max(total for path, total in printed.items() if path[-1] == name)
        frame = frames[name]
        assert frame["time"] == pytest.approx(time, abs=0.000501)
        assert frame["width"] == pytest.approx(1176 * time / printed["Total", ], abs=1)
        assert frame["x"] == pytest.approx(left, abs=2) and frame["y"] > frames["main"]["y"]
        left += frame["width"]
