"""`gpu-offload` says what bounds a real OpenCL program, with pocl as the device."""
import os
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from machines import table


@pytest.fixture(scope="module")
def program(build, tmp_path_factory):
    """With its kernel compiled before, so that no test waits for that."""
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        pytest.skip("pocl is not installed")
    settings = {"POCL_CACHE_DIR": str(tmp_path_factory.mktemp("kernels")),
                "OCL_ICD_VENDORS": "pocl.icd"}
    path = build("bound.c", "-lOpenCL")
    subprocess.run([path], env={**os.environ, **settings}, check=True, stdout=subprocess.DEVNULL)
    return path, settings


@pytest.mark.parametrize("bound", ["host", "transfers", "device"])
def test_verdict(sonde, program, may_sample, bound):
    sonde.env.update(program[1])
    result = sonde.collect(None, program[0], bound, analysis="gpu-offload", options=["-no-summary"])
    kernels, copies = map(float, result.run.out.split())
    summary = result.summary()
    metrics = summary["metrics"]
    assert metrics["Compute Time"] == approx(kernels, rel=0.05, abs=1e-3)
    assert metrics["Transfer Time"] == approx(copies, rel=0.05, abs=1e-3)
    times = {"device": kernels, "transfers": copies,
             "host": summary["elapsed_s"] - kernels - copies}
    # Under load, starting and ending may outlast what the program allows for.
    first, second = sorted(times, key=times.get, reverse=True)[:2]
    assert summary["offload"]["bound"] == first or times[second] > 0.9 * times[first]
    assert metrics["Device Busy"] == approx(100 * (kernels + copies) / summary["elapsed_s"], abs=5)
    task = table(summary, "Computing tasks")["churn"]
    assert task["Average Time"] * task["Instance Count"] / 1000 == approx(
        task["Total Time"], abs=1e-5)
    idle = table(summary, "Hotspots while")
    assert not any("churn" in name for name in idle)
    whole = {row["Function"]: float(row["CPU Time"]) for row in result.rows()}
    if bound == "host":
        assert next(iter(idle)) == "prepare"
        assert idle["prepare"]["CPU Time"] == approx(whole["prepare"], rel=0.1)
    if bound == "device":
        in_kernel = sum(time for name, time in whole.items() if "churn" in name)
        assert metrics["CPU Time of Device Threads"] >= in_kernel - 1e-5 > 0
