"""attached.py eager|graph|jax: tells "ready", and repeats one step until SIGUSR1.

It fails if a result changes. Each step has an atan2 kernel.
"""

import signal
import sys
import threading
import time

PAUSE_NS = 5_000_000


def torch_step(uses_graph):
    import torch

    batch = torch.randn(256, 256, device="cuda")

    def compute():
        return torch.atan2(torch.tanh(batch @ batch), batch).sum()

    expected = compute().item()
    if not uses_graph:
        return lambda: compute().item(), expected
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute()

    def replay():
        result.zero_()
        graph.replay()
        return result.item()

    return replay, expected


def jax_step():
    import jax_train

    jnp = jax_train.jnp
    batch = jnp.full((256, 256), 0.01)

    def step():
        _, value = jax_train.step([batch], batch)
        return float(jnp.arctan2(value, 1.0))

    return step, step()


def count_profiled_kernels(step):
    """A detach must have left CUPTI free for this."""
    from torch import profiler

    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
        step()
    return sum("atan2" in event.name for event in profile.events())


def main():
    poked = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: poked.set())
    mode = sys.argv[1]
    step, expected = jax_step() if mode == "jax" else torch_step(mode == "graph")
    step()
    print("ready", flush=True)
    while not poked.is_set():
        start = time.monotonic_ns()
        assert step() == expected
        time.sleep(0.001)
        if (took := time.monotonic_ns() - start) > PAUSE_NS:
            print("pause", start, took, flush=True)
    if mode != "jax":
        print("profiled", count_profiled_kernels(step))


if __name__ == "__main__":
    main()
