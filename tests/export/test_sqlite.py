"""--format sqlite"""

import csv
import io
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from exporting import MARKUP, QUOTES, annotated, export, hostile, simulated
from recorders import find_nsys
from support import PUBLIC, RECORDED, dump, output_of, summary, view

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"


def select(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def kernels_by_view(*arguments):
    return {row["name"]: (row["count"], row["run_total_ns"]) for row in view("kernels", *arguments)}


def nsys_stats(path, *reports):
    """The rows of each report."""
    nsys = find_nsys() or pytest.skip("needs nsys")
    base = path.with_name("stats")
    output_of(nsys, "stats", "-r", ",".join(reports), "-f", "csv", "-o", base, path)
    texts = [base.with_name(f"stats_{name}.csv").read_text() for name in reports]
    return [list(csv.DictReader(io.StringIO(text))) for text in texts]


@pytest.mark.parametrize("options", [[], ["--kernel", "elementwise"], ["--from", "1s"]])
def test_a_usual_query_agrees_with_the_kernels_view(tmp_path, options):
    trace = RECORDED / "torch-train.bin"
    found = select(
        export("sqlite", tmp_path, trace, *options),
        f"""SELECT value, count(), sum(k.end - k.start) FROM {KERNELS} k
            JOIN StringIds ON id = demangledName GROUP BY demangledName""",
    )
    assert {name: tuple(rest) for name, *rest in found} == kernels_by_view(trace, *options) != {}


def test_nsys_stats_agree_with_the_views(tmp_path):
    trace = RECORDED / "torch-train.bin"
    kernels, launches, calls = nsys_stats(
        export("sqlite", tmp_path, trace), "cuda_gpu_kern_sum", "cuda_kern_exec_sum", "cuda_api_sum"
    )
    expected = kernels_by_view(trace)
    assert {
        r["Name"]: (int(r["Instances"]), int(r["Total Time (ns)"])) for r in kernels
    } == expected
    counts, times = Counter(), Counter()
    for row in launches:
        counts[row["Kernel Name"]] += int(row["Count"])
        times[row["Kernel Name"]] += int(row["Count"]) * float(row["KAvg (ns)"])
    for name, (count, ns) in expected.items():
        assert (counts[name], times[name]) == (count, pytest.approx(ns, abs=0.06 * count))
    assert sum(int(r["Num Calls"]) for r in calls) == sum(r["count"] for r in view("calls", trace))


def test_nsys_stats_of_copies_and_ranges(tmp_path):
    copies, operations, ranges, projected = nsys_stats(
        export("sqlite", tmp_path, *annotated(tmp_path)),
        *["cuda_gpu_mem_time_sum", "cuda_gpu_trace", "nvtx_sum", "nvtx_gpu_proj_sum"],
    )
    assert {row["Operation"]: row["Total Time (ns)"] for row in copies} == {
        "[CUDA memcpy Host-to-Device]": "10000",
        "[CUDA memset]": "2000",
    }
    assert [row["Device"] for row in operations] == ["H100 (0)"] * 8
    assert {(row["Range"], row["Style"], row["Total Time (ns)"]) for row in ranges} >= {
        (f":{MARKUP}", "PushPop", "22000"),
        ("io:load", "PushPop", "11000"),
        (":request", "StartEnd", "100000"),
    }
    assert {r["Range"]: r["Total Proj Time (ns)"] for r in projected}[f":{MARKUP}"] == "130000"


def test_names_ranges_and_what_is_missing(tmp_path):
    path = export("sqlite", tmp_path, *annotated(tmp_path))
    short = f"SELECT value, count() FROM {KERNELS} JOIN StringIds ON id = shortName GROUP BY id"
    assert dict(select(path, short)) == {"fill": 2, MARKUP: 1, "a": 1, "b": 1, "c": 1}
    assert set(select(path, "SELECT text, eventType, start, end, domainId FROM NVTX_EVENTS")) >= {
        (MARKUP, 59, 8000, 30_000, 0),
        ("epoch", 59, 1000, None, 0),
        ("request", 60, 30_000, 90_000, 0),
        ("here", 34, 25_000, None, 0),
        ("io", 75, 9000, None, 1),
        ("load", 59, 9000, 20_000, 1),
    }
    named = "JOIN StringIds ON id = nameId"
    assert select(path, f"SELECT value FROM ThreadNames {named}") == [(QUOTES,)]
    assert select(path, f"SELECT streamId, value FROM KTRACE_STREAM_NAMES {named}") == [
        (7, "compute")
    ]
    assert select(path, "SELECT kind, name, callStart FROM KTRACE_UNFINISHED") == [
        ("kernel", "hang", 600_000),
        ("call", "cuStreamSynchronize", 610_000),
    ]
    assert select(path, "SELECT kind FROM KTRACE_LOSSES") == [("cut",), ("unfinished",)]
    assert not summary(path)["complete"]


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ([], [6, 8, 1, 1]),
        (["--range", "step"], [5, 7, 1, 1]),
        (["--range", "io:load"], [2, 2, 0, 1]),
        (["--stream", "8"], [0, 2, 0, 1]),
        (["--from", "100us"], [5, 3, 1, 0]),
    ],
)
def test_filters_reach_every_table(tmp_path, options, counts):
    path = export("sqlite", tmp_path, *annotated(tmp_path), *options)
    for kind, count in zip(
        ["KERNEL", "RUNTIME", "SYNCHRONIZATION", "OVERHEAD"], counts, strict=True
    ):
        assert select(path, f"SELECT count() FROM CUPTI_ACTIVITY_KIND_{kind}") == [(count,)], kind


def test_ranges_read_back(tmp_path):
    traces = annotated(tmp_path)

    def closed(*paths):
        keys = ["kind", "name", "detail", "flags", "start_ns", "end_ns"]
        events = [e for e in dump(*paths)["events"] if e["kind"] in ("range", "mark")]
        return [[event.get(key) for key in keys] for event in events if event["name"] != "epoch"]

    assert closed(export("sqlite", tmp_path, *traces)) == closed(*traces) != []


def test_processes_with_one_pid_stay_apart(tmp_path):
    traces = annotated(tmp_path)
    path = export("sqlite", tmp_path, *traces)
    found = select(
        path,
        f"""SELECT pid, host, count() FROM {KERNELS}
            JOIN KTRACE_PROCESSES USING (globalPid) GROUP BY globalPid""",
    )
    assert found == [(100, "one", 5), (100, "two", 1)]
    assert summary(path)["totals"] == summary(*traces)["totals"]


@pytest.mark.parametrize("seed", range(1, 13))
def test_reads_back_with_the_same_totals_and_holds_the_ledgers(tmp_path, seed):
    trace = simulated(tmp_path, seed, program="mixed" if seed > 1 else "ranks")
    path, expected = export("sqlite", tmp_path, trace), summary(trace)
    again = summary(path)
    assert (again["totals"], again["complete"]) == (expected["totals"], expected["complete"])
    delays = f"""KTRACE_DELAYS d JOIN {KERNELS} k
        ON kind = 'kernel' AND k.rowid = operationId AND k.correlationId = d.correlationId"""
    for ledger, source in [
        ("delay", delays),
        ("blocked", "KTRACE_BLOCKED"),
        ("idle", "KTRACE_IDLE"),
    ]:
        causes = expected[f"{ledger}_by_cause_ns"]
        sums = ", ".join(f"total({name.replace('-', '_')}_ns)" for name in [ledger, *causes])
        assert select(path, f"SELECT {sums} FROM {source}") == [
            (sum(causes.values()), *causes.values())
        ]


@pytest.mark.parametrize("name", ["event-5", "default-behind-3", "pageable-upload", "jit-100"])
def test_causes_survive_the_round_trip(tmp_path, name):
    trace = RECORDED / f"{name}.bin"
    again, expected = summary(export("sqlite", tmp_path, trace)), summary(trace)
    for ledger in ["delay_by_cause_ns", "blocked_by_cause_ns", "idle_by_cause_ns"]:
        assert again[ledger] == expected[ledger]


def test_an_nsys_export_keeps_its_rows(tmp_path):
    source = PUBLIC / "nsys_two_kernels.sqlite"
    if not source.exists():
        pytest.skip("needs the public traces")
    statement = f"""SELECT k.end - k.start, k.start - r.start, globalPid, globalTid, streamId,
        gridX, blockX, registersPerThread, value FROM {KERNELS} k JOIN StringIds ON id = shortName
        JOIN CUPTI_ACTIVITY_KIND_RUNTIME r USING (correlationId) ORDER BY k.start"""
    assert select(export("sqlite", tmp_path, source), statement) == select(source, statement) != []


@pytest.mark.parametrize("seed", range(4))
def test_hostile_values_make_a_sound_database(tmp_path, seed):
    trace = hostile(tmp_path, seed)
    path = export("sqlite", tmp_path, trace)
    assert select(path, "PRAGMA integrity_check") == [("ok",)]
    assert select(path, f"SELECT count() FROM {KERNELS}") == [
        (summary(trace)["totals"]["kernels"],)
    ]
