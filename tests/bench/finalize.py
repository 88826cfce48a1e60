"""From raw data to a printed call tree, beside perf and samply; and how that grows."""
import shutil
import statistics
import subprocess
from pathlib import Path

from tools import (BUILD, COMMANDS, PROGRAMS, RUNS, SAMPLY, SONDE, collect, perf_counts,
                   perf_mode, perf_record, summary, timed, workshop)

AT_10_KHZ = ["-knob", "sampling-interval=0.1"]
REPORTS = ("summary", "hotspots", "top-down", "callstacks", "gprof-cc", "timeline")


def from_raw(result):
    Path(result, "data.0/profile").unlink()
    return timed(SONDE, "report", "top-down", "-r", result)[0]


def from_raw_and_compressed(result):
    """As on a host that has not seen the target's debug files before."""
    for path in Path("sonde/binaries").glob("*.expanded"):
        path.unlink()
    return from_raw(result)


def speed(name):
    """The sides take turns, since this kind of machine changes its speed from second to second."""
    result = collect(COMMANDS[name].split(), *AT_10_KHZ)
    perf_record(COMMANDS[name].split(), perf_mode(name), hertz=10000)
    our_samples, their_samples = summary(result)["samples"], perf_counts()[0]
    peers = [("perf `--no-inline`", min(RUNS, 3), "50x" if name == "g++" else "",
              ["perf", "report", "--stdio", "--no-inline", "--max-stack", "4096"])]
    if SAMPLY:
        peers.append(("samply, no symbols", RUNS, "5x",
                      [SAMPLY, "import", "--save-only", "-o", "profile.json", "perf.data"]))
    for peer, runs, goal, command in peers:
        turns = [(our_samples / from_raw_and_compressed(result), our_samples / from_raw(result),
                  their_samples / timed(*command)[0]) for _ in range(runs)]
        first, ours, theirs = map(statistics.median, zip(*turns))
        yield (f"Samples a second to a call tree, {name}", f"{ours:,.0f} ({first:,.0f})",
               f"{peer}: {theirs:,.0f}", f"{ours / theirs:.1f}x ({first / theirs:.1f}x)", goal)


def lengthened(result, samples):
    """The seconds and bytes that finalizing takes, and the seconds of the slowest report."""
    longer = shutil.copytree(result, f"{result}-{samples}")
    with open(f"{result}/data.0/stream") as short, open(f"{longer}/data.0/stream", "w") as long:
        subprocess.run([BUILD / "bench/lengthen", str(samples)], stdin=short, stdout=long,
                       check=True)
    seconds, memory = min(timed(SONDE, "finalize", "-r", longer) for _ in range(2))
    assert summary(longer)["samples"] >= samples
    slowest = max((min(timed(SONDE, "report", name, "-r", longer)[0] for _ in range(2)), name)
                  for name in REPORTS)
    shutil.rmtree(longer)
    return seconds, memory, slowest


def growth():
    result = collect(COMMANDS["g++"].split(), *AT_10_KHZ)
    small, large = (lengthened(result, samples) for samples in (1_000_000, 10_000_000))
    yield ("10 million samples: finalizing", f"{large[0]:.1f} s", f"1 million: {small[0]:.2f} s",
           f"{large[0] / small[0]:.1f}x", "11x")
    yield ("10 million samples: memory", f"{large[1] / 1e6:.0f} MB",
           f"1 million: {small[1] / 1e6:.0f} MB", f"{large[1] / small[1]:.1f}x", "11x; 1 GB")
    yield (f"10 million samples: slowest report (`{large[2][1]}`)", f"{large[2][0]:.2f} s",
           f"finalizing: {large[0]:.1f} s", f"{large[2][0] / large[0]:.2f}", "0.1")


def rows():
    with workshop():
        for name in PROGRAMS:
            yield from speed(name)
        yield from growth()
