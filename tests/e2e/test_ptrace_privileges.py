"""Set-user-id programs and their like keep their privileges under the ptrace sampler."""
import os
import re
import shlex
import struct

import pytest

from board import NARROW
from lab import HOME, TESTER_ID, wait_until
from running import Run, spawn
from test_restricted import PTRACE, SCOPE, pytestmark as restrictions
from traced import NO_LIBC

pytestmark = [*restrictions, pytest.mark.usefixtures("as_root")]
OTHER_ID = 4242
RELEASED = "ran with those privileges, and so unsampled"
NET_RAW, BPF = 1 << 13, 1 << 39


class Lab:
    def __init__(self, sonde, server, build):
        self.sonde, self.server, self.build = sonde, server, build
        self.starter = server.put(build("privileged.c"), "starter")

    def install(self, mode=0o4755, owner=OTHER_ID, flags=(), source="privileged.c",
                name="bin/tool", capabilities=None):
        path = self.server.put(self.build(source, *flags), name)
        file = self.server.path(path)
        os.chown(file.parent, TESTER_ID, TESTER_ID)
        os.chown(file, owner, owner)
        file.chmod(mode)
        if capabilities:
            permitted, effective = capabilities
            os.setxattr(file, "security.capability", struct.pack(
                "<5I", 0x2000000 | effective, permitted & 0xffffffff, 0, permitted >> 32, 0))
        return path

    def bare(self, *command, user="tester"):
        return self.server.sh(f"{shlex.join(command)}; echo $?", user=user)

    def traced(self, *command, user="tester"):
        """Its output and status as bare() gives them, and the summary's warnings."""
        result = self.sonde.collect(self.server, *command, options=[*PTRACE, "-no-summary"],
                                    user=user)
        return f"{result.run.out}{result.summary()['exit_code']}\n", result.warnings()

    def assert_let_go(self, *command, shows=f"\t{OTHER_ID}\t", user="tester"):
        bare = self.bare(*command, user=user)
        assert shows in bare
        said, warnings = self.traced(*command, user=user)
        assert said == bare
        assert re.search(f"1 process with .*{RELEASED}", warnings) and "closed" not in warnings

    def assert_kept(self, *command, user="tester"):
        said, warnings = self.traced(*command, user=user)
        assert "TracerPid:\t0" not in said and "privileges" not in warnings
        assert without("TracerPid", said) == without("TracerPid", self.bare(*command, user=user))


def without(label, text):
    return re.sub(rf"(?m)^{label}.*\n", "", text)


@pytest.fixture
def lab(sonde, server, build):
    return Lab(sonde, server, build)


@pytest.mark.parametrize("how", ["exec", "fork", "vfork", "posix_spawn", "thread", "fexecve",
                                 "fexecve-kept"])
def test_each_way_to_start(lab, how):
    for mode in (0o4755, 0o4111):
        lab.assert_let_go(lab.starter, how, lab.install(mode))


@pytest.mark.parametrize("flags", [(), ("-static",), NARROW, (*NARROW, "-static")],
                         ids=["dynamic", "static", "32-bit", "32-bit static"])
def test_the_launched_program_itself(lab, flags):
    for mode in (0o4755, 0o4711):
        lab.assert_let_go(lab.install(mode, flags=flags), "one")


@pytest.mark.parametrize("kind, shows", [
    ({"mode": 0o2755}, f"\t{OTHER_ID}\t"),
    ({"mode": 0o6711, "owner": 0}, f"Uid:\t{TESTER_ID}\t0\t"),
    ({"mode": 0o755, "capabilities": (NET_RAW, True)}, f"CapEff:\t{NET_RAW:016x}"),
    ({"mode": 0o711, "capabilities": (BPF, False)}, f"CapPrm:\t{BPF:016x}"),
], ids=["set-group-id", "root", "effective capability", "permitted capability"])
def test_each_kind_of_privilege(lab, kind, shows):
    lab.assert_let_go(lab.starter, "fork", lab.install(**kind), shows=shows)


def test_a_relative_path_through_a_link(lab):
    lab.install()
    lab.server.sh("ln -s tool bin/alias")
    lab.assert_let_go("sh", "-c", f"cd bin && {lab.starter} exec ./alias", shows="Name:\talias")


@pytest.mark.parametrize("how", ["exec", "fexecve-kept"])
def test_the_interpreter_of_a_script(lab, how):
    lab.server.sh(f"echo '#!{lab.install(0o4711)} -x' >script; chmod +x script")
    lab.assert_let_go(lab.starter, how, f"{HOME}/script")


def test_a_file_that_its_path_no_longer_leads_to(lab):
    bare = lab.bare(lab.starter, "deleted", lab.install())
    assert lab.traced(lab.starter, "deleted", lab.install())[0] == bare
    command = lab.starter, "execveat", lab.install()
    bare = without("path", lab.bare(*command))
    assert f"\t{OTHER_ID}\t" in bare and without("path", lab.traced(*command)[0]) == bare


@pytest.mark.parametrize("width", [(), NARROW], ids=["64", "32"])
def test_nothing_is_done_twice(lab, width):
    program = {"source": "no_libc.c", "flags": (*width, *NO_LIBC)}
    lab.assert_let_go(lab.install(**program), shows="first\nother\n")
    assert lab.traced(lab.install(0o111, **program))[0] == "first\nplain\n0\n"


def test_job_control_at_any_moment_of_the_start(lab):
    command = lab.starter, "job-control", lab.install()
    assert lab.traced(*command)[0] == lab.bare(*command)


@pytest.mark.skipif(SCOPE > 0, reason="Yama forbids an attach here")
def test_under_an_attach(lab):
    command = lab.starter, "fork", lab.install()
    lab.server.sh("mkfifo go")
    pid = spawn(lab.server, f"sh -c 'read line <go; {shlex.join(command)} >said; echo $? >>said'")
    with Run(lab.sonde, lab.server, "-target-pid", pid, *PTRACE) as run:
        lab.server.sh("echo >go")
        assert RELEASED in run.finish().warnings()
    assert lab.server.sh("cat said") == lab.bare(*command)


@pytest.mark.skipif(SCOPE > 0, reason="Yama forbids an attach here")
def test_while_the_tracer_leaves(lab):
    program = lab.install(source="no_libc.c", flags=NO_LIBC)
    pid = spawn(lab.server, f"sh -c 'until [ -e enough ]; do {program}; done >said'")
    for _ in range(8):
        lab.sonde.collect(lab.server, options=["-target-pid", pid, *PTRACE, "-d", "0.1"])
    lab.server.sh("touch enough")
    wait_until(lambda: pid not in lab.server.processes(), "the loop to end")
    said = lab.server.sh("cat said")
    assert said and not said.replace("first\nother\n", "")


def test_only_a_process_that_lacks_something_is_let_go(sonde, make_server, build):
    lab = Lab(sonde, make_server(prepare="mount -o remount,nosuid /var/tmp"), build)
    lab.assert_let_go(lab.starter, "fork", lab.install())
    lab.assert_kept(lab.starter, "fork", lab.install(), user="root")
    lab.assert_kept("setpriv", "--no-new-privs", lab.starter, "fork", lab.install(0o4711))
    lab.assert_kept(lab.starter, "fork", lab.install(owner=TESTER_ID))
    lab.assert_kept(lab.starter, "fork", lab.install(0o711))
    lab.assert_kept(lab.starter, "fork", lab.install(0o2745))
    lab.server.sh(f"cp -p {lab.install(0o4711)} /var/tmp/tool", user="root")
    lab.assert_kept(lab.starter, "fork", "/var/tmp/tool")


def test_root_that_may_not_trace_everything(sonde, make_server, build):
    """As in a container."""
    lab = Lab(sonde, make_server(sshd=['ForceCommand exec setpriv --bounding-set=-sys_ptrace '
                                       'sh -c "$SSH_ORIGINAL_COMMAND"']), build)
    as_tester = "setpriv", f"--reuid={TESTER_ID}", f"--regid={TESTER_ID}", "--clear-groups"
    for mode in (0o4755, 0o4711):
        lab.assert_let_go(*as_tester, lab.starter, "exec", lab.install(mode), user="root")
    lab.assert_kept(*as_tester, lab.starter, "exec", lab.install(0o755), user="root")
    lab.server.sh("chmod 711 .")
    lab.assert_let_go(lab.starter, "weakened", lab.install(0o755), shows="Uid:\t0", user="root")


def test_a_second_exec_that_fails_is_told(lab):
    said, warnings = lab.traced(lab.starter, "swollen", lab.install())
    assert said.count("argument") == 30 and said.endswith("\n7\n")
    assert "ran without those privileges" in warnings and RELEASED not in warnings


def test_a_process_that_is_closed_to_debuggers_is_not_stopped(lab):
    said, warnings = lab.traced(lab.starter, "closed", "")
    assert said == "0\n" and "1 process ran unsampled while closed to debuggers" in warnings
