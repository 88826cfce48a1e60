"""Old results stay readable, and names that scripts use stay. promises.py stores both."""
import csv
import json
import os
import re
import shutil
import subprocess

import pytest

from driver import assert_refusal
from lab import BUILD
from promises import NAMES, STORE, current_names, expectations, outputs, stored_form, stored_results
from test_docs import assert_accepted

# Between them, these have every action and option that was promised for the first version.
COMMAND_LINES = """
collect hotspots -target-system ssh:u@h:22 -t mic-native:0 -watch b -ssh-config c -identity k -sudo
-c advanced-hotspots -agent a -target-install-dir d -target-tmp-dir d -ranks 0,8-15 -q -- app
--collect threading -upload -app-working-dir d -env K=V -return-app-exitcode -no-follow-child app
-collect concurrency -target-pid 1 -duration 1 -start-paused -resume-after 1 -ring-buffer 1
collect locksandwaits -target-process p -d 1 -data-limit 1 -detach -reconnect-timeout 1
collect system-overview -cpu-mask 0 -result-dir r -search-dir d -source-search-dir d -no-summary
collect performance-snapshot -dry-run -format json -finalization-mode deferred
collect uarch-exploration -knob pmu-collection-mode=summary -k sampling-interval=1
collect general-exploration -k sampling-mode=hw -k enable-stack-collection=true -k stack-size=8
-collect-with runsa -knob event-config=cycles:sa=1000 -finalization-mode fast
collect hpc-performance -mrte-mode native -target-duration-type short -run-pass-thru x
collect memory-access -finalization-mode none
collect gpu-offload -finalization-mode full
collect gpu-hotspots
command stop -r r
command pause
command resume
command status
command mark
command detach
command cancel
command reconnect
finalize -r r -search-dir d
report summary -format json -report-output f
-R hotspots -group-by function,module,process,thread,source-file,source-line,address -o f
report hotspots -group-by cpuid,host,rank,computing-task -format csv -csv-delimiter semicolon
report top-down -filter module!=m -time-filter 1:2 -inline-mode off -limit 1 -format text
report callstacks -sort-asc a -sort-desc b -column c -metric wait-time
report gprof-cc -source-object function=f
report hw-events
report timeline
diff -r a -r b -fail-above 10
export -format folded
export -format html
export -format svg
export -format pprof
export -format firefox
export -format speedscope
export -format sqlite
import perf.data -r r
self-check -format json
context-value-list
clean
help collect
version
""".strip().splitlines()


@pytest.mark.unsanitized
def test_command_lines_are_accepted_and_in_the_man_page():
    page = subprocess.check_output(["man", "-l", BUILD / "package/sonde.1"], text=True,
                                   env=dict(os.environ, LC_ALL="C", MANWIDTH="1000"))
    known = set(re.findall(r"[\w-]+", page))
    assert_accepted(*map(str.split, COMMAND_LINES))
    for line in COMMAND_LINES:
        words = line.split()
        dashed = {f"-{word.lstrip('-')}" for word in words if re.match(r"--?\w", word)}
        named = {word for word in words[:2] if re.fullmatch(r"[a-z][\w-]+", word)}
        assert (dashed | named) - known == set(), line


@pytest.mark.unsanitized
def test_no_name_is_lost(sonde, may_sample):
    promised = set(NAMES.read_text().splitlines())
    assert "column of report hotspots -format csv: CPU Time" in promised
    assert sorted(promised - current_names(sonde)) == []


def as_far_as(promised, found):
    """What was found, without the columns and keys that have been added since."""
    if isinstance(promised, dict) and isinstance(found, dict):
        return {key: as_far_as(promised[key], found[key]) for key in promised if key in found}
    if isinstance(promised, list) and isinstance(found, list) and len(promised) == len(found):
        return list(map(as_far_as, promised, found))
    return found


def assert_reports(sonde, result, promised):
    for view, text in outputs(sonde, result, promised).items():
        then, now = promised[view], stored_form(view, text)
        if view.endswith("csv"):
            then, now = (list(csv.DictReader(lines, delimiter="\t")) for lines in (then, now))
        assert as_far_as(then, now) == then, view


@pytest.mark.parametrize("stored", stored_results(), ids=lambda at: str(at.relative_to(STORE)))
def test_stored_result(sonde, stored):
    promised = json.loads(expectations(stored).read_text())
    assert re.search(";main;(heavy;leaf;count|step;descend;launch;churn) ", str(promised))

    result = shutil.copytree(stored, sonde.dir / "result")
    assert_reports(sonde, result, dict(list(promised.items())[:4]))
    for profile in list(result.rglob("*profile")):
        profile.unlink()
    sonde.run("finalize", "-r", result)
    assert list(result.rglob("*profile"))
    assert_reports(sonde, result, promised)


def test_each_format_is_stored(sonde):
    newest = int(re.search(r"result format (\d+)", sonde.run("version").out)[1])
    assert {result.parent.name for result in stored_results()} == {
        f"format-{number}" for number in range(1, newest + 1)}, "run 'make promise-results'"


@pytest.mark.parametrize("action", ["report summary", "export -format folded", "finalize",
                                    "command status", "diff -r newer"])
def test_newer_format_is_refused_and_left_alone(sonde, action):
    result = shutil.copytree(stored_results()[0], sonde.dir / "newer")
    meta = result / "sonde-result.json"
    meta.write_text(json.dumps(dict(json.loads(meta.read_text()), format=900, sonde="9.1.0")))

    def contents():
        return {path: path.read_bytes() for path in result.rglob("*") if path.is_file()}
    before = contents()
    assert_refusal(sonde.run(*action.split(), "-r", "newer", status=1), "format 900",
                   "sonde 9.1.0", "use a newer sonde")
    assert contents() == before
