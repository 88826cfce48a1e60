"""Several functions of one name stay apart, and code of several functions says so."""
import json
import re
import resource
import shutil
import subprocess

import pytest

from lab import ROOT

pytestmark = pytest.mark.usefixtures("may_sample")
WORKLOADS = ROOT / "tests/workloads"
LINKER_FOLDS = "-ffunction-sections -Wl,--icf=all -fuse-ld="


def line_of(source, text, which=0):
    lines = (WORKLOADS / source).read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if text in line][which]


def totals(result, pattern):
    """The samples under each function that fits, the fewest first."""
    found = {}
    for frames, count in result.stacks():
        for name in set(frames):
            if re.fullmatch(pattern, name):
                found[name] = found.get(name, 0) + count
    return sorted(found.items(), key=lambda item: item[1])


def assert_pair(result, pattern, source=None, *lines):
    """Two functions fit, of 40 and 120 ms. Their notes are at most three lines above `lines`."""
    (first, few), (second, many) = totals(result, pattern)
    assert 25 <= few <= 55 and 100 <= many <= 140, (first, few, second, many)
    for name, line in zip((first, second), lines):
        assert 0 <= line - int(re.search(rf" \[{source}:(\d+)\]$", name)[1]) <= 3, name


@pytest.mark.parametrize("flags", ["-O -C debuginfo=line-tables-only", "-O -g", "-O"])
def test_rust(sonde, tmp_path, flags):
    rustc = subprocess.run(["rustc", "--edition=2021", *flags.split(), WORKLOADS / "namesakes.rs"],
                           cwd=tmp_path, capture_output=True, text=True)
    if "incorrect value `line-tables-only`" in rustc.stderr:
        pytest.skip("this rustc is older than line tables only")
    assert rustc.returncode == 0, rustc.stderr
    result = sonde.collect(None, tmp_path / "namesakes")
    assert_pair(result, r"namesakes::main::\{+closure.*")
    if "line-tables" in flags:
        assert_pair(result, r"\{async_fn#0\}.*")
    # The name that their symbols have finds both.
    both = dict(totals(result, r"namesakes::main::\{+closure.*"))
    under = result.rows("top-down", "-filter", "function=namesakes::main::{{closure}}")
    assert set(both) <= {row["Function Stack"].strip() for row in under}
    assert "itself passes -filter" in sonde.run(
        "report", "hotspots", "-r", result.dir, "-group-by", "address", "-filter",
        "module=libc.so.6", "-source-object", "function=namesakes::main::{{closure}}", status=1).err


@pytest.mark.parametrize("cc, flags", [("clang++", "-gline-tables-only"), ("g++", "-g")])
def test_cxx(sonde, build, cc, flags):
    result = sonde.collect(None, build("namesakes.cc", flags, cc=cc))
    spins = [line_of("namesakes.cc", "SPIN_FOR", which) for which in range(4)]
    assert_pair(result, r".*operator\(\).*", "namesakes.cc", *spins[2:])
    if cc == "clang++":
        assert_pair(result, r"run\b.*", "namesakes.cc", *spins[:2])
        assert len(result.rows("hotspots", "-filter", "function=run")) == 2


def test_lines_that_move_are_no_change_and_streams_keep_namesakes_apart(sonde, build, tmp_path):
    program = build("namesakes.cc", "-gline-tables-only", cc="clang++")
    (tmp_path / "namesakes.cc").write_text("\n" * 7 + (WORKLOADS / "namesakes.cc").read_text())
    subprocess.run(["clang++", "-O2", "-gline-tables-only", f"-I{WORKLOADS}", "namesakes.cc", "-o",
                    "namesakes"], cwd=tmp_path, check=True)
    base, moved = sonde.collect(None, program), sonde.collect(None, tmp_path / "namesakes")
    rows = json.loads(sonde.run("diff", "-r", base.dir, "-r", moved.dir, "-format", "json").out)
    assert {"run", "operator() [namesakes.cc]"} == {
        row["Function"] for row in rows if min(row["CPU Time:Base"], row["CPU Time:New"]) > 0.1}

    # Each rank samples only one of the two, so neither knows that the name is taken twice.
    (tmp_path / "ranks.cc").write_text((WORKLOADS / "namesakes.cc").read_text().split("int main")[0]
                                       + "int main(int n, char **) { if (n > 1) Writer().run(); "
                                       "else Reader().run(); }")
    subprocess.run(["clang++", "-O2", "-gline-tables-only", f"-I{WORKLOADS}", "ranks.cc", "-o",
                    "ranks"], cwd=tmp_path, check=True)
    first, second = (sonde.collect(None, tmp_path / "ranks", *more) for more in ([], ["write"]))
    shutil.copytree(second.dir / "data.0", first.dir / "data.1")
    assert_pair(first, r"run\b.*")


def test_namesakes_on_one_line_of_files_with_one_name(sonde, tmp_path):
    for part, seconds in (("net", 0.04), ("disk", 0.12)):
        (tmp_path / part / "src").mkdir(parents=True)
        (tmp_path / part / "src/lib.c").write_text(
            f'#include "work.h"\nstatic KEPT void step(void) {{ SPIN_FOR({seconds}); }}\n'
            f"void {part}(void) {{ step(); }}\n")
    (tmp_path / "main.c").write_text("void net(void), disk(void); int main() { net(); disk(); }")
    subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{WORKLOADS}", "main.c",
                    "net/src/lib.c", "net/../disk/./src/lib.c"], cwd=tmp_path, check=True)
    result = sonde.collect(None, tmp_path / "a.out")
    assert_pair(result, r"step\b.*")
    assert [name for name, _ in totals(result, r"step\b.*")] == [
        "step [net/src/lib.c:2]", "step [disk/src/lib.c:2]"]


def test_unit_of_many_functions_takes_no_quadratic_time(sonde, tmp_path):
    """A search of the unit for each of them would take 200 million steps."""
    count = 20000
    (tmp_path / "many.cc").write_text("\n".join([
        '#include "work.h"', "#define INLINED static inline __attribute__((always_inline)) void",
        "volatile int sink;", *(f"INLINED f{i}() {{ sink = 0; }}" for i in range(count)),
        *(f"void g{i}() {{ {''.join(f'f{i + j}();' for j in range(100))} }}"
          for i in range(0, count, 100)),
        "INLINED hot() { SPIN_FOR(0.05); }", "int main() { hot(); }"]))
    subprocess.run(["clang++", "-gline-tables-only", f"-I{WORKLOADS}", "many.cc"], cwd=tmp_path,
                   check=True)
    result = sonde.collect(None, tmp_path / "a.out")
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    sonde.run("finalize", "-r", result.dir)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 3
    assert result.share_through("main", "hot") > 50


def callees(result):
    """For each caller of twins.c, the name of what it spends its time in."""
    found = {}
    for frames, count in sorted(result.stacks(), key=lambda stack: stack[1]):
        for caller, callee in zip(frames, frames[1:]):
            if re.fullmatch("call_(left|right|north|south|nickname)", caller):
                found[caller[len("call_"):]] = callee
    return found


def members(name):
    return set(re.split(r" \[folded with | and ", name.rstrip("]")))


@pytest.mark.parametrize("cc, flags", [
    ("gcc", f"-g -fno-ipa-icf {LINKER_FOLDS}lld"), ("gcc", f"-g -fno-ipa-icf {LINKER_FOLDS}gold"),
    ("gcc", f"-gdwarf-4 -fno-ipa-icf {LINKER_FOLDS}mold"), ("gcc", "-g -flto"),
    ("clang", f"-g -fno-inline {LINKER_FOLDS}lld"), ("g++", f"-g -fno-ipa-icf {LINKER_FOLDS}lld")])
def test_callers_tell_which_twin_they_call(sonde, build, cc, flags):
    result = sonde.collect(None, build("twins.c", *flags.split(), cc=cc))
    assert callees(result) == {"nickname": "single", **{
        name: name for name in ("left", "right", "north", "south")}}
    # Each has its own lines, or none.
    for row in result.rows("hotspots", "-group-by", "function,source-line"):
        if row["Function"] in ("left", "right") and row["Source Line"].isdigit():
            loop = line_of("twins.c", "i < turns; i++", row["Function"] == "right")
            assert abs(int(row["Source Line"]) - loop) <= 2, row


@pytest.mark.parametrize("flags", [f"-fno-ipa-icf {LINKER_FOLDS}lld", "-flto",
                                   f"-g1 -fno-ipa-icf {LINKER_FOLDS}gold"])
def test_folded_code_has_all_its_names_where_no_caller_tells(sonde, build, flags):
    result = sonde.collect(None, build("twins.c", *flags.split(), "-fno-var-tracking-assignments",
                                       "-fno-var-tracking"))
    found = callees(result)
    assert members(found["left"]) == members(found["right"]) == {"left", "right"}
    assert members(found["north"]) == members(found["south"]) == {"north", "south"}
    for name in ("north", "south"):
        assert [row["Function"] for row in result.rows("hotspots", "-filter", f"function={name}")
                ] == [found["north"]]
    assert found["nickname"] == "single" or flags == "-flto"  # which makes the alias a local symbol


def test_diff_does_not_give_the_time_of_twins_to_one_of_them(sonde, build):
    apart, folded = (sonde.collect(None, build("twins.c", "-g0", "-fno-ipa-icf", *flags.split()))
                     for flags in ("", f"{LINKER_FOLDS}lld"))
    rows = json.loads(sonde.run("diff", "-r", apart.dir, "-r", folded.dir, "-format", "json").out)
    new = {row["Function"]: row["CPU Time:New"] for row in rows}
    assert not new["left"] and not new["right"] and new["left [folded]"] > 0.05


def test_twin_that_gcc_leaves_as_a_jump(sonde, build):
    """Its callers then call the other one, and their debug information says so too."""
    found = callees(sonde.collect(None, build("twins.c", "-g")))
    assert members(found["north"]) == members(found["south"]) == {"north", "south"}
    assert (found["left"], found["right"], found["nickname"]) == ("left", "right", "single")


@pytest.mark.parametrize("flags", ["-g", "-static -fuse-ld=lld"])
def test_aliases_and_constructors_are_not_folded_code(sonde, tmp_path, flags):
    (tmp_path / "aliases.cc").write_text("""
        #include <stdlib.h>
        #include <string.h>
        void *volatile kept;
        struct Box { Box(); };
        __attribute__((noinline)) Box::Box() {
            for (int i = 0; i < 3000000; i++)
                free(kept = memmove(kept = malloc(2000), "", i & 1));
        }
        int main() { Box box; }""")
    subprocess.run(["g++", "-O2", *flags.split(), "aliases.cc"], cwd=tmp_path, check=True)
    names = {name for frames, _ in sonde.collect(None, tmp_path / "a.out").stacks()
             for name in frames}
    assert {"Box::Box", "malloc"} <= names and not any("folded" in name for name in names)


def test_tail_call_with_line_tables_only_is_not_folded_code(sonde, tmp_path):
    (tmp_path / "tail.c").write_text("""
        #include "work.h"
        static __attribute__((noinline)) void work(int turns) { while (turns--) SPIN_FOR(0.02); }
        void thrice(void) { work(3); }
        int main(int argc, char **argv) { thrice(); work(argc); return 0; }""")
    subprocess.run(["clang", "-O2", "-gline-tables-only", "-D_GNU_SOURCE", f"-I{WORKLOADS}",
                    "tail.c"], cwd=tmp_path, check=True)
    assert [name for name, _ in totals(sonde.collect(None, tmp_path / "a.out"), "work.*")] == [
        "work"]


@pytest.mark.parametrize("flags", ["-s", "-g"])
def test_operators_that_an_allocator_has_as_aliases_leave_it_its_name(sonde, tmp_path, flags):
    (tmp_path / "pool.c").write_text("""
        #include "work.h"
        void pool_free(void *block) { SPIN_FOR(0.05); }
        void _ZdlPv(void *) __attribute__((alias("pool_free")));
        void _ZdaPv(void *) __attribute__((alias("pool_free")));""")
    (tmp_path / "main.c").write_text(
        "void (*volatile call)(void *); void pool_free(void *);"
        "int main() { call = pool_free; call(0); }")
    subprocess.run(["sh", "-ec", f"gcc -O2 {flags} -D_GNU_SOURCE -I$0 -shared -fPIC pool.c -o "
                    "pool.so; gcc main.c $PWD/pool.so", WORKLOADS], cwd=tmp_path, check=True)
    assert sonde.collect(None, tmp_path / "a.out").share_through("main", "pool_free") > 50
