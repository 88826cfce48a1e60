"""Imports recordings that are written by hand: of other machines, other events, and damaged."""
import os
import re
import subprocess
from pathlib import Path

import pytest

import perf_data
from lab import HOME
from perf_data import IN_KERNEL, IN_USER, KERNEL, Recording, event
from test_import import imported

BASE = 0x400000
TEXT = 0xffffffff9a000000
MODULE = 0xffffffffc0100000
# The test data of github.com/google/perf_data_converter, with the samples of each event.
PUBLIC = {"i686-3.4": [147, 155, 116, 89, 95, 101], "armv7.perf_3.14-3.8": [700],
          "callgraph-3.8": [1768], "piped.target.throttled-3.4": [228],
          "lost_samples-4.4": [97, 80, 14], "branch-4.14": [13], "branch_stack_hw_index": [5],
          "hybrid_topology": [7]}


def identity(path):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path],
                                                                 text=True))[1]


@pytest.fixture(scope="module")
def split(build):
    return build("split.c")


@pytest.fixture(scope="module")
def at(split):
    """An address within each function, once the program is mapped at BASE."""
    lines = subprocess.check_output(["nm", "--defined-only", split], text=True).splitlines()
    return {name: BASE + int(address, 16) + 2 for address, _, name in map(str.split, lines)}


def running(split, *events, path=None, **form):
    recording = Recording(*events, **form)
    recording.name(10, "split")
    recording.map(10, BASE, path or split)
    recording.build_id(path or split, identity(split))
    return recording


def load(sonde, data, *options, **run):
    (sonde.dir / "perf.data").write_bytes(data)
    return imported(sonde, "perf.data", *options, **run)


def folded(result, *options):
    return {";".join(frames): count for frames, count in result.stacks(*options)}


@pytest.mark.parametrize("order, write", [
    ("<", Recording.file), (">", Recording.file), (">", Recording.pipe),
    (">", lambda recording: recording.file("I", b"PERFFILE"))],
    ids=["little", "big", "big pipe", "big, 32-bit and old"])
def test_records_take_effect_in_the_order_of_time(sonde, split, at, order, write):
    recording = running(split, order=order)
    chain = [IN_USER, at["leaf"], at["ten"], at["_start"]]
    # One CPU's buffer, and in the next round the other's, with what had come before.
    recording.sample(11, 30, at["leaf"], chain)
    recording.sample(11, 50, at["leaf"])
    recording.sample(11, 70, at["leaf"])
    recording.add(perf_data.ROUND)
    recording.add(50, b"of a new kind...")
    recording.add(perf_data.AUXTRACE, recording.pack("5Q", 24, 0, 0, 0, 0))
    recording.data += bytes(24)
    recording.fork(11, 10, 20)
    recording.name(11, "child", 40, is_exec=True)
    recording.map(11, BASE, "/opt/child", 60)
    recording.sample(10, 80, at["leaf"], mode=perf_data.GUEST)
    result = imported(sonde, "-", stdin=write(recording))
    assert folded(result) == {"split;_start;ten;leaf": 1, "child;[truncated];[unknown]": 1,
                              "child;[truncated];[child]": 1, "split;[truncated];[unknown]": 1}
    summary = result.summary()
    assert summary["targets"][0]["hostname"] == "elsewhere" and summary["cpu_time_s"] == 0.004
    assert all(words in result.warnings() for words in ("unknown types (1)", "hardware trace"))


def test_events_without_time_give_counts(sonde, split, at):
    recording = running(split, event("dummy", config=9), event("misses", 0, 3, period=500),
                        event("branches", 0, 4, frequency=1000))
    recording.sample(10, 1, at["ten"], of=2, period=7)
    recording.sample(10, 2, at["leaf"], of=1)
    recording.sample(10, 3, at["leaf"], of=1)
    recording.sample(10, 4, at["ten"], of=2, period=2**33)
    recording.add(perf_data.LOST, recording.pack("QQ", 1, 5), time=5)
    recording.add(perf_data.LOST_SAMPLES, recording.pack("Q", 2), time=6)
    recording.add(perf_data.LOST_SAMPLES, recording.pack("Q", 5), time=0)
    recording.add(perf_data.THROTTLE, bytes(24), time=7)
    result = load(sonde, recording.file())
    summary = result.summary()
    assert (summary["samples"], summary["lost_samples"], summary["cpu_time_s"]) == (4, 7, 0)
    assert "CPU time  " not in result.run.out and "throttled" in result.warnings()
    assert folded(result) == {"split;leaf": 2}
    assert [(row["Function"], row["misses"]) for row in result.rows()] == [("leaf", "1000")]
    assert result.rows("hotspots", "-metric", "branches")[0]["branches"] == str(2**33 + 7)
    assert "leaf" in result.report("top-down")


def test_cycles_at_a_frequency_give_time_once_on_each_kind_of_core(sonde, split, at):
    recording = running(split, *(event(name, 0, config, frequency=1000) for name, config in (
        ("cpu_core/cycles/", 4 << 32), ("cpu_atom/cycles/", 7 << 32), ("ref-cycles", 9))))
    for time, cpu, of, name in ((1000, 0, 0, "leaf"), (1500, 0, 0, "leaf"), (1600, 0, 2, "main"),
                                (90000, 0, 0, "leaf"), (95000, 4, 1, "ten")):
        recording.sample(10, time, at[name], of=of, cpu=cpu, period=2000000)
    result = load(sonde, recording.file())
    assert {row["Function"]: row["CPU Time"] for row in result.rows()} == {
        "leaf": "0.002500", "ten": "0.001000"}
    assert result.summary()["imported"]["cpu_time"] == "derived" and "estimate" in result.run.out
    assert result.summary()["samples"] == 5


@pytest.mark.parametrize("used", [[0], [1], [0, 1]])
def test_advised_metrics_are_those_of_the_cores_that_ran(sonde, split, at, used):
    names = ["cpu_atom/cycles:P/", "cpu_core/cycles:P/"]
    recording = running(split, *(event(name, 0, pmu << 32, frequency=1000)
                                 for name, pmu in zip(names, (7, 4))))
    for of in used:
        recording.sample(10, 1000 + 5000 * of, at["leaf"], of=of, cpu=of, period=2000000 + of)
    result = load(sonde, recording.file())
    advised = re.findall(r"-metric '?([^\s',]+)", result.warnings())
    assert advised == [names[of] for of in used]
    for of, name in zip(used, advised):
        assert sum(folded(result, "-metric", name).values()) == 2000000 + of


def test_branch_stacks_are_callers_only_where_they_are_calls(sonde, split, at):
    extras = perf_data.HW_INDEX | perf_data.COUNTERS
    recording = running(split, event("calls", 0, 1, branches=perf_data.CALL_STACK | extras),
                        event("jumps", 0, 4, branches=8))
    for of in (0, 1):
        recording.sample(10, 1 + of, at["leaf"], of=of, branches=[at["ten"], at["_start"]])
    result = load(sonde, recording.file())
    assert folded(result) == {"split;_start;ten;leaf": 1}
    assert folded(result, "-metric", "jumps") == {"split;[truncated];leaf": 1000000}


def test_kernel_is_named_at_the_recorded_place(sonde, tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel.s").write_text(
        ".text\n_text: .fill 256\n.type linked, @function\nlinked: .fill 256\n.size linked, 256\n")
    subprocess.run(["gcc", "-nostdlib", "-static", "kernel.s", "-o", "kernel/vmlinux",
                    "-Wl,-e,0,--build-id"], cwd=tmp_path, check=True)
    kernel = identity(tmp_path / "kernel/vmlinux")
    recording = Recording()
    recording.map(-1, TEXT, "[kernel.kallsyms]_text", offset=TEXT, mode=KERNEL)
    recording.map(-1, MODULE, "/lib/modules/6.1.0/snd-hda.ko.xz", mode=KERNEL)
    recording.build_id("[kernel.kallsyms]", kernel, KERNEL)
    recording.sample(0, 1, MODULE + 8, [IN_KERNEL, MODULE + 8, TEXT + 300], mode=KERNEL)
    result = load(sonde, recording.file())
    assert folded(result) == {"swapper;[kernel, no names];[snd_hda]": 1}
    assert "another kernel" in result.warnings() and "idle" in result.warnings()
    sonde.run("finalize", "-r", result.dir, "-search-dir", tmp_path / "kernel")
    assert folded(result) == {"swapper;linked;[snd_hda]": 1}

    # perf's cache has the symbols of this boot, or of one in which the modules lay elsewhere.
    cache = sonde.dir / ".debug/.build-id" / kernel[:2] / kernel[2:]
    cache.mkdir(parents=True)
    for text, in_module in ((TEXT, "play"), (TEXT - 0x200000, "[snd_hda]")):
        (cache / "kallsyms").write_text(f"{text:x} T _text\n{text + 256:x} T listed\n"
                                        f"{MODULE:x} t play\t[snd_hda]\n")
        assert folded(imported(sonde, "perf.data")) == {f"swapper;listed;{in_module}": 1}


def test_generated_code_is_named_by_a_perf_map(sonde):
    recording = Recording(arch="mips64")
    recording.name(77, "node")
    recording.map(77, BASE, "//anon")
    recording.sample(77, 1, BASE + 8)
    (sonde.dir / "perf-77.map").write_text(f"{BASE:x} 20 compiled\n")
    assert folded(load(sonde, recording.file(), "-search-dir", ".")) == {"node;compiled": 1}


def test_binaries_come_from_a_target_if_they_are_the_same_build(sonde, server, build, split, at):
    recording = running(split, path=server.put(split))
    other = server.put(build("split.c", "-O1"), "other")
    for place, path in enumerate((other, f"{HOME}/gone"), 1):
        recording.map(10, BASE + (place << 20), path)
        recording.build_id(path, "12" * 20)
    for place in range(3):
        recording.sample(10, 1 + place, at["leaf"] + (place << 20))
    result = load(sonde, recording.file(), *server.options())
    assert folded(result) == {"split;leaf": 1, "split;[other]": 1, "split;[gone]": 1}
    assert f"skipped {other} on " in result.warnings()
    server.stop()
    result = imported(sonde, "perf.data", *server.options())
    assert result.summary()["samples"] == 3 and "could not be fetched" in result.warnings()


def test_more_binaries_than_descriptors(sonde, split, at):
    recording, build_id = running(split), identity(split)
    for place in range(1, 121):
        (sonde.dir / f"copy{place}").symlink_to(split)
        recording.map(10, BASE + (place << 20), sonde.dir / f"copy{place}")
        recording.build_id(sonde.dir / f"copy{place}", build_id)
        recording.sample(10, place, at["leaf"] + (place << 20))
    unlimited = sonde.command
    sonde.command = lambda *arguments: ["prlimit", "--nofile=100", *unlimited(*arguments)]
    assert folded(load(sonde, recording.file())) == {"split;leaf": 120}


@pytest.mark.parametrize("section, words", [
    (".debug_line", "cannot be decompressed"), (".gnu_debugdata", "MiniDebugInfo is damaged"),
    (".gnu_debugaltlink", "the dwz file")])
def test_damaged_debug_information_is_reported(sonde, build, at, section, words):
    program = sonde.dir / "split"
    subprocess.run(["objcopy", "--compress-debug-sections=zlib", build("split.c", "-g"), program],
                   check=True)
    listing = subprocess.check_output(["readelf", "-SW", program], text=True)
    if found := re.search(re.escape(section) + r" +PROGBITS +\w+ (\w+)", listing):
        with program.open("r+b") as file:
            file.seek(int(found[1], 16) + 32)
            file.write(bytes(16))
    else:
        subprocess.run(["objcopy", "--add-section", f"{section}={__file__}", program], check=True)
    recording = running(program)
    for time in range(1, 30):
        recording.sample(10, time, at["leaf"])
    assert words in load(sonde, recording.file()).warnings()


def test_file_in_a_search_folder_is_found_by_each_of_its_names(sonde, split, at):
    (sonde.dir / "libs").mkdir()
    recording = Recording()
    recording.name(10, "split")
    for place in range(2):
        (sonde.dir / f"libs/name{place}").symlink_to(split)
        recording.map(10, BASE + (place << 20), f"/elsewhere/name{place}")
        recording.sample(10, 1 + place, at["leaf"] + (place << 20))
    assert folded(load(sonde, recording.file(), "-search-dir", "libs")) == {"split;leaf": 2}


def test_damage_costs_only_what_it_touches(sonde, split, at):
    recording = running(split)
    recording.sample(10, 1, at["leaf"])
    recording.features[perf_data.HOSTNAME] = recording.pack("I", 2**32 - 1)
    result = load(sonde, recording.file()[:-8])
    assert folded(result) == {"split;leaf": 1} and "(host name, event names)" in result.warnings()
    recording.add(perf_data.SAMPLE, bytes(16))
    recording.sample(10, 2, at["leaf"])
    result = load(sonde, recording.file(), status=3)
    assert folded(result) == {"split;leaf": 2} and "malformed records (1)" in result.warnings()
    for ending, words in ((bytes(64), "damaged after"),
                          (recording.record(perf_data.COMPRESSED, b"no zstd!"), "damaged after"),
                          (recording.record(perf_data.SAMPLE, bytes(64))[:40], "cut short")):
        result = load(sonde, recording.pipe() + ending, status=3)
        assert words in result.run.out and re.search(r"Samples +2:", result.run.out)


def test_folder_that_lacks_parts(sonde, split, at):
    head, part = running(split), Recording()
    head.features[perf_data.FOLDER] = head.pack("Q", 1)
    part.sample(10, 1, at["leaf"])
    (sonde.dir / "parts").mkdir()
    (sonde.dir / "parts/data").write_bytes(head.file())
    for given in ("parts", "parts/data"):
        assert "give the whole folder" in sonde.run("import", given, status=1).err
    for number in (0, 2):
        (sonde.dir / f"parts/data.{number}").write_bytes(part.data)
    result = imported(sonde, "parts", status=3)
    assert folded(result) == {"split;leaf": 2} and "parts/data.1 is missing" in result.run.out


def test_file_through_a_pipe_needs_a_folder_for_its_copy(sonde):
    sonde.env["TMPDIR"] = str(sonde.dir / "absent")
    assert "set TMPDIR" in imported(sonde, "-", stdin=Recording().file(), status=1).run.err


@pytest.mark.parametrize("data, words", [
    (b"", "is empty"), (b"#!/bin/sh\n" * 20, "is no perf.data; give"),
    (b"\x1f\x8b\x08" + bytes(99), "gzip -dc"), (b"PERFILE2", "in its header"),
    (Recording().file()[:120], "in its header"), (Recording().pipe()[:20], "names any event"),
    (None, "check the path")], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_no_recording_leaves_no_result(sonde, data, words):
    if data is not None:
        (sonde.dir / "given").write_bytes(data)
    assert words in sonde.run("import", "given", status=1).err
    assert {path.name for path in sonde.dir.iterdir()} <= {"given"}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_recordings(sonde, name):
    if "SONDE_PERF_SAMPLES" not in os.environ:
        pytest.skip("SONDE_PERF_SAMPLES names no folder with perf_data_converter's recordings")
    result = imported(sonde, Path(os.environ["SONDE_PERF_SAMPLES"]) / f"perf.data.{name}")
    summary = result.summary()
    assert [each["samples"] for each in summary["imported"]["events"]] == PUBLIC[name]
    assert summary["samples"] == sum(PUBLIC[name])
    assert sum(folded(result).values()) == PUBLIC[name][0]
    if name == "callgraph-3.8":
        assert [sum(folded(result, "-filter", f"module={module}").values())
                for module in ("chrome", "[kernel]")] == [1000, 646]
