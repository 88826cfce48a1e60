"""The image that really ran, wherever its file went."""
import pytest

from driver import assert_split
from lab import HOME


@pytest.fixture
def library(server, build):
    def put(worker):
        return server.put(build("library.c", "-shared", "-fPIC", f"-DWORKER={worker}",
                                name=f"{worker}.so"))
    return put


@pytest.fixture
def mover(sonde, server, build):
    return lambda *arguments: sonde.collect(server, server.put(build("mover.c")), *arguments)


def test_another_library_at_the_same_address(mover, library):
    result = mover("dlopen", library("first"), library("other"))
    assert len(set(result.run.out.splitlines()[:2])) == 1
    for name in ("first", "other"):
        assert result.share_through("library_work", name) == pytest.approx(50, abs=3)


# If the agent loses the race for the file, it reads the library from memory, without its statics.
@pytest.mark.parametrize("mode", ["unlink", "replace"])
def test_deleted_or_upgraded_at_once(mover, library, mode):
    result = mover(mode, library("older"), *([library("newer")] if mode == "replace" else []))
    assert result.share_through("main", "work_in", "library_work") > 95
    assert result.rows()[0]["Module"] == "older.so"
    assert result.rows()[0]["Function"][:5] in ("older", "func@") and result.whole_share() >= 99


def test_deleted_before_the_agent_can_look(sonde, server, build, library):
    server.put(build("mover.c"))
    # Its other threads go on until one of them has taken the signal.
    script = ("kill -STOP $PPID; until grep -q '^State:.T' /proc/$PPID/status; do sleep 0.01; done;"
              "(while [ -e $0 ]; do sleep 0.01; done; kill -CONT $PPID) & exec ./mover unlink $0")
    result = sonde.collect(server, "sh", "-c", script, library("older"))
    assert result.share_through("main", "work_in", "library_work") > 80
    assert "had to be read from memory" in result.warnings()


def test_overwritten_between_two_runs(sonde, server, build):
    server.put(build("split.c"), "one")
    server.put(build("split.c", "-Dleaf=other_leaf"), "two")
    result = sonde.collect(server, "sh", "-c", "cp one a; ./a 1; cp two a; ./a 1")
    assert result.share_through("other_leaf") == pytest.approx(50, abs=4)
    assert result.share_through("leaf") == pytest.approx(50, abs=4)


def test_run_from_a_memfd(mover, server, build):
    assert_split(mover("memfd", server.put(build("split.c")), "0.4"))


def test_text_on_anonymous_pages(mover):
    row = mover("remap").rows()[0]
    assert (row["Function"], row["Module"]) == ("own_work", "mover")


def test_main_thread_has_exited(mover):
    result = mover("orphan")
    assert result.share_through("own_work") > 95 and result.whole_share() >= 99


def test_container_with_its_own_root_and_pids(sonde, server, build):
    server.put(build("generated.c", "-static"), "root/app")
    server.put(build("split.c"), "/tmp/app")
    server.path(f"{HOME}/root/tmp").mkdir()
    server.path(f"{HOME}/root/tmp").chmod(0o777)
    result = sonde.collect(server, "unshare", "-rpf", "--root", "root", "/app", "inside")
    assert result.share_through("main", "run_generated", "inside") > 90
