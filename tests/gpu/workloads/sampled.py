"""Kernels that are compiled while the program runs, by NVRTC and Triton, and PyTorch's own."""

import cupy
import torch
import triton
import triton.language as tl

SOURCE = """extern "C" __global__ void by_nvrtc(float *out, int rounds)
{
    float x = *out;
    for (int i = 0; i < rounds; i++) x = x * 0.999f + 1;
    *out = x;
}"""


@triton.jit
def by_triton(out, rounds):
    at = out + tl.arange(0, 1024)
    x = tl.load(at)
    for _ in range(rounds):
        x = x * 0.999 + 1  # in triton
    tl.store(at, x)


def main():
    values = torch.ones(4096, 4096, device="cuda", dtype=torch.bfloat16)
    for _ in range(200):
        torch.softmax(values @ values, 0)
    by_triton[(128,)](torch.ones(1024, device="cuda"), 5_000_000)
    kernel = cupy.RawKernel(SOURCE, "by_nvrtc", options=("-lineinfo",))
    kernel((128,), (256,), (cupy.ones(1, dtype=cupy.float32), cupy.int32(20_000_000)))
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
