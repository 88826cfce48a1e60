"""The ptrace sampler leaves a program that runs on, at a stop or because the agent was killed."""
import os

import pytest

from board import NARROW
from lab import wait_until
from running import Run, await_idle, pids_named
from test_restricted import SCOPE, pytestmark as restrictions
from traced import PTRACE, Traced, assert_waits_end_only_by_real_signals

pytestmark = [*restrictions, pytest.mark.skipif(SCOPE > 0, reason="Yama forbids an attach here")]


@pytest.fixture
def blocked(server, build):
    return lambda mode: Traced(server, server.put(build("blocked.c")), mode)


def agent_kill(server, traced):
    status = server.path(f"/proc/{traced.tracer()}/status").read_text()
    agent = status.partition("PPid:")[2].split()[0]
    server.sh(f"kill -KILL {agent}")
    wait_until(lambda: int(agent) not in server.processes(), "the agent to die")


def holds_only_threads(tracer):
    try:
        return all("/task/" in os.readlink(fd) for fd in (tracer / "fd").iterdir())
    except FileNotFoundError:
        return False


def await_no_tracer(server):
    wait_until(lambda: not pids_named(server, "sonde-tracer"), "the tracer to exit")


@pytest.mark.parametrize("end", ["stop", "killed agent"])
@pytest.mark.parametrize("call", ["write", "recv"])
def test_a_transfer_outlasts_the_collection(sonde, server, blocked, call, end):
    traced = blocked(call)
    with traced.attached(sonde) as run:
        traced.disturb()
        if end == "stop":
            assert run.stop().summary()["status"] == "complete"
        else:
            agent_kill(server, traced)
    assert traced.said() == []
    tracer = server.path(f"/proc/{traced.tracer()}")
    wait_until(lambda: holds_only_threads(tracer), "it to hold nothing of the agent", 10)
    assert os.readlink(tracer / "cwd") == "/"
    server.sh("for name in HUP INT QUIT TERM TSTP USR1 ALRM; do "
              f"kill -$name {traced.tracer()}; done")
    traced.disturb()
    traced.signal("USR1")
    assert traced.said(1) == ["whole, 0 SIGTERM"]
    await_no_tracer(server)


@pytest.mark.parametrize("end", ["killed agent", "stop"])
def test_a_launched_transfer_outlasts_the_sampling(sonde, server, build, end):
    with Run(sonde, server, *PTRACE, "-no-summary", "--", server.put(build("blocked.c")),
             "write") as run:
        run.process.stdout.readline()
        pid, = pids_named(server, "blocked")
        stat = server.path(f"/proc/{pid}/stat")
        wait_until(lambda: ") S " in stat.read_text(), "it to block")
        server.sh(f"kill -WINCH {pid}")
        if end == "killed agent":
            server.sh(f"kill -KILL {stat.read_text().split()[3]}; sleep 0.3; kill -USR1 {pid}")
        else:
            run.command("stop")
        summary = run.finish(status=3 if end == "killed agent" else 0).summary()
    assert summary["left_running"] == []
    await_idle(server)
    assert run.out == {"stop": "short, 1 SIGTERM\n", "killed agent": "whole, 0 SIGTERM\n"}[end]


def test_a_signal_ends_a_transfer_that_the_tracer_stayed_for(sonde, server, blocked):
    traced = blocked("write")
    with traced.attached(sonde) as run:
        traced.disturb()
        run.stop()
    traced.signal("TERM")
    assert traced.said(1) == ["short, 1 SIGTERM"]
    await_no_tracer(server)


@pytest.mark.parametrize("flags", [(), NARROW], ids=["64", "32"])
def test_waits_end_only_by_real_signals(sonde, server, build, flags):
    assert_waits_end_only_by_real_signals(sonde, server, server.put(build("blocked.c", *flags)))


@pytest.mark.parametrize("end", ["stop", "killed agent"])
def test_a_stopped_program_stays_stopped(sonde, server, blocked, end):
    traced = blocked("write")
    other, = set(os.listdir(server.path(f"/proc/{traced.pid}/task"))) - {str(traced.pid)}
    with traced.attached(sonde) as run:
        traced.disturb()
        server.sh(f"kill -STOP {other}")  # so the writer stops without having seen a signal
        traced.await_state("t")
        if end == "stop":
            run.stop()
        else:
            agent_kill(server, traced)
    await_no_tracer(server)
    traced.await_state("T")
    assert traced.said() == []
    traced.signal("CONT")
    assert traced.said(1) == ["short, 0 SIGTERM"]  # as a stop leaves it untraced


@pytest.mark.parametrize("end", ["stop", "killed agent"])
def test_signals_arrive_once_while_the_tracer_leaves(sonde, server, blocked, end):
    traced = blocked("count")
    server.sh(f"(n=0; until [ -e enough ]; do kill -40 {traced.pid} && n=$((n + 1)); "
              "i=0; while [ $i -lt 50 ]; do i=$((i + 1)); done; done; echo $n >sent) "
              "</dev/null >/dev/null 2>&1 &")
    for _ in range(3):
        with traced.attached(sonde) as run:
            run.await_samples(20)
            if end == "stop":
                run.stop()
            else:
                agent_kill(server, traced)
        await_no_tracer(server)
    sent = int(server.sh("touch enough; until [ -s sent ]; do sleep 0.1; done; cat sent"))
    wait_until(lambda: not int(traced.status("ShdPnd"), 16), "the signals to arrive")
    traced.signal("TERM")
    assert traced.said(1) == [f"{sent} counted, 1 SIGTERM"]
