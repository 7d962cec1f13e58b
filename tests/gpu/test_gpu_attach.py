"""`ktrace attach` on running programs. `tools/bench dormant` has their speed afterwards."""

import bisect
import itertools
import re
import signal
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest
import support
from gpu_support import MS, SECOND, US, Run, preload, program, script, wait_until
from test_gpu_jobs import torchrun

KTRACE = support.BUILD / "tools" / "ktrace"
STARTED_LATE, STOPPED_EARLY = 2, 4
SKEW_NS = 100 * US
# The one loss that several launching threads can meet at the edge of a recording.
TIMELESS = "CUPTI gave (no|impossible) times for them"
RESTART_BYTES = 300_000  # More than is lost each time CUPTI is shut down and started again.


def resident_kb_by_mapping(pid):
    sizes, name = Counter(), None
    for words in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
        if not words[0].endswith(":"):
            name = " ".join(words[5:]) or "anonymous"
        elif words[0] == "Rss:":
            sizes[name] += int(words[1])
    return sizes


class Target(Run):
    def __init__(self, folder, command, environment=None, threads=1):
        super().__init__(folder / "target", command, environment)
        self.await_told("ready", threads)
        self.attaches = 0

    def attach(self, duration, *options, cupti=None):
        """The finished command, with the trace."""
        self.attaches += 1
        command = [KTRACE, "attach", "--duration", duration, *options, self.process.pid]
        began = time.time_ns(), time.monotonic_ns()
        folder = self.folder.parent / f"attach-{self.attaches}"
        run = Run(folder, command, {"KTRACE_CUPTI": str(cupti or "")}).expect()
        run.began_unix_ns, run.began_ns = began
        assert self.process.poll() is None, self.stderr
        return run

    def resident_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        found = re.search(r"VmRSS:\s+(\d+)", status)
        assert found, f"attach {self.attaches} ended it with {self.process.wait()}: {self.stderr}"
        return int(found[1]) * 1024

    def await_end_of_window(self):
        wait_until(
            lambda: "ktrace: wrote" in self.stderr,
            "the window's end",
            patience_s=40,
            describe=lambda: f"{self.threads()}\n{self.stderr}",
        )

    def finish(self):
        """It has checked each of its results, and was told nothing."""
        self.process.send_signal(signal.SIGUSR1)
        assert "ktrace" not in self.expect().stderr


def assert_sound(run, name):
    """Nothing is lost, and each kernel has its own call or is known to have been in flight."""
    summary = run.summary()
    assert (summary["complete"], summary["losses"]) == (True, [])
    totals = summary["totals"]
    assert totals["matched"] + summary["in_flight"]["at_start"] == totals["kernels"]
    assert any(name in each for each in run.kernel_counts()), run.kernel_counts()
    for process in run.dump["processes"]:
        assert process["flags"] & STARTED_LATE
        assert process["flags"] & STOPPED_EARLY
    return summary


WORKLOADS = {
    "static-cudart": lambda: program("attached", "alone", 0),
    "eager": lambda: script("attached.py", "eager"),
    "graph": lambda: script("attached.py", "graph"),
    "jax": lambda: script("attached.py", "jax", needs="jax"),
}


def marker_of(kind):
    return "advance" if kind == "static-cudart" else "atan2"


@pytest.mark.slow_start
@pytest.mark.parametrize("kind", WORKLOADS)
def test_attach_twice_to_each_kind_of_program(tmp_path, kind):
    with Target(tmp_path, WORKLOADS[kind]()) as target:
        for _ in range(2):
            run = target.attach("500ms")
            summary = assert_sound(run, marker_of(kind))
            assert summary["totals"]["matched"] > 0
        target.finish()
    assert kind not in ("eager", "graph") or target.number("profiled") > 0


@pytest.mark.parametrize("case", range(8))
def test_attach_while_the_program_makes_its_context(tmp_path, case, some_cupti):
    with Target(tmp_path, program("attached", "starting", 1, 2)) as target:
        time.sleep(case * 0.04)
        target.attach("300ms", cupti=some_cupti)
        target.await_told("ready", 4)
        target.finish()


def test_attach_wakes_a_tracer_in_standby(tmp_path, cupti):
    environment = preload(cupti) | {"KTRACE_STANDBY": "1"}
    with Target(tmp_path, program("attached", "busy", 1, 0), environment) as target:
        assert "libcupti" not in Path(f"/proc/{target.process.pid}/maps").read_text()
        assert_sound(target.attach("300ms", cupti=cupti), "advance")
        target.finish()
        assert list(target.folder.glob("trace*")) == []


@pytest.mark.parametrize("scenario", ["busy 0 1", "alone 1"])
def test_attach_never_joins_a_graphs_kernel_to_the_wrong_call(tmp_path, cupti, scenario):
    with Target(tmp_path, program("attached", *scenario.split())) as target:
        for index in range(3):
            run = target.attach("300ms", cupti=cupti)
            assert_sound(run, "advance_in_graph")
            rows = [row for row in support.view("launches", run.trace) if row["api"]]
            assert rows or index > 0
            # The program waits for one graph before it launches the next.
            calls = sorted(
                call["start_ns"] for call in run.events("call") if "Graph" in call["name"]
            )
            for row in rows:
                assert row["api"] == "cuGraphLaunch"
                latest = calls[bisect.bisect(calls, row["gpu_start_ns"] + SKEW_NS) - 1]
                assert row["api_start_ns"] == latest
        target.finish()


def test_attach_shows_work_in_flight_as_such(tmp_path, cupti):
    with Target(tmp_path, program("attached", "queued", 200, 8)) as target:
        run = target.attach("2500ms", cupti=cupti)
        summary = assert_sound(run, "slow")
        assert summary["in_flight"]["at_end"] > 0
        assert summary["verdict"] == "gpu-bound"
        assert [each["cause"] for each in summary["findings"] if not each["harmless"]] == []
        target.finish()


@pytest.mark.slow_start
@pytest.mark.parametrize(
    ("scenario", "threads"), [("busy 6 2 1", 8), ("alone 1", 1)], ids=["threads", "alone"]
)
def test_attach_a_hundred_times(tmp_path, cupti, scenario, threads, record_property):
    with Target(tmp_path, program("attached", *scenario.split()), threads=threads) as target:
        sizes, runs, mappings = [], [], []
        for index in range(100):
            runs.append(target.attach("20ms", cupti=cupti))
            sizes.append(target.resident_bytes())
            if index in (19, 99):
                mappings.append(resident_kb_by_mapping(target.process.pid))
        target.finish()
    record_property("KB gained after 20", (mappings[1] - mappings[0]).most_common(3))
    losses = [loss["why"] for run in runs for loss in run.summary()["losses"]]
    callers = {call["tid"] for run in runs[-10:] for call in run.events("call")}
    sizes_mb = [round(size / 1e6) for size in sizes[9::10]]
    record_property("MB", f"{sizes_mb}, {len(losses)} losses, {len(callers)} threads")
    assert len(callers) >= threads
    assert len(losses) <= (10 if threads > 1 else 0)
    assert all(re.fullmatch(TIMELESS, why) for why in losses)
    # The median passes by the few steps in which the allocator takes more.
    growths = [later - size for size, later in zip(sizes, sizes[10:], strict=False)]
    assert statistics.median(growths) / 10 < RESTART_BYTES


@pytest.mark.slow_start
def test_attach_to_a_torchrun_job(tmp_path):
    with Target(tmp_path, [*torchrun(), *script("attached.py", "eager")], threads=3) as target:
        try:
            run = target.attach("500ms", "--children")
        finally:  # Only the launcher can end its workers, which are in sessions of their own.
            target.process.terminate()
            target.process.wait()
    assert_sound(run, "atan2")
    assert len(run.kernels_by_pid("atan2")) == 3
    assert sorted(each["rank"] for each in run.dump["processes"] if "rank" in each) == [0, 1, 2]


def test_a_window_ends_without_harm_to_a_busy_graph_program(tmp_path, cupti):
    environment = preload(cupti) | {"KTRACE_DELAY": "1.7", "KTRACE_DURATION": "1"}
    with Target(tmp_path, program("attached", "busy", 2, 2), environment, threads=4) as target:
        target.await_end_of_window()
        time.sleep(0.5)
        target.process.send_signal(signal.SIGUSR1)
        assert "warning" not in target.expect().stderr


def test_many_windows_do_no_harm_to_threads_that_launch_graphs(tmp_path, cupti, record_property):
    environment = preload(cupti) | {"KTRACE_CAPTURE": "cuda-profiler", "KTRACE_QUIET": "1"}
    run = Run(tmp_path, program("attached", "windows", 2, 6, 1, 5), environment).expect()
    record_property("windows", run.number("windows"))
    assert run.number("windows") > 0
    assert re.fullmatch(f"(ktrace: warning: dropping operations: {TIMELESS}\n)?", run.stderr)


@pytest.mark.serial
@pytest.mark.parametrize(
    "kind",
    [
        "static-cudart",
        *(pytest.param(each, marks=pytest.mark.long) for each in ("eager", "graph", "jax")),
    ],
)
def test_attach_to_a_program_that_has_the_gpu_to_itself(tmp_path, kind, record_property):
    with Target(tmp_path, WORKLOADS[kind]()) as target:
        run = target.attach("300ms")
        first_ns = run.dump["start_unix_ns"] + run.events("kernel")[0]["start_ns"]
        pauses = [length for start, length in target.numbers("pause") if start > run.began_ns]
        target.finish()
    record_property("ms to the first kernel", (first_ns - run.began_unix_ns) // MS)
    record_property("ms of the longest step", max([0, *pauses]) // MS)
    assert assert_sound(run, marker_of(kind))["totals"]["matched"] > 0


@pytest.mark.serial
def test_attach_after_a_sampled_window(tmp_path):
    environment = preload() | {"KTRACE_SAMPLE": "1", "KTRACE_DURATION": "1"}
    with Target(tmp_path, program("attached", "busy", 2, 1), environment, threads=3) as target:
        target.await_end_of_window()
        for _ in range(2):
            assert target.attach("300ms").summary()["totals"]["matched"] > 0
        target.process.send_signal(signal.SIGUSR1)
        assert "warning" not in target.expect().stderr
    assert all(ns < 4 * SECOND for _, ns in target.numbers("pause")), "a hold ran out"


@pytest.mark.serial
def test_a_detach_from_busy_threads_shuts_cupti_down(tmp_path, record_property):
    """A CUPTI that has started anew numbers calls from the start again."""
    with Target(tmp_path, program("attached", "busy", 6, 2, 1), threads=8) as target:
        runs = [target.attach("200ms") for _ in range(5)]
        target.finish()
    ids = [[call["correlation"] for call in run.events("call")] for run in runs]
    assert all(min(later) < max(earlier) for earlier, later in itertools.pairwise(ids))
    pauses = target.numbers("pause")
    for when, offset in [("attach", 0), ("detach", 1)]:
        longest = []
        for run, limit_ns in zip(runs, [*(run.began_ns for run in runs[1:]), 2**63], strict=True):
            unix_ns = run.dump["start_unix_ns"] + run.events("kernel")[0]["start_ns"]
            middle_ns = unix_ns - run.began_unix_ns + run.began_ns + 100 * MS
            first, last = [run.began_ns, middle_ns, limit_ns][offset : offset + 2]
            longest.append(max([0, *(ns for start, ns in pauses if first < start < last)]) // MS)
        record_property(f"longest step at each {when}, ms", longest)
