"""The same commands on emulated boards that have only busybox and dropbear.

SONDE_TEST_BOARDS lists them, as `make test-boards` does; by default there is only arm64.
"""
import os
import re

import pytest

from board import NARROW, Board
from driver import assert_split
from tour import assert_tour
from traced import NO_LIBC, PTRACE, assert_waits_end_only_by_real_signals

pytestmark = pytest.mark.unsanitized
slow = pytest.mark.skipif("SONDE_TEST_BOARDS" not in os.environ,
                          reason="slow; make test-boards runs it")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
SIGNED = "-mbranch-protection=pac-ret"
ARM_CC = "arm-linux-gnueabihf-gcc"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


@pytest.fixture(scope="module", params=os.environ.get("SONDE_TEST_BOARDS", "arm64").split())
def any_board(request, tmp_path_factory):
    if request.param == "arm64":
        yield request.getfixturevalue("board")
        return
    board = Board(tmp_path_factory.mktemp("board") / request.param)
    try:
        yield board.boot(arch=request.param)
    finally:
        board.stop()


@pytest.fixture(autouse=True)
def one_cache(sonde, tmp_path_factory):
    """So that each board's C library is fetched only once."""
    sonde.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "board-cache")


@pytest.fixture
def run(sonde, any_board, build):
    """Builds a workload for the board, and profiles it there."""
    def build_and_run(source, *arguments, flags=(), options=()):
        narrow = NARROW if any_board.arch == "i386" else ()
        program = build(source, *narrow, *flags, cc=any_board.cc)
        return sonde.collect(any_board, program, *arguments, options=["-upload", *options])
    return build_and_run


@pytest.fixture
def locked_down(any_board):
    any_board.sh(f"echo 3 >{PARANOID}", user="root")
    yield
    any_board.sh(f"echo 2 >{PARANOID}", user="root")


def assert_split_and_time(result):
    assert_split(result)
    used = float(re.search(r"used (\S+) s", result.run.out)[1])
    assert result.summary()["cpu_time_s"] == pytest.approx(used, rel=0.05)
    assert result.whole_share() >= 99


def test_known_split(run, any_board):
    result = run("split.c", "0.8")
    assert_split_and_time(result)
    assert result.summary()["targets"][0]["arch"] == any_board.model.agent
    assert re.fullmatch(r"sonde-agent-\w+\n", any_board.sh("ls -A .cache/sonde"))
    rows = result.rows("hotspots", "-source-object", "function=leaf", "-group-by", "address")
    decoded = [row["Assembly"] not in ("", "(not decoded)")
               for row in rows if float(row["CPU Time"] or 0)]
    assert decoded and (all(decoded) or any_board.arch == "riscv64")  # which capstone lacks


@pytest.mark.parametrize("flags", [(), ("-O0",), NO_TABLES], ids=["plain", "O0", "no tables"])
def test_tour(run, flags):
    assert_tour(run("tour.c", "0.05", flags=flags))


def test_stripped_program_without_tables(run):
    assert run("tour.c", "0.05", flags=["-static", "-s", *NO_TABLES]).whole_share() >= 95


def test_busybox(sonde, any_board, request):
    if any_board.arch == "i386":
        request.applymarker(pytest.mark.xfail(
            reason="no table, symbol or return tells where its main() keeps the caller's sp"))
    result = sonde.collect(any_board, "sh", "-c",
                           "seq 1500 | awk '{ print $1 * $1 }' | sort -r | gzip | md5sum")
    assert result.summary()["samples"] > 50 and result.whole_share() >= 95
    first_frames = {frames[1] for frames, _ in result.stacks() if "@" in frames[1]}
    assert len(first_frames) == 1, "only the entry code may count as a first frame"


def test_ordinary_user_where_perf_is_refused(run, locked_down):
    result = run("split.c", "0.8")
    assert_split_and_time(result)
    assert "sudo sysctl kernel.perf_event_paranoid=2" in result.warnings()


def test_tour_under_ptrace(run, locked_down):
    assert_tour(run("tour.c", "0.03"))


@slow
def test_ptrace_leaves_system_calls_alone(run, locked_down):
    assert "undisturbed" in run("undisturbed.c", options=["-knob", "sampling-interval=8"]).run.out


def assert_set_user_id_works(sonde, board, build, cc, *flags):
    def install(source, name, mode, *more):
        path = board.put(build(source, *flags, *more, cc=cc), name)
        board.sh(f"chown 4242 {path} && chmod {mode} {path}", user="root")
        return path

    starter = install("privileged.c", "set-id/starter", 755)
    hidden = install("privileged.c", "set-id/hidden", 4711)
    script = "; ".join([
        f"{starter} vfork {install('privileged.c', 'set-id/open', 4755)}",
        f"{starter} thread {hidden}", f"{starter} fexecve {hidden}",
        install("no_libc.c", "set-id/bare", 4755, *NO_LIBC),
        install("no_libc.c", "set-id/plain", 711, *NO_LIBC)])
    bare = board.sh(script)
    assert bare.count("\t4242\t") == 3 and bare.endswith("first\nother\nfirst\nplain\n")
    result = sonde.collect(board, "sh", "-c", script, options=[*PTRACE, "-no-summary"])
    board.sh("rm -r set-id")
    assert result.run.out == bare
    assert "4 processes with set-user-id" in result.warnings()


def test_harmless_ptrace_and_set_user_id(sonde, any_board, build):
    narrow = NARROW if any_board.arch == "i386" else ()
    assert_set_user_id_works(sonde, any_board, build, any_board.cc, *narrow)


@pytest.mark.parametrize("flag", ["-mthumb", "-marm"])
def test_harmless_ptrace_and_32_bit_set_user_id(sonde, board, build, flag):
    assert_set_user_id_works(sonde, board, build, ARM_CC, "-static", flag)


def test_harmless_ptrace_and_signals(sonde, any_board, build):
    narrow = NARROW if any_board.arch == "i386" else ()
    program = any_board.put(build("blocked.c", *narrow, cc=any_board.cc))
    assert_waits_end_only_by_real_signals(sonde, any_board, program)


@slow
def test_harmless_ptrace_and_transfers(run):
    options = [*PTRACE, "-knob", "sampling-interval=8"]
    assert "short is right" in run("transfers.c", flags=["-DPESTER_SIGNALS=100"],
                                   options=options).run.out


@slow
def test_self_check(sonde, any_board):
    printed = sonde.run("self-check", *any_board.options(), status=(0, 1)).out
    assert re.search(r"\bhotspots\b.*with its caller", printed), printed


def test_signed_return_addresses(sonde, board, build):
    program = build("split.c", "-static", SIGNED, cc=board.cc)
    assert_split_and_time(sonde.collect(board, program, "0.8", options=["-upload"]))
    program = build("stacks.c", SIGNED, "-DSECONDS=0.2", cc=board.cc)
    result = sonde.collect(board, program, "deep", 600, options=["-upload"])
    assert result.share_through("main", "deep", "path_a") > 85


@pytest.mark.parametrize("flags", [("-mthumb",), ("-marm", "-funwind-tables")], ids=" ".join)
def test_32_bit_program_on_arm64(sonde, board, build, flags):
    program = build("split.c", "-static", *flags, cc=ARM_CC)
    result = sonde.collect(board, program, "0.8", options=["-upload"])
    assert_split_and_time(result)
    rows = result.rows("hotspots", "-source-object", "function=leaf", "-group-by", "address")
    assert any(row["Assembly"].startswith("push") for row in rows[:4])
    program = build("tour.c", "-static", *flags, cc=ARM_CC)
    assert_tour(sonde.collect(board, program, "0.05", options=["-upload"]))


def test_program_for_another_machine(sonde, board, build):
    error = sonde.collect(board, build("split.c"), options=["-upload"], status=1).run.err
    assert "no aarch64 program" in error and "build it for aarch64" in error
