"""Holds the ledgers to what the workloads of tests/gpu/causes say that they planted."""

import functools
from collections import Counter

import pytest
from ledgers import BLOCKED_CAUSES, BLOCKED_NS, IDLE_CAUSES, ORDINARY, WAITING_CAUSES
from reading import OPERATIONS, Reading, add_parts, duration, union
from recordings import RECORDINGS

OVERHEAD_PROFILER = 5
FLUSH_COSTS = {"ktrace: hold for a flush", "CUPTI buffer request"}


class Window:
    """The part of a trace that a workload speaks of."""

    def __init__(self, recording):
        self.reading = Reading(recording.path)
        kernels = self.reading.events("kernel")
        [self.start_ns] = [each["end_ns"] for each in kernels if "window_opens" in each["name"]]
        self.tids = {claim["tid"] for claim in recording.claims("tid")}

    def rows(self, ledger):
        if ledger == "delay":
            rows = [row for row in self.reading.view("launches") if "victim" in row["name"]]
            return sorted(rows, key=lambda row: row["api_start_ns"])
        rows = [row for row in self.reading.view(ledger) if row["start_ns"] >= self.start_ns]
        if ledger == "blocked" and self.tids:
            return [row for row in rows if row["tid"] in self.tids]
        return rows

    def ledger(self, name):
        return add_parts(self.rows(name))

    def flush_costs_ns(self):
        """A routine flush really holds the program, whose next launch then needs a new buffer."""
        return sum(
            duration(each)
            for each in self.reading.events("overhead")
            if each["name"] in FLUSH_COSTS and each["end_ns"] >= self.start_ns
        )

    def ordinary_costs(self, ledger):
        """From the raw events of one stream: time inside ordinary calls, and after them."""
        costs, busy_until = Counter(), self.start_ns
        kernels = [each for each in self.reading.events("kernel") if each["start_ns"] >= busy_until]
        calls = [self.reading.call_of(kernel) for kernel in kernels]
        for index, (kernel, call) in enumerate(zip(kernels, calls, strict=True)):
            begin, end = call["start_ns"] if ledger == "delay" else busy_until, kernel["start_ns"]
            costs["dispatch"] += max(0, end - max(begin, call["end_ns"]))
            for each in calls[max(0, index - 1) : index + 1]:
                inside_ns = min(end, each["end_ns"]) - max(begin, each["start_ns"])
                costs["call"] += max(0, inside_ns) if duration(each) < BLOCKED_NS else 0
            busy_until = kernel["end_ns"]
        return costs


@functools.cache
def window_of(name):
    return Window(RECORDINGS[name])


def claims(key):
    return [(name, claim) for name, each in RECORDINGS.items() for claim in each.claims(key)]


def cases(key):
    found = [
        pytest.param(name, claim, id=f"{name}:{claim['ledger']}:{claim[key]}")
        for name, claim in claims(key)
    ]
    return pytest.mark.parametrize(("name", "claim"), found)


@cases("cause")
def test_planted_cause_comes_first(name, claim):
    ledger = window_of(name).ledger(claim["ledger"])
    assert max(ledger, key=lambda cause: abs(ledger[cause])) == claim["cause"], ledger
    assert 0.9 <= ledger[claim["cause"]] / claim["ns"] <= 1.25, ledger


@cases("ordinary")
def test_ordinary_cost_comes_first(name, claim):
    window = window_of(name)
    ledger, measured = window.ledger(claim["ledger"]), window.ordinary_costs(claim["ledger"])
    firsts = {each["ordinary"] for each in RECORDINGS[name].claims("ordinary")}
    assert {cause for cause, _ in ledger.most_common(len(firsts))} == firsts, ledger
    assert ledger[claim["ordinary"]] >= 0.9 * measured[claim["ordinary"]] > 0, (ledger, measured)


@cases("not")
def test_near_miss_is_not_named(name, claim):
    """Ordinary costs are part of every launch, and any machine has hiccups of its own."""
    window = window_of(name)
    ledger = window.ledger(claim["ledger"])
    allowed_ns = 0.05 * abs(ledger.total()) if claim["not"] in {*ORDINARY, "unexplained"} else 0
    if claim["not"] == "profiler":
        allowed_ns = window.flush_costs_ns()
    assert ledger[claim["not"]] <= allowed_ns, ledger


@cases("waited_for")
def test_victim_names_what_it_waited_for(name, claim):
    window = window_of(name)
    victim = window.rows("delay")[0]
    awaited = [
        operation.get("name") if operation["kind"] == "kernel" else operation["kind"]
        for operation in window.reading.events(*OPERATIONS)
        if operation["correlation"] == victim["waited_for"]
    ]
    assert any(claim["waited_for"] in each for each in awaited), victim


@cases("resource")
def test_victims_name_the_resource_that_ran_out(name, claim):
    assert {row["resource"] for row in window_of(name).rows("delay")} == {claim["resource"]}


@pytest.mark.parametrize("name", ["stream-1", "init-1", "torch-train"])
def test_cuptis_own_stalls_inside_calls_are_the_profilers(name):
    reading = Reading(RECORDINGS[name].path)
    calls = reading.events("call")
    stalls = {
        (stall["start_ns"], stall["end_ns"])
        for stall in reading.events("overhead")
        if stall.get("overhead") == OVERHEAD_PROFILER
        for call in calls
        if call["tid"] == stall["tid"] and call["start_ns"] <= stall["start_ns"] < call["end_ns"]
    }
    stalled_ns = sum(end - start for start, end in union(stalls))
    blocked = reading.summary["blocked_by_cause_ns"]
    assert blocked["profiler"] == pytest.approx(stalled_ns, rel=0.1)


@pytest.mark.parametrize(
    ("ledger", "causes"),
    [("delay", WAITING_CAUSES), ("blocked", BLOCKED_CAUSES), ("idle", IDLE_CAUSES)],
)
def test_every_cause_has_two_plants_and_two_near_misses(ledger, causes):
    def count(*keys):
        found = {(n, c[key]) for key in keys for n, c in claims(key) if c["ledger"] == ledger}
        return Counter(cause for _, cause in found)

    plants, near_misses = count("cause", "ordinary"), count("not")
    assert {cause for cause in causes if plants[cause] < 2} == set()
    assert {cause for cause in causes if near_misses[cause] < 2} == set()
