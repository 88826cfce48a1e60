"""Imports what perf records here, and compares with what perf itself reads from it."""
import os
import re
import shutil
import signal
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import perf_data
from driver import Result, Sonde, assert_split
from lab import IS_ROOT, wait_until

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
pytestmark = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason="this user may not sample")
DWARF = ["-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf,4096"]
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]


def perf_command(*arguments):
    """Newer kernels refuse an ordinary user's call chains unless they leave out the kernel."""
    return ["perf", "record", "-q", "--no-bpf-event", *([] if IS_ROOT else ["--user-callchains"]),
            *map(str, arguments)]


def perf(home, *command):
    """With a home of its own, for its cache of binaries."""
    return subprocess.run(command, cwd=home, env={**os.environ, "HOME": str(home)}, check=True,
                          stdout=subprocess.PIPE, timeout=120).stdout


def imported(sonde, source, *options, **run):
    sonde.results += 1
    sonde.env["HOME"] = str(sonde.dir)
    result = Result(sonde, sonde.dir / f"result{sonde.results}")
    result.run = sonde.run("import", source, "-r", result.dir, *options, **run)
    return result


def leaf_stacks(stacks):
    """Those that end in the program's own loop, from main on: perf may stop in the C library."""
    counts = Counter()
    for frames, count in stacks:
        if frames[-1] == "leaf" and "main" in frames:
            counts[(frames[0], *frames[frames.index("main"):])] += count
    return counts


def perf_stacks(home, path):
    text = perf(home, "perf", "script", "-i", path, "--no-inline", "-F", "comm,ip,sym").decode()
    samples = [block.strip().splitlines() for block in text.split("\n\n") if block.strip()]
    return [([lines[0].strip(), *(line.split()[1] for line in lines[:0:-1])], 1)
            for lines in samples]


@pytest.fixture(scope="module")
def studio(tmp_path_factory, build):
    """A folder with one program recorded in three forms."""
    home = tmp_path_factory.mktemp("studio")
    program = [build("split.c"), "0.3"]
    perf(home, *perf_command("-N", *DWARF, "-o", "plain", *program))
    perf(home, *perf_command("-N", *DWARF, "-z", "-o", "compressed", *program))
    (home / "piped").write_bytes(perf(home, *perf_command(*DWARF, "-o", "-", *program)))
    return home


@pytest.fixture(scope="module")
def piped_stacks(studio):
    return imported(Sonde(studio), studio / "piped").stacks()


@pytest.mark.parametrize("form", ["plain", "compressed", "piped"])
def test_stack_copies_give_the_stacks_of_perf_script(sonde, studio, form):
    result = imported(sonde, studio / form)
    expected = perf_stacks(studio, form)
    summary = result.summary()
    assert summary["samples"] == len(expected) and summary["status"] == "complete"
    assert summary["cpu_time_s"] == pytest.approx(len(expected) / 1000)
    assert summary["imported"]["cpu_time"] == "measured"
    stacks = result.stacks()
    assert leaf_stacks(stacks) == leaf_stacks(expected)
    assert ("split", "main", "sixty", "leaf") in leaf_stacks(stacks)
    assert {frames[1] for frames, _ in stacks if frames[-1] == "leaf"} == {"_start"}


@pytest.mark.parametrize("rewrite", [
    lambda piped: piped,
    lambda piped: perf_data.recompressed(piped, perf_data.COMPRESSED),
    lambda piped: perf_data.recompressed(piped, perf_data.COMPRESSED2),
    perf_data.big_endian], ids=["as it is", "compressed", "second form", "big-endian"])
def test_every_form_gives_the_same_from_stdin(sonde, studio, piped_stacks, rewrite):
    stacks = imported(sonde, "-", stdin=rewrite((studio / "piped").read_bytes())).stacks()
    assert sum(count for _, count in stacks) == sum(count for _, count in piped_stacks)
    assert leaf_stacks(stacks) == leaf_stacks(piped_stacks) != Counter()


@pytest.mark.parametrize("unfinished", [False, True])
def test_cut_file_keeps_its_whole_records_and_their_names(sonde, studio, unfinished):
    data = bytearray((studio / "plain").read_bytes())
    start, size = struct.unpack_from("<QQ", data, 40)
    kept = data[:start + size * 3 // 4 | 1]
    whole = list(perf_data.records(bytes(16) + kept[start:]))[:-1]
    if unfinished:
        kept[48:56] = bytes(8)
    (sonde.dir / "cut").write_bytes(kept)
    result = imported(sonde, "cut", status=3)
    assert result.summary()["samples"] == sum(kind == perf_data.SAMPLE for kind, _, _ in whole)
    assert ("never finished" if unfinished else "cut short") in result.run.out
    assert result.share_through("main", "sixty", "leaf") > 30


def test_members_of_a_group_get_what_they_counted(sonde, build):
    perf(sonde.dir, *perf_command("-N", "-e", "{cpu-clock:u,page-faults/name=faults/u}:S",
                                  "-o", "group", build("split.c"), "0.05"))
    lines = perf(sonde.dir, "perf", "script", "-i", "group", "-F", "period,event").splitlines()
    rows = imported(sonde, "group").rows("hotspots", "-metric", "faults")
    assert sum(int(row["faults"]) for row in rows) == sum(
        int(line.split()[0]) for line in lines if b"faults" in line) > 0


def test_forks_threads_and_execs_with_frame_pointers(sonde, build):
    programs = [build(source, *FRAME_POINTERS) for source in ("family.c", "split.c")]
    perf(sonde.dir, *perf_command("-N", "--threads", "-e", "task-clock", "-F", "500", "-g",
                                  "-o", "perf.data", *programs))
    result = imported(sonde, "perf.data")
    stacks = result.stacks()
    assert leaf_stacks(stacks) == leaf_stacks(perf_stacks(sonde.dir, "perf.data"))
    places = {(frames[0], frames[-1]) for frames, _ in stacks}
    assert {("family", "in_parent"), ("family", "in_fork"), ("family", "in_thread"),
            ("split", "leaf")} <= places
    assert any("renamed" in name for name in result.shares("Thread", "-group-by", "thread"))


@pytest.fixture
def rebuilt(sonde, build):
    """Records a program as a file and as a pipe, and then puts another build in its place."""
    program = sonde.dir / "split"
    shutil.copy(build("split.c"), program)
    perf(sonde.dir, *perf_command(*DWARF, "-o", "perf.data", program, "0.1"))
    (sonde.dir / "piped").write_bytes(perf(sonde.dir, *perf_command(*DWARF, "-o", "-", program,
                                                                    "0.1")))
    program.unlink()
    shutil.copy(build("split.c", *FRAME_POINTERS), program)
    later = (sonde.dir / "piped").stat().st_mtime + 1
    os.utime(program, (later, later))
    return program


def test_another_build_never_gives_names(sonde, build, rebuilt):
    right, wrong = build("split.c").parent, build("split.c", *FRAME_POINTERS).parent
    assert "leaf" in imported(sonde, "perf.data").shares()  # from perf's cache
    shutil.rmtree(sonde.dir / ".debug")
    result = imported(sonde, "perf.data", "-search-dir", wrong)
    assert result.shares()["[split]"] > 50 and "leaf" not in result.shares()
    for candidate in (rebuilt, wrong / "split"):
        assert f"skipped {candidate}: its build id" in result.warnings()
    sonde.run("finalize", "-r", result.dir, "-search-dir", right)
    assert result.share_through("main", "sixty", "leaf") > 10

    # A pipe has no build ids.
    result = imported(sonde, "piped")
    assert "leaf" not in result.shares() and "changed or gone" in result.warnings()
    sonde.run("finalize", "-r", result.dir, "-search-dir", right, "-search-dir", wrong)
    assert "leaf" not in result.shares() and "which of them ran" in result.warnings()
    sonde.run("finalize", "-r", result.dir, "-search-dir", right)
    assert result.share_through("main", "sixty", "leaf") > 10
    assert "no build id" in result.warnings()


def test_first_interrupt_of_a_pipeline_is_left_to_perf(sonde, studio, piped_stacks):
    piped = (studio / "piped").read_bytes()
    process = sonde.start("import", "-", "-r", "live", stdin=subprocess.PIPE)
    process.stdin.write(piped[:len(piped) // 2])
    process.stdin.flush()
    wait_until((sonde.dir / "live/data.0/stream").exists, "the import to start")
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(piped[len(piped) // 2:], timeout=120)
    assert process.returncode == 0
    assert re.search(rf"Samples +{sum(count for _, count in piped_stacks)}:", out.decode())


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_file(sonde, studio):
    piped = (studio / "piped").read_bytes()
    samples = b"".join(struct.pack("<IHH", kind, misc, 8 + len(body)) + body
                       for kind, misc, body in perf_data.records(piped) if kind == perf_data.SAMPLE)
    process = sonde.start("import", "-", "-r", "large", "-q", "-no-summary", stdin=subprocess.PIPE)
    process.stdin.write(piped)
    for _ in range(600_000_000 // len(samples)):  # and with no end of a round
        process.stdin.write(samples)
    process.stdin.flush()
    peak_kib = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    process.communicate(timeout=120)
    assert process.returncode == 0 and int(peak_kib) < 300_000
    assert_split(Result(sonde, sonde.dir / "large"), within=25)
