"""How the time and memory of a report grow with the number of streams.

The streams are copies of one real collection for each program, given out to the ranks in turn.
STREAMS lists the sizes.
"""
import ctypes
import os
import shutil
import time
from pathlib import Path

from tools import COMMANDS, PROGRAMS, RUNS, SONDE, collect, output, summary, workshop
from assembled import assemble, origin

SIZES = [int(size) for size in os.environ.get("STREAMS", "10 100 1000").split()]
RANKS_PER_HOST = 32
UNFINALIZED = 20
PR_SET_CHILD_SUBREAPER = 36


def timed(*command):
    """CPU seconds, peak bytes and elapsed seconds.

    A child of Python starts with Python's peak memory, so this runs an orphan and adopts it.
    """
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    start = time.perf_counter()
    output("setsid", "--fork", *command)
    _, status, usage = os.wait4(-1, 0)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0)
    assert not status, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, time.perf_counter() - start


def job(sources, size):
    return assemble(Path(f"job{size}"), [sources[rank % len(sources)] for rank in range(size)],
                    [origin(rank, f"node{rank // RANKS_PER_HOST:04}") for rank in range(size)],
                    copy=os.link, streams=f"0-{size - 1}")


def report(folder, *removed):
    """The least of each figure, with these files removed before each run."""
    runs = []
    for _ in range(RUNS):
        for path in (path for pattern in removed for path in folder.glob(pattern)):
            path.unlink()
        runs.append(timed(SONDE, "report", "hotspots", "-r", folder))
    return tuple(map(min, zip(*runs)))


def rows():
    with workshop():
        sources = [Path(collect(COMMANDS[name].split())) for name in PROGRAMS]
        found = {}
        for size in SIZES:
            folder = job(sources, size)
            found[size] = (*report(folder, "merged-profile")[:2], *report(folder)[:2],
                           summary(folder)["samples"])
            shutil.rmtree(folder)
        for small, size in zip(SIZES, SIZES[1:]):
            for at, (title, scale, unit) in enumerate([
                    ("first report, CPU", 1e3, "ms"), ("first report, memory", 1e-6, "MB"),
                    ("later report, CPU", 1e3, "ms"), ("later report, memory", 1e-6, "MB")]):
                yield (f"{size:,} streams, {found[size][4]:,} samples: {title}",
                       f"{found[size][at] * scale:,.0f} {unit}",
                       f"{small:,} streams: {found[small][at] * scale:,.0f} {unit}",
                       f"{found[size][at] / found[small][at]:.1f}", f"≤ {size / small:g}")
        together = report(job(sources, UNFINALIZED), "merged-profile", "data.*/profile")[2]
        apart = sum(report(source, "data.0/profile")[2] for source in sources
                    ) * UNFINALIZED / len(sources)
        yield (f"{UNFINALIZED} streams that are not finalized: first report, elapsed",
               f"{together * 1e3:,.0f} ms", f"one by one: {apart * 1e3:,.0f} ms",
               f"{together / apart:.2f}", "")
