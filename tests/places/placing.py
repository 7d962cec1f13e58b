"""Hand-made events for the tests of sites and ranges. Times are in microseconds."""

import sys

from support import ROOT

sys.path.append(str(ROOT / "tests" / "cli"))
from spec import OPEN, Writer, launch, span  # noqa: E402

__all__ = ["OPEN", "Writer", "launch", "span"]


def save(folder, events, open_events=(), **process):
    writer = Writer(**process)
    events = sorted(events, key=lambda event: (event["start_ns"], -event["end_ns"]))
    for at in range(0, len(events), 5000):
        writer.events(events[at : at + 5000])
    if open_events:
        writer.events(open_events, OPEN)
    return writer.end().save(folder / "trace.bin")


def call(name, correlation, start, end, stack=None, tid=1):
    event = {**span(start, end), "kind": "call", "name": name, "tid": tid, "stream": 7}
    return event | {"correlation": correlation} | ({"detail": stack} if stack else {})


def launch_on(tid, *arguments, **kernel):
    made, ran = launch(*arguments, **kernel)
    return [made | {"tid": tid}, ran]


def nvtx(name, start, end, tid=1, kind="range", **fields):
    return {**span(start, end), "kind": kind, "name": name, "tid": tid, **fields}


def python(*frames):
    """Each frame is a file, a line and a function."""
    return "".join(f"p\t{line}\t{function}\t{file}\n" for file, line, function in frames)


def syncing_loop(stacks):
    """Each stack waits for a kernel of 1 ms, and then the host works for 500 us."""
    events = []
    for step, stack in enumerate(stacks):
        now = 1520 * step
        events += launch(2 * step + 1, now, now + 10, now + 1010)
        events.append(call("cuStreamSynchronize", 2 * step + 2, now + 10, now + 1020, stack))
    now = 1520 * len(stacks)
    return events + launch(2 * len(stacks) + 1, now, now + 10, now + 1010)
