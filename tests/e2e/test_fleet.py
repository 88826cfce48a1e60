"""Several targets in one command, over loopback."""
import csv
import json
import os
import re
import resource
import signal
import subprocess

import pexpect
import pytest

from driver import TIMEOUT_S
from fleets import (Fleet, FleetRun, cpu_times, descendants, is_running, lines_by_host,
                    stream_files)
from lab import make_key, wait_until
from running import Wire, await_idle

# However loaded the machine is, no sound target is left out.
PATIENT = ["-start-timeout", "120"]
QUIET = [*PATIENT, "-no-summary"]
NAMES = ["n1", "n2", "n3"]


@pytest.fixture
def fleet(tmp_path, server):
    """Gives a fleet in which n1, n2 and so on are all one server."""
    return lambda *hosts: Fleet(tmp_path, {"n? mic?": server}, *hosts)


def launchers(count, before=""):
    """Targets that are all this machine, and know their number as $N."""
    return [word for number in range(count) for word in ("-t", f"exec:{before}env N={number}")]


def test_output_is_whole_lines_with_their_host(sonde, fleet):
    script = ('for i in 1 2 3; do printf "%9000s" $i; sleep 0.01; echo .; echo e$i >&2; done; '
              "cat; printf open")
    run = sonde.collect(fleet("n[1-2]", "n3,N1", "local"), "sh", "-c", script, options=QUIET,
                        stdin=b"for nobody\n").run
    hosts = [*NAMES, os.uname().nodename]
    assert lines_by_host(run.out) == {
        host: [f"{i:9000}." for i in (1, 2, 3)] + ["open"] for host in hosts}
    errors = lines_by_host(run.err)
    assert [errors[host] for host in hosts] == [["e1", "e2", "e3"]] * 4
    assert re.search(r"4 targets started within [\d.]+ ms", run.err)


def test_a_reader_that_leaves_ends_the_programs(sonde, fleet):
    arguments, _ = sonde.collecting(fleet("n1,n2"), *QUIET, "-return-app-exitcode", "--", "yes")
    process = sonde.start(*arguments)
    assert process.stdout.readline().endswith(b": y\n")
    process.stdout.close()
    assert process.wait(TIMEOUT_S) == 128 + signal.SIGPIPE
    process.stderr.close()


def test_a_host_file_and_an_upload(sonde, fleet, build, tmp_path):
    (tmp_path / "hosts").write_text("# rack 1\r\nn1 slots=4\r\n\r\nn2:8\r\nn1\r\ngone\r\n",
                                    encoding="utf-16")
    result = sonde.collect(fleet(f"@{tmp_path}/hosts"), build("split.c"), 0.1,
                           options=[*QUIET, "-upload"], status=3)
    assert set(cpu_times(result, "-filter", "function=leaf")) == {"n1", "n2"}
    assert "sonde: gone: cannot connect" in result.run.err and "gone" in result.warnings()


def test_no_data_is_a_failure_and_leaves_no_result(sonde, fleet):
    for hosts, program, phrase in (("gone[1-2]", "true", "gone2: cannot connect"),
                                   ("n1,n2", "./absent", "n2: no such program")):
        result = sonde.collect(fleet(hosts), program, options=PATIENT, status=1)
        assert phrase in result.run.err and not result.dir.exists()


@pytest.mark.parametrize("hosts, phrase", [
    ("n[1-999999999]", "more than 4096"), ("n[3-1]", "no range"), ("n[1-2", "lacks a ']'"),
    ("n1,2", "is a number"), ("n1,-oProxyCommand=x", "names no host"), ("n1,$(id)", "no host"),
    ("n1,exec:env", "of its own"), ("@absent", "host file"), ("@/dev/null", "names no target"),
    ("@/dev/zero", "larger than"),
])
def test_bad_lists_are_refused(sonde, tmp_path, hosts, phrase):
    assert phrase in sonde.collect(Fleet(tmp_path, {}, hosts), "true", status=2).run.err


@pytest.mark.unsanitized
def test_many_targets_with_few_descriptors_and_bounded_fan_out(sonde, may_sample, tmp_path):
    # A login counts from the launcher's start until the agent's script begins.
    log = tmp_path / "log"
    arguments, result = sonde.collecting(
        None, *launchers(64, f"echo in >>{log}; sleep 0.02; echo out >>{log}; "), *QUIET,
        "-fan-out", 4, "-return-app-exitcode", "-knob", "enable-stack-collection=false",
        "-knob", "sampling-interval=100", "-finalization-mode", "none",
        "--", "sh", "-c", "echo $N; exit $((N < 7 ? 0 : N))")
    done = subprocess.run(sonde.command(*arguments), env=sonde.env, capture_output=True, text=True,
                          timeout=TIMEOUT_S, start_new_session=True,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 112)))
    assert done.returncode == 7, done.stderr
    assert sorted(int(line.split()[-1]) for line in done.stdout.splitlines()) == list(range(64))
    inside = most = 0
    for word in log.read_text().split():
        inside += 1 if word == "in" else -1
        most = max(most, inside)
    assert 1 < most <= 4


def test_a_hanging_target_is_left_out_and_ended(sonde, may_sample, tmp_path):
    hanging = f"exec:sleep 600 & echo $! >{tmp_path}/pid; wait; env"
    result = sonde.collect(None, "echo", "ran", status=3, options=[
        "-t", hanging, *launchers(1), "-start-timeout", 1, "-no-summary"])
    assert re.search("sleep 600.*: it did not answer.*-start-timeout", result.run.err)
    assert result.run.out == f"{os.uname().nodename}: ran\n"
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())), "the launcher to end")


def test_commands_reach_every_target(sonde, fleet, server, build):
    with FleetRun(sonde, fleet("n[1-3]"), *QUIET, "--", server.put(build("split.c")), 600) as run:
        run.await_each(NAMES)
        assert "on 3 targets" in run.command("pause").err
        assert run.states() == dict.fromkeys(NAMES, "paused")
        assert "\n  n2: paused, " in run.command("status").out
        run.command("resume")
        run.command("mark", "-label", "halfway")
        assert run.states() == dict.fromkeys(NAMES, "running")
        result = run.stop()
    assert result.summary()["status"] == "complete" and set(cpu_times(result)) == set(NAMES)
    assert all(b"halfway" in path.read_bytes() for path in result.dir.glob("data.*/stream"))
    assert "finished" in run.command("status").out
    await_idle(server)


def test_interrupt_and_cancel(sonde, fleet, server, build):
    program = server.put(build("split.c"))
    with FleetRun(sonde, fleet("n1,n2"), *QUIET, "--", program, 600) as run:
        run.await_each(["n1", "n2"])
        os.killpg(run.process.pid, signal.SIGINT)
        assert set(cpu_times(run.finish())) == {"n1", "n2"}
    with FleetRun(sonde, fleet("n1,n2"), *QUIET, "--", program, 600) as run:
        run.await_each(["n1", "n2"])
        run.command("cancel")
        assert not run.finish(status=1).dir.exists()
    await_idle(server)


def test_a_killed_controller_leaves_nothing_and_loses_nothing(sonde, fleet, server, build):
    targets = fleet("n1,n2")
    targets.config.write_text("Host n2\n  ProxyJump n1\n" + targets.config.read_text())
    with FleetRun(sonde, targets, *QUIET, "--", server.put(build("split.c")), 600) as run:
        run.await_each(["n1", "n2"])
        helpers = descendants(run.process.pid)
        assert len(helpers) >= 4  # two members, ssh, and its proxy
        run.kill()
        wait_until(lambda: not any(map(is_running, helpers)), "the controller's processes to end")
        assert "no controller" in run.command("stop").err
        run.command("reconnect")
    assert run.result.summary()["status"] == "complete"
    assert set(cpu_times(run.result, "-filter", "function=leaf")) == {"n1", "n2"}
    await_idle(server)


def test_detach_and_duration(sonde, fleet, server, build):
    result = sonde.collect(fleet("n1,n2"), server.put(build("split.c")), 600,
                           options=[*PATIENT, "-detach", "-duration", 0.5])
    assert "runs on 2 targets by itself" in result.run.err
    sonde.run("command", "reconnect", "-r", result.dir)
    assert result.summary()["status"] == "complete" and set(cpu_times(result)) == {"n1", "n2"}


def test_another_target_gives_what_a_dying_one_was_sending(sonde, make_server, build, tmp_path):
    program = tmp_path / "large"
    program.write_bytes(build("split.c").read_bytes() + os.urandom(3 << 20))
    program.chmod(0o755)
    slow, other = make_server(), make_server()
    for server in slow, other:
        server.put(program)
    slow.path("/home/tester/go").touch()
    script = "until [ -e go ]; do sleep 0.05; done; ./large 0.3"
    sonde.collect(slow, "true")  # installs the agent
    with Wire(slow) as wire:
        wire.bytes_per_s = 100_000
        with FleetRun(sonde, Fleet(tmp_path, {"slow": slow, "other": other}, "slow,other"),
                      *QUIET, "-reconnect-timeout", 0, "--", "sh", "-c", script) as run:
            wait_until(lambda: wire.carried > 150_000, "the slow one to be sending")
            other.path("/home/tester/go").touch()
            wait_until(lambda: run.states().get("other") != "running", "the other to end")
            wire.cut()
            result = run.finish(status=3)
    assert stream_files(result, "receipt.json")["other"]["fetched_bytes"] >= program.stat().st_size
    assert "other" in cpu_times(result, "-filter", "function=leaf")


def on_terminal(sonde, targets):
    arguments, _ = sonde.collecting(targets, *QUIET, "--", "echo", "logged in")
    program, *words = map(str, sonde.command(*arguments))
    return pexpect.spawn(program, words, cwd=sonde.dir, env=sonde.env, encoding="utf-8",
                         timeout=TIMEOUT_S)


def test_passwords_are_asked_for_one_at_a_time(sonde, make_server, tmp_path):
    servers = {name: make_server(password=f"secret-{name}") for name in NAMES}
    for name, server in servers.items():
        by_openssh = ["PreferredAuthentications password"] * (name != "n1")
        server.configure(*by_openssh, identity=False)
    child = on_terminal(sonde, Fleet(tmp_path, servers, "n[1-3]"))
    for _ in NAMES:
        child.expect(r"(n\d): tester@\S+ password: ")
        name = child.match[1]
        assert child.expect([pexpect.TIMEOUT, "password"], timeout=0.2) == 0
        child.sendline(f"secret-{name}")
    shown = child.read()
    assert child.wait() == 0 and shown.count("logged in") == 3 and "secret" not in shown


def test_a_passphrase_and_a_host_key_are_asked_about_once(sonde, fleet, server, tmp_path):
    server.authorize(make_key(tmp_path / "locked", passphrase="open sesame"))
    server.configure(f"IdentityFile {tmp_path}/locked", identity=False)
    server.known_hosts.write_text("")
    child = on_terminal(sonde, fleet("n[1-3]"))
    for prompt, answer in (("continue connecting.*\\? ", "yes"), ("for key .*: ", "wrong"),
                           ("for key .*: ", "open sesame")):
        child.expect(prompt)
        child.sendline(answer)
    shown = child.read()
    assert child.wait() == 0 and shown.count("logged in") == 3 and "sesame" not in shown


def test_other_actions_take_lists(sonde, fleet, server):
    targets = fleet("n1,gone,n2").options()
    values = json.loads(sonde.run("context-value-list", *targets, "-format", "json", status=3).out)
    assert values["targets"]["n2"]["hostname"] == os.uname().nodename
    assert "cannot connect" in values["targets"]["gone"]["error"]
    rows = csv.DictReader(sonde.run("context-value-list", *targets, "-format", "csv",
                                    status=3).out.splitlines(), delimiter="\t")
    assert [row["Host"] for row in rows if row["Key"] == "hostname"] == ["n1", "n2"]
    plans = lines_by_host(sonde.run("collect", "hotspots", "-dry-run", *targets, "true",
                                    status=3).out)
    assert plans["n1"] == plans["n2"] and "would sample" in plans["n1"][0]
    assert "removed 1 file" in sonde.run("clean", *targets, "-fan-out", 1, status=3).err
    assert not server.files()


@pytest.mark.unsanitized
def test_self_check_of_two(sonde, fleet, tmp_path):
    sonde.env["TMPDIR"] = str(tmp_path)
    found = json.loads(sonde.run("self-check", *fleet("n1,gone").options(), "-format", "json",
                                 status=3).out)["targets"]
    assert found["n1"]["analyses"]["hotspots"]["ready"] and "error" in found["gone"]
