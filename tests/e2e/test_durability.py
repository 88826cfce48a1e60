"""What the agent has forgotten is on the host's disk, and that disk is never filled."""
import os
import shutil

import pytest

from lab import wait_until
from running import Run, assert_whole, await_idle, pids_named


@pytest.fixture
def synced(sonde, build, tmp_path):
    """Slows the host's disk, and gives what has reached it: the size of each file, by path."""
    log = tmp_path / "synced"
    log.touch()
    sonde.env.update(LD_PRELOAD=str(build("slow_disk.c", "-shared", "-fPIC")), SYNC_LOG=str(log),
                     SYNC_DELAY_MS="700")
    sonde.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    return lambda: {line.rpartition(" ")[0]: int(line.rpartition(" ")[2])
                    for line in log.read_text().splitlines()}


@pytest.mark.parametrize("loss", ["cut", "hole"])
def test_a_loss_of_power_costs_nothing(sonde, server, build, synced, loss):
    program = server.put(build("steady.c"))
    with Run(sonde, server, "--", program) as run:
        wait_until(lambda: synced().get(str(run.stream), 0) > 5000, "a checkpoint")
        server.path(program).unlink()
        safe = synced()[str(run.stream)]
        wait_until(lambda: run.stored_bytes() > synced()[str(run.stream)] + 2000, "more data")
        run.kill()
    on_disk = synced()
    assert safe <= on_disk[str(run.stream)] < run.stored_bytes() - 100
    with open(run.stream, "r+b") as stream:
        stream.seek(on_disk[str(run.stream)])
        stream.truncate() if loss == "cut" else stream.write(bytes(100))
    for path in run.result.dir.rglob("*"):
        if path.is_file() and path.name != "receipt.json" and str(path) not in on_disk:
            path.unlink()
    shutil.rmtree(sonde.cache)
    run.command("stop")
    run.command("reconnect")
    assert_whole(run.result)
    assert run.result.share_through("main", "sixty", "leaf") > 50
    await_idle(server)


def test_the_end_is_on_disk_before_the_agent_goes(sonde, server, build, synced):
    with Run(sonde, server, "--", server.put(build("split.c")), "0.2") as run:
        wait_until(lambda: not pids_named(server, "sonde-"), "the agent to go")
        on_disk = synced()
        run.finish()
    stored = [run.stream, *(run.result.dir / "binaries").iterdir()]
    assert len(stored) > 2
    assert [on_disk.get(str(path)) for path in stored] == [path.stat().st_size for path in stored]


def test_a_disk_that_never_answers_holds_up_nothing(sonde, server, build, synced):
    sonde.env["SYNC_DELAY_MS"] = "1000000"
    script = f"{server.put(build('bulky.c'))} 1; echo worked; exec sleep 600"
    with Run(sonde, server, "-linger", "0", "--", "sh", "-c", script) as run:
        assert run.process.stdout.readline() == b"worked\n"
        assert run.status()["lost_samples"] == 0
        wait_until(lambda: run.stored_bytes() > 1 << 20, "the data to be stored")
        assert not synced()


def test_the_hosts_disk_is_not_filled(sonde, make_server, build):
    # The server's namespace lends a small file system, which the host reaches through /proc.
    server = make_server(prepare="mkdir /run/disk; mount -t tmpfs -o size=20m disk /run/disk")
    disk = server.path("/run/disk")
    (disk / "ballast").write_bytes(bytes(15 << 20))
    arguments, result = sonde.collecting(server, "-finalization-mode", "none")
    arguments[arguments.index("-r") + 1] = result.dir = disk / "result"
    command = [*arguments, "--", server.put(build("bulky.c", "-static")), "3"]
    error = sonde.run(*command, status=3).err
    assert "No space left on device" in error and "No space left" in result.warnings()
    assert os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize > 1 << 20
    kept = result.summary()
    assert kept["samples"] > 100 and result.share_through("main", "scramble") > 90
    assert kept["program_end"] == "the program exited with status 0"

    (disk / "more").write_bytes(bytes(1 << 19))
    command[command.index("-r") + 1] = disk / "other"
    assert "is nearly full" in sonde.run(*command, status=1).err
    (disk / "ballast").unlink()
    sonde.run("command", "reconnect", "-r", result.dir)
    assert result.summary()["samples"] > kept["samples"]
    assert "could not store" in result.summary()["stop_reason"]
    await_idle(server)
