"""No export holds a command line without -arguments: not the program's, perf's or a launcher's."""
import gzip
import json
import os
import re
import shutil
import signal
import sqlite3
from xml.etree import ElementTree

import pytest

import pages
from assembled import assemble, origin
from driver import AGENT
from made_up import make_up, running
from pages import data_of, export
from running import Run
from test_import import DWARF, imported, perf, perf_command

browser, show = pages.browser, pages.show
pytestmark = pytest.mark.usefixtures("may_sample")
FORMATS = ["html", "svg", "pprof", "firefox", "speedscope", "sqlite", "folded"]
WITHHELD = "the reason is left out of this export; 'sonde report summary' gives it"


def contents(path):
    """All that a file holds, with its compressed parts inflated."""
    plain = path.read_bytes()
    return plain + (data_of(path) if path.suffix == ".html" else
                    gzip.decompress(plain) if path.suffix == ".pprof" else b"")


def secrets_in(path):
    return {found.decode() for found in re.findall(rb"HUSH[A-Z]*", contents(path))}


def assert_no_secret(result, *options):
    assert "HUSH" in result.report("summary", "-format", "json")
    for kind in FORMATS:
        assert secrets_in(export(result, kind, *options)) == set(), kind


def exported_summary(result, *options):
    database = sqlite3.connect(export(result, "sqlite", *options))
    (text,), = database.execute("SELECT summary FROM run")
    database.close()
    return json.loads(text)


def assert_command_line(result, line):
    """With -arguments, each format has it where its reader shows it."""
    def exported(kind):
        return export(result, kind, "-arguments")
    assert ElementTree.parse(exported("svg")).find("{*}desc").text == line
    assert json.loads(exported("firefox").read_text())["meta"]["arguments"] == line
    assert json.loads(exported("speedscope").read_text())["name"] == line
    assert line.encode() in contents(exported("pprof"))
    assert exported_summary(result, "-arguments") == result.summary()


def test_the_programs_arguments(sonde, build, show):
    program = build("split.c")
    result = sonde.collect(None, program, "0.1", "--password=HUSH", "HUSH two")
    assert_no_secret(result)
    assert exported_summary(result) == {**result.summary(), "command": [str(program)],
                                        "redacted": True}
    assert "--password=HUSH" in result.report("summary")
    line = f"{program} 0.1 --password=HUSH 'HUSH two'"
    assert_command_line(result, line)

    page = show(export(result, "html"))
    assert page.text("h1") == f"hotspots of {program}"
    assert "Arguments\nleft out; to add them, export again with -arguments" in page.text("#facts")
    page = show(export(result, "html", "-arguments"))
    assert page.text("h1") == f"hotspots of {line}" and "-arguments" not in page.text("#facts")

    other = sonde.collect(None, program, "0.1", "HUSH")
    picture = sonde.run("diff", "-r", result.dir, "-r", other.dir, "-format", "svg").out
    assert "leaf" in picture and "HUSH" not in picture


def test_an_option_that_a_format_cannot_honour(sonde):
    result = make_up(sonde, running("main;work", 0, 200), command=["app", "HUSH"])
    for kind in FORMATS:
        run = sonde.run("export", "-r", result.dir, "-format", kind, "-source", "-arguments")
        assert ("-source has no effect" in run.err) == (kind != "html")
        assert ("-arguments adds no command line" in run.err) == (kind == "folded")
        assert sonde.run("export", "-r", result.dir, "-format", kind, "-no-source").err == ""


def test_ranks_keep_their_hosts_and_failures(sonde, build):
    result = sonde.collect(None, build("split.c"), "0.1", "HUSH")
    result.dir = assemble(sonde.dir / "job", [result.dir, result.dir, None],
                          {2: origin(2, failure="it is down; start it")})
    assert_no_secret(result)
    summary = exported_summary(result)
    assert summary["streams"] == result.summary()["streams"]
    assert summary["streams"][2]["failure"] == "it is down; start it"


def test_hosts_that_go_by_their_launchers(sonde, build):
    """The first two fold into a range. The third's launcher repeats a word of its own, changed."""
    targets = ["exec:env TOKEN=HUSHA1", "exec:env TOKEN=HUSHA2", "shell:A=HUSHB sh -c",
               "exec:echo hushc is wrong | tr a-z A-Z >&2; false"]
    result = sonde.collect(None, build("split.c"), "0.1", "HUSHD", status=3, options=[
        "-start-timeout", "120", *(word for target in targets for word in ("-t", target))])
    before = result.summary()
    assert "HUSHC IS WRONG" in result.warnings()
    assert_no_secret(result)
    assert_no_secret(result, "-group-by", "host,thread")
    assert result.summary() == before
    assert secrets_in(export(result, "html", "-arguments")) == {"HUSHA", "HUSHB", "HUSHC", "HUSHD"}

    summary = exported_summary(result)
    assert [(stream["host"], stream.get("samples")) for stream in summary["streams"]] == [
        (f"launcher {i + 1}", stream.get("samples")) for i, stream in enumerate(before["streams"])]
    assert f"launcher 4: no data: {WITHHELD}" in summary["warnings"]
    assert (summary["status"], summary["members"]["absent"]) == ("partial", "launcher 4")

    def hosts(chosen):
        assert secrets_in(export(result, "svg", "-filter", chosen)) == set()
        return {frames[0] for frames, _ in result.stacks("-group-by", "host", "-filter", chosen)}
    assert hosts("host=env TOKEN=HUSHA2") == hosts("host=launcher 2") == {"launcher 2"}
    assert hosts("host=env TOKEN=HUSHA[1-2]") == {"launcher 1", "launcher 2"}
    assert hosts("host!=env TOKEN=HUSHA1") == {"launcher 2", "launcher 3"}
    assert hosts("host=exec:env TOKEN=HUSHA1") == set()
    thread = result.rows("hotspots", "-group-by", "thread", "-filter", "host=A=HUSHB sh -c")[0]
    assert hosts(f"thread={thread['Thread']} [A=HUSHB sh -c]") == {"launcher 3"}


def test_a_launcher_that_is_lost(sonde, build, tmp_path):
    """Its link goes through a cat. Once that has run, the launcher refuses."""
    pid = tmp_path / "pid"
    launcher = (f"exec:way() {{ if [ -e {pid} ]; then echo hushb | tr a-z A-Z >&2; else "
                f"\"$@\" | sh -c 'echo $$ >{pid}; exec cat'; fi; }}; TOKEN=HUSHA way")
    options = ["-t", launcher, "-reconnect-timeout", 2]
    with Run(sonde, None, *options, "--", build("split.c"), 5) as run:
        run.await_samples(50)
        os.kill(int(pid.read_text()), signal.SIGTERM)
        result = run.finish(status=3)
    pid.unlink()
    try:
        assert "HUSHA" in result.warnings()
        assert_no_secret(result)
        assert f"the result is partial: {WITHHELD}" in exported_summary(result)["warnings"]
        assert "HUSHA" in secrets_in(export(result, "pprof", "-arguments"))
    finally:
        run.command("cancel", status=(0, 1, 3))


def test_a_cut_result_keeps_its_reason(sonde, build):
    result = sonde.collect(None, build("split.c"), "0.3", "HUSH", options=["-no-auto-finalize"])
    stream = result.dir / "data.0/stream"
    os.truncate(stream, stream.stat().st_size - 10)
    assert "the result is partial: its raw data has no end" in result.warnings()
    assert_no_secret(result)
    assert exported_summary(result)["warnings"] == result.summary()["warnings"]


def test_the_command_line_of_perf(sonde, build):
    perf(sonde.dir, *perf_command("-N", *DWARF, "-o", "perf.data", build("split.c"), 0.1, "HUSH"))
    result = imported(sonde, "perf.data")
    assert_no_secret(result)
    assert exported_summary(result)["stop_reason"] == "imported from a recording"
    assert_command_line(result, result.summary()["imported"]["command"])
    assert secrets_in(export(result, "html", "-arguments")) == {"HUSH"}


@pytest.mark.parametrize("recorded, launcher, said", [
    ([], "false HUSH", "binaries could not be fetched: " + WITHHELD),
    ([], "cp {other} {app}; env A=HUSH", "app on the target: its build id is"),
    (["--no-buildid"], "cp {real} {app}; env A=HUSH", "of the files from the target, so")])
def test_the_launcher_of_an_import(sonde, build, recorded, launcher, said):
    """The program is gone from this machine, until the launcher puts one back."""
    app = shutil.copy(build("split.c"), sonde.dir / "app")
    perf(sonde.dir, *perf_command("-N", *recorded, *DWARF, "-o", "perf.data", app, 0.1))
    os.unlink(app)
    target = launcher.format(app=app, real=build("split.c"), other=build("split.c", "-O1"))
    result = imported(sonde, "perf.data", "-t", f"exec:{target}",
                      *(["-agent", AGENT] if AGENT else []))
    assert_no_secret(result)
    assert said in "\n".join(exported_summary(result)["warnings"])


def test_an_import_from_a_target_with_another_kernel(sonde):
    warning = "the kernel's functions have no names, because {} runs another kernel now; import"
    result = make_up(sonde, running("main;work", 0, 10), imported={"command": ""},
                     warnings=[warning.format("env A=HUSH"), warning.format("node1")])
    assert_no_secret(result)
    assert exported_summary(result)["warnings"] == [warning.format("the target"),
                                                    warning.format("node1")]
