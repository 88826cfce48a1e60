"""`self-check` really tries each analysis, and says what is ready."""
import json
import platform
import re
import shlex
import signal
from pathlib import Path

import pexpect
import pytest

from driver import AGENT, TIMEOUT_S, assert_refusal
from lab import BUILD, wait_until
from running import await_idle

NAMES = {"hotspots", "threading", "performance-snapshot", "uarch-exploration", "hpc-performance",
         "memory-access", "system-overview", "gpu-offload", "gpu-hotspots", "runsa"}
HAS_PMU = any(path.name.startswith(("cpu", "arm"))
              for path in Path("/sys/bus/event_source/devices").iterdir())


@pytest.fixture
def scratch(sonde, tmp_path):
    sonde.env["TMPDIR"] = str(tmp_path / "scratch")
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def only_log(sonde, scratch):
    (log,) = scratch.glob("*/*")
    assert log.name == "log.txt" and not list(sonde.dir.iterdir())
    return log


def test_every_analysis_over_one_login(sonde, make_server, scratch, tmp_path):
    server = make_server(password="swordfish")
    server.configure(identity=False)
    words = sonde.command("self-check", "-q", "-format", "json", *server.options(),
                          *(["-agent", AGENT] if AGENT else []))
    child = pexpect.spawn("sh", ["-c", f"{shlex.join(map(str, words))} >{tmp_path}/out"],
                          cwd=sonde.dir, env=sonde.env, encoding="utf-8", timeout=TIMEOUT_S)
    child.expect("password: ")
    child.sendline("swordfish")
    assert child.read().strip() == ""
    child.close()
    assert child.exitstatus == 0 and server.log.read_text().count("Accepted password") == 1

    answer = json.loads((tmp_path / "out").read_text())
    analyses = answer["analyses"]
    assert set(analyses) >= NAMES and platform.release() in answer["facts"].values()
    for name, verdict in analyses.items():
        assert verdict["ready"] == (not verdict["reason"]) == (not verdict["remedy"]), name
    assert analyses["hotspots"]["ready"] and "with its caller" in analyses["hotspots"]["evidence"]
    assert analyses["performance-snapshot"]["runs"] and not analyses["gpu-hotspots"]["runs"]
    if not HAS_PMU:
        assert "no PMU" in analyses["uarch-exploration"]["reason"]
        assert not analyses["memory-access"]["ready"]
    log = only_log(sonde, scratch)
    assert answer["log"] == str(log) and re.search(r"workload_run.*\n +workload_hot",
                                                   log.read_text())
    await_idle(server)


@pytest.mark.unsanitized
def test_wrong_hotspot_is_not_ready(sonde, scratch, tmp_path, may_sample):
    """In this agent, the hot function has another name."""
    agent = (BUILD / f"agent/{platform.machine()}/sonde-agent").read_bytes()
    (tmp_path / "agent").write_bytes(agent.replace(b"workload_hot\0", b"workload_not\0"))
    out = sonde.run("self-check", "-agent", tmp_path / "agent", status=(0, 1)).out
    assert re.search(r"Not ready\n  hotspots +the known hotspot got 0%.*\n +Remedy: ", out), out
    assert out.endswith(f"The log is {only_log(sonde, scratch)}\n")


def test_ctrl_c_ends_all_of_it(sonde, scratch, may_sample):
    with sonde.start("self-check") as process:
        wait_until(lambda: list(scratch.glob("*/*/data.0/ticket.json")), "a collection")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode and b"analyses are ready" not in out, err


def test_unreachable_target_leaves_no_log(sonde, scratch):
    assert_refusal(sonde.run("self-check", "-t", "exec:false", status=1), "cannot start the agent")
    assert not list(scratch.iterdir())
