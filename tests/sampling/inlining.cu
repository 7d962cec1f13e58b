/* CUDA 13.0 made inlining.cubin from this file, which it knew as /src/inlining.cu, with:
 *   nvcc -arch=sm_90 -lineinfo -ptx inlining.cu && ptxas -arch=sm_90 -lineinfo inlining.ptx
 * Tests know its lines by number. */

__device__ __forceinline__ float leaf(float x)
{
    return x * x + 1;
}

__device__ __forceinline__ float middle(float x, int count)
{
    for (int i = 0; i < count; i++)
        x = leaf(x);
    return x;
}

__device__ __noinline__ float far(float x)
{
    return 3 / x;
}

extern "C" __global__ void first(float *out, int count)
{
    out[threadIdx.x] = far(middle(*out, count));
}

extern "C" __global__ void second(float *out)
{
    out[threadIdx.x] = far(*out);
}
