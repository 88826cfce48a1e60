"""exec: and shell: targets, through launchers that behave as docker, kubectl and adb do."""
import os
import shutil
import subprocess

import pytest

from driver import Result, assert_refusal, assert_split
from lab import TESTER_ID

LAUNCHER = """#!/bin/sh
# Runs its words in a container: no HOME, no account, nothing but busybox.
[ "$1" != -- ] || shift
exec unshare --mount --pid --kill-child sh -c '
    [ ! -e "$0/proc" ] || mount -t proc proc "$0/proc"
    [ ! -e "$0/dev" ] || mount --rbind /dev "$0/dev"
    exec env -i PATH=/bin /usr/sbin/chroot --userspec={user}:{user} "$0" "$@"' {root} "$@"
"""


class Container:
    def __init__(self, folder, user):
        self.root, self.launcher = folder / "root", folder / "launcher"
        for name in ("bin", "dev", "proc", "tmp"):
            (self.root / name).mkdir(parents=True)
        (self.root / "tmp").chmod(0o1777)
        shutil.copy("/bin/busybox", self.root / "bin")
        for name in "sh uname id mkdir chmod mv rm rmdir head dd".split():
            (self.root / "bin" / name).symlink_to("busybox")
        self.launcher.write_text(LAUNCHER.format(root=self.root, user=user))
        self.launcher.chmod(0o755)

    def litter(self):
        return sorted(str(path.relative_to(self.root))[:-33] for path in self.root.rglob("*")
                      if path.is_file() and path.parent.name != "bin")


@pytest.fixture
def make_container(tmp_path, as_root, make_server):  # which skips where users may not sample
    return lambda user=TESTER_ID: Container(tmp_path, user)


def collect(sonde, target, *words, **run):
    """With the static agent, since a container has no libraries for a sanitized one."""
    sonde.results += 1
    result = Result(sonde, sonde.dir / f"result{sonde.results}")
    result.run = sonde.run("collect", "hotspots", "-t", target, "-r", result.dir, *words, **run)
    return result


@pytest.mark.parametrize("form, user", [("exec:{} --", TESTER_ID), ("shell:{} sh -c", 0)],
                         ids=["exec", "shell"])
def test_busybox_container(sonde, make_container, build, form, user):
    container = make_container(user)
    shutil.copy(build("split.c", "-static"), container.root / "bin/split")
    assert_split(collect(sonde, form.format(container.launcher), "--", "split", "0.6"), within=5)
    assert container.litter() == [f"tmp/sonde-{user}/sonde-agent"]


def test_bare_container(sonde, make_container, build):
    container = make_container()
    target = f"exec:{container.launcher}"
    (container.root / "proc").rmdir()
    result = collect(sonde, target, "-upload", "--", build("split.c", "-static"), "0.6")
    assert_split(result, within=5)
    (container.root / "dev").rmdir()
    assert_refusal(collect(sonde, target, "--", "true", status=1).run, "has no /dev/null", "mount")
    (container.root / "bin/sh").unlink()
    assert_refusal(collect(sonde, target, "--", "true", status=1).run, "'sh'", "No such file")


@pytest.mark.parametrize("target, phrases", [
    ("shell:exec script -qe /dev/null -c", ["mangles data", "--tty"]),
    ("""exec:crlf() { "$@" | sed -u 's/$/\\r/'; }; crlf""", ["mangles data"]),
    ("exec:sed -u 's/\\r$//' |", ["mangles data"]),
    ("exec:</dev/null env", ["nothing that sonde sends arrives", "docker exec -i"]),
    ("exec:echo 'Error: No such container: web' >&2; false", ["No such container: web"]),
    ("exec:no-such-launcher", ["no-such-launcher: not found"]),
    ("exec:false", ["no reason"]),
    ("shell:env", ["write exec: in place of shell:"]),
])
def test_launcher_that_cannot_work(sonde, target, phrases):
    # An agent that an earlier run left in /tmp would spare the upload, which is what fails.
    assert_refusal(collect(sonde, target, "-target-install-dir", sonde.cache, "--", "true",
                           status=1).run, *phrases)
    assert not list(sonde.dir.iterdir())


def test_launcher_without_stdin_and_a_cached_agent(sonde, may_sample):
    collect(sonde, "exec:env", "--", "true")
    for words in (["true"], ["-upload", "/bin/true"]):
        assert_refusal(collect(sonde, "exec:</dev/null env", *words, status=1).run,
                       "docker exec -i")


def test_missing_tool_is_named(sonde, tmp_path):
    for name in ("sh", "uname", "mkdir", "chmod", "rm"):
        (tmp_path / name).symlink_to(shutil.which(name))
    assert_refusal(collect(sonde, f"exec:env PATH={tmp_path}", "true", status=1).run, "has no mv")


def test_agent_for_another_machine(sonde, tmp_path):
    foreign = bytearray(open("/bin/busybox", "rb").read(4096))
    foreign[18:20] = (181).to_bytes(2, "little")  # e_machine: k1om
    (tmp_path / "agent").write_bytes(foreign)
    assert_refusal(collect(sonde, "exec:env", "-agent", tmp_path / "agent", "true", status=1).run,
                   "does not run there", "built for that machine")
    assert not os.path.exists(sonde.cache / "sonde")


def test_script_suits_every_shell(sonde, tmp_path):
    """What a login shell is given has nothing that csh or fish would change, and old servers and
    adb take no longer line."""
    collect(sonde, f"shell:printf %s >{tmp_path}/line", "true", status=1)
    line = (tmp_path / "line").read_text()
    assert len(line) < 4000 and not set(line) & set("!\\\n") and line.count("'") == 2
    subprocess.run(["busybox", "sh", "-n", "-c", line.split("'")[1]], check=True)
