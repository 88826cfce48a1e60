"""A process of workloads/blocked.c on any target, which the ptrace sampler comes to and leaves."""
import contextlib
import re

from lab import wait_until
from running import Run

PTRACE = ["-knob", "sampling-mode=ptrace"]
NO_LIBC = ("-static", "-nostartfiles", "-fno-stack-protector", "-Wl,--no-relax")


class Traced:
    def __init__(self, target, program, mode):
        self.target = target
        self.pid = int(target.sh(f"{program} {mode} </dev/null >said 2>&1 & echo $!"))
        wait_until(lambda: target.sh("cat said"), "the program to be ready")
        if mode != "count":
            self.await_state("S")

    def status(self, field):
        return re.search(rf"\n{field}:\s+(\S+)", self.target.sh(f"cat /proc/{self.pid}/status"))[1]

    def tracer(self):
        return int(self.status("TracerPid"))

    def await_state(self, states):
        wait_until(lambda: self.status("State") in states, f"state {states}")

    def signal(self, name):
        self.target.sh(f"kill -{name} {self.pid}")

    def disturb(self):
        """Wakes it with a signal that it ignores, so that the tracer must go on with its call."""
        switches = self.status("voluntary_ctxt_switches")
        self.signal("WINCH")
        wait_until(lambda: self.status("voluntary_ctxt_switches") != switches, "it to wake")
        self.await_state("S")

    def said(self, count=0):
        """Its lines after the first, once there are that many."""
        wait_until(lambda: self.target.sh("cat said").count("\n") > count, "it to speak", 20)
        return self.target.sh("cat said").splitlines()[1:]

    @contextlib.contextmanager
    def attached(self, sonde):
        with Run(sonde, self.target, "-target-pid", self.pid, *PTRACE) as run:
            yield run


def assert_waits_end_only_by_real_signals(sonde, target, program):
    traced = Traced(target, program, "wait")
    try:
        with traced.attached(sonde) as run:
            traced.disturb()
            traced.signal("TERM")
            assert traced.said(1) == ["EINTR, 1 SIGTERM"]
            traced.await_state("S")
            traced.disturb()
            assert len(traced.said()) == 1
            traced.signal("STOP")  # which ends this call untraced too
            traced.await_state("tT")
            traced.signal("CONT")
            assert traced.said(2)[1:] == ["EINTR, 1 SIGTERM"]
            traced.await_state("S")
            traced.disturb()
            run.stop()
        wait_until(lambda: not traced.tracer(), "the tracer to leave")
        traced.await_state("S")
        traced.signal("TERM")
        assert traced.said(3)[2:] == ["EINTR, 2 SIGTERM"]
    finally:
        traced.signal("KILL")
