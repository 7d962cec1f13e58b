"""What the page holds, against the other views."""

import re

import pytest
from pages import CALL, GAP, MARK, RANGE, Page, annotated, simulate
from spec import EVENTS, KINDS, ROWS, SHAPES, Writer, launch, span, table, zigzag
from support import RECORDED, summary, view


def launches(*arguments):
    rows = view("launches", *arguments)
    return sorted((row["gpu_start_ns"], row["gpu_end_ns"], row["correlation"]) for row in rows)


def times(spans):
    return sorted((each.start, each.end, each.correlation) for each in spans)


@pytest.mark.parametrize(
    "filters",
    [
        [],
        ["--kernel", "burn"],
        ["--from", "500ms", "--to", "520ms"],
        ["--pid", "1"],
        ["--range", "*"],
    ],
)
def test_a_small_trace_is_whole_within_its_filters(filters):
    arguments = [*filters, RECORDED / "demo.bin"]
    page = Page(*arguments)
    assert not page.timeline["thinned"]
    assert times(page.kernels()) == launches(*arguments)
    gaps = [(each.start, each.end) for each in page.spans if each.kind == GAP]
    assert gaps == [(row["start_ns"], row["end_ns"]) for row in view("idle", *arguments)]
    assert sum(each.kind == CALL for each in page.spans) == page.summary["totals"]["calls"]


def test_the_summary_and_the_tables_are_those_of_the_views():
    trace = RECORDED / "demo.bin"
    page, expected = Page(trace), summary(trace)
    assert {key: page.summary[key] for key in expected} == expected
    for name in "kernels", "calls", "streams", "sites", "waves", "processes":
        rows = [
            {key: row.get(f"{key}_full", row[key]) for key in row if not key.endswith("_full")}
            for row in page.data[name]["rows"]
        ]
        assert rows == view(name, trace)


def test_each_finding_leads_to_the_instance_that_it_cites():
    checked = 0
    for trace in sorted(RECORDED.glob("*.bin")):
        page = Page(trace)
        for finding, worst in zip(page.summary["findings"], page.worst, strict=True):
            assert worst, (trace, finding)
            if cited := re.findall(r"\(id (\d+)", finding["evidence"]):
                assert str(worst.correlation) == cited[-1 if worst.kind == GAP else 0], trace
                checked += 1
    assert checked > 50


@pytest.mark.parametrize("program", ["decode", "deep", "ranks"])
def test_a_long_trace_keeps_all_that_it_says_it_does(tmp_path, program):
    trace = simulate(tmp_path, program, 150_000)
    page = Page(trace)
    assert page.timeline["thinned"] and len(page.text) < 20e6
    assert len(page.kernels()) < page.summary["totals"]["kernels"]

    stretches = page.stretches_in_full()
    steady = dict(page.places)["A steady stretch"]
    for each in [steady, *page.worst]:
        assert any(start <= each.end and each.start <= end for start, end, _ in stretches)
    for start, end, pid in stretches[:1] + stretches[-2:]:
        kept = [each for each in page.kernels() if each.end > start and each.start < end]
        filters = ["--from", f"{start}ns", "--to", f"{end}ns"] + ["--pid", pid] * bool(pid)
        assert times(each for each in kept if pid in (None, each.pid)) == launches(*filters, trace)

    shown, slack = page.overview_ns("gpu")
    expected = {"busy": page.summary["totals"]["busy_ns"], **page.summary["idle_by_cause_ns"]}
    for key, ns in expected.items():
        assert shown[key] == pytest.approx(ns, abs=slack)
    assert slack < sum(expected.values()) / 20
    shown, slack = page.overview_ns("thread")
    for key, ns in page.summary["blocked_by_cause_ns"].items():
        assert shown[key] == pytest.approx(ns, abs=slack)


def test_spans_that_all_overlap_leave_only_the_long_ones(tmp_path):
    writer = Writer().events([{**span(0, 10**6), "kind": "range", "name": "outer", "tid": 1}])
    writer.events([{**span(5, 10), "kind": "range", "name": "inner", "tid": 1}])
    shapes = table(
        SHAPES, [{"kind": KINDS.index("range"), "name": writer.names["inner"], "tid": 1}]
    )
    again = {"shape": 0, "gap": zigzag(-5000), "duration": 5000}
    rows = table(ROWS, [{**again, "gap": 0}] + [again] * 4999)
    for _ in range(60):
        writer.add(EVENTS, shapes + rows, first=5000)
    page = Page(writer.end().save(tmp_path / "trace.bin"))
    assert [each.name for each in page.spans] == ["outer"]
    assert page.timeline["horizon_ns"] > 10_000 and page.timeline["long_ns"] > 5000


def test_threads_past_the_limit_share_a_lane(tmp_path):
    calls = [{**launch(tid, tid * 5, 0, 0)[0], "tid": tid, "name": "cuInit"} for tid in range(4200)]
    page = Page(Writer().events(calls).end().save(tmp_path / "trace.bin"))
    assert [lane["overflow"] for lane in page.timeline["lanes"]] == [False] * 4096 + [True]
    assert len(page.spans) == 4200


def test_ranges_and_marks_follow_the_filters_of_time_and_process(tmp_path):
    def remarks(*filters):
        page = Page(*filters, annotated(tmp_path / "trace.bin"))
        return [(each.kind, each.name) for each in page.spans if each.kind in (RANGE, MARK)]

    assert remarks() == [(RANGE, "step"), (RANGE, "aten::add"), (MARK, "step")]
    assert remarks("--from", "400us", "--to", "920us") == [(RANGE, "step")]
    assert remarks("--pid", "5") == []


def test_long_names_are_cut_between_characters_and_long_tables_are_counted(tmp_path):
    events = [
        event
        for index in range(1500)
        for event in launch(
            index, index * 20, index * 20 + 9, index * 20 + 12, f"{index}{'é' * 3000}"
        )
    ]
    page = Page(Writer().events(events).end().save(tmp_path / "trace.bin"))
    kernels = page.data["kernels"]
    assert kernels["rows_count"] == 1500 > len(kernels["rows"]) > 100
    assert all(each.name.endswith("é…") for each in page.kernels())
    assert len(page.text.encode()) < 5e6
