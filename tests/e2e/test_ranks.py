"""Ranks that the tests start themselves, to order what a real launcher leaves to chance."""
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from conftest import PARANOID
from driver import PROGRAM, TIMEOUT_S
from jobs import (await_nothing_left, collect, end_all_in, finish, processes_in,
                  result_of, start, streams, summaries)
from jobs import user_fixture  # noqa: F401
from lab import TESTER_ID, wait_until
from simulated import AGENT as SIMULATED_AGENT, Simulated
from test_metrics import ICE_LAKE

HELD = ["sh", "-c", "echo started; cat"]


def rank(sonde, number, size, *command, job="one", node_size=None, **settings):
    env = {**sonde.env, "SONDE_RANK": str(number), "SONDE_SIZE": str(size), "SONDE_JOB": job,
           "SONDE_NODE_SIZE": str(node_size or size)}
    return start(sonde, command, env, **settings)


def held(sonde, number, size, *options, program=HELD, before=(), **settings):
    """A rank whose program has started, and ends with its stdin."""
    process = rank(sonde, number, size, *before, *collect(sonde, "-r", "job", *options), *program,
                   stdin=subprocess.PIPE, **settings)
    process.first_line = process.stdout.readline()
    assert process.first_line, finish(process).err
    return process


def pids_named(sonde, prefix):
    return [pid for pid, name in processes_in(sonde.dir).items() if name.startswith(prefix)]


def test_signals_arrive_once_however_they_are_sent(user, build):
    process = held(user, 0, 1, "-no-summary", program=[build("receiver.c")])
    queued, last = signal.SIGRTMIN + 1, signal.SIGRTMAX

    def to_all(_, number):
        for pid in sorted(processes_in(user.dir), key=lambda pid: pid == process.pid):
            os.kill(pid, number)
    for send, numbers in ((os.kill, [signal.SIGINT, signal.SIGCONT]),
                          (os.killpg, [signal.SIGTERM, signal.SIGUSR2, signal.SIGTSTP, queued]),
                          (to_all, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])):
        for number in numbers:
            send(process.pid, number)
            assert int(process.stdout.readline()) == number
        os.kill(process.pid, last)  # it is passed on after any repeat of those
        assert int(process.stdout.readline()) == last
    assert (finish(process).returncode, process.out) == (0, "")
    assert result_of(user).summary()["status"] == "complete"
    assert not processes_in(user.dir)


def test_signals_arrive_once_at_a_program_that_has_left_its_group(user, build):
    process = held(user, 0, 1, "-no-summary", program=["setsid", build("receiver.c")])

    def to_all(_, number):
        for pid in processes_in(user.dir):
            os.kill(pid, number)
    for send in (os.kill, os.killpg, to_all):
        send(process.pid, signal.SIGTERM)
        assert int(process.stdout.readline()) == signal.SIGTERM
        os.kill(process.pid, signal.SIGRTMAX)  # it is passed on after any repeat of that
        assert int(process.stdout.readline()) == signal.SIGRTMAX
    assert (finish(process).returncode, process.out) == (0, "")


def test_a_rank_that_is_not_chosen_becomes_the_program(user):
    process = rank(user, 3, 16, *collect(user, "-ranks", "0,8-15", "-env", "A=b"), "sh", "-c",
                   "echo $$ $A")
    assert (finish(process).out, process.err) == (f"{process.pid} b\n", "")
    assert not list(user.dir.iterdir())


def test_the_program_inherits_what_it_would_without_sonde(user):
    def prepare():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    def seen(*before):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            script = ("import os; print(sorted(os.environ), os.listdir('/dev/fd'), "
                      "os.getpgrp() == os.getsid(0), input(), [line for line in "
                      "open('/proc/self/status') if line[:6] in ('SigIgn', 'SigBlk')], flush=True);"
                      f"os.write({theirs.fileno()}, b'hello'); os.kill(os.getpid(), 14)")
            process = rank(user, 0, 1, *before, "/usr/bin/python3", "-S", "-c", script,
                           pass_fds=[theirs.fileno()], preexec_fn=prepare, stdin=subprocess.PIPE)
            process.stdin.write("typed\n")
            return finish(process).returncode, process.out, ours.recv(5, socket.MSG_DONTWAIT)
    plain = seen()
    assert plain[0] == -signal.SIGALRM and "typed" in plain[1]
    assert seen(*collect(user, "-no-summary")) == plain


@pytest.mark.parametrize("victim", ["sonde-agent", "sonde-collector"])
def test_the_program_outlives_its_profiler(user, victim):
    process = held(user, 0, 1, program=["sh", "-c", "echo started; cat; exit 5"])
    wait_until(lambda: (user.dir / "job/data.0/stream").stat().st_size, "data")
    os.kill(*pids_named(user, victim), signal.SIGKILL)
    assert "warning" in next(line for line in process.stderr if "data ends" in line)
    process.stdin.write("still here\n")
    assert finish(process).returncode == 5 and "still here" in process.out
    await_nothing_left(user)
    summary = result_of(user).summary()
    assert summary["status"] == "partial"
    assert victim == "sonde-collector" or summary["exit_code"] == 5


def test_a_data_limit_ends_the_collection_and_a_duration_the_program(user):
    process = held(user, 0, 1, "-data-limit", 0.001)
    assert "the data limit was reached" in next(line for line in process.stderr if "over" in line)
    process.stdin.write("still here\n")
    assert finish(process).returncode == 0 and "still here" in process.out
    assert finish(rank(user, 0, 1, *collect(user, "-d", 0.1), "sleep", 100)).returncode == 0


def test_a_full_disk_ends_the_collection_and_not_the_program(user):
    process = held(user, 0, 1, "-finalization-mode", "deferred")
    stream = user.dir / "job/data.0/stream"
    wait_until(lambda: stream.stat().st_size, "data")
    resource.prlimit(*pids_named(user, "sonde-collector"), resource.RLIMIT_FSIZE, (500, 500))
    assert "reconnect" not in next(line for line in process.stderr if "data ends early" in line)
    process.stdin.write("still here\n")
    assert finish(process).returncode == 0 and "still here" in process.out
    assert not processes_in(user.dir)


def test_a_rank_that_cannot_be_profiled_runs_and_is_named(user):
    broken = held(user, 1, 2, "-agent", "/bin/false")
    sound = finish(held(user, 0, 2))
    assert (sound.returncode, finish(broken).returncode) == (0, 0)
    assert "warning: rank 1: not profiled" in broken.err
    assert (summaries(sound.out), summaries(broken.out)) == (0, 1)
    assert streams(result_of(user)) == [0] and "rank 1" in result_of(user).warnings()


def test_a_missing_program_is_said_once_and_leaves_no_result(user):
    ranks = [rank(user, number, 3, *collect(user, "-r", "job"), "./absent") for number in range(3)]
    assert [finish(process).returncode for process in ranks] == [127] * 3
    assert "".join(process.err for process in ranks).count("./absent") == 1
    assert not [path for path in user.dir.rglob("*") if path.is_file()]


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_rank_leaves_a_whole_stream_and_no_process(user, kill):
    process = held(user, 0, 1, program=["sh", "-c", "echo started; exec sleep 100"])
    kill(process.pid, signal.SIGKILL)
    assert "its data is kept" in finish(process).err
    await_nothing_left(user)
    assert result_of(user).summary()["exit_code"] == 128 + 9


def test_nobody_waits_for_the_dead(user):
    victim = held(user, 1, 3)
    collector, = pids_named(user, "sonde-collector")
    os.kill(collector, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{collector}").exists(), "the collector to be reaped")
    end_all_in(user.dir)
    victim.wait()
    # Rank 2 is on a node that stopped an hour ago.
    shutil.copytree(user.dir / "job/data.1", user.dir / "job/data.2")
    silent = user.dir / "job/job.running/elsewhere.1.1"
    silent.touch()
    os.utime(silent, (silent.stat().st_mtime - 3600,) * 2)
    survivor = finish(held(user, 0, 3))
    assert (survivor.returncode, summaries(survivor.out)) == (0, 1), survivor.err


def test_ranks_that_never_meet_share_a_folder_and_a_summary(user):
    """Rank 1 is as late as one that does not run under sonde at all, as on an MPMD line."""
    first, late = (finish(rank(user, number, 2, *collect(user), "true")) for number in (0, 1))
    assert (summaries(first.out), summaries(late.out)) == (1, 0)
    assert "-ranks" in first.out and "began after the job's summary" in late.err
    assert streams(result_of(user, "r000hs")) == [0, 1]
    assert result_of(user, "r000hs").summary()["status"] == "complete"


def test_a_huge_merge_is_left_for_later(user):
    first, last = held(user, 0, 2), held(user, 1, 2)
    finish(first)
    os.truncate(user.dir / "job/data.0/profile", 3 * 10**9)
    assert (finish(last).returncode, summaries(last.out)) == (0, 0)
    assert "a summary of 3.0 GB of profiles" in last.err
    shutil.rmtree(user.dir / "job")


def test_jobs_at_once_and_collections_in_turn_are_kept_apart(user):
    twice = ["sh", "-c", '"$@" true && "$@" true', "sh", *collect(user, "-no-summary")]
    ranks = [rank(user, number, 2, *twice, job=job) for number in (0, 1) for job in "ab"]
    assert [finish(process).returncode for process in ranks] == [0] * 4
    assert [streams(result_of(user, path.name)) for path in user.dir.iterdir()] == [[0, 1]] * 4


def test_folders_on_each_node_merge_in_a_report(user, build):
    ranks = [rank(user, number, 2, *collect(user, "-r", f"disk{number}"), build("split.c"), 0.1,
                  node_size=1) for number in (0, 1)]
    assert [summaries(finish(process).out) for process in ranks] == [1, 0]
    assert "holds 1 of the job's ranks" in ranks[1].err
    rows = result_of(user, "disk0").rows("hotspots", "-r", "disk1", "-group-by", "rank")
    assert sorted(row["Rank"] for row in rows) == ["0", "1"]


def test_a_nodes_counters_are_opened_once(tmp_path, build, as_root):
    sonde = Simulated(tmp_path, "icelake", *ICE_LAKE)
    command = sonde.command("collect", "hpc", "-agent", SIMULATED_AGENT, "-r", "job", "--")
    ranks = [rank(sonde, number, 3, *command, build("split.c"), 0.2) for number in range(3)]
    assert [finish(process).returncode for process in ranks] == [0] * 3
    result = result_of(sonde)
    controller = b"\x0a\x0cuncore_imc_0"  # the first field of a group in the plan
    assert sorted(controller in path.read_bytes() for path in result.dir.glob("data.*/stream")
                  ) == [False, False, True]
    summary = result.summary()
    assert summary["metrics"]["DRAM Read Bandwidth"] == pytest.approx(6.4, rel=0.3)
    assert "DRAM Bandwidth" not in summary["unavailable"]


def ring_bytes(pid):
    spans = (line.split()[0].split("-") for line in Path(f"/proc/{pid}/maps").open()
             if "perf_event" in line)
    return [int(end, 16) - int(begin, 16) for begin, end in spans]


@pytest.mark.unsanitized
def test_a_hundred_ranks_fit_an_ordinary_users_locked_memory(user, as_root):
    if PARANOID > 2:
        pytest.skip(f"kernel.perf_event_paranoid is {PARANOID}, so no ordinary user may sample")
    # The user can reach nothing of ours but the working folder.
    shutil.copy(PROGRAM, user.dir / "sonde")
    os.chown(user.dir, TESTER_ID, TESTER_ID)
    cpus = sorted(os.sched_getaffinity(0))
    user.env.update(XDG_CACHE_HOME="/proc/self/cwd/cache", HOME="/proc/self/cwd")

    def confine(number):
        os.sched_setaffinity(0, [cpus[number % len(cpus)]])
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))
    ranks = [rank(user, number, 100, "./sonde", "collect", "hotspots", "-r", "job",
                  "-finalization-mode", "deferred", "--", *HELD, stdin=subprocess.PIPE,
                  user=TESTER_ID, group=TESTER_ID, preexec_fn=lambda number=number: confine(number))
             for number in range(100)]
    assert all(process.stdout.readline() == "started\n" for process in ranks)
    assert [len(ring_bytes(pid)) for pid in pids_named(user, "sonde-agent")] == [2] * 100
    for process in ranks:
        process.stdin.close()
    assert [process.wait(TIMEOUT_S) for process in ranks] == [0] * 100
    said, = filter(None, (process.stderr.read() for process in ranks))
    assert "the raw data is in job" in said
    assert streams(result_of(user)) == list(range(100))


def test_a_program_that_leaves_its_cpus_is_warned_of(user, build):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    finish(rank(user, 0, 1, "taskset", "-c", cpus[0], *collect(user, "-r", "job"), "taskset", "-c",
                cpus[1], build("split.c"), 1.7))
    assert "left the CPUs that its launcher bound it to" in result_of(user).warnings()


def test_ranks_under_one_kernel_share_its_clock_exactly(user):
    shifted = ["unshare", "--time", "--monotonic", "1000", "--fork"]
    if subprocess.run([*shifted, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a time namespace")
    for process in [held(user, 0, 3), held(user, 1, 3, before=shifted), held(user, 2, 3)]:
        finish(process)
    offsets = [json.loads((user.dir / f"job/data.{number}/origin.json").read_text())
               ["clock"]["offset_ns"] for number in range(3)]
    assert offsets[0] == offsets[2] == offsets[1] + 1000 * 10**9
    assert max(stream["start_s"] for stream in result_of(user).summary()["streams"]) < 500


@pytest.mark.parametrize("options, complaint", [
    (["-ranks", "7"], "choose among 0-2"), (["-no-such-option"], "no-such-option")])
def test_a_mistake_is_told_once_and_no_rank_runs(user, options, complaint):
    ranks = [rank(user, number, 3, *collect(user, *options), "echo", "ran") for number in range(3)]
    assert [(finish(process).returncode, process.out) for process in ranks] == [(2, "")] * 3
    assert 1 <= "".join(process.err for process in ranks).count(complaint) < 3
