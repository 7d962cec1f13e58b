"""Makes traces for the page, and reads a page's data without a browser."""

import json
import re
from collections import namedtuple
from random import Random

from spec import KINDS, Writer, launch, span
from support import BUILD, output_of, report

CALL, KERNEL, COMMUNICATION, COPY, MEMSET, GAP, RANGE, MARK, UNFINISHED = range(9)
HOSTILE = '</script><b>"=1+1<!--<script>'
Span = namedtuple("Span", "kind pid name start end correlation")


class Page:
    def __init__(self, *arguments):
        self.text = report("--format", "html", *arguments)
        found = re.findall(
            r'<script type="application/json" id="(\w+)-data">(.*)</script>', self.text
        )
        self.data = {key: json.loads(text) for key, text in found}
        self.summary, self.timeline = self.data["summary"], self.data["timeline"]
        names = {
            row["id"]: row.get("name_full", row["name"]) for row in self.data["names"]["names"]
        }
        spans, start = [], 0
        for kind, lane, name, step, length, correlation, *_ in self.data["spans"][:-1]:
            start += step
            spans.append(
                Span(
                    kind,
                    self.timeline["lanes"][lane]["pid"],
                    names.get(name),
                    start,
                    start + length,
                    correlation,
                )
            )
        findings, places = self.timeline["findings"], self.timeline["places"]
        self.worst = [None if each["span"] is None else spans[each["span"]] for each in findings]
        self.places = [(each["title"], spans[each["span"]]) for each in places]
        self.spans = spans[len(places) + sum(map(bool, self.worst)) :]

    def kernels(self):
        return [each for each in self.spans if each.kind in (KERNEL, COMMUNICATION)]

    def stretches_in_full(self):
        """Each one's start and end, and its pid if it is for one process."""
        pids = {lane["process"]: lane["pid"] for lane in self.timeline["lanes"]}
        windows = [
            (each["from_ns"], each["to_ns"], pids[each["process"]])
            for each in self.timeline["windows"]
        ]
        return [*windows, (self.timeline["horizon_ns"], self.summary["duration_ns"] + 1, None)]

    def overview_ns(self, lane_kind):
        """The time that the overview shows for each series, and how far rounding can move it."""
        keys = [each["name"] for each in self.timeline["causes"]] + ["busy"] * 3 + ["queue"]
        totals, slack, step = {}, 0, self.timeline["bin_ns"] / 1000
        for lane, series, *means in self.data["series"][:-1]:
            if self.timeline["lanes"][lane]["kind"] == lane_kind:
                totals[keys[series]] = totals.get(keys[series], 0) + sum(means) * step
                slack += len(means) * step / 2
        return totals, slack


def simulate(folder, program, kernels, *options):
    path = folder / f"{program}.bin"
    output_of(BUILD / "tests" / "sim" / "simulate", *options, program, kernels, path)
    return path


def disorderly(path, seed):
    """Events of every kind, whose fields are absent, extreme or at odds with each other."""
    random = Random(seed)
    events = []
    for _ in range(150):
        start = random.choice([0, 1000, random.randrange(10**6), random.randrange(10**18)])
        fields = {
            "end_ns": start + random.choice([0, 1, 10**5, 10**9, 10**18]),
            "name": random.choice(
                ["cuLaunchKernel", "cuCtxSynchronize", "ncclKernel", "\x1b\u202e"]
            ),
            "correlation": random.choice([random.randrange(20), 2**64 - 2]),
            **{
                key: random.choice([0, 1, 2**32 - 2])
                for key in ("tid", "stream", "device", "direction")
            },
            "bytes": random.choice([0, 2**63]),
            "flags": random.randrange(4),
        }
        known = {
            key: value for key, value in fields.items() if key == "end_ns" or random.random() < 0.9
        }
        events.append({"kind": random.choice(KINDS[1:]), "start_ns": start, **known})
    return Writer().events(events).end().save(path)


def annotated(path, name="step", *losses):
    """Two launches inside nested ranges, with `name` for all that can have one."""
    thread = {"tid": 1, "name": name}
    events = [
        {**span(0, 0), "kind": "label", **thread},
        {**span(0, 0), "kind": "label", "name": name, "stream": 7},
        {**span(10, 900), "kind": "range", **thread},
        {**span(20, 300), "kind": "range", "tid": 1, "name": "aten::add"},
        {**span(950, 950), "kind": "mark", **thread},
        *launch(1, 30, 40, 200, name=name),
        *launch(2, 700, 710, 800, name="_Z5otherv", stream=8),
    ]
    gpus = [{"device": 0, "name": name}]
    return Writer(command=name, host=name, gpus=gpus).events(events).end(*losses).save(path)
