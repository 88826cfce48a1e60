"""What a summary says of troubles that are hard to bring about, from a real stream whose counters
are then changed."""
import shutil

import pytest

from assembled import assemble
from conftest import PARANOID
from driver import Result, Sonde
from lab import IS_ROOT
from wire import field, frame, stream_records

COUNTERS, END = 5, 7
MINUTE_NS = 60 * 10**9
# A minute of CPU time outside the kernel.
UNSAMPLED = {7: MINUTE_NS, 8: 0}


@pytest.fixture(scope="module")
def real(tmp_path_factory, build):
    if PARANOID > 2 and not IS_ROOT:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so only root may sample")
    return Sonde(tmp_path_factory.mktemp("real")).collect(None, build("split.c"), "0.05").dir


def copy(sonde, real):
    result = Result(sonde, shutil.copytree(real, sonde.dir / "copy"))
    (result.dir / "data.0/profile").unlink()
    return result


def told(result, kind, changed):
    """Of two fields with one number, the later counts."""
    more = b"".join(field(number, value) for number, value in changed.items())
    stream = result.dir / "data.0/stream"
    stream.write_bytes(b"".join(
        frame(field(1, b"".join(field(number, value + more if number == kind else value)
                                for number, value in record.items())))
        for _, _, record in stream_records(stream.read_bytes())))
    summary = result.summary()
    return "\n".join([summary["stop_reason"], *summary["warnings"], ""])


@pytest.mark.parametrize("kind, changed, said", [
    (COUNTERS, {3: 50}, "lost because the agent could not keep up; raise -knob sampling-interval"),
    (COUNTERS, {4: 50}, "spool was full; give -target-tmp-dir"),
    (COUNTERS, {5: 3}, "3 records about new tasks and mappings were lost"),
    (COUNTERS, UNSAMPLED, "[not sampled]: the target's timer ran late"),
    (COUNTERS, {**UNSAMPLED, 14: 900, 15: 500}, "[not sampled]: it was used by threads that had"),
    (COUNTERS, {**UNSAMPLED, 17: 1}, "[not sampled]: a CPU came into use"),
    (COUNTERS, {**UNSAMPLED, 6: 6000}, "[not sampled]: the kernel throttled sampling"),
    (COUNTERS, {32: 9}, "9 samples of events were lost"),
    (COUNTERS, {34: MINUTE_NS, 35: MINUTE_NS}, "the hypervisor withheld 50% of the time"),
    (END, {1: 4}, "a signal on the target stopped the agent"),
    (END, {1: 7}, "stopped early, since the host could not store the data"),
    (END, {3: 40}, "the program was killed by signal 40\n"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_trouble_is_told(sonde, real, kind, changed, said):
    assert said in told(copy(sonde, real), kind, changed)


def test_a_late_tracer_is_not_called_a_late_timer(sonde, build):
    traced = sonde.collect(None, build("split.c"), "0.05", options=["-k", "sampling-mode=ptrace"])
    assert "the tracer came too late" in told(copy(sonde, traced.dir), COUNTERS, UNSAMPLED)


def test_raw_data_that_was_removed_is_named(sonde, real):
    result = copy(sonde, real)
    (result.dir / "data.0/stream").unlink()
    assert "data.0/stream, is missing; restore the result" in sonde.run(
        "report", "summary", "-r", result.dir, status=1).err
    job = Result(sonde, assemble(sonde.dir / "job", [real, result.dir]))
    assert "rank 1: no data: its raw data is missing; restore" in job.warnings()
