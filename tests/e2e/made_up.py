"""Results whose every number is known, written by tests/tools/made_up.c."""
import json
import os
import subprocess

from driver import Result
from lab import BUILD

MS = 1_000_000
KERNEL, TO_DEVICE, FROM_DEVICE = range(3)
DONE, FAILED, UNFINISHED = range(3)
COMPLETE, PARTIAL, ABSENT = range(3)


def entry(stack, at_ms, weight=MS, event="", unit="ns", process="app", tid=1, object=""):
    """A sample of CPU time, or a hit of an event. `stack` is "a;b;c", or a list of any bytes."""
    frames = stack.split(";") if isinstance(stack, str) else stack
    return ["entry", event, unit, process, tid, round(at_ms * 1000), weight, object, *frames, ""]


def running(stack, begin_ms, end_ms, **details):
    return [entry(stack, at, **details) for at in range(begin_ms, end_ms)]


def waiting(stack, begin_ms, end_ms, event="wait-time", **details):
    return [entry(stack, begin_ms, (end_ms - begin_ms) * MS, event, **details)]


def point(series, unit, at_ms, value):
    return ["point", series, unit, at_ms * 1000, value]


def device(name):
    """The tasks that follow run on it."""
    return ["device", name]


def task(name, stack, begin_ms, end_ms, kind=KERNEL, state=DONE, queue=1, tid=1, bytes=0, sizes=""):
    return ["task", name, kind, state, queue, tid, round(begin_ms * MS), round(end_ms * MS), bytes,
            sizes, *stack.split(";"), ""]


def stream(host, records, rank=None, watched=False, state=COMPLETE):
    return [*records, ["stream", host, 2**32 - 1 if rank is None else rank, int(watched), state]]


def make_up(sonde, records, **summary):
    """Further arguments are keys of the summary."""
    sonde.results += 1
    result = Result(sonde, sonde.dir / f"result{sonde.results}")
    (result.dir / "data.0").mkdir(parents=True)
    (result.dir / "data.0/stream").touch()
    (result.dir / "sonde-result.json").write_text(json.dumps({"format": 1}))
    samples = sum(record[:2] == ["entry", ""] for record in records)
    summary = {"analysis": "hotspots", "status": "complete", "exit_code": 0, "elapsed_s": 1.0,
               "sampling_interval_s": 0.001, "samples": samples, **summary}
    fields = (field if isinstance(field, bytes) else os.fsencode(str(field))
              for record in records for field in record)
    subprocess.run([BUILD / "tools/made_up", result.dir / "data.0/profile", json.dumps(summary)],
                   input=b"".join(field + b"\0" for field in fields), check=True)
    return result
