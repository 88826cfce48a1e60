"""Programs that we did not write: whole stacks, and the same top functions as perf."""
import os
import re
import subprocess

import pytest

from lab import BUILD, ROOT
from real_programs import COMMANDS, stock

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def stocked(server, tmp_path):
    (tmp_path / "inputs").mkdir()
    stock(tmp_path / "inputs")
    for path in (tmp_path / "inputs").iterdir():
        server.put(path)
    return server


@pytest.mark.parametrize("name", COMMANDS)
def test_stacks_are_whole(sonde, stocked, name):
    result = sonde.collect(stocked, *COMMANDS[name].split(),
                           options=["-knob", "sampling-interval=0.5"])
    assert result.summary()["samples"] > 300
    assert result.whole_share() >= 99.5, [s for s in result.stacks() if "[truncated]" in s[0]][:5]
    if name in ("sqlite3", "python3", "g++"):
        assert result.share_through("__libc_start_main") >= 97


def test_one_core_finalizes_as_all_do(sonde, stocked):
    result = sonde.collect(stocked, *COMMANDS["sqlite3"].split(),
                           options=["-knob", "sampling-interval=0.05"])
    made_by_all = (result.dir / "data.0/profile").read_bytes()
    one = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    subprocess.run([*one, *sonde.command("finalize", "-r", result.dir)], env=sonde.env, check=True)
    assert (result.dir / "data.0/profile").read_bytes() == made_by_all


# Both watch the same run, with perf as a parent that sonde profiles too.
@pytest.mark.parametrize("name", ["sqlite3", "python3", "g++"])
def test_top_functions_agree_with_perf(sonde, stocked, name):
    result = sonde.collect(stocked, "perf", "record", "-q", "-N", "-m", "16", "-e", "cpu-clock:u",
                           "-F", "4999", "-o", "perf.data", *COMMANDS[name].split(),
                           options=["-knob", "sampling-interval=0.4"])
    report = stocked.sh("perf report --stdio -q --sort dso,sym -i perf.data")
    # The two pick different aliases of some of libc's functions.
    theirs = [(symbol, float(share)) for share, symbol in re.findall(
        r"([\d.]+)% +(?!libc\.|libm\.)\S+ +\[\.\] (?!0x)(.*?)\s*$", report, re.M)][:8]
    ours = result.shares("Function", "-inline-mode", "off", "-filter", "process!=perf",
                         "-filter", "module!=[kernel]", "-filter", "function!=[not sampled]")
    assert len(theirs) == 8 and sum(symbol in ours for symbol, _ in theirs) >= 5, theirs
    for symbol, share in theirs:
        assert ours.get(symbol, 0) == pytest.approx(share, abs=3 + share / 10), symbol


@pytest.mark.parametrize("name", ["sqlite3", "python3", "g++"])
def test_libdwfl_finds_the_same_frames_in_the_raw_copies(may_sample, name):
    command = COMMANDS[name].replace("g++ -O2 -S", subprocess.check_output(
        ["g++", "-print-prog-name=cc1plus"], text=True).strip() +
        " -quiet -O2 -D_GNU_SOURCE -imultiarch x86_64-linux-gnu")
    done = subprocess.run([BUILD / "tools/differential", *command.split()], capture_output=True,
                          text=True, cwd=ROOT / "tests/workloads", check=True)
    same, frames, different = map(int, done.stdout.splitlines()[-1].split())
    assert same > 100 and frames > 5 * same and different == 0, done.stderr[-3000:]
