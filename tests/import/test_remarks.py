"""Ranges, marks and thread names in other profilers' files."""

from importing import assert_has, losses, only, refusal
from profiles import PID, TID, event, global_id, kineto, launch, nsys_launches, write_nsys
from support import dump, view


def nvtx(kind, start, end=None, pid=PID, **columns):
    row = {"eventType": kind, "start": start, "end": end, "globalTid": global_id(pid, TID)}
    return row | {"domainId": 0} | columns


def test_nsys(tmp_path):
    tables = nsys_launches(PID)
    tables["NVTX_EVENTS"] = [
        nvtx(59, 900, 1060, text="step"),
        nvtx(60, 910, 2000, textId=1000, domainId=1),
        nvtx(59, 920, 930, text="send", domainId=2),
        nvtx(59, 940, text="never closed"),
        nvtx(34, 950, text="tick"),
        nvtx(39, 960, text="worker"),
        nvtx(75, 100, text="NCCL", domainId=1),
        nvtx(33, 100, text="a category"),
        nvtx(59, 900, 1060, pid=99, text="in a launcher"),
        nvtx(59, 990, 980, text="backwards"),
    ]
    tables["ThreadNames"] = [{"nameId": "python3", "globalTid": global_id(PID, TID)}]
    script = "INSERT INTO StringIds VALUES (1000, 'registered')"
    path = write_nsys(tmp_path / "run.sqlite", tables, script)
    trace = dump(path)
    remarks = [e for e in trace["events"] if e["kind"] in ("range", "mark", "label")]
    assert [(e["kind"], e["name"], e.get("detail"), e.get("flags")) for e in remarks] == [
        ("range", "step", None, None),
        ("label", "python3", None, None),
        ("range", "registered", "NCCL", 2),
        ("range", "send", "domain 2", None),
        ("range", "never closed", None, None),
        ("mark", "tick", None, None),
        ("label", "worker", None, None),
    ]
    assert {e["tid"] for e in remarks} == {TID}
    assert "end_ns" not in only(trace, name="never closed")
    assert losses(trace) == [("skipped", 1)]
    assert_has(view("ranges", "--range", "step", path)[0], gpu_ns=300, kernels=1)


def test_pytorch(tmp_path):
    row = {"ph": "M", "name": "thread_name", "pid": PID}
    events = [
        row | {"tid": TID, "args": {"name": f"thread {TID} (pt_main_thread)"}},
        row | {"tid": 7, "args": {"name": "stream 7 "}},
        event("user_annotation", "step", 100, 8),
        event("gpu_user_annotation", "step", 110, 20, pid=1, tid=7),
        *launch(100, 1),
        *launch(200, 2),
    ]
    path = tmp_path / "run.json"
    path.write_text(kineto(events))
    assert_has(only(dump(path), kind="label"), name="pt_main_thread", tid=TID)
    (step,) = view("ranges", path)
    assert_has(step, name="step", count=1, host_ns=8000, gpu_ns=20_000)


def test_annotations_alone_are_no_trace(tmp_path):
    path = tmp_path / "run.json"
    path.write_text(kineto([event("user_annotation", "step", 100, 8)]))
    assert "no CUDA calls" in refusal(path)
