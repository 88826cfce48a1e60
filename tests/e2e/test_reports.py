"""What reports print, for people and for programs."""
import json
import os
import re
import shutil

import pytest

from lab import ROOT

pytestmark = pytest.mark.usefixtures("may_sample")


@pytest.fixture
def split(sonde, build):
    return sonde.collect(None, build("split.c", "-g"), "0.5")


def test_hotspots_csv_and_json(split):
    lines = split.report("hotspots", "-format", "csv", "-csv-delimiter", "comma").splitlines()
    assert lines[0] == ("Function,CPU Time,CPU Time:Effective Time,CPU Time:Spin Time,"
                        "CPU Time:Overhead Time,Module,Function (Full),Source File,Start Address")
    assert re.fullmatch(r"leaf,(0\.\d{6}),\1,0.000000,0.000000,split,leaf,split.c,0x\w+", lines[1])
    rows = json.loads(split.report("hotspots", "-format", "json"))
    assert [row["Function"] for row in rows] == [row["Function"] for row in split.rows()]
    assert sum(row["CPU Time"] for row in rows) == pytest.approx(split.summary()["cpu_time_s"],
                                                                 abs=1e-5)
    assert sum(count for _, count in split.stacks()) == split.summary()["samples"]


def test_top_down(split):
    rows = split.rows("top-down")
    assert list(rows[0])[:3] == ["Function Stack", "CPU Time:Total", "CPU Time:Self"]
    names = [row["Function Stack"] for row in rows]
    assert names[:2] == ["Total", " _start"]
    indent = next(name for name in names if name.strip() == "main")[:-4] + " "
    callers = [name.strip() for name in names if re.fullmatch(indent + r"(sixty|thirty|ten)", name)]
    assert callers == ["sixty", "thirty", "ten"]
    assert float(rows[0]["CPU Time:Total"]) == pytest.approx(
        sum(float(row["CPU Time:Self"]) for row in rows), abs=1e-4)
    # Total, _start, two of libc, main; then the two hottest callers with their leaves.
    limited = [row["Function Stack"].strip() for row in split.rows("top-down", "-limit", "9")]
    assert limited[4:] == ["main", "sixty", "leaf", "thirty", "leaf"]


def test_group_filter_limit(sonde, build):
    result = sonde.collect(None, build("family.c"), build("split.c"))
    rows = result.rows("hotspots", "-group-by", "process,function", "-limit", "4")
    assert list(rows[0])[:3] == ["Process", "Function", "CPU Time"]
    assert {(row["Process"], row["Function"]) for row in rows} == {
        ("family", "in_parent"), ("family", "in_fork"), ("family", "in_thread"), ("split", "leaf")}
    either = result.shares("Function", "-filter", "function=leaf", "-filter", "function=in_fork")
    assert either == pytest.approx({"leaf": 50, "in_fork": 50}, abs=3)
    both = result.shares("Function", "-filter", "process=family", "-filter", "function!=in_fork")
    assert "leaf" not in both and "in_fork" not in both and both["in_parent"] > 45
    threads = result.shares("Thread", "-group-by", "thread")
    tids = {label.partition("(TID")[2] for label in threads}
    assert sum(sum(share for label, share in threads.items() if label.partition("(TID")[2] == tid)
               > 20 for tid in tids) == 4
    # One thread takes another name halfway.
    assert sorted(threads.values(), reverse=True)[:5] == pytest.approx([25] * 3 + [12.5] * 2, abs=4)
    nothing = sonde.run("report", "hotspots", "-filter", "module=absent")
    assert "no sample passes" in nothing.err


def test_deferred_finalization_and_damaged_profile(sonde, build):
    result = sonde.collect(None, build("split.c"), "0.2", options=["-finalization-mode=deferred"])
    profile = result.dir / "data.0/profile"
    assert not profile.exists()
    rows = result.rows()
    data = bytearray(profile.read_bytes())
    data[-3] ^= 1
    profile.write_bytes(data)
    assert rows[0]["Function"] == "leaf" and result.rows() == rows


def test_output_file(split, sonde):
    assert split.report("hotspots", "-format", "csv", "-o", "out.csv") == ""
    assert (sonde.dir / "out.csv").read_text() == split.report("hotspots", "-format", "csv")
    assert "No space left" in sonde.run("report", "hotspots", "-o", "/dev/full", status=1).err


def test_names_stay_text(sonde, build, tmp_path):
    program = os.fsencode(tmp_path) + b"/=a;b\"\x1b[2J\n\xff,\t"
    shutil.copy(build("split.c"), program)
    result = sonde.collect(None, program, "0.2")
    shown = "=a;b\"\\x1b[2J\\x0a\\xff,\\x09"
    assert "\x1b" not in result.run.out and shown in result.run.out
    assert result.rows()[0]["Module"] == "'" + shown
    assert result.stacks()[0][0][0] == shown.replace(";", ":")
    as_json = json.loads(result.report("hotspots", "-format", "json"))
    assert as_json[0]["Module"] == "=a;b\"\x1b[2J\n\\xff,\t"


def test_annotated_source(sonde, build, tmp_path):
    sources = tmp_path / "sources"
    shutil.copytree(ROOT / "tests/workloads", sources / "deep/down")
    moved = f"-fdebug-prefix-map={ROOT}/tests/workloads=/built/elsewhere"
    result = sonde.collect(None, build("inlined.c", "-g", moved))
    words = ["report", "hotspots", "-source-object", "function=inner", "-group-by", "source-line"]
    assert "/built/elsewhere/inlined.c is not on this host" in sonde.run(*words).err
    words += ["-source-search-dir", sources]
    rows = result.rows(*words[1:])
    assert [row["Source"].split()[0][:7] for row in rows] == ["INLINED", "{", "SPIN_FO", "}"]
    assert [float(row["CPU Time"]) > 0.1 for row in rows] == [False, False, True, False]
    assert sonde.run(*words).err == ""
    (sources / "deep/down/inlined.c").write_text("// edited\n" * 40)
    assert "may have changed" in sonde.run(*words).err
    os.truncate(sources / "deep/down/inlined.c", 2**26 + 1)
    assert "is over 64 MiB" in sonde.run(*words).err
    rows = result.rows("hotspots", "-source-object", "function=outer", "-inline-mode", "off",
                       "-group-by", "source-line")
    assert max(rows, key=lambda row: float(row["CPU Time"]))["Source Line"] == "18"
    words[3] = "function=iner"
    assert "did you mean 'inner'" in sonde.run(*words, status=1).err


def test_frames_by_address_and_by_line(sonde):
    stored = shutil.copytree(ROOT / "tests/promises/format-1/hotspots", sonde.dir / "stored")
    words = ["export", "-format", "folded", "-r", stored, "-group-by"]
    assert re.search(r";leaf:(0x\w+);count:\1 ", sonde.run(*words, "address").out)
    assert sonde.run(*words, "source-line").out.startswith("tiny;[unknown];tiny.c:")


def test_annotated_assembly(split):
    rows = split.rows("hotspots", "-source-object", "function=leaf", "-group-by", "address")
    leaf = split.rows()[0]
    assert rows[0]["Address"] == leaf["Start Address"]
    assert rows[-1]["Assembly"][:3] in ("ret", "jmp")
    assert any(re.fullmatch(r"call 0x\w+ <clock_gettime@plt>", row["Assembly"]) for row in rows)
    assert sum(float(row["CPU Time"]) for row in rows) == pytest.approx(float(leaf["CPU Time"]))
    assert max(rows, key=lambda row: float(row["CPU Time"]))["Source Line"] == "10"
