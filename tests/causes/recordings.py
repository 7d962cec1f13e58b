"""Traces from a real GPU, each with its command and with what its program said it had done."""

import hashlib
import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import RECORDED

FOLDER = Path(os.environ.get("KTRACE_RECORDINGS", RECORDED))
INDEX_NAME = "index.jsonl"

# Fixed, so that a field which is added to events later changes no digest.
DIGESTED_FIELDS = """kind name correlation tid stream channel context device error bytes cuda_event
    graph graph_node grid block registers static_shared_bytes dynamic_shared_bytes
    local_bytes_total""".split()  # noqa: SIM905


@dataclass
class Recording:
    name: str
    command: str
    said: list
    contents: dict

    @property
    def path(self):
        return FOLDER / f"{self.name}.bin"

    def facts(self, key):
        return [line["value"] for line in self.said if line.get("fact") == key]

    def fact(self, key):
        [value] = self.facts(key)
        return value

    def claims(self, key):
        """The lines in which the program planted a `cause`, an `ordinary` cost, or `not` one."""
        return [line for line in self.said if key in line]


def read_index(folder):
    path = folder / INDEX_NAME
    lines = path.read_text().splitlines() if path.exists() else []
    return {entry["name"]: Recording(**entry) for entry in map(json.loads, lines)}


def describe_contents(trace):
    """Counts a dumped trace's events by kind, and digests their times and fields."""
    origin = trace["start_unix_ns"]
    rows = sorted(
        json.dumps(
            [origin + event["start_ns"], origin + event.get("end_ns", -origin)]
            + [event.get(field) for field in DIGESTED_FIELDS]
        )
        for event in trace["events"]
    )
    counts = Counter(event["kind"] for event in trace["events"])
    digest = hashlib.sha256("".join(rows).encode()).hexdigest()[:16]
    return {**dict(sorted(counts.items())), "digest": digest}


RECORDINGS = read_index(FOLDER)
