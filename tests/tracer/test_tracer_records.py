"""What the tracer writes for a program to which nothing goes wrong."""

import math
import shutil
from pathlib import Path

import pytest
import support
from standin import APP, CUPTI, SANITIZERS, Trace, files, only, run, trace_of, unsanitized

LEGACY, BLOCKING, NON_BLOCKING = 1, 2, 3
CAPTURED = RECORDS_QUEUE_FULL = QUEUE_FULL = 1
PROFILER = 5


def test_a_kernel_has_its_times_place_shape_and_call():
    trace = trace_of("init stream launch=1,spin,2000000 sync")
    kernel = only(trace.events("kernel"))
    call = trace.call_of(kernel)
    assert kernel["end_ns"] - kernel["start_ns"] == 2_000_000
    assert call["start_ns"] < kernel["start_ns"] < call["end_ns"] + 100_000
    assert (call["name"], call["error"], call["tid"]) == ("cuLaunchKernel", 0, trace.process["pid"])
    expected = {
        "name": "spin",
        "device": 0,
        "context": call["context"],
        "stream": call["stream"],
        "channel": 0,
        "grid": [3, 1, 1],
        "block": [64, 1, 1],
        "registers": 32,
        "static_shared_bytes": 256,
        "local_bytes_total": 1 << 33,
    }
    assert expected.items() <= kernel.items() and "graph" not in kernel


def test_calls_are_timed_in_steps_of_32_ns():
    calls = trace_of("init launch=1000 sync").events("call")
    times = [call[edge] for call in calls for edge in ("start_ns", "end_ns")]
    assert math.gcd(*(time - times[0] for time in times)) == 32


def test_calls_keep_their_arguments_and_errors():
    trace = trace_of("init stream each-call sync")
    calls = {call["name"]: call for call in trace.events("call")}
    stream, address = calls["cuStreamCreate"]["stream"], 0x7000000000 + 4096
    expected = {
        "cuMemAlloc_v2": {"bytes": 4096, "address": address, "device": 0},
        "cuMemAllocPitch_v2": {"bytes": 3 * 512, "address": 0x7100000000},
        "cuMemCreate": {"bytes": 1 << 21, "address": 0xABC, "device": 1},
        "cuMemMap": {"bytes": 1 << 21, "address": 0x7100000000, "cuda_event": 0xABC},
        "cuMemRelease": {"address": 0xABC},
        "cuMemFree_v2": {"address": address},
        "cuMemcpyHtoDAsync_v2": {"bytes": 1000, "stream": stream},
        "cuMemsetD32_v2": {"bytes": 100, "stream": 7},
        "cuEventRecord": {"cuda_event": 0xE0E0, "stream": stream},
        "cuStreamWaitEvent": {"cuda_event": 0xE0E0, "stream": 7},
        "cuLaunchKernelEx": {"stream": stream},
        "cuLaunchKernel": {"error": 1},
    }
    for name, fields in expected.items():
        assert fields.items() <= calls[name].items(), name
    assert "cuStreamQuery" not in calls
    copy = {"bytes": 1000, "direction": 1, "source_memory": 1, "target_memory": 3}
    assert copy.items() <= only(trace.events("copy")).items()
    assert only(trace.events("memset"))["bytes"] == 100
    trace.assert_whole(2)


def test_streams_keep_their_ids_and_kinds_when_a_handle_is_reused():
    steps = "launch=1,legacy stream launch=1,free destroy stream=blocking launch=1,bound each-call"
    trace = trace_of(f"init {steps} sync")
    kernels = trace.events("kernel")
    assert {kernel["name"]: kernel["stream_kind"] for kernel in kernels} == {
        "legacy": LEGACY,
        "free": NON_BLOCKING,
        "bound": BLOCKING,
        "extended": BLOCKING,
        "per_thread": BLOCKING,
    }
    assert len({kernel["stream"] for kernel in kernels}) == 4
    assert all(trace.call_of(kernel)["stream"] == kernel["stream"] for kernel in kernels)


def test_a_graph_is_traced_node_by_node_and_its_capture_runs_nothing():
    trace = trace_of("init stream capture launch=3,node end replay=2 launch=1,after sync")
    launches = trace.events("call", name="cuLaunchKernel")
    assert [call.get("flags", 0) for call in launches] == [CAPTURED] * 3 + [0]
    nodes = trace.events("kernel", name="node", graph=2)
    assert len({node["graph_node"] for node in nodes}) == 3
    assert {trace.call_of(node)["name"] for node in nodes} == {"cuGraphLaunch"}
    trace.assert_whole(7)


def test_overheads():
    trace = trace_of("init launch=1,crowded sync")
    full = only(trace.events("overhead", overhead=QUEUE_FULL))
    assert trace.call_of(full)["tid"] == full["tid"]
    assert only(trace.events("overhead", overhead=PROFILER))["name"] == "ktrace: start-up"


@pytest.mark.parametrize(("version", "flags"), [(18, 0), (21, 0), (22, 1), (130200, 1)])
def test_only_a_cupti_that_has_them_promises_queue_full_records(version, flags):
    trace = trace_of("init launch=1 sync", STANDIN_CUPTI_VERSION=version)
    assert trace.process.get("flags", 0) & RECORDS_QUEUE_FULL == flags
    trace.assert_whole(1)


def test_the_process_and_its_gpu_are_described_and_no_other_variable_is_kept():
    variables = {"CUDA_LAUNCH_BLOCKING": 1, "CUDA_TOKEN": "secret", "RANK": 3, "SLURM_PROCID": 0}
    trace = trace_of("init launch=1 sync", STANDIN_HOST="node7", **variables)
    assert trace.process["command"] == f"{APP} init launch=1 sync"
    assert trace.process["environment"] == "CUDA_LAUNCH_BLOCKING=1\n"
    assert (trace.process["host"], trace.process["rank"]) == ("node7", 3)
    gpu = only(trace.dump["gpus"])
    assert gpu["uuid"] == "GPU-ab000000-0000-0000-0000-000000000000"
    assert (gpu["name"], gpu["sm_count"], gpu["threads_per_sm"]) == ("Stand-in GPU", 132, 2048)


def test_a_flood_from_several_threads_is_counted_exactly():
    each = 5000 if SANITIZERS else 60_000  # Under a sanitizer, the exit's deadline would cut it.
    trace_of(f"init threads=4,{each} sync").assert_whole(4 * each)


def test_threads_that_come_and_go_use_nothing_up():
    """They are more than there are blocks for calls, or buffers for CUPTI."""
    trace_of("init " + "threads=10,2 " * 450 + "sync").assert_whole(9000)


def test_a_record_that_was_read_early_is_written_once():
    trace = trace_of("init launch=50 launch=1,slow,900000000 launch=50 sync")
    assert trace.kernels() == {"work": 100, "slow": 1}
    trace.assert_whole(101)


def test_the_closing_line():
    result = run("init launch=12 sync say=mine")
    assert result.stdout == "mine\n"
    assert result.stderr == f"ktrace: wrote {Path.cwd()}/trace.bin: 12 kernels, no losses\n"


@pytest.mark.parametrize(
    ("value", "lines"), [("1", 0), ("yes", 0), ("0", 1), ("False", 1), ("", 1)]
)
def test_quiet(value, lines):
    assert len(run("init launch=1 sync", KTRACE_QUIET=value).stderr.splitlines()) == lines


@unsanitized
def test_a_process_without_cuda_gets_no_thread_file_or_cupti():
    result = run("status=Threads mapped=cupti")
    assert (result.stdout, result.stderr, files()) == ("Threads:\t1\n", "", [])


def test_a_launcher_that_only_starts_the_driver_writes_and_says_nothing():
    assert (run("init sleep=500").stderr, files()) == ("", [])


def test_an_older_cupti_sees_each_device_synchronisation_once():
    variables = {"STANDIN_CUPTI_VERSION": 28, "STANDIN_DRIVER_VERSION": 13000}
    steps = "init launch=9 runtime-sync=0,seen faulty runtime-sync=700 signal=9"
    trace = trace_of(steps, -9, **variables)
    syncs = [call["name"] for call in trace.events("call") if "Synchronize" in call["name"]]
    assert syncs == ["cuCtxSynchronize", "cudaDeviceSynchronize"]
    assert trace.losses("gpu-fault") and trace.kernels() == {"work": 9}


def test_the_driver_can_load_it_without_ld_preload():
    run("init launch=5 sync", CUDA_INJECTION64_PATH=support.LIBRARY, LD_PRELOAD=None)
    Trace().assert_whole(5)


def copy_cupti(folder):
    Path(folder).mkdir(parents=True)
    return Path(shutil.copy(CUPTI, folder)).resolve()


def cupti_used(steps="", **variables):
    result = run(f"{steps} init launch=1 sync mapped=libcupti", **variables)
    Trace().assert_whole(1)
    return Path(only(set(result.stdout.split())))


def test_a_cupti_that_is_loaded_already_comes_first():
    own = copy_cupti("own")
    assert cupti_used(f"dlopen={own}") == own


def test_the_wheel_beside_a_loaded_package_comes_before_the_systems():
    wheel = copy_cupti("site-packages/nvidia/cu13/lib")
    shutil.copy(CUPTI.with_name("libcuda.so.1"), "site-packages/extension.so")
    extension = Path("site-packages/extension.so").resolve()
    variables = {"KTRACE_CUPTI": None, "LD_LIBRARY_PATH": copy_cupti("system").parent}
    assert cupti_used(f"dlopen={extension}", **variables) == wheel


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("VIRTUAL_ENV", "root/lib/python3.12/site-packages/nvidia/cuda_cupti/lib"),
        ("CONDA_PREFIX", "root/lib"),
    ],
)
def test_the_active_environments_cupti_is_found(variable, folder):
    copy = copy_cupti(folder)
    assert cupti_used(KTRACE_CUPTI=None, **{variable: Path("root").resolve()}) == copy


@unsanitized
def test_it_needs_only_libc_and_exports_only_its_entry_and_interposers():
    dynamic = support.output_of("readelf", "-d", support.LIBRARY)
    needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert needed <= {"libc", "libdl", "libpthread", "ld-linux-aarch64"}
    symbols = support.output_of("nm", "-D", "--defined-only", "-j", support.LIBRARY).split()
    others = {name for name in symbols if "exec" not in name and not name.startswith("cupti")}
    others.discard("InitializeInjectionNvtx2")  # Only where NVTX's headers are.
    assert others == {"InitializeInjection", "ktrace_listen", "_exit", "_Exit", "dlsym"}


def test_the_driver_is_asked_for_blocks_per_sm_and_that_is_no_call_of_the_programs():
    trace = trace_of("init launch=3 sync")
    assert [kernel["blocks_per_sm"] for kernel in trace.events("kernel")] == [5] * 3
    assert {call["name"] for call in trace.events("call")} == {"cuLaunchKernel", "cuCtxSynchronize"}
