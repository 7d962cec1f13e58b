"""What the trace holds for workloads/launches.cu, whose kernels, copies and calls are known."""

import os
import socket

import pytest
import support
from gpu_support import US, NsysRun, Run, duration, only, preload, program

KERNELS = {
    "by_driver": 30,
    "plain": 100,
    "threaded": 4000,
    "short_lived": 100,
    "per_thread": 200,
    "cooperative": 10,
    "clustered": 10,
    "clustered_later": 10,
    "captured": 100,
    "graph_node": 120,
    "shaped": 1,
    "deep_stack": 1,
    "producer": 1,
    "consumer": 1,
    "bracketed": 2,
}
ENVIRONMENT = {"CUDA_CACHE_DISABLE": "1", "CUDA_DEVICE_MAX_CONNECTIONS": "8", "TOKEN": "secret"}

# The numbers of include/ktrace/event.h.
LEGACY, BLOCKING, NON_BLOCKING = 1, 2, 3
PAGEABLE, PINNED, DEVICE = 1, 2, 3
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
FUNCTION_LOAD, JIT = 3, 4
CAPTURED = 1


@pytest.fixture(scope="module")
def run(tmp_path_factory, cupti):
    command = program("launches", "an argument")
    return Run(tmp_path_factory.mktemp("launches"), command, preload(cupti) | ENVIRONMENT).expect()


def values(events, field):
    return {event[field] for event in events}


@pytest.mark.xdist_group("launches")
class TestRecords:
    def test_counts_are_exact(self, run):
        assert run.kernel_counts() == KERNELS
        assert run.number("ran") == sum(KERNELS.values())
        run.assert_whole()

    def test_the_report_counts_the_same(self, run):
        assert {row["name"]: row["count"] for row in support.view("kernels", run.trace)} == KERNELS

    def test_one_line_names_the_file_and_the_count(self, run):
        line = only(run.stderr.splitlines())
        assert "trace.bin" in line
        assert f"{sum(KERNELS.values())} kernels" in line.replace(",", "")

    def test_only_the_chosen_cupti_is_loaded(self, run, cupti):
        mapped = only(only(run.told("cupti")))
        assert cupti is None or os.path.samefile(mapped, cupti)

    def test_process(self, run):
        process = only(run.dump["processes"])
        assert process["pid"] == run.number("pid")
        assert process["host"] == socket.gethostname()
        assert "launches" in process["command"] and "an argument" in process["command"]
        assert process["driver_version"] == run.number("driver_version")
        assert process["cupti_version"] > 0
        assert "CUDA_DEVICE_MAX_CONNECTIONS=8" in process["environment"].splitlines()
        assert "secret" not in str(run.dump["processes"])

    def test_device_limits(self, run):
        gpu = only(run.dump["gpus"])
        limits = {name: int(value) for name, value in run.told("limit")}
        assert gpu["name"] == " ".join(only(run.told("gpu_name")))
        assert {name: gpu[name] for name in limits} == limits

    def test_every_kernel_has_its_place_and_call(self, run):
        for kernel in run.events("kernel"):
            assert {"device", "context", "stream", "channel", "grid", "block"} <= kernel.keys()
            assert duration(kernel) > 0
            call = run.call_of(kernel)
            assert duration(call) > 0 and call["error"] == 0
            assert ("graph" in kernel) == call["name"].startswith("cuGraphLaunch")
            if "graph" not in kernel:
                assert call["stream"] == kernel["stream"], (call, kernel)

    @pytest.mark.parametrize(
        "name, apis",
        [
            ("by_driver", {"cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"}),
            ("plain", {"cuLaunchKernel"}),
            ("cooperative", {"cuLaunchCooperativeKernel"}),
            ("clustered", {"cuLaunchKernelEx"}),
            ("captured", {"cuGraphLaunch"}),
        ],
    )
    def test_launch_apis(self, run, name, apis):
        assert values(map(run.call_of, run.events("kernel", name=name)), "name") == apis

    def test_threads(self, run):
        kernels = run.events("kernel", name="threaded")
        pairs = {(run.call_of(kernel)["tid"], kernel["stream"]) for kernel in kernels}
        assert sorted([tid] for tid, _ in pairs) == sorted(run.numbers("threaded_tid"))
        assert len(values(kernels, "stream")) == 8
        assert run.call_of(run.events("kernel", name="plain")[0])["tid"] == run.number("pid")

    @pytest.mark.parametrize(
        "name, kind, streams",
        [
            ("plain", LEGACY, 1),
            ("per_thread", BLOCKING, 4),
            ("producer", BLOCKING, 1),
            ("consumer", NON_BLOCKING, 1),
        ],
    )
    def test_stream_kinds(self, run, name, kind, streams):
        kernels = run.events("kernel", name=name)
        assert values(map(run.call_of, kernels), "stream_kind") == {kind}
        assert len(values(kernels, "stream")) == streams

    def test_shapes(self, run):
        shaped = only(run.events("kernel", name="shaped"))
        assert (shaped["grid"], shaped["block"]) == ([3, 4, 5], [8, 4, 2])
        assert (shaped["static_shared_bytes"], shaped["dynamic_shared_bytes"]) == (1024, 2048)
        # CUPTI gives what was allotted, which is never under 16.
        assert shaped["registers"] == max(16, run.number("shaped_registers"))
        assert "cluster" not in shaped

    @pytest.mark.parametrize("name", ["clustered", "clustered_later"])
    def test_clusters_before_and_after_a_graph(self, run, name):
        expected = [2, 2, 1] if run.number("has_clusters") else None
        assert [each.get("cluster") for each in run.events("kernel", name=name)] == [expected] * 10

    def test_local_memory(self, run):
        gpu = only(run.dump["gpus"])
        needed = run.number("stack_bytes") * gpu["sm_count"] * gpu["threads_per_sm"]
        before = only(run.events("kernel", name="shaped"))["local_bytes_total"]
        assert before < needed <= only(run.events("kernel", name="deep_stack"))["local_bytes_total"]

    @pytest.mark.parametrize("name, nodes", [("captured", 5), ("graph_node", 6)])
    def test_graphs_node_by_node(self, run, name, nodes):
        kernels = run.events("kernel", name=name)
        assert len(values(kernels, "graph")) == 1
        assert len(values(kernels, "graph_node")) == nodes
        assert len({(each["correlation"], each["graph_node"]) for each in kernels}) == 20 * nodes

    def test_captured_launches_are_marked(self, run):
        assert len(run.events("call", name="cuLaunchKernel", flags=CAPTURED)) == 5

    def test_a_refused_launch_has_its_error(self, run):
        failed = [call for call in run.events("call", name="cuLaunchKernel") if call["error"]]
        assert only(failed)["error"] == run.number("refusal")

    @pytest.mark.parametrize(
        "size, direction, source, target",
        [
            (100001, HOST_TO_DEVICE, PAGEABLE, DEVICE),
            (100002, DEVICE_TO_HOST, DEVICE, PAGEABLE),
            (100003, HOST_TO_DEVICE, PINNED, DEVICE),
            (100004, DEVICE_TO_HOST, DEVICE, PINNED),
            (100005, DEVICE_TO_DEVICE, DEVICE, DEVICE),
        ],
    )
    def test_copies(self, run, size, direction, source, target):
        copy = only(run.events("copy", bytes=size))
        assert copy["direction"] == direction
        assert (copy["source_memory"], copy["target_memory"]) == (source, target)
        assert duration(copy) > 0
        call = run.call_of(copy)
        assert call["name"].startswith("cuMemcpy")
        assert (call["stream"], call["bytes"]) == (copy["stream"], size)

    def test_a_pitched_copy(self, run):
        copy = only(run.events("copy", bytes=1001 * 100))
        call = run.call_of(copy)
        assert call["name"].startswith("cuMemcpy2D") and call["stream"] == copy["stream"]

    def test_memset(self, run):
        memset = only(run.events("memset", bytes=100007))
        call = run.call_of(memset)
        assert call["name"].startswith("cuMemset") and call["stream"] == memset["stream"]

    def test_allocation_and_release(self, run):
        size, address = only(run.numbers("allocation"))
        allocation, release = run.events("call", address=address)
        assert allocation["name"].startswith("cuMemAlloc") and allocation["bytes"] == size
        assert release["name"].startswith("cuMemFree")
        assert any("Host" in call["name"] for call in run.events("call", bytes=size))

    def test_events_waits_and_syncs(self, run):
        producer, consumer = (only(run.events("kernel", name=n)) for n in ("producer", "consumer"))
        calls = [call for call in run.events("call") if {"stream", "cuda_event"} & call.keys()]
        first = calls.index(run.call_of(producer))
        _, record, wait, _, host_function, event_sync, stream_sync = calls[first:][:7]
        assert (record["name"], record["stream"]) == ("cuEventRecord", producer["stream"])
        assert (wait["name"], wait["stream"]) == ("cuStreamWaitEvent", consumer["stream"])
        assert host_function["name"] == "cuLaunchHostFunc"
        assert event_sync["name"] == "cuEventSynchronize"
        assert stream_sync["name"] == "cuStreamSynchronize"
        assert host_function["stream"] == stream_sync["stream"] == consumer["stream"]
        assert record["cuda_event"] == wait["cuda_event"] == event_sync["cuda_event"]
        assert producer["end_ns"] <= consumer["start_ns"]

    def test_overheads(self, run):
        load = only(run.events("call", name="cuModuleLoadData"))
        compiled = run.events("overhead", overhead=JIT)
        assert any(load["start_ns"] < each["end_ns"] <= load["end_ns"] for each in compiled)
        assert run.events("overhead", overhead=FUNCTION_LOAD)

    def test_call_times_fit_the_programs_own_clock(self, run):
        """Some one offset between the clocks must put each call inside its bracket."""
        calls = map(run.call_of, run.events("kernel", name="bracketed"))
        pairs = list(zip(calls, run.numbers("bracket"), strict=True))
        least = max(before - call["start_ns"] for call, (before, _) in pairs)
        most = min(after - call["end_ns"] for call, (_, after) in pairs)
        assert least <= most + 1 * US


@pytest.mark.parametrize("build", ["launches-shared-cudart", "launches-per-thread-stream"])
def test_other_builds(tmp_path, cupti, build):
    run = Run(tmp_path, program(build), preload(cupti)).expect()
    assert run.kernel_counts() == KERNELS
    run.assert_whole()
    plain = run.events("kernel", name="plain")[0]
    call = run.call_of(plain)
    assert call["stream"] == plain["stream"]
    assert call["stream_kind"] == (BLOCKING if "per-thread" in build else LEGACY)


def test_the_programs_own_cupti_is_used(tmp_path, cupti):
    if not cupti:
        pytest.skip("needs a named copy of CUPTI")
    run = Run(tmp_path, program("launches"), {"LD_PRELOAD": f"{support.LIBRARY} {cupti}"}).expect()
    assert os.path.samefile(only(only(run.told("cupti"))), cupti)
    assert run.kernel_counts() == KERNELS


@pytest.mark.slow_start
def test_nsys_counts_the_same(tmp_path):
    assert NsysRun(tmp_path, program("launches")).expect().nsys_kernel_counts() == KERNELS


def test_a_whole_graph_is_one_kernel(tmp_path, cupti):
    environment = preload(cupti) | {"KTRACE_GRAPHS": "whole"}
    run = Run(tmp_path, program("load", "graph", 7), environment).expect()
    run.assert_whole()
    graphs = run.events("kernel")
    assert [run.call_of(graph)["name"] for graph in graphs] == ["cuGraphLaunch"] * 7
    assert {graph["name"] for graph in graphs} == {f"CUDA graph {graphs[0]['graph']}"}
    for graph, (batch_ns, nodes) in zip(graphs, run.numbers("batch"), strict=True):
        assert 100 * nodes < graph["end_ns"] - graph["start_ns"] < batch_ns
