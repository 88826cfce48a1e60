"""The commands, messages, links and paths that the docs show."""
import os
import re
import shlex
import shutil
import subprocess

import pytest

from driver import PROGRAM, TIMEOUT_S
from lab import BUILD, IS_ROOT, ROOT
from running import spawn

pytestmark = pytest.mark.unsanitized

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
# The commands of these are carried out, in their order. Those of the others are only parsed.
GUIDES = [page for page in PAGES if re.match(r"README|docs/(guide|from)-", page)]
# Other tests have these, which are slow or take a cluster.
NOT_RUN = r"\bmake |\b(srun|mpirun) |self-check"
NEEDS_ROOT = r"root@"
# Each drops its own words, and hands the rest to the tests' server.
LAUNCHER = """#!/usr/bin/python3
import os, shlex, sys
line = shlex.join(sys.argv[sys.argv.index("sh"):])
os.execvp("ssh", ["ssh", "-F", os.environ["SONDE_SSH_CONFIG"], "lab", line])
"""


def code_lines(page):
    """The lines of its blocks of code, with continued ones joined, and without their prompts."""
    text = re.sub(r"\\\n\s*", "", (ROOT / page).read_text())
    fenced = "".join(re.findall(r"^```.*?\n(.*?)^```", text, re.M | re.S)).splitlines()
    return [line.strip().removeprefix("$ ") for line in re.findall(r"^    .*", text, re.M) + fenced]


def invocations(line):
    """The words after each `sonde` that is run in a line of shell."""
    if not re.search(r"(^|\| |&& |^(srun|mpi\w+|sudo|\w+=)\S* (.* )?)sonde [a-z-]", line):
        return
    lexer = shlex.shlex(re.sub(r" \[(-[^]]*)\]", r" \1", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = None
    for word in [*lexer, ";"]:
        if words is not None and word[:1] in tuple("|&;<>"):
            yield words
            words = None
        elif words is not None:
            words.append(word)
        elif word == "sonde":
            words = []


def assert_accepted(*commands):
    words = [word for command in commands for word in (";", *command)][1:]
    done = subprocess.run([BUILD / "tools/grammar", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_command_parses():
    commands = {tuple(words) for page in PAGES for line in code_lines(page)
                for words in invocations(line)}
    assert len(commands) > 80
    assert_accepted(*commands)
    with pytest.raises(AssertionError, match="unknown knob"):
        assert_accepted(["help"], ["collect", "hotspots", "-knob", "absent=1"], ["version"])


def test_every_make_target_exists():
    targets = re.findall(r"^([a-z0-9-]+) ", subprocess.check_output(
        ["make", "help"], cwd=ROOT, text=True, env=dict(os.environ, MAKEFLAGS="")), re.M)
    for page in PAGES:
        for line in code_lines(page) + re.findall(r"`([^`\n]*)`", (ROOT / page).read_text()):
            for goals in re.findall(r"(?:^|&& |sudo )make((?: [a-z][a-z0-9-]*(?= |$))+)", line):
                assert set(goals.split()) <= set(targets), f"{page}: {line}"


@pytest.fixture
def stage(sonde, server, build):
    """Gives every host name, container and file of the examples a stand-in."""
    app = build("example.c", "-g", name="app")
    for name in ("app", "nginx"):
        server.put(app, name)
    for folder in ("bin", "build/agent/vendor", "src"):
        (sonde.dir / folder).mkdir(parents=True)
    for path in ("app", "build/app"):
        shutil.copy(app, sonde.dir / path)
    shutil.copy(BUILD / "agent/x86_64/sonde-agent", sonde.dir / "build/agent/vendor")
    (sonde.dir / "bin/sonde").symlink_to(PROGRAM)
    for name in ("docker", "kubectl"):
        (sonde.dir / "bin" / name).write_text(LAUNCHER)
        (sonde.dir / "bin" / name).chmod(0o755)
    # Its one entry, `Host *`, leads every name to the server on loopback.
    sonde.env.update(SONDE_SSH_CONFIG=str(server.config), HOME=str(sonde.dir),
                     PATH=f"{sonde.dir}/bin:{sonde.env['PATH']}")
    spawn(server, "./nginx")


def shortened(line):
    line = re.sub(r"(-d|-duration) 10\b", r"\1 0.5", line)
    return re.sub(r"\[\d+-\d+\]", "[1-2]", line).replace("user@", "tester@")


@pytest.mark.parametrize("page", GUIDES)
def test_guide_runs(sonde, stage, page):
    lines = [line for line in code_lines(page) if not re.search(NOT_RUN, line)
             and (any(invocations(line)) or line.startswith("perf "))]
    assert lines
    if not IS_ROOT and re.search(NEEDS_ROOT, "\n".join(lines)):
        pytest.skip("needs root")
    for line in lines:
        done = subprocess.run(["bash", "-o", "pipefail", "-c", shortened(line)], cwd=sonde.dir,
                              env=sonde.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, timeout=TIMEOUT_S, start_new_session=True)
        assert done.returncode == 0, f"{line}\n{done.stderr.decode()}"


def test_quoted_messages_exist():
    sources = "\0".join(path.read_text() for top in ("host", "target-agent")
                        for path in (ROOT / top).rglob("*.c"))
    texts = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r'"\s+"', "", sources))
    quotes = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quotes) > 30

    def exists(quote):
        pattern = re.compile(".*".join(re.escape(part.strip()) for part in quote.split("…")))
        return any(map(pattern.search, texts))
    assert [quote for quote in quotes if not exists(quote)] == []


def anchors(path):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", path.read_text(), re.M)}


def test_links_and_paths_lead_somewhere():
    broken = []
    for page in PAGES:
        text = (ROOT / page).read_text()
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
            name, _, anchor = link.partition("#")
            path = (ROOT / page).parent / name if name else ROOT / page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page}: {link}")
        for path in re.findall(r"`((?:host|tests|cross|proto|target-agent)/[\w./*-]*)`", text):
            if not list(ROOT.glob(path.rstrip("/"))):
                broken.append(f"{page}: {path}")
    assert broken == []


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []
