"""Names from the toolchains that only `make test-all` installs."""
import os
import shutil
import subprocess

import pytest

from lab import ROOT

pytestmark = [pytest.mark.usefixtures("may_sample"),
              pytest.mark.skipif(not os.environ.get("SONDE_TEST_ALL"),
                                 reason="needs the toolchains of make test-all")]


def profile(sonde, folder, source, script, *arguments):
    shutil.copy(ROOT / "tests/workloads" / source, folder)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return sonde.collect(None, folder / "app", *arguments)


@pytest.mark.parametrize("script", ["gdc -O2 -g names.d -o app", "gdc -O2 names.d -o app",
                                    "ldc2 -O2 -g names.d -of app"])
def test_d(sonde, tmp_path, script):
    result = profile(sonde, tmp_path, "names.d", script)
    assert result.share_through("shop.Till!(long).Till.total") > 90
    assert "-g" not in script.split() or result.share_through("shop.count") > 10
    assert result.rows("hotspots", "-inline-mode", "off")[0]["Function (Full)"] == (
        "shop.Till!(long).Till.total(long) const")


def test_ocaml(sonde, tmp_path):
    result = profile(sonde, tmp_path, "names.ml", "ocamlopt -g names.ml -o app")
    for line in (4, 5):
        assert result.share_through("Names.entry", "Names.apply", f"Names.fun [names.ml:{line}]",
                                    "Names.(+++)") > 15


@pytest.mark.parametrize("flags", ["-g", ""])
def test_ada(sonde, tmp_path, flags):
    result = profile(sonde, tmp_path, "names.adb", f"gnatmake -q -O1 {flags} names.adb -o app")
    assert result.share_through("main", "names", 'names.dock."+"', "names.dock.load_ship") > 90


def test_bolt(sonde, tmp_path):
    bolt = "/usr/lib/llvm-16/bin/llvm-bolt"
    result = profile(sonde, tmp_path, "rare.c", f"""
        gcc -O2 -I{ROOT}/tests/workloads -fno-reorder-blocks-and-partition -Wl,-q rare.c
        {bolt} a.out -instrument -instrumentation-file=$PWD/counts -o counting; ./counting
        {bolt} a.out -data counts -reorder-blocks=ext-tsp -split-functions -split-all-cold -o app
        nm app | grep -q main.cold.0""", "rare")
    assert min(result.share_through("main", name) for name in ("usual", "unusual")) > 40
