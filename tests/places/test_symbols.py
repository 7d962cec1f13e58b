"""Native frames, in programs that are built here."""

import os
import re
import shutil
from pathlib import Path

import pytest
from placing import save, syncing_loop
from support import REPORT, output_of, report, run, view

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ and binutils")

PROGRAM = """#include "cuda_runtime.h"
static inline __attribute__((always_inline)) void release() {
    cudaFreeTyped<int>(nullptr);
}
int main() {
    cudaFree(nullptr);
    release();
    []() __attribute__((noinline)) {
        cudaFree(nullptr);
    }();
}
"""
LINES = [6, 3, 9]
HEADER = """extern "C" int cudaFree(void *);
template <class T> static inline __attribute__((always_inline)) int cudaFreeTyped(T *pointer)
{ return cudaFree(pointer); }
"""
# Stands for a runtime that is linked statically, and prints the program's return addresses.
RUNTIME = """#include <execinfo.h>
#include <stdio.h>
extern char __executable_start, __etext;
static int libcudart_static_0a1b(void) {
    char *frames[32];
    for (int i = 0, count = backtrace((void **)frames, 32); i < count; i++)
        if (frames[i] > &__executable_start && frames[i] < &__etext)
            printf("%tx ", frames[i] - &__executable_start);
    return puts("") < 0;
}
int cudaFree(void) { return libcudart_static_0a1b(); }
int cudaLaunch(void) { return libcudart_static_0a1b(); }
int cudaConfigure(void) { return 0; }
"""


def build_runtime(folder, *flags):
    output_of("gcc", *flags, "-fPIC", "-c", "-xc", "-", "-o", folder / "runtime.o", input=RUNTIME)


def build(folder, *flags, compiler="g++"):
    (folder / "cuda_runtime.h").write_text(HEADER)
    (folder / "app.cpp").write_text(PROGRAM)
    build_runtime(folder)
    flags = ["-fPIE", "-pie", "-fno-optimize-sibling-calls", "-Wl,--build-id", *flags]
    output_of(compiler, *flags, "app.cpp", "runtime.o", "-o", "app", cwd=folder)
    return folder / "app"


def build_id(program):
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", program))
    return found[1] if found else ""


def trace(program, path=None, identity=None, **writer):
    identity = build_id(program) if identity is None else identity
    stacks = [
        "n\t10\t00ff\t/usr/lib/libcuda.so.1\n"
        + "".join(f"n\t{address}\t{identity}\t{path or program}\n" for address in line.split())
        for line in output_of(program).splitlines()
    ]
    return save(program.parent, syncing_loop(stacks), **writer)


def lines(path):
    return [row["line"] for row in view("blocked", path)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built"), "-g", "-O2")


@pytest.fixture
def app(built, tmp_path):
    return Path(shutil.copy(built, tmp_path))


def test_lines_and_functions_through_inlined_wrappers(app, built):
    rows = view("blocked", trace(app))
    assert [(row["file"], row["line"]) for row in rows] == [(f"{built}.cpp", n) for n in LINES]
    assert [row["function"] for row in rows[:2]] == ["main", "release"]


@pytest.mark.parametrize(
    "compiler, flags", [("g++", "-gdwarf-4 -O0 -gz"), ("clang++-22", "-g -O2")]
)
def test_other_builds(tmp_path, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    assert lines(trace(build(tmp_path, *flags.split(), compiler=compiler))) == LINES


def test_without_debug_info_the_function_is_named(app):
    output_of("strip", "-g", app)
    path = trace(app)
    row = view("blocked", path)[0]
    assert (row["function"], row["line"]) == ("main", None)
    assert re.fullmatch(r"app\+0x[0-9a-f]+", row["site"])
    assert "build app with -g" in " ".join(report(path).split())
    assert "build app with -g" in run(REPORT, "--view", "sites", path).stderr


def test_debug_info_beside_the_binary(app):
    output_of("objcopy", "--only-keep-debug", app, f"{app}.dbg")
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={app}.dbg", app)
    assert lines(trace(app)) == LINES


@pytest.mark.parametrize("name", ["app", ".build-id/{0:.2}/{1}.debug"])
def test_a_binary_from_another_machine(app, tmp_path, monkeypatch, name):
    path, identity = trace(app, "/cluster/app"), build_id(app)
    assert lines(path) == [None] * 3
    assert "KTRACE_DEBUG_PATH" in report(path)
    target = tmp_path / "symbols" / name.format(identity, identity[2:])
    target.parent.mkdir(parents=True)
    app.rename(target)
    monkeypatch.setenv("KTRACE_DEBUG_PATH", f"/none::{tmp_path / 'symbols'}")
    assert lines(path) == LINES


@pytest.mark.parametrize("identity", ["0123456789abcdef", ""])
def test_another_build_gives_no_line(app, identity):
    path = trace(app, identity=identity)
    assert [(row["line"], row["function"]) for row in view("blocked", path)] == [(None, None)] * 3
    assert "another build is at its path" in run(REPORT, "--view", "sites", path).stderr


def test_a_binary_with_no_build_id_must_be_older_than_the_trace(app):
    output_of("objcopy", "--remove-section=.note.gnu.build-id", app)
    assert lines(trace(app)) == [None] * 3
    assert lines(trace(app, offset=4 * 10**18)) == LINES


@pytest.mark.parametrize(
    "make", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\x7fELF" * 99)]
)
def test_what_is_no_binary_is_passed_over(app, tmp_path, make):
    make(tmp_path / "odd")
    assert lines(trace(app, tmp_path / "odd")) == [None] * 3


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_launch_is_at_its_chevrons(tmp_path):
    source = tmp_path / "app.cu"
    source.write_text(
        "template <int N> __global__ void scale(float *) {}\n"
        "__global__ void fill(float *) {}\n"
        "int main() {\n"
        "    fill<<<1, 1>>>(nullptr);\n"
        "    scale<2><<<1, 1>>>(nullptr);\n"
        "}\n"
    )
    build_runtime(tmp_path, "-DcudaFree=unused")
    stand_ins = {f"__cuda{verb}CallConfiguration": "cudaConfigure" for verb in ["Push", "Pop"]}
    stand_ins |= {"cudaLaunchKernel": "cudaLaunch", "__cudaLaunchKernel": "cudaLaunch"}
    flags = [f"-Xlinker=--wrap={a},--defsym=__wrap_{a}={b}" for a, b in stand_ins.items()]
    flags += ["-g", "-Xlinker=--build-id,-pie"]
    output_of("nvcc", *flags, source, "runtime.o", "-o", "app", cwd=tmp_path)
    assert lines(trace(tmp_path / "app")) == [4, 5]
