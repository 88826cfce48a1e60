"""The agent holds a file no longer than the program does, and the profile still has its names."""
import os

import pytest

from lab import HOME, wait_until
from running import Run, await_idle, pids_named

# In a mount namespace of the job's own, with a disk that holds four of its binaries.
IN_NAMESPACE = ["unshare", "-rm", "sh", "-ec"]
MOUNT = "mkdir -p disk; mount -t tmpfs -o size=10m disk disk"
BUILDS = 20


def run_to_end(sonde, server, script, attended):
    result = sonde.collect(server, *IN_NAMESPACE, script,
                           options=[] if attended else ["-detach", "-d", "150"])
    if not attended:
        wait_until(lambda: ": ended" in sonde.run("command", "status").out, "the job to end")
        result.run = sonde.run("command", "reconnect")
    assert result.summary()["exit_code"] == 0, result.run.err
    await_idle(server)
    return result


def agents_files(server):
    folder = server.path(f"/proc/{pids_named(server, 'sonde-agent')[-1]}/fd")
    found = []
    for link in folder.iterdir():
        try:
            found.append(os.readlink(link))
        except FileNotFoundError:
            continue
    return found


def unpinned(name):
    """A line of shell that waits until the agent has let go, which takes it a moment."""
    return (f"tries=0; until umount {name} 2>/dev/null; do [ $((tries += 1)) -lt 500 ]; "
            "sleep 0.01; done")


@pytest.mark.parametrize("attended", [True, False])
def test_deleted_binaries_give_their_space_back(sonde, server, build, attended):
    server.put(build("split.c"))
    script = f"""{MOUNT}; for n in $(seq {BUILDS}); do
        (cat split; echo $n; head -c 2000000 /dev/zero) >disk/build$n; chmod +x disk/build$n
        disk/build$n 0.05 >/dev/null; rm disk/build$n; done"""
    result = run_to_end(sonde, server, script, attended)
    assert {row["Module"] for row in result.rows() if row["Function"] == "leaf"} == {
        f"build{n + 1}" for n in range(BUILDS)}


@pytest.mark.parametrize("attended", [True, False])
def test_a_job_can_unmount(sonde, server, build, attended):
    """Samples touch the program, and not the library."""
    server.put(build("split.c"))
    server.put(build("library.c", "-shared", "-fPIC", "-DWORKER=idle", name="idle.so"))
    script = (f"{MOUNT}; cp split idle.so disk; LD_PRELOAD=disk/idle.so disk/split 0.3; "
              f"{unpinned('disk')}")
    result = run_to_end(sonde, server, script, attended)
    assert result.share_through("main", "sixty", "leaf") > 30


def test_a_file_on_a_jobs_own_mount_is_let_go_while_it_runs(sonde, server, build):
    """So the job can unmount the moment that it ends, however large it is."""
    server.put(build("split.c"))
    script = (f"{MOUNT}; (cat split; head -c 8000000 /dev/zero) >disk/app; chmod +x disk/app; "
              "disk/app 0.5; umount disk")
    result = run_to_end(sonde, server, script, attended=False)
    assert result.share_through("main", "sixty", "leaf") > 30


def test_a_jitdump_on_a_jobs_own_mount_is_not_held(sonde, server, build):
    server.put(build("runtime.c"))
    script = f"{MOUNT}; JITDUMPDIR=disk ./runtime +hot 0.5; sleep 0.1; umount disk"
    result = run_to_end(sonde, server, script, attended=False)
    assert result.share_through("run_generated", "hot") > 80


def test_a_library_outlasts_the_main_thread(sonde, server, build):
    server.put(build("library.c", "-shared", "-fPIC", "-DWORKER=late", name="late.so"))
    script = """import ctypes, os, threading
work = ctypes.CDLL('./late.so').library_work
threading.Timer(0.5, os.unlink, ['late.so']).start()
threading.Timer(1, lambda: (work(ctypes.c_double(0.5)), os._exit(0))).start()
ctypes.CDLL(None).pthread_exit(None)"""
    result = sonde.collect(server, "/usr/bin/python3", "-c", script)
    assert result.share_through("library_work", "late") > 50


def test_a_library_that_is_unloaded_is_let_go(sonde, server, build):
    server.put(build("library.c", "-shared", "-fPIC", "-DWORKER=idle", name="idle.so"))
    script = ("import ctypes, _ctypes; library = ctypes.CDLL('./idle.so'); input(); "
              "_ctypes.dlclose(library._handle); input()")
    read, write = os.pipe()
    with Run(sonde, server, "--", "/usr/bin/python3", "-c", script, stdin=read) as run:
        wait_until(lambda: f"{HOME}/idle.so" in agents_files(server), "the library to be held")
        os.write(write, b"\n")
        wait_until(lambda: f"{HOME}/idle.so" not in agents_files(server), "it to be let go")
        os.write(write, b"\n")
        assert run.finish().summary()["exit_code"] == 0


def test_a_file_that_was_sent_is_let_go(sonde, server, build):
    program = server.put(build("steady.c"))
    with Run(sonde, server, "--", program) as run:
        run.await_samples(100)
        wait_until(lambda: program not in agents_files(server), "it to be let go")
        server.path(program).unlink()
        run.kill()
    run.command("stop")
    run.command("reconnect")
    assert run.result.share_through("main", "sixty", "leaf") > 50


def test_a_reused_inode_is_another_file(sonde, build, may_sample):
    """On a disk, a new file takes the number of one that was just deleted."""
    one, two = build("split.c"), build("split.c", "-Dleaf=loaf")
    assert one.stat().st_size == two.stat().st_size
    script = 'for file; do cp $file app; touch -d 2020-01-01 app; ./app 0.6; rm app; done'
    result = sonde.collect(None, "sh", "-c", script, "sh", one, two)
    assert result.share_through("leaf") == pytest.approx(50, abs=5)
    assert result.share_through("loaf") == pytest.approx(50, abs=5)
