"""Programs that we did not write, and their inputs."""
import shutil
import subprocess

from lab import ROOT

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


def stock(folder):
    """Puts what the commands need into a folder."""
    for path in (ROOT / "tests/workloads").glob("real.*"):
        shutil.copy(path, folder)
    with open("/usr/bin/perf", "rb") as binary:
        (folder / "input").write_bytes(binary.read(4_000_000))
    subprocess.run(["strip", f"{GO_ROOT}/bin/gofmt", "-o", folder / "gofmt"], check=True)
