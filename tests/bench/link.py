"""Start-up and fetching over a long link, beside ssh and scp. Run it alone, or call rows()."""
import asyncio
import contextlib
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from lab import BUILD, HOME, ROOT, Server  # noqa: E402

ROUND_TRIP_S = 0.05
LONG_ROUND_TRIP_S = 1  # what a run takes more at this one tells its number of round trips
RUNS = int(os.environ.get("RUNS", 7))
SFTP = "/usr/lib/openssh/sftp-server"


class LongLink:
    """A relay on loopback that holds every byte for half a round trip, and a new connection for a
    whole one. It needs no netem, and so has neither loss nor TCP's slow start, for either side."""

    def __init__(self, server):
        self.round_trip_s = ROUND_TRIP_S
        self.server_port = server.port
        self.carrying = set()
        self.loop = asyncio.new_event_loop()
        self.listener = self.loop.run_until_complete(
            asyncio.start_server(self.serve, "127.0.0.1", 0, limit=1 << 20))
        port = self.listener.sockets[0].getsockname()[1]
        server.known_hosts.write_text(f"[127.0.0.1]:{port} {server.host_keys['ed25519']}\n")
        server.configure(f"Port {port}")
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    async def carry(self, reader, writer, own):
        queue = asyncio.Queue()

        async def deliver():
            while (item := await queue.get())[1]:
                await asyncio.sleep(item[0] - self.loop.time())
                writer.write(item[1])
            await asyncio.sleep(item[0] - self.loop.time())
            with contextlib.suppress(OSError):
                writer.write_eof()
        delivery = asyncio.create_task(deliver())
        data = True
        while data:
            data = b""
            with contextlib.suppress(OSError):
                own.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                data = await reader.read(1 << 20)
            queue.put_nowait((self.loop.time() + self.round_trip_s / 2, data))
        await delivery

    async def serve(self, client_reader, client):
        self.carrying.add(asyncio.current_task())
        await asyncio.sleep(self.round_trip_s)
        server_reader, server = await asyncio.open_connection("127.0.0.1", self.server_port,
                                                              limit=1 << 20)
        await asyncio.gather(self.carry(client_reader, server, client),
                             self.carry(server_reader, client, server))
        client.close()
        server.close()


class Bench:
    def __init__(self, folder, server):
        self.dir, self.server = folder, server
        self.link = LongLink(server)

    def timed(self, *command):
        began = time.monotonic()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                       env={**os.environ, "XDG_CACHE_HOME": str(self.dir / "cache")})
        return time.monotonic() - began

    def ssh(self):
        return self.timed("ssh", "-F", self.server.config, "lab", "true")

    def scp(self, path):
        return self.timed("scp", "-qC", "-F", self.server.config, f"lab:{path}", self.dir / "copy")

    def sonde(self, *program, cold_host=False, cold_target=False, openssh=False):
        if cold_host:
            shutil.rmtree(self.dir / "cache", ignore_errors=True)
        if cold_target:
            shutil.rmtree(self.server.path(f"{HOME}/.cache"), ignore_errors=True)
        shutil.rmtree(self.dir / "result", ignore_errors=True)
        way = ["-t", f"shell:ssh -F {self.server.config} lab"] if openssh else self.server.options()
        return self.timed(BUILD / "sonde", "collect", "hotspots", *way, "-q",
                          "-r", self.dir / "result", "--", *program)

    def round_trips(self, run):
        """Unlike a time, this hardly depends on the machine's speed."""
        self.link.round_trip_s = LONG_ROUND_TRIP_S
        long_s = run()
        self.link.round_trip_s = ROUND_TRIP_S
        return (long_s - run()) / (LONG_ROUND_TRIP_S - ROUND_TRIP_S)

    def program_of(self, megabytes):
        """A program that is busy for a moment, with that much real machine code as its ballast."""
        compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
        (self.dir / "ballast").write_bytes(Path(compiler).read_bytes()[-megabytes * 10**6:]
                                           + random.randbytes(16))
        program = self.dir / f"program{megabytes}"
        subprocess.run(["gcc", "-O2", ROOT / "tests/workloads/split.c", "-o", program], check=True)
        subprocess.run(["objcopy", "--add-section", f"ballast={self.dir}/ballast", program],
                       check=True)
        return self.server.put(program)


def medians(*runs):
    """They take turns, so that a change in load meets all alike."""
    return [statistics.median(times) for times in zip(*([run() for run in runs]
                                                        for _ in range(RUNS)))]


def measure(bench):
    def row(what, ours, theirs, peer, goal, unit=lambda value: f"{1000 * value:.0f} ms"):
        return what, unit(ours), f"{peer}: {unit(theirs)}", f"{ours / theirs:.2f}", goal

    def warm():
        return bench.sonde("true")

    def cold():
        return bench.sonde("true", cold_host=True, cold_target=True)
    cold()
    cold_s, warm_s, openssh_s, ssh_s = medians(
        cold, warm, lambda: bench.sonde("true", openssh=True), bench.ssh)
    yield row("A warm run of `true` at 50 ms", warm_s, ssh_s, "ssh true", "at most 1.25")
    yield row("A cold one", cold_s, ssh_s, "ssh true", "at most 3")
    yield row("A warm one through OpenSSH's own client", openssh_s, ssh_s, "ssh true", "")
    yield row("Round trips of the warm run", bench.round_trips(warm), bench.round_trips(bench.ssh),
              "ssh true", "", lambda count: f"{count:.1f}")
    for megabytes in (3, 30):
        path = bench.program_of(megabytes)
        sonde_s, scp_s = medians(lambda: bench.sonde(path, "0.02", cold_host=True),
                                 lambda: bench.scp(path))
        yield row(f"A whole run that fetches {megabytes} MB at 50 ms", sonde_s, scp_s, "scp -C",
                  "at most 1")


def rows():
    """(measure, sonde's figure, the peer's, ratio, goal) for each measure."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder) / "server")
        try:
            return list(measure(Bench(Path(folder), server.boot(sshd=[f"Subsystem sftp {SFTP}"]))))
        finally:
            server.stop()


if __name__ == "__main__":
    for cells in rows():
        print("{:42} {:>8}   {:18} {:>5}   {}".format(*cells))
