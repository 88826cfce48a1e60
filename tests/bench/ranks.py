"""What sonde costs each rank of a job under MPICH's launcher."""
import os
import re
import resource
import subprocess
import time
from pathlib import Path

from tools import SONDE, output, summary, workshop

WORKLOAD = Path(__file__).resolve().parents[1] / "workloads/imbalance.c"
RANKS = 4
IDLE_RANKS = 32


def launch(ranks, *command):
    return ["mpirun.mpich", "-np", str(ranks), *command]


def under_sonde(result):
    return [SONDE, "collect", "hotspots", "-r", result, "--"]


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def job(result, unit):
    """For each rank: sonde's CPU time, samples, and the bytes of its stream and of its profile."""
    before = children_seconds()
    output(*launch(RANKS, *under_sonde(result), "./imbalance", str(unit)))
    used = children_seconds() - before
    said = summary(result)
    sizes = (sum(path.stat().st_size for path in Path(result).glob(f"data.*/{name}"))
             for name in ("stream", "profile"))
    return [value / RANKS for value in (used - said["cpu_time_s"], said["samples"], *sizes)]


def idle_bytes():
    """The memory of sonde's processes for each rank, with shared pages divided among them."""
    process = subprocess.Popen(launch(IDLE_RANKS, *under_sonde("idle"), "sh", "-c",
                                      "echo; until [ -e over ]; do sleep 1; done"),
                               stdout=subprocess.PIPE)
    for _ in range(IDLE_RANKS):
        process.stdout.readline()
    time.sleep(4)
    total = 0
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if os.path.samefile(path / "cwd", ".") and (path / "comm").read_text()[:5] == "sonde":
                total += int(re.search(r"Pss: +(\d+)", (path / "smaps_rollup").read_text())[1])
        except OSError:
            continue
    Path("over").touch()
    process.communicate()
    return total * 1024 / IDLE_RANKS


def rows():
    with workshop():
        output("mpicc.mpich", "-O2", "-D_GNU_SOURCE", WORKLOAD, "-o", "imbalance")
        short, long = job("short", 0.2), job("long", 2)
        each = [(more - less) / (long[1] - short[1]) for less, more in zip(short, long)]
        fixed = [less - slope * short[1] for less, slope in zip(short, each)]
        for title, index, scale, unit, small_scale, small_unit in (
                ("CPU time, with finalization", 0, 1, "s", 1e6, "µs"),
                ("Stream", 2, 1e-3, "kB", 1, "B"), ("Profile", 3, 1e-3, "kB", 1, "B")):
            yield (f"{title}, for each rank", f"{fixed[index] * scale:.3g} {unit}, and "
                   f"{each[index] * small_scale:.3g} {small_unit} a sample", "", "", "")
        stored = sum(path.stat().st_size for path in Path("long/binaries").iterdir())
        yield "Binaries, for the whole job", f"{stored / 1e6:.0f} MB", "", "", ""
        yield (f"Memory for each of {IDLE_RANKS} ranks, without rings",
               f"{idle_bytes() / 2**20:.1f} MiB", "", "", "")
