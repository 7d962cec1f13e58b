"""Which work belongs to which range, and which instances are slow."""

import random

import pytest
from placing import call, launch, launch_on, nvtx, python, save, span
from support import BUILD, PUBLIC, REPORT, csv_view, output_of, report, run, summary, view

UNNESTED = 2


def ranges(*arguments, kind="range"):
    return {row["name"]: row for row in view("ranges", *arguments) if row["kind"] == kind}


def slow(*arguments):
    return [row for row in view("ranges", *arguments) if row["kind"] == "slow"]


def launched(path, *names):
    options = [word for name in names for word in ["--range", name]]
    return [row["correlation"] for row in view("launches", *options, path)]


def test_work_belongs_to_the_ranges_that_launched_it(tmp_path):
    events = [nvtx("step", 0, 100), nvtx("forward", 10, 20), nvtx("load", 400, 700)]
    events += launch(1, 12, 200, 500) + launch(2, 30, 600, 650) + launch(3, 100, 650, 660)
    rows = ranges(save(tmp_path, events))
    found = {
        name: [row[key] // 1000 for key in ["host_ns", "gpu_ns", "idle_ns"]] + [row["kernels"]]
        for name, row in rows.items()
    }
    assert found == {
        "step": [100, 350, 100, 2],
        "forward": [10, 300, 10, 1],
        "load": [300, 0, 140, 0],
    }


@pytest.mark.parametrize("seed", range(5))
def test_any_overlap_against_brute_force(tmp_path, seed):
    chance = random.Random(seed)
    spans = []
    for number in range(150):
        start = chance.randrange(3000)
        end = start + chance.choice([1, 5, 40, 700])
        flags = chance.choice([0, 0, UNNESTED])
        spans.append(nvtx("abcdefg"[number % 7], start, end, chance.randint(1, 3), flags=flags))
    launches, free = [], [0, 0]
    for number in range(300):
        stream, now = chance.randrange(2), 10 * number
        start = max(free[stream], now + 5)
        free[stream] = start + chance.choice([1, 2, 50])
        made, ran = launch_on(chance.randint(1, 3), number, now, start, free[stream], stream=stream)
        launches.append((made | {"start_ns": made["start_ns"] + 1}, ran))
    path = save(tmp_path, spans + [event for pair in launches for event in pair])

    def within(each):
        return [
            ran
            for made, ran in launches
            if each["start_ns"] <= made["start_ns"] < each["end_ns"]
            and (each["flags"] or each["tid"] == made["tid"])
        ]

    def ticks(event):
        return set(range(event["start_ns"] // 1000, event["end_ns"] // 1000))

    busy, rows = set().union(*(ticks(ran) for _, ran in launches)), ranges(path)
    assert sorted(rows) == list("abcdefg")
    for name, row in rows.items():
        own = [each for each in spans if each["name"] == name]
        work = [ran for each in own for ran in within(each)]
        assert (row["count"], row["kernels"]) == (len(own), len(work))
        assert row["gpu_ns"] == sum(ran["end_ns"] - ran["start_ns"] for ran in work)
        assert row["idle_ns"] == 1000 * sum(len(ticks(each) - busy) for each in own)
        assert sorted(launched(path, name)) == sorted({ran["correlation"] for ran in work})


def test_only_the_backward_thread_works_in_anothers_ranges(tmp_path):
    events = [nvtx("pt_autograd_0", 0, 0, 2, "label"), nvtx("loader", 0, 0, 3, "label")]
    events += [nvtx("backward", 10, 100), nvtx("hook", 40, 50, 2), nvtx("other", 5, 200, 4)]
    for number, (tid, now) in enumerate([(3, 6), (1, 20), (2, 30), (2, 42), (3, 60), (2, 150)]):
        events += launch_on(tid, number, now, now + 5, now + 6)
    path = save(tmp_path, events)
    assert launched(path, "backward") == [1, 2, 3]
    assert {name: row["kernels"] for name, row in ranges(path, "--range", "backward").items()} == {
        "backward": 3,
        "hook": 1,
    }


def test_domains_marks_and_patterns(tmp_path):
    events = [nvtx("send [2]", 0, 10, detail="NCCL"), nvtx("send [2]", 20, 30)]
    events += [nvtx("tick", now, now, kind="mark") for now in [5, 25, 50]]
    path = save(tmp_path, events + launch(1, 2, 8, 9) + launch(2, 22, 28, 29))
    rows = [(row["kind"], row["domain"], row["name"], row["count"]) for row in view("ranges", path)]
    assert rows == [
        ("range", "NCCL", "send [2]", 1),
        ("range", None, "send [2]", 1),
        ("mark", None, "tick", 3),
    ]
    assert ranges(path, "--range", "NCCL:*", kind="mark")["tick"]["count"] == 1
    for name, wanted in {
        "send [2]": [1, 2],
        "NCCL:send [2]": [1],
        ":send [2]": [2],
        "s*d*]": [1, 2],
        "send": [],
        "send [2]*]": [],
        "tick": [],
    }.items():
        assert launched(path, name) == wanted, name


def test_the_filter_reaches_calls_gaps_and_unfinished_work(tmp_path):
    events = [nvtx("a", 0, 1000), nvtx("b", 1000, 3000)]
    events += launch(1, 10, 20, 500) + launch(2, 600, 610, 700) + launch(4, 1100, 1110, 2000)
    events += [call("cuStreamSynchronize", 3, 20, 510), call("cuCtxSynchronize", 5, 1110, 2010)]
    events += [launch(6, 2500, 0, 0)[0]]
    stuck = {"kind": "call", "name": "cuCtxSynchronize", "tid": 1, "start_ns": 3_200_000}
    left_open = {"kind": "range", "name": "c", "tid": 1, "start_ns": 3_100_000}
    path = save(tmp_path, events, [stuck, left_open])
    for name, blocked, gaps, unfinished in [("a", [3], [2], []), ("b", [5], [4], [6])]:
        assert [row["correlation"] for row in view("blocked", "--range", name, path)] == blocked
        assert [row["ended_by"] for row in view("idle", "--range", name, path)] == gaps
        whole = summary("--range", name, path)
        assert [each["correlation"] for each in whole["unfinished"]] == unfinished
        assert whole["stuck_calls"] == []
    assert len(summary("--range", "c", path)["stuck_calls"]) == 1
    assert "nothing in the trace passes" in run(REPORT, "--range", "d", path).stderr


def test_ranges_that_were_never_closed(tmp_path):
    left_open = [
        {"kind": "range", "name": name, "tid": 1, "start_ns": start * 1000}
        for name, start in [("main", 0), ("closed after all", 5)]
    ]
    events = [nvtx("closed after all", 5, 20), *launch(1, 10, 20, 30), *launch(2, 40, 50, 90)]
    rows = ranges(save(tmp_path, events, left_open))
    found = {
        name: (r["count"], r["unclosed"], r["kernels"], r["host_ns"]) for name, r in rows.items()
    }
    assert found == {"main": (1, 1, 2, 90_000), "closed after all": (1, 0, 1, 15_000)}


def steps(trouble, count=300):
    """Numbered steps that launch for 1 ms and wait. `trouble` says what is added to which."""
    events, now = [], 0
    for step in range(count):
        start, what = now, trouble.get(step)
        if what == "alloc":
            events.append(
                call("cuMemAlloc_v2", 3 * step, now, now + 4000, python(("/t.py", 9, "f")))
            )
        now += 4000 if what in ("alloc", "host") else 0
        end = now + 1000 + step % 7 * 10 + 4000 * (what == "gpu")
        events += launch(3 * step + 1, now + 1, now + 10, end)
        events.append(call("cuStreamSynchronize", 3 * step + 2, now + 10, end + 10))
        now = end + 20
        events.append(nvtx(f"step {step}", start, now))
    return events


def test_slow_steps_are_picked_out_with_their_causes(tmp_path):
    path = save(tmp_path, steps({17: "alloc", 150: "host", 280: "gpu"}))
    assert [(name, row["count"]) for name, row in ranges(path).items()] == [("step *", 300)]
    assert {row["instance"]: (row["cause"], row["longest"], row["site"]) for row in slow(path)} == {
        "step 17": ("alloc", "cuMemAlloc_v2", "t.py:9"),
        "step 150": ("host", None, None),
        "step 280": ("gpu", "k()", None),
    }
    assert "step 150" in report("--view", "ranges", path)
    assert launched(path, "step 17", "step 18") == [52, 55]


def test_even_steps_have_no_slow_one(tmp_path):
    assert slow(save(tmp_path, steps({}))) == []


def test_numbers_that_count_are_merged_and_others_are_not(tmp_path):
    names = [f"layer{n}" for n in range(12)] * 2 + [f"Step#{n}" for n in range(5)] + ["conv3x3"]
    names += [f"req {n * 2654435761 % 2**32:08x}-1 took 1.{n}" for n in range(1, 6)]
    rows = ranges(save(tmp_path, [nvtx(name, n, n + 1) for n, name in enumerate(names)]))
    expected = {f"layer{n}": 2 for n in range(12)} | {"Step#*": 5, "conv3x3": 1, "req * took *": 5}
    assert {name: row["count"] for name, row in rows.items()} == expected


def test_too_many_names_are_still_counted(tmp_path):
    words = [f"{n:04}".translate(str.maketrans("0123456789", "ghijklmnop")) for n in range(4200)]
    rows = ranges(save(tmp_path, [nvtx(word, n, n + 1) for n, word in enumerate(words)]))
    assert (len(rows), rows["(other names)"]["count"]) == (4097, 104)


def test_too_many_open_ranges_are_a_loss(tmp_path):
    path = save(tmp_path, [nvtx("r", n, 9000 + n) for n in range(8196)])
    assert ranges(path)["r"]["count"] == 8196
    losses = summary("--range", "r", path)["losses"]
    assert [(loss["kind"], loss["count"]) for loss in losses] == [("crowded", 4)]


@pytest.mark.parametrize("name", ['</script><b>"=1+1', "=1+1"])
def test_a_name_stays_text(tmp_path, name):
    path = save(tmp_path, [nvtx(name, 0, 10), *launch(1, 2, 8, 9)])
    assert list(ranges(path, "--range", name)) == [name]
    assert name in report("--view", "ranges", path)
    assert csv_view("ranges", path)[0]["name"] == ("'" if name[0] == "=" else "") + name


def test_threads_and_streams_have_their_names(tmp_path):
    events = [nvtx("worker", 0, 0, kind="label"), nvtx("compute", 0, 0, kind="label", stream=7)]
    events += [*launch(1, 5, 10, 900), call("cuStreamSynchronize", 2, 10, 910)]
    path = save(tmp_path, events + [{**span(0, 0), "kind": "label"}])
    assert [row["name"] for row in view("streams", path)] == ["compute"]
    assert [row["thread_name"] for row in view("blocked", path)] == ["worker"]
    story = " ".join(report("--explain", 1, path).split())
    assert "thread 1 (worker)" in story
    assert "stream 7 (compute)" in story


def test_dense_ranges_hold_all_work_and_change_no_cause(tmp_path):
    simulate = [BUILD / "tests" / "sim" / "simulate", "mixed", 30_000]
    output_of(*simulate, tmp_path / "plain.bin")
    output_of(*simulate, tmp_path / "dense.bin", "--ranges")
    plain, dense = summary(tmp_path / "plain.bin"), summary("--range", "*", tmp_path / "dense.bin")
    assert dense["blocked_by_cause_ns"] == plain["blocked_by_cause_ns"]
    assert dense["delay_by_cause_ns"] == plain["delay_by_cause_ns"]
    assert ranges(tmp_path / "dense.bin")["op"]["kernels"] == plain["totals"]["matched"]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"needs the traces in {PUBLIC}")
def test_a_real_backward_pass():
    rows = ranges(PUBLIC / "kineto_deep_queue_ns.json.gz")
    parts = [rows[f"## {name} ##"]["kernels"] for name in ["forward", "backward", "optimizer"]]
    assert sum(parts) == rows["ProfilerStep#*"]["kernels"] == 4350
    assert parts[1] > parts[0]
