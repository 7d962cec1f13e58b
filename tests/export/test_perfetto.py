"""--format perfetto"""

from collections import Counter

import pytest
from exporting import MARKUP, QUOTES, annotated, export, hostile, simulated, tangled
from perfetto import query, rows, slices_by_packets, slices_by_trace_processor
from support import RECORDED, dump, summary, view

either_reader = pytest.mark.parametrize("read", [slices_by_packets, slices_by_trace_processor])


@either_reader
def test_every_kind_of_slice(tmp_path, read):
    slices = read(export("perfetto", tmp_path, *annotated(tmp_path)))
    assert Counter(category for category, *_ in slices) == {
        **{"call": 8, "kernel": 6, "copy": 1, "memset": 1, "overhead": 1, "range": 6, "mark": 1},
        **{"idle": 3, "unfinished": 2, "loss": 2},
    }
    assert set(slices) >= {
        ("kernel", "fill<float>", 20_000, 100_000),
        ("kernel", MARKUP, 121_000, 29_000),
        ("kernel", "a", 200_000, 100_000),
        ("kernel", "b", 210_000, 190_000),
        ("kernel", "c", 220_000, 10_000),
        ("copy", "copy to device", 60_000, 10_000),
        ("overhead", "Lazy Function Loading", 11_000, 1000),
        ("range", MARKUP, 8000, 22_000),
        ("range", "epoch", 1000, -1),
        ("mark", "here", 25_000, 0),
        ("unfinished", "hang", 600_000, 0),
        ("unfinished", "cuStreamSynchronize", 610_000, -1),
    }


@pytest.mark.parametrize(
    ("read", "seed"), [*((slices_by_packets, n) for n in range(5)), (slices_by_trace_processor, 5)]
)
def test_slices_that_touch_and_cross_keep_their_times(tmp_path, read, seed):
    trace, events = tangled(tmp_path, seed)
    slices = [row for row in read(export("perfetto", tmp_path, trace)) if row[0] != "idle"]
    assert slices == sorted(
        (e["kind"], e["name"], e["start_ns"], e["end_ns"] - e["start_ns"]) for e in events
    )


def test_tracks_flows_and_arguments(tmp_path):
    threads, processes, streams, flows, arguments = query(
        export("perfetto", tmp_path, *annotated(tmp_path)),
        rows("name", "thread WHERE name NOT NULL AND tid > 0"),
        rows("name", "process WHERE pid > 0"),
        rows("s.name, t.name", "slice s JOIN track t ON t.id = track_id WHERE category = 'kernel'"),
        rows(
            "a.name, b.name",
            "flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in",
        ),
        rows("name, key, display_value", "slice JOIN args USING (arg_set_id)"),
    )
    assert sorted(threads) == [[QUOTES], ["thread 1"]]
    assert sorted(processes) == [["pid 100 on one"], ["pid 100 on two"]]
    assert dict(streams)["b"] == "device 0 stream 7: compute"
    assert dict(streams)["fill<double>"] == "device 0 stream 7"
    assert sorted(flows) == [
        ["a", "b"],
        ["b", "c"],
        ["cuGraphLaunch", "a"],
        ["cuLaunchKernel", MARKUP],
        ["cuLaunchKernel", "fill<double>"],
        ["cuLaunchKernel", "fill<float>"],
        ["cuMemcpyHtoDAsync_v2", "copy to device"],
        ["cuMemsetD8Async", "memset"],
    ]
    assert set(map(tuple, arguments)) >= {
        ("fill<float>", "debug.full_name", "void at::fill<float>(float*)"),
        ("fill<float>", "debug.shape", "grid 8x2x1, block 64x1x1"),
        (MARKUP, "debug.delay_ns", "107000"),
        (MARKUP, "debug.cause", "stream"),
        (MARKUP, "debug.waited_for", "1"),
        (MARKUP, "debug.stream_ns", "102000"),
        ("cuCtxSynchronize", "debug.cause", "sync"),
        ("copy to device", "debug.bytes", "4096"),
    }


@pytest.mark.parametrize("source", ["torch-train.bin", "mixed"])
def test_counts_and_ledgers_are_the_summarys(tmp_path, source):
    trace = simulated(tmp_path, 3) if source == "mixed" else RECORDED / source

    def ledger(category):
        return rows(
            "key, ns",
            f"""(SELECT key, sum(int_value) AS ns FROM slice
            JOIN args USING (arg_set_id) WHERE category = '{category}' GROUP BY key)""",
        )

    counts, launched, delays, blocked = query(
        export("perfetto", tmp_path, trace),
        rows("category, n, ns", "(SELECT category, count() n, sum(dur) ns FROM slice GROUP BY 1)"),
        rows("slice_in", "flow JOIN slice ON slice.id = slice_in WHERE category = 'kernel'"),
        ledger("kernel"),
        ledger("call"),
    )
    counts, expected = {kind: rest for kind, *rest in counts}, summary(trace)
    for kind, count in Counter(event["kind"] for event in dump(trace)["events"]).items():
        assert counts[kind][0] == count
    assert counts["kernel"][1] == expected["totals"]["kernel_ns"]
    assert counts["idle"][1] == sum(expected["idle_by_cause_ns"].values())
    assert len(launched) == expected["totals"]["matched"]
    for found, name in [(delays, "delay_by_cause_ns"), (blocked, "blocked_by_cause_ns")]:
        for cause, ns in expected[name].items():
            assert dict(found).get(f"debug.{cause.replace('-', '_')}_ns", 0) == ns


def test_filters(tmp_path):
    traces = annotated(tmp_path)

    def names(*options):
        return Counter(row[:2] for row in slices_by_packets(export("perfetto", tmp_path, *options)))

    late = names("--from", "205us", "--to", "215us", *traces)
    assert {name for kind, name in late if kind == "kernel"} == {"a", "b"}
    assert {name for kind, name in late if kind in ("range", "mark")} == {"step", "epoch"}
    fills = names("--kernel", "fill", *traces)
    assert (
        fills["call", "cuLaunchKernel"] == len(view("launches", "--kernel", "fill", *traces)) == 2
    )
    assert not {kind for kind, _ in fills} & {"copy", "memset", "unfinished"}
    ranged = names("--range", "io:load", *traces)
    assert {name for kind, name in ranged if kind == "kernel"} == {"fill<float>", MARKUP}
    assert {name for kind, name in ranged if kind in ("range", "mark")} == {"load", "request"}
    assert {kind for kind, _ in names("--pid", "5", *traces)} == {"loss"}


@either_reader
def test_hostile_values_still_load(tmp_path, read):
    trace = hostile(tmp_path, 1)
    slices = read(export("perfetto", tmp_path, trace))
    assert sum(row[0] == "kernel" for row in slices) == summary(trace)["totals"]["kernels"] > 0
