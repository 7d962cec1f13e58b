/* Interposes the CUPTI functions by which another profiler starts. CUPTI serves one at a time. */

#include "profilers.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "export.h"
#include "recorder.h"
#include "session.h"
#include "symbols.h"
#include "text.h"

#define STARTERS(X)                                                                                \
    X(cuptiSubscribe)                                                                              \
    X(cuptiSubscribe_v2)                                                                           \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityRegisterTimestampCallback)                                                      \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityEnableAndDump)                                                                  \
    X(cuptiActivityEnableContext)                                                                  \
    X(cuptiActivityEnableHWTrace)                                                                  \
    X(cuptiFinalize)

/* All of them take at most four integers or pointers, which travel in registers, so one signature
 * serves, and serves for every release of CUPTI. */
typedef int starter(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

enum { CUPTI_NOT_INITIALIZED = 15, COPIES = 2 };

struct hook {
    const char *name;
    starter *interposer;
    /* A process can hold two copies of CUPTI, such as PyTorch's and Triton's. */
    starter *stand_ins[COPIES];
    _Atomic(void *) looked_up[COPIES];
};

static int step_aside_and_call(const char *name, void *real, const uintptr_t arguments[4])
{
    if (!real)
        return CUPTI_NOT_INITIALIZED;
    char why[128];
    KT_FORMAT(why, "another profiler called %s", name);
    kt_recorder_step_aside(why);
    return ((starter *)real)(arguments[0], arguments[1], arguments[2], arguments[3]);
}

/* What the loader would have bound the caller to: a global symbol, or one of its own libraries. */
static void *find_real(const struct hook *hook, const void *caller)
{
    void *real = kt_find_symbol(RTLD_NEXT, hook->name);
    Dl_info object;
    void *library = nullptr;
    if (!real && dladdr(caller, &object) && (library = kt_open_loaded(object.dli_fname)))
        real = kt_find_symbol(library, hook->name);
    if (real && real != (void *)hook->interposer)
        return real;
    library = kt_open_loaded("/libcupti.so");
    return library ? kt_find_symbol(library, hook->name) : nullptr;
}

#define FORWARD(function, name, real)                                                              \
    int function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)                               \
    {                                                                                              \
        return step_aside_and_call(#name, real, (uintptr_t[]){a, b, c, d});                        \
    }

#define DEFINE_HOOK(name)                                                                          \
    KT_EXPORT starter name;                                                                        \
    static starter name##_0, name##_1;                                                             \
    static struct hook name##_hook = {#name, name, {name##_0, name##_1}, {nullptr}};               \
    FORWARD(name, name, find_real(&name##_hook, __builtin_return_address(0)))                      \
    FORWARD(name##_0, name, name##_hook.looked_up[0])                                              \
    FORWARD(name##_1, name, name##_hook.looked_up[1])
STARTERS(DEFINE_HOOK)

#define LIST_HOOK(name) &name##_hook,
static struct hook *const hooks[] = {STARTERS(LIST_HOOK)};

static void *stand_in_for(struct hook *hook, void *real)
{
    for (size_t copy = 0; copy < COPIES; copy++) {
        void *known = nullptr;
        if (atomic_compare_exchange_strong(&hook->looked_up[copy], &known, real) || known == real)
            return (void *)hook->stand_ins[copy];
    }
    return real;
}

/* Only one copy of CUPTI can ever attach to the driver. So a profiler that brings its own, as
 * Proton does, gets the one that is attached, which is the only one that could work. */
static void *in_attached_copy(void *symbol, const char *name)
{
    void *attached = kt_session_attached_cupti();
    Dl_info object;
    if (!symbol || !attached || !dladdr(symbol, &object) ||
        !strstr(object.dli_fname, "/libcupti.so"))
        return symbol;
    void *equivalent = kt_find_symbol(attached, name);
    return equivalent ? equivalent : symbol;
}

void *kt_dlsym_of_cupti(void *handle, const char *name)
{
    void *real = in_attached_copy(kt_next_dlsym()(handle, name), name);
    for (size_t i = 0; real && i < sizeof hooks / sizeof(struct hook *); i++)
        if (strcmp(hooks[i]->name, name) == 0 && real != (void *)hooks[i]->interposer)
            return stand_in_for(hooks[i], real);
    return real;
}
