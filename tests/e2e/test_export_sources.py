"""The page holds source text only with -source, and then only that of source files."""
import os
import re
import subprocess

import pytest

import pages
from driver import assert_refusal
from pages import assert_same, data_of, export

browser, show = pages.browser, pages.show
pytestmark = pytest.mark.usefixtures("may_sample")
MARK = "// -*- C++ -*-"


def quoted(name):
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(name))


def profile_naming(sonde, names):
    """Profiles a program whose debug information puts a hot function into each of these files."""
    text = "".join(f'#line 2 "{quoted(name)}"\nvoid f{i}(void) {{\n'
                   "for (volatile long i = 0; i < 30000000; i++);\n}\n"
                   for i, name in enumerate(names))
    calls = "".join(f"f{i}();" for i in range(len(names)))
    subprocess.run(["gcc", "-O0", "-g", "-xc", "-", "-o", "app"], cwd=sonde.dir, check=True,
                   input=f'{text}#line 1 "absent.c"\nint main(void) {{ {calls} }}'.encode())
    return sonde.collect(None, sonde.dir / "app")


def write(path, word, first="/* first */"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(first + "\n" + f"{word}\n" * 5)
    return path


def with_source(result, *options):
    """The page's data, the files that are listed as embedded, and all that was said."""
    page = result.sonde.dir / "page.html"
    said = result.sonde.run("export", "-r", result.dir, "-format", "html", "-o", page, "-source",
                            *options).err
    return data_of(page), re.findall("^sonde: embedded source text from (.*)$", said, re.M), said


def test_lines_and_instructions_without_text(sonde, build, show):
    result = sonde.collect(None, build("split.c", "-g"), "0.3")
    assert b"SPIN_FOR" in with_source(result)[0]
    assert b"SPIN_FOR" not in data_of(export(result, "html"))
    assert export(result, "html").read_bytes() == export(result, "html", "-no-source").read_bytes()

    page = show(export(result, "html"), "view=source&search=leaf")
    options = ["hotspots", "-source-object", "function=leaf", "-group-by"]
    assert_same([(line, time) for time, line, _ in page.rows("source")],
                [(row["Source Line"], row["CPU Time"])
                 for row in result.rows(*options, "source-line") if float(row["CPU Time"] or 0)])
    assert [row[-1] for row in page.rows("assembly")] == [
        row["Assembly"] for row in result.rows(*options, "address")]
    assert "run sonde export again with -source" in page.text("#source-view")
    page = show(export(result, "html", "-source"), "view=source&search=leaf")
    assert "SPIN_FOR" in page.text("#source-view") and "-source" not in page.text("#source-view")

    words = ["export", "-r", result.dir, "-format", "html"]
    assert_refusal(sonde.run(*words, "-source", "-no-source", status=2), "both given")
    assert "no effect without -source" in sonde.run(*words, "-source-search-dir", ".").err


def test_files_that_are_no_source(sonde):
    home = sonde.dir.resolve() / "home"
    plain = [write(home / name, "DECOY") for name in (
        ".ssh/id_ed25519", "private.conf", "etc/shadow", ".env", ".c", "key.c.bak", "settings.py",
        "src.c/token", "include/c++/12/id_rsa")]
    plain += [write(home / "notes", "DECOY", MARK), write(home / "data.c", "DECOY", "\0")]
    linked = write(home / "linked.pem", "DECOY")
    (home / "x.c").symlink_to(linked)
    (home / "c++").symlink_to(home)
    os.mkfifo(home / "pipe.c")
    (home / "device.c").symlink_to("/dev/zero")
    found = [write(home / "tree/deep/found.conf", "DECOY"), write(home / "target.key", "DECOY")]
    (home / "tree/found.c").symlink_to(found[1])
    real = write(home / "real.c", "REAL")
    sonde.env["TOKEN"] = "\n" + "DECOY\n" * 5
    names = [*plain, home / "x.c", home / "c++/notes", home / "src.c/../private.conf",
             home / "include/c++/../../notes", "home/etc/shadow", home / "pipe.c",
             home / "device.c", "/proc/self/environ", "/absent/found.conf", "/absent/found.c", real]
    result = profile_naming(sonde, names)

    data, embedded, said = with_source(result, "-source-search-dir", home / "tree")
    assert b"DECOY" not in data and b"REAL" in data and embedded == [str(real)]
    for path in (*plain, *found, linked, home / "pipe.c", "/dev/zero"):
        assert re.search(f"^sonde: warning: left out {re.escape(str(path))}[: ]", said, re.M), path
    assert f"{linked} (named as {home}/x.c)" in said and "(named as /proc/self/environ)" in said
    assert b"linked.pem" not in data and b"private.conf is no source file" in data

    for i, name in enumerate(names):
        lines = result.report("hotspots", "-source-object", f"function=f{i}", "-group-by",
                              "source-line", "-source-search-dir", home / "tree")
        assert "DECOY" not in lines and ("REAL" in lines) == (name == real)


def test_sources_of_each_language(sonde):
    top = sonde.dir.resolve()
    files = [write(top / name, f"TEXT{i}.", MARK) for i, name in enumerate((
        "a.c", "a.h", "a.cc", "b.C", "a.cpp", "a.hpp", "a.tcc", ".cargo/lib.rs", "a.go", "a.f90",
        "b.F", "a.S", "a.asm", "a.cu", "a.cuh", "a.cl", "include/c++/v1/__tree"))]
    moved = write(top / "checkout/moved.c", f"TEXT{len(files)}.")
    linked = write(top / "store/linked.c", f"TEXT{len(files) + 1}.")
    (top / "link.c").symlink_to(linked)
    result = profile_naming(sonde, [*files, "/absent/moved.c", top / "link.c", files[0]])
    data, embedded, said = with_source(result, "-source-search-dir", "checkout")
    assert sorted(embedded) == sorted(map(str, [*files, moved, linked])) and "left out" not in said
    assert [i for i in range(len(files) + 2) if f"TEXT{i}.".encode() not in data] == []


def test_a_standard_header_without_an_extension(sonde):
    (sonde.dir / "main.cc").write_text(
        "#include <array>\nint main() { std::array<int, 8> a{};\n"
        "for (long i = 0; i < 50000000; i++) a[i & 7]++; }\n")
    subprocess.run(["g++", "-O0", "-g", "main.cc", "-o", "app"], cwd=sonde.dir, check=True)
    data, embedded, _ = with_source(sonde.collect(None, sonde.dir / "app"))
    assert "array" in map(os.path.basename, embedded) and b"operator[](size_type __n)" in data


def test_a_files_name_stays_text(sonde):
    names = [write(sonde.dir.resolve() / f"\x1b[2J\nsonde: x.{kind}", "TEXT") for kind in "ck"]
    escaped = [str(name).replace("\x1b", "\\x1b").replace("\n", "\\x0a") for name in names]
    _, embedded, said = with_source(profile_naming(sonde, names))
    assert embedded == escaped[:1] and f"left out {escaped[1]}: " in said and "\x1b" not in said
