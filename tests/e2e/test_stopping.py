"""Who ends a program and how, what sonde waits for, and what it leaves behind."""
import os
import re
import signal
import subprocess
import time

import pytest

from jobs import end_all_in, processes_in
from jobs import user_fixture  # noqa: F401
from lab import HOME, wait_until
from running import Run, await_idle, pids_named
from terminals import Job

KEYS = 1_000_000


@pytest.fixture
def steady(server, build):
    return server.put(build("steady.c"))


def test_redis_leaves_its_whole_dump(sonde, server):
    # Debian's package of the server would start one. Its tools are the same file.
    server.sh("ln -s /usr/bin/redis-check-rdb redis-server")
    with Run(sonde, server, "-d", "8", "--", "./redis-server", "--port", "0", "--unixsocket",
             "socket", "--save", "3600 1", "--enable-debug-command", "yes",
             "--rdb-key-save-delay", "-500") as run:
        wait_until(server.path(f"{HOME}/socket").exists, "Redis to listen")
        assert server.sh(f"redis-cli -s socket debug populate {KEYS} key 64") == "OK\n"
        assert not server.path(f"{HOME}/dump.rdb").exists()
        summary = run.finish().summary()
    assert "DB saved on disk" in run.out and "waiting up to 30 s for the program" in run.err
    assert f"{KEYS} keys read" in server.sh("redis-check-rdb dump.rdb")
    assert summary["program_end"] == ("sonde sent SIGTERM for -duration, and the program exited "
                                      "with status 0")
    assert summary["elapsed_s"] == pytest.approx(8, abs=0.3)
    assert "rdbSave" not in str(run.result.stacks()), "sampling ends before the save begins"


def test_a_stubborn_program_is_left_running_and_named(sonde, server, steady):
    with Run(sonde, server, "--", steady, "stubborn") as run:
        run.await_samples(200)
        leader, aside = pids_named(server, "steady")
        asked = time.monotonic()
        run.command("stop")
        assert run.status()["running_pid"] == leader
        summary = run.finish().summary()
    assert time.monotonic() - asked >= 30
    assert summary["left_running"] == pids_named(server, "steady") == [leader, aside]
    assert (summary["status"], summary["exit_code"]) == ("complete", None)
    assert f"(pids {leader}, {aside}) was left running" in " ".join(run.out.split())

    run.command("stop", "-kill-after", "0.1")
    run.command("reconnect")
    summary = run.result.summary()
    assert summary["program_end"].startswith("sonde sent SIGTERM on request, sonde sent SIGKILL")
    assert (summary["exit_code"], summary["left_running"]) == (137, [aside])
    server.sh(f"kill -9 {aside}")
    await_idle(server)


def test_kill_after_comes_no_sooner(sonde, server, build):
    subject = server.put(build("subject.c"))
    result = sonde.collect(server, subject, "saves", options=["-d", "1", "-kill-after", "20"])
    assert result.summary()["exit_code"] == 5 and "SIGKILL" not in result.run.out
    script = "trap '' TERM; sleep 600 & sleep 600"
    result = sonde.collect(server, "sh", "-c", script, options=["-d", "0.5", "-kill-after", "1"])
    assert (result.summary()["exit_code"], result.summary()["left_running"]) == (137, [])
    assert "SIGKILL for -kill-after" in result.summary()["program_end"]
    await_idle(server)


def test_a_repeated_stop_is_one_signal(sonde, server, build):
    with Run(sonde, server, "--", server.put(build("receiver.c")), stdin=subprocess.PIPE) as run:
        run.process.stdout.readline()
        run.command("stop")
        run.command("stop")
        run.finish()
    assert re.findall(r"^\d\d$", run.out, re.M) == ["15"]


@pytest.mark.parametrize("remote", [False, True])
def test_the_wait_is_for_all_that_were_asked_to_end(user, server, build, remote):
    """The shell dies at once, and its child saves."""
    subject = server.put(build("subject.c")) if remote else build("subject.c")
    result = user.collect(server if remote else None, "sh", "-c", f"{subject} saves; :",
                          options=["-d", "1"])
    assert result.run.out.startswith("ready\nsaved\n")
    assert (result.summary()["exit_code"], result.summary()["left_running"]) == (143, [])


def test_ctrl_c_does_not_wait_for_a_background_job(user, build):
    arguments, result = user.collecting(None)
    command = user.command(*arguments, "--", "sh", "-c", "sleep 600 & echo $!; wait")
    with Job(build, command, user.dir, user.env) as job:
        job.await_output(b"\n")
        pid = int(job.out.data)
        wait_until(lambda: processes_in(user.dir).get(pid) == "sleep", "the job to start")
        job.type(b"\x03")
        assert job.wait() == 0
    assert b"waiting" not in job.err.data and result.summary()["left_running"] == [pid]


@pytest.mark.parametrize("remote, leads", [(False, False), (False, True), (True, False)])
def test_a_second_ctrl_c_leaves_the_program(user, server, build, remote, leads):
    receiver = server.put(build("receiver.c")) if remote else build("receiver.c")
    arguments, result = user.collecting(server if remote else None, "-linger", "20")
    command = user.command(*arguments, "--", receiver)
    with Job(build, command, user.dir, user.env, leads=leads) as job:
        job.await_output(b"\n")
        pid = int(job.out.data)
        job.type(b"\x03")
        job.await_output(f"(pid {pid}) to end after SIGINT".encode(), job.err)
        job.await_output(b"interrupt again to leave the program running", job.err)
        job.type(b"\x03")
        assert job.wait() == 0
        summary = result.summary()
        assert (summary["left_running"], summary["status"]) == ([pid], "complete")
        assert summary["program_end"] == "Ctrl-C sent SIGINT, and the program was left running"
        job.end_input()
        user.run("command", "reconnect", "-r", result.dir)
        assert result.summary()["exit_code"] == 0
        assert re.findall(rb"^\d\d$", job.outputs()[0].partition(b"\n")[2], re.M) == [b"02"]


@pytest.mark.parametrize("leads", [False, True])
def test_a_program_that_is_waited_for_can_use_the_terminal(user, build, leads):
    script = ("trap : INT; echo ready; until [ -e gate ]; do sleep 0.01; done; "
              "stty -echo </dev/tty; read word </dev/tty; echo $word")
    arguments, result = user.collecting(None, "-no-summary")
    command = user.command(*arguments, "--", "sh", "-c", script)
    with Job(build, command, user.dir, user.env, leads=leads) as job:
        job.await_output(b"ready\n")
        job.type(b"\x03")
        job.await_output(b"interrupt again to leave the program running", job.err)
        (user.dir / "gate").touch()
        job.type(b"yes\n")
        assert job.wait() == 0 and job.outputs()[0] == b"ready\nyes\n"
    assert result.summary()["exit_code"] == 0


def test_in_a_script_a_second_ctrl_c_is_not_invited(user, build):
    arguments, result = user.collecting(None, "-no-summary")
    command = user.command(*arguments, "--", build("receiver.c"))
    with Job(build, ["sh", "-c", 'trap : INT; "$@"; :', "sh", *command], user.dir, user.env) as job:
        job.await_output(b"\n")
        job.type(b"\x03")
        job.await_output(b"another Ctrl-C would reach the program too", job.err)
        job.end_input()
        assert job.wait() == 0 and b"interrupt again" not in job.outputs()[1]


def test_a_stop_reaches_children_that_are_being_forked(user):
    """Each child that it missed would be waited for."""
    script = "while :; do sleep 600 & sleep 0.001; done"
    for _ in range(4):
        summary = user.collect(None, "sh", "-c", script, options=["-d", "0.3"]).summary()
        assert summary["left_running"] == []


def test_a_stop_spares_what_the_program_starts_to_clean_up(user):
    script = ("trap 'sleep 0.2; echo $?; exit' TERM; for n in $(seq 50); do sleep 600 & done; "
              "wait")
    assert user.collect(None, "sh", "-c", script, options=["-d", "1"]).run.out.startswith("0\n")


@pytest.mark.parametrize("remote", [False, True])
def test_command_stop_ends_a_suspended_job(user, server, build, remote):
    subject = server.put(build("subject.c")) if remote else build("subject.c")
    with Run(user, server if remote else None, "--", subject, "saves") as run:
        run.process.stdout.readline()
        run.status()
        os.killpg(run.process.pid, signal.SIGSTOP)
        run.command("stop")
        wait_until(lambda: "still runs" not in run.command("status").out, "the program to end")
        os.killpg(run.process.pid, signal.SIGCONT)
        assert run.finish().summary()["exit_code"] == 5


@pytest.mark.parametrize("name", ["XCPU", "VTALRM", "PROF", "ABRT"])
def test_no_signal_of_the_programs_to_its_group_ends_the_collection(user, name):
    with Run(user, None, "--", "sh", "-c", f"trap : {name}; kill -{name} 0; sleep 0.3") as run:
        summary = run.finish().summary()
    assert (summary["status"], summary["exit_code"]) == ("complete", 0)


def test_a_program_in_a_group_of_its_own_gets_each_signal_once(user, build):
    arguments, result = user.collecting(None, "-no-summary")
    command = user.command(*arguments, "--", "setsid", build("receiver.c"))
    with Job(build, command, user.dir, user.env) as job:
        job.await_output(b"\n")
        os.kill(job.pid, signal.SIGUSR1)
        job.await_output(b"\n10\n")
        job.type(b"\x1c")
        job.await_output(b"\n03\n")
        os.killpg(job.pid, signal.SIGHUP)
        job.await_output(b"\n01\n")
        job.type(b"\x03")
        job.await_output(b"\n02\n")
        job.end_input()
        assert job.wait() == 0
        assert job.outputs()[0].split()[1:] == [b"10", b"03", b"01", b"02"]
    assert result.summary()["stop_reason"] == "interrupted by Ctrl-C"


def test_under_timeout_the_signal_arrives_once(user, build):
    arguments, result = user.collecting(None, "-no-summary")
    subprocess.run(["timeout", "2", *user.command(*arguments, "--", build("subject.c"), "saves")],
                   cwd=user.dir, env=user.env, stdin=subprocess.DEVNULL, capture_output=True)
    assert (user.dir / "signals").read_text().split().count("15") == 1
    assert result.summary()["exit_code"] == 5


def test_a_signal_to_all_that_is_named_sonde_stops_the_program_once(user, build):
    with Run(user, None, "--", build("subject.c"), "saves") as run:
        run.process.stdout.readline()
        for pid, name in processes_in(user.dir).items():
            if "sonde" in name:
                os.kill(pid, signal.SIGINT)
        summary = run.finish().summary()
    assert (user.dir / "signals").read_text() == "02\n"
    assert (summary["status"], summary["exit_code"]) == ("complete", 5)


def test_a_hang_up_leaves_a_remote_program_alone(sonde, server, build):
    with Run(sonde, server, "--", server.put(build("subject.c")), "saves") as run:
        run.process.stdout.readline()
        os.killpg(run.process.pid, signal.SIGHUP)
        assert run.finish().summary()["left_running"] == pids_named(server, "subject")
    server.path(f"{HOME}/gate").touch()
    run.command("reconnect", "-return-app-exitcode", status=7)
    assert server.path(f"{HOME}/signals").read_text() == ""
    await_idle(server)


@pytest.mark.parametrize("target", ["local", "exec:env"])
@pytest.mark.parametrize("settings", [[], ["--ignore-signal=HUP,INT,QUIT,PIPE,TERM,XFSZ,RTMIN"]])
def test_ignored_signals_stay_ignored(user, target, settings):
    def shown(*before):
        return subprocess.check_output(["env", *settings, *before, "grep", "^Sig[IB]",
                                        "/proc/self/status"], cwd=user.dir, env=user.env,
                                       stdin=subprocess.DEVNULL)
    arguments, _ = user.collecting(None, "-t", target, "-no-summary", "-q")
    assert shown(*user.command(*arguments, "--")) == shown()


def test_what_the_login_ignores_stays_ignored(sonde, make_server):
    server = make_server(sshd=[
        'ForceCommand exec env --ignore-signal=INT,PIPE sh -c "$SSH_ORIGINAL_COMMAND"'])
    done = sonde.collect(server, "grep", "SigIgn", "/proc/self/status",
                         options=["-no-summary", "-q"]).run
    assert done.out == server.sh("grep SigIgn /proc/self/status")
    assert int(done.out.split()[1], 16) & 0x1002 == 0x1002


@pytest.mark.parametrize("target", ["local", "exec:env"])
def test_a_scripts_background_job_sleeps_through_ctrl_c(user, build, target):
    arguments, result = user.collecting(None, "-t", target, "-no-summary")
    command = ["env", "--ignore-signal=INT", *user.command(*arguments, "--", build("subject.c"))]
    with Job(build, command, user.dir, user.env) as job:
        job.await_output(b"ready\n")
        job.type(b"\x03")
        job.await_output(b"^C", job.screen)
        assert ": running" in user.run("command", "status").out
        (user.dir / "gate").touch()
        job.end_input()
        assert job.wait() == 0
    assert result.summary()["stop_reason"] == "the program exited with status 7"


def test_a_signal_that_sonde_did_not_send_is_named_so(sonde, server):
    result = sonde.collect(server, "sh", "-c", "kill -9 $$")
    assert result.summary()["program_end"].endswith("SIGKILL (Killed), not at sonde's request")


def test_duration_and_stop_outlast_a_killed_agent(sonde, server, steady):
    for options in (["-d", "4"], []):
        with Run(sonde, server, *options, "--", steady) as run:
            run.await_samples(100)
            server.sh(f"kill -9 {pids_named(server, 'sonde-agent')[-1]}")
            next(line for line in run.process.stderr if b"waiting for the program" in line)
            if not options:
                run.command("stop")
            assert run.finish(status=3).summary()["exit_code"] == 128 + signal.SIGTERM
        await_idle(server)


def test_a_detached_run_takes_a_linger_that_is_given(sonde, server):
    sonde.collect(server, "true", options=["-detach", "-d", "100", "-linger", "1"])
    await_idle(server)


def test_nothing_stays_after_the_linger(sonde, server, build):
    subject = server.put(build("subject.c"))
    with Run(sonde, server, "-reconnect-timeout", "0", "-linger", "3", "-upload", "--",
             build("subject.c")) as run:
        run.kill()
    time.sleep(4)
    assert run.status()["state"] == "ended", "the agent stays for as long as the program does"
    server.sh(f"kill {pids_named(server, 'subject')[0]}")
    assert run.status()["state"] == "ended"
    await_idle(server, 15)
    assert [path for path in server.files() if "sonde-agent-" not in path] == [subject]
    assert "is gone" in run.command("reconnect", status=3).err


def test_an_agent_that_stays_holds_nothing_of_the_callers(user, build):
    reader, writer = os.pipe()
    arguments, _ = user.collecting(None, "-reconnect-timeout", "0", "-linger", "20")
    process = subprocess.Popen(user.command(*arguments, "--", build("subject.c")), cwd=user.dir,
                               env=user.env, stdout=subprocess.PIPE, pass_fds=[writer])
    os.close(writer)
    process.stdout.readline()
    process.kill()
    process.wait()
    wait_until(lambda: list(processes_in(user.dir).values()) == ["subject"], "the folder")
    end_all_in(user.dir)
    assert os.read(reader, 1) == process.stdout.read() == b""
    assert "SIGKILL" in user.run("command", "reconnect").out


@pytest.mark.parametrize("words, said", [
    ("collect hotspots -kill-after 1 -target-pid 1", "for a program that sonde launches"),
    ("collect hotspots -kill-after soon -- true", "a number of seconds"),
    ("collect hotspots -linger unlimited -- true", "must have an end"),
    ("command pause -kill-after 1", "with 'command stop'"),
])
def test_wrong_usage(sonde, words, said):
    assert said in sonde.run(*words.split(), status=2).err
