"""What sampling costs the target and the link, beside perf."""
import os
import statistics
from pathlib import Path

from tools import (BUILD, COMMANDS, PROGRAMS, RUNS, collect, costs, metered, output, perf_counts,
                   perf_mode, perf_record, stock, summary, workshop)
from lab import HOME, Server
from running import Wire

MIB = 1 << 20
WHOLE_COPY = "dwarf,65528"


def perf_bytes(name, mode):
    perf_record(COMMANDS[name].split(), mode, "-z")
    return os.path.getsize("perf.data") / perf_counts()[0]


def link_bytes(folder):
    """Both ways on the socket, with the login, the facts and SSH's own framing."""
    server = Server(folder / "server").boot()
    try:
        stock(server.path(HOME))
        with Wire(server) as wire:
            for name in PROGRAMS:
                for _ in ("cold", "warm"):
                    before = wire.carried
                    result = collect(COMMANDS[name].split(), *server.options())
                ours = (wire.carried - before) / summary(result)["samples"]
                theirs, least = (perf_bytes(name, mode) for mode in (WHOLE_COPY, perf_mode(name)))
                yield (f"Bytes a sample on the link, {name}", f"{ours:.0f}",
                       f"perf `-z`: {theirs:.0f} with 64 KiB; {least:.0f} with `{perf_mode(name)}`",
                       f"{theirs / ours:.0f}x; {least / ours:.0f}x", "20x")
    finally:
        server.stop()


def paired_runs(name):
    """The costs with no profiler, with sonde and with perf, in turns."""
    runs = []
    collect(metered(name))
    for _ in range(RUNS):
        output(*metered(name))
        runs.append([costs()])
        collect(metered(name), "-finalization-mode", "none")
        runs[-1].append(costs())
        perf_record(metered(name), perf_mode(name))
        runs[-1].append(costs())
    return runs


def disturbance(name):
    runs = paired_runs(name)

    def medians(measure):
        return (statistics.median(measure(run[tool], run[0]) for run in runs) for tool in (1, 2))
    ours, theirs = medians(lambda run, _: 100 * run.profiler_cpu / run.cpu)
    yield (f"Agent CPU, {name}", f"{ours:.2f}%", f"perf {theirs:.1f}%",
           f"{theirs / ours:.1f}x less", "1%")
    ours, theirs = medians(lambda run, _: 100 * (run.profiler_cpu - run.setup_cpu) / run.cpu)
    yield (f"Agent CPU after its start, {name}", f"{ours:.2f}%", f"perf {theirs:.1f}%",
           f"{ours / theirs:.1f}", "")
    ours, theirs = medians(lambda run, _: run.profiler_bytes / MIB)
    yield (f"Agent memory, {name}", f"{ours:.1f} MiB", f"perf {theirs:.0f} MiB",
           f"{theirs / ours:.1f}x less", "24 MiB")
    ours, theirs = medians(lambda run, bare: run.elapsed / bare.elapsed)
    ratios = [run[1].elapsed / run[2].elapsed for run in runs]
    yield (f"Slowdown, {name}", f"{100 * ours - 100:+.1f}%", f"perf {100 * theirs - 100:+.1f}%",
           f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})", "1")


def interruptions(thread):
    """What a spinning thread loses beyond what it loses with no profiler. perf gets the smallest
    copy that holds its stack."""
    command = [BUILD / "bench/gaps", "gaps", *(["thread"] if thread == "another" else [])]
    runs = []
    for _ in range(RUNS):
        runs.append([])
        for run in (lambda: output(*command),
                    lambda: collect(command, "-finalization-mode", "none"),
                    lambda: perf_record(command, "dwarf,20480")):
            run()
            runs[-1].append(100 * float(Path("gaps").read_text()))
    ours, theirs = (statistics.median(run[tool] - run[0] for run in runs) for tool in (1, 2))
    return (f"Time taken from a spinning thread, {thread}", f"{ours:.2f}%", f"perf {theirs:.2f}%",
            f"{ours / theirs:.2f}", "1")


def loss(name):
    command = metered(name, len(os.sched_getaffinity(0)))
    ours = summary(collect(command, "-knob", "sampling-interval=0.1"))
    perf_record(command, perf_mode(name), hertz=10000)
    kept, lost = perf_counts()
    return (f"Lost at 10 kHz, all CPUs busy, {name}",
            f"{100 * ours['lost_samples'] / (ours['samples'] + ours['lost_samples']):.2f}%",
            f"perf {100 * lost / (kept + lost):.2f}%", "", "0.1%")


def worker(name):
    """It replays the first half of the program's samples."""
    output(*metered(name))
    rate = float(output(BUILD / "bench/replay", str(int(500 * costs().cpu)),
                        *COMMANDS[name].split()))
    return (f"Samples a second through one worker, {name}", f"{rate:,.0f}",
            "104 busy CPUs at 1 kHz: 104,000", f"{104_000 / rate:.2f} CPUs", "")


def rows():
    with workshop() as folder:
        yield from link_bytes(folder)
        found = [[*disturbance(name), loss(name), worker(name)] for name in PROGRAMS]
        for measure in zip(*found):
            yield from measure
        yield from map(interruptions, ("main", "another"))
