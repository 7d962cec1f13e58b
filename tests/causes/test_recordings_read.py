"""Traces that were once recorded must read the same in every later version."""

import pytest
from reading import Reading
from recordings import FOLDER, RECORDINGS, describe_contents


def test_the_index_lists_every_trace():
    assert {path.stem for path in FOLDER.glob("*.bin")} == set(RECORDINGS) != set()


@pytest.mark.parametrize("name", RECORDINGS)
def test_trace_reads_as_when_recorded(name):
    recording = RECORDINGS[name]
    reading = Reading(recording.path)
    assert describe_contents(reading.raw) == recording.contents
    summary = reading.summary
    untraced = sum(recording.facts("untraced_launches"))
    assert (summary["complete"], summary["unfinished"]) == (not untraced, [])
    kinds = [loss["kind"] for loss in summary["losses"]]
    assert kinds == (["dropped", "unmatched"] if untraced else [])
    assert summary["totals"]["matched"] + untraced == summary["totals"]["kernels"]
    assert summary["totals"]["kernels"] == recording.contents["kernel"]
    if recording.said:
        assert summary["totals"]["kernels"] == recording.fact("kernels")
