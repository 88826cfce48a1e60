"""Cycles and instructions from QEMU's arm64 PMU, through Linux's own driver.

The emulator counts instructions only when they drive its clock, which also makes the board
independent of the host's load. Each takes 8 ns, and a cycle takes one.
"""
import json

import pytest

from board import Board
from driver import ON_BOARD
from test_threading import time_through

pytestmark = pytest.mark.unsanitized
CC = "aarch64-linux-gnu-gcc"


@pytest.fixture(scope="module")
def counting_board(tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("counting") / "arm64")
    try:
        yield board.boot(cpu="cortex-a72", qemu=["-icount", "shift=3"], cpus=1)
    finally:
        board.stop()


def test_cycles_and_instructions(sonde, counting_board, build):
    result = sonde.collect(
        counting_board, build("loops.c", "-static", cc=CC), analysis="runsa", user="root",
        options=["-upload", "-knob", "event-config=cycles:u:sa=4000000,instructions:u:sa=500000",
                 "-knob", "sampling-interval=8", "-knob", "stack-size=1024"])
    counts = {name.partition(":")[0]: event["count"]
              for name, event in result.summary()["events"].items()}
    assert 40e6 <= counts["instructions"] <= 41e6
    assert counts["cycles"] / counts["instructions"] == pytest.approx(8, rel=0.02)
    rows = {row["Function"]: row for row in result.rows("hw-events")}
    for event, unit in (("instructions:u", 1), ("cycles:u", 8)):
        assert float(rows["longer"][event]) == pytest.approx(30e6 * unit, rel=0.1)
        assert float(rows["shorter"][event]) == pytest.approx(10e6 * unit, rel=0.15)


def test_hotspots_by_cycles(sonde, counting_board, build):
    result = sonde.collect(counting_board, build("loops.c", "-static", cc=CC), options=[
        "-upload", "-knob", "sampling-mode=hw", "-knob", "sampling-interval=4"])
    assert result.summary()["sampler"] == "hw"
    times = {row["Function"]: float(row["CPU Time"]) for row in result.rows()}
    assert times["longer"] == pytest.approx(0.24, rel=0.2)
    assert times["shorter"] == pytest.approx(0.08, rel=0.3)


def test_wait_in_a_leaf_function(sonde, counting_board, build):
    """A sleeper's link register cannot be read, and the C library waits for a mutex in a leaf."""
    result = sonde.collect(counting_board, build("waiter.c", "-static", cc=CC), "2",
                           analysis="threading", options=ON_BOARD)
    own = json.loads(result.run.out.splitlines()[0])
    assert time_through(result, "wait-time", "contender", "contend") > 0.8 * own["contend"]
    assert time_through(result, "wait-time", "[truncated]") < 0.1
