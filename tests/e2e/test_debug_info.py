"""Lines and inlined frames from every form of debug information, and never from the wrong one."""
import os
import random
import re
import shutil
import subprocess

import pytest

from lab import BUILD, HOME, ROOT, free_port


def sh(folder, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True)


def build_id(path):
    return re.search(r"Build ID: (\w+)", sh("/", f"readelf -n {path}"))[1]


def assert_lines(result):
    assert result.share_through("main", "outer", "middle", "inner") > 95, result.stacks()[:3]
    assert result.share_through("inlined.c:24", "inlined.c:18", "inlined.c:13", "inlined.c:8",
                                options=["-group-by", "source-line"]) > 90
    assert result.rows("hotspots", "-inline-mode", "off")[0]["Function"] == "outer"


@pytest.fixture
def work(tmp_path, build):
    """A folder with `app` (stripped), `app.debug` and `full` (unstripped)."""
    folder = tmp_path / "build"
    folder.mkdir()
    shutil.copy(build("inlined.c", "-g"), folder / "full")
    sh(folder, "objcopy --only-keep-debug full app.debug; strip full -o app")
    return folder


@pytest.mark.parametrize("cc, flags", [
    *((cc, f"-gdwarf-{version}") for cc in ("gcc", "clang") for version in (2, 3, 4, 5)),
    ("gcc", "-g -gz=zlib"), ("gcc", "-g -gz=zlib-gnu"), ("gcc", "-g -gdwarf64"),
    ("gcc", "-g -flto"),
    ("gcc", "-g -Wl,--compress-debug-sections=zstd"), ("clang", "-g -flto -fuse-ld=lld"),
])
def test_in_the_binary(sonde, server, build, cc, flags):
    assert_lines(sonde.collect(server, server.put(build("inlined.c", *flags.split(), cc=cc))))


@pytest.mark.parametrize("place", ["app.debug", ".debug/app", "build-id", "debug root", "dwz"])
def test_on_the_target(sonde, make_server, work, place):
    server = make_server(prepare="mount -t tmpfs debug /usr/lib/debug")
    name = "app" if place == ".debug/app" else "app.debug"
    if place == "dwz":
        sh(work, f"cp app.debug twin; dwz -m shared -M {HOME}/shared.dwz app.debug twin")
        server.put(work / "shared", "shared.dwz")
    sh(work, f"mkdir d; cp app.debug d/{name}; objcopy --add-gnu-debuglink=d/{name} app")
    identity = build_id(work / "app")
    server.put(work / "app.debug", {
        "build-id": f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug",
        "debug root": f"/usr/lib/debug{HOME}/app.debug", "dwz": "app.debug"}.get(place, place))
    assert_lines(sonde.collect(server, server.put(work / "app")))


@pytest.mark.parametrize("cc, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
@pytest.mark.parametrize("on_target", [True, False])
def test_split_dwarf(sonde, server, tmp_path, cc, version, on_target):
    sh(tmp_path, f"mkdir o; {cc} -O2 -gdwarf-{version} -gsplit-dwarf -c "
       f"{ROOT}/tests/workloads/inlined.c -o o/unit.o; {cc} o/unit.o -o app; mv o moved")
    if on_target:
        server.put(tmp_path / "moved/unit.dwo")
    result = sonde.collect(server, server.put(tmp_path / "app"))
    if not on_target:
        assert "lacks 1 .dwo files" in result.warnings()
        sonde.run("finalize", "-search-dir", tmp_path / "moved")
    assert_lines(result)


def packed(folder, cc, version, packer):
    """Builds `app`, whose hot unit is the second of its package. No .dwo file is left."""
    sh(folder, f"echo 'int other(int n) {{ return n * 3; }}' >first.c; {cc} -O2 -gdwarf-{version} "
       f"-gsplit-dwarf -c first.c {ROOT}/tests/workloads/inlined.c; {cc} first.o inlined.o -o app; "
       f"{packer} first.dwo inlined.dwo -o app.dwp; rm *.dwo")


@pytest.mark.parametrize("cc, version, packer, place", [
    ("gcc", 4, "dwp", "target"), ("clang", 5, "llvm-dwp", "search"),
    ("clang", 4, "llvm-dwp", "host"), ("clang", 5, "llvm-dwp", "debug file"),
    ("gcc -m32", 4, "dwp", "compressed")])
def test_package_of_split_dwarf(sonde, server, tmp_path, cc, version, packer, place):
    packed(tmp_path, cc, version, packer)
    if place == "compressed":
        sh(tmp_path, "llvm-objcopy --compress-debug-sections=zlib app.dwp")
    if place == "debug file":
        sh(tmp_path, "objcopy --only-keep-debug app app.debug; "
           "objcopy --strip-all --add-gnu-debuglink=app.debug app")
        server.put(tmp_path / "app.debug", ".debug/app.debug")
    if place not in ("host", "search"):
        server.put(tmp_path / "app.dwp", ".debug/app.dwp" if place == "debug file" else "app.dwp")
    result = sonde.collect(server, server.put(tmp_path / "app", str(tmp_path / "app")
                                              if place == "host" else "app"))
    if place == "search":
        assert re.search(r"lacks 2 \.dwo files.*\.dwp", result.warnings())
        sh(tmp_path, "mkdir -p found/deep; cp app.dwp found/deep/any-name")
        sonde.run("finalize", "-search-dir", tmp_path / "found")
    sh(tmp_path, "rm -rf app.dwp found cache; rm work/*/binaries/?????")
    sonde.run("finalize")
    assert_lines(result)
    assert ".dw" not in result.warnings()


def test_package_of_another_build_is_skipped(sonde, server, tmp_path):
    packed(tmp_path, "gcc", 4, "dwp")
    sh(tmp_path, f"gcc -O1 -gdwarf-4 -gsplit-dwarf -c {ROOT}/tests/workloads/split.c; "
       "dwp split.dwo -o app.dwp")
    server.put(tmp_path / "app.dwp")
    result = sonde.collect(server, server.put(tmp_path / "app"))
    assert "app.dwp as debug information for app: it has none of" in result.warnings()
    assert result.rows()[0]["Function"] == "outer"


def test_package_from_rustc(sonde, server, tmp_path):
    sh(tmp_path, f"rustc -O -g -C split-debuginfo=packed {ROOT}/tests/workloads/names.rs")
    server.put(tmp_path / "names.dwp")
    result = sonde.collect(server, server.put(tmp_path / "names"))
    assert result.share_through("names::shapes::mix") > 60 and ".dw" not in result.warnings()


def test_mini_debug_info(sonde, server, work):
    sh(work, "objcopy -g app.debug mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz app")
    assert sonde.collect(server, server.put(work / "app")).share_through("main", "outer") > 95


@pytest.mark.parametrize("source", ["full", "app.debug"])
def test_added_later_with_the_target_gone(sonde, server, work, tmp_path, source):
    result = sonde.collect(server, server.put(work / "app"))
    server.stop()
    assert result.rows()[0]["Function"].startswith("func@0x") and "app lacks" in result.warnings()
    sh(tmp_path, f"mkdir -p sysroot/a/b; ln -s .. sysroot/a/loop; mkfifo sysroot/fifo; "
       f"cp build/app sysroot; mv build/{source} sysroot/a/b/any-name")
    sonde.run("finalize", "-search-dir", tmp_path / "sysroot")
    shutil.rmtree(tmp_path / "sysroot")
    shutil.rmtree(sonde.cache)
    sonde.run("finalize")
    assert_lines(result)
    assert "app" not in result.warnings()


def test_debuginfod(sonde, server, work, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    result = sonde.collect(server, server.put(work / "app"))
    sonde.env.update(DEBUGINFOD_URLS=url, DEBUGINFOD_CACHE_PATH=str(tmp_path / "downloads"),
                     no_proxy="127.0.0.1")
    assert "debuginfod does not answer" in sonde.run("finalize").err
    # The server listens on every address, so it gets a network of its own, and sonde joins it.
    script = (f"ip link set lo up; DEBUGINFOD_URLS= debuginfod -d {tmp_path}/index "
              f"-p {url.split(':')[-1]} -F {work} & "
              f"until DEBUGINFOD_CACHE_PATH=$(mktemp -d -p {tmp_path}) debuginfod-find debuginfo "
              f"{build_id(work / 'app')}; do sleep 0.1; done; rm -rf {tmp_path}/downloads; "
              f"{sonde.command()[0]} finalize")
    subprocess.run(["unshare", "-rnp", "--mount-proc", "--kill-child", "sh", "-ec", script],
                   env=sonde.env, cwd=sonde.dir, check=True, timeout=60)
    assert_lines(result)


@pytest.mark.parametrize("identity", ["sha1", "0xdeadbeefdeadbeef", "none"])
def test_another_build_never_lends_its_names(sonde, server, build, tmp_path, identity):
    flags = ["-g", f"-Wl,--build-id={identity}"]
    right = build("inlined.c", *flags, name="app")
    wrong = build("split.c", *flags, name="app")
    sh(tmp_path, f"mkdir right wrong; objcopy --only-keep-debug {right} right/app.debug; "
       f"objcopy --only-keep-debug {wrong} wrong/app.debug; cp {wrong} wrong/app; "
       f"objcopy --strip-all --add-gnu-debuglink=right/app.debug {right} app")
    server.put(tmp_path / "wrong/app.debug")
    # The host has another program at the very path of the target's.
    program = server.put(tmp_path / "app", str(tmp_path / "wrong/app"))
    assert sonde.collect(server, server.put(wrong, "other"), "0.1").share_through("leaf") > 80
    server.put(tmp_path / "wrong/app.debug", str(tmp_path / "wrong/app.debug"))
    result = sonde.collect(server, program, options=["-search-dir", tmp_path / "wrong"])
    assert result.rows()[0]["Function"].startswith("func@0x")
    assert "skipped the target's" in result.warnings()
    assert f"skipped {tmp_path}" in result.warnings()
    sonde.run("finalize", "-r", result.dir, "-search-dir", tmp_path)
    assert_lines(result)


def test_binary_that_never_arrived_is_found_by_its_build_id(sonde, server, work):
    result = sonde.collect(server, server.put(work / "app"))
    for stored in (result.dir / "binaries").iterdir():
        if stored.read_bytes() == (work / "app").read_bytes():
            stored.unlink()
    assert "has no names, and stacks end in it" in sonde.run("finalize").err
    sonde.run("finalize", "-search-dir", work)
    assert_lines(result)


def test_damaged_binary_costs_only_its_own_names(sonde, server, work):
    result = sonde.collect(server, server.put(work / "full"))
    original = (work / "full").read_bytes()
    stored, = [path for path in result.dir.glob("binaries/*") if path.read_bytes() == original]
    samples = result.summary()["samples"]
    generator = random.Random(3)
    for turn in range(40):
        data = bytearray(original[:generator.randrange(len(original))] if turn < 15 else original)
        for _ in range(0 if turn < 15 else 30):
            data[generator.choice([generator.randrange(800), -1 - generator.randrange(6000)])] = (
                generator.choice([0, 0x7f, 0xff, generator.randrange(256)]))
        stored.unlink()
        stored.write_bytes(data)
        warnings = sonde.run("finalize").err
        assert result.summary()["samples"] == samples and (turn >= 15 or "full" in warnings)


def frames_by_address(text):
    blocks = re.split(r"^0x\w+\n", text, flags=re.M)[1:]
    return [[(name, os.path.basename(re.sub(r" \(discr.*", "", place)))
             for name, place in zip(*[iter(block.splitlines())] * 2)] for block in blocks]


@pytest.mark.unsanitized
@pytest.mark.parametrize("which", ["sonde", "libc"])
def test_agrees_with_addr2line(which, tmp_path):
    binary = BUILD / "sonde"
    if which == "libc":
        identity = build_id("/usr/lib/x86_64-linux-gnu/libc.so.6")
        binary = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    functions = re.findall(r"^(\w+) (\w+) [tT] ", sh(tmp_path, f"nm -S {binary}"), re.M)
    generator = random.Random(5)
    addresses = "".join(f"{int(start, 16) + generator.randrange(int(size, 16)):#x}\n"
                        for start, size in generator.choices(functions, k=5000))
    ours, theirs = (frames_by_address(subprocess.check_output(command, input=addresses, text=True))
                    for command in ([BUILD / "tools/lines", binary],
                                    ["addr2line", "-afie", binary]))
    assert len(ours) == len(theirs) == 5000 and sum(len(frames) > 1 for frames in ours) > 300

    # Functions have several names, and addr2line 2.40 names the wrong file for some of DWARF 5's.
    def shape(frames):
        return [place.rpartition(":")[2].replace("?", "0") for _, place in frames]
    assert [(a, b) for a, b in zip(ours, theirs) if shape(a) != shape(b)][:3] == []
    if which == "sonde":
        assert all([n for n, _ in a[:-1]] == [n for n, _ in b[:-1]] for a, b in zip(ours, theirs))
    assert sum([p for _, p in a] == [p for _, p in b] for a, b in zip(ours, theirs)) > 4000
