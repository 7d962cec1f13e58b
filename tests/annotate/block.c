/* A library that blocks, for Python's ctypes and for dlopen. */

#include "scenarios.h"

void block(void);
void block(void)
{
    for (int64_t waited_ns = 0; waited_ns < LONG_NS * 3 / 4;) { /* It may have lost its CPU. */
        launch_on(nullptr, LONG_NS);
        int64_t start_ns = standin_now();
        cuCtxSynchronize(); /* in the library */
        waited_ns = standin_now() - start_ns;
    }
}
