"""Plays a GPU's client, and its driver too: it lays a folder of its own over /proc/self/fdinfo.

Usage: gpu_client.py SCENARIO FOLDER. The texts follow the kernel's documentation of each driver.
"""
import ctypes
import hashlib
import json
import os
import select
import sys
import time
import zlib
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
IN_CLOSE_NOWRITE = 0x10
HEAD = "pos:\t0\nflags:\t0100002\nmnt_id:\t26\nino:\t685\n"
XE_HZ = 19_200_000
FOLDER = Path(sys.argv[2])


def i915(client, busy, _):
    return (f"drm-driver:\ti915\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:00:02.0\n"
            "drm-total-system0:\t80 MiB\ndrm-shared-system0:\t0\ndrm-resident-system0:\t64 MiB\n"
            f"drm-engine-render:\t{busy} ns\ndrm-engine-copy:\t{busy // 10} ns\n"
            f"drm-engine-video:\t{busy // 2} ns\ndrm-engine-capacity-video:\t2\n"
            "drm-engine-video-enhance:\t0 ns\n")


def xe(client, busy, now):
    lines = [f"drm-driver:\txe\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:03:00.0",
             "drm-total-system:\t0\ndrm-resident-system:\t0\ndrm-total-gtt:\t192 KiB",
             "drm-resident-gtt:\t192 KiB\ndrm-total-vram0:\t23992 KiB\ndrm-shared-vram0:\t16 MiB",
             "drm-resident-vram0:\t23992 KiB"]
    for engine, ns in ("rcs", 0), ("bcs", busy // 5), ("ccs", busy):
        lines += [f"drm-cycles-{engine}:\t{ns * XE_HZ // 10**9}",
                  f"drm-total-cycles-{engine}:\t{now * XE_HZ // 10**9}"]
    return "\n".join(lines) + "\ndrm-engine-capacity-ccs:\t4\n"


def amdgpu(client, busy, _):
    """It names an engine only once that has worked."""
    return (f"drm-driver:\tamdgpu\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:0c:00.0\npasid:\t5\n"
            "drm-memory-vram:\t102400 KiB\ndrm-memory-gtt: \t2048 KiB\ndrm-memory-cpu: \t0 KiB\n"
            "amd-requested-vram:\t102400 KiB\n" + (f"drm-engine-gfx:\t{busy} ns\n" if busy else ""))


def panfrost(client, busy, _):
    return f"drm-driver:\tpanfrost\ndrm-client-id:\t{client}\n" + "".join(
        f"drm-engine-{engine}:\t{ns} ns\ndrm-cycles-{engine}:\t{ns // 2}\n"
        f"drm-maxfreq-{engine}:\t799999987 Hz\ndrm-curfreq-{engine}:\t500000000 Hz\n"
        for engine, ns in (("fragment", busy), ("vertex-tiler", busy // 4))
    ) + "drm-total-memory:\t290 MiB\ndrm-active-memory:\t226 MiB\ndrm-resident-memory:\t36496 KiB\n"


def mute(*_):
    return ""


class Client:
    def __init__(self, driver, number, fd=50, node="dri/renderD128", busy=0):
        self.driver, self.number, self.busy, self.fds = driver, number, busy, [fd]
        self.publish()
        path = FOLDER / "dev" / node
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "w") as file:
            os.dup2(file.fileno(), fd)

    def publish(self):
        for fd in self.fds:
            Path("/proc/self/fdinfo/new").write_text(
                HEAD + self.driver(self.number, self.busy, time.monotonic_ns()))
            os.rename("/proc/self/fdinfo/new", f"/proc/self/fdinfo/{fd}")

    def settle(self):
        """Waits until the agent has read what is published."""
        self.publish()
        watch = LIBC.inotify_init()
        LIBC.inotify_add_watch(watch, f"/proc/self/fdinfo/{self.fds[0]}".encode(), IN_CLOSE_NOWRITE)
        assert select.select([watch], [], [], 60)[0], "the agent does not read the client"
        os.close(watch)

    def work(self, seconds, share, meanwhile=lambda: time.sleep(0.002)):
        began, before = time.monotonic(), self.busy
        while (passed := time.monotonic() - began) < seconds:
            self.busy = before + int(passed * share * 1e9)
            self.publish()
            meanwhile()
        time.sleep(0.001)
        self.busy = before + int(seconds * share * 1e9)
        self.settle()

    def close(self):
        for fd in self.fds:
            os.close(fd)
            os.remove(f"/proc/self/fdinfo/{fd}")


def fdinfo_cover():
    assert LIBC.mount(b"none", b"/proc/self/fdinfo", b"tmpfs", 0, None) == 0, ctypes.get_errno()


def plain(driver, node="dri/renderD128"):
    client = Client(driver, 3, node=node)
    client.settle()
    client.work(0.6, 0.5)


def phases():
    """It compresses while the device idles, and hashes while that is busy."""
    client, data = Client(i915, 3), os.urandom(50_000)
    client.settle()
    while time.thread_time() < 0.4:
        zlib.compress(data)
    client.work(0.3, 1, lambda: hashlib.md5(data))


def family():
    """The parent's clients work for 0.1 s and 0.05 s, and the child's own for 0.2 s."""
    first = Client(i915, 1)
    first.fds.append(os.dup2(50, 51))
    first.work(0.2, 0.5)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        first.close()
        Client(i915, 3).work(0.1, 0.5)
        print(json.dumps([os.getpid(), child]))
        return
    fdinfo_cover()
    first.settle()
    Client(i915, 2, fd=52).work(0.4, 0.5)


def veteran():
    """It has worked for an hour when the agent comes, and then does 0.1 s more."""
    client = Client(i915, 1, busy=3600 * 10**9)
    print("ready", flush=True)
    client.settle()
    client.settle()
    client.work(0.2, 0.5)


fdinfo_cover()
SCENARIOS = {"phases": phases, "family": family, "veteran": veteran,
             "accel": lambda: plain(lambda *state: panfrost(*state).replace("panfrost", "npu"),
                                    "accel/accel0"),
             **{driver.__name__: lambda driver=driver: plain(driver)
                for driver in (i915, xe, amdgpu, panfrost, mute)}}
SCENARIOS[sys.argv[1]]()
