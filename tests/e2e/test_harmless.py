"""A program under sonde does what it would do without it, whatever happens meanwhile.

Each program goes through each event twice, bare and under sonde, and must show the same signals,
files, output and status. A feature that touches the program adds a row to one of the four tables.
`make test` takes one program for each row of the other three, and `make test-all` takes them all.
"""
import contextlib
import itertools
import json
import os
import re
import signal
import time
from dataclasses import dataclass
from typing import Callable

import pytest

from driver import Sonde, TIMEOUT_S
from jobs import await_nothing_left, end_all_in, processes_in
from lab import HOME, IS_ROOT, TESTER_ID, wait_until
from running import Wire, await_idle, pids_named
from simulated import Simulated
from terminals import Job

PYTHON = """import os, shutil, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(6))
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    print("ready", flush=True)
    while not os.path.exists("gate"):
        time.sleep(sum(range(50000)) * 0 + 0.01)
    print("line\\n" * 300000, flush=True)
    open("written", "w").close()
    shutil.copyfileobj(sys.stdin, open("input", "w"))
    sys.exit(8)
except KeyboardInterrupt:
    sys.exit(9)
finally:
    time.sleep(0.5)
    open("cleaned up", "w").close()
"""
# The child in a session of its own is no part of the job, and gets no signal.
SCRIPT = """trap 'echo INT >>traps' INT; trap 'echo TERM >>traps' TERM
mkdir aside; cd aside; setsid -f "$0" saves >out 2>&1 </dev/null
until [ -s out ]; do sleep 0.01; done; cd ..
"$0" saves; echo $? >status
: >aside/gate; until [ -e aside/input ]; do sleep 0.01; done; exit 3"""

PROGRAMS = {
    "saves": lambda subject: [subject, "saves"],
    "plain": lambda subject: [subject],
    "script": lambda subject: ["sh", "-c", SCRIPT, subject],
    "python": lambda subject: ["/usr/bin/python3", "-S", "-c", PYTHON],
    "kill 0": lambda subject: [subject, "saves", "signals-group"],
}
SAMPLERS = ["sw", "ptrace", "hw"]
PLACES = ("local", "ssh")

SILENCE_S = 5  # after which a silent controller counts as gone


class Trial:
    """One run of a program, as far as an event needs to know it."""

    def __init__(self, job, folder, sonde=None, result=None, server=None, wire=None):
        self.job, self.folder, self.sonde, self.result = job, folder, sonde, result
        self.server, self.wire = server, wire
        self.is_remote = wire is not None
        self.reconnects = False

    def command(self, *words):
        return self.sonde.run("command", *words, "-r", self.result.dir)

    def await_state(self, state):
        wait_until(lambda: json.loads(self.command("status", "-format", "json").out)["state"]
                   == state, f"the collection to be {state}")

    def kill_on_target(self, prefix):
        if self.is_remote:
            self.server.sh(f"kill -9 {pids_named(self.server, prefix)[-1]}")
        else:
            os.kill(*(pid for pid, name in processes_in(self.sonde.dir).items()
                      if name.startswith(prefix)), signal.SIGKILL)


def nothing(_):
    pass


def ctrl_c(trial):
    trial.job.type(b"\x03")


def to_group(number):
    return lambda trial: os.killpg(trial.job.pid, number)


def fill(path):
    with contextlib.suppress(OSError), open(path, "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))


def fill_hosts_disk(trial):
    fill(trial.result.dir.parent / "ballast")
    trial.job.await_output(b"the data ends early", trial.job.err)
    (trial.result.dir.parent / "ballast").unlink()


def kill_controller(trial):
    os.kill(trial.job.pid, signal.SIGKILL)
    trial.job.wait()
    trial.reconnects = True


def fill_targets_disk(trial):
    fill(trial.server.path("/run/disk/ballast"))
    kill_controller(trial)


def lose_link(trial):
    trial.wire.down = True
    trial.wire.cut()
    assert trial.job.wait() == 3
    trial.wire.down = False
    trial.reconnects = True
    trial.await_state("ended")


def suspend(seconds):
    def event(trial):
        trial.job.type(b"\x1a")
        wait_until(lambda: ") T " in open(f"/proc/{trial.job.pid}/stat").read(), "Ctrl-Z")
        time.sleep(seconds)
        os.killpg(trial.job.pid, signal.SIGCONT)
    return event


def hold_terminal(trial):
    trial.job.type(b"\x13")
    time.sleep(SILENCE_S + 1.5)
    trial.await_state("running")
    trial.job.type(b"\x11")


def pause_reader(trial):
    trial.job.out.paused = True
    (trial.folder / "gate").touch()
    time.sleep(SILENCE_S + 1.5 if trial.sonde else 0.5)
    assert not (trial.folder / "written").exists(), "the program is to wait for its reader"
    trial.job.out.paused = False


@dataclass
class Event:
    """`act` happens under sonde, and `bare` without it."""
    act: Callable
    bare: Callable = nothing
    ended: str = "the program"  # what the summary then says
    options: tuple = ()
    ends_program: bool = False
    before: tuple = ()
    places: tuple = PLACES
    shows: bool = False


TERM = to_group(signal.SIGTERM)
BRIEF = ("-reconnect-timeout", "1")
EVENTS = {
    "nothing": Event(nothing),
    "Ctrl-C": Event(ctrl_c, ctrl_c, ends_program=True, ended="Ctrl-C sent SIGINT"),
    "duration": Event(nothing, TERM, options=("-d", "3"), ends_program=True,
                      ended="the duration elapsed; sonde sent SIGTERM"),
    "stop": Event(lambda trial: trial.command("stop"), TERM, ends_program=True,
                  ended="sonde sent SIGTERM on request"),
    "cancel": Event(lambda trial: trial.command("cancel"), TERM, ends_program=True, ended=None),
    "SIGTERM to sonde": Event(lambda trial: os.kill(trial.job.pid, signal.SIGTERM), TERM,
                              ends_program=True, ended="sonde sent SIGTERM on request"),
    "SIGTERM to the job": Event(TERM, TERM, ends_program=True, ended="on request.* SIGTERM"),
    "data limit": Event(lambda trial: trial.await_state("ended"), options=("-data-limit", "0.001"),
                        ended="the data limit was reached"),
    "host's disk full": Event(fill_hosts_disk, ended="the raw data ends"),
    "target's disk full": Event(fill_targets_disk, options=("-target-tmp-dir", "/run/disk"),
                                places=("ssh",)),
    "agent killed": Event(lambda trial: trial.kill_on_target("sonde-agent"),
                          ended="the raw data ends"),
    "controller killed": Event(kill_controller),
    "link down": Event(lose_link, options=BRIEF, places=("ssh",), ended="no controller was heard"),
    "Ctrl-Z here": Event(suspend(SILENCE_S + 1.5), suspend(0), options=BRIEF, places=("local",)),
    "Ctrl-Z there": Event(suspend(SILENCE_S + 1.5), options=BRIEF, places=("ssh",),
                          ended="no controller was heard"),
    "Ctrl-S": Event(hold_terminal, options=BRIEF, shows=True),
    "logout under nohup": Event(to_group(signal.SIGHUP), to_group(signal.SIGHUP),
                                before=("nohup",)),
    "slow reader": Event(pause_reader, pause_reader, options=BRIEF),
    "closed reader": Event(lambda trial: trial.job.out.close(),
                           lambda trial: trial.job.out.close()),
}


def observe(trial, event, act):
    """Takes a started job through an event to its end, and gives all that it has shown."""
    job = trial.job
    act(trial)
    if not event.ends_program:
        (trial.folder / "gate").touch()
    if trial.reconnects:
        wait_until((trial.folder / "written").exists, "the program to go on by itself")
        job.process = job.beside(*trial.sonde.command(
            "command", "reconnect", "-r", trial.result.dir, "-no-summary", "-return-app-exitcode"))
    job.end_input(b"typed\n")
    status = job.process.wait(TIMEOUT_S)
    out, err = job.outputs()
    assert b"Sanitizer" not in err and b"runtime error" not in err, err.decode()
    return {"status": status, "stdout": out, "stderr": re.sub(rb"(?m)^sonde: .*\n", b"", err),
            "files": {str(path.relative_to(trial.folder)): path.read_bytes()
                      for path in trial.folder.rglob("*") if path.is_file()}}


def observe_bare(build, folder, env, program, event):
    folder.mkdir()
    command = [*event.before, *PROGRAMS[program](build("subject.c"))]
    with Job(build, command, folder, env, event.shows) as job:
        job.await_output(b"ready\n")
        return observe(Trial(job, folder), event, event.bare)


def cases():
    programs = itertools.cycle(PROGRAMS)
    for (name, event), sampler, place in itertools.product(EVENTS.items(), SAMPLERS, PLACES):
        # The simulated PMU is on this machine.
        if place not in event.places or (sampler, place) == ("hw", "ssh"):
            continue
        for program in PROGRAMS if os.environ.get("SONDE_TEST_ALL") else [next(programs)]:
            yield pytest.param(name, program, sampler, place,
                               id=f"{name}-{program}-{sampler}-{place}")
        if (sampler, place) == ("hw", "local"):
            next(programs)  # or each sampler would always get the same


@pytest.mark.parametrize("name, program, sampler, place", list(cases()))
def test_same_as_without_sonde(tmp_path, build, make_server, name, program, sampler, place):
    event = EVENTS[name]
    sonde = (Simulated(tmp_path, "skylake", "pmu 4 4 0 -1", "fixed 0 0 2", "fixed 0 1 3")
             if sampler == "hw" else Sonde(tmp_path))
    expected = observe_bare(build, tmp_path / "bare", sonde.env, program, event)

    server = make_server(prepare="mkdir /run/disk; mount -t tmpfs -o size=32m,mode=1777 disk "
                                 "/run/disk") if place == "ssh" or "disk" in name else None
    with contextlib.ExitStack() as stack:
        stack.callback(end_all_in, sonde.dir)
        folder = working_dir = tmp_path / "profiled"
        subject, wire = build("subject.c"), None
        if place == "ssh":
            working_dir, subject = f"{HOME}/profiled", server.put(subject)
            folder, wire = server.path(working_dir), stack.enter_context(Wire(server))
        folder.mkdir()
        stack.callback(end_all_in, folder)
        if wire and IS_ROOT:
            os.chown(folder, TESTER_ID, TESTER_ID)
        arguments, result = sonde.collecting(
            wire and server, "-knob", f"sampling-mode={sampler}", "-app-working-dir", working_dir,
            "-no-summary", "-return-app-exitcode", *event.options)
        if name == "host's disk full":
            arguments[arguments.index("-r") + 1] = result.dir = server.path("/run/disk/result")
        command = [*event.before, *sonde.command(*arguments, "--", *PROGRAMS[program](subject))]
        job = stack.enter_context(Job(build, command, sonde.dir, sonde.env, event.shows))
        trial = Trial(job, folder, sonde, result, server, wire)
        job.await_output(b"ready\n")
        wait_until(lambda: (result.dir / "data.0/stream").stat().st_size, "the first data")
        trial.command("status")
        found = observe(trial, event, event.act)

        if not event.ended:
            assert found["status"] == 1 and not result.dir.exists()
            found["status"] = expected["status"]
        assert found == expected
        if event.ended:
            summary = result.summary()
            assert re.search(event.ended, f"{summary['stop_reason']}; {summary['program_end']}")
            assert summary["sampler"] == sampler
            assert summary["exit_code"] == expected["status"]
            assert event.ended != "the program" or summary["stop_reason"].startswith("the program")
        if name == "host's disk full":
            trial.command("reconnect")
            assert "could not store" in result.summary()["stop_reason"]
        await_nothing_left(sonde)
        if wire:
            await_idle(server)
