"""A program on one machine, while others are sampled."""
import json
import os
import subprocess

import pytest

from fleets import Fleet, FleetRun, cpu_times, stream_files
from running import spawn

PATIENT = ["-start-timeout", "120"]
SHIFT_S = 86400


@pytest.fixture
def shifted(make_server, as_root):
    if subprocess.run(["unshare", "--time", "--fork", "true"]).returncode:
        pytest.skip("this kernel has no time namespaces")
    server = make_server(unshare=["--time", f"--monotonic={SHIFT_S}"])
    server.configure("User root")
    return server


def test_host_and_card_share_one_timeline(sonde, shifted, build, tmp_path):
    # The card works, then the host does: each waits for the other through a pipe.
    program = build("split.c")
    for name in ("start", "done"):
        os.mkfifo(shifted.path(f"/tmp/{name}"))
    spawn(shifted, f"(cat /tmp/start; {shifted.put(program)} 0.3; : >/tmp/done)", user="root")
    script = (f"sleep 0.5; : >{shifted.path('/tmp/start')}; cat {shifted.path('/tmp/done')} -; "
              f"{program} 0.3 >/dev/null")
    result = sonde.collect(Fleet(tmp_path, {"mic1": shifted}, "mic-host-launch:1"),
                           "sh", "-c", script, stdin=b"as it is",
                           options=[*PATIENT, "-no-summary"])
    host = os.uname().nodename
    assert result.run.out == "as it is"
    origins = stream_files(result, "origin.json")
    assert {name: origin["role"] for name, origin in origins.items()} == {
        host: "program", "mic1": "watched"}
    clock = origins["mic1"]["clock"]
    assert abs(clock["offset_ns"] + SHIFT_S * 10**9) <= clock["error_ns"]
    summary = result.summary()
    assert (summary["status"], summary["exit_code"]) == ("complete", 0)

    def at_work(window):
        return set(cpu_times(result, "-filter", "function=leaf", "-time-filter", window))
    assert at_work("0:0.49") == set()
    early, late = 0.49, summary["elapsed_s"] + 60
    while at_work(f"0:{(middle := (early + late) / 2):.6f}") != {"mic1"}:
        assert late - early > 0.01, "at no time had only the card worked"
        early, late = (early, middle) if at_work(f"0:{middle:.6f}") else (middle, late)
    assert host in at_work(f"{middle:.6f}:{late:.6f}")


def test_attach_with_a_watched_target_and_a_dead_one(sonde, shifted, server, build, tmp_path):
    spawn(server, f"{server.put(build('split.c'), 'client')} 600")
    spawn(shifted, f"{shifted.put(build('split.c'), 'daemon')} 600", user="root")
    with FleetRun(sonde, Fleet(tmp_path, {"a": server, "b": shifted}, "a"), "-watch", "b,gone",
                  "-target-process", "client", *PATIENT, "-format", "json") as run:
        run.await_each(["a", "b"])
        run.command("stop")
        result = run.finish(status=3)
    assert json.loads(run.out)["status"] == "partial" and "gone: cannot connect" in run.err
    assert set(cpu_times(result, "-filter", "process=client")) == {"a"}
    assert set(cpu_times(result, "-filter", "process=daemon")) == {"b"}


def test_nothing_starts_without_the_program_s_target(sonde, server, tmp_path):
    result = sonde.collect(Fleet(tmp_path, {"b": server}, "gone"), "true",
                           options=["-watch", "b"], status=1)
    assert "nothing was started" in result.run.err and not result.dir.exists()
