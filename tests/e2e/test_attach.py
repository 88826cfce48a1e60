"""Processes that already run, the whole system, and more tasks than there are events for."""
import re
import subprocess

import pytest

from driver import assert_split
from lab import BUILD, wait_until
from running import Run, assert_whole, pids_named, spawn


def test_attach_by_pid_and_by_name(sonde, server, build):
    pid = spawn(server, server.put(build("steady.c"), "a-rather-long-program-name"))
    for how in (["-target-pid", pid], ["-target-process", "a-rather-long-program-name"]):
        with Run(sonde, server, *how) as run:
            run.await_samples(1000)
            assert assert_whole(run.stop())["exit_code"] is None
        assert f"hotspots of a-rather-long-program-name (process {pid})" in run.out
        assert_split(run.result, within=6)
        assert "a-rather-long-program-name" in run.result.shares("Process", "-group-by", "process")
    wait_until(lambda: list(server.processes()) == [pid], "only the process to be left")


def test_attach_to_a_wrapper_follows_its_children_to_its_end(sonde, server, build):
    split = server.put(build("split.c"))
    script = f"{server.put(build('steady.c'))} & read go </tmp/go; kill $!; {split} 0.5; true"
    server.sh("mkfifo /tmp/go")
    with Run(sonde, server, "-target-pid", spawn(server, f"sh -c '{script}'")) as run:
        run.await_samples(300)
        server.sh("echo >/tmp/go")
        assert run.finish().summary()["stop_reason"] == "the process exited"
    times = {row["Process"]: float(row["CPU Time"])
             for row in run.result.rows("hotspots", "-group-by", "process")}
    assert times["steady"] > 0.25 and times["split"] == pytest.approx(0.5, abs=0.05)


def test_threads_that_begin_during_an_attach_count_once(sonde, server, build):
    pid = spawn(server, f"{server.put(build('churn.c'))}")
    wait_until(lambda: len(list(server.path(f"/proc/{pid}/task").iterdir())) > 300, "threads")
    result = sonde.collect(server, options=["-target-pid", pid, "-d", "1.5"])
    summary = result.summary()
    sampled = summary["samples"] * summary["sampling_interval_s"]
    assert 0.6 < sampled / summary["counted_cpu_time_s"] < 1.05  # the rest is in making threads
    assert result.share_through("runner") > 90


def test_no_samples_say_why(sonde, server):
    def attach(*how, status=1):
        return sonde.collect(server, options=[*how, "-d", "0.5"], status=status)
    sleepers = [spawn(server, "sleep 1000") for _ in range(2)]
    assert "the process slept" in attach("-target-pid", sleepers[0], status=0).warnings()
    assert f"({sleepers[0]}, {sleepers[1]})" in attach("-target-process", "sleep").run.err
    assert "no process is named" in attach("-target-process", "absent").run.err
    missing = attach("-target-pid", "999999")
    assert "no process 999999" in missing.run.err and not missing.dir.exists()
    spawn(server, "sh -c 'sleep 0.1 & echo $! >/tmp/zombie; exec sleep 1000'")
    zombie = wait_until(lambda: server.sh("sleep 0.3; cat /tmp/zombie").strip(), "its pid")
    assert "already exited" in attach("-target-pid", zombie).run.err


def test_other_users_are_not_permitted(sonde, server, as_root):
    pid = spawn(server, "sleep 1000", user="root")
    error = sonde.collect(server, options=["-target-pid", pid], status=1).run.err
    assert "not permitted" in error and "belongs to user 0" in error
    if int(server.sh("cat /proc/sys/kernel/perf_event_paranoid")) > 0:
        assert "perf_event_paranoid=0" in sonde.collect(server, status=1).run.err


def test_system_wide_on_one_cpu(sonde, server, build, as_root):
    cpu = server.sh("taskset -cp $$").split()[-1].replace("-", ",").split(",")[-1]
    spawn(server, f"taskset -c {cpu} {server.put(build('steady.c'))}")
    result = sonde.collect(server, options=["-cpu-mask", cpu, "-d", "2"], user="root")
    assert f"the whole system, on CPUs {cpu}" in result.run.out
    assert result.summary()["cpu_time_s"] == pytest.approx(2, rel=0.1)
    assert result.share_through("main", "sixty", "leaf", options=["-filter", "process=steady"]
                                ) == pytest.approx(60, abs=10)
    assert "no CPU 8000" in sonde.collect(server, options=["-cpu-mask", "8000"], user="root",
                                          status=1).run.err


@pytest.mark.parametrize("user, limit", [("tester", "-n 1024"), ("root", "-n 1024"),
                                         ("tester", "-Sn 64")])
def test_2000_threads_under_a_descriptor_limit(request, sonde, make_server, build, user, limit):
    if user == "root":
        request.getfixturevalue("as_root")
    threads = 2000 if limit == "-n 1024" else 40
    server = make_server(sshd=[f'ForceCommand ulimit {limit}; eval "$SSH_ORIGINAL_COMMAND"'])
    pid = spawn(server, f"{server.put(build('crowd.c'))} {threads}")
    wait_until(lambda: len(list(server.path(f"/proc/{pid}/task").iterdir())) > threads, "threads")
    with Run(sonde, server, "-target-pid", pid, user=user) as run:
        run.await_samples(500)
        server.sh(f"kill -USR1 {pid}")
        wait_until(lambda: run.result.share_through("late") > 15, "the late thread to be found")
        result = run.stop()
    assert result.share_through("early") + result.share_through("late") > 98
    summary = result.summary()
    assert summary["cpu_time_s"] == pytest.approx(summary["counted_cpu_time_s"], rel=0.1)
    assert ("the busiest were sampled" in result.warnings()) == (
        user == "tester" and threads == 2000)


@pytest.mark.unsanitized
def test_20000_short_processes_get_their_share(sonde, server, build, as_root):
    spawn(server, f"nice -n 19 {server.put(build('steady.c'))}")
    result = sonde.collect(server, server.put(build("swarm.c")), "20000", user="root")
    brief, used = map(float, re.search(r"brief (\S+) all (\S+)", result.run.out).groups())
    summary = result.summary()
    sampled = summary["samples"] * summary["sampling_interval_s"]
    print(f"brief {brief} s, all {used} s, sampled {sampled} s, "
          f"{result.share_through('brief'):.1f}% in brief")
    # Inherited events give a tenth. In a VM, timers come late on a CPU that was just idle.
    assert sampled * result.share_through("main", "brief") / 100 == pytest.approx(brief, rel=0.45)
    assert sampled == pytest.approx(used, rel=0.3)
    assert "steady" not in result.shares("Process", "-group-by", "process")


def test_short_processes_without_privilege_are_an_explained_gap(sonde, server, build):
    result = sonde.collect(server, server.put(build("swarm.c")), "2000")
    if int(server.sh("cat /proc/sys/kernel/perf_event_paranoid")) <= 0:
        pytest.skip("every user may sample whole CPUs here")
    brief = float(re.search(r"brief (\S+)", result.run.out)[1])
    assert result.summary()["cpu_time_s"] > brief
    assert "part of an interval unsampled" in result.warnings()


@pytest.mark.parametrize("limit", ["", "ulimit -l 0;"])
def test_two_collections_share_a_target_and_a_cache(request, sonde, make_server, build, limit):
    if limit:
        request.getfixturevalue("own_locked_memory")
    server = make_server(sshd=[f'ForceCommand {limit} eval "$SSH_ORIGINAL_COMMAND"'])
    program = server.put(build("steady.c"))
    one, two = (Run(sonde, server, "--", program) for _ in range(2))
    with one, two:
        one.await_samples(400)
        two.await_samples(400)
        assert len(pids_named(server, "steady")) == 2
        results = [one.stop(), two.stop()]
    for result in results:
        assert result.summary()["status"] == "complete"
        assert result.share_through("main", "sixty", "leaf") == pytest.approx(60, abs=10)
        assert ("lock rings of only" in result.warnings()) or not limit
    assert len(server.files()) == 2


@pytest.mark.parametrize("agent", sorted(BUILD.glob("agent/*/sonde-agent")),
                         ids=lambda path: path.parent.name)
def test_agent_loads_with_64_kib_pages(agent):
    headers = subprocess.check_output(["readelf", "-lW", agent], text=True)
    loads = [[int(word, 16) for word in (*line.split()[1:3], line.split()[-1])]
             for line in headers.splitlines() if line.split()[:1] == ["LOAD"]]
    assert loads and all(align >= 65536 and (address - offset) % 65536 == 0
                         for offset, address, align in loads)
