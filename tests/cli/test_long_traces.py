"""What only a trace of many batches shows: the second thread, and the early end after --to."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
import spec
from support import BUILD, output_of, report, summary, view

VIEWS = [
    "summary",
    "kernels",
    "launches",
    "calls",
    "blocked",
    "streams",
    "idle",
    "processes",
    "sites",
    "waves",
    "ranges",
]


def simulate(path, *arguments):
    output_of(BUILD / "tests" / "sim" / "simulate", *arguments, path)
    return path


def without_losses(name, *arguments):
    found = view(name, *arguments)
    if name == "summary":
        del found["complete"], found["losses"]
    return found


def rows_of_export(path, *arguments):
    report("--format", "sqlite", "-o", path, *arguments)
    with closing(sqlite3.connect(path)) as database:
        return [
            sorted(database.execute(f"SELECT start, end, correlationId FROM {table}"))
            for table in ["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"]
        ]


@pytest.mark.parametrize("seed", range(1, int(os.environ.get("CUTOFF_SEEDS", 2)) + 1))
def test_stopping_after_the_window_changes_no_result(tmp_path, seed):
    ranges = ["--ranges"] * (seed % 2 == 0)
    trace = simulate(tmp_path / "trace.bin", "--seed", str(seed), *ranges, "mixed", "40000")
    # A trace with a loss is read to its end.
    cut = tmp_path / "cut.bin"
    cut.write_bytes(trace.read_bytes() + spec.MAGIC)
    draw, length = random.Random(seed), summary(trace)["duration_ns"]
    for name in [*VIEWS, "summary", None]:
        start, end = sorted(draw.sample(range(length * 3 // 4), 2))
        window = ["--from", f"{start}ns", "--to", f"{end}ns"]
        if name:
            assert without_losses(name, *window, trace) == without_losses(name, *window, cut)
        else:
            export = tmp_path / "export"
            assert rows_of_export(export, *window, trace) == rows_of_export(export, *window, cut)
    assert summary(*window, trace)["losses"] == summary(trace)["losses"]


def kernel(start_ns, **fields):
    return {"kind": "kernel", "name": "k", "start_ns": start_ns, "end_ns": start_ns + 5, **fields}


def add_malformed_chunk(writer, at_ns):
    writer.add(spec.EVENTS, b"not a table", first=at_ns)


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("long") / "trace.bin", "decode", "60000")


@pytest.mark.parametrize(("share", "is_read"), [(0.15, True), (0.9, False)])
def test_chunks_well_after_the_window_are_not_expanded(tmp_path, long_trace, share, is_read):
    whole = summary(long_trace)
    writer = spec.Writer(offset=whole["start_unix_ns"])
    add_malformed_chunk(writer, int(whole["duration_ns"] * share))
    files = long_trace, writer.end().save(tmp_path / "malformed.bin")
    assert [loss["kind"] for loss in summary(*files)["losses"]] == ["damage"]
    assert summary("--to", f"{whole['duration_ns'] // 5}ns", *files)["complete"] != is_read


def test_gpus_can_turn_up_while_the_second_thread_reads(tmp_path, long_trace):
    whole = summary(long_trace)
    writer = spec.Writer(offset=whole["start_unix_ns"], gpus=())
    for device in range(50):
        writer.events([kernel(whole["duration_ns"] * device // 50, device=device, stream=device)])
    found = summary(long_trace, writer.end().save(tmp_path / "undescribed.bin"))
    assert (len(found["gpus"]), found["totals"]["kernels"]) == (51, 60050)


@pytest.mark.parametrize("form", ["json", "perfetto", "sqlite"])
def test_one_cpu_gives_the_same_as_two(tmp_path, long_trace, form):
    def confine():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    paths = tmp_path / "one", tmp_path / "two"
    report("--format", form, "-o", paths[0], long_trace, preexec_fn=confine)
    report("--format", form, "-o", paths[1], long_trace)
    assert paths[0].read_bytes() == paths[1].read_bytes()


@pytest.mark.parametrize("form", ["html", "perfetto", "sqlite"])
def test_every_run_writes_the_same_bytes(tmp_path, form):
    trace = simulate(tmp_path / "trace.bin", "--ranges", "ranks", 5000)
    outputs = [tmp_path / str(run) for run in range(3)]
    for output in outputs:
        report("--format", form, "-o", output, trace)
    assert len({output.read_bytes() for output in outputs}) == 1
