#ifndef KT_PYTHON_H
#define KT_PYTHON_H

#include "pen.h"

/* The calling thread's Python frames. They stand still while it is in a CUDA call, and keep their
 * code objects alive, so they are read without the GIL. */

/* Looks for a CPython whose layout is known. It takes the loader's lock. */
void kt_python_start(void);

/* Writes whole lines of the trace's stack text. Returns the address of the interpreter's main
 * function, beyond which native frames say nothing new; or 0 if there were no frames. */
uintptr_t kt_python_frames(struct kt_pen *pen);

/* This works for any CPython. */
bool kt_python_holds_gil(void);

#endif /* KT_PYTHON_H */
