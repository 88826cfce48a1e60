import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from board import Board
from driver import Sonde
from lab import BUILD, IS_ROOT, ROOT, Server
from scratch import pytest_runtest_makereport, shared_scratch  # noqa: F401
from steal import pytest_runtest_protocol, pytest_terminal_summary  # noqa: F401

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

# Under nohup, or as a script's background job, the tests would pass these on as ignored.
for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, lambda *_: None)


@pytest.fixture
def sonde(tmp_path):
    return Sonde(tmp_path)


@pytest.fixture(params=["usual", "tsan"])
def several_workers(request, sonde):
    """Gives each CPU a sampling worker. The test runs twice, once under ThreadSanitizer."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    sonde.cpus_per_worker = 1
    if request.param == "tsan":
        sonde.agent = BUILD / "tsan/sonde-agent"


@pytest.fixture
def as_root():
    if not IS_ROOT:
        pytest.skip("needs root")


@pytest.fixture
def own_locked_memory():
    if not IS_ROOT:
        pytest.skip("needs root, for a user whose locked memory no other test shares")


@pytest.fixture
def may_sample():
    if PARANOID > 2 and not IS_ROOT:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so only root may sample")


@pytest.fixture
def make_server(tmp_path):
    if PARANOID > 2:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so no ordinary user may sample")
    if subprocess.run(["unshare", "-m" if IS_ROOT else "-rm", "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    servers = []

    def make(**settings):
        servers.append(Server(tmp_path / f"server{len(servers)}"))
        return servers[-1].boot(**settings)
    yield make
    for server in servers:
        server.stop()


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    board = Board(tmp_path_factory.mktemp("board") / "arm64")
    try:
        yield board.boot()
    finally:
        board.stop()


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of tests/workloads, once for each set of flags, and gives the program."""
    top = tmp_path_factory.mktemp("programs")

    def compile_once(source, *flags, cc="gcc", name=None):
        folder = top / hashlib.sha256(repr((source, flags, cc, name)).encode()).hexdigest()[:12]
        program = folder / (name or Path(source).stem)
        if not program.exists():
            folder.mkdir(exist_ok=True)
            subprocess.run([cc, "-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE",
                            ROOT / "tests/workloads" / source, *flags, "-o", program.name],
                           cwd=folder, check=True)
        return program
    return compile_once
