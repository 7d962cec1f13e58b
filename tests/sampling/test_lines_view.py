"""--view lines, on traces that are made by hand from docs/format.md."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest
import spec
from support import REPORT, csv_view, report, run, summary, view

SAMPLES = 9
WAIT, LONG_SCOREBOARD, BARRIER = 3, 4, 6


def samples(count, kernel="_Z1kv", detail=None, stall=WAIT, device=0, line=None, offset=None):
    event = {**spec.span(30, 30), "kind": SAMPLES, "name": kernel, "detail": detail}
    event |= {"device": device, "bytes": count, "channel": stall}
    event |= {"cuda_event": line, "address": offset}
    return {key: value for key, value in event.items() if value is not None}


def trace(*events, name="trace.bin"):
    writer = spec.Writer().events(spec.launch(1, 0, 10, 40) + list(events))
    return writer.end().save(Path(name))


def text(*arguments):
    return " ".join(report("--view", "lines", *arguments).split())


def test_shares_by_kernel_function_and_line():
    source = Path("k.cu").absolute()
    source.write_text("first\n\t  x = load(p);  \r\nsync();")
    path = trace(
        samples(500, detail=f"_Z4loadv\t{source}", stall=LONG_SCOREBOARD, line=2),
        samples(40, detail=f"_Z4loadv\t{source}", stall=LONG_SCOREBOARD, line=2),
        samples(60, detail=f"_Z4loadv\t{source}", line=2),
        samples(200, detail=f"\t{source}", stall=BARRIER, line=3),
        samples(200, "other", offset=0x1F0),
    )
    keys = ["kernel", "function", "line", "offset", "samples", "share", "source"]
    assert [[row[key] for key in keys] for row in view("lines", path)] == [
        ["k()", "load()", 2, None, 600, 0.75, "x = load(p);"],
        ["k()", "k()", 3, None, 200, 0.25, "sync();"],
        ["other", "other", None, 0x1F0, 200, 1, None],
    ]
    assert csv_view("lines", path)[0]["stalls"] == "long_scoreboard=540 wait=60"
    shown = text(path)
    for part in [
        "Shares of 1,000 warp samples",
        "80% 800 k() global memory 68%",
        "75% 600 load() global memory 90%",
        "75% 600 k.cu:2 global memory 90% x = load(p);",
        "25% 200 k.cu:3 barrier 100% sync();",
        "other: 200 samples, too few",
        "+0x01f0",
        "compile with -lineinfo",
    ]:
        assert part in shown
    narrowed = text("--kernel", "k(", path)
    assert "80% 800 k()" in narrowed and "other" not in narrowed and "-lineinfo" not in narrowed


def test_what_text_leaves_out_is_added_up():
    path = trace(*(samples(10, f"k{i}", offset=16 * j) for i in range(20) for j in range(20)))
    assert "and 5 more kernels with 25%" in text(path)
    assert text(path).count("and 5 more places with 25%") == 5
    assert len(view("lines", path)) == 400


def test_a_long_file_name_leaves_room_for_the_line():
    assert f" ...{'é' * 13}.cu:4321 " in text(
        trace(samples(1, detail=f"\t/{'é' * 50}.cu", line=4321))
    )


def test_devices_and_processes_can_be_chosen():
    path = trace(samples(1, offset=0), samples(2, offset=0, device=1))
    assert [row["samples"] for row in view("lines", path)] == [3]
    assert [row["samples"] for row in view("lines", "--device", 1, path)] == [2]
    assert view("lines", "--pid", 7, path) == []


@pytest.mark.parametrize("option", ["--from=1ms", "--to=1ms", "--stream=7", "--range=step"])
def test_filters_that_samples_cannot_honour_are_refused(option):
    result = run(REPORT, "--view", "lines", option, trace(samples(1)))
    assert result.returncode == 2 and option.split("=")[0] in result.stderr


def test_a_trace_without_samples_says_how_to_get_some():
    assert "ktrace run --sample" in text(trace())
    assert view("lines", trace()) == []


def test_the_summary_is_the_same_with_samples():
    plain = summary(trace())
    assert summary(trace(samples(10**9, line=7, offset=16))) == plain


@pytest.mark.parametrize(
    "option",
    [f"--format={each}" for each in ("html", "perfetto", "sqlite")]
    + [f"--view={each}" for each in ("kernels", "calls", "memory", "ranges", "sites", "waves")],
)
def test_other_reports_are_the_same_with_samples(option):
    def written(name, *events):
        report(option, "-o", name, trace(*events))
        if "sqlite" not in option:
            return Path(name).read_bytes()
        with contextlib.closing(sqlite3.connect(name)) as database:
            return list(database.iterdump())

    assert written("with", samples(10**9, line=7, offset=16)) == written("without")


def test_only_regular_files_of_a_sane_size_are_read():
    os.mkfifo("pipe")
    with open("huge", "w") as huge:
        huge.write("text\n")
        huge.truncate(1 << 30)
    Path("odd").write_bytes(b"\x1b[2J\xff" + b"x" * 10_000)
    paths = [Path(name).absolute() for name in ("odd", "pipe", "huge", "absent", ".")]
    paths += ["odd", "/dev/zero", "/proc/self/environ"]
    path = trace(*(samples(9 - i, detail=f"\t{each}", line=1) for i, each in enumerate(paths)))
    assert [row["source"] for row in view("lines", path)] == ["\x1b[2J?" + "x" * 195] + [None] * 7
    assert "\x1b" not in text(path)


def test_a_file_that_is_newer_than_the_trace_is_pointed_out():
    source = Path("k.cu").absolute()
    source.write_text("line\n")
    path = trace(samples(1, detail=f"\t{source}", line=1))
    assert "newer than the trace" in run(REPORT, "--view", "lines", path).stderr
    os.utime(source, (0, 0))
    assert run(REPORT, "--view", "lines", path).stderr == ""


def test_any_field_can_hold_anything():
    most = 2**64 - 2
    path = trace(
        samples(most, detail="\t", stall=2**32 - 2, line=most, offset=most),
        samples(most, detail="no tab", stall=None, line=0),
        samples(most, detail=f"\t{__file__}", line=2**32 - 2),
        samples(None),
        samples(0, "idle"),
    )
    assert [row["samples"] for row in view("lines", path)] == [most] * 3
    assert "other 67%" in text(path)
