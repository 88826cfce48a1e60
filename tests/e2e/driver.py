"""Runs sonde as a user would, and reads what it prints."""
import csv
import io
import json
import os
import re
import subprocess
from pathlib import Path

from lab import BUILD
from wire import fields, stream_records

PROGRAM = Path(os.environ.get("SONDE", BUILD / "sonde")).resolve()
# A sanitized agent for this machine's architecture, in place of the one inside.
AGENT = os.environ.get("SONDE_TEST_AGENT")
# With 1, every collection has several sampling workers, as on a machine with many CPUs.
CPUS_PER_WORKER = os.environ.get("SONDE_TEST_CPUS_PER_WORKER")
TIMEOUT_S = 180
# An emulated CPU stands still while the host runs something else, and its timer skips beats.
ON_BOARD = ["-upload", "-knob", "sampling-interval=8"]


class Sonde:
    """One user, with a folder and a cache of their own, and no terminal."""

    def __init__(self, folder):
        self.dir = folder / "work"
        self.cache = folder / "cache"
        self.dir.mkdir()
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("SSH_", "SONDE_", "DEBUGINFOD_", "LC_"))}
        self.env.update(XDG_CACHE_HOME=str(self.cache), LANG="C.UTF-8", TERM="xterm",
                        ASAN_OPTIONS="exitcode=99:allocator_may_return_null=1",
                        UBSAN_OPTIONS="exitcode=99:print_stacktrace=1",
                        TSAN_OPTIONS="exitcode=99:halt_on_error=1")
        self.env.pop("NO_COLOR", None)
        self.results = 0
        self.agent, self.cpus_per_worker = AGENT, CPUS_PER_WORKER

    def command(self, *arguments):
        return [PROGRAM, *(a if isinstance(a, bytes) else str(a) for a in arguments)]

    def run(self, *arguments, status=0, stdin=b""):
        """Gives the finished process, with its output also as text in `out` and `err`."""
        done = subprocess.run(self.command(*arguments), cwd=self.dir, env=self.env, input=stdin,
                              capture_output=True, timeout=TIMEOUT_S, start_new_session=True)
        done.out, done.err = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
        expected = status if isinstance(status, tuple) else (status,)
        assert done.returncode in expected, f"{done.returncode}\n{done.err}\n{done.out[-2000:]}"
        return done

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        return subprocess.Popen(self.command(*arguments), cwd=self.dir, env=self.env, stdin=stdin,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                start_new_session=True)

    def collecting(self, target, *options, user="tester", analysis="hotspots"):
        """The arguments of a collection, up to its `--`, and the result that it will make."""
        self.results += 1
        result = Result(self, self.dir / f"result{self.results}")
        native = self.agent and type(target).__name__ != "Board"
        workers = ["-k", f"cpus-per-worker={self.cpus_per_worker}"] if self.cpus_per_worker else []
        return ["collect", analysis, *(target.options(user) if target else []), "-r", result.dir,
                *(["-agent", self.agent] if native else []), *workers, *options], result

    def collect(self, target, *program, options=(), user="tester", analysis="hotspots", **run):
        """Profiles a program on a target, or with None on this machine."""
        arguments, result = self.collecting(target, *options, user=user, analysis=analysis)
        result.run = self.run(*arguments, "--", *program, **run)
        return result


class Result:
    def __init__(self, sonde, folder):
        self.sonde = sonde
        self.dir = folder

    def report(self, name, *options, **run):
        return self.sonde.run("report", name, "-r", self.dir, *options, **run).out

    def summary(self):
        return json.loads(self.report("summary", "-format", "json"))

    def warnings(self):
        return "\n".join(self.summary()["warnings"])

    def rows(self, name="hotspots", *options):
        text = self.report(name, "-format", "csv", *options)
        csv.field_size_limit(1 << 30)
        return list(csv.DictReader(io.StringIO(text), delimiter="\t"))

    def shares(self, column="Function", *options):
        """The percentage of the sampled time for each value of a column."""
        times = {}
        for row in self.rows("hotspots", *options):
            times[row[column]] = times.get(row[column], 0) + float(row["CPU Time"])
        total = sum(times.values())
        return {name: 100 * time / total for name, time in times.items()}

    def stacks(self, *options):
        """(frames, samples) for each stack: the process, then the outermost frame first."""
        text = self.sonde.run("export", "-r", self.dir, "-format", "folded", *options).out
        return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2]))
                for line in text.splitlines()]

    def share_through(self, *path, options=(), stacks=None):
        """The percentage of samples whose stack has these frames, one directly after the other."""
        stacks = stacks or self.stacks(*options)
        wanted = f";{';'.join(path)};"
        return 100 * sum(count for frames, count in stacks if wanted in f";{';'.join(frames[1:])};"
                         ) / sum(count for _, count in stacks)

    def lanes(self):
        """The numbers of the agent's workers that sent anything."""
        return {fields(record[3])[1] for _, _, record in
                stream_records((self.dir / "data.0/stream").read_bytes()) if 3 in record}

    def decompressed_chunks(self):
        segments = {}
        for _, _, record in stream_records((self.dir / "data.0/stream").read_bytes()):
            if 3 in record:
                chunk = fields(record[3])
                segments[chunk[1], chunk[2]] = segments.get((chunk[1], chunk[2]), b"") + chunk[5]
        last_block = b"\x01\0\0"  # a segment's zstd stream is flushed, and never ended
        return subprocess.run(["zstd", "-dc"], check=True, stdout=subprocess.PIPE, input=b"".join(
            data + last_block for data in segments.values())).stdout

    def whole_share(self):
        """The percentage of stacks that are complete or joined."""
        summary = self.summary()
        return 100 * (summary["stacks"]["complete"] + summary["stacks"]["joined"]
                      ) / summary["samples"]


def assert_split(result, within=3, options=()):
    """The profile is that of workloads/split.c."""
    stacks = result.stacks(*options)
    for caller, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
        found = result.share_through("main", caller, "leaf", stacks=stacks)
        assert abs(found - share) <= within, (caller, found, stacks[:8])


def assert_refusal(done, *phrases):
    assert re.fullmatch(r"sonde: [^\n]+[;?][^\n]*\n", done.err), done.err
    assert all(phrase in done.err for phrase in phrases), done.err
    assert done.out == ""
