"""How many stacks reach their first frame, and what a sample costs in bytes, beside perf."""
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from lab import BUILD  # noqa: E402
from real_programs import COMMANDS, stock  # noqa: E402

# perf often stops a frame or two short of the very first, which is counted in its favour.
FIRST_FRAME = re.compile(r"\b(_start|_dl_start\w*|__libc_start_\w+|start_thread|_*(GI_*)?clone3?"
                         r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go))\b")


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True,
                          errors="replace").stdout


def by_sonde(command):
    result = tempfile.mkdtemp(dir=".")
    output(BUILD / "sonde", "collect", "hotspots", "-r", result, "--", *command)
    summary = json.loads(output(BUILD / "sonde", "report", "summary", "-r", result,
                                "-format", "json"))
    samples = summary["samples"]
    return (100 - 100 * summary["stacks"]["truncated"] / samples,
            os.path.getsize(f"{result}/data.0/stream") / samples)


def perf_record(command, *options):
    output("perf", "record", "-N", "-F", "999", "-e", "cpu-clock", "-m", "8M", *options,
           "-o", "perf.data", "--", *command)


# Not from a compressed recording, in which perf 6.1 loses the stacks of some programs.
def whole_by_perf(command, mode):
    perf_record(command, "--call-graph", mode)
    stacks = output("perf", "script", "-i", "perf.data", "--no-inline", "--max-stack", "4096",
                    "-F", "comm,ip,sym").strip().split("\n\n")
    return 100 * sum(bool(FIRST_FRAME.search(stack)) for stack in stacks) / len(stacks)


def bytes_by_perf(command):
    perf_record(command, "-z", "--call-graph", "dwarf,65528")
    samples = output("perf", "script", "-i", "perf.data", "-G", "-F", "tid").count("\n")
    return os.path.getsize("perf.data") / samples


def main():
    print("| Program | Whole stacks: sonde | perf, `dwarf` | perf at its best "
          "| Bytes a sample: sonde | perf `-z`, `dwarf,65528` | Ratio |\n|---|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        stock(Path(folder))
        for name, line in COMMANDS.items():
            if sys.argv[1:] and name not in sys.argv:
                continue
            whole, size = by_sonde(line.split())
            if name == "gofmt":  # perf cannot name a stripped Go program's first frame
                os.unlink("gofmt")
                output("go", "build", "-o", "gofmt", "cmd/gofmt")
            default = whole_by_perf(line.split(), "dwarf")
            best = max(whole_by_perf(line.split(), mode) for mode in ("dwarf,65528", "fp"))
            best = max(best, default)
            perf_size = bytes_by_perf(line.split())
            print(f"| {name} | {whole:.2f}% | {default:.1f}% | {best:.1f}% | {size:.0f} "
                  f"| {perf_size:.0f} | {perf_size / size:.0f} |", flush=True)


main()
