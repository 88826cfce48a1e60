"""-sudo, with the real sudo and rules that exist only in the server's own mount namespace."""
import os
import shlex

import pexpect
import pytest

from driver import AGENT, PROGRAM, Result, assert_split
from lab import HOME, TESTER_ID, wait_until
from running import Run, Wire, await_idle, pids_named

pytestmark = pytest.mark.usefixtures("as_root")

QUIET = ["-no-summary", "-q"]
ALLOWED = "tester ALL=(root) NOPASSWD: ALL"
# All that a process gets from its login, as far as a shell can show it.
SURROUNDINGS = ("grep -E '^(Uid|Gid|Groups|Cap(Prm|Eff|Amb)|Umask|SigIgn)' /proc/self/status; "
                "cat /proc/self/limits; pwd; ls /proc/self/fd; "
                "env | grep -v '^SSH_C' | sort; echo end >/dev/stdout")


def sudoers_write(server, rules):
    server.path("/run/lab/sudoers").write_text(
        "Defaults env_reset, use_pty, !fqdn, !syslog, !mail_no_user, !lecture, umask=0077\n"
        f'Defaults secure_path="/usr/bin:/bin", env_keep+="ASAN_OPTIONS UBSAN_OPTIONS"\n{rules}\n')


@pytest.fixture
def server(make_server):
    server = make_server(password="swordfish", prepare="""
        install -m 440 /dev/null /run/lab/sudoers
        mount --bind /run/lab/sudoers /etc/sudoers
        echo "127.0.0.1 localhost $(uname -n)" >/run/lab/hosts
        mount --bind /run/lab/hosts /etc/hosts
        printf 'wheel:x:77:tester\\nvideo:x:78:tester\\n' >>/etc/group
        echo 'umask 027; ulimit -Sn 300; ulimit -c 0; export OWN=1; cd /usr' >~tester/.bashrc
        chown tester ~tester/.bashrc
    """, shell="/bin/bash")
    sudoers_write(server, ALLOWED)
    return server


def user_ids(server, pid):
    status = server.path(f"/proc/{pid}/status").read_text()
    return [int(word) for word in status.partition("Uid:")[2].split()[:2]]


def test_program_stays_the_login_users(sonde, server):
    plain, raised = (sonde.collect(server, "sh", "-c", SURROUNDINGS, options=[*QUIET, *more]).run
                     for more in ([], ["-sudo"]))
    assert raised.out == plain.out and raised.err == ""
    assert all(part in raised.out for part in ("Groups:\t77 78", "0027", "OWN=1", "\n/usr\n"))


def test_kernel_is_sampled_and_the_upload_is_the_users(sonde, server, build, tmp_path):
    (tmp_path / "job").write_text('#!/bin/sh\nstat -c %U "$0"; '
                                  "dd if=/dev/zero of=/dev/null bs=1M count=5000 2>&1\n")
    result = sonde.collect(server, tmp_path / "job", options=["-sudo", "-upload"])
    assert result.run.out.startswith("tester\n")
    assert "[kernel, not sampled]" not in result.shares()
    assert result.shares("Module")["[kernel]"] > 50
    await_idle(server)
    assert {server.path(path).stat().st_uid for path in server.files() if "sonde" in path} == {
        TESTER_ID}


def test_coming_back_needs_no_sudo(sonde, server, build):
    with Wire(server) as wire, Run(sonde, server, "-sudo", "--",
                                   server.put(build("steady.c"))) as run:
        run.await_samples(100)
        assert [0, 0] in [user_ids(server, pid) for pid in pids_named(server, "sonde-agent")]
        assert user_ids(server, *pids_named(server, "steady")) == [TESTER_ID] * 2
        sudoers_write(server, "")
        wire.cut()
        wait_until(lambda: run.status().get("samples", 0) > 300, "samples on the new link")
        run.kill()
        assert "1 of your collections" in sonde.run("clean", "-sudo", *server.options()).err
        run.command("stop", "-sudo")
        run.command("reconnect")
        assert run.result.summary()["stop_reason"] == "stopped on request"
        await_idle(server)
        sonde.run("clean", "-sudo", *server.options())
        assert not [path for path in server.files() if "sonde" in path]


def test_whole_system_detached(sonde, server):
    arguments, result = sonde.collecting(server, "-d", "0.3", "-sudo", "-detach")
    sonde.run(*arguments)
    sonde.run("command", "reconnect", "-r", result.dir)
    assert result.summary()["status"] == "complete"
    await_idle(server)


def test_refusals_are_explained(sonde, server):
    def refusal():
        return sonde.collect(server, "true", options=["-sudo"], status=1).run.err
    for rules, phrases in {
            "tester ALL=(root) ALL": ["password is required", "NOPASSWD"],
            f"Defaults requiretty\n{ALLOWED}": ["must have a tty", "!requiretty"],
            "": ["cannot use sudo on lab", "NOPASSWD"]}.items():
        sudoers_write(server, rules)
        said = refusal()
        assert all(phrase in said for phrase in phrases), said
    server.sh("mkdir ~/bin; cd /usr/bin; ln -s $PWD/sh $PWD/uname $PWD/id ~/bin; "
              "echo PATH=~/bin >~/.bashrc")
    assert "not installed; install sudo" in refusal()
    assert not list(sonde.dir.iterdir())
    await_idle(server)
    assert sonde.collect(server, "id", "-u", options=["-sudo"], user="root").run.out[:2] == "0\n"


def test_local_on_a_terminal(sonde, server, build):
    """The host here is the server, where sudo has its rules."""
    sudoers_write(server, "tester ALL=(root) ALL")
    collect = shlex.join([server.put(PROGRAM), "collect", "hotspots", "-sudo", *QUIET,
                          *(["-agent", server.put(AGENT)] if AGENT else [])])
    typed = "read line; echo $(id -un) got $line $(cat <&7)"
    split = server.put(build("split.c"))
    script = (f"cd; trap : INT; {collect} -- true; echo swordfish | sudo -Sv; echo seven >7; "
              f"{collect} -- sh -c 'echo type; {typed}' 7<7; "
              f"{collect} -r result -- sh -c '{split} 0.5; echo spun; sleep 30'; echo status $?")
    child = pexpect.spawn("ssh", ["-tt", "-F", str(server.config), "lab", script], timeout=120,
                          encoding="utf-8")
    child.expect("password is required; run 'sudo -v'")
    child.expect("type")
    child.sendline("words")
    child.expect("tester got words seven")
    child.expect("spun")
    child.sendintr()
    child.expect("status 0")
    child.close()
    result = Result(sonde, server.path(os.path.join(HOME, "result")))
    assert "interrupted" in result.summary()["stop_reason"].lower()
    assert_split(result, within=10)
