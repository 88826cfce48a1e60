"""A remote program's input and output, when nobody takes them or they cannot be written."""
import hashlib
import signal
import subprocess
import time

import pytest

from driver import TIMEOUT_S
from jobs import user_fixture  # noqa: F401
from lab import HOME, wait_until
from running import Run, Wire, await_idle, pids_named

MIB = 1 << 20
FLOOD = 100 * MIB
AFTER_GATE = "echo ready; until [ -e gate ]; do sleep 0.01; done"


def kill(server, prefix):
    server.sh(f"kill -9 {pids_named(server, prefix)[-1]}")


@pytest.mark.parametrize("agent_lives", [True, False])
def test_without_a_controller_output_is_spooled_then_dropped(sonde, server, agent_lives):
    script = f"{AFTER_GATE}; head -c {FLOOD} /dev/zero && : >written; cat"
    with Run(sonde, server, "--", "sh", "-c", script, stdin=subprocess.PIPE) as run:
        run.process.stdout.readline()
        run.status()
        run.kill()
    if not agent_lives:
        kill(server, "sonde-agent")
    server.path(f"{HOME}/gate").touch()
    wait_until(server.path(f"{HOME}/written").exists, "the program to write all")
    done = run.command("reconnect", "-no-summary", status=0 if agent_lives else 3)
    summary = run.result.summary()
    assert 60 * MIB < len(done.stdout) < 67 * MIB and summary["exit_code"] == 0
    assert len(done.stdout) + summary["dropped_output_bytes"] == FLOOD
    assert f"{summary['dropped_output_bytes']:,} bytes of the program's output were" in done.err
    await_idle(server)


def test_a_spool_leaves_room_on_the_targets_disk(sonde, make_server):
    server = make_server(prepare="mkdir /tmp/small; mount -t tmpfs -o size=40m,mode=1777 small "
                                 "/tmp/small")
    script = (f"{AFTER_GATE}; head -c {FLOOD} /dev/zero; "
              f"head -c {3 * MIB} /dev/zero >/tmp/small/own; echo $? >written")
    with Run(sonde, server, "-target-tmp-dir", "/tmp/small", "--", "sh", "-c", script) as run:
        run.kill()
    server.path(f"{HOME}/gate").touch()
    assert wait_until(lambda: server.sh("cat written 2>/dev/null; :"), "the program") == "0\n"
    assert len(run.command("reconnect", "-no-summary").stdout) > 30 * MIB


def test_a_paused_reader_loses_nothing(sonde, server):
    with Run(sonde, server, "-no-summary", "--", "head", "-c", FLOOD, "/dev/zero") as run:
        time.sleep(7)  # longer than a silent controller is waited for
        assert pids_named(server, "head")
        run.finish()
    assert len(run.out) == FLOOD


def test_a_note_to_a_paused_reader_holds_up_nothing(sonde, server):
    """The data limit brings a note, and stderr is the same pipe as stdout."""
    arguments, result = sonde.collecting(server, "-no-summary", "-data-limit", "0.001")
    script = f"timeout 1 sh -c 'while :; do :; done' & head -c {FLOOD} /dev/zero"
    with subprocess.Popen(sonde.command(*arguments, "--", "sh", "-c", script), cwd=sonde.dir,
                          env=sonde.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as process:
        time.sleep(7)  # longer than a silent controller is waited for
        assert "still runs" in sonde.run("command", "status", "-r", result.dir).out
        output = process.stdout.read()
    assert output.count(b"\0") == FLOOD and b"sampling is over" in output


def test_output_is_not_repeated_for_the_next_controller(sonde, server):
    with Run(sonde, server, "-no-summary", "--", "seq", 1000000) as run:
        first = run.process.stdout.read(1000)
        run.status()
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: ": ended" in run.command("status").out, "the sampling to end")
        first += run.process.stdout.read()
        run.finish()
    rest = run.command("reconnect", "-no-summary").stdout
    assert rest and (first + rest).split() == [b"%d" % (n + 1) for n in range(1000000)]


def test_a_filter_that_outlives_the_program_is_heard(sonde, server):
    script = "exec > >(sleep 0.5; sort -n); seq 100000 | { tac; } & exit"
    result = sonde.collect(server, "bash", "-c", script, options=["-no-summary"])
    assert result.run.out.split() == [str(n + 1) for n in range(100000)]


def test_a_daemon_that_keeps_talking_is_not_waited_for(sonde, server):
    script = "(until [ -e gate ]; do echo log; sleep 0.05; done) &"
    result = sonde.collect(server, "sh", "-c", script, options=["-no-summary"])
    assert result.run.out.count("log") < 100 and "output is discarded" in result.warnings()
    server.path(f"{HOME}/gate").touch()
    await_idle(server)


def test_a_run_that_ends_while_the_link_is_down_leaves_nothing(sonde, server):
    script = "timeout 0.3 sh -c 'while :; do :; done'; echo ready; sleep 3"
    with Wire(server) as wire, Run(sonde, server, "--", "sh", "-c", script) as run:
        run.process.stdout.readline()
        time.sleep(1.5)  # for its files to arrive, so that the new link has only the end to carry
        wire.down = True
        wire.cut()
        wait_until(lambda: not pids_named(server, "sh"), "the program to end")
        wire.down = False
        assert run.finish().summary()["exit_code"] == 0
    await_idle(server)


def test_an_agent_that_is_killed_in_full_flow_costs_no_byte(sonde, server, tmp_path):
    data = b"".join(hashlib.sha256(bytes([n & 255, n >> 8])).digest() * 64 for n in range(20000))
    (tmp_path / "input").write_bytes(data)
    with open(tmp_path / "input") as stdin, Run(sonde, server, "-no-summary", "--", "cat",
                                                stdin=stdin) as run:
        first = run.process.stdout.read(len(data) // 4)
        killer = subprocess.Popen(["ssh", "-F", server.config, "lab",
                                   f"kill -9 {pids_named(server, 'sonde-agent')[-1]}"])
        while killer.poll() is None and len(first) < len(data) // 2:
            first += run.process.stdout.read(1 << 16)
            time.sleep(0.001)
        assert killer.wait() == 0
        assert first + run.process.stdout.read() == data
        assert run.finish(status=3).summary()["exit_code"] == 0


def test_a_killed_shim_gives_no_sigpipe(sonde, server):
    script = f"{AFTER_GATE}; head -c {FLOOD} /dev/zero"
    with Run(sonde, server, "--", "sh", "-c", script) as run:
        run.process.stdout.readline()
        kill(server, "program-shim")
        server.path(f"{HOME}/gate").touch()
        assert run.finish().summary()["exit_code"] == 0
    assert "its further output was dropped" in run.result.warnings()
    await_idle(server)


DAEMON = (f"({AFTER_GATE}; head -c {10 * MIB} /dev/zero && echo log >&2 && \"$0\" again) & "
          "sleep 0.2")


@pytest.mark.parametrize("options", [[], ["-detach", "-d", "100"]])
def test_a_daemon_goes_on_writing_and_keeps_its_file(sonde, server, tmp_path, options):
    (tmp_path / "start").write_text(f'#!/bin/sh\n[ -z "$1" ] || exec touch alive\n{DAEMON}\n')
    result = sonde.collect(server, tmp_path / "start", options=["-upload", *options])
    wait_until(lambda: not pids_named(server, "start")[1:], "the program to end")
    server.path(f"{HOME}/gate").touch()
    wait_until(server.path(f"{HOME}/alive").exists, "the daemon to go on")
    sonde.run("command", "reconnect", "-r", result.dir)
    await_idle(server)


def test_a_daemon_of_a_labelled_local_program_goes_on_writing(user):
    script = f"({AFTER_GATE}; echo log && : >>alive) & sleep 0.2"
    user.run("collect", "hotspots", "-t", "local,", "--", "sh", "-c", script)
    (user.dir / "gate").touch()
    wait_until((user.dir / "alive").exists, "the daemon to go on")


@pytest.mark.parametrize("targets", [["-t", "exec:env"], ["-t", "exec:env", "-t", "exec:env A=1"]])
def test_output_that_cannot_be_written_is_an_error(user, targets):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            user.command("collect", "hotspots", *targets, "-no-summary", "-return-app-exitcode",
                         "--", "sh", "-c", "seq 1000000 && : >written"),
            cwd=user.dir, env=user.env, stdin=subprocess.DEVNULL, stdout=full,
            stderr=subprocess.PIPE, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 1 and (user.dir / "written").exists()
    assert "cannot write all of the program's stdout: No space left on device" in done.stderr


@pytest.mark.parametrize("target", ["local", "exec:env"])
def test_no_stdin_leaves_it_unread(user, target):
    loop = 'while read word; do "$@" sh -c "echo $word; cat"; done'
    command = user.command("collect", "hotspots", "-t", target, "-q", "-no-summary", "-no-stdin")
    done = subprocess.run(["sh", "-c", loop, "sh", *command, "--"], cwd=user.dir, env=user.env,
                          input="1\n2\n3\n", capture_output=True, text=True, check=True)
    assert done.stdout == "1\n2\n3\n" and len(list(user.dir.iterdir())) == 3
