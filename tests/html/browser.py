"""Drives headless Chromium through its debugging pipe."""

import base64
import json
import os
import select
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    "--hide-scrollbars",
]
CONTROL, SHIFT = 2, 8


class Browser:
    """One tab. `problems` lists what went wrong in the page, and `requests` what it asked for."""

    def __init__(self, profile, width=1280, height=900, scale=1):
        flags = [*FLAGS, f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium reads from descriptor 3, and writes to 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null </dev/null', "sh", CHROMIUM, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.unread, self.calls, self.session = b"", 0, {}
        self.problems, self.requests, self.has_loaded = [], [], False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(width, height, scale)

    def close(self):
        self.process.stdin.close()  # It leaves when its pipe closes.
        self.process.wait(60)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        if event in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.problems.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        self.has_loaded |= event == "Page.loadEventFired"
        return message

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def value(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        self.value("new Promise(requestAnimationFrame)")

    def open(self, path):
        self.problems, self.requests, self.has_loaded = [], [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self.has_loaded:
            self.receive()
        self.settle()

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def use_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.settle()
        self.settle()

    def mouse(self, kind, point, **details):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **details)
        self.settle()

    def drag(self, start, end, **details):
        self.mouse("mousePressed", start, button="left", clickCount=1, **details)
        if end != start:
            self.mouse("mouseMoved", end, button="left", **details)
        self.mouse("mouseReleased", end, button="left", clickCount=1, **details)

    def click(self, selector, text=""):
        """Clicks the first such element that holds the text."""
        point = self.value(
            f"""{{
                const found = [...document.querySelectorAll({json.dumps(selector)})]
                    .find(each => each.textContent.includes({json.dumps(text)}));
                found.scrollIntoView({{block: 'nearest'}});
                const box = found.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2];
            }}"""
        )
        self.drag(point, point)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.value(f"[...{found}].map(each => each.textContent)")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
