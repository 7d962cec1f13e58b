#ifndef KT_FRAME_CUH
#define KT_FRAME_CUH

#include "plant.cuh"

template <int KiB> __device__ inline void spin_in_frame(uint64_t ns, stamp *out)
{
    if constexpr (KiB > 0) {
        volatile char frame[KiB << 10];
        frame[ns % sizeof frame] = 0;
        ns += frame[ns % sizeof frame];
    }
    spin_and_stamp(ns, out);
}

/* Has a stack frame of `KiB`. `Copy` makes further kernels of one size. */
template <int KiB, int Copy> __global__ void frame_victim(uint64_t ns, stamp *out)
{
    spin_in_frame<KiB>(ns, out);
}

#endif /* KT_FRAME_CUH */
