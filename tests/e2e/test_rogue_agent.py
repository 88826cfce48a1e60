"""Agents that send what no agent should, and one whose kernel does not do what it promised."""
import os
import random
import resource
import subprocess
import time

import pytest

from wire import field, fields, frame, stream_records, varint

MEMORY_CAP_BYTES = 512 << 20


def file_record(number, path):
    return frame(field(1, field(1, number) + field(4, field(1, number) + field(2, 0)
                                                   + field(3, path))))


def hello_from(begin):
    """The facts of a real Begin are its first fields, and have number 2 in a Hello."""
    facts, rest = b"", begin
    while rest[0] == 1 << 3 | 2:
        length = rest[1] if rest[1] < 0x80 else rest[1] & 0x7f | rest[2] << 7
        start = 1 + len(varint(length))
        facts, rest = facts + field(2, rest[start:start + length]), rest[start + length:]
    return frame(field(2, field(1, 3) + facts))


NONSENSE = {
    "noise": (lambda: random.Random(1).randbytes(100_000), "damaged or oversized"),
    "oversized": (lambda: frame(b"x" * 1000, length=0xfffffff0), "damaged or oversized"),
    "no message": (lambda: frame(b"\xff" * 100), "cannot be read"),
    "memory bomb": (lambda: frame(field(15, 0) * 2_000_000), "cannot be read"),
    "dot dot": (lambda: file_record(1, b"/lib/../../escaped"), "'..'"),
    "repeat": (lambda: file_record(1, b"/a") * 2, "out of order"),
    "stray output": (lambda: frame(field(3, field(1, 7) + field(2, b"x"))), "not asked for"),
    "endless names": (lambda: b"".join(file_record(n, b"/" * 4000) for n in range(1, 9000)),
                      "32 MiB of file names"),
}


@pytest.mark.parametrize("kind", NONSENSE)
def test_nonsense_is_refused(sonde, tmp_path, may_sample, kind):
    real = (sonde.collect(None, "true").dir / "data.0/stream").read_bytes()
    _, end, record = next(stream_records(real))
    make, said = NONSENSE[kind]
    (tmp_path / "script").write_bytes(b"\n@sonde started\n\n@sonde ready\n" + hello_from(record[2])
                                      + real[:end] + make())

    def cap_memory():
        if "SONDE_TEST_AGENT" not in os.environ:  # ASan reserves terabytes
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    started = time.monotonic()
    done = subprocess.run(
        sonde.command("collect", "hotspots", "-r", "deep/down/result", "-t",
                      f"exec:cat {tmp_path}/script; cat >/dev/null; :", "--", "true"),
        cwd=sonde.dir, env=sonde.env, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        preexec_fn=cap_memory, timeout=60)
    assert done.returncode == 3 and said in done.stderr, done.stderr
    assert time.monotonic() - started < 15
    assert not list(tmp_path.rglob("escaped"))


def test_event_that_never_fires_is_named(sonde, server, build):
    result = sonde.collect(server, server.put(build("split.c")), "0.3")
    path = result.dir / "data.0/stream"
    records = [record for _, _, record in stream_records(path.read_bytes()) if 3 not in record]
    stream = b""
    for number, record in enumerate(records):
        if 5 in record:
            record[5] = b"".join(field(*item) for item in {**fields(record[5]), 2: 0}.items())
        stream += frame(field(1, b"".join(field(*item) for item in {**record, 1: number}.items())))
    path.write_bytes(stream)
    (result.dir / "data.0/receipt.json").unlink()
    assert "never fired" in sonde.run("finalize", "-r", result.dir).err
    assert result.summary()["cpu_time_s"] == pytest.approx(0.3, rel=0.1)
