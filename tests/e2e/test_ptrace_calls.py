"""System calls give the same answers under the ptrace sampler as without it."""
import pytest

from board import NARROW
from test_restricted import PTRACE, pytestmark  # noqa: F401

KINDS = ["readv", "pwritev2", "recvmsg", "recvfrom", "mmsg", "sendfile", "splice",
         "copy_file_range", "short"]
OFTEN = [*PTRACE, "-knob", "sampling-interval=0.2"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_transfer_moves_what_it_would_untraced(sonde, server, build, kind):
    for flags in ((), NARROW):
        program = server.put(build("transfers.c", *flags))
        assert server.sh(f"{program} {kind}") == f"{kind} is right\n"
        run = sonde.collect(server, program, kind, options=OFTEN).run
        assert run.out.startswith(f"{kind} is right\n"), run.out + run.err
