"""Stacks through libraries of assembly, and through the runtimes of other languages."""
import os
import shutil
import subprocess

import pytest

from lab import BUILD, ROOT

pytestmark = pytest.mark.unsanitized
slow = pytest.mark.skipif("SONDE_TEST_ALL" not in os.environ,
                          reason="needs large packages; make test-all runs it")
WORKLOADS = ROOT / "tests/workloads"
MATRIX_PRODUCT = """
import numpy, time
matrix = numpy.ones((600, 600))
while time.process_time() < 1.5:
    matrix @ matrix
"""


@pytest.fixture
def run(sonde, may_sample):
    def run_program(*program, **environment):
        settings = [word for pair in environment.items() for word in ("-env", "=".join(pair))]
        return sonde.collect(None, *program, options=settings)
    return run_program


def stacks_with(result, part):
    found = [(frames, count) for frames, count in result.stacks()
             if any(part in frame for frame in frames)]
    assert found
    return found


def needs_flag(flag):
    if flag not in open("/proc/cpuinfo").read().split():
        pytest.skip(f"this CPU has no {flag}")


@pytest.mark.parametrize("core, flag", [("Haswell", "avx2"), ("Core2", "ssse3")])
def test_numpy_matrix_product(run, core, flag):
    needs_flag(flag)
    result = run("/usr/bin/python3", "-c", MATRIX_PRODUCT, OPENBLAS_CORETYPE=core,
                 OPENBLAS_NUM_THREADS="1")
    in_kernel = stacks_with(result, f"dgemm_kernel_{core.upper()}")
    assert result.whole_share() >= 99 and sum(count for _, count in in_kernel) > 500
    assert result.share_through("cblas_dgemm", stacks=in_kernel) >= 99


@pytest.mark.parametrize("algorithm, capabilities, caller", [
    ("sha512", None, "EVP_Digest"),
    pytest.param("sha256", ":~0x20000000", "EVP_Digest", marks=slow),
    pytest.param("rsa2048", ":~0x80100", "BN_mod_exp_mont", marks=slow)])
def test_openssl(run, algorithm, capabilities, caller):
    """The capabilities turn off instructions, so that the code for older processors runs."""
    environment = {"OPENSSL_ia32cap": capabilities} if capabilities else {}
    result = run("openssl", "speed", "-seconds", 1, "-bytes", 4096, algorithm, **environment)
    assert result.whole_share() >= 99
    below = sum(count for _, count in stacks_with(result, caller))
    assert below > 0.8 * result.summary()["samples"]


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run(["/usr/lib/go/bin/go", "build", "-buildvcs=false", "-o", folder / "callback"],
                   cwd=WORKLOADS / "callback", check=True,
                   env=dict(os.environ, GOCACHE=str(folder / "cache"), CGO_ENABLED="1", CC="gcc"))
    return folder / "callback"


def test_go_called_back_from_c(run, go_program):
    result = run(go_program)
    spinning = stacks_with(result, "main.spin")
    assert result.share_through("runtime.goexit", "runtime.main", "main.main",
                                stacks=spinning) >= 99
    assert result.share_through("runtime.asmcgocall", "c_outer", "c_inner", "calledBack",
                                "crosscall2", "[joined]", "runtime.cgocallback",
                                stacks=spinning) >= 95


def test_go_stack_growth_is_under_its_cause(run, go_program):
    result = run(go_program, "grow")
    assert result.share_through("main.goroutine", "main.callsIt", "main.needsStack", "[joined]",
                                "runtime.morestack", "runtime.newstack", "runtime.copystack",
                                stacks=stacks_with(result, "runtime.copystack")) >= 90


LUA = "local a = 0 while os.clock() < 0.4 do for i = 1, 1e6 do a = (a + i * 7 % 97) % 1003 end end"
PHP = "function f() { for ($i = $a = 0; $i < 1e8; $i++) $a = ($a + $i * 7) % 1003; } f();"
RUBY = "fiber = Fiber.new { loop { 10000.times { |i| i * i }; Fiber.yield } }\n" \
       "1500.times { fiber.resume }"


@slow
@pytest.mark.parametrize("flags", [[], ["-joff"]], ids=["compiled", "interpreted"])
def test_luajit(run, flags):
    assert run("luajit", *flags, "-e", LUA).share_through("main", "lua_cpcall") >= 97


@slow
def test_php(run, tmp_path):
    (tmp_path / "loop.php").write_text(f"<?php {PHP}")
    result = run("php", *(f"-dopcache.{setting}" for setting in (
        "enable_cli=1", "file_update_protection=0", "jit_buffer_size=16M", "jit=tracing")),
        tmp_path / "loop.php")
    assert result.whole_share() >= 99
    assert result.share_through("zend_execute", "[joined]", "[unknown]") > 50


@slow
def test_ruby_fiber(run):
    result = run("ruby", "-e", RUBY)
    assert result.whole_share() >= 99 and result.share_through("rb_vm_invoke_proc") > 50


@slow
def test_ocaml_5(run, tmp_path):
    prefix = BUILD / "lab/ocaml5"
    if not shutil.which("ocamlopt", path=prefix / "bin"):
        pytest.skip("there is no OCaml 5; make test-all gets one where there is micromamba")
    shutil.copy(WORKLOADS / "allocating.ml", tmp_path)
    subprocess.run(["ocamlopt", "-cc", "gcc", "-g", "allocating.ml", "-o", "allocating"],
                   cwd=tmp_path, check=True,
                   env=dict(PATH=f"{prefix}/bin:/usr/bin", OCAMLLIB=f"{prefix}/lib/ocaml",
                            CONDA_OCAML_AS="as"))
    result = run(tmp_path / "allocating")
    assert result.share_through("main") >= 97 and result.share_through("caml_call_gc") > 5
