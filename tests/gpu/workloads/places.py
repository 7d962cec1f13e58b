"""places.py STEPS: a PyTorch loop in NVTX ranges, whose .item() drains the GPU in every step."""

import sys
import time

import torch
from torch.cuda import nvtx

HOST_WORK_S = 0.003


def step(values):
    with nvtx.range("forward"):
        loss = (values @ values @ values).sum()
    loss.item()  # the planted item
    end = time.perf_counter() + HOST_WORK_S
    while time.perf_counter() < end:
        pass


def main(steps):
    nvtx.range_push("all of main")
    values = torch.full((4096, 4096), 0.0001, device="cuda")
    epoch = nvtx.range_start("epoch")
    for _ in range(steps):
        step(values)  # the loop
    nvtx.range_end(epoch)
    nvtx.mark("saved")
    nvtx.range_pop()
    nvtx.range_push("never popped")


main(int(sys.argv[1]))
