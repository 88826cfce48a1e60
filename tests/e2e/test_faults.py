"""Broken links, killed processes, full disks and damaged data."""
import json
import os
import random
import re
import shutil
import subprocess
import time

import pytest

from driver import assert_split
from lab import TESTER_ID, wait_until
from running import Run, Wire, assert_whole, await_idle, peak_memory_kb, pids_named
from wire import fields, stream_records


@pytest.fixture
def steady(server, build):
    return server.put(build("steady.c"))


@pytest.fixture
def wire(server):
    with Wire(server) as wire:
        yield wire


@pytest.mark.parametrize("fault", ["cut", "outage", "short stall", "long stall", "half-open"])
def test_link_fault_loses_nothing(sonde, server, wire, steady, fault):
    with Run(sonde, server, "--", steady) as run:
        run.await_samples(300)
        wire.down = fault == "outage"
        wire.stalled = "stall" in fault
        if fault in ("cut", "outage"):
            wire.cut()
        if fault == "half-open":
            wire.half_open()
        if fault in ("outage", "long stall", "half-open"):
            assert b"trying to get it back" in run.process.stderr.readline()
        if fault in ("outage", "long stall"):
            assert run.status()["state"] == "reconnecting"
            assert "takes effect once it is back" in run.command("mark").err
        time.sleep(2 if fault == "short stall" else 0)
        wire.down = wire.stalled = False
        run.await_samples(1500)
        summary = assert_whole(run.stop())
    assert len(summary["marks"]) == (fault in ("outage", "long stall"))
    assert summary["reconnections"] >= ("stall" not in fault)
    assert_split(run.result, within=5)
    wire.cut()
    await_idle(server)


def test_throttled_link_loses_nothing(sonde, server, wire, build):
    program = server.put(build("steady.c"))
    with open(server.path(program), "ab") as file:
        file.write(random.Random(1).randbytes(200_000))
    sonde.collect(server, "true")
    wire.bytes_per_s = 256_000 // 8
    with Run(sonde, server, "-k", "sampling-interval=0.5", "--", program) as run:
        wait_until(lambda: run.status().get("elapsed_s", 0) > 2, "the fetch to be under way")
        run.process.terminate()
        wait_until(lambda: not pids_named(server, "steady"), "the program to end", 1.5)
        summary = assert_whole(run.finish())
    assert summary["fetched_bytes"] > 200_000 and summary["reconnections"] == 0
    assert_split(run.result, within=5)


def test_input_output_and_files_survive_many_cuts(sonde, server, wire, build, tmp_path):
    chance = random.Random(2)
    data = chance.randbytes(6_000_000)
    (tmp_path / "input").write_bytes(data)
    program = server.put(build("split.c"))
    with open(server.path(program), "ab") as file:
        file.write(chance.randbytes(6_000_000))
    sonde.collect(server, "true")
    arguments, result = sonde.collecting(server, "-no-summary")
    with open(tmp_path / "input") as stdin, open(tmp_path / "output", "w") as stdout:
        process = subprocess.Popen(
            sonde.command(*arguments, "--", "sh", "-c", f"{program} 0.6 >&2; cat"),
            env=sonde.env, stdin=stdin, stdout=stdout)
    for _ in range(7):
        goal = wire.carried + chance.randrange(1_500_000, 2_300_000)
        wait_until(lambda: wire.carried > goal or process.poll() is not None, "more traffic")
        wire.cut()
    assert process.wait(timeout=120) == 0
    assert (tmp_path / "output").read_bytes() == data
    summary = result.summary()
    assert summary["reconnections"] >= 4 and summary["fetched_bytes"] < 6_500_000
    assert (summary["status"], summary["lost_samples"]) == ("complete", 0)
    assert result.share_through("sixty", "leaf") > 50


def test_killed_controller_is_replaced(sonde, server, build):
    with Run(sonde, server, "--", server.put(build("split.c")), "3") as run:
        run.await_samples(300)
        assert "still collecting" in run.command("reconnect", status=1).err
        run.kill()
    with open(run.stream, "ab") as stream:
        stream.write(run.stream.read_bytes()[:40])  # a frame that was being written
    assert "command reconnect" in run.result.warnings()
    used = float(re.search(r"used (\S+) s", run.command("reconnect").out)[1])
    assert assert_whole(run.result)["cpu_time_s"] == pytest.approx(used, rel=0.15)
    assert_split(run.result)
    await_idle(server)


@pytest.mark.parametrize("fault", ["killed", "half-open", "session ended"])
def test_abandoned_agent_cleans_up(sonde, server, wire, build, fault):
    timeout = "100" if fault == "session ended" else "2"
    with Run(sonde, server, "-reconnect-timeout", timeout, "-linger", timeout, "-upload", "--",
             build("steady.c")) as run:
        run.await_samples(300)
        if fault == "half-open":
            wire.half_open()
        run.kill()
    # Where the session ends, logind signals all of it.
    ended = server.processes() if fault == "session ended" else pids_named(server, "steady")
    assert pids_named(server, "steady")
    server.sh(f"kill {' '.join(map(str, ended))} 2>/dev/null; true")
    await_idle(server, 15)
    assert "is gone" in run.command("reconnect", status=3).err
    assert run.result.summary()["status"] == "partial"


def test_only_the_owner_with_the_ticket_reaches_an_agent(sonde, server, steady, as_root):
    with Run(sonde, server, "--", steady) as run:
        run.await_samples(100)
        copy = shutil.copytree(run.result.dir, sonde.dir / "copy")
        ticket = json.loads((copy / "data.0/ticket.json").read_text())
        assert "is a copy" in sonde.run("command", "reconnect", "-r", copy, status=1).err
        (copy / "data.0/ticket.json").write_text(json.dumps({**ticket, "token": "0" * 32}))
        assert "does not accept" in sonde.run("command", "reconnect", "-r", copy,
                                              *server.options(), status=3).err
        # Another user is hung up on before saying anything.
        knock = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
                 f"s.connect('\\0sonde-agent-{TESTER_ID}-{ticket['name']}'); s.settimeout(20); "
                 "print(s.recv(1))")
        assert server.sh("/usr/bin/python3", user="root", stdin=knock.encode()) == "b''\n"
        assert assert_whole(run.stop())["reconnections"] == 0


@pytest.mark.parametrize("stream", ["absent", "a link"])
def test_ticket_from_elsewhere_runs_nothing(sonde, stream):
    data = sonde.dir / "gift/data.0"
    data.mkdir(parents=True)
    (data.parent / "sonde-result.json").write_text('{"format": 1}')
    inode = 0
    if stream == "a link":
        (data / "stream").symlink_to("../sonde-result.json")
        inode = (data / "stream").stat().st_ino
    (data / "ticket.json").write_text(json.dumps({"inode": inode, "target": "exec:touch ran; :"}))
    assert "not trusted" in sonde.run("command", "status", "-r", "gift", status=1).err
    assert not (sonde.dir / "ran").exists()


def test_killed_agent_is_named(sonde, server, steady):
    with Run(sonde, server, "--", steady) as run:
        run.await_samples(1200)
        server.sh(f"kill -9 {pids_named(server, 'sonde-agent')[-1]}")
        wait_until(lambda: run.status()["state"] == "ended", "the shim to answer")
        run.command("stop")
        summary = run.finish(status=3).summary()
    assert "killed by signal 9" in run.err and "killed by signal 9" in run.result.warnings()
    assert summary["status"] == "partial" and summary["samples"] >= 1000
    assert_split(run.result, within=6)
    await_idle(server)


def test_full_disk_on_the_target(sonde, make_server, build):
    server = make_server(prepare="mkdir /tmp/small; mount -t tmpfs -o size=1m,mode=1777 small "
                                 "/tmp/small")
    with Run(sonde, server, "-target-tmp-dir", "/tmp/small", "--",
             server.put(build("bulky.c")), "100") as run:
        run.kill()
    wait_until(lambda: run.status()["lost_samples"] > 300, "the spool to overflow")
    run.command("stop")
    run.command("reconnect", status=3)
    summary = run.result.summary()
    assert "spool was full (No space left on device)" in run.result.warnings()
    assert summary["samples"] + summary["lost_samples"] == pytest.approx(
        summary["cpu_time_s"] / summary["sampling_interval_s"], rel=0.1)
    assert run.result.share_through("main", "scramble") > 90
    assert "samples are known to be lost" in sonde.run("report", "hotspots").err


def test_full_cache_costs_only_names(sonde, make_server, build):
    server = make_server(prepare="mkdir /run/disk; mount -t tmpfs -o size=64k disk /run/disk")
    sonde.env["XDG_CACHE_HOME"] = str(server.path("/run/disk"))
    result = sonde.collect(server, server.put(build("split.c", "-static")), "1", status=3)
    summary = result.summary()
    assert "No space left on device" in result.warnings()
    assert summary["exit_code"] == 0 and summary["samples"] == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("client", ["libssh", "OpenSSH"])
def test_refused_second_login_is_not_repeated(sonde, server, wire, steady, client):
    if client == "OpenSSH":
        server.config.write_text(server.config.read_text() + "BindAddress 127.0.0.1\n")
    keys = server.path("/run/lab/authorized_keys")
    accepted = keys.read_text()
    with Run(sonde, server, "-d", "3", "--", steady) as run:
        keys.write_text("")
        wire.cut()
        run.finish(status=3)
    assert "cannot log in again" in run.err
    assert server.log.read_text().count("remote software version") == 2
    keys.write_text(accepted)
    run.command("reconnect")
    assert assert_whole(run.result)["elapsed_s"] >= 3


def test_newest_controller_wins(sonde, server, wire, steady):
    with Run(sonde, server, "--", steady) as run:
        run.await_samples(300)
        wire.half_open()
        time.sleep(0.5)  # for what was on its way to be stored
        copy = shutil.copytree(run.result.dir, sonde.dir / "copy")
        second = sonde.start("command", "reconnect", "-r", copy, *server.options())
        run.finish(status=3)
    assert "another controller has taken over" in run.err
    second.terminate()
    assert second.communicate(timeout=60) and second.returncode == 0
    run.result.dir = copy
    assert_whole(run.result)


def test_damaged_raw_data_keeps_what_is_sound(sonde, server, steady):
    # A ring buffer makes short segments.
    result = sonde.collect(server, steady, options=["-d", "2.5", "-ring-buffer", "5"])
    path = result.dir / "data.0/stream"
    whole = path.read_bytes()
    frames = list(stream_records(whole))
    chunks = [(start, end, fields(record[3])) for start, end, record in frames if 3 in record]
    total = result.summary()["samples"]
    assert len({chunk[2] for _, _, chunk in chunks}) >= 3

    def check(data, lost):
        path.write_bytes(data)
        said = sonde.run("finalize", "-r", result.dir, status=3).err
        summary = result.summary()
        assert (summary["samples"], summary["lost_samples"]) == (total - lost, lost)
        assert summary["status"] == "partial" and f"{lost:,} samples are lost" in said

    chance = random.Random(4)
    edges = [edge for start, _, _ in frames for edge in (start, start + 5)]
    places = [0, len(whole) - 1, *chance.sample(edges, 8), *chance.sample(range(len(whole)), 20)]
    for place in places:
        check(whole[:place], sum(chunk[4] for _, end, chunk in chunks if end > place))
        hit = next((chunk for start, end, chunk in chunks if start <= place < end), None)
        changed = bytearray(whole)
        changed[place] ^= chance.randrange(1, 256)
        check(changed, sum(chunk[4] for _, _, chunk in chunks if hit and (
            chunk[1], chunk[2]) == (hit[1], hit[2]) and chunk[3] >= hit[3]))


def test_finalizing_cut_data_keeps_the_earlier_profile(sonde, server, steady):
    result = sonde.collect(server, steady, options=["-d", "1"])
    before, data = result.rows(), result.dir / "data.0"
    os.truncate(data / "stream", (data / "stream").stat().st_size // 2)
    assert "data.0/profile.uncut to" in sonde.run("finalize", "-r", result.dir, status=3).err
    os.truncate(data / "stream", 100)
    sonde.run("finalize", "-r", result.dir, status=3)
    assert result.summary()["samples"] == 0
    (data / "profile.uncut").rename(data / "profile")
    assert before and result.rows() == before


@pytest.mark.unsanitized
def test_memory_is_flat(sonde, server, build):
    script = f"{server.put(build('bulky.c'))} 1000 & while :; do sleep 0.01; done"
    with Run(sonde, server, "-finalization-mode", "none", "--", "sh", "-c", script) as run:
        agent = server.path(f"/proc/{pids_named(server, 'sonde-agent')[-1]}/status")

        def peaks_at(samples):
            run.await_samples(samples)
            return (peak_memory_kb(run.process.pid),
                    int(agent.read_text().partition("VmHWM:")[2].split()[0]))
        short, long = peaks_at(1500), peaks_at(15000)
        print(f"host and agent: {short} kB, then {long} kB, with {run.stored_bytes()} B stored")
        run.stop()
    assert all(after < before + 3000 for before, after in zip(short, long)), (short, long)
    assert run.stored_bytes() > 30_000_000
