"""How soon a page of a million samples opens, and how long it takes to redraw.

Given a result's folder, it measures that. Otherwise it profiles real programs for two minutes.
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from browser import Browser  # noqa: E402
from lab import BUILD  # noqa: E402
from reader import Page  # noqa: E402
from real_programs import COMMANDS, stock  # noqa: E402

INTERVAL_MS = 0.1
CPU_SECONDS = 102
PROGRAMS = ["g++", "python3", "sqlite3", "xz", "perl"]
# Runs its arguments in turn, until they have had enough CPU time for a million samples.
REPEAT = f"""
import itertools, os, subprocess, sys
for command in itertools.cycle(sys.argv[1:]):
    subprocess.run(command.split(), check=True, capture_output=True)
    if os.times().children_user + os.times().children_system > {CPU_SECONDS}:
        break
"""
STEPS = 15
# Notes how long the page's work takes in each frame, with the layout that it causes.
TIME_FRAMES = """{
  window.frames_ms = [];
  const request = requestAnimationFrame;
  window.requestAnimationFrame = (paint) => request(() => {
    const start = performance.now();
    paint();
    document.body.offsetHeight;
    frames_ms.push(performance.now() - start);
  });
}"""


def sonde(folder, *arguments):
    return subprocess.run([BUILD / "sonde", *map(str, arguments)], cwd=folder, check=True,
                          capture_output=True, text=True,
                          env={**os.environ, "XDG_CACHE_HOME": str(folder)}).stdout


def collect(folder):
    stock(folder)
    sonde(folder, "collect", "hotspots", "-r", "result",
          "-knob", f"sampling-interval={INTERVAL_MS}",
          "--", sys.executable, "-c", REPEAT, *(COMMANDS[name] for name in PROGRAMS))
    return folder / "result"


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def redraw_ms(page, step):
    page.browser.eval("frames_ms.length = 0")
    for i in range(STEPS):
        step(i)
        page.settle()
    return f"{statistics.median(page.browser.eval('frames_ms')):.0f} ms"


def redraws(page):
    browser = page.browser
    browser.eval(TIME_FRAMES)
    box = page.box("#overview")
    x, y = box["x"] + 10, box["y"] + 40
    for view in ("flame", "bottom-up", "top-down", "timeline"):
        page.click(f"#{view}-tab")
        browser.mouse("Pressed", x, y)
        yield f"summing a new range, {view} view", redraw_ms(
            page, lambda i: browser.mouse("Moved", x + 0.9 * box["width"] * (i + 1) / STEPS, y))
        browser.mouse("Released", x, y)
        page.click("#clear")
    page.click("#flame-tab")
    yield "zooming", redraw_ms(page, lambda i: browser.click(*page.flame_point(0.1, i % 2 * 8)))
    page.press("i", "i", "/")
    yield "searching", redraw_ms(page, lambda i: browser.press("Backspace" if i % 3 == 2 else "e"))


def rows(result=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result = result or collect(folder)
        samples = json.loads(sonde(folder, "report", "summary", "-r", result, "-format", "json")
                             )["samples"]
        path = folder / "page.html"
        export_s = seconds_of(lambda: sonde(folder, "export", "-r", result, "-format", "html",
                                            "-o", path))
        browser = Browser(folder / "chromium")
        try:
            open_s = statistics.median(seconds_of(lambda: Page(browser, path, "view=flame"))
                                       for _ in range(3))
            return [
                (f"Page of {samples:,} samples: export", f"{export_s:.2f} s", "", "", ""),
                ("Page: size", f"{path.stat().st_size / 1e6:.1f} MB", "", "", ""),
                ("Page: opening, up to the flame graph", f"{open_s:.2f} s", "", "", "within 2 s"),
                *((f"Page: a frame while {doing}", figure, "", "", "smooth")
                  for doing, figure in redraws(Page(browser, path)))]
        finally:
            browser.close()


if __name__ == "__main__":
    for row in rows(*(Path(argument).resolve() for argument in sys.argv[1:2])):
        print(f"| {' | '.join(row)} |")
