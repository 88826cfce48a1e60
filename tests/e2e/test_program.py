"""The program runs as if sonde were not there."""
import os
import random
import signal
import subprocess

import pexpect
import pytest

from lab import HOME, wait_until

AWKWARD = [b"", b"two words", b"it's", b'"', b"$HOME `id` $(id)", b"\\", b"a\nb", b"!!", b"*",
           b"-r", b"--", b"\xff\xfe\x1b[2J", b"x" * 100_000]
QUIET = ["-no-summary", "-q"]


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash", "/usr/bin/tcsh"])
def test_arguments_arrive_byte_for_byte(sonde, make_server, shell):
    chatter = "for f in .bashrc .cshrc; do echo \"printf 'no newline'\" >/home/tester/$f; done"
    server = make_server(shell=shell, prepare=chatter)
    done = sonde.collect(server, "printf", "%s\\0", *AWKWARD, options=QUIET).run
    assert done.stdout == b"".join(word + b"\0" for word in AWKWARD)


@pytest.mark.parametrize("remote", [True, False])
def test_streams_and_exit_status(sonde, server, remote):
    data = random.Random(1).randbytes(20_000_000)
    script = "cat; echo complaint >&2; exit 7"
    result = sonde.collect(server if remote else None, "sh", "-c", script,
                           options=[*QUIET, "-return-app-exitcode"], stdin=data, status=7)
    assert result.run.stdout == data and result.run.err == "complaint\n"
    assert result.summary()["exit_code"] == 7


def test_failing_program_is_a_good_collection(sonde, server):
    assert "exited with status 1" in sonde.collect(server, "false").run.out


def test_environment_folder_and_limits(sonde, server):
    script = 'echo "$A|$PWD"; ulimit -n; umask; grep SigIgn /proc/self/status; ls /proc/self/fd'
    done = sonde.collect(server, "sh", "-c", script,
                         options=[*QUIET, "-env", "A=b c=d", "-app-working-dir", "/usr"]).run
    assert done.out == server.sh(f"cd /usr; A='b c=d'; {script}")


def test_local_program_inherits_descriptors_and_environment(sonde, tmp_path, may_sample):
    sonde.env["not-a-shell-name"] = "kept"
    with open(tmp_path / "side", "w") as side:
        arguments, _ = sonde.collecting(None, *QUIET)
        script = f"import os; os.write({side.fileno()}, os.environb[b'not-a-shell-name'])"
        subprocess.run(sonde.command(*arguments, "--", "/usr/bin/python3", "-c", script),
                       env=sonde.env, pass_fds=[side.fileno()], check=True)
    assert (tmp_path / "side").read_text() == "kept"


def test_closed_stdout_ends_the_program_not_the_result(sonde, server):
    arguments, result = sonde.collecting(server)
    process = sonde.start(*arguments, "--", "yes")
    process.stdout.read(10)
    process.stdout.close()
    assert process.wait(60) == 0
    assert result.summary()["exit_code"] == 128 + signal.SIGPIPE


def test_background_child_does_not_hold_the_run(sonde, server):
    result = sonde.collect(server, "sh", "-c", "sleep 600 & echo done")
    assert result.run.out.startswith("done\n") and "outlived it" in result.warnings()


@pytest.mark.parametrize("way", ["libssh", "openssh", "local"])
def test_ctrl_c_gives_the_result(sonde, server, build, way):
    program = build("split.c") if way == "local" else server.put(build("split.c"))
    if way == "openssh":
        server.configure("BindAddress 127.0.0.1")
    arguments, result = sonde.collecting(None if way == "local" else server)
    script = f"{program} 0.3; {program} 600"
    process = sonde.start(*arguments, "--", "sh", "-c", script)
    assert process.stdout.readline().startswith(b"used")
    os.killpg(process.pid, signal.SIGINT)
    out, _ = process.communicate(timeout=30)
    assert process.returncode == 0 and b"interrupted by Ctrl-C" in out
    assert result.summary()["status"] == "complete" and result.share_through("leaf") > 80
    wait_until(lambda: not server.processes(), "the program to end", 5)


def test_terminal_shows_status_and_leaves_the_screen_whole(sonde, server, build):
    server.put(build("split.c"))

    def shown(*options):
        arguments, _ = sonde.collecting(server, *options)
        program, *words = map(str, sonde.command(*arguments, "--", f"{HOME}/split", "0.8"))
        return pexpect.spawn(program, words, env=sonde.env, encoding="utf-8",
                             dimensions=(30, 72)).read()
    text = shown()
    assert "collecting on lab" in text and "finalizing" in text and "\x1b[1m" in text
    assert text.rindex("\x1b[r") > text.rindex("\x1b[1;29r")
    sonde.env["NO_COLOR"] = "1"
    text = shown("-q")
    assert "\x1b" not in text and "leaf" in text
    assert max(len(line) for line in text.splitlines() if "/" not in line) <= 72
