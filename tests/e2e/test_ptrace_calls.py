"""System calls give the same answers under the ptrace sampler as without it."""
from pathlib import Path

import pytest

from board import NARROW
from lab import wait_until
from running import Run
from test_restricted import PTRACE, pytestmark  # noqa: F401

KINDS = ["readv", "pwritev2", "recvmsg", "recvfrom", "mmsg", "sendfile", "splice",
         "copy_file_range", "restart", "short"]
OFTEN = [*PTRACE, "-knob", "sampling-interval=0.2"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_transfer_moves_what_it_would_untraced(sonde, server, build, kind):
    for flags in ((), NARROW):
        program = server.put(build("transfers.c", *flags))
        assert server.sh(f"{program} {kind}") == f"{kind} is right\n"
        run = sonde.collect(server, program, kind, options=OFTEN).run
        assert run.out.startswith(f"{kind} is right\n"), run.out + run.err


@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")
def test_the_program_serves_a_file_system(sonde, server, build, as_root):
    """The tracer must ask it nothing, since its server may be waiting for the tracer."""
    program = server.put(build("served.c"))
    with Run(sonde, server, *OFTEN, "--", program, user="root") as run:
        wait_until(lambda: run.process.poll() is not None, "the program to end", 30)
        run.finish()
    assert run.out.startswith("served\n"), run.out + run.err
