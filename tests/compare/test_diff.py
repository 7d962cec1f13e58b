"""--diff names real changes, and no others."""

import csv
import io
import lzma
import random

import pairs
import pytest
from pairs import diff
from programs import loop, save, without
from support import PUBLIC, RECORDED, REPORT, report, run

TURNS = loop(50, ("launch", 2000, "big"), ("launch", 300, "small"), ("sync",), ("work", 1000))


def changes(result):
    return {each["name"]: each["status"] for each in result["changes"] if each["kind"] != "total"}


def compare(folder, before, after, *options):
    return diff(save(folder / "before", before), save(folder / "after", after), *options)


def stretch(steps, factor, chosen):
    """Makes the steps of an action, or the launches of a kernel, take longer."""
    return [(s[0], round(s[1] * factor), *s[2:]) if chosen in s else s for s in steps]


@pytest.mark.parametrize("problem", pairs.PROBLEMS)
def test_recorded_fix_is_named(problem):
    pairs.check_fix_is_named(pairs.FOLDER, problem)


@pytest.mark.parametrize("problem", pairs.PROBLEMS)
def test_two_recordings_of_one_program_do_not_differ(problem):
    pairs.check_no_change(pairs.FOLDER, problem)


def test_demo_loses_its_pageable_copies():
    result = diff(RECORDED / "demo.bin", RECORDED / "demo-fixed.bin")
    assert changes(result) == {"pageable-copy": "gone"}
    assert (result["before"]["verdict"], result["after"]["verdict"]) == ("sync-bound", "gpu-bound")


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public traces")
def test_mfu_pair_waits_more_for_pageable_copies(tmp_path):
    for side in ("before", "after"):
        packed = (PUBLIC / f"nsys_mfu_{side}.sqlite.xz").read_bytes()
        (tmp_path / side).write_bytes(lzma.decompress(packed))
    result = diff(tmp_path / "before", tmp_path / "after")
    assert result["work_ratio"] == pytest.approx(3587 / 4010, abs=1e-6)
    assert changes(result) == {"pageable-copy": "more"}
    assert "12% more time" in result["conclusion"]


@pytest.mark.parametrize("seed", range(12))
def test_drift_start_up_and_an_outlier_are_noise(tmp_path, seed):
    draw = random.Random(seed)
    step = [("launch", draw.randint(5, 900), name) for name in "abc"]
    step += [("sync",)] * (seed % 2) + [("work", draw.randint(50, 3000))]

    def one_run(drift):
        steps = stretch(loop(100, *step), drift, "work")
        steps = stretch(steps, draw.uniform(0.98, 1.02), "launch")
        steps.insert(draw.randrange(9, len(steps)), ("work", draw.choice([0, 30_000])))
        return [("launch", 5, "first"), ("alloc", draw.randint(20_000, 900_000)), *steps]

    result = compare(tmp_path, one_run(1), one_run(draw.choice([0.9, 1.1])))
    assert (result["changed"], result["changes"]) == (False, [])
    assert result["conclusion"].startswith("No change")


def test_largest_change_comes_first_and_noise_apart(tmp_path):
    after = stretch(stretch(without(TURNS, "sync"), 1.2, "big"), 1.01, "small")
    result = compare(tmp_path, TURNS, after)
    assert list(changes(result).items()) == [("sync", "gone"), ("big", "more")]
    assert "small" in [each["name"] for each in result["noise"]]
    [big] = [each for each in result["changes"] if each["name"] == "big"]
    assert (big["before_ns"], big["change_ns"], big["after_count"]) == (10**8, 2 * 10**7, 50)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (stretch(TURNS, 1.1, "big"), {"big": "more"}),
        (stretch(TURNS, 2, "work"), {"sync": "more"}),
        ([s for s in TURNS if "small" not in s], {"small": "gone"}),
        ([*TURNS, ("work", 500_000), ("launch", 1, "big")], {"host": "new"}),
        ([("free",) if s == ("sync",) else s for s in TURNS], {"sync": "gone", "free": "new"}),
    ],
)
def test_real_changes_are_named(tmp_path, after, expected):
    assert changes(compare(tmp_path, TURNS, after)) == expected


def test_slower_host_code_is_named(tmp_path):
    steps = loop(500, ("launch", 10), ("work", 50))
    assert changes(compare(tmp_path, steps, stretch(steps, 1.4, "work"))) == {"host": "more"}


def test_a_sync_that_only_just_counts_as_blocking_is_no_change(tmp_path):
    def one_run(kernel):
        steps = loop(300, ("launch", kernel), ("sync",), ("work", 100))
        return loop(400, ("sync",)) + steps

    result = compare(tmp_path, one_run(44), one_run(46))
    assert "sync" not in result["before"]["cost_by_cause_ns"]
    assert result["after"]["cost_by_cause_ns"]["sync"] > result["after"]["run_ns"] / 5
    assert result["changes"] == []


def test_more_steps_are_more_work_and_nothing_else(tmp_path):
    once = [("launch", 4000, "set_up")]
    result = compare(tmp_path, once + TURNS, once + 2 * TURNS)
    assert [(each["name"], each["status"]) for each in result["changes"]] == [("work", "more")]
    assert (result["work_ratio"], result["regressions"]) == (pytest.approx(2, abs=0.02), 1)


def test_filters_apply_to_both_traces(tmp_path):
    """Their names have other numbers, since the kernels come in another order."""
    after = [("launch", 1, "small"), *stretch(stretch(TURNS, 2, "small"), 2, "big")]
    result = compare(tmp_path, TURNS, after, "--kernel=small")
    assert changes(result) == {"small": "more"}


def test_formats_agree_and_names_stay_text(tmp_path):
    name = '=1+1,"\x1b[2J'
    paths = save(tmp_path / "a", TURNS), save(tmp_path / "b", [*TURNS, ("launch", 9000, name)])
    result = diff(*paths)
    rows = list(csv.DictReader(io.StringIO(report("--diff", *paths, "--format=csv"))))
    assert [(row["status"], int(row["change_ns"])) for row in rows] == [
        (each["status"], each["change_ns"]) for each in result["changes"] + result["noise"]
    ]
    assert changes(result) == {name: "new"}
    assert "'=1+1,\"\\x1b[2J" in [row["name"] for row in rows]
    text = report(*paths, "--diff")
    assert "\x1b" not in text
    assert " ".join(result["conclusion"].split()) in " ".join(text.split())


def test_a_trace_with_no_work_can_be_compared(tmp_path):
    result = compare(tmp_path, [("alloc", 5)], TURNS)
    assert changes(result)["big"] == "new"
    assert "Nothing ran in one" in result["conclusion"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "two traces"),
        ("a b c", "two traces"),
        ("- -", "only one"),
        ("a b --view=idle", "view of its own"),
        ("a b --format=html", "text, json or csv"),
        ("a missing", "missing: No such file"),
        ("a a -o a", "not overwritten"),
    ],
)
def test_bad_usage_is_refused(tmp_path, words, message):
    save(tmp_path / "a", TURNS)
    result = run(REPORT, "--diff", *words.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
