"""Programs that we did not write: whole stacks, and the same top functions as perf."""
import re
import subprocess

import pytest

from lab import BUILD, ROOT

pytestmark = pytest.mark.unsanitized
GO_ROOT = "/usr/lib/go"
COMMANDS = {
    "sqlite3": "sqlite3 -init real.sql :memory: .quit",
    "python3": "/usr/bin/python3 real.py",
    "g++": "g++ -O2 -S real.cc -o /dev/null",
    "perl": "perl real.pl",
    "xz": "xz -T2 --block-size=1M -kf input",
    "node": "node real.js",
    "ripgrep": rf"/usr/bin/rg -c \w{{3}}[A-Z]\w+\W{{2}}\d /usr/include {GO_ROOT}/src/",
    "gofmt": f"./gofmt -l {GO_ROOT}/src/net/ {GO_ROOT}/src/crypto/ {GO_ROOT}/src/math/",
}


@pytest.fixture
def stocked(server, tmp_path):
    for path in (ROOT / "tests/workloads").glob("real.*"):
        server.put(path)
    (tmp_path / "input").write_bytes(open("/usr/bin/perf", "rb").read(4_000_000))
    subprocess.run(["strip", f"{GO_ROOT}/bin/gofmt", "-o", tmp_path / "gofmt"], check=True)
    server.put(tmp_path / "input")
    server.put(tmp_path / "gofmt")
    return server


@pytest.mark.parametrize("name", COMMANDS)
def test_stacks_are_whole(sonde, stocked, name):
    result = sonde.collect(stocked, *COMMANDS[name].split(),
                           options=["-knob", "sampling-interval=0.5"])
    assert result.summary()["samples"] > 300
    assert result.whole_share() >= 99.5, [s for s in result.stacks() if "[truncated]" in s[0]][:5]
    if name in ("sqlite3", "python3", "g++"):
        assert result.share_through("__libc_start_main") >= 97


# Both watch the same run, with perf as a parent that sonde profiles too.
@pytest.mark.parametrize("name", ["sqlite3", "python3", "g++"])
def test_top_functions_agree_with_perf(sonde, stocked, name):
    result = sonde.collect(stocked, "perf", "record", "-q", "-N", "-m", "16", "-e", "cpu-clock:u",
                           "-F", "4999", "-o", "perf.data", *COMMANDS[name].split(),
                           options=["-knob", "sampling-interval=0.4"])
    report = stocked.sh("perf report --stdio -q --sort sym -i perf.data")
    theirs = [(symbol, float(share)) for share, symbol in
              re.findall(r"([\d.]+)%\s+\[\.\] (?!0x)(.*?)\s*$", report, re.M)][:8]
    ours = result.shares("Function", "-inline-mode", "off", "-filter", "process!=perf",
                         "-filter", "module!=[kernel]", "-filter", "function!=[not sampled]")
    assert len(theirs) == 8 and sum(symbol in ours for symbol, _ in theirs) >= 5, theirs
    for symbol, share in theirs:
        # The two pick different aliases of some of libc's functions.
        assert ours.get(symbol, ours.get(symbol.lstrip("_c"), 0)) == pytest.approx(share, abs=3)


@pytest.mark.parametrize("name", ["sqlite3", "python3", "g++"])
def test_libdwfl_finds_the_same_frames_in_the_raw_copies(may_sample, name):
    command = COMMANDS[name].replace("g++ -O2 -S", subprocess.check_output(
        ["g++", "-print-prog-name=cc1plus"], text=True).strip() +
        " -quiet -O2 -D_GNU_SOURCE -imultiarch x86_64-linux-gnu")
    done = subprocess.run([BUILD / "tools/differential", *command.split()], capture_output=True,
                          text=True, cwd=ROOT / "tests/workloads", check=True)
    same, frames, different = map(int, done.stdout.splitlines()[-1].split())
    assert same > 100 and frames > 5 * same and different == 0, done.stderr[-3000:]
