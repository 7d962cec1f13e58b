"""A framework's job for tools/bench: a turn of timed steps at once, and one for each input line."""

import argparse
import contextlib
import os
import re
import sys
import time
from pathlib import Path


def decoding():
    import decode

    return decode.tokens()


def training():
    import torch
    from torch import nn

    width, words = 256, 1000
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        encoder = nn.TransformerEncoder(layer, 2)
        model = nn.Sequential(nn.Embedding(words, width), encoder, nn.Linear(width, words))
        text = torch.randint(words, (16, 65))
    optimizer = torch.optim.AdamW(model.parameters())
    while True:
        loss = nn.functional.cross_entropy(model(text[:, :-1]).mT, text[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def jax_loop():
    import jax_train

    batch = jax_train.jnp.full((256, 256), 0.01)
    while True:
        yield jax_train.train([batch] * 3, batch, 10)


@contextlib.contextmanager
def under_torch_profiler(path):
    from torch import profiler

    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
        yield
    profile.export_chrome_trace(path)


@contextlib.contextmanager
def under_proton(path):
    from triton import profiler

    profiler.start(Path(path).stem)
    yield
    profiler.finalize()


def take_turn(steps, count):
    times = [time.monotonic_ns()]
    for _ in range(count):
        next(steps)
        times.append(time.monotonic_ns())
    for start, end in zip(times, times[1:], strict=False):
        print("batch", end - start, 1)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print("pid", os.getpid())
    print("peak_bytes", int(peak[1]) * 1024, flush=True)


def main():
    jobs = {"decode": decoding, "train": training, "jax": jax_loop}
    profilers = {"torch.profiler": under_torch_profiler, "Proton": under_proton}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("steps", type=int)
    parser.add_argument("--under", nargs=2, metavar=("PROFILER", "FILE"))
    given = parser.parse_args()

    steps = jobs[given.job]()
    next(steps)
    with profilers[given.under[0]](given.under[1]) if given.under else contextlib.nullcontext():
        take_turn(steps, given.steps)
        while sys.stdin.readline():
            take_turn(steps, given.steps)


if __name__ == "__main__":
    main()
