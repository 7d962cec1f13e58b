"""The line that blocked and the range that launched, from C++ and from PyTorch."""

import contextlib
import sqlite3
from collections import Counter

import pytest
import support
from gpu_support import MS, PROGRAMS, SCRIPTS, Run, duration, only, preload, program, script
from recorders import find_nsys, under_nsys
from stack_text import line_with, modules_of, native_lines, python_frames

STEPS = 100
FREE = line_with(SCRIPTS / "places.cu", "the planted free")
ITEM = line_with(SCRIPTS / "places.py", "the planted item")
LOOP = line_with(SCRIPTS / "places.py", "the loop")
UNNESTED = 2

pytestmark = [
    pytest.mark.serial,
    pytest.mark.skipif(not (PROGRAMS / "places").exists(), reason="needs NVTX's headers"),
]
both = pytest.mark.parametrize("workload", ["cpp", "pytorch"])


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("cpp"), program("places", STEPS), preload()).expect()


@pytest.fixture(scope="module")
def pytorch(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("pytorch"), script("places.py", STEPS), preload()).expect()


def long_calls(run):
    return [call for call in run.events("call") if duration(call) >= MS]


def test_the_stack_of_a_free_passes_the_driver_and_the_static_runtime(cpp):
    frees = [call for call in long_calls(cpp) if call["name"].startswith("cuMemFree")]
    assert len(frees) >= 0.9 * STEPS
    for call in frees:
        own = [line for line in native_lines(call, "places") if line.startswith("places.cu:")]
        assert own[:1] == [FREE], call.get("detail")
    cpp.assert_whole()


def test_the_stack_of_an_item_has_python_and_pytorch(pytorch):
    def python_lines(call):
        return [f"{file.rpartition('/')[2]}:{line}" for line, _, file in python_frames(call)]

    calls = long_calls(pytorch)
    items = [call for call in calls if python_lines(call)[:2] == [ITEM, LOOP]]
    assert len(items) >= 0.9 * STEPS, calls[-1].get("detail")
    for call in items:
        assert "libtorch_python.so" in modules_of(call), call["detail"]
    pytorch.assert_whole()


@pytest.mark.parametrize(
    ("workload", "causes", "site"),
    [("cpp", {"free"}, FREE), ("pytorch", {"sync", "pageable-copy"}, ITEM)],
    ids=["cpp", "pytorch"],
)
def test_the_report_names_the_line(request, workload, causes, site):
    run = request.getfixturevalue(workload)
    findings = run.summary()["findings"]
    assert [each["site"] for each in findings if each["cause"] in causes][:1] == [site], findings
    sites = support.view("sites", run.trace)
    assert sites[0]["site"] == site and sites[0]["cause"] in causes, sites
    assert site in support.report(run.trace)


@both
def test_ranges_and_marks(request, workload):
    run = request.getfixturevalue(workload)
    whole, epoch = (only(run.events("range", name=name)) for name in ("all of main", "epoch"))
    forward = run.events("range", name="forward", tid=whole["tid"])
    assert len(forward) == STEPS and epoch["flags"] == UNNESTED
    assert epoch["start_ns"] <= forward[0]["start_ns"] < forward[-1]["end_ns"] <= epoch["end_ns"]
    assert epoch["end_ns"] <= only(run.events("mark", name="saved"))["start_ns"] <= whole["end_ns"]
    unpopped = only([each for each in run.dump["events"] if each.get("name") == "never popped"])
    assert "end_ns" not in unpopped


@both
def test_gpu_work_belongs_to_the_range_that_launched_it(request, workload):
    rows = support.view("ranges", request.getfixturevalue(workload).trace)
    forward = only([row for row in rows if (row["kind"], row["name"]) == ("range", "forward")])
    assert forward["count"] == STEPS <= forward["kernels"] and forward["gpu_ns"] > STEPS * MS


def test_a_range_from_before_the_first_cuda_call_keeps_its_start(cpp):
    whole = only(cpp.events("range", name="all of main"))
    assert whole["start_ns"] < only(cpp.dump["processes"])["start_ns"]


def test_names_of_threads_streams_and_domains(cpp):
    streams = {label.get("stream"): label["name"] for label in cpp.events("label")}
    found = Counter((each["name"], streams.get(each["stream"])) for each in cpp.events("kernel"))
    assert found == {("compute", "compute stream"): STEPS, ("aside", "other stream"): 1}
    assert only(cpp.events("label", name="trainer"))["tid"] == only(cpp.dump["processes"])["pid"]
    assert only(cpp.events("mark", name="saved"))["detail"] == "storage"


def test_nsys_gets_its_ranges(tmp_path):
    nsys = find_nsys() or pytest.skip("needs nsys")
    profile = ["cuda,nvtx" if word == "cuda" else word for word in under_nsys(nsys, tmp_path / "n")]
    Run(tmp_path, [*profile, "--export=sqlite", *program("places", STEPS)], preload()).expect()
    with contextlib.closing(sqlite3.connect(tmp_path / "n.sqlite")) as database:
        counts = dict(database.execute("SELECT text, COUNT(*) FROM NVTX_EVENTS GROUP BY text"))
    assert (counts["forward"], counts["epoch"], counts["all of main"]) == (STEPS, 1, 1)
