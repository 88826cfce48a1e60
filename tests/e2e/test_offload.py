"""The library that times a program's kernels and transfers: with pocl, and with a stub driver."""
import collections
import contextlib
import platform
import re
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from driver import ON_BOARD
from lab import HOME

pytestmark = pytest.mark.usefixtures("may_sample")

QUIET = ["-no-summary", "-q"]
Task = collections.namedtuple("Task", "name kind state device queue pid tid queued start end bytes "
                                      "sizes stack")


def tasks_of(result):
    path = result.dir.with_suffix(".db")
    result.sonde.run("export", "-r", result.dir, "-format", "sqlite", "-o", path)
    with contextlib.closing(sqlite3.connect(path)) as database:
        frames = {id: (caller, name) for id, caller, name in database.execute(
            "SELECT stacks.id, caller_id, name FROM stacks JOIN functions f ON f.id = function_id")}
        rows = database.execute(
            "SELECT t.name, kind, state, device, queue, pid, tid, queued_ns, start_ns, end_ns,"
            " bytes, work_size, stack_id FROM tasks t JOIN threads ON threads.id = thread_id"
            " ORDER BY queued_ns").fetchall()

    def stack(id):
        return (*stack(frames[id][0]), frames[id][1]) if id in frames else ()
    stacks = {id: stack(id) for id in {row[-1] for row in rows}}
    return [Task(*row[:-1], stacks[row[-1]]) for row in rows]


def counts(result):
    """How many tasks there are of each number of cells and state."""
    return collections.Counter((int(task.sizes.split()[0]), task.state)
                               for task in tasks_of(result))


def offload(sonde, target, *program, options=(), **run):
    return sonde.collect(target, *program, analysis="gpu-offload", options=[*QUIET, *options],
                         **run)


def settings(**variables):
    return [word for name, value in variables.items() for word in ("-env", f"{name}={value}")]


@pytest.fixture(scope="module")
def pocl(tmp_path_factory):
    """Options for a local run, with which kernels are compiled only once."""
    return settings(POCL_CACHE_DIR=tmp_path_factory.mktemp("pocl"))


@pytest.fixture(scope="module")
def launches(build):
    return build("opencl_launches.c", "-lOpenCL")


@pytest.fixture(scope="module")
def on_stub(build, tmp_path_factory):
    """Builds opencl_launches.c beside the stub, which it finds by its run path."""
    headers = tmp_path_factory.mktemp("headers")
    (headers / "CL").symlink_to("/usr/include/CL")

    def make(*flags, layers=True, cc="gcc"):
        stub = build("opencl_stub.c", f"-isystem{headers}", "-shared", "-fPIC",
                     "-Wl,-soname,libOpenCL.so.1", *["-DLAYERS"] * layers, cc=cc,
                     name="libOpenCL.so.1")
        program = build("opencl_launches.c", f"-isystem{headers}", stub, "-Wl,-rpath,$ORIGIN",
                        *flags, cc=cc)
        shutil.copy(stub, program.parent)
        return program
    return make


@pytest.mark.twice
def test_every_command_over_ssh(sonde, server, build):
    program = server.put(build("opencl_tour.c", "-lOpenCL"))
    variables = {"POCL_DEVICES": "pthread pthread", "POCL_CACHE_DIR": "/tmp/pocl"}
    alone = server.sh(" ".join(["env", *(f"'{name}={value}'" for name, value in variables.items()),
                                program]))
    result = offload(sonde, server, program, options=settings(**variables))
    lines, tasks = [line.split() for line in result.run.out.splitlines()], tasks_of(result)
    seen = [line for line in lines if line[0] == "sees"]
    assert len(seen) == 9
    assert seen == [line.split() for line in alone.splitlines() if "sees" in line]

    told = [(name, int(size), int(ns)) for _, name, size, ns in
            (line for line in lines if line[0] == "task")]
    assert sorted(task[:2] for task in told) == sorted(
        (task.name, task.bytes) for task in tasks if task.name != "stir")
    assert not collections.Counter(task for task in told if task[2]) - collections.Counter(
        (task.name, task.bytes, task.end - task.start) for task in tasks)
    assert {task.state for task in tasks} == {"done"}
    assert [task.kind for task in tasks if task.name == "clEnqueueSVMMemcpy"] == [
        "to device", "from device", "on device"]
    assert [task.stack[-2:] for task in tasks if task.name == "stir"] == [
        ("main", "unprofiled")] * 15
    assert {task.stack[0] for task in tasks} <= {"_start", "clone", "clone3", "__clone3"}

    churns = [task for task in tasks if task.name == "churn"]
    assert {(task.sizes, task.stack[-1]) for task in churns} == {("4096 / 64", "churner")}
    assert [*collections.Counter((task.tid, task.queue) for task in churns).values()] == [20] * 3
    assert sorted(collections.Counter(task.device for task in churns).values()) == [20, 40]
    assert all(task.queued <= task.start <= task.end for task in tasks)
    assert "not timed" not in result.warnings()
    assert [name for name in server.files() if "sonde" in name and "sonde-agent" not in name] == []

    # The device is this CPU, so its samples show where the kernels really lie in time.
    with contextlib.closing(sqlite3.connect(result.dir.with_suffix(".db"))) as database:
        times = [ns for ns, in database.execute(
            "SELECT time_ns FROM samples JOIN stacks s ON s.id = stack_id JOIN functions f"
            " ON f.id = s.function_id WHERE f.name LIKE '%churn%' AND f.name != 'churner'")]
    assert len(times) > 10
    assert all(any(task.start - 1e6 <= ns <= task.end + 1e6 for task in churns) for ns in times)


@pytest.mark.unsanitized  # for the time that pocl's libraries take to read
@pytest.mark.parametrize("ending", [[], [f"raise={signal.SIGKILL}"]])
def test_what_never_ended_is_said_so(sonde, launches, pocl, ending):
    result = offload(sonde, None, launches, "count=7", "launch", "finish" if ending else "poll",
                     "gate", "cells=128", "count=2", "launch", *ending, options=pocl)
    assert counts(result) == {(64, "done"): 7, (128, "unfinished"): 2}
    assert result.summary()["offload"]["unfinished"] == 2


@pytest.mark.unsanitized
def test_a_task_that_failed_is_said_so(sonde, launches, pocl):
    result = offload(sonde, None, launches, "count=1", "gate", "launch", "fail", options=pocl)
    assert counts(result) == {(64, "failed"): 1}


@pytest.mark.unsanitized
def test_old_loader_and_the_users_own_layer(sonde, build, launches, pocl, tmp_path):
    """A copy of the real loader that looks for another variable stands for an old one."""
    loader = next(Path("/usr/lib").glob(f"{platform.machine()}-*/libOpenCL.so.1")).read_bytes()
    (tmp_path / "libOpenCL.so.1").write_bytes(loader.replace(b"OPENCL_LAYERS", b"OPENCL_NOTYET"))
    layer = build("opencl_layer.c", "-shared", "-fPIC", name="layer.so")
    script = ('echo "$LD_PRELOAD"; "$0" count=3 launch finish; '
              'LD_LIBRARY_PATH= exec "$0" cells=128 count=4 launch finish')
    result = offload(sonde, None, "sh", "-c", script, launches, options=[
        *pocl, *settings(LD_LIBRARY_PATH=tmp_path, OPENCL_LAYERS=layer, LD_PRELOAD="libm.so.6")])
    preloaded, *others = result.run.out.splitlines()
    assert preloaded.startswith("libm.so.6:/") and others == ["layer sees 0"]
    assert counts(result) == {(64, "done"): 3, (128, "done"): 4}


@pytest.mark.unsanitized
def test_a_program_of_others(sonde):
    result = offload(sonde, None, "clinfo", "--list")
    assert "Device #0" in result.run.out and "not timed" not in result.warnings()
    assert result.run.out == subprocess.check_output(["clinfo", "--list"], text=True, env=sonde.env)


def assert_launches(result, count):
    tasks = tasks_of(result)
    assert {(task.name, task.device, task.state, task.end - task.start) for task in tasks} == {
        ("churn", "Stub", "done", 1000)}
    assert [task.stack[task.stack.index("main"):] for task in tasks] == [
        ("main", "step", *["descend"] * 3, "launch")] * count
    assert all(one.queued <= one.start and one.end <= two.queued + 1000
               for one, two in zip(tasks, tasks[1:]))


@pytest.mark.parametrize("layers", [True, False])
def test_on_musl(sonde, on_stub, layers):
    program = on_stub(layers=layers, cc="musl-gcc")
    assert_launches(offload(sonde, None, program, "count=50", "launch=2"), 50)


@pytest.mark.unsanitized
def test_on_aarch64(sonde, board, on_stub):
    """With signed return addresses, and the cross compiler's glibc."""
    program = on_stub("-mbranch-protection=pac-ret", f"-Wl,--dynamic-linker={board.put_glibc()}",
                      cc=board.cc)

    board.put(program.parent / "libOpenCL.so.1", "glibc/libOpenCL.so.1")
    assert_launches(offload(sonde, board, program, "count=50", "launch=2", options=[
        *ON_BOARD, *settings(LD_LIBRARY_PATH=f"{HOME}/glibc")]), 50)


def test_forks_deep_stacks_and_coroutines(sonde, on_stub):
    result = offload(sonde, None, on_stub(), "count=2", "launch=40", "cells=128", "coroutine",
                     "fork", "cells=192", "launch")
    tasks = tasks_of(result)
    assert [task.sizes for task in tasks] == [f"{cells} / 64" for cells in (64, 128, 192, 192)
                                              for _ in range(2)]
    assert tasks[0].stack[0] == "_start" and tasks[0].stack.count("descend") == 41
    assert tasks[2].stack[-2:] == ("coroutine", "launch")
    assert tasks[0].pid == tasks[6].pid != tasks[4].pid and tasks[4].stack == tasks[6].stack
    assert len({task.device for task in tasks}) == 1


def test_children_are_left_out_on_request(sonde, on_stub):
    result = offload(sonde, None, on_stub(), "count=2", "fork", "launch",
                     options=["-no-follow-child"])
    assert counts(result) == {(64, "done"): 2}


def test_a_thread_keeps_its_id_in_a_pid_namespace(sonde, on_stub, as_root):
    result = offload(sonde, None, "unshare", "-pf", on_stub(), "count=50", "launch=2")
    assert_launches(result, 50)
    assert all(task.pid == task.tid > 1 for task in tasks_of(result))


def test_nothing_is_timed_in_a_pause(sonde, on_stub):
    result = offload(sonde, None, on_stub(), "count=2", "launch", options=["-start-paused"])
    assert not result.summary()["offload"].get("kernel_count")
    assert "not timed" not in result.warnings()


def test_without_perf_events(sonde, on_stub):
    assert_launches(offload(sonde, None, on_stub(), "count=50", "launch=2",
                            options=["-knob", "sampling-mode=ptrace"]), 50)


@pytest.mark.unsanitized
def test_a_million_launches(sonde, on_stub):
    result = offload(sonde, None, on_stub(), "count=1000", "batches=1000")
    summary = result.summary()
    assert (summary["offload"]["kernel_count"], summary["offload"]["unfinished"]) == (1000000, 0)
    assert summary["agent"]["peak_rss_bytes"] < 64 << 20


@pytest.mark.unsanitized
def test_loss_is_counted_while_the_agent_stands_still(sonde, on_stub):
    result = offload(sonde, None, on_stub(), "count=50000", f"signal-parent={signal.SIGSTOP}",
                     "launch", f"signal-parent={signal.SIGCONT}")
    tasks = result.summary()["offload"]
    lost = int(re.search(r"(\d+) launches and ends .* were lost", result.warnings())[1])
    assert 0 < lost == 50000 - tasks["kernel_count"] + tasks["unfinished"]


@pytest.mark.parametrize("flags, words", [
    (["-static"], "linked statically"),
    pytest.param(["-m32"], "32-bit", marks=pytest.mark.skipif(platform.machine() != "x86_64",
                                                              reason="needs x86-64")),
    ([], "no process called OpenCL")])
def test_the_run_goes_on_without_the_library(sonde, build, flags, words):
    result = offload(sonde, None, build("split.c", *flags), "0.05")
    assert words in result.warnings() and result.run.err == ""
    assert result.summary()["exit_code"] == 0


def test_a_loader_that_the_agent_could_not_foresee(sonde, on_stub):
    command = ["env", on_stub(layers=False), "count=3", "launch"]
    missed = offload(sonde, None, *command)
    assert "libOpenCL.so.1 are not timed" in missed.warnings()
    assert "-env SONDE_PRELOAD=1" in missed.warnings()
    assert counts(offload(sonde, None, *command, options=settings(SONDE_PRELOAD=1))) == {
        (64, "done"): 3}


def test_an_attached_process_is_only_sampled(sonde):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        arguments, result = sonde.collecting(None, "-target-pid", process.pid, "-d", "0.1",
                                             analysis="gpu-offload")
        sonde.run(*arguments)
    assert "let sonde launch the program" in result.warnings()


def test_under_sudo_with_noexec_folders(sonde, make_server, on_stub, as_root):
    server = make_server(prepare="""
        echo 'Defaults !fqdn, env_keep+="ASAN_OPTIONS UBSAN_OPTIONS"' >/run/lab/sudoers
        echo 'tester ALL=(root) NOPASSWD: ALL' >>/run/lab/sudoers
        chmod 440 /run/lab/sudoers
        mount --bind /run/lab/sudoers /etc/sudoers
        for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o noexec none $folder; done
    """)
    program = on_stub()
    server.put(program.parent / "libOpenCL.so.1")
    assert_launches(offload(sonde, server, server.put(program), "count=50", "launch=2",
                            options=["-sudo"]), 50)
    assert [name for name in server.files() if "inject" in name] == []
