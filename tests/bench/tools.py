"""How the benchmarks run sonde and its peers."""
import collections
import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from lab import BUILD  # noqa: E402
from real_programs import COMMANDS, stock  # noqa: E402

SONDE = BUILD / "sonde"
SAMPLY = shutil.which("samply", path=f"{os.environ['PATH']}:{BUILD}/lab/samply/bin")
PROGRAMS = os.environ.get("PROGRAMS", "g++ python3 sqlite3 xz node").split()
RUNS = int(os.environ.get("RUNS", 5))
# perf often stops a frame or two short of the very first, which is counted in its favour.
FIRST_FRAME = re.compile(r"\b(_start|_dl_start\w*|__libc_start_\w+|start_thread|_*(GI_*)?clone3?"
                         r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go))\b")

Costs = collections.namedtuple("Costs", "elapsed cpu profiler_cpu profiler_bytes setup_cpu")


@contextlib.contextmanager
def workshop():
    """Works in a new folder, with the programs' inputs and an empty cache."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        stock(Path(folder))
        yield Path(folder)


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True,
                          errors="replace").stdout


def timed(*command):
    """The elapsed seconds and the peak memory in bytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert not status, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def metered(name, copies=1):
    """A command that runs the program and leaves what `costs` reads."""
    words = COMMANDS[name].replace(" -kf ", " -c ").split()  # copies of xz cannot share a file
    return [BUILD / "bench/metered", "costs", str(copies), *words]


def costs():
    return Costs(*map(float, Path("costs").read_text().split()))


def collect(command, *options):
    result = tempfile.mkdtemp(dir=".")
    output(SONDE, "collect", "hotspots", "-r", result, *options, "--", *command)
    return result


def summary(result):
    return json.loads(output(SONDE, "report", "summary", "-r", result, "-format", "json"))


def perf_record(command, mode, *options, hertz=999):
    output("perf", "record", "-N", "-F", str(hertz), "-e", "cpu-clock", "-m", "8M", *options,
           "--call-graph", mode, "-o", "perf.data", "--", *command)


def perf_counts():
    """The samples in perf.data, and those that the kernel had no room for."""
    text = output("perf", "script", "-i", "perf.data", "-G", "-F", "tid", "--show-lost-events")
    lost = re.findall(r"PERF_RECORD_LOST lost (\d+)", text)
    return text.count("\n") - len(lost), sum(map(int, lost))


# Not from a compressed recording, in which perf 6.1 loses the stacks of some programs.
def perf_whole_share(command, mode):
    perf_record(command, mode)
    stacks = output("perf", "script", "-i", "perf.data", "--no-inline", "--max-stack", "4096",
                    "-F", "comm,ip,sym").strip().split("\n\n")
    return 100 * sum(bool(FIRST_FRAME.search(stack)) for stack in stacks) / len(stacks)


@functools.cache
def perf_mode(name):
    """The smallest stack copy with which perf's stacks are within a point of its best."""
    shares = {f"dwarf,{size}": perf_whole_share(COMMANDS[name].split(), f"dwarf,{size}")
              for size in (8192, 16384, 32768, 65528)}
    return next(mode for mode, share in shares.items() if share > max(shares.values()) - 1)
