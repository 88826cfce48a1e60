"""What the library in the program adds to a kernel's launch, on pocl."""
import statistics
import tempfile
from pathlib import Path

from tools import RUNS, SONDE, output, summary, workshop

SOURCE = Path(__file__).resolve().parents[1] / "workloads/opencl_launches.c"
LAUNCHES = 100000


def collect(command, timed):
    """The microseconds that the program took for a launch, and the result."""
    result = tempfile.mkdtemp(dir=".")
    return float(output(SONDE, "collect", "gpu-offload", "-q", "-no-summary", "-r", result, "-knob",
                        f"collect-programming-api={timed}", "--", *command)) / 1000, result


def rows():
    with workshop():
        output("cc", "-O2", SOURCE, "-lOpenCL", "-o", "launches")
        for batch, title in ((1000, "in batches of 1,000"), (1, "each waited for")):
            command = ["./launches", "count=1", "launch", "finish", f"count={batch}",
                       f"batches={LAUNCHES // batch}"]
            runs = [(collect(command, "true"), collect(command, "false")) for _ in range(RUNS)]
            ours, plain = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
            assert summary(runs[0][0][1])["offload"]["kernel_count"] == LAUNCHES + 1
            yield (f"Added to a kernel's launch, {title}", f"{ours - plain:.1f} µs",
                   f"{plain:.1f} µs without the library", f"{ours / plain:.2f}", "10 µs")
