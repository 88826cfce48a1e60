"""Runs sonde on what looks like one of the machines of tests/machines."""
import shlex
import subprocess

import pytest

from driver import Sonde
from lab import IS_ROOT, ROOT

PMUS = "/sys/bus/event_source/devices"
CPUS = "/sys/devices/system/cpu"
UNSHARE = ["unshare", "-m" if IS_ROOT else "-rm"]


def saved_facts(name, prefix=""):
    """(key, line) for each line of a machine or a part."""
    for line in (ROOT / "tests/machines" / name).read_text().splitlines():
        key, _, value = line.partition(" ")
        if key.startswith("["):
            prefix = key[1:-1]
        elif key == "<":
            yield from saved_facts(f"parts/{value}", prefix)
        elif key != "#":
            yield prefix + key, value


class Disguised(Sonde):
    """Sees a saved machine's CPU and PMUs, and with `all_cpus` also its topology and watchdog.

    Only a run that opens no event can have those, since this machine lacks the CPUs.
    """

    def __init__(self, folder, name, all_cpus=False, changes=None):
        if subprocess.run([*UNSHARE, "true"]).returncode:
            pytest.skip("this user may not make namespaces")
        super().__init__(folder)
        root = folder / "machine"
        files = {}
        for key, line in saved_facts(f"{name}.facts"):
            files[key] = files.get(key, "") + line + "\n"
        for siblings in files.pop("topology.cores").split():
            for cpu in siblings.replace("-", ",").split(","):
                files[f"{CPUS}/cpu{cpu}/topology/thread_siblings_list"] = siblings + "\n"
        files["/proc/sys/kernel/perf_event_paranoid"] = "2\n"
        files.update(changes or {})
        for path, text in files.items():
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / path[1:]).write_text(text)
        places = ["/proc/cpuinfo", PMUS, *([CPUS, "/proc/sys/kernel"] if all_cpus else [])]
        places += [path for path in ("/sys/class", "/sys/bus/pci/devices")
                   if (root / path[1:]).exists()]
        self.script = "".join(f"mount --bind {shlex.quote(f'{root}{place}')} {place} && "
                              for place in places) + 'exec "$@"'

    def command(self, *arguments):
        plain = super().command(*arguments)
        if arguments[0] in ("report", "export"):
            return plain
        return [*UNSHARE, "sh", "-c", self.script, "sh", *plain]


def table(summary, title):
    """The rows of one of a summary's tables, by their first cell and their columns' titles."""
    found, = (table for table in summary["tables"] if table["title"].startswith(title))
    titles = [column["title"] for column in found["columns"]]
    return {row[0]: dict(zip(titles, row)) for row in found["rows"]}
