"""The stacks of blocked calls, against binutils and against Python's own account."""

import ctypes
import json
import os
import platform
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
import standin
import support
from stack_text import line_with, modules_of, native_lines, python_frames
from standin import Trace, finish, only, spawn

HERE = Path(__file__).parent
FOLDER = support.BUILD / "tests" / "annotate"
LONG_NS = 1_000_000
MAX_NATIVE_FRAMES, MAX_PYTHON_FRAMES = 64, 128
OLD_LOADER = {"LD_PRELOAD": f"{standin.PRELOAD} {FOLDER / 'libold_loader.so'}"}

loaders = pytest.mark.parametrize("variables", [{}, OLD_LOADER], ids=["new-glibc", "old-glibc"])


def at(comment, source="sites.c"):
    return line_with(HERE / source, comment)


def long_calls(name="cuCtxSynchronize"):
    calls = Trace().events("call", name=name)
    return [call for call in calls if call["end_ns"] - call["start_ns"] >= LONG_NS]


def run_sites(steps, variables=None, command=(FOLDER / "sites",)):
    finish(spawn([*command, *steps.split()], variables or {}))


def lines_of(calls, depth=2):
    return [tuple(native_lines(call, "sites")[:depth]) for call in calls]


@loaders
def test_each_long_call_has_its_own_lines(variables):
    run_sites("threads=10 free=3", variables)
    first, second = (at("the sync"), at("the first")), (at("the sync"), at("the second"))
    calls = long_calls()
    assert set(lines_of(calls)) == {first, second}
    for tid in {call["tid"] for call in calls}:
        syncs = Trace().events("call", name="cuCtxSynchronize", tid=tid)
        for call, lines in zip(syncs, [first, second] * 10, strict=True):
            assert call not in calls or lines_of([call]) == [lines]
    assert set(lines_of(long_calls("cuMemFree_v2"))) == {(at("the free"), at("the loop of frees"))}
    assert "libcuda.so.1" in modules_of(calls[0]) and "libktrace.so" not in modules_of(calls[0])
    Trace().assert_whole(43)


def test_a_fast_call_has_no_stack():
    run_sites("launch=1000")
    fast = [call for call in Trace().events("call") if call["end_ns"] - call["start_ns"] < 50_000]
    assert len(fast) > 500 and not any("detail" in call for call in fast)


def test_short_blocks_are_sampled_and_no_site_is_passed_over():
    run_sites("nap=60 alternate=3000")
    calls = Trace().events("call", name="cuCtxSynchronize")
    steady = [call for call in calls[3000:] if call["end_ns"] - call["start_ns"] < LONG_NS]
    sampled = Counter(lines_of(call for call in steady if "detail" in call))
    assert len(sampled) == 2 and sampled.total() < len(steady) / 2
    assert Trace().summary["complete"]


def test_a_rare_short_block_has_its_stack():
    run_sites("nap=200 free=3")
    frees = Trace().events("call", name="cuMemFree_v2")
    blocked = [call for call in frees if call["end_ns"] - call["start_ns"] >= 50_000]
    assert lines_of(blocked[:1], 1) == [(at("the free"),)]


def test_frames_of_any_size_and_the_innermost_of_many():
    run_sites("descend=3 descend=5 descend=3 descend=500")
    calls = Trace().events("call", name="cuCtxSynchronize")
    for call, depth in zip(calls, [3, 5, 3, 500], strict=True):
        descents = native_lines(call, "sites").count(at("the descent"))
        if call in long_calls():
            assert descents == depth or 50 < descents < MAX_NATIVE_FRAMES < depth


@loaders
def test_a_library_that_was_named_by_a_relative_path_and_is_gone(variables):
    shutil.copy(FOLDER / "libblock.so", ".")
    run_sites("library", variables)
    call = long_calls()[-1]
    assert f"\t{os.getcwd()}/./libblock.so\n" in call["detail"]
    assert native_lines(call, "libblock.so") == [at("in the library", "block.c")]
    assert native_lines(call, "sites")[0] == at("the call of the library")


def test_a_stack_goes_through_a_signal_handler():
    run_sites("handler=3")
    assert {at("the signal") in native_lines(call, "sites") for call in long_calls()} == {True}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="holds machine code")
@loaders
def test_a_stack_ends_at_code_that_is_in_no_file(variables):
    run_sites("made made made", variables)
    assert set(lines_of(long_calls())) == {(at("the sync"),)}


@standin.unsanitized
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names the loader")
def test_a_program_that_was_started_through_the_loader():
    run_sites("free=3", command=["/lib64/ld-linux-x86-64.so.2", FOLDER / "sites"])
    assert set(lines_of(long_calls("cuMemFree_v2"), 1)) == {(at("the free"),)}


def find_pythons():
    """This one, those on the PATH, and those that KTRACE_TEST_PYTHONS lists."""
    found = [sys.executable, *os.environ.get("KTRACE_TEST_PYTHONS", "").split(":")]
    others = [minor for minor in range(9, 16) if minor != sys.version_info.minor]
    found += [shutil.which(f"python3.{minor}") for minor in others]
    paths = {os.path.realpath(path) for path in found if path}
    return sorted(path for path in paths if support.run(path, "-V").returncode == 0)


def run_python(python, scenario, variables=None):
    variables = {"ASAN_OPTIONS": "detect_leaks=0"} | (variables or {})
    process = spawn([python, HERE / "blocks.py", FOLDER, scenario], variables)
    return [json.loads(line) for line in finish(process).stdout.splitlines()]


def is_known(python):
    test = "import sys; print((3, 10) <= sys.version_info < (3, 15) and 't' not in sys.abiflags)"
    return support.output_of(python, "-c", test) == "True\n"


@pytest.mark.parametrize("python", find_pythons())
@pytest.mark.parametrize("scenario", ["frames", "frames_on_thread"])
def test_python_frames_are_those_that_python_sees(python, scenario):
    told = run_python(python, scenario)
    expected = [
        [[line, name, file.replace("\t", " ")] for line, name, file in frames[:MAX_PYTHON_FRAMES]]
        for frames in told
    ]
    calls = long_calls()
    stacks = [python_frames(call) for call in calls]
    distinct = [stack for i, stack in enumerate(stacks) if stack not in stacks[:i]]
    assert len(told) == 10 and distinct == (expected if is_known(python) else [[]])
    for call in calls:
        assert native_lines(call, "libblock.so") == [at("in the library", "block.c")]


@pytest.mark.parametrize("python", find_pythons())
def test_calls_block_while_python_ends_and_afterwards(python):
    run_python(python, "daemons")
    on_main = [call for call in long_calls() if call["tid"] == Trace().process["pid"]]
    assert "libblock.so" in modules_of(on_main[-1]) and not python_frames(on_main[-1])


@standin.unsanitized
@loaders
def test_no_deadlock_between_the_loaders_lock_and_the_gil(variables):
    frames = only(run_python(sys.executable, "loader_lock", variables))
    call = long_calls()[-1]
    assert python_frames(call) == frames
    assert bool(modules_of(call)) == (variables != OLD_LOADER and has_new_loader())


@standin.unsanitized
def test_a_forked_child_does_not_find_the_loaders_lock_taken():
    run_sites("fork=30", {"LD_PRELOAD": f"{OLD_LOADER['LD_PRELOAD']} {FOLDER}/libslow_loader.so"})
    assert any(modules_of(call) for call in long_calls())


def has_new_loader():
    return hasattr(ctypes.CDLL(None), "_dl_find_object")


def test_stacks_that_find_no_room_are_counted():
    rounds = 600
    blocks = "launch=1,slow,1200000 sync " * rounds
    standin.run(f"init launch=1 sync stall-disk sleep=600 {blocks} free-disk")
    calls = Trace().events("call", name="cuCtxSynchronize")
    loss = only(Trace().losses("dropped"))
    assert len(calls) == 1 + rounds and loss["what"] == "stacks"
    assert loss["count"] >= sum("detail" not in call for call in long_calls()) > 0
