"""A result and the cache are their owner's alone, whatever the umask."""
import os
import shutil
import stat
import subprocess

import pytest

from driver import PROGRAM
from jobs import collect, finish, start
from lab import TESTER_ID
from running import Run
from test_import import imported, perf, perf_command

pytestmark = pytest.mark.usefixtures("may_sample")


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def modes(folder):
    return {stat.filemode(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}


PRIVATE = {"drwx------", "-rw-------"}


def test_a_collection_is_private_from_its_start(sonde, build):
    with Run(sonde, None, "--", build("steady.c")) as run:
        run.await_samples(300)
        assert stat.S_IMODE(run.result.dir.stat().st_mode) == 0o700
        assert modes(run.stream) == {"-rw-------"}
        run.stop()
    assert list((run.result.dir / "binaries").iterdir())
    assert modes(run.result.dir) == modes(sonde.cache / "sonde/binaries") == PRIVATE


@pytest.mark.parametrize("kind", ["fleet", "job", "import"])
def test_every_kind_of_result_is_private(sonde, build, kind):
    program = [build("split.c"), "0.1"]
    if kind == "fleet":
        sonde.run("collect", "hotspots", "-t", "exec:env", "-t", "exec:env A=1", "-r",
                  "above/result1/", "--", *program)
    elif kind == "job":
        env = dict(sonde.env, SONDE_RANK="0", SONDE_SIZE="1", SONDE_JOB="one")
        rank = start(sonde, [*collect(sonde, "-r", "above/result1"), *program], env)
        assert finish(rank).returncode == 0
    else:
        perf(sonde.dir, *perf_command("-e", "cpu-clock", "-o", "perf.data", *program))
        imported(sonde, "perf.data")
    result, = sonde.dir.rglob("result1")
    assert modes(result) == PRIVATE
    assert stat.S_IMODE(result.parent.stat().st_mode) == 0o777, "only the result itself"


def test_sharing_one_result_opens_no_other(sonde, build):
    """Results have links to the cache's files, and links have one mode."""
    shared = sonde.collect(None, build("split.c"), "0.1")
    subprocess.run(["chmod", "-R", "a+rX", shared.dir], check=True)
    later = sonde.collect(None, build("split.c"), "0.1")
    assert modes(later.dir) == PRIVATE
    assert modes(shared.dir) == {"drwxr-xr-x", "-rw-r--r--"}


def test_an_export_follows_the_umask(sonde, build):
    result = sonde.collect(None, build("split.c"), "0.1")
    os.umask(0o027)
    sonde.run("export", "-r", result.dir, "-format", "folded", "-o", "stacks")
    assert modes(sonde.dir / "stacks") == {"-rw-r-----"}


def test_another_user_is_told_how_to_get_a_result(sonde, as_root):
    result = sonde.collect(None, "true")
    shutil.copy(PROGRAM, sonde.dir / "sonde")
    done = subprocess.run(["./sonde", "report", "summary", "-r", result.dir.name], cwd=sonde.dir,
                          env=sonde.env, user=TESTER_ID, capture_output=True, text=True)
    assert done.returncode == 1 and "its owner's alone" in done.stderr


@pytest.mark.parametrize("before, after", [(0o775, 0o700), (0o1777, 0o1777)])
def test_a_folder_that_was_there_becomes_private_unless_it_is_everyones(sonde, before, after):
    folder = sonde.dir / "given"
    folder.mkdir()
    folder.chmod(before)
    sonde.run("collect", "hotspots", "-r", folder, "--", "true")
    assert stat.S_IMODE(folder.stat().st_mode) == after
