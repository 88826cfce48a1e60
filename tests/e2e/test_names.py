"""Right names whatever built the program."""
import re
import subprocess

import pytest

from driver import assert_split
from lab import ROOT

MATRIX = [
    *((cc, level) for cc in ("gcc", "clang") for level in ("-O0", "-O1", "-O2 -g", "-O3", "-Os")),
    ("gcc", "-flto -g"), ("clang", "-flto -fuse-ld=lld -g"), ("gcc", "-fuse-ld=lld"),
    ("gcc", "-fuse-ld=mold"), ("gcc", "-fuse-ld=gold"), ("gcc", "-no-pie"), ("gcc", "-static"),
    ("gcc", "-static-pie"), ("gcc", "-static -fuse-ld=lld"), ("gcc", "-fno-omit-frame-pointer"),
    ("gcc", "-fcf-protection -Wl,-z,ibtplt -fno-plt"), ("gcc", "-Wl,--build-id=none"),
    ("gcc", "-g -fno-asynchronous-unwind-tables"), ("gcc", "-m32"),
    ("gcc", "-Wl,-Ttext-segment=0x7000000"), ("gcc", "-no-pie -Wl,--section-start=.text=0x9000000"),
    ("musl-gcc", "-O2"), ("musl-gcc", "-static"),
]


@pytest.mark.unsanitized
@pytest.mark.parametrize("cc, flags", MATRIX)
def test_same_profile_from_every_toolchain(sonde, server, build, cc, flags):
    result = sonde.collect(server, server.put(build("split.c", *flags.split(), cc=cc)), "0.4")
    assert_split(result)
    assert result.whole_share() >= 99.5 and result.rows()[0]["Function"] == "leaf"


def address_of(path, symbol):
    listing = subprocess.check_output(["nm", path], text=True)
    return hex(int(re.search(rf"^(\w+) . {symbol}$", listing, re.M)[1], 16))


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-Wl,-Ttext-segment=0x5000000"])
def test_static_function_in_a_stripped_library(sonde, server, build, tmp_path, flags):
    library = build("library.c", "-shared", "-fPIC", "-fno-toplevel-reorder", flags, name="lib.so")
    subprocess.run(["strip", library, "-o", tmp_path / "lib.so"], check=True)
    result = sonde.collect(server, server.put(build("mover.c")), "dlopen",
                           server.put(tmp_path / "lib.so"))
    assert result.share_through("library_work", f"func@{address_of(library, 'hidden_worker')}") > 95
    warning, = [text for text in result.summary()["warnings"] if "lib.so" in text]
    assert re.match(r"lib.so lacks symbols for \d\d+\.\d% .* sonde finalize -r \S+ -search-dir",
                    warning)


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-m32"])
def test_plt_stubs(sonde, server, build, flags):
    library = build("library.c", "-shared", "-fPIC", "-Wl,-soname,lib.so", flags, name="lib.so")
    server.put(library)
    program = server.put(build("calls.c", flags, str(library), "-Wl,-rpath,$ORIGIN"))
    result = sonde.collect(server, program, options=["-knob", "sampling-interval=0.1"])
    stubs = {frames[-1] for frames, _ in result.stacks() if frames[-2] == "main"}
    assert {"library_nothing@plt", "picked@plt"} <= stubs, stubs
    assert not any(name.startswith("func@") for name in stubs) and result.whole_share() >= 99.5


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_long_cxx_name(sonde, server, build, cc):
    row = sonde.collect(server, server.put(build("names.cc", cc=cc))).rows()[0]
    tags = ", ".join(f"shapes::tag<{number}>" for number in range(200))
    assert row["Function"] == "shapes::solver<...>::solve"
    assert row["Function (Full)"] == f"shapes::solver<{tags} >::solve(double, char const*)"


def hot_line(name):
    lines = (ROOT / "tests/workloads" / name).read_text().splitlines()
    return name, str(next(n for n, line in enumerate(lines, 1) if "the hot line" in line))


def hottest_line(result):
    row = result.rows("hotspots", "-group-by", "source-line")[0]
    return row["Source File"], row["Source Line"]


@pytest.mark.parametrize("scheme, name", [(None, "names::shapes::Grid<T>::relax"),
                                          ("v0", "<names::shapes::Grid<u32>>::relax")])
def test_rust(sonde, server, tmp_path, scheme, name):
    source = ROOT / "tests/workloads/names.rs"
    subprocess.run(["rustc", "-O", "-g", source, "-o", tmp_path / "names",
                    *(["-C", f"symbol-mangling-version={scheme}"] if scheme else [])], check=True)
    result = sonde.collect(server, server.put(tmp_path / "names"))
    found = result.rows("hotspots", "-inline-mode", "off")[0]["Function"]
    assert found in (name, "<names::shapes::Grid<u32>>::relax")  # newer compilers default to v0
    assert result.share_through(found, "names::shapes::mix") > 60
    assert result.whole_share() >= 99.5


def test_fortran(sonde, server, build):
    result = sonde.collect(server, server.put(build("names.f90", "-O0", "-g", cc="gfortran")))
    assert result.share_through("heat", "driver", "solver::relax") > 90


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_openmp_regions_in_fortran(sonde, server, build, flags):
    program = build("regions.f90", "-fopenmp", flags, cc="gfortran")
    result = sonde.collect(server, server.put(program))
    assert {row["Function"] for row in result.rows()} >= {
        "tides::rise._omp_fn.0", "tides::rise._omp_fn.1"}


@pytest.mark.parametrize("flags, cgo", [([], False), (["-ldflags=-s -w"], False),
                                        (["-ldflags=-s -w"], True),
                                        (["-ldflags=-s -w", "-buildmode=pie"], True)])
def test_go(sonde, server, tmp_path, tmp_path_factory, flags, cgo):
    (tmp_path / "names.go").write_bytes((ROOT / "tests/workloads/names.go").read_bytes())
    (tmp_path / "c.go").write_text('package main\n// int one(void) { return 1; }\nimport "C"\n'
                                   "var one = C.one()\n" if cgo else "package main\n")
    subprocess.run(["go", "build", *flags, "-o", "names", "names.go", "c.go"], cwd=tmp_path,
                   env=dict(sonde.env, GOCACHE=str(tmp_path_factory.getbasetemp() / "go")),
                   check=True)
    result = sonde.collect(server, server.put(tmp_path / "names"))
    inlined = [] if flags else ["main.mix"]
    assert result.share_through("runtime.main", "main.main", "main.(*grid).relax", *inlined) > 60
    assert hottest_line(result) == hot_line("names.go") and result.whole_share() >= 99
