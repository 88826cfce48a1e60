"""Completion, by pressing Tab in a real bash and a real zsh."""
import os
import re

import pexpect
import pytest

from lab import BUILD

pytestmark = pytest.mark.unsanitized

SHELLS = {
    "bash": (["--norc", "--noprofile"], f"source {BUILD}/package/sonde.bash"),
    "zsh": (["-f"], f"fpath=({BUILD}/package $fpath); autoload -U compinit; compinit -u -D"),
}


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    """Gives the words that sonde would get after some keys, and all that the shell showed."""
    home = tmp_path_factory.mktemp("home")
    (home / "r000hs").mkdir()
    (home / "r000.txt").touch()
    (home / "my key").touch()
    (home / "config").write_text("Host board-7 gate\n  User me\nHost *.lab !other\n")
    options, setup = SHELLS[request.param]
    child = pexpect.spawn(request.param, options, cwd=home, encoding="utf-8", timeout=60,
                          dimensions=(200, 200),
                          env={"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "vt100",
                               "SONDE_SSH_CONFIG": str(home / "config"), "INPUTRC": "/dev/null"})
    child.delaybeforesend = None
    # Keys that arrive before the prompt would be read by the terminal, and not the line editor.
    child.sendline(f"{setup}; sonde() {{ printf '<%s>' \"$@\"; }}; PS1=ready''#")
    child.expect("ready#")

    def press(keys):
        child.sendline(f"sonde {keys}")
        child.expect(r"((?:<[^<>%\r\n]*>)+)")
        words, shown = re.findall("<(.*?)>", child.match[1]), child.before
        child.expect("ready#")
        return words, shown
    yield press
    child.close(force=True)


# The Z shows whether a space was added.
@pytest.mark.parametrize("keys, line", [
    ("coll\tZ", "collect Z"),
    ("collect hot\tZ", "collect hotspots Z"),
    ("--collect-with run\t", "--collect-with runsa"),
    ("-q -R top\t", "-q -R top-down"),
    ("-self\t", "-self-check"),
    ("command -r x rec\t", "command -r x reconnect"),
    ("help thr\t", "help threading"),
    ("collect hs -target-sy\tZ", "collect hs -target-system Z"),
    ("collect hs --upl\t", "collect hs --upload"),
    ("report hotspots -upl\tZ", "report hotspots -uplZ"),
    ("collect hs -k sampling-m\tp\tZ", "collect hs -k sampling-mode=ptrace Z"),
    ("collect hs --knob=sampling-mode=h\t", "collect hs --knob=sampling-mode=hw"),
    ("-c=hs -finalization-mode=d\t", "-c=hs -finalization-mode=deferred"),
    ("export -format sp\t", "export -format speedscope"),
    ("diff -format s\t", "diff -format svg"),
    ("report hotspots -format s\tZ", "report hotspots -format sZ"),
    ("report hotspots -group-by thread,mod\t", "report hotspots -group-by thread,module"),
    ("report hotspots -filter mod\tZ", "report hotspots -filter module=Z"),
    ("report summary -r r0\tZ", "report summary -r r000hs/Z"),
    ("report summary --result-dir=r0\tZ", "report summary --result-dir=r000hs/Z"),
    ("import r000.\t", "import r000.txt"),
    ("clean -t ss\tme@bo\tZ", "clean -t ssh:me@board-7 Z"),
    ("clean -t board-7,g\t", "clean -t board-7,gate"),
    ("clean -t @conf\t", "clean -t @config"),
    ("collect hs -t ssh:me@gate thr\tZ", "collect hs -t ssh:me@gate thrZ"),
    ("collect hs -- ./r000.\t -upl\tZ", "collect hs -- ./r000.txt -uplZ"),
])
def test_tab(shell, keys, line):
    assert shell(keys)[0] == line.split()


def test_file_with_a_space(shell):
    assert shell("clean -identity my\t")[0] == ["clean", "-identity", "my key"]


def test_choices_are_listed(shell):
    shown = shell("export -format \t\t")[1]
    assert all(name in shown for name in ("folded", "html", "pprof", "sqlite")), shown
