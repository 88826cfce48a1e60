"""One command, through a real sshd whose files the host cannot see, as an ordinary user."""
import re
import shutil
import signal

import pytest

from driver import assert_split
from lab import HOME, wait_until

pytestmark = pytest.mark.twice


def test_known_split(sonde, server, build):
    result = sonde.collect(server, server.put(build("split.c")), "2")
    assert_split(result)
    summary = result.summary()
    used = float(re.search(r"used (\S+) s", result.run.out)[1])
    assert summary["cpu_time_s"] == pytest.approx(used, rel=0.05)
    assert summary["lost_samples"] == 0
    assert summary["stacks"] == {"complete": summary["samples"], "joined": 0, "truncated": 0}
    assert (summary["status"], summary["exit_code"], summary["sampler"]) == ("complete", 0, "sw")
    assert re.search(r"^  leaf +\d\.\d+s +\d+\.\d% .* split$", result.run.out, re.M)
    assert "remote software version libssh" in server.log.read_text()


def test_threads_and_children(sonde, server, build):
    result = sonde.collect(server, server.put(build("family.c")), server.put(build("split.c")))
    for path in (("main", "in_parent"), ("in_thread",), ("main", "in_fork"), ("leaf",)):
        assert result.share_through(*path) == pytest.approx(25, abs=3), path
    processes = result.shares("Process", "-group-by", "process")
    assert processes["split"] == pytest.approx(25, abs=3)
    named = result.shares("Function", "-filter", "thread=renamed")
    assert named["in_thread"] > 80
    assert result.whole_share() >= 99


def test_true_says_why_there_are_no_samples(sonde, server):
    result = sonde.collect(server, "true", options=["-knob", "sampling-interval=100"])
    summary = result.summary()
    assert (summary["status"], summary["exit_code"], summary["samples"]) == ("complete", 0, 0)
    assert summary["stop_reason"] == "the program exited with status 0"
    assert "no samples were taken: the program used only" in result.run.out
    assert result.stacks() == []
    assert result.rows("top-down")[0]["Function Stack"] == "Total"


def test_crash_keeps_its_profile(sonde, server, build):
    result = sonde.collect(server, server.put(build("crash.c")))
    summary = result.summary()
    assert (summary["status"], summary["exit_code"]) == ("complete", 128 + signal.SIGSEGV)
    assert "killed by signal 11, SIGSEGV (Segmentation fault)" in result.run.out
    assert result.share_through("main", "before_crash") > 95


def test_second_run_sends_and_fetches_nothing(sonde, server, build):
    program = server.put(build("split.c"))
    first = sonde.collect(server, program, "0.3").summary()
    agent, = set(server.files()) - {program}
    inode = server.path(agent).stat().st_ino
    second = sonde.collect(server, program, "0.3").summary()
    assert first["uploaded_agent_bytes"] == server.path(agent).stat().st_size
    assert first["fetched_bytes"] >= server.path(program).stat().st_size
    assert (second["uploaded_agent_bytes"], second["fetched_bytes"]) == (0, 0)
    assert second["wire_bytes"] < 30_000
    assert re.fullmatch(f"{HOME}/.cache/sonde/sonde-agent-[0-9a-f]{{32}}", agent)
    assert server.path(agent).stat().st_ino == inode
    assert server.path(agent).parent.stat().st_mode & 0o077 == 0
    assert set(server.files()) == {agent, program}
    wait_until(lambda: not server.processes(), "the target to be idle", 5)


def test_rebuilt_program_is_fetched_again(sonde, server, build):
    program = server.put(build("split.c"), "app")
    assert_split(sonde.collect(server, program, "0.5"))
    server.put(build("split.c", "-Dleaf=other_leaf"), "app")
    assert sonde.collect(server, program, "0.2").share_through("other_leaf") > 90


def test_damaged_caches_are_mended(sonde, server, build):
    program = server.put(build("split.c"))
    sonde.collect(server, program, "0.1")
    agent, = set(server.files()) - {program}
    server.path(agent).write_bytes(b"")
    for entry in (sonde.cache / "sonde/binaries").iterdir():
        size = entry.stat().st_size
        entry.unlink()
        entry.write_bytes(bytes(size))
    assert_split(sonde.collect(server, program, "0.5"))


def test_copied_result_needs_no_target_and_no_cache(sonde, server, build):
    result = sonde.collect(server, server.put(build("split.c")), "0.5")
    before = (result.rows(), result.rows("top-down"), result.stacks())
    server.stop()
    shutil.copytree(result.dir, sonde.dir / "copy")
    shutil.rmtree(result.dir)
    shutil.rmtree(sonde.cache)
    result.dir = sonde.dir / "copy"
    assert (result.rows(), result.rows("top-down"), result.stacks()) == before
    (result.dir / "data.0/profile").unlink()
    sonde.run("finalize", "-r", result.dir)
    assert (result.rows(), result.rows("top-down"), result.stacks()) == before
    assert_split(result)


def test_secrets_stay_on_the_target(sonde, server, build):
    secret = "Kq7zXw3v" * 3
    result = sonde.collect(server, server.put(build("secret.c")), stdin=secret.encode(),
                           options=["-env", f"TOKEN={secret}"])
    assert secret in result.run.out and result.share_through("holding") > 90
    stored = [path.read_bytes() for path in result.dir.rglob("*") if path.is_file()]
    plain = result.decompressed_chunks()
    assert b"secret" in plain, "the chunks were not really decompressed"
    # Raw, and as the varint that a kept word would be.
    word = int.from_bytes(secret[:8].encode(), "little")
    varint = bytes(word >> shift & 0x7f | 0x80 for shift in range(0, 49, 7))
    assert not any(secret[:8].encode() in data or varint in data for data in [*stored, plain])


def test_vtune_command_line(sonde, server, build):
    sonde.env["SONDE_SSH_CONFIG"] = str(server.config)
    server.put(build("split.c"), "app")
    for name in ("r000hs", "r001hs"):
        sonde.run("-collect", "advanced-hotspots", "--target-system=ssh:lab", "--", "./app", "0.1")
        assert (sonde.dir / name / "sonde-result.json").exists()
    assert "r001hs" in sonde.run("-report", "summary").out


def test_upload(sonde, server, build):
    result = sonde.collect(server, build("split.c"), "0.5", options=["-upload"])
    assert_split(result)
    assert result.rows()[0]["Module"] == "split"
    assert [path.split("/")[-1][:11] for path in server.files()] == ["sonde-agent"]
    assert len(list(server.path(f"{HOME}/.cache/sonde").iterdir())) == 1


@pytest.mark.parametrize("way", ["local", "exec", "shell"])
def test_other_transports(sonde, server, build, way):
    ssh = f"ssh -F {server.config} lab"
    target = {"local": "local", "exec": "exec:env A=1", "shell": f"shell:{ssh}"}[way]
    program = server.put(build("split.c")) if way == "shell" else build("split.c")
    assert_split(sonde.collect(None, program, "0.5", options=["-t", target]))


def test_sampling_interval_and_no_stacks(sonde, server, build):
    result = sonde.collect(server, server.put(build("split.c")), "1", options=[
        "-knob", "sampling-interval=5", "-k", "enable-stack-collection=false"])
    assert result.summary()["samples"] == pytest.approx(200, rel=0.05)
    assert result.stacks()[0][0] == ["split", "leaf"]


def test_little_locked_memory_costs_rate_not_truth(sonde, make_server, build, own_locked_memory):
    server = make_server(prepare="echo 'ulimit -l 0' >/home/tester/.bashrc", shell="/bin/bash")
    result = sonde.collect(server, server.put(build("split.c")), "1.5")
    assert "lock rings of only 256 KiB" in result.warnings()
    summary = result.summary()
    assert summary["cpu_time_s"] == pytest.approx(1.5, rel=0.05)
    # On a crowded machine such rings overflow, and all of that may fall on one caller.
    assert summary["lost_samples"] < summary["samples"] / 4
    assert_split(result, within=3 + 100 * summary["lost_samples"] / summary["samples"])


def test_kernel_time_keeps_the_total_true(sonde, server):
    result = sonde.collect(server, "bash", "-c",
                           "dd if=/dev/urandom of=/dev/null bs=1M count=300 2>&1; times")
    used = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", result.run.out))
    assert result.summary()["cpu_time_s"] == pytest.approx(used, rel=0.05)
    if "perf_event_paranoid" in result.warnings():
        assert result.shares()["[kernel, not sampled]"] > 90
    else:
        assert result.shares("Module")["[kernel]"] > 90
