"""Getting into a running process, and leaving it undisturbed."""

import os
import random
import re
import signal
import time
from pathlib import Path

import attaching
import pytest
import standin
import support
from attaching import KTRACE, TARGET, TRAPS, Target, attach, detach, record_to_the_end

WAITS = ["read", "poll", "timed-poll", "epoll", "sigsuspend", "semaphore"]
SYSROOT = os.environ.get("KTRACE_TEST_SYSROOT")


@pytest.fixture(autouse=True)
def with_ptrace(in_own_folder):
    attaching.require_ptrace()


@pytest.mark.parametrize("mode", WAITS)
def test_a_system_call_goes_on_waiting_and_still_hears_signals(mode):
    target = Target(mode)
    target.await_wait()
    record_to_the_end(target, is_waiting=True)


@pytest.mark.parametrize("was_stopped", [False, True])
def test_a_sleep_keeps_its_deadline(was_stopped):
    target = Target("sleep")
    time.sleep(1)
    if was_stopped:  # After which the kernel no longer tells which call it was.
        os.kill(target.pid, signal.SIGSTOP)
        standin.eventually(lambda: target.status("State") == "T")
        os.kill(target.pid, signal.SIGCONT)
    [moved_ns] = record_to_the_end(target, is_waiting=True)
    assert abs(int(moved_ns)) < 0.9e9


def test_a_sleep_that_runs_out_returns_success():
    target = Target("naps")
    command = attach(target.pid)
    time.sleep(0.1)
    detach(command)
    target.finish()


@pytest.mark.parametrize("mode", ["spin", "vectors", "tiles"])
def test_a_running_thread_keeps_every_register(mode):
    record_to_the_end(Target(mode))


def test_vectors_survive_in_a_thread_that_once_used_tiles():
    target = Target("tiles", "released-tiles")
    target.next_mode()
    record_to_the_end(target)


@pytest.mark.parametrize("mode", ["allocate", "dlopen"])
def test_a_thread_that_is_mostly_in_the_allocator_or_the_loader(mode):
    if mode == "allocate" and standin.SANITIZERS:
        pytest.skip("a sanitizer's allocator hardly ever returns")
    for _ in range(5):
        record_to_the_end(Target(mode))


@pytest.mark.parametrize(
    "mode", ["in-loader", "in-handler", pytest.param("in-allocator", marks=standin.unsanitized)]
)
def test_it_is_entered_only_once_it_has_left_an_unsafe_place(mode):
    if mode == "in-handler" and "libtsan" in standin.PRELOAD:
        pytest.skip("ThreadSanitizer holds signals back in a handler")
    target = Target(mode, "naps", LD_PRELOAD=TRAPS if mode == "in-allocator" else None)
    assert "no safe point" in attaching.refusal(target.pid)
    assert "libktrace" not in target.read("maps")
    if mode == "in-loader":
        target.await_wait()
    target.next_mode()
    command = attach(target.pid)
    target.finish()
    assert "10 kernels" in standin.finish(command).stdout


def test_the_stop_is_measured(record_property):
    [longest_ns] = record_to_the_end(Target("stops"))
    record_property("longest stop", f"{int(longest_ns) / 1e6:.1f} ms")


def test_signals_that_race_with_the_attach_are_delivered():
    target = Target(*["naps"] * 100)
    command = attaching.start_attach(target.pid)
    for _ in range(99):
        target.next_mode()
    assert "recording" in command.stderr.readline()
    target.finish()
    standin.finish(command)


def test_killing_the_command_at_any_point_of_the_entry_does_no_harm():
    chance = random.Random(5)
    began = time.monotonic()
    detach(attach(Target("vectors").pid))
    span = time.monotonic() - began
    standin.end_all()
    for _ in range(25):
        target = Target("vectors")
        command = attaching.start_attach(target.pid)
        time.sleep(chance.random() ** 2 * span)
        command.kill()
        command.wait()
        target.finish()


def test_commands_that_race_load_one_tracer_and_one_of_them_records():
    target = Target("naps")
    commands = [attaching.start_attach(target.pid, "-o", f"{index}.bin") for index in range(4)]
    lines = [command.stderr.readline() for command in commands]
    assert sorted("being recorded already" in line for line in lines) == [
        False,
        True,
        True,
        True,
    ], lines
    assert len(re.findall(r" r-xp .*libktrace", target.read("maps"))) == 1
    assert len(standin.files()) == 1
    target.finish()


def test_a_program_that_closes_all_descriptors_can_be_attached_to_again():
    target = Target("naps", "close")
    detach(attach(target.pid))
    target.next_mode()
    record_to_the_end(target)


def test_setuid_does_not_wait_for_the_new_threads():
    target = Target("naps", "setuid")
    command = attach(target.pid)
    target.next_mode()
    target.finish()
    standin.finish(command)


def test_a_program_whose_files_were_deleted():
    Path("lib").mkdir()
    for path in (TARGET, standin.FOLDER / "libcuda.so.1", libc_of(TARGET)):
        support.output_of("cp", "-L", path, "lib")
    target = Target("naps", command=["lib/target"], LD_LIBRARY_PATH=f"lib:{standin.FOLDER}")
    support.output_of("rm", "-r", "lib")
    assert "libc.so.6 (deleted)" in target.read("maps")
    record_to_the_end(target)


def libc_of(program):
    return re.search(r"=> (\S*/libc\.so\.6)", support.output_of("ldd", program))[1]


@standin.unsanitized
def test_a_program_that_was_started_through_the_loader():
    record_to_the_end(Target("naps", command=["/lib64/ld-linux-x86-64.so.2", TARGET]))


@standin.unsanitized
def test_the_library_needs_nothing_newer_than_glibc_2_17():
    symbols = support.output_of("objdump", "-T", support.LIBRARY)
    needs = re.findall(r"GLIBC_2\.(\d+)\S*\s+(\S+)", symbols)
    assert needs
    assert [name for minor, name in needs if int(minor) > 17] == []


@standin.unsanitized
@pytest.mark.skipif(not SYSROOT, reason="KTRACE_TEST_SYSROOT names no older glibc")
@pytest.mark.parametrize("mode", ["naps", "allocate"])
def test_another_glibc(mode):
    commands = (support.BUILD / "compile_commands.json").read_text()
    libraries = f"{SYSROOT}/lib64"
    compiler = [
        *("cc", "-O1", "-D_GNU_SOURCE", "-nostdinc", f"--sysroot={SYSROOT}"),
        *("-isystem", support.output_of("cc", "-print-file-name=include").strip()),
        *(f"-isystem{SYSROOT}/usr/include", *set(re.findall(r"-isystem/\S+", commands))),
        *(f"-B{SYSROOT}/usr/lib64", f"-L{libraries}", f"-I{support.ROOT}/tests/standin"),
    ]
    sources = support.ROOT / "tests"
    for output, options in {
        "libcuda.so.1": [
            "-shared",
            "-fPIC",
            "-Wl,-soname=libcuda.so.1",
            sources / "standin/driver.c",
        ],
        "libcupti.so.13": ["-shared", "-fPIC", *sources.glob("standin/cupti*.c"), "libcuda.so.1"],
        "target": [
            *(sources / "attach/target.c", sources / "attach/registers.S", "libcuda.so.1"),
            f"-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2",
        ],
    }.items():
        support.output_of(*compiler, "-o", output, *options, "-pthread", "-ldl")
    target = Target(mode, command=["./target"], LD_LIBRARY_PATH=f".:{libraries}")
    assert os.path.realpath(libraries) in target.read("maps")
    assert os.path.realpath(libc_of(KTRACE)) not in target.read("maps")
    record_to_the_end(target)


CONTAINER = """
mkdir root && mount -t tmpfs none root && cd root && mkdir app proc dev dev/shm old
for library in $(ldd "$0" | grep -o '/[^ ]*' | grep -v libcuda) $EXTRA; do
    cp -L --parents "$library" .
done
cp -L "$0" "$LD_LIBRARY_PATH/libcuda.so.1" app
mount -t proc none proc && mount -t tmpfs none dev/shm && mount -o remount,bind,ro "$PWD"
LD_LIBRARY_PATH=/app exec chroot . /app/target "$@"
"""


@standin.unsanitized
def test_a_container_that_has_neither_the_tracer_nor_cupti_nor_the_folder():
    unshare = attaching.require("unshare", "-rmpfn", "--mount-proc")
    folder = Path(libc_of(TARGET)).parent
    target = Target(
        "naps",
        command=[*unshare, "sh", "-ec", CONTAINER, TARGET],
        EXTRA=f"{folder}/libdl.so.2 {folder}/libpthread.so.0",
    )
    target.pid = standin.only(attaching.children_of(target.pid))
    assert not Path(f"/proc/{target.pid}/root/{os.getcwd()}").exists()
    Path("cuda/lib64").mkdir(parents=True)
    Path("cuda/lib64/libcupti.so.13").symlink_to(standin.CUPTI)
    detach(attach(target.pid, "-o", "first.bin", CUDA_HOME=Path("cuda").absolute()))
    assert os.listdir(f"/proc/{target.pid}/root/dev/shm") == []
    record_to_the_end(target)


def test_a_hundred_cycles_on_a_busy_program_leave_it_as_it_was():
    target = Target("busy")

    def cycle(count):
        for _ in range(count):
            standin.finish(attaching.start_attach(target.pid, "--duration", "20ms"))
            summary = standin.Trace().summary
            assert summary["losses"] == []
            kernels.append(summary["totals"]["kernels"])
            os.remove("trace.bin")
        return (
            int(target.status("RssAnon")),
            int(target.status("Threads")),
            len(target.descriptors()),
        )

    kernels = []
    first_kilobytes = cycle(1)[0]
    kilobytes, threads, descriptors = cycle(49)
    later = cycle(50)
    target.finish()
    assert sum(count > 0 for count in kernels) > 90
    assert standin.SANITIZERS or later[0] < min(kilobytes + 2048, first_kilobytes + 3072)
    assert later[1] <= threads + 1  # One may be just ending.
    assert later[2] == descriptors
