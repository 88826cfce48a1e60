"""-sudo, with the real sudo and rules that exist only in the server's own mount namespace."""
import io
import json
import os
import shlex
import subprocess

import pexpect
import pytest

from driver import AGENT, PROGRAM, Result, assert_split
from lab import HOME, ROOT, TESTER_ID, wait_until
from running import Run, Wire, await_idle, pids_named
from wire import field, fields, frame, stream_records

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


class Asker:
    """Talks to an agent in a controller's place, as docs/format.md describes it."""

    def __init__(self, server, *words):
        agent, = (path for path in server.files() if "/sonde-agent-" in path)
        command = ["ssh", "-F", server.config, "lab", agent, "serve", "0", *words]
        self.ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                    bufsize=0)
        self.stream = io.BufferedReader(self.ssh.stdout)
        assert b"@sonde ready\n" in self.stream

    def ask(self, kind, request, answer_kind):
        self.ssh.stdin.write(frame(field(kind, request)))
        while True:
            message = fields(self.stream.read(int.from_bytes(self.stream.read(16)[4:8], "little")))
            if answer_kind in message:
                return fields(message[answer_kind])

    def gets(self, verb, file, path=""):
        request = field(1, 1) + field(2, verb) + field(3, file) + field(4, path.encode())
        return 2 not in self.ask(5, request, 5)

    def close(self):
        self.ssh.stdin.close()
        self.ssh.wait(60)


FIND, DIGEST, OPEN = 0, 1, 3


@pytest.fixture
def roots_files(server, build):
    """What only root may read: text, another program, and the debug file of the tester's."""
    steady = build("steady.c", "-g")
    server.path("/home/root/text").write_text("secret\n")
    server.path("/home/root/program").write_bytes(build("split.c").read_bytes())
    subprocess.run(["objcopy", "--only-keep-debug", steady, server.path("/home/root/debug")],
                   check=True)
    server.sh("ln -s /home/root/text /tmp/perf-1.map; echo open >~/text")
    return server.put(steady)


def test_a_ticket_gets_only_what_the_profile_needs(sonde, server, roots_files):
    with Run(sonde, server, "-sudo", "--", roots_files) as run:
        run.await_samples(300)
        run.kill()
    ticket = json.loads((run.result.dir / "data.0/ticket.json").read_text())
    ids = {fields(record[4])[3].decode(): fields(record[4])[1]
           for _, _, record in stream_records(run.stream.read_bytes()) if 4 in record}
    asker = Asker(server)
    proof = field(1, ticket["name"].encode()) + field(2, ticket["token"].encode()) + field(3, 1)
    asker.ask(9, field(1, proof) + field(2, run.stored_bytes()), 10)
    served = [path for verb in (FIND, OPEN)
              for path in ("/home/root/text", "/home/root/program", "/home/root/debug",
                           "/tmp/perf-1.map", f"{HOME}/text", "/proc/1/environ", "/proc/kallsyms")
              if asker.gets(verb, ids[roots_files], path)]
    assert served == ["/home/root/debug"] and asker.gets(DIGEST, ids[roots_files])
    asker.close()
    run.command("stop")
    run.command("reconnect")
    assert_split(run.result, within=10)


def test_an_import_gets_only_what_a_recording_can_name(sonde, server, roots_files):
    sonde.collect(server, "true")
    asker = Asker(server, "sudo")
    served = [path for path in ("/home/root/text", "/home/root/program", "/tmp/perf-1.map",
                                "/proc/1/environ", "/proc/1/root/home/root/text", "/proc/kallsyms")
              if asker.gets(OPEN, 0, path)]
    asker.close()
    assert served == ["/home/root/program", "/proc/kallsyms"]


def test_a_package_that_only_root_reads_is_served_only_from_beside_its_binary(sonde, server,
                                                                              tmp_path):
    subprocess.run(["sh", "-ec", "gcc -O2 -gdwarf-4 -gsplit-dwarf -c $0; gcc inlined.o -o app; "
                    "dwp -e app; rm inlined.dwo", ROOT / "tests/workloads/inlined.c"],
                   cwd=tmp_path, check=True)
    program = server.put(tmp_path / "app")
    # Its path ends like that of the file which may be served.
    secret = server.path(f"/home/root{program}.dwp")
    secret.parent.mkdir(parents=True)
    secret.write_bytes((tmp_path / "app.dwp").read_bytes())
    secret.chmod(0o600)
    server.sh(f"ln -s /home/root{program}.dwp {program}.dwp")
    assert "lacks 1 .dwo" in sonde.collect(server, program, options=["-sudo"]).warnings()
    secret.replace(server.path(f"{program}.dwp"))
    assert sonde.collect(server, program, options=["-sudo"]).share_through("middle", "inner") > 95
