"""What sonde says of a target without collecting: its facts, its events, and plans for it."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from machines import Disguised


def facts_of(sonde, *options):
    return json.loads(sonde.run("context-value-list", "-format", "json", *options).out)


def plan_of(sonde, analysis, *options):
    return json.loads(sonde.run("collect", analysis, "-dry-run", "-format", "json", *options,
                                "--", "app").out)["groups"]


def test_facts_of_a_target_are_its_own(sonde, make_server):
    server = make_server(prepare="mount -o remount,bind,noexec /dev/shm")
    facts = facts_of(sonde, *server.options())
    assert facts["kernel"] == os.uname().release
    assert facts["user.id"] == int(server.sh("id -u"))
    assert facts["cpu.count"] == os.sysconf("SC_NPROCESSORS_ONLN")
    for name in ("perf_event_paranoid", "kptr_restrict"):
        assert facts[name] == int(Path("/proc/sys/kernel", name).read_text())
    assert facts["pmu.software"] == "type 1"
    assert facts["probe.timer"] == "works"
    assert facts["folder./home/tester"].startswith("usable")
    assert facts["folder./dev/shm"].startswith("noexec")
    text = sonde.run("context-value-list", *server.options()).out
    assert [line.partition(": ")[0] for line in text.splitlines()] == list(facts)


def test_facts_of_a_hybrid_machine_with_gpus(tmp_path):
    if not all(map(os.path.isdir, ("/sys/class", "/sys/bus/pci/devices"))):
        pytest.skip("this machine's sysfs has no PCI bus to lay another over")

    def device(slot, kind, vendor, driver="", folder=None):
        files = {"class": kind, "vendor": vendor, "device": "0x0001",
                 "uevent": f"{driver}\nPCI_SLOT_NAME={slot}"}
        return {f"{folder or f'/sys/bus/pci/devices/{slot}'}/{name}": text + "\n"
                for name, text in files.items()}
    built_in = ("0000:00:02.0", "0x030000", "0x8086", "DRIVER=i915")
    sonde = Disguised(tmp_path, "alderlake", all_cpus=True, changes={
        **device(*built_in), **device(*built_in, "/sys/class/drm/card0/device"),
        **device(*built_in, "/sys/class/drm/renderD128/device"),
        **device("0000:01:00.0", "0x030200", "0xabcd"),
        **device("0000:02:00.0", "0x020000", "0x8086", "DRIVER=igc"),
        "/sys/class/drm/card0-DP-1/device/uevent": "",
        "/sys/class/powercap/intel-rapl:0/name": "package-0\x1b[2J\n",
        "/sys/class/powercap/intel-rapl:0/energy_uj": "1\n",
        "/sys/devices/system/cpu/isolated": "3\n"})
    facts = facts_of(sonde)
    assert (facts["cpu.count"], facts["cpu.cores"], facts["cpu.smt"]) == (24, 16, "on")
    assert (facts["cpu.isolated_cpus"], facts["nmi_watchdog"]) == ("3", 1)
    assert facts["pmu.cpu_atom"] == (
        "type 10, core (Gracemont), 5 general counters beside the watchdog's, CPUs 16-23")
    assert facts["pmu.uncore_imc_free_running_0"] == "type 12, uncore, CPUs 0"
    assert facts["gpu.count"] == 2
    assert facts["gpu.0"] == "card0 at 0000:00:02.0, vendor 0x8086, device 0x0001, driver i915"
    assert facts["gpu.1"] == "0000:01:00.0, vendor 0xabcd, device 0x0001, driver none"
    assert "energy_counters: intel-rapl:0 package-0\\x1b[2J" in sonde.run("context-value-list").out


def test_dry_run_plans_from_the_files_of_a_large_server(tmp_path):
    sonde = Disguised(tmp_path, "cooperlake", all_cpus=True)
    groups = plan_of(sonde, "hpc-performance")
    cores = [[event["config"] for event in group["events"]] for group in groups
             if group["pmu"] == "cpu"]
    assert cores[0] == [0x3c, 0xc0, 0x10e, 0x2c2, 0x20010d]
    assert max(map(len, cores[1:])) == 3
    assert [(group["cpus"], group["events"][1]["type"], group["events"][1]["config"])
            for group in groups if group["pmu"].startswith("uncore")
            ] == [("0,26", 12 + box, 0xc04) for box in range(6)]
    text = sonde.run("collect", "general-exploration", "-dry-run", "--", "app").out
    assert "IDQ_UOPS_NOT_DELIVERED.CORE" in text and "0x19c" in text
    assert not list(sonde.dir.iterdir())


@pytest.mark.unsanitized
def test_dry_run_opens_no_event(sonde, may_sample, tmp_path):
    def opens(*options):
        log = tmp_path / "calls"
        traced = subprocess.run(
            ["strace", "-f", "-o", log, "-e", "trace=perf_event_open",
             *sonde.command("collect", "ps", *options, "--", "true")],
            cwd=sonde.dir, env=sonde.env, capture_output=True, timeout=120)
        if b"PTRACE" in traced.stderr:
            pytest.skip("this user may not use ptrace")
        assert traced.returncode == 0, traced.stderr
        return log.read_text().count("perf_event_open(")
    assert opens("-dry-run") == 0 < opens()


def test_events_are_listed_and_wrong_names_corrected(tmp_path):
    sonde = Disguised(tmp_path, "icelake", all_cpus=True)
    listed = sonde.run("collect", "runsa", "-dry-run", "-knob", "event-config=?").out.split()
    assert {"page-faults", "cycles", "topdown-retiring", "INST_RETIRED.ANY",
            "uncore_imc/cas_count_read/"} <= set(listed)
    assert "stalled-cycles-backend" not in listed
    wrong = sonde.run("-collect-with", "runsa", "-knob", "event-config=cycles,INST_RETIRD.ANY",
                      "-dry-run", "--", "app", status=2)
    assert "did you mean 'INST_RETIRED.ANY'" in wrong.err
    events = plan_of(sonde, "runsa", "-knob", "event-config=cpu/event=0xd1,umask=8/:sa=5003")
    assert events[0]["events"] == [
        {"name": "cpu/event=0xd1,umask=8/", "type": 4, "config": 0x8d1, "period": 5003}]
