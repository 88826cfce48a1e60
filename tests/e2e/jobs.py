"""What the tests of parallel jobs share."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from driver import AGENT, TIMEOUT_S, Result
from lab import wait_until

AGENT_OPTIONS = ["-agent", AGENT] if AGENT else []
LAUNCHERS_OWN = ("SLURM_", "OMPI_", "PMI_", "PMIX_", "MPI_", "PALS_", "FLUX_")


def plain_environment(sonde):
    """The user's, without what a launcher that runs these tests has set."""
    return {name: value for name, value in sonde.env.items() if not name.startswith(LAUNCHERS_OWN)}


def collect(sonde, *options, analysis="hotspots"):
    """The command of a rank, up to and with its `--`."""
    agent = [] if "-agent" in options else AGENT_OPTIONS
    return sonde.command("-collect", analysis, *agent, *options, "--")


def result_of(sonde, name="job"):
    return Result(sonde, sonde.dir / name)


def summaries(text):
    return len(re.findall(r"^ +Result +\S", text, re.MULTILINE))


def streams(result):
    return sorted(int(path.parent.suffix[1:]) for path in result.dir.glob("data.*/stream"))


def processes_in(folder):
    """The names, by pid, of the living processes whose working folder that is."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.path.samefile(process / "cwd", folder):
                found[int(process.name)] = (process / "comm").read_text().strip()
        except OSError:
            continue
    return found


def await_nothing_left(sonde):
    wait_until(lambda: not processes_in(sonde.dir), "the job's processes to end", 30)


def end_all_in(folder):
    """Only a test's own processes work in its folder."""
    for pid in processes_in(folder):
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue


def finish(process):
    """Waits for a process, and gives it with its output in `out` and `err`."""
    process.out, process.err = process.communicate(timeout=TIMEOUT_S)
    assert "Sanitizer" not in process.err and "runtime error" not in process.err, process.err
    return process


def start(sonde, command, env, **settings):
    settings.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen([str(word) for word in command], cwd=sonde.dir, env=env, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            start_new_session=True, **settings)


def own_measures(text):
    """What each rank of workloads/imbalance.c says of itself."""
    return {int(rank): {"pid": int(pid), "computed": float(computed), "exchanged": float(exchanged)}
            for rank, pid, computed, exchanged in re.findall(
                r"rank (\d+) of \d+ pid (\d+) computed (\S+) exchanged (\S+)", text)}


def assert_measured(result, measures, what, function, slack_s=0):
    """Each rank's time in a function and its callees is within 5% of what the rank measured.

    Time without samples, as from a late timer, has a row of its own, and may be any function's.
    """
    for rank, measure in measures.items():
        rows = result.rows("top-down", "-filter", f"rank={rank}")
        found, missed = (sum(float(row["CPU Time:Total"]) for row in rows
                             if row["Function Stack"].strip() in names)
                         for names in ([function], ["[not sampled]", "[kernel, not sampled]"]))
        assert (0.95 * measure[what] - missed - slack_s <= found
                <= 1.05 * measure[what] + slack_s), (rank, found, missed, measure)


@pytest.fixture(name="user")
def user_fixture(sonde, may_sample):
    """As `sonde`, and whatever a failed test leaves running is ended."""
    sonde.env = plain_environment(sonde)
    yield sonde
    end_all_in(sonde.dir)
