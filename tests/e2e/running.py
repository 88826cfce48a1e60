"""Collections that are watched and disturbed while they run, and a link that can be broken."""
import contextlib
import json
import os
import select
import socket
import threading
import time
from pathlib import Path

from driver import TIMEOUT_S
from lab import wait_until
from wire import stream_records


class Run:
    """A collection in the background. Use it in a `with`, which ends what is left of it."""

    def __init__(self, sonde, target, *options, user="tester", analysis="hotspots", **start):
        self.sonde = sonde
        arguments, self.result = sonde.collecting(target, *options, user=user, analysis=analysis)
        self.process = sonde.start(*arguments, **start)
        self.stream = self.result.dir / "data.0/stream"

    def __enter__(self):
        def has_begun():
            assert self.process.poll() is None, self.process.stderr.read().decode()
            return self.stored_bytes()
        wait_until(has_begun, "the collection to begin")
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """Kills the controller alone. A local program may still hold its pipes."""
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.process.stderr.close()

    def stored_bytes(self):
        return self.stream.stat().st_size if self.stream.exists() else 0

    def command(self, *words, **run):
        return self.sonde.run("command", *words, "-r", self.result.dir, **run)

    def status(self):
        return json.loads(self.command("status", "-format", "json").out)

    def await_samples(self, count):
        def enough():
            time.sleep(0.1)
            return self.status().get("samples", 0) >= count
        wait_until(enough, f"{count} samples")

    def finish(self, status=0):
        out, err = self.process.communicate(timeout=TIMEOUT_S)
        self.out, self.err = out.decode(errors="replace"), err.decode(errors="replace")
        assert self.process.returncode == status, f"exit {self.process.returncode}\n{self.err}"
        return self.result

    def stop(self):
        self.command("stop")
        return self.finish()


def spawn(target, command, user="tester"):
    """Starts a command that outlives the login, and gives its pid on the target."""
    return int(target.sh(f"{command} </dev/null >/dev/null 2>&1 & echo $!", user=user))


def pids_named(server, prefix):
    return sorted(pid for pid, name in server.processes().items() if name.startswith(prefix))


def await_idle(server, seconds=30):
    """Nothing of a collection is left on the target but the cached agent."""
    wait_until(lambda: not server.processes(), "the target to be idle", seconds)
    assert not [path for path in server.files() if "sonde" in path and "/sonde-agent-" not in path]


def assert_whole(result):
    """No record is missing or repeated, and the samples add up to the kernel's account."""
    numbers = [record[1] for _, _, record in
               stream_records((result.dir / "data.0/stream").read_bytes())]
    assert numbers == list(range(len(numbers)))
    summary = result.summary()
    assert (summary["status"], summary["lost_samples"]) == ("complete", 0), summary["warnings"]
    sampled_s = summary["samples"] * summary["sampling_interval_s"]
    assert abs(sampled_s - summary["counted_cpu_time_s"]) < 0.1 * sampled_s + 0.03
    assert sorted(os.listdir(result.dir / "data.0")) == ["profile", "receipt.json", "stream"]
    return summary


def peak_memory_kb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


class Wire:
    """A relay on loopback between sonde and one server, whose configuration it rewrites."""

    def __init__(self, server):
        self.server_port = server.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.links = []  # [client, server, forwards]
        self.stalled = self.down = self.closing = False
        self.bytes_per_s = None
        self.carried = 0
        self.lock = threading.Lock()
        port = self.listener.getsockname()[1]
        key = server.known_hosts.read_text().partition(" ")[2]
        server.known_hosts.write_text(f"[127.0.0.1]:{port} {key}")
        server.configure(f"Port {port}")
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.closing = True
        self.thread.join()
        self.cut()
        self.listener.close()

    def cut(self):
        """Closes the connections that there are."""
        with self.lock:
            while self.links:
                self.drop(self.links[0])

    def half_open(self):
        """The connections that there are carry nothing more, and neither end is told."""
        with self.lock:
            for link in self.links:
                link[2] = False

    def drop(self, link):
        self.links.remove(link)
        link[0].close()
        link[1].close()

    def accept(self):
        client, _ = self.listener.accept()
        try:
            if not self.down:
                self.links.append(
                    [client, socket.create_connection(("127.0.0.1", self.server_port)), True])
                return
        except OSError:
            pass
        client.close()

    def carry(self, link, source):
        data = b""
        with contextlib.suppress(OSError):
            data = link[source].recv(1024 if self.bytes_per_s else 65536)
            link[1 - source].sendall(data)
        self.carried += len(data)
        if not data:
            self.drop(link)
        elif self.bytes_per_s:
            time.sleep(len(data) / self.bytes_per_s)

    def serve(self):
        while not self.closing:
            with self.lock:
                live = [link for link in self.links if link[2] and not self.stalled]
                ready = select.select([self.listener, *(end for link in live for end in link[:2])],
                                      [], [], 0.02)[0]
                if self.listener in ready:
                    self.accept()
                for link in live:
                    for source in (0, 1):
                        if link[source] in ready and link in self.links:
                            self.carry(link, source)
            time.sleep(0.0005)  # lets others take the lock
