"""Traces for the exports' tests, and the export itself."""

import random

import spec
from spec import launch, span
from support import BUILD, output_of, report

MARKUP = '</script><b>"=1+1'
QUOTES = "'); DROP TABLE StringIds; --"
FORMATS = ["perfetto", "sqlite"]


def export(form, folder, *arguments):
    path = folder / f"export.{form}"
    report("--format", form, "-o", path, *arguments)
    return path


def simulated(folder, seed, kernels=1500, program="mixed"):
    path = folder / f"{program}-{seed}.bin"
    output_of(BUILD / "tests" / "sim" / "simulate", "--seed", seed, program, kernels, path)
    return path


def remark(kind, name, start, end=None, **fields):
    times = {"start_ns": start * 1000} if end is None else span(start, end)
    return {"kind": kind, "name": name, "tid": 1, **times, **fields}


def annotated(folder):
    """One of everything, from two hosts whose processes have one pid. Times are in microseconds."""
    shape = {"grid_x": 8, "grid_y": 2, "grid_z": 1, "block_x": 64, "block_y": 1, "block_z": 1}
    graph = {"correlation": 3, "stream": 7, "device": 0, "graph": 5, "kind": "kernel"}
    copy = {"correlation": 4, "stream": 8}
    events = [
        remark("label", QUOTES, 0, 0),
        remark("range", "step", 5, 700),
        remark("range", MARKUP, 8, 30),
        remark("range", "load", 9, 20, detail="io"),
        remark("range", "request", 10, 50, flags=2),
        remark("range", "request", 30, 90, flags=2),
        remark("mark", "here", 25, 25),
        remark("overhead", "x", 11, 12, overhead=3, correlation=1),
        *launch(1, 10, 20, 120, "_ZN2at4fillIfEEvPT_", **shape),
        *launch(2, 14, 121, 150, MARKUP),
        remark("call", "cuGraphLaunch", 40, 44, correlation=3, stream=7),
        {**graph, **span(200, 300), "name": "a", "graph_node": 1},
        {**graph, **span(210, 400), "name": "b", "graph_node": 2},
        {**graph, **span(220, 230), "name": "c", "graph_node": 3},
        remark("call", "cuMemcpyHtoDAsync_v2", 50, 54, **copy),
        {**copy, **span(60, 70), "kind": "copy", "device": 0, "bytes": 4096, "direction": 1},
        remark("call", "cuCtxSynchronize", 60, 402, correlation=5),
        remark("call", "cuMemsetD8Async", 500, 504, correlation=6, stream=8),
        {**span(510, 512), "kind": "memset", "correlation": 6, "stream": 8, "device": 0},
        remark("call", "cuLaunchKernel", 600, 604, correlation=7, stream=7),
        remark("label", "compute", 650, 650, stream=7),
    ]
    still_open = [
        remark("call", "cuStreamSynchronize", 610, correlation=8),
        remark("kernel", "hang", 800, correlation=7, stream=7, device=0),
        remark("range", "epoch", 1),
    ]
    gpus = [{"device": 0, "name": "H100", "uuid": "a"}]
    first = spec.Writer(host="one", gpus=gpus).events(events).events(still_open, spec.OPEN)
    second = spec.Writer(host="two", job=2, gpus=[{**gpus[0], "uuid": "b"}])
    second.events(launch(1, 10, 30, 60, "_ZN2at4fillIdEEvPT_")).end()
    return [first.save(folder / "one.bin"), second.save(folder / "two.bin", host=2)]


def tangled(folder, seed, count=300):
    """Slices on a coarse clock, so that they touch, coincide, nest and cross."""
    pick = random.Random(seed).randrange
    events = []
    for correlation in range(count):
        start, tid = pick(200), pick(1, 3)
        call, kernel = launch(correlation, 0, 0, 0, f"k{correlation}", stream=pick(2))
        runs = start + pick(1, 50)
        events += [
            {**call, **span(start, start + pick(4)), "tid": tid},
            {**kernel, **span(runs, runs + pick(6))},
            remark("range", f"r{correlation}", start, start + pick(30), flags=2 * pick(2)),
        ]
    return spec.Writer().events(events).end().save(folder / "tangled.bin"), events


def hostile(folder, seed):
    """Any field may be unknown or extreme."""
    choose = random.Random(seed).choice
    small, texts = [None, 0, 1, 2, 7, 2**24, 2**31, 2**32 - 2], [MARKUP, QUOTES, "<", "a::", "cu"]
    texts += ["%s%n", "x" * 60000, "cuLaunchKernel", "cuEventRecord", "cuStreamWaitEvent"]
    events = []
    for _ in range(400):
        event = {key: choose(small) for key, _ in spec.COLUMNS[spec.SHAPES]}
        event |= {"stream": choose(small), "kind": choose(spec.KINDS[1:])}
        for key in ["correlation", "bytes", "graph_node", "cuda_event", "local_bytes_total"]:
            event[key] = choose([*small, 2**63, 2**62])
        event = {key: value for key, value in event.items() if key not in spec.TEXTS}
        event |= {key: choose(texts) for key in spec.TEXTS if choose([0, 1, 1])}
        event["start_ns"] = choose([0, 1, 5, 1000, 2**40, 2**60])
        event["end_ns"] = event["start_ns"] + choose([0, 1, 1000, 2**60])
        events.append(event)
    still_open = [{k: v for k, v in event.items() if k != "end_ns"} for event in events[:40]]
    gpus = [{"device": 0, "name": QUOTES, "warp_size": 0, "threads_per_sm": 1}]
    writer = spec.Writer(pid=choose([1, 2**32 - 2]), command=QUOTES, host=MARKUP, gpus=gpus)
    writer.events(events[40:]).events(still_open, spec.OPEN)
    if seed % 2:
        writer.end({"from_ns": -5, "to_ns": 2**61}, {"kind": QUOTES, "from_ns": 9, "to_ns": 1})
    return writer.save(folder / "hostile.bin")
