"""Runs a list of steps on a model of one stream, so that a program can really be fixed."""

from spec import Writer, launch, span

LATENCY, FOLLOW, WAKE_UP, QUEUE = 6, 1, 3, 1000


def call(name, start, end, correlation, tid=1):
    return {
        **span(start, end),
        "kind": "call",
        "name": name,
        "correlation": correlation,
        "tid": tid,
    }


def execute(steps, now=1000):
    """Returns the events and when the last kernel ends. Times are in microseconds."""
    events, ends, tid = [], [0], 1
    for correlation, (action, *given) in enumerate(steps, 1):
        began = now
        if action == "thread":
            [tid] = given
        elif action == "work":
            now += given[0]
        elif action == "launch":
            now = max(now, ends[-QUEUE] if len(ends) > QUEUE else 0) + 4
            start = max(now - 4 + LATENCY, ends[-1] + FOLLOW)
            ends.append(start + given[0])
            made, kernel = launch(correlation, began, start, ends[-1], *given[1:])
            events += [{**made, **span(began, now), "tid": tid}, kernel]
        elif action == "alloc":
            now += given[0]
            events.append(call("cuMemAlloc_v2", began, now, correlation, tid))
        else:
            now = max(now, ends[-1]) + WAKE_UP
            name = {"sync": "cuCtxSynchronize", "free": "cuMemFree_v2"}[action]
            events.append(call(name, began, now, correlation, tid))
    return events, ends[-1]


def save(path, steps, now=1000):
    events, _ = execute(steps, now)
    return Writer().events(events).end().save(path)


def loop(count, *steps):
    return list(steps) * count


def without(steps, *actions):
    return [step for step in steps if step[0] not in actions]


def true_gain_ns(steps, *actions):
    return 1000 * (execute(steps)[1] - execute(without(steps, *actions))[1])
