"""Machines with GPUs, as the kernel's documentation describes their sysfs."""
import os
import shlex
import subprocess
import sys

import pytest

from driver import Sonde
from lab import ROOT
from machines import PMUS, UNSHARE

CARD = "/sys/class/drm/card0"
PCI = "/sys/bus/pci/devices"
PLACES = ("/sys/class", PCI, PMUS)


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def pci_device(slot, vendor, device, driver, nodes=("drm/card0", "drm/renderD128"), kind=0x30000):
    files = {"class": f"{kind:#08x}", "vendor": vendor, "device": device,
             "uevent": (f"DRIVER={driver}\n" if driver else "") + f"PCI_SLOT_NAME={slot}"}
    folders = [f"{PCI}/{slot}", *(f"/sys/class/{node}/device" for node in nodes)]
    return {path: text for folder in folders for path, text in under(folder, files).items()}


def mali(profiling):
    files = {"uevent": "DRIVER=panfrost\nOF_NAME=gpu\nOF_FULLNAME=/gpu@ff9a0000\n"
                       "OF_COMPATIBLE_0=rockchip,rk3399-mali", "profiling": profiling,
             "devfreq/ff9a0000.gpu/cur_freq": "500000000"}
    return {**under(f"{CARD}/device", files), **under("/sys/class/drm/renderD128/device", files),
            "/sys/class/drm/card1/device/uevent": "DRIVER=rockchip-drm\nOF_NAME=display-subsystem",
            "/sys/class/drm/card1-HDMI-A-1/status": "connected"}


I915 = {**pci_device("0000:00:02.0", "0x8086", "0x4680", "i915"),
        f"{CARD}-DP-1/status": "connected", f"{CARD}/gt_act_freq_mhz": "1450"}
I915_PMU = under(f"{PMUS}/i915", {
    "type": "20", "cpumask": "0", "format/i915_eventid": "config:0-20",
    "events/rcs0-busy": "config=0x0", "events/rcs0-busy.unit": "ns",
    "events/rcs0-wait": "config=0x1", "events/bcs0-busy": "config=0x1000",
    "events/actual-frequency": "config=0x100000"})
XE = {**pci_device("0000:03:00.0", "0x8086", "0xe20b", "xe"), **under(f"{CARD}/device/tile0", {
    "gt0/freq0/act_freq": "2400", "gt0/engines/rcs/job_timeout_ms": "5000",
    "gt0/engines/ccs/job_timeout_ms": "5000", "gt1/engines/vcs/job_timeout_ms": "5000"})}
XE_PMU = under(f"{PMUS}/xe_0000_03_00.0", {
    "type": "21", "cpumask": "0", "format/event": "config:0-11", "format/gt": "config:60-63",
    "format/engine_instance": "config:12-19", "format/engine_class": "config:20-27",
    "events/gt-c6-residency": "event=0x01", "events/engine-active-ticks": "event=0x02",
    "events/engine-total-ticks": "event=0x03"})
AMDGPU = {**pci_device("0000:0c:00.0", "0x1002", "0x744c", "amdgpu"), **under(f"{CARD}/device", {
    "gpu_busy_percent": "83", "mem_busy_percent": "21", "mem_info_vram_used": "2000000000",
    "hwmon/hwmon3/power1_average": "212000000", "hwmon/hwmon3/freq1_input": "2300000000"})}
ACCELERATOR = pci_device("0000:7f:00.1", "0xfeed", "0x0001", "npu", ["accel/accel0"], 0x120000)
NVIDIA = pci_device("0000:3b:00.0", "0x10de", "0x2330", "nvidia", [], 0x30200)
SERVER_DISPLAY = {**pci_device("0000:02:00.0", "0x1a03", "0x2000", "ast", ["drm/card0"]),
                  f"{CARD}-VGA-1/status": "connected"}


class WithGpus(Sonde):
    """Sees these files in place of the machine's own classes, PCI devices and PMUs.

    `tool` is the body of a shell script that stands for nvidia-smi.
    """

    def __init__(self, folder, files, tool=None):
        if subprocess.run([*UNSHARE, "true"]).returncode:
            pytest.skip("this user may not make namespaces")
        if not all(map(os.path.isdir, PLACES)):
            pytest.skip("this machine's sysfs has no PCI bus to lay another over")
        if any(name.startswith(("nvidia", "dri")) for name in os.listdir("/dev")):
            pytest.skip("this machine has a GPU of its own, which would show through")
        super().__init__(folder)
        root = folder / "machine"
        for place in PLACES:
            (root / place[1:]).mkdir(parents=True)
        for path, text in files.items():
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / path[1:]).write_text(text + "\n")
        if tool:
            (root / "nvidia-smi").write_text(f"#!/bin/sh\n{tool}\n")
            (root / "nvidia-smi").chmod(0o755)
            self.env["PATH"] = f"{root}:{self.env['PATH']}"
        self.script = "".join(f"mount --bind {shlex.quote(f'{root}{place}')} {place} && "
                              for place in PLACES)
        self.before = ""

    def command(self, *arguments):
        plain = super().command(*arguments)
        if arguments[0] in ("report", "export"):
            return plain
        return [*UNSHARE, "sh", "-c", f'{self.script}{self.before}exec "$@"', "sh", *plain]

    def client(self, scenario):
        return [sys.executable, "-B", str(ROOT / "tests/workloads/gpu_client.py"), scenario,
                str(self.dir)]

    def play(self, scenario, *options, analysis="gpu-hotspots"):
        return self.collect(None, *self.client(scenario), analysis=analysis, options=options)
