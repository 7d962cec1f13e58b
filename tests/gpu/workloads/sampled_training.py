"""Trains a transformer for so many seconds: many kernels, none of them with line tables."""

import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda")
model = torch.nn.TransformerEncoder(layer, 6)
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(32, 1024, 1024, device="cuda")


def step():
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(batch).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    torch.cuda.synchronize()


step()
start, steps = time.monotonic(), 0
while time.monotonic() - start < float(sys.argv[1]):
    step()
    steps += 1
print("step_ns", round((time.monotonic() - start) / steps * 1e9))
