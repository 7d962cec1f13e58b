"""Findings that no simulated or healthy run gives: hangs, faults and stragglers."""

import pytest
from spec import OPEN, Writer, launch, span
from support import report, summary, view

SECOND = 10**6


def stuck_writer(seen_at):
    calls = [launch(i, 100 * i, 0, 0)[0] for i in (2, 3, 4)]
    waiting = {"kind": "kernel", "start_ns": seen_at * 1000, "stream": 7, "device": 0}
    return (
        Writer()
        .events([*launch(1, 0, 6, 50, "before"), *calls])
        .events(
            [
                {**waiting, "correlation": 2, "name": "spin"},
                {**waiting, "correlation": 3, "name": "behind"},
                {"kind": "call", "name": "cuCtxSynchronize", "tid": 9, "start_ns": 500_000},
            ],
            OPEN,
        )
    )


def test_hang_names_the_kernel_its_queue_and_the_threads(tmp_path):
    trace = stuck_writer(5 * SECOND).save(tmp_path / "t")
    result = summary(trace)
    assert [row["name"] for row in result["unfinished"]] == ["spin", "behind", None]
    assert [(row["tid"], row["api"]) for row in result["stuck_calls"]] == [(9, "cuCtxSynchronize")]
    assert (result["findings"][0]["cause"], result["complete"]) == ("hang", False)
    text = " ".join(report(trace).split())
    assert "spin had not ended after 5.00 s" in text
    assert "Queued behind it: 2 operations, starting with behind" in text
    assert "Thread 9 has been in cuCtxSynchronize" in text


def test_work_in_flight_at_a_kill_is_no_hang(tmp_path):
    result = summary(stuck_writer(SECOND // 2).save(tmp_path / "t"))
    assert len(result["unfinished"]) == 3
    assert "hang" not in [finding["cause"] for finding in result["findings"]]


def test_waiting_for_work_that_gets_on_is_no_hang(tmp_path):
    backlog = [
        event for i in range(1, 51) for event in launch(i, 10 * i, 10**5 * i, 10**5 * (i + 1))
    ]
    calls = [launch(51, 600, 0, 0)[0], launch(52, 700, 0, 0, stream=8)[0]]
    waiting = {"kind": "kernel", "start_ns": 5_200_000_000, "device": 0}
    still_open = [
        {**waiting, "correlation": 51, "stream": 7},
        {**waiting, "correlation": 52, "stream": 8},
        {"kind": "call", "name": "cuCtxSynchronize", "tid": 1, "start_ns": 800_000},
    ]
    result = summary(Writer().events(backlog + calls).events(still_open, OPEN).save(tmp_path / "t"))
    assert (len(result["unfinished"]), len(result["stuck_calls"])) == (2, 1)
    assert "hang" not in [finding["cause"] for finding in result["findings"]]


def test_kernel_that_ended_after_it_was_declared_open_is_finished(tmp_path):
    writer = stuck_writer(5 * SECOND).events([launch(2, 0, 206, 6 * SECOND, "spin")[1]])
    result = summary(writer.save(tmp_path / "t"))
    assert [row["correlation"] for row in result["unfinished"]] == [3, 4]
    assert result["totals"]["max_delay_ns"] == 6000


def test_fault_names_the_first_unfinished_kernel(tmp_path):
    fault = {"kind": "gpu-fault", "why": "an illegal address"}
    trace = stuck_writer(1000).end(fault).save(tmp_path / "t")
    finding = summary(trace)["findings"][0]
    assert finding["cause"] == "gpu-fault"
    assert "spin did not finish" in finding["title"]
    assert "an illegal address" in finding["evidence"]
    assert [row["name"] for row in view("launches", trace)] == ["before"]


def test_captured_and_failed_launches_are_not_unfinished(tmp_path):
    calls = [
        {**launch(1, 0, 0, 0)[0], "flags": 1},
        {**launch(2, 10, 0, 0)[0], "error": 701},
        {**span(20, 24), "kind": "call", "name": "cuGraphLaunch", "correlation": 3, "tid": 1},
    ]
    result = summary(Writer().events(calls).end().save(tmp_path / "t"))
    assert (result["unfinished"], result["complete"]) == ([], True)


def assert_false_starts(folder, events, launches, count):
    result = summary(Writer().events(events).end().save(folder / "t"))
    assert [(loss["kind"], loss["count"]) for loss in result["losses"]] == [("false-start", count)]
    totals = result["totals"]
    assert totals["kernels"] == totals["matched"] == launches
    assert totals["kernel_ns"] == totals["busy_ns"] == 10_000 * (launches - count)


@pytest.mark.parametrize("launches", [10, 20_000])
def test_start_from_long_before_the_launch_is_a_loss_and_no_long_kernel(tmp_path, launches):
    """As recorded on an H200: one node of a graph had the time of CUPTI's start-up as its start."""
    at = [200_000 + 100 * i for i in range(launches)]
    events = [event for i, t in enumerate(at) for event in launch(i + 1, t, t + 6, t + 16)]
    events[-1]["start_ns"] = 50_000_000
    assert_false_starts(tmp_path, events, launches, 1)


@pytest.mark.parametrize("launches", [200, 20_000])
def test_graph_nodes_with_starts_from_earlier_in_the_run_are_losses(tmp_path, launches):
    """As recorded on an H200: several nodes shared one start, seconds before their launches."""
    at = [1000 * i for i in range(launches)]
    events = [event for i, t in enumerate(at) for event in launch(i + 1, t, t + 6, t + 16)]
    for call, node in (events[-2:], events[-12:-10]):
        call["name"] = "cuGraphLaunch"
        node |= {"graph": 3, "start_ns": 50_500_000}
    assert_false_starts(tmp_path, events, launches, 2)


def test_long_kernel_with_skewed_clocks_or_no_call_keeps_its_start(tmp_path):
    events = [*launch(2, 50, 20, 90_000), launch(9, 0, 100_000, 190_000)[1]]
    result = summary(Writer().events(events).end().save(tmp_path / "t"))
    assert [loss["kind"] for loss in result["losses"]] == ["unmatched"]
    assert result["totals"]["kernel_ns"] == 179_980_000


def write_ranks(folder, lateness):
    """Each on its own host, with a wall clock that is far off."""
    for rank, late in enumerate(lateness):
        events = []
        for step in range(20):
            at, joins = 10_000 * step, 5000 + late(step)
            events += launch(2 * step, at, at + 6, at + joins, "compute")
            events += launch(2 * step + 1, at + 10, at + joins + 2, at + 9990, "ncclDevKernel_Sum")
        writer = Writer(pid=rank + 1, rank=rank, host=f"n{rank}", offset=10**18 + rank * 7 * 10**9)
        writer.events(events).end().save(folder / f"{rank}.bin", host=rank)


@pytest.mark.parametrize(("ranks", "slow"), [(2, 0), (8, 5), (256, 200)])
def test_straggler_is_named_without_a_common_clock(tmp_path, ranks, slow):
    write_ranks(tmp_path, [lambda _, r=r: 3000 if r == slow else r % 7 for r in range(ranks)])
    [finding] = [each for each in summary(tmp_path)["findings"] if each["cause"] == "straggler"]
    assert finding["pid"] == slow + 1
    assert f"rank {slow} " in finding["title"]
    assert finding["cost_ns"] == pytest.approx(60 * 10**6, rel=0.01)
    assert view("processes", tmp_path)[slow]["waited_for_ranks_ns"] == 0


def test_ranks_that_take_turns_being_late_have_no_straggler(tmp_path):
    write_ranks(tmp_path, [lambda step, r=r: 3000 * (step % 4 == r) + r for r in range(4)])
    assert "straggler" not in [finding["cause"] for finding in summary(tmp_path)["findings"]]


STARTED_LATE, STOPPED_EARLY = 2, 4


def test_work_in_flight_at_an_attach_and_a_detach_is_no_loss_and_has_no_false_cause(tmp_path):
    events = [
        launch(1, 0, 100, 200, stream=8)[1],
        *launch(2, 10, 5000, 6000, "behind_unseen_work"),
        launch(3, 20, 0, 0)[0],
    ]
    writer = Writer(flags=STARTED_LATE | STOPPED_EARLY).events(events).end()
    result = summary(writer.save(tmp_path / "t"))
    assert (result["complete"], result["in_flight"]) == (True, {"at_start": 1, "at_end": 1})
    assert set(result["delay_by_cause_ns"]) == {"call", "not-traced", "dispatch"}
    assert "earlier work, allocations and events are not known" in " ".join(
        report(tmp_path / "t").split()
    )


def test_time_between_two_windows_is_not_idle(tmp_path):
    gpus = [{"device": 0, "uuid": "GPU-1"}]
    first = Writer(gpus=gpus, flags=STOPPED_EARLY).events(launch(1, 0, 6, 1000)).end()
    second = Writer(pid=101, gpus=gpus, flags=STARTED_LATE, start_ns=10**9)
    first.chunks += second.events(launch(9, SECOND, SECOND + 6, SECOND + 1000)).end().chunks
    result = summary(first.save(tmp_path / "t"))
    assert (result["verdict"], result["totals"]["idle_ns"]) == ("gpu-bound", 0)


@pytest.mark.parametrize("kernel_start", [105, 115], ids=["kernel-first", "stall-first"])
def test_a_stall_inside_a_launch_counts_whenever_the_kernel_starts(tmp_path, kernel_start):
    call, kernel = launch(2, 100, kernel_start, kernel_start + 1)
    stall = {**span(110, 5100), "kind": "overhead", "overhead": 5, "tid": 1, "correlation": 2}
    events = [*launch(1, 0, 6, 8), call | span(100, 5100), kernel, stall]
    result = summary(
        Writer().events(events + launch(3, 5101, 5107, 5108)).end().save(tmp_path / "t")
    )
    assert result["blocked_by_cause_ns"]["profiler"] == 4_990_000
    assert result["idle_by_cause_ns"]["profiler"] > 4_900_000
