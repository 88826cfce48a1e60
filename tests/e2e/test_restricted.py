"""Targets that refuse perf_event_open, where ptrace samples, and those with Linux 2.6.38."""
import os
import platform
import re
from pathlib import Path

import pytest

from driver import Result, assert_split
from lab import wait_until
from running import Run, spawn

PTRACE = ["-knob", "sampling-mode=ptrace"]
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
SCOPE = int(YAMA.read_text()) if YAMA.exists() else 0

pytestmark = [pytest.mark.twice,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="written for x86-64"),
              pytest.mark.skipif(SCOPE > 1, reason="Yama forbids ptrace here")]


@pytest.fixture
def restricted(make_server, build):
    def make(kind):
        server = make_server(sshd=[
            f'ForceCommand exec /run/restricted {kind} sh -c "$SSH_ORIGINAL_COMMAND"'])
        server.path("/run/restricted").write_bytes(build("restricted.c").read_bytes())
        server.path("/run/restricted").chmod(0o755)
        return server
    return make


def assert_time_is_right(result):
    used = float(re.search(r"used (\S+) s", result.run.out)[1])
    summary = result.summary()
    assert summary["samples"] * summary["sampling_interval_s"] == pytest.approx(used, rel=0.08)


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_ptrace_takes_over_in_a_container(sonde, restricted, build, flags):
    server = restricted("container")
    result = sonde.collect(server, "sh", "-c", f"{server.put(build('split.c', *flags))}; exit 7")
    assert_split(result, within=4)
    assert_time_is_right(result)
    assert (result.summary()["sampler"], result.summary()["exit_code"]) == ("ptrace", 7)
    assert result.whole_share() > 98
    assert "--cap-add PERFMON" in result.warnings()
    assert result.shares("Process", "-group-by", "process")["split"] > 90


def test_the_program_does_not_notice(sonde, server, build):
    program = server.put(build("undisturbed.c"))
    result = sonde.collect(server, program, options=[*PTRACE, "-knob", "sampling-interval=0.2"])
    assert result.run.out.startswith("undisturbed\n"), result.run.out + result.run.err
    assert result.summary()["samples"] > 100


def test_no_wait_ends_early_while_the_tracer_is_not_looking(sonde, server, build):
    result = sonde.collect(server, server.put(build("undisturbed.c")),
                           options=[*PTRACE, "-start-paused"])
    assert result.run.out.startswith("undisturbed\n"), result.run.out + result.run.err


def test_attach_must_be_asked_for(sonde, restricted, build):
    server = restricted("container")
    pid = spawn(server, server.put(build("steady.c")))
    refused = sonde.collect(server, options=["-target-pid", pid], status=1)
    assert "sampling-mode=ptrace" in refused.run.err
    if SCOPE:
        refused = sonde.collect(server, options=["-target-pid", pid, *PTRACE], status=1)
        assert "ptrace_scope" in refused.run.err
        return
    with Run(sonde, server, "-target-pid", pid, *PTRACE) as run:
        run.await_samples(1500)
        run.stop()
    assert_split(run.result, within=7)
    wait_until(lambda: list(server.processes()) == [pid], "only the process to be left")
    status = server.path(f"/proc/{pid}/status").read_text()
    assert "TracerPid:\t0\n" in status and "State:\tR" in status


@pytest.mark.unsanitized  # LeakSanitizer needs ptrace too
def test_no_sampler_at_all(sonde, restricted):
    result = sonde.collect(restricted("sealed"), "touch", "ran", status=1)
    assert "--cap-add" in result.run.err and not result.dir.exists()


def test_a_card_with_linux_2_6_38(sonde, restricted, build, as_root):
    card = restricted("2.6.38")
    card.configure("User root")  # as on a card
    sonde.env["SONDE_SSH_CONFIG"] = str(card.config)
    flags = ["-fno-omit-frame-pointer"]
    run = sonde.run("-collect", "advanced-hotspots", "--target-system=mic-native:2", "--",
                    "sh", "-c", f"exec {card.put(build('split.c', *flags))}")
    result = Result(sonde, next(sonde.dir.glob("r000*")))
    result.run = run
    assert_split(result)
    assert_time_is_right(result)
    assert result.whole_share() > 95 and "-fno-omit-frame-pointer" in result.warnings()
    assert result.shares("Process", "-group-by", "process")["split"] > 90

    spawn(card, card.put(build("steady.c", *flags)))
    sonde.run("-target-system=mic-native:0", "-c", "advanced-hotspots", "-d", "5")
    result = Result(sonde, next(sonde.dir.glob("r001*")))
    stacks = result.stacks("-filter", "process=steady")
    assert result.share_through("main", "sixty", "leaf", stacks=stacks) == pytest.approx(60, abs=8)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_times_count_from_the_first_sample_of_any_worker(sonde, restricted, build):
    """Before Linux 4.1, nothing else relates the samples' clock to the start."""
    card = restricted("2.6.38")
    sonde.cpus_per_worker = 1
    steps = "cpu 1 early 0.1 sleep 0.5 cpu 0 late 0.05".split()
    result = sonde.collect(card, card.put(build("spender.c")), *steps,
                           options=["-knob", "sampling-interval=5"])
    first = result.shares("Function", "-time-filter", "0:0.55")
    assert result.lanes() == {0, 1} and "early" in first and "late" not in first
