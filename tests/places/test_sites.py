"""Which line is blamed, and for how much."""

import pytest
from placing import call, launch, python, save, syncing_loop
from support import RECORDED, REPORT, report, run, summary, view

TORCH = ("/venv/lib/python3.12/site-packages/torch/_tensor.py", 1000, "__format__")
MODEL = ("/venv/lib/python3.12/site-packages/transformers/utils.py", 20, "generate")
STANDARD = ("/usr/lib/python3.12/logging/__init__.py", 5, "info")
TRAIN = ("/home/me/train.py", 88, "step")
MAIN = ("/home/me/train.py", 120, "<module>")
DRIVER = "n\t1234\tab12\t/usr/lib/libcuda.so.1\nn\t99\tcd34\t/opt/venv/bin/python3.12\n"


def finding(path, cause="sync"):
    (found,) = (each for each in summary(path)["findings"] if each["cause"] == cause)
    return found


@pytest.mark.parametrize(
    "frames, site",
    [
        ([TORCH, STANDARD, MODEL, TRAIN, MAIN], "train.py:88"),
        (
            [("<frozen runpy>", 1, "f"), ("/tmp/torchinductor_me/ab/c.py", 2, "call"), MAIN],
            "train.py:120",
        ),
        ([TORCH, STANDARD, MODEL, ("/venv/bin/serve", 8, "<module>")], "utils.py:20"),
        ([TORCH, STANDARD], "_tensor.py:1000"),
        ([TORCH, ("<string>", 3, "<module>")], "<string>:3"),
        ([], "python3.12+0x99"),
    ],
)
def test_the_users_own_frame_is_chosen(tmp_path, frames, site):
    path = save(tmp_path, syncing_loop([python(*frames) + DRIVER] * 3))
    assert [row["site"] for row in view("sites", path)] == [site]


def test_every_view_names_the_line(tmp_path):
    path = save(tmp_path, syncing_loop([python(TORCH, TRAIN, MAIN) + DRIVER] * 5))
    for record in [finding(path), view("sites", path)[0], *view("blocked", path)]:
        assert (record["file"], record["line"], record["function"]) == TRAIN
    assert "At train.py:88 in step." in report(path)
    story = report("--explain", 2, path)
    assert "Called from train.py:88 in step." in story
    assert "/home/me/train.py:120 in <module>" in story
    assert "libcuda" not in story


def test_stacks_through_one_line_add_up(tmp_path):
    through = [python(TRAIN, ("/home/me/train.py", line, "main")) for line in range(1, 5)]
    path = save(tmp_path, syncing_loop([python(MAIN)] * 3 + through))
    rows = view("sites", path)
    assert [(row["site"], row["calls"]) for row in rows] == [
        ("train.py:88", 4),
        ("train.py:120", 3),
    ]
    assert rows[0]["idle_ns"] * 3 == rows[1]["idle_ns"] * 4
    assert finding(path)["line"] == 88


def test_idle_time_outranks_blocked_time(tmp_path):
    events = syncing_loop([python(TRAIN)] * 20)
    events += launch(100, 31_000, 31_410, 90_000)
    events.append(call("cuStreamSynchronize", 101, 31_010, 90_010, python(MAIN)))
    path = save(tmp_path, events)
    first, second = view("sites", path)
    assert (first["line"], second["line"], second["idle_ns"]) == (88, 120, 0)
    assert second["blocked_ns"] > first["blocked_ns"]
    assert finding(path)["line"] == 88


def test_calls_without_a_stack_stay_apart(tmp_path):
    path = save(tmp_path, syncing_loop([python(TRAIN)] * 2 + [None] * 8))
    assert [(row["site"], row["calls"]) for row in view("sites", path)] == [
        ("train.py:88", 2),
        (None, 8),
    ]
    result = run(REPORT, "--view", "sites", path)
    assert "(no stack)" in result.stdout
    assert "no stack for 8 of 10 blocked calls" in result.stderr
    assert finding(path)["line"] == 88


def test_short_calls_with_no_stack_count_only_for_short_calls(tmp_path):
    events = syncing_loop([python(MAIN)] * 3)
    for step in range(40):
        now, stack = 5600 + 400 * step, python(TRAIN) if step == 9 else None
        events += launch(100 + 2 * step, now, now + 10, now + 200)
        events.append(call("cuStreamSynchronize", 101 + 2 * step, now + 10, now + 210, stack))
    path = save(tmp_path, events)
    short, long, unknown = view("sites", path)
    assert (short["line"], long["line"], finding(path)["line"]) == (88, 120, 88)
    assert short["cost_ns"] < long["cost_ns"] == long["estimated_cost_ns"]
    assert short["estimated_cost_ns"] == short["cost_ns"] + unknown["cost_ns"]


def test_no_line_is_named_if_the_costly_calls_have_no_stack(tmp_path):
    events = syncing_loop([python(TRAIN)] + [None] * 9)
    events[2]["name"] = "cuCtxSynchronize"
    assert finding(save(tmp_path, events))["line"] is None


@pytest.mark.parametrize(
    "name, cause",
    [("torch-item", "sync"), ("free-8", "free"), ("launch-blocking-20", "launch-blocking")],
)
def test_sites_add_up_to_the_ledgers(name, cause):
    path = RECORDED / f"{name}.bin"
    whole, rows = summary(path), view("sites", path)
    assert sum(row["blocked_ns"] for row in rows) == whole["totals"]["blocked_ns"]
    assert sum(row["calls"] for row in rows) == len(view("blocked", path))
    charged = sum(row["idle_parts"].get(cause, 0) for row in rows)
    assert charged == whole["idle_by_cause_ns"][cause]


@pytest.mark.parametrize(
    "stack", ["\n\n", "p", "p\t1\tf", "x\t1\tf\tg", "p\t\t\t", "p\t1\tf\t\nn\tzz", "\t\t\t\t"]
)
def test_a_stack_with_no_frame_is_no_site(tmp_path, stack):
    assert [row["site"] for row in view("sites", save(tmp_path, syncing_loop([stack])))] == [None]


def test_a_frame_cannot_steer_the_terminal(tmp_path):
    path = save(tmp_path, syncing_loop([python(("/a/\x1b[2Jb.py", 7, "\x1b[0mf"))] * 3))
    for arguments in [[], ["--view", "sites"], ["--view", "blocked"], ["--explain", 2]]:
        text = report(*arguments, path)
        assert "b.py:7" in text
        assert "\x1b" not in text
