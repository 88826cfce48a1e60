"""What a summary says of its own precision, and of the agent's size."""
import re
from pathlib import Path

import pytest

from assembled import assemble
from driver import Result
from running import Run, peak_memory_kb

pytestmark = pytest.mark.usefixtures("may_sample")
FEW = r"come from only (\d+) samples?, so each may be off by (\d+) percentage points"


def assert_told(text, least, most):
    samples, points = map(int, re.search(FEW, text).groups())
    assert least <= samples <= most
    assert 60 / samples**0.5 < points <= 99 / samples**0.5


def test_a_handful_of_samples(sonde, build):
    result = sonde.collect(None, build("spender.c"), "early", 0.1,
                           options=["-knob", "sampling-interval=10"])
    assert_told(result.warnings(), 4, 16)
    for words in (["report", "hotspots"], ["report", "top-down"], ["export", "-format", "svg"]):
        assert_told(sonde.run(*words, "-r", result.dir).err, 4, 16)

    few = Result(sonde, assemble(sonde.dir / "few", [result.dir] * 2))
    assert len(re.findall(FEW, few.warnings())) == 1
    assert_told(few.warnings(), 8, 32)
    many = Result(sonde, assemble(sonde.dir / "many", [result.dir] * 25))
    assert not re.search(FEW, many.warnings())


def test_a_filter_that_leaves_a_handful(sonde, build):
    result = sonde.collect(None, build("spender.c"), "early", 0.02, "late", 0.2)
    assert not re.search(FEW, result.warnings())

    def note(*options, report="hotspots"):
        return sonde.run("report", report, "-r", result.dir, *options).err
    assert note() == note("-filter", "function=late") == ""
    assert_told(note("-filter", "function=early"), 10, 32)
    assert_told(note("-filter", "function=early", report="summary"), 10, 32)


@pytest.mark.unsanitized
def test_the_agents_memory_has_its_rings(sonde, build):
    """Whether the kernel counts a ring's pages as resident or not, they are there once."""
    with Run(sonde, None, "--", "sh", "-c", f"echo $PPID; exec {build('steady.c')}") as run:
        agent = int(run.process.stdout.readline())
        run.await_samples(300)
        rings = re.findall(r"\[perf_event\]\nSize: +(\d+) kB.*?\nRss: +(\d+) kB",
                           Path(f"/proc/{agent}/smaps").read_text(), re.DOTALL)
        expected_kb = peak_memory_kb(agent) + sum(int(size) - int(rss) for size, rss in rings)
        told_kb = run.stop().summary()["agent"]["peak_rss_bytes"] / 1024
    assert sum(int(size) for size, _ in rings) > 512
    assert expected_kb - 512 <= told_kb <= expected_kb + 3072
