"""Headless Chromium, driven through its DevTools protocol on a pair of pipes."""
import base64
import json
import os
import select
import shutil
import subprocess
import time

TIMEOUT_S = 120
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-breakpad", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Browser:
    """One tab. `requests` lists what it has asked for, and `problems` what it has logged."""

    def __init__(self, folder, width=1280, height=800):
        folder.mkdir(parents=True, exist_ok=True)
        command = [find_chromium(), *FLAGS, f"--user-data-dir={folder / 'profile'}",
                   *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"]
        self.log = folder / "chromium.log"
        with self.log.open("wb") as log:
            # It reads commands from descriptor 3, and answers on 4.
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *command],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                env={**os.environ, "HOME": str(folder), "XDG_CONFIG_HOME": str(folder),
                     "XDG_CACHE_HOME": str(folder)})
        self.unread = b""
        self.calls = 0
        self.session = {}
        self.requests, self.problems = [], []
        self.loaded = False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, f"Chromium has ended:\n{self.log.read_text()[-2000:]}"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            self.problems.append(details["exceptionDetails"])
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"])
        elif event == "Page.loadEventFired":
            self.loaded = True
        return message

    def call(self, method, **params):
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, (method, message)
        return message["result"]

    def open(self, url):
        """Loads a page afresh, even if only the part after its # differs from the last."""
        for step in ("about:blank", url):
            self.requests.clear()
            self.problems.clear()
            self.eval("0")  # by its answer, the events of the last page have all come
            self.loaded = False
            self.call("Page.navigate", url=step)
            while not self.loaded:
                self.receive()

    def eval(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, (script, answer)
        return answer["result"].get("value")

    def wait_for(self, script):
        deadline = time.monotonic() + TIMEOUT_S
        while not (value := self.eval(script)):
            assert time.monotonic() < deadline, (script, self.problems)
            time.sleep(0.01)
        return value

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def mouse(self, kind, x, y, clicks=1):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y,
                  button="left" if clicks else "none", clickCount=clicks)

    def click(self, x, y, clicks=1):
        self.mouse("Pressed", x, y, clicks)
        self.mouse("Released", x, y, clicks)

    def drag(self, x, y, to_x):
        self.mouse("Pressed", x, y)
        self.mouse("Moved", to_x, y)
        self.mouse("Released", to_x, y)

    def press(self, key, modifiers=0):
        text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
