"""Names stay right with very many mappings, with odd ones, and on file systems that are slow."""
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from lab import HOME, TESTER_ID, wait_until
from running import Run, spawn

PAGE = 4096
needs_fuse = pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")


@pytest.fixture
def mapper(server, build):
    return server.put(build("mapper.c"))


def seconds_of(result, function):
    return sum(float(row["CPU Time"]) for row in result.rows() if row["Function"] == function)


@pytest.mark.unsanitized
def test_a_rebuilt_program_has_its_own_names_after_any_number_of_mappings(sonde, server, build,
                                                                          mapper):
    server.put(build("split.c"), "one")
    server.put(build("split.c", "-Dleaf=loaf"), "two")
    memory = []
    for count in (20_000, 110_000):
        result = sonde.collect(server, "sh", "-c", f"cp one app; ./app 0.3; {mapper} storm {count};"
                               "cat two >app; ./app 0.3")
        assert seconds_of(result, "leaf") == pytest.approx(0.3, abs=0.05)
        assert seconds_of(result, "loaf") == pytest.approx(0.3, abs=0.05)
        memory.append(result.summary()["agent"]["peak_rss_bytes"])
    assert memory[1] - memory[0] < 90_000 * 30, "a file's record alone has 300 bytes"


def test_nameless_mappings_leave_descriptors_for_others(sonde, build, may_sample):
    """The programs stay within the limit, but together they have more than the agent may."""
    hoard = [build("mapper.c"), "hoard", "240"]
    command = [*hoard * 4, build("split.c"), "0.3"]
    arguments, result = sonde.collecting(None)
    subprocess.run(["prlimit", "--nofile=256", *sonde.command(*arguments, "--", *command)],
                   cwd=sonde.dir, env=sonde.env, capture_output=True, check=True)
    assert seconds_of(result, "leaf") == pytest.approx(0.3, abs=0.05)


def zip_make(tmp_path, library, prefix=b""):
    """Gives the archive, and the arguments with which mapper calls the library in it."""
    path = tmp_path / "app.apk"
    path.write_bytes(prefix)
    with zipfile.ZipFile(path, "a") as archive:
        for name, data in (("other.so", Path("/bin/true").read_bytes()),
                           ("lib/packed.so", library.read_bytes())):
            member = zipfile.ZipInfo(name)
            padding = -(archive.fp.tell() + 30 + len(name) + 4) % PAGE
            member.extra = b"\x35\xd9" + padding.to_bytes(2, "little") + bytes(padding)
            archive.writestr(member, data)
    base = path.read_bytes().index(library.read_bytes())
    listing = subprocess.check_output(["readelf", "-lsW", library], text=True)
    offset, address, size = (int(word, 16) for word in
                             re.search(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", listing).groups())
    entry = int(re.search(r"(\w+) +\d+ FUNC.* packed_entry", listing)[1], 16)
    return path, [base + offset // PAGE * PAGE, size + offset % PAGE,
                  entry - address + offset % PAGE]


def assert_packed(result):
    assert result.share_through("main", "packed_entry", "packed_inner") > 85
    assert result.rows()[0]["Module"] == "packed.so"


@pytest.mark.parametrize("prefix", [b"", b"#!/bin/sh\n", Path("/bin/false").read_bytes()],
                         ids=["plain", "script", "program"])
def test_a_library_within_a_zip(sonde, server, build, mapper, tmp_path, prefix):
    archive, place = zip_make(tmp_path, build("packed.c", "-shared", "-fPIC"), prefix)
    assert_packed(sonde.collect(server, mapper, "zip", server.put(archive), *place))


def on_fuse(server, build, file, user=0, delay_ms=0):
    """The start of a command that sees the file as /var/tmp/copy."""
    return [server.put(build("served.c")), "serve", file, user, delay_ms]


def slowly_served(sonde, server, build, program, delay_ms, arguments):
    """The file system ends with its command, which waits for the agent's dozen questions."""
    command = on_fuse(server, build, server.put(program), delay_ms=delay_ms)
    script = f"/var/tmp/copy {arguments}; sleep {12 * delay_ms / 1000}"
    return sonde.collect(server, *command, "sh", "-c", script, user="root")


@needs_fuse
def test_a_program_on_a_mount_that_refuses_root(sonde, server, build, as_root):
    command = on_fuse(server, build, server.put(build("split.c")), TESTER_ID)
    result = sonde.collect(server, *command, "/var/tmp/copy", "0.3", user="root")
    assert result.share_through("main", "sixty", "leaf") > 45
    assert "read from memory" not in result.warnings()


@needs_fuse
def test_a_slow_file_system_costs_no_samples_and_no_names(sonde, server, build, as_root):
    """The agent takes over a second to open the program, and a ring holds a twentieth of that."""
    result = slowly_served(sonde, server, build, build("split.c"), 200, "1.5")
    assert result.summary()["lost_samples"] == 0
    assert seconds_of(result, "leaf") == pytest.approx(1.5, abs=0.15)
    assert result.share_through("main", "sixty", "leaf") > 45


@needs_fuse
def test_a_file_system_that_hangs_delays_no_other(sonde, server, build, as_root):
    command = on_fuse(server, build, "/bin/true", delay_ms=5000)
    script = f"for n in 1 2 3 4 5 6; do /var/tmp/copy; done; {server.put(build('split.c'))} 0.5"
    result = sonde.collect(server, *command, "sh", "-c", script, user="root")
    assert seconds_of(result, "leaf") == pytest.approx(0.5, abs=0.07)


@needs_fuse
def test_a_file_that_is_seen_late_never_has_its_next_builds_names(sonde, server, build, as_root):
    """The program is overwritten while the agent waits for the file before it."""
    one = server.put(build("split.c"), "one")
    two = server.put(build("split.c", "-Dleaf=loaf"), "two")
    command = on_fuse(server, build, "/bin/true", delay_ms=150)
    script = f"cp {one} /tmp/app; /var/tmp/copy; /tmp/app 0.04; cat {two} >/tmp/app; sleep 1"
    result = sonde.collect(server, *command, "sh", "-c", script, user="root")
    assert seconds_of(result, "loaf") == 0
    assert seconds_of(result, "leaf") or "changed after the program mapped" in result.warnings()


@needs_fuse
@pytest.mark.parametrize("delay_ms", [30, 200])
def test_text_that_is_moved_on_a_slow_file_system(sonde, server, build, as_root, delay_ms):
    program = build("mover.c", "-DSECONDS=1.5")
    result = slowly_served(sonde, server, build, program, delay_ms, "remap")
    assert result.summary()["lost_samples"] == 0
    assert result.share_through("own_work") > 85


@needs_fuse
def test_a_zip_on_a_slow_file_system(sonde, server, build, mapper, tmp_path, as_root):
    archive, place = zip_make(tmp_path, build("packed.c", "-shared", "-fPIC"))
    command = on_fuse(server, build, server.put(archive), delay_ms=20)
    script = f"{mapper} zip /var/tmp/copy {' '.join(map(str, place))}; sleep 1"
    assert_packed(sonde.collect(server, *command, "sh", "-c", script, user="root"))


@needs_fuse
def test_generated_code_in_a_file_on_a_slow_file_system(sonde, server, build, tmp_path, as_root):
    (tmp_path / "cache").write_bytes(bytes(PAGE))
    command = on_fuse(server, build, server.put(tmp_path / "cache"), delay_ms=50)
    result = sonde.collect(server, *command, server.put(build("runtime.c")), "from:/var/tmp/copy",
                           "=cached", "0.5", user="root")
    assert result.share_through("main", "run_generated", "cached") > 85


def attach_at_gate(sonde, server, command):
    pid = spawn(server, f"sh -c 'exec {command} >said'")
    wait_until(lambda: server.sh("cat said 2>/dev/null; :"), "the program to wait")
    with Run(sonde, server, "-target-pid", pid) as run:
        run.status()
        server.path(f"{HOME}/gate").touch()
        return run.finish()


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-Wl,-z,noseparate-code"), ("-fuse-ld=lld",)],
                         ids=["usual", "one segment", "lld"])
def test_text_that_was_moved_before_an_attach(sonde, server, build, flags):
    program = server.put(build("mapper.c", *flags))
    result = attach_at_gate(sonde, server, f"{program} moved")
    assert result.share_through("main", "own_work") > 90


def test_children_that_exit_soon_after_their_first_sample(sonde, server, mapper):
    result = attach_at_gate(sonde, server, f"{mapper} prefork 60")
    assert result.share_through("main", "own_work") > 90
    rows = result.rows("hotspots", "-group-by", "process")
    assert {row["Process"] for row in rows} - {"[all processes]"} == {"mapper"}
