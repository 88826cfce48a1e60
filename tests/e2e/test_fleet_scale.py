"""One command for 32 machines and an emulated board, with one dead and one dying."""
import contextlib
import re
import subprocess

import pytest

from board import Board
from driver import ON_BOARD, Sonde
from fleets import Fleet, FleetRun, Network, cpu_times, lines_by_host, stream_files
from lab import IS_ROOT, Server, wait_until

pytestmark = pytest.mark.unsanitized  # one sanitized agent cannot serve two architectures
NODES = [f"node{number:02}" for number in range(1, 33)]
DEAD, DYING = "node07", "node19"
SOUND = [name for name in NODES if name not in (DEAD, DYING)] + ["board"]
VDSO_MAX_BYTES = 16384
SCRIPT = 'uname -m; ./split "$(cat seconds)"'


def shift_s(name):
    return 1000 * int(name[4:])


@pytest.fixture(scope="module")
def run(tmp_path_factory, build):
    if not IS_ROOT or subprocess.run(["unshare", "--net", "--time", "--fork", "true"]).returncode:
        pytest.skip("needs root, and network and time namespaces")
    folder = tmp_path_factory.mktemp("fleet")
    with contextlib.ExitStack() as stack:
        network = Network()
        stack.callback(network.close)
        targets = {"board": Board(folder / "board"),
                   **{name: Server(folder / name) for name in NODES}}
        for name, target in targets.items():
            stack.callback(target.stop)
            if name == "board":
                target.enter = network.enter
                target.boot().put(build("split.c", "-static", cc=target.cc))
                target.sh("echo 0.4 >seconds")
            else:
                network.node(target, int(name[4:]), shift_s(name)).put(build("split.c"))
                target.path("/home/tester/seconds").write_text("600" if name == DYING else "0.1")
        targets[DEAD].stop()

        sonde = Sonde(folder)
        command = sonde.command
        sonde.command = lambda *words: [*network.enter, *command(*words)]
        with FleetRun(sonde, Fleet(folder, targets, "node[01-32],board"), *ON_BOARD[1:],
                      "-start-timeout", 120, "-no-summary", "--", "sh", "-c", SCRIPT) as run:
            receipt = run.result.dir / f"data.{NODES.index(DYING)}/receipt.json"
            wait_until(receipt.exists, "the dying node to start")
            for _ in range(3):  # by the last, its binaries are known
                run.await_each([DYING], 20)
            network.unplug(int(DYING[4:]))
            targets[DYING].stop()
            run.finish(status=3)
        run.programs = {"nodes": build("split.c"),
                        "board": build("split.c", "-static", cc=targets["board"].cc)}
        yield run


def test_each_sound_target_has_its_own_time(run):
    times = cpu_times(run.result, "-filter", "function=leaf")
    printed = lines_by_host(run.out)
    assert set(times) == {*SOUND, DYING}
    for name in SOUND:
        machine, used = printed[name]
        assert machine == ("aarch64" if name == "board" else "x86_64")
        assert 0 < times[name] < float(used.split()[1]) + 0.25, name
    used = sum(float(printed[name][1].split()[1]) for name in SOUND)
    assert sum(times[name] for name in SOUND) == pytest.approx(used, rel=0.25)
    assert run.result.share_through("main", "sixty", "leaf") > 40
    assert {target["arch"] for target in run.result.summary()["targets"]} == {"x86_64", "aarch64"}


def test_the_dead_and_the_dying_are_named_and_no_others(run):
    assert re.search(f"sonde: {DEAD}: cannot connect", run.err)
    assert re.search(f"sonde: {DYING}: the connection .* was lost", run.err)
    summary = run.result.summary()
    assert summary["status"] == "partial"
    assert all(name in run.result.warnings() for name in (DEAD, DYING))
    assert {name for name, receipt in stream_files(run.result, "receipt.json").items()
            if receipt.get("failure")} == {DYING}
    assert cpu_times(run.result, "-filter", "function=leaf")[DYING] > 0


def test_each_binary_is_fetched_once(run):
    fetched = {name: receipt["fetched_bytes"]
               for name, receipt in stream_files(run.result, "receipt.json").items()}
    assert fetched.pop("board") >= run.programs["board"].stat().st_size
    # The nodes' libraries are this machine's own, which leaves the program and the vDSO.
    assert 0 <= sum(fetched.values()) - run.programs["nodes"].stat().st_size <= VDSO_MAX_BYTES


def test_clock_offsets_are_within_their_bounds(run):
    origins = stream_files(run.result, "origin.json")
    for name in set(SOUND) - {"board"}:
        clock = origins[name]["clock"]
        assert abs(clock["offset_ns"] + shift_s(name) * 10**9) <= clock["error_ns"] < 10**9, name
    assert re.search(r"sonde: 32 targets started within [\d.]+ ms", run.err)
    assert run.result.summary()["elapsed_s"] < shift_s("node01") / 2
