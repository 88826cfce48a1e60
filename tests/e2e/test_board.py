"""The same command on an emulated arm64 board that has only busybox and dropbear."""
import re

import pytest

from driver import ON_BOARD, assert_split

pytestmark = pytest.mark.unsanitized
CC = "aarch64-linux-gnu-gcc"


@pytest.mark.parametrize("flags", [(), ("-static", "-mbranch-protection=pac-ret")])
def test_known_split(sonde, board, build, flags):
    result = sonde.collect(board, build("split.c", *flags, cc=CC), "4", options=ON_BOARD)
    assert_split(result)
    summary = result.summary()
    used = float(re.search(r"used (\S+) s", result.run.out)[1])
    assert summary["targets"][0]["arch"] == "aarch64"
    assert summary["cpu_time_s"] == pytest.approx(used, rel=0.05)
    assert result.whole_share() >= 99
    assert re.fullmatch(r"sonde-agent-\w+\n", board.sh("ls -A .cache/sonde"))


def test_program_for_another_machine(sonde, board, build):
    error = sonde.collect(board, build("split.c"), options=["-upload"], status=1).run.err
    assert "no aarch64 program" in error and "build it for aarch64" in error
