"""Prints the table of `make bench`. Arguments pick parts; PROGRAMS and RUNS shorten them."""
import importlib
import sys
from pathlib import Path

PARTS = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"main", "tools"})

if set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"the parts are: {' '.join(PARTS)}")
print("| Measure | sonde | Beside | Ratio | Goal |\n|---|--:|---|--:|--:|")
for part in sys.argv[1:] or PARTS:
    for row in importlib.import_module(part).rows():
        print(f"| {' | '.join(row)} |", flush=True)
