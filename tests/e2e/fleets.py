"""Several targets under one SSH configuration, and a network of their own."""
import json
import subprocess
import time
from pathlib import Path

from lab import wait_until
from running import Run


class Fleet:
    """A target for Sonde.collect(): `hosts` is what the user types.

    A name that is no alias leads to a port on loopback where nothing listens.
    """

    def __init__(self, folder, aliases, *hosts):
        self.config = folder / "fleet_config"
        self.hosts = hosts
        self.config.write_text("".join(
            target.config.read_text().replace("Host *", f"Host {patterns}")
            for patterns, target in aliases.items()) + "Host *\n  HostName 127.0.0.1\n  Port 1\n")

    def options(self, user=None):
        return [*(word for hosts in self.hosts for word in ("-t", hosts)),
                "-ssh-config", self.config]


class FleetRun(Run):
    def states(self):
        return {target["host"]: target["state"] for target in self.status()["targets"]}

    def await_each(self, hosts, samples=20):
        """Until each has taken that many samples more."""
        def counts():
            assert self.process.poll() is None, self.process.stderr.read().decode()
            return {target["host"]: target.get("samples", 0)
                    for target in self.status().get("targets", [])}
        before = counts()

        def enough():
            time.sleep(0.1)
            now = counts()
            return all(now.get(host, 0) >= before.get(host, 0) + samples for host in hosts)
        wait_until(enough, f"{samples} samples of each")


class Network:
    """A network namespace with a link to each of its nodes, and no way out."""

    def __init__(self):
        self.hub = subprocess.Popen(["unshare", "--net", "sh", "-c",
                                     "ip link set lo up && echo up && exec cat"],
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.hub.stdout.readline() == b"up\n"
        self.enter = ["nsenter", f"--net=/proc/{self.hub.pid}/ns/net"]

    @staticmethod
    def ip(enter, *lines):
        subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(lines) + "\n", text=True,
                       check=True)

    def node(self, server, number, shift_s):
        """Boots a server with an address, a host name and a monotonic clock of its own."""
        address = f"10.77.{number}.2"
        server.boot(sshd=["ListenAddress 0.0.0.0:22"], prepare=f"hostname machine{number}",
                    unshare=["--net", "--uts", "--time", f"--monotonic={shift_s}"])
        pid = server.process.pid
        self.ip(self.enter, f"link add name to{number} type veth peer name eth0 netns {pid}",
                f"address add 10.77.{number}.1/24 dev to{number}", f"link set to{number} up")
        self.ip(["nsenter", f"--net=/proc/{pid}/ns/net"], f"address add {address}/24 dev eth0",
                "link set eth0 up")
        server.known_hosts.write_text(f"{address} {server.host_keys['ed25519']}\n")
        server.configure(f"HostName {address}", "Port 22")
        return server

    def unplug(self, number):
        self.ip(self.enter, f"link delete to{number}")

    def close(self):
        self.hub.communicate()


def stream_files(result, name):
    """A JSON file of each stream that has it, by host."""
    return {json.loads((path.parent / "origin.json").read_text())["host"]:
            json.loads(path.read_text()) for path in result.dir.glob(f"data.*/{name}")}


def cpu_times(result, *options):
    return {row["Host"]: float(row["CPU Time"])
            for row in result.rows("hotspots", "-group-by", "host", *options)}


def lines_by_host(text):
    lines = {}
    for line in text.splitlines():
        host, _, rest = line.partition(": ")
        lines.setdefault(host, []).append(rest)
    return lines


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            found += [child, *descendants(child)]
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
