"""Repeats a test that failed while the hypervisor withheld the CPUs, and says so.

A sampling timer runs on through stolen time, and the programs' own clocks do not, so the two then
disagree whatever sonde does. Any other failure stands, as does a sanitizer's report."""
import os
import re
import time
from pathlib import Path

from _pytest.runner import runtestprotocol

ATTEMPTS = 3
STOLEN_SHARE = 0.01


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempts_left in reversed(range(ATTEMPTS)):
        start, before = time.monotonic(), stolen_seconds()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        stolen, elapsed = stolen_seconds() - before, time.monotonic() - start
        failure = "".join(report.longreprtext for report in reports if report.failed)
        if (not failure or not attempts_left or stolen <= STOLEN_SHARE * elapsed
                or "Sanitizer" in failure or "runtime error" in failure):
            break
        said = " ".join(re.findall(r"^E +(.*)", failure, re.MULTILINE))[:400]
        item.user_properties.append(("repeated", f"{stolen:.2f} of {elapsed:.1f} s stolen; {said}"))
        item.session._setupstate.teardown_exact(None)  # shared collections are made again too
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        for name, why in report.user_properties:
            if name == "repeated":
                terminalreporter.write_line(f"REPEATED {report.nodeid}: {why}")
