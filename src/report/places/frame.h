#ifndef KT_FRAME_H
#define KT_FRAME_H

#include <stdint.h>

/* A line of Python, a native function, or one that was inlined. What is unknown is nullptr or 0. */
struct kt_frame {
    const char *file, *function;
    uint32_t line;
    const char *module, *build_id; /* nullptr for Python. */
    uint64_t address;
    const char *symbol; /* The function as the binary spells it. */
    enum kt_lack { KT_LACKS_NOTHING, KT_LACKS_LINES, KT_LACKS_BINARY, KT_LACKS_SAME_BUILD } lacks;
};

/* Whose code it is, in the order in which a user would want to hear of it. */
enum kt_owner {
    KT_OWNER_USER,
    KT_OWNER_PACKAGE, /* Python that is installed, such as a library of models. */
    KT_OWNER_USER_NO_LINE,
    KT_OWNER_FRAMEWORK, /* PyTorch's own Python, and the standard library. */
    KT_OWNER_LIBRARY,
    KT_OWNER_RUNTIME, /* CUDA, the tracer and libc. */
    KT_OWNERS
};

/* By the path alone: KT_OWNER_USER if only its symbols can tell. */
enum kt_owner kt_owner_of_module(const char *path);

/* `callee` is the frame before it, or nullptr. */
enum kt_owner kt_owner_of_frame(const struct kt_frame *frame, const struct kt_frame *callee);

#endif /* KT_FRAME_H */
