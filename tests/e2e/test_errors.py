"""Every refusal names its cause and a remedy, and leaves nothing behind."""
import json
import re

import pytest

from driver import assert_refusal
from lab import HOME, TESTER_ID, free_port


@pytest.mark.parametrize("words, phrases", [
    ("command status -format csv", ["no table", "json"]),
    ("colect hotspots", ["unknown action", "'collect'"]),
    ("collect hotspot -- true", ["unknown analysis", "'hotspots'"]),
    ("collect hotspots -target-sytem x -- true", ["unknown option", "'-target-system'"]),
    ("collect hotspots -target x -- true", ["unknown option"]),
    ("collect hotspots -r", ["lacks its value"]),
    ("collect hotspots -r a -r b -- true", ["given twice"]),
    ("collect hotspots -k sampling-intervall=1 -- true", ["'sampling-interval'"]),
    ("collect hotspots -k sampling-interval=nan -- true", ["0.01 to 1000"]),
    ("collect hotspots -t ssh:host:99999 -- true", ["no port"]),
    ("collect hotspots -t ssh:-oProxyCommand=x -- true", ["names no host"]),
    ("collect hotspots -env A -- true", ["NAME=VALUE"]),
    ("collect hotspots -limit 3 -- true", ["no option of 'collect'"]),
    ("report hotspot", ["unknown report", "'hotspots'"]),
    ("report hotspots -group-by modul", ["'module'"]),
    ("report hotspots -filter module", ["COLUMN=VALUE"]),
    ("report hotspots -limit -1", ["whole number"]),
    ("report hotspots -format xml", ["text, csv, json"]),
    ("export", ["-format folded"]),
    ("report summary -format html", ["'sonde export -format html -o FILE'"]),
    ("import", ["'sonde import perf.data'"]),
    ("self-check lab", ["'lab'", "-target-system TARGET"]),
    ("diff a b", ["-r BASE -r NEW"]),
    ("diff -r a -r b -format xml", ["json, svg"]),
    ("record -g true", ["'sonde collect hotspots -- PROGRAM'"]),
    ("collect hotspots -p 1", ["'-target-pid PID'"]),
    ("collect hotspots -zzzzzzzz", ["'sonde help collect'"]),
    ("collect hotspots -r -d 5 true", ["-r lacks its value"]),
    ("collect hotspots -detach true", ["-duration or -data-limit"]),
    ("collect hotspots -ranks 0 true", ["needs a launcher"]),
    ("collect hotspots -t local -t exec:env -start-timeout x true", ["number of seconds"]),
])
def test_wrong_usage(sonde, words, phrases):
    assert_refusal(sonde.run(*words.split(), status=2), *phrases)
    assert not list(sonde.dir.iterdir())


def test_vtune_habits_are_accepted_with_a_note(sonde, may_sample):
    done = sonde.run("–c", "hs", "-mrte-mode=native", "-knob", "analyze-openmp=true", "—r", "./",
                     "true", "-r", "not ours")
    assert "typographic dash" in done.err and "-mrte-mode" in done.err
    assert "analyze-openmp" in done.err and (sonde.dir / "data.0").is_dir()


def test_vtune_forms_of_values(sonde, may_sample):
    done = sonde.run("-c", "hs", "-r", "one", "-no-auto-finalize", "-trace-mpi", "true")
    assert "raw data is in one" in done.err and "-trace-mpi" in done.err
    sonde.run("-finalize", "-r", "one/one.vtune", "-finalization-mode=full", "-search-dir=all:rp=.")
    assert_refusal(sonde.run("-finalize", "-search-dir", "sym:r=absent", status=(1, 2)), " absent")
    assert "Function,CPU Time" in sonde.run("-R", "hotspots", "-report-width", "0", "-format=csv",
                                            "-csv-delimiter=comma").out
    assert "no effect" in sonde.run("export", "-format=folded", "-csv-delimiter=comma").err


def test_help_version_and_choices(sonde):
    assert "-target-system" in sonde.run("help", "collect").out
    assert sonde.run("collect", "--help").out == sonde.run("help", "collect").out
    assert "sampling-interval" in sonde.run("help", "hotspots").out
    assert "sampling-interval" in sonde.run("collect", "hotspots", "-knob", "?").out
    assert "gpu-sampling-interval" not in sonde.run("help", "hotspots").out
    assert sonde.run("help", "top-down").out == sonde.run("help", "report").out
    assert "locksandwaits" in sonde.run("help", "threading").out
    assert "-duration SECONDS" in sonde.run("help", "-d").out
    assert "source-line" in sonde.run("report", "hotspots", "-group-by", "?").out
    assert re.search(r"agent x86_64 .*agent aarch64", sonde.run("version").out, re.S)


def test_unknown_host(sonde):
    # No resolver is asked about a name with an empty label.
    done = sonde.run("collect", "hotspots", "-ssh-config", "/dev/null", "-t", "ssh:no..such",
                     "--", "true", status=1)
    assert_refusal(done, "unknown host no..such")


def test_nothing_listens(sonde):
    done = sonde.run("collect", "hotspots", "-ssh-config", "/dev/null", "-t",
                     f"127.0.0.1:{free_port()}", "--", "true", status=1)
    assert_refusal(done, "Connection refused")


def test_refused_login(sonde, server):
    assert_refusal(sonde.collect(server, "true", user="stranger", status=1).run,
                   "refused the login as stranger", "ssh-copy-id")


@pytest.mark.parametrize("program, phrase", [
    ("./absent", f"no such program: ./absent (from {HOME})"), ("absent", "-upload"),
    ("/etc/passwd", "chmod +x"), ("/usr", "is a folder"), ("./mine", "interpreter"),
    ("mine", "write ./mine"),
])
def test_program_does_not_start(sonde, server, tmp_path, program, phrase):
    (tmp_path / "mine").write_text("#!/no/such/interpreter\n")
    (tmp_path / "mine").chmod(0o755)
    server.put(tmp_path / "mine")
    assert_refusal(sonde.collect(server, program, status=1).run, phrase)
    assert not list(sonde.dir.iterdir())


def test_unsupported_architecture(sonde, tmp_path):
    (tmp_path / "uname").write_text("#!/bin/sh\necho Linux sparc64\n")
    (tmp_path / "uname").chmod(0o755)
    done = sonde.run("collect", "hotspots", "-t", f"exec:env PATH={tmp_path}:/bin", "--", "true",
                     status=1)
    assert_refusal(done, "unsupported architecture", "sparc64", "x86_64")


def test_folders_are_tried_in_turn(sonde, make_server):
    server = make_server(prepare="""mount -o remount,bind,ro /home
        mount -o remount,bind,noexec /tmp
        mount -t tmpfs -o size=64k small /var/tmp
        ln -s /run/sanitizer /dev/shm/sonde-$(id -u tester)
        mkdir -m 1777 "/run/it's here"
    """)
    assert_refusal(sonde.collect(server, "true", status=1).run, "no usable folder",
                   ".cache/sonde (cannot be made)", f"/tmp/sonde-{TESTER_ID} (mounted noexec)",
                   f"/var/tmp/sonde-{TESTER_ID} (read-only or full)", "is a link",
                   "-target-install-dir")
    assert server.files() == [f"/dev/shm/sonde-{TESTER_ID}"]
    sonde.collect(server, "true", options=["-target-install-dir", "/run/it's here"])
    server.path(f"/dev/shm/sonde-{TESTER_ID}").unlink()
    sonde.collect(server, "true")
    assert [path[:33] for path in server.files()] == [f"/dev/shm/sonde-{TESTER_ID}/sonde-agent-"]


def test_result_is_never_overwritten(sonde, may_sample):
    result = sonde.collect(None, "true")
    before = (result.dir / "data.0/stream").read_bytes()
    done = sonde.run("collect", "hotspots", "-r", result.dir, "--", "echo", "ran", status=1)
    assert_refusal(done, "already exists", "-result-dir")
    assert (result.dir / "data.0/stream").read_bytes() == before


def test_missing_and_newer_results(sonde, may_sample):
    assert_refusal(sonde.run("report", "summary", status=1), "no result in this folder")
    assert_refusal(sonde.run("report", "summary", "-r", "/usr", status=1), "holds no sonde result")
    meta = sonde.collect(None, "true").dir / "sonde-result.json"
    meta.write_text(json.dumps(dict(json.loads(meta.read_text()), format=99)))
    assert_refusal(sonde.run("report", "summary", status=1), "format 99", "newer sonde")
