"""The machine's sensors and what disturbs a run, with fixtures for the hardware that is absent."""
import os
import re
from pathlib import Path

import pytest

CPUS = "/sys/devices/system/cpu"
# Each fixture is in the server's own mount namespace.
PREPARE = f"""
mkdir /run/fixtures
cd /run/fixtures
mkdir -p cpu/cpu0/thermal_throttle class/thermal/thermal_zone0 class/hwmon/hwmon0 \\
    class/hwmon/hwmon1 class/powercap/intel-rapl:0 class/powercap/intel-rapl:1 cgroup
cp {CPUS}/online {CPUS}/present cpu
for cpu in {CPUS}/cpu[0-9]*; do
    mkdir -p "cpu/${{cpu##*/}}/cpufreq"
    echo 2400000 >"cpu/${{cpu##*/}}/cpufreq/scaling_cur_freq"
done
echo 5 >cpu/cpu0/thermal_throttle/core_throttle_count
printf 'nr_throttled 1\\nthrottled_usec 1000\\n' >cgroup/cpu.stat
mkdir cgroup/cpu
printf 'nr_throttled 1\\nthrottled_time 1000000\\n' >cgroup/cpu/cpu.stat
cd class
echo cpu-thermal >thermal/thermal_zone0/type
echo 41000 >thermal/thermal_zone0/temp
echo k10temp >hwmon/hwmon0/name
echo -5500 >hwmon/hwmon0/temp1_input
echo drivetemp >hwmon/hwmon1/name
echo 30000 >hwmon/hwmon1/temp1_input
echo package-0 >powercap/intel-rapl:0/name
echo 100000000 >powercap/intel-rapl:0/max_energy_range_uj
echo 90000000 >powercap/intel-rapl:0/energy_uj
echo package-1 >powercap/intel-rapl:1/name
echo unreadable >powercap/intel-rapl:1/energy_uj
cd ..
printf 'cpu 0\\ncpu0 100 0 0 0 0 0 0 100\\nctxt 1000\\n' >stat
chown -R tester .
mount --bind cpu {CPUS}
mount --bind class /sys/class
mount --bind cgroup /sys/fs/cgroup
mount --bind stat /proc/stat
"""
# A file that is rewritten in place, at the same length, is never seen empty.
DISTURB = """
cd /run/fixtures
echo 77000 1<>class/thermal/thermal_zone0/temp
echo 15000000 1<>class/powercap/intel-rapl:0/energy_uj
echo 8 1<>cpu/cpu0/thermal_throttle/core_throttle_count
printf 'nr_throttled 9\\nthrottled_usec 251000\\n' 1<>cgroup/cpu.stat
printf 'cpu 0\\ncpu0 400 0 0 0 0 0 0 200\\nctxt 1234\\n' 1<>stat
"""


def test_sensors_and_disturbances(sonde, make_server, build):
    if "0::" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("needs version 2 of control groups")
    server = make_server(prepare=PREPARE)
    split = server.put(build("split.c"))
    result = sonde.collect(server, "sh", "-c", f"{split} 0.3; {DISTURB} {split} 0.3",
                           analysis="system-overview")
    summary = result.summary()
    metrics = summary["metrics"]
    assert metrics["Average CPU Frequency"] == 2.4
    assert metrics["Peak Temperature (cpu-thermal)"] == 77
    assert metrics["Peak Temperature (k10temp)"] == -5.5
    assert metrics["Energy (package-0)"] == pytest.approx(25)  # across the counter's wrap
    assert metrics["Context Switches"] == 234
    assert metrics["Steal Time"] == pytest.approx(100 / os.sysconf("SC_CLK_TCK"))
    assert not re.search("drivetemp|package-1", " ".join(metrics))
    processes, = (table["rows"] for table in summary["tables"] if table["title"] == "Processes")
    assert [row[0] for row in processes[:2]] == ["split", "split"]
    assert "Temperature (cpu-thermal)" in result.report("timeline")
    for warning in ("hypervisor withheld 25%", "for heat during the run (3 reports)",
                    "throttled for 0.250 s"):
        assert warning in result.warnings()

    calm = sonde.collect(server, split, "0.05").warnings()
    assert not re.search("withheld|heat|quota", calm)


def test_absent_sensors_are_unavailable(sonde, make_server, as_root):
    server = make_server(prepare="mount -t tmpfs none /sys/class")
    arguments, result = sonde.collecting(
        server, "-duration", "0.5", "-knob", "sampling-interval=100", "-knob",
        "enable-stack-collection=false", user="root", analysis="system-overview")
    sonde.run(*arguments)
    summary = result.summary()
    assert summary["metrics"]["Context Switches"] > 0
    assert {"Temperature", "Energy"} <= set(summary["unavailable"])
    assert not re.search("Temperature|Energy|Power", " ".join(summary["metrics"]))
