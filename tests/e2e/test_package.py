"""make install, the Debian package, the source archive and the man page."""
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from board import MODELS
from driver import ON_BOARD
from lab import BUILD, ROOT

pytestmark = pytest.mark.unsanitized


def output(*command, **settings):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE,
                          **settings).stdout


def make(*words):
    """Builds nothing anew, since other tests are using what is there."""
    output("make", "-o", "installable", f"BUILD={BUILD}", *words, cwd=ROOT,
           env=dict(os.environ, MAKEFLAGS=""))


def files(top):
    return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def version():
    return output(BUILD / "sonde", "version").split()[1]


@pytest.fixture(scope="module")
def deb(version):
    return BUILD / f"sonde_{version}_{output('dpkg', '--print-architecture').strip()}.deb"


@pytest.fixture(scope="module")
def unpacked(deb, tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    output("dpkg-deb", "--extract", deb, root)
    return root / "usr"


def test_install_and_uninstall(tmp_path, version):
    where = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/tools"]
    prefix = tmp_path / "a stage/opt/tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/other").touch()
    make("install", *where)
    assert files(prefix) > {
        "bin/sonde", "share/man/man1/sonde.1", "share/bash-completion/completions/sonde",
        "share/zsh/site-functions/_sonde", "share/doc/sonde/NOTICES", "share/doc/sonde/README.md",
        "share/doc/sonde/docs/login.md"}
    assert version in output(prefix / "bin/sonde", "version")
    assert output("man", "-M", prefix / "share/man", "-w", "sonde").startswith(str(prefix))
    make("uninstall", *where)
    assert files(tmp_path) == {"a stage/opt/tools/bin/other"}


def test_lintian(deb):
    done = subprocess.run(["lintian", "--allow-root", "--fail-on", "error", deb],
                          text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_package_names_every_library(deb, unpacked):
    """Both those that are linked and those that are loaded by name are strings in the program."""
    program = (unpacked / "bin/sonde").read_bytes()
    for for_targets in [*BUILD.glob("agent/*/sonde-agent"), *BUILD.glob("agent/*/*.so")]:
        program = program.replace(for_targets.read_bytes(), b"")
    names = {name.decode() for name in re.findall(rb"\0(lib[\w+-]+\.so\.\d+)(?=\0)", program)}
    assert {"libssh.so.4", "libpfm.so.4", "libdebuginfod.so.1"} < names
    related = re.findall(r"[\w.+-]+", output("dpkg-deb", "--field", deb, "Depends", "Recommends"))
    held = {Path(path).name for path in output(
        "dpkg", "--listfiles", *(name for name in related if re.match("lib|zlib", name))).split()}
    assert names - held == set()


def test_package_holds_every_agent_and_its_notices(unpacked):
    program = (unpacked / "bin/sonde").read_bytes()
    notices = (unpacked / "share/doc/sonde/copyright").read_text()
    for arch in ["x86_64", *(model.agent for model in MODELS.values())]:
        assert (BUILD / "agent" / arch / "sonde-agent").read_bytes() in program, arch
        linked = set(re.findall(r"/lib([\w-]+)\.a\(",
                                (BUILD / "agent" / arch / "sonde-agent.map").read_text()))
        assert "c" in linked and linked <= {"c", "gcc", "protobuf-c", "zstd"}, "add a notice"
    for holder in ("Rich Felker", "Dave Benson", "Yann Collet", "Free Software Foundation"):
        assert holder in notices


@pytest.mark.parametrize("kind, arch", [("server", "x86_64"), ("board", "aarch64")])
def test_packaged_program_collects(request, sonde, unpacked, build, monkeypatch, kind, arch):
    target = request.getfixturevalue(kind)
    monkeypatch.setattr("driver.PROGRAM", unpacked / "bin/sonde")
    program = build("split.c", "-static", cc=f"{arch}-linux-gnu-gcc")
    result = sonde.collect(target, program, "0.3", options=ON_BOARD)
    assert result.summary()["targets"][0]["arch"] == arch
    assert result.share_through("main", "sixty", "leaf") > 20


def test_source_archive(tmp_path, version):
    if subprocess.run("git rev-parse HEAD", shell=True, cwd=ROOT, capture_output=True
                      ).returncode or not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    make("dist", f"BUILD={tmp_path}")
    with tarfile.open(tmp_path / f"sonde-{version}.tar.gz") as archive:
        archive.extractall(tmp_path)
    tree = tmp_path / f"sonde-{version}"
    assert files(tree) == set(output("git", "ls-tree", "-rz", "--name-only", "HEAD",
                                     cwd=ROOT).split("\0")[:-1])
    assert "uninstall" in output("make", "help", cwd=tree, env=dict(os.environ, MAKEFLAGS=""))


def test_man_page_is_clean():
    page = BUILD / "package/sonde.1"
    assert output("mandoc", "-T", "lint", "-W", "warning", page) == ""
    shown = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True,
                           env=dict(os.environ, MANWIDTH="80", LC_ALL="C.UTF-8"), check=True)
    assert shown.stderr == "" and not re.search("@[A-Z]+@", shown.stdout)
    assert max(map(len, shown.stdout.splitlines())) <= 80
