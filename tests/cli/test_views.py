"""The views, formats and filters, on traces small enough to work out by hand."""

import csv
import io
import json
import os
import re

import pytest
from spec import Writer, launch, span
from support import REPORT, csv_view, report, run, summary, view

VIEWS = ["summary", "kernels", "launches", "calls", "blocked", "streams", "idle", "processes"]
SAXPY = "saxpy(int, float, float*, float*)"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    sync = {"kind": "call", "name": "cuStreamSynchronize", "tid": 1, "stream": 7}
    first = Writer(pid=10, rank=1, host="a", command="./app", gpus=[{"device": 0}, {"device": 1}])
    first.events(
        [
            *launch(1, 0, 6, 1006, "_Z5saxpyifPfS_"),
            *launch(2, 10, 1008, 1108, "_Z5saxpyifPfS_"),
            *launch(3, 20, 26, 76, "other", stream=8, device=1),
            {**span(30, 1110), **sync, "correlation": 4},
            *launch(5, 5110, 5116, 5126, "other"),
            launch(6, 0, 5200, 5210, "other")[1],
        ]
    )
    first.end().chunks.extend(
        Writer(pid=20, rank=0).events(launch(1, 40, 46, 48, "tiny")).end().chunks
    )
    return first.save(tmp_path_factory.mktemp("views") / "trace.bin")


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_summary_totals_and_ledgers(trace):
    result = summary(trace)
    assert result["totals"] == result["totals"] | {
        "kernels": 6,
        "kernel_ns": 1_172_000,
        "matched": 5,
        "delay_ns": 1_022_000,
        "max_delay_ns": 998_000,
        "launch_api_ns": 20_000,
        "busy_ns": 1_172_000,
        "max_depth": 1,
    }
    assert result["delay_by_cause_ns"] == {"call": 20_000, "stream": 992_000, "dispatch": 10_000}
    assert result["blocked_by_cause_ns"] == {"sync": 1_070_000}
    # The sync threw away a lead of 1,078 us, and returned 2 us into the gap.
    assert result["idle_by_cause_ns"] == {
        "call": 4000,
        "sync": 1_080_000,
        "dispatch": 4000,
        "host": 2_922_000,
        "not-traced": 74_000,
    }
    assert result["verdict"] == "host-bound"
    assert pick(result["findings"], "cause", "cost_ns") == [
        ("host", 2_930_000),
        ("sync", 1_080_000),
    ]
    assert pick(result["losses"], "kind", "count") == [("unmatched", 1)]


def test_launches(trace):
    rows = csv_view("launches", trace)
    assert rows[3] == rows[3] | {
        "pid": "10",
        "tid": "1",
        "device": "0",
        "stream": "7",
        "correlation": "2",
        "name": SAXPY,
        "api": "cuLaunchKernel",
        "api_start_ns": "10000",
        "api_end_ns": "14000",
        "gpu_start_ns": "1008000",
        "gpu_end_ns": "1108000",
        "delay_ns": "998000",
        "cause": "stream",
        "waited_for": "1",
        "parts": "call=4000 stream=992000 dispatch=2000",
    }
    unknown = ["tid", "api", "api_start_ns", "delay_ns", "cause", "waited_for", "grid_x"]
    assert pick(rows[-1:], *unknown) == [("",) * len(unknown)]


def test_kernels(trace):
    rows = view("kernels", trace)
    assert pick(rows, "name", "count", "run_total_ns", "run_max_ns", "call_total_ns") == [
        (SAXPY, 2, 1_100_000, 1_000_000, 8000),
        ("other", 3, 70_000, 50_000, 8000),
        ("tiny", 1, 2000, 2000, 4000),
    ]
    assert pick(rows[:1], "run_p50_ns", "delay_p50_ns", "delay_p99_ns") == [
        (100_000, 6000, 998_000)
    ]


def test_calls_and_blocked(trace):
    assert pick(view("calls", trace), "api", "count", "total_ns", "blocked_ns", "cause") == [
        ("cuStreamSynchronize", 1, 1_080_000, 1_070_000, "sync"),
        ("cuLaunchKernel", 5, 20_000, 0, None),
    ]
    assert pick(view("blocked", trace), "correlation", "start_ns", "cause") == [(4, 30_000, "sync")]


def test_streams_idle_and_processes(trace):
    assert pick(view("streams", trace), "pid", "device", "stream", "kernels", "busy_ns") == [
        (10, 0, 7, 4, 1_120_000),
        (10, 1, 8, 1, 50_000),
        (20, 0, 7, 1, 2000),
    ]
    assert pick(view("idle", trace), "start_ns", "idle_ns", "cause", "ended_by") == [
        (1_006_000, 2000, "dispatch", 2),
        (1_108_000, 4_008_000, "host", 5),
        (5_126_000, 74_000, "not-traced", 6),
    ]
    assert pick(view("processes", trace), "rank", "pid", "host", "kernels") == [
        (0, 20, None, 1),
        (1, 10, "a", 5),
    ]


@pytest.mark.parametrize("name", VIEWS[1:])
def test_formats_hold_the_same_rows(trace, name):
    def spelled(value):
        if isinstance(value, dict):
            return " ".join(f"{cause}={ns}" for cause, ns in value.items())
        if isinstance(value, float):
            return f"{value:.6f}"
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    rows = view(name, trace)
    assert [{key: spelled(value) for key, value in row.items()} for row in rows] == csv_view(
        name, trace
    )
    lines_a_row = 3 if name == "kernels" else 1
    assert len(report("--view", name, trace).splitlines()) == lines_a_row * len(rows) + 1 > 1


def test_summary_as_csv_is_keys_and_values(trace):
    pairs = dict(csv.reader(io.StringIO(report("--format", "csv", trace))))
    assert pairs["totals.kernels"] == "6"
    assert pairs["delay_by_cause_ns.stream"] == "992000"
    assert pairs["findings.1.cause"] == "sync"


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_trace_without_work_has_every_view(tmp_path, name, form):
    text = report("--view", name, "--format", form, Writer().end().save(tmp_path / "t"))
    assert len(text) > 2
    if form == "json" and name == "summary":
        assert (json.loads(text)["verdict"], json.loads(text)["complete"]) == (None, True)
    elif form == "json":
        assert len(json.loads(text)) == (name == "processes")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--kernel saxpy", [1, 2]),
        ("--kernel _Z5saxpyifPfS_", [1, 2]),
        ("--kernel float* --kernel tiny", [1, 1, 2]),
        ("--stream 8", [3]),
        ("--stream 8,7 --pid 20", [1]),
        ("--device 1", [3]),
        ("--from 1.007ms", [2, 5, 6]),
        ("--from 1MS --to 5116\u00b5s", [1, 2]),
        ("--from 0 --to 0.00002s", [1]),
    ],
)
def test_filters(trace, options, expected):
    rows = view("launches", *options.split(), trace)
    assert [row["correlation"] for row in rows] == expected
    assert summary(*options.split(), trace)["totals"]["kernels"] == len(expected)
    for name in ("kernels", "streams", "processes"):
        counts = [
            row.get("count", row.get("kernels")) for row in view(name, *options.split(), trace)
        ]
        assert sum(counts) == len(expected)


def test_filters_apply_after_causes_are_found(trace):
    [row] = view("launches", "--from", "1007 us", "--to", "2ms", trace)
    assert (row["cause"], row["waited_for"]) == ("stream", 1)
    assert pick(view("idle", "--from", "2ms", "--to", "3ms", trace), "ended_by") == [(5,)]
    assert pick(view("calls", "--kernel", "saxpy", trace), "count") == [(2,)]
    assert view("blocked", "--stream", "8", trace) == []


def test_filter_that_takes_nothing_says_so(trace):
    result = run(REPORT, "--kernel", "absent", trace)
    assert (result.returncode, result.stderr.count("nothing in the trace passes")) == (0, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--from 5", "needs a unit"),
        ("--from 1,5s", "such as 1.5s"),
        ("--to -1s", "such as 1.5s"),
        ("--to nans", "such as 1.5s"),
        ("--from 2s --to 1s", "before"),
        ("--stream 7,", "numbers"),
        ("--pid -1", "numbers"),
        ("--device 4294967296", "numbers"),
        ("--view kernel", "the views are summary, kernels"),
        ("--format xml", "text, json, csv"),
        ("--format html --view kernels", "whole trace"),
        ("--explain x", "correlation id"),
        ("--explain 2 --stream 7", "no filter but --pid"),
        ("--explain 2 --view idle", "--view"),
        ("--explain 99", "correlation id 99"),
        ("--nonsense", "unrecognized option"),
    ],
)
def test_bad_usage_is_refused(trace, options, words):
    result = run(REPORT, *options.split(), trace)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_explain_tells_the_story(trace):
    story = " ".join(report("--explain", "2", trace).split())
    assert "called cuLaunchKernel, which returned after 4.00 us" in story
    assert "992 us stream earlier work in its stream: saxpy (id 1)" in story
    assert "1.07 ms sync" in " ".join(report("--explain", "4", trace).split())
    rows = json.loads(report("--explain", "1", "--pid", "20", "--format", "json", trace))
    assert pick(rows, "name") == [("tiny",)]


def test_sums_pass_63_bits(tmp_path):
    late = 3 * 10**15
    events = [event for i in range(5) for event in launch(i, 10 * i, late + i, late + i + 1)]
    trace = Writer(offset=0).events(events).end().save(tmp_path / "t")
    assert summary(trace)["totals"]["delay_ns"] == 1000 * (5 * late - 90) > 2**63


@pytest.mark.parametrize("columns", [80, 100, 200])
def test_long_names_are_shortened_in_text_only(tmp_path, columns):
    name = "void at::native::fill<" + "at::native::Functor<float>, " * 20 + "4>(float*)"
    trace = Writer().events(launch(1, 0, 6, 9, name)).end().save(tmp_path / "t")
    lines = report(trace, env={**os.environ, "COLUMNS": str(columns)}).splitlines()
    assert max(map(len, lines)) == columns
    assert lines[-1].startswith("fill<Functor<")
    assert view("kernels", trace)[0]["name"] == csv_view("kernels", trace)[0]["name"] == name


NASTY = '\x1b[2J\x07\x9b\x7f\u202e\r\n</script><b>"=1+1,\u6838'


@pytest.mark.parametrize("form", ["text", "json", "csv"])
@pytest.mark.parametrize(
    "options", [f"--view={name}" for name in [*VIEWS, "memory"]] + ["--explain=2"]
)
def test_control_characters_never_come_out(tmp_path, options, form):
    writer = Writer(host=NASTY, command=NASTY, gpus=[{"device": 0, "name": NASTY}])
    call = {**span(9000, 9900), "kind": "call", "name": NASTY, "tid": 1}
    writer.events([*launch(1, 0, 6, 9, NASTY), *launch(2, 900, 906, 909, NASTY), call])
    trace = writer.end({"kind": NASTY, "what": NASTY, "why": NASTY, "count": 1}).save(
        tmp_path / "t"
    )
    result = run(REPORT, options, "--format", form, trace)
    assert result.returncode == 0
    assert not re.search(
        "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\n</script>", result.stdout + result.stderr
    )
    if (options, form) == ("--view=kernels", "json"):
        assert json.loads(result.stdout)[0]["name"] == NASTY


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", '=H("a,b")', "a;=1"])
def test_name_in_csv_is_no_formula(tmp_path, name):
    trace = Writer().events(launch(1, 0, 6, 9, name)).end().save(tmp_path / "t")
    assert csv_view("kernels", trace)[0]["name"] == (name if name[0] == "a" else "'" + name)
    assert report("--view", "kernels", "--format", "csv", trace).splitlines()[1][0] == '"'


def test_name_that_is_not_utf8_stays_text(tmp_path):
    trace = Writer().events(launch(1, 0, 6, 9, b"a\xffb")).end().save(tmp_path / "t")
    assert view("kernels", trace)[0]["name"] == "a?b"
