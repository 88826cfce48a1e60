"""The agents of other architectures and toolchains, as far as this machine can run them."""
import os
import platform
import struct
import subprocess

import pytest

from board import MODELS, NARROW
from driver import assert_split
from lab import BUILD, ROOT
from tour import assert_tour

pytestmark = pytest.mark.unsanitized
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
EM_K1OM = 181


@pytest.mark.parametrize("arch", ["x86_64", *(model.agent for model in MODELS.values())])
def test_agent_is_small_static_and_inside(sonde, arch):
    agent = BUILD / "agent" / arch / "sonde-agent"
    assert agent.stat().st_size < 600_000
    segments = subprocess.check_output(["readelf", "-lW", agent], text=True)
    assert "LOAD" in segments and "INTERP" not in segments and "DYNAMIC" not in segments
    assert arch in sonde.run("version").out


@pytest.fixture
def posing(sonde, tmp_path, may_sample):
    """Profiles a program on this machine, after a command that makes it pass for another."""
    def collect(prefix, *program, options=(), **run):
        options = ["-target-system", f"exec:{prefix}", "-target-install-dir", tmp_path / "agents",
                   *options]
        return sonde.collect(None, *program, options=options, **run)
    return collect


@on_x86
@pytest.mark.parametrize("mode", ["sw", "ptrace"])
def test_i686(posing, build, mode):
    options = ["-knob", f"sampling-mode={mode}"]
    result = posing("setarch i686", build("split.c", "-m32"), "1", options=options)
    assert result.summary()["targets"][0]["arch"] == "i686"
    assert_split(result, within=5)
    assert result.whole_share() >= 99
    assert_tour(posing("setarch i686", build("tour.c", "-m32"), "0.1", options=options))


@on_x86
def test_i686_socket_calls_under_ptrace(posing, build):
    result = posing("setarch i686", build("undisturbed.c", *NARROW),
                    options=["-knob", "sampling-mode=ptrace"])
    assert "undisturbed" in result.run.out


@on_x86
def test_64_bit_program_under_the_i686_agent(posing, build):
    assert_split(posing("setarch i686", build("split.c"), "1"))


@on_x86
def test_k1om_without_an_agent(posing, tmp_path):
    (tmp_path / "uname").write_text("#!/bin/sh\necho Linux k1om\n")
    (tmp_path / "uname").chmod(0o755)
    error = posing(f"env PATH={tmp_path}:/usr/bin:/bin", "true", status=1).run.err
    assert "k1om" in error and "make agent CC=" in error and "-agent" in error


@on_x86
def test_k1om_file_reads_as_x86_64(sonde, build, tmp_path, may_sample):
    """This kernel would not run it, so the stored copy is changed afterwards."""
    program = build("split.c", "-g")
    result = sonde.collect(None, program, "0.5")
    stacks = result.stacks()
    image = program.read_bytes()
    stored, = (path for path in result.dir.rglob("*")
               if path.is_file() and path.read_bytes() == image)
    stored.unlink()  # it may be a link into the cache
    stored.write_bytes(image[:18] + struct.pack("<H", EM_K1OM) + image[20:])
    sonde.run("finalize", "-r", result.dir)
    assert sorted(result.stacks()) == sorted(stacks)
    assert result.share_through("main", "sixty", "leaf") > 50
    rows = result.rows("hotspots", "-source-object", "function=leaf", "-group-by", "address")
    assert any(row["Assembly"] == "retq" or row["Assembly"] == "ret" for row in rows)


@pytest.mark.parametrize("zstd", ["no", "yes"])
def test_agent_from_another_toolchain(sonde, server, build, tmp_path, zstd):
    agent = BUILD / "lab" / f"zstd-{zstd}" / "sonde-agent"
    bulk = tmp_path / "split"  # of several slices, both ways
    bulk.write_bytes(build("split.c").read_bytes() + os.urandom(300_000) + bytes(300_000))
    bulk.chmod(0o755)
    result = sonde.collect(server, server.put(bulk), "1", options=["-agent", agent])
    assert_split(result)
    assert any(path.is_file() and path.read_bytes() == bulk.read_bytes()
               for path in result.dir.rglob("*"))
    assert result.decompressed_chunks()
    uploaded = sonde.collect(server, bulk, "0.1", options=["-agent", agent, "-upload"])
    assert "used" in uploaded.run.out


READ = {"x86_64": "gcc", "aarch64": "aarch64-linux-gnu-gcc",
        "thumb": "arm-linux-gnueabihf-gcc -mthumb", "arm": "arm-linux-gnueabihf-gcc -marm"}
READ.update({arch: f"{MODELS[arch].triplet}-gcc" for arch in ("riscv64", "ppc64el", "s390x")
             if arch in os.environ.get("SONDE_TEST_BOARDS", "")})


@pytest.mark.parametrize("kind", READ)
def test_code_reader_agrees_with_the_compiler(build, kind):
    cc, *flags = READ[kind].split()
    library = build(ROOT / "host/base/text.c", *flags, "-g", "-fasynchronous-unwind-tables",
                    "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/include",
                    ROOT / "tests/workloads/tour.c", cc=cc)
    for mode, most in (("named", 0.005), ("stripped", 0.05)):
        printed = subprocess.check_output([BUILD / "tools/read_code", library, mode], text=True)
        agree, unknown, differ = map(int, printed.splitlines()[-1].split())
        # An s390x epilogue loads sp, and a rule read from that cannot be compared with a table's.
        least = 30 if (kind, mode) == ("s390x", "stripped") else 500
        assert agree > least and unknown + differ <= most * agree, printed


@pytest.mark.parametrize("kind", sorted(READ.keys() - {"x86_64", "ppc64el"}))
def test_code_reader_finds_the_frames_of_functions_that_never_return(build, kind):
    cc, *flags = READ[kind].split()
    program = build("endless.c", *flags, "-g", "-fasynchronous-unwind-tables", "-shared",
                    "-fPIC", "-fvisibility=hidden", "-fomit-frame-pointer",
                    "-fno-toplevel-reorder", cc=cc)
    printed = subprocess.check_output([BUILD / "tools/read_code", program, "stripped"], text=True)
    assert "(return)" not in printed and int(printed.split()[-3]) > 200, printed


def test_conditional_arm_code_is_not_taken_for_thumb(build):
    library = build("conditional.c", "-shared", "-nostdlib", cc="arm-linux-gnueabihf-gcc")
    printed = subprocess.check_output([BUILD / "tools/read_code", library, "stripped"], text=True)
    assert printed.split() == ["84", "0", "0"]
