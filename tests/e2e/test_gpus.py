"""Discovery, and the readers of device activity, on fixtures that stand for real GPUs."""
import json
import shlex
from pathlib import Path

import pytest
from pytest import approx

import gpu_machines as machines
from driver import assert_refusal
from gpu_machines import WithGpus
from lab import wait_until
from machines import table
from simulated import AGENT as SIMULATED_AGENT

pytestmark = pytest.mark.usefixtures("may_sample")
MIB = 1.048576
QUICK = ("-knob", "sampling-interval=5")
# What nvidia-smi prints for sonde's query. The second GPU is partitioned.
READING = ("00000000:3B:00.0, 75, 12, 4096, 310.50, 1980, NVIDIA H100 80GB HBM3\n"
           "00000000:5D:00.0, [N/A], [N/A], 87, 70.12, 345, NVIDIA H100 80GB HBM3")


def busy_times(summary):
    return {name: row["Busy Time"] for name, row in table(summary, "Engines").items()}


def gauges(summary):
    return {name: row["Peak"] for name, row in table(summary, "GPU gauges").items()}


def test_i915_with_an_id_that_is_on_no_list(tmp_path):
    sonde = WithGpus(tmp_path, machines.I915)
    result = sonde.play("i915", *QUICK, "-knob", "profiling-mode=characterization")
    summary = result.summary()
    assert busy_times(summary) == approx(
        {"render": 0.3, "copy": 0.03, "video": 0.15, "video-enhance": 0}, abs=1e-4)
    engines = table(summary, "Engines")
    assert engines["video"]["Utilization"] == approx(7.5 / summary["elapsed_s"], abs=0.02)
    assert summary["metrics"]["GPU Utilization"] == approx(30 / summary["elapsed_s"], abs=0.02)
    assert gauges(summary) == approx({"Memory, MB": 64 * MIB, "Frequency, GHz": 1.45})
    assert "card0 at 0000:00:02.0, vendor 0x8086, device 0x4680, driver i915" in result.run.out
    assert "profiling-mode has no equivalent" in result.run.err
    assert "no OpenCL work" in summary["unavailable"]["Computing Tasks"]
    assert "GPU Busy (card0 render)" in result.report("timeline", "-format", "csv")


def test_xe_counts_cycles(tmp_path):
    summary = WithGpus(tmp_path, machines.XE).play("xe", *QUICK).summary()
    times = busy_times(summary)
    # The played clock stands still while the player is not running, so only ratios are exact.
    assert 0.1 < times["ccs"] < 0.9 and times["rcs"] == 0
    assert times["bcs"] == approx(times["ccs"] / 5, rel=0.05)
    assert table(summary, "Engines")["ccs"]["Utilization"] == approx(
        25 * times["ccs"] / summary["elapsed_s"], abs=0.02)
    assert gauges(summary) == approx({"Memory, MB": 24184 * MIB / 1024, "Frequency, GHz": 2.4})


def test_amdgpu_by_client_and_as_a_whole(tmp_path):
    summary = WithGpus(tmp_path, machines.AMDGPU).play("amdgpu", *QUICK).summary()
    assert busy_times(summary) == {"gfx": approx(0.3, abs=1e-4), "all": None}
    assert table(summary, "Engines")["all"]["Utilization"] == approx(83)
    assert summary["metrics"]["Device Time"] == approx(0.3, abs=1e-4)
    assert gauges(summary) == approx({"Memory, MB": 2000, "Memory Busy, %": 21, "Power, W": 212,
                                      "Frequency, GHz": 2.3})
    (process,) = table(summary, "Processes on GPUs").values()
    assert process["Peak Memory"] == approx(102 * MIB)
    assert "Transfer Time" in summary["unavailable"] and "Transfer Time" not in summary["metrics"]


def test_panfrost_is_a_platform_device(tmp_path):
    sonde = WithGpus(tmp_path, machines.mali("1"))
    facts = sonde.run("context-value-list").out
    assert ("gpu.0: card0, rockchip,rk3399-mali, driver panfrost\n"
            "gpu.1: card1, driver rockchip-drm, display only\ngpu.count: 2\n") in facts
    summary = sonde.play("panfrost", *QUICK).summary()
    assert busy_times(summary) == approx({"fragment": 0.3, "vertex-tiler": 0.075}, abs=1e-4)
    assert gauges(summary) == approx({"Memory, MB": 36496 * MIB / 1024, "Frequency, GHz": 0.5})


def test_unknown_accelerator(tmp_path):
    summary = WithGpus(tmp_path, machines.ACCELERATOR).play("accel", *QUICK).summary()
    assert table(summary, "Engines")["fragment"]["GPU"] == "accel0"
    assert summary["metrics"]["Device Time"] == approx(0.3, abs=1e-4)


@pytest.mark.parametrize("files, scenario, remedy", [
    (machines.mali("0"), "panfrost", "sudo tee /sys/class/drm/card0/device/profiling"),
    (machines.I915, "mute", "gives no engine time in fdinfo; use a newer kernel")],
    ids=["switched off", "no counters"])
def test_what_is_not_counted_is_not_zero(tmp_path, files, scenario, remedy):
    summary = WithGpus(tmp_path, files).play(scenario, *QUICK, analysis="gpu-offload").summary()
    assert remedy in summary["unavailable"]["GPU Utilization"]
    assert "Device Time" in summary["unavailable"] and "bound" not in summary["offload"]
    assert not {"GPU Utilization", "Device Time", "Device Busy"} & set(summary["metrics"])


def test_clients_are_counted_once_across_dup_fork_and_reuse(tmp_path):
    result = WithGpus(tmp_path, machines.I915).play("family", *QUICK, "-no-summary")
    summary = result.summary()
    parent, child = json.loads(result.run.out)
    assert busy_times(summary)["render"] == approx(0.35, abs=1e-4)
    assert {int(row["pid"]): row["busy_s"] for row in summary["offload"]["processes"]} == approx(
        {parent: 0.15 * 1.6, child: 0.2 * 1.6}, abs=1e-4)
    # Five descriptors hold two clients, and one slow reading may also meet the third.
    assert round(gauges(summary)["Memory, MB"] / MIB) in (128, 192)


def test_hotspots_while_the_device_idles(tmp_path):
    result = WithGpus(tmp_path, machines.I915).play("phases", analysis="gpu-offload")
    summary = result.summary()
    idle = sum(row["cpu_s"] for row in summary["offload"]["idle_hotspots"]
               if row["module"].startswith("libz"))
    whole = sum(float(row["CPU Time"]) for row in result.rows() if row["Module"].startswith("libz"))
    assert idle > 0.5 * whole > 0
    assert next(iter(table(summary, "Hotspots while").values()))["Module"].startswith("libz")
    assert summary["metrics"]["Compute Time"] == approx(0.3, abs=1e-4)
    assert summary["offload"]["bound"] == "host" and "bound by the host" in result.run.out


@pytest.mark.parametrize("system_wide", [False, True], ids=["attached", "system"])
def test_a_process_that_already_runs_brings_no_past(tmp_path, as_root, system_wide):
    sonde = WithGpus(tmp_path, machines.I915)
    arguments, result = sonde.collecting(None, "-knob", "sampling-interval=1000",
                                         analysis="gpu-hotspots")
    stop = shlex.join(map(str, super(WithGpus, sonde).command("command", "stop", "-r", result.dir)))
    player = shlex.join(sonde.client("veteran"))
    sonde.before = f"mkfifo ready && {{ ({player}; {stop}) >ready 2>&1 & }} && " if system_wide \
        else f"mkfifo ready && {{ {player} >ready & }} && set -- \"$@\" -target-pid $! && "
    sonde.before += "exec 9<ready && read word <&9 && "
    sonde.run(*arguments)
    summary = result.summary()
    # The whole system may have other tests' clients too.
    mine = [row for row in summary["offload"]["processes"] if row["busy_s"] == approx(0.16)]
    assert mine and "let sonde launch it" in summary["unavailable"]["Computing Tasks"]


def test_pmus_of_i915_and_xe(tmp_path, as_root):
    second = {path.replace("card0", "card1").replace("D128", "D129"): text
              for path, text in machines.XE.items()}
    sonde = WithGpus(tmp_path, {**machines.I915, **machines.I915_PMU, **second, **machines.XE_PMU})
    ccs1, media = 4 << 20 | 1 << 12, 1 << 60 | 2 << 20
    sonde.env["SONDE_SIMULATED_PMU"] = "\n".join([
        "pmu 20 64 0 0", "pmu 21 64 0 0", "event 20 0 0.4", "event 20 0x1000 0.1",
        f"event 21 {ccs1 | 2} 0.0144", f"event 21 {ccs1 | 3} 0.0192",
        f"event 21 {media | 2} 0.0048", f"event 21 {media | 3} 0.0192"])
    sonde.run("collect", "gpu-offload", "-agent", SIMULATED_AGENT, "-r", "r", *QUICK, "--",
              *sonde.client("mute"))
    summary = json.loads(sonde.run("report", "summary", "-r", "r", "-format", "json").out)
    assert {(row["GPU"], name): row["Utilization"]
            for name, row in table(summary, "Engines").items()} == approx(
        {("card0", "rcs0"): 40, ("card0", "bcs0"): 10, ("card1", "ccs1"): 75,
         ("card1", "gt1-vcs0"): 25}, abs=5)
    # The program opened only the first.
    assert summary["metrics"]["Device Busy"] == approx(50, abs=5)
    assert "includes other programs' work" in "".join(summary["advice"])


def is_gone(pid_file):
    stat = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def run_beside_tool(sonde):
    """Profiles a program that ends soon after the tool has made the file `done`."""
    return sonde.collect(None, "sh", "-c", f"until [ -e {sonde.dir}/done ]; do sleep 0.1; done",
                         analysis="gpu-hotspots")


def test_nvidia_smi_runs_once_beside_the_program(tmp_path):
    work = tmp_path / "work"
    withheld = machines.pci_device("0000:9b:00.0", "0x10de", "0x2330", "nvidia", [], 0x30200)
    sonde = WithGpus(tmp_path, {**machines.NVIDIA, **withheld}, tool=f"""
        echo $$ >>{work}/pids; echo "$@" >{work}/args
        trap '' TERM PIPE HUP
        for turn in 1 2 3 4; do echo '{READING}'; head -c 3000000 /dev/zero | md5sum >/dev/null
            sleep 0.1; done
        touch {work}/done; exec sleep 1000""")
    result = run_beside_tool(sonde)
    summary = result.summary()
    assert summary["metrics"]["GPU Utilization"] == approx(75)
    assert "as under MIG" in summary["unavailable"]["GPU Utilization (0000:5d:00.0)"]
    assert {row["name"]: row["peak_value"] for row in summary["offload"]["gauges"]
            if row["device"] == "0000:3b:00.0"} == approx(
        {"Memory Busy": 12, "Memory": 4096 * MIB, "Power": 310.5, "Frequency": 1.98})
    assert "0000:3b:00.0, NVIDIA H100 80GB HBM3, driver nvidia" in result.run.out
    assert "0000:9b:00.0" not in result.run.out
    assert (work / "args").read_text().endswith(" --format=csv,noheader,nounits -lms 100\n")
    assert "md5sum" not in result.report("hotspots", "-group-by", "process")
    assert not any("outlive" in text or "still run" in text for text in summary["warnings"])
    assert len((work / "pids").read_text().split()) == 1
    wait_until(lambda: is_gone(work / "pids"), "the end of nvidia-smi")


@pytest.mark.parametrize("tool, reason", [
    ("echo 'Failed to initialize NVML: Driver/library version mismatch'; touch done; exit 18",
     "nvidia-smi failed (Failed to initialize NVML: Driver/library version mismatch)"),
    ("touch done; exec sleep 1000", "see whether it hangs"),
    ("yes | head -c 100000; touch done; yes", "nvidia-smi failed (y)")],
    ids=["fails", "hangs", "floods"])
def test_a_bad_nvidia_smi_costs_only_its_data(tmp_path, tool, reason):
    sonde = WithGpus(tmp_path, machines.NVIDIA, tool=f"cd {tmp_path}/work; {tool}")
    summary = run_beside_tool(sonde).summary()
    assert summary["status"] == "complete" and summary["exit_code"] == 0
    assert reason in summary["unavailable"]["GPU Utilization"]


def test_nvidia_smi_dies_with_a_killed_agent(tmp_path):
    pid = tmp_path / "work/pid"
    sonde = WithGpus(tmp_path, machines.NVIDIA,
                     tool=f"sleep 1000 & echo $! >{pid}.new; mv {pid}.new {pid}; wait")
    sonde.collect(None, "sh", "-c", f"until [ -e {pid} ]; do sleep 0.05; done; kill -9 $PPID",
                  analysis="gpu-hotspots", status=(1, 3))
    wait_until(lambda: is_gone(pid), "the end of nvidia-smi's child")


def test_gpu_hotspots_needs_more_than_a_display(tmp_path):
    sonde = WithGpus(tmp_path, {**machines.SERVER_DISPLAY,
                                **machines.pci_device("0000:3b:00.0", "0x10de", "0x2330", "", [])})
    done = sonde.run("collect", "gpu-hotspots", "--", "touch", "ran", status=1)
    assert_refusal(done, "has no GPU")
    for words in "/sys/class/drm", "nvidia-smi", "driver ast, display only", "driver none":
        assert words in done.err
    assert not list(sonde.dir.iterdir())


@pytest.mark.unsanitized
def test_self_check_reads_the_gpu(tmp_path):
    sonde = WithGpus(tmp_path, machines.AMDGPU)
    sonde.env["TMPDIR"] = str(tmp_path)
    analyses = json.loads(sonde.run("self-check", "-format", "json").out)["analyses"]
    for name in "gpu-offload", "gpu-hotspots":
        assert analyses[name]["ready"] and "1 GPU read" in analyses[name]["evidence"]
