"""When a collection samples and ends, and commands from another console."""
import os
import signal
import time

import pytest

from driver import assert_split
from lab import HOME, wait_until
from running import Run, Wire, assert_whole, await_idle, pids_named


@pytest.fixture
def steady(server, build):
    return server.put(build("steady.c"))


def test_pause_resume_mark_and_status(sonde, server, steady):
    with Run(sonde, server, "-start-paused", "--", steady) as run:
        wait_until(lambda: run.status()["elapsed_s"] > 0.5, "time to pass")
        assert (run.status()["state"], run.status()["samples"]) == ("paused", 0)
        run.command("resume")
        run.await_samples(600)
        run.command("mark", "-label", "half \x1b[2J way")
        run.command("pause")
        paused_at = run.status()["elapsed_s"]
        wait_until(lambda: run.status()["elapsed_s"] > paused_at + 1, "time to pass")
        run.command("resume")
        assert ": running, " in run.command("status").out
        run.await_samples(1500)
        summary = assert_whole(run.stop())
    first, second = summary["pauses"]
    mark, = summary["marks"]
    assert first["begin_s"] < 0.1 and first["end_s"] < mark["time_s"] < second["begin_s"]
    assert summary["paused_s"] == pytest.approx(
        first["end_s"] + second["end_s"] - second["begin_s"], abs=0.05)
    assert summary["cpu_time_s"] <= summary["elapsed_s"] - summary["paused_s"] + 0.05
    assert "half \\x1b[2J way" in run.out and "s paused" in run.out
    assert_split(run.result, within=6)
    assert run.command("status").out.endswith(": finished\n")
    assert "is over" in run.command("pause", status=1).err


def test_resume_after_and_duration(sonde, server, steady):
    summary = assert_whole(
        sonde.collect(server, steady, options=["-resume-after", "0.7", "-duration", "1.5"]))
    assert summary["paused_s"] == pytest.approx(0.7, abs=0.2)
    assert summary["elapsed_s"] == pytest.approx(1.5, abs=0.2)
    assert summary["stop_reason"] == "the duration elapsed"
    await_idle(server)


def test_paused_throughout_says_so(sonde, server, build):
    result = sonde.collect(server, server.put(build("split.c")), "0.2", options=["-start-paused"])
    assert result.summary()["cpu_time_s"] == 0 and "paused throughout" in result.warnings()


def test_local_collection_is_controlled_too(sonde, build, may_sample):
    with Run(sonde, None, "--", build("steady.c")) as run:
        run.await_samples(300)
        run.kill()
        run.command("mark")
        assert "no controller" in run.command("stop").err
        run.command("reconnect")
    assert len(run.result.summary()["marks"]) == 1 and run.result.shares()["leaf"] > 80


def test_detach_leaves_the_program_running(sonde, server):
    script = "while :; do echo more; : >/tmp/alive; done"
    with Run(sonde, server, "--", "sh", "-c", script) as run:
        run.command("detach")
        assert "leaving the process running" in run.finish().summary()["stop_reason"]
    for _ in range(3):
        server.path("/tmp/alive").unlink()
        wait_until(server.path("/tmp/alive").exists, "the program to go on")
    server.sh(f"kill {pids_named(server, 'sh')[0]}")
    await_idle(server)


def test_cancel_removes_the_result(sonde, server, steady):
    with Run(sonde, server, "--", steady) as run:
        run.await_samples(500)
        run.command("cancel")
        run.finish(status=1)
    assert "cancelled" in run.err and not run.result.dir.exists()
    await_idle(server)


def test_second_interrupt_leaves_at_once(sonde, server, steady):
    with Wire(server) as wire, Run(sonde, server, "--", steady) as run:
        run.await_samples(800)
        wire.stalled = True
        run.process.send_signal(signal.SIGINT)
        assert b"interrupt again" in run.process.stderr.readline()
        time.sleep(0.1)  # closer signals count as one
        run.process.send_signal(signal.SIGINT)
        run.process.wait(timeout=1)
        partial = run.finish(status=3).summary()
        assert partial["status"] == "partial" and partial["samples"] >= 500
        wire.stalled = False
        run.command("reconnect")
    assert assert_whole(run.result)["stop_reason"] == "interrupted by Ctrl-C"


def test_data_limit(sonde, server, build):
    with Run(sonde, server, "-data-limit", "2", "--", server.put(build("bulky.c")), "100") as run:
        wait_until(lambda: run.status()["state"] == "ended", "the limit")
        assert pids_named(server, "bulky")
        result = run.stop()
    assert 2e6 <= (result.dir / "data.0/stream").stat().st_size < 3e6
    assert result.summary()["stop_reason"] == "the data limit was reached"
    await_idle(server)


def test_ring_buffer_keeps_the_end(sonde, server, build):
    first, last = server.put(build("split.c"), "first"), server.put(build("steady.c"), "last")
    with Run(sonde, server, "-ring-buffer", "1", "--", "sh", "-c", f"{first} 0.5; {last}") as run:
        wait_until(lambda: pids_named(server, "last"), "the second program")
        since = run.status()["elapsed_s"]
        wait_until(lambda: run.status()["elapsed_s"] > since + 2.5, "time to pass")
        assert run.stored_bytes() < 10_000
        summary = run.stop().summary()
    assert set(run.result.shares("Process", "-group-by", "process")) == {"last"}
    assert (summary["status"], summary["lost_samples"]) == ("complete", 0)
    assert 0.2 < summary["cpu_time_s"] < 1.6 and run.result.shares()["leaf"] > 80


def test_no_follow_child(sonde, server, build):
    result = sonde.collect(server, server.put(build("family.c")), server.put(build("split.c")),
                           options=["-no-follow-child"])
    assert result.share_through("in_parent") == pytest.approx(50, abs=5)
    assert result.share_through("in_thread") == pytest.approx(50, abs=5)
    assert result.summary()["cpu_time_s"] == pytest.approx(0.8, abs=0.08)


def test_detached_collection_waits_to_be_picked_up(sonde, server, build):
    script = f"seq 500000; {server.put(build('split.c'))} 1"
    result = sonde.collect(server, "sh", "-c", script,
                           options=["-detach", "-d", "100", "-reconnect-timeout", "0.1"])
    assert "command reconnect" in result.run.err and result.run.out == ""
    assert (result.dir / "data.0/ticket.json").stat().st_mode & 0o077 == 0
    wait_until(lambda: ": ended" in sonde.run("command", "status").out, "the program to end")
    out = sonde.run("command", "reconnect", "-no-summary").out
    assert out.split()[:-3] == [str(number) for number in range(1, 500001)]
    assert_whole(result)
    assert_split(result, within=5)
    await_idle(server)
    assert "already over" in sonde.run("command", "reconnect").err


def test_clean(sonde, server, build, steady):
    with Run(sonde, server, "-upload", "--", build("steady.c")) as run:
        run.await_samples(300)
        assert "of your collections" in sonde.run("clean", *server.options()).err
        assert "is using" in sonde.run("clean", status=1).err
        assert len(server.files()) == 2, "the upload that is in use stays"
        ours = pids_named(server, ("sonde-", "program-shim"))
        server.sh(f"kill -9 {' '.join(map(str, ours))}")
        run.finish(status=3)
    server.sh(f"kill {pids_named(server, 'steady')[0]}")
    wait_until(lambda: not server.processes(), "the program to end")
    sonde.run("clean", *server.options())
    assert server.files() == [steady] and not server.path(f"{HOME}/.cache/sonde").exists()
    cached = sonde.cache / "sonde/binaries"
    used = set(os.listdir(run.result.dir / "binaries")) & set(os.listdir(cached))
    gone = used.pop()
    (run.result.dir / "binaries" / gone).unlink()
    sonde.run("clean")
    assert gone not in os.listdir(cached) and used <= set(os.listdir(cached))


@pytest.mark.parametrize("words, said", [
    ("-detach -- true", "-duration or -data-limit"),
    ("-detach -ring-buffer 1 -data-limit 1 -- true", "add -duration"),
    ("-target-pid 1 -- true", "exclude each other"),
    ("-target-pid 99999999999", "cannot be"),
    ("-cpu-mask 3-1", "list the CPUs"),
    ("-cpu-mask 0 -- true", "whole system"),
    ("-data-limit nan -- true", "megabytes"),
    ("-d 1 -resume-after 2 -- true", "counts from the start"),
    ("-upload", "put one last"),
])
def test_wrong_usage(sonde, words, said):
    assert said in sonde.run("collect", "hotspots", *words.split(), status=2).err
