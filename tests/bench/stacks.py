"""How many stacks reach their first frame, beside perf."""
import os

from tools import COMMANDS, collect, output, perf_whole_share, summary, workshop


def rows():
    with workshop():
        for name, line in COMMANDS.items():
            ours = summary(collect(line.split()))
            if name == "gofmt":  # perf cannot name a stripped Go program's first frame
                os.unlink("gofmt")
                output("go", "build", "-o", "gofmt", "cmd/gofmt")
            shares = [perf_whole_share(line.split(), mode)
                      for mode in ("dwarf", "dwarf,65528", "fp")]
            yield (f"Whole stacks, {name}",
                   f"{100 - 100 * ours['stacks']['truncated'] / ours['samples']:.2f}%",
                   f"perf {shares[0]:.1f}%; {max(shares):.1f}% at its best", "", "")
