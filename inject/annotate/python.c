#include "python.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbols.h"
#include "text.h"

enum { MAX_FRAMES = 128, INSTRUCTION_BYTES = 2, COPIES = 4, COPY_BYTES = 2048 };

/* Offsets and bits that all these versions share, on 64-bit machines. */
enum { OBJECT_TYPE = 8, TYPE_SIZE = 32, STRING_LENGTH = 16, STRING_STATE = 32 };
enum { WIDTH_SHIFT = 2, WIDTH_MASK = 7, IS_COMPACT = 0x20, IS_ASCII = 0x40 };

/* CPython keeps these fixed from a version's first release candidate on. */
static const struct layout {
    const char *version;
    uint8_t c_frame; /* In the thread's state, if that is what points to the innermost frame. */
    uint8_t innermost;
    uint8_t caller, code, instruction; /* In a frame. */
    bool counts_instructions;          /* Or else points to one. */
    uint8_t owner, first_hidden_owner; /* From 3.12 on, some frames are the interpreter's own. */
    uint8_t code_size, function, file; /* A code object's instructions follow its fixed part. */
    uint8_t ascii_size, string_size;   /* A string's characters follow its fixed part. */
} layouts[] = {
    {"3.10.", 0, 24, 24, 32, 96, true, 0, 0, 176, 112, 104, 48, 72},
    {"3.11.", 56, 8, 48, 32, 56, false, 0, 0, 184, 120, 112, 48, 72},
    {"3.12.", 56, 0, 8, 0, 56, false, 70, 3, 192, 120, 112, 40, 56},
    {"3.13.", 0, 72, 8, 0, 56, false, 70, 3, 200, 120, 112, 40, 56},
    {"3.14.", 0, 72, 8, 0, 56, false, 74, 3, 208, 120, 112, 40, 56},
};

/* None of these functions allocates, or needs the GIL. */
static struct {
    const struct layout *layout;
    int (*is_running)(void);
    int (*holds_gil)(void);
    const char *(*this_thread)(void);
    int (*line_of)(const char *code, int offset);
    const char *code_type;
    uintptr_t evaluator;
} python;

#define FIELD(type, object, offset) (*(type const *)((object) + (offset)))
#define POINTER(object, offset) FIELD(const char *, object, offset)

static const struct layout *find_layout(const char *version, const char *type_type)
{
    char stage = version[strspn(version, "0123456789.")];
    /* Free-threaded builds, and those that trace references, start each object differently. */
    if (stage == 'a' || stage == 'b' || POINTER(python.code_type, OBJECT_TYPE) != type_type)
        return nullptr;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (kt_starts_with(version, layouts[i].version) &&
            FIELD(size_t, python.code_type, TYPE_SIZE) == layouts[i].code_size)
            return &layouts[i];
    return nullptr;
}

void kt_python_start(void)
{
    void *library = RTLD_DEFAULT;
    if (python.is_running || (!kt_find_symbol(library, "Py_IsInitialized") &&
                              !(library = kt_open_loaded("/libpython3"))))
        return;
#define FIND(variable, name) ((variable) = (typeof(variable))kt_find_symbol(library, name))
    const char *(*version)(void);
    const char *type_type;
    FIND(python.holds_gil, "PyGILState_Check");
    if (FIND(python.is_running, "Py_IsInitialized") && FIND(version, "Py_GetVersion") &&
        FIND(python.this_thread, "PyGILState_GetThisThreadState") &&
        FIND(python.line_of, "PyCode_Addr2Line") && FIND(python.code_type, "PyCode_Type") &&
        FIND(type_type, "PyType_Type") && FIND(python.evaluator, "_PyEval_EvalFrameDefault"))
        python.layout = find_layout(version(), type_type);
}

bool kt_python_holds_gil(void)
{
    return python.holds_gil && python.holds_gil();
}

static void put_string(struct kt_pen *pen, const char *string, char separator)
{
    char *field = pen->at;
    uint32_t state = FIELD(uint8_t, string, STRING_STATE);
    uint32_t width = state >> WIDTH_SHIFT & WIDTH_MASK;
    size_t length = state & IS_COMPACT ? FIELD(size_t, string, STRING_LENGTH) : 0;
    if (length && state & IS_ASCII) {
        kt_pen_text(pen, string + python.layout->ascii_size);
    } else {
        const char *at = string + python.layout->string_size;
        for (; length-- && !pen->is_full; at += width) {
            uint32_t character = width == 1   ? FIELD(uint8_t, at, 0)
                                 : width == 2 ? FIELD(uint16_t, at, 0)
                                              : FIELD(uint32_t, at, 0);
            kt_pen_character(pen, character ? character : ' ');
        }
    }
    kt_pen_end_field(pen, field, separator);
}

/* An interpreter that ends says so, and at once unmaps the frames of its daemon threads, though not
 * their code. So off the main thread, frames are copied by the kernel, which cannot crash. */
struct view {
    pid_t copies_from; /* 0 to read in place. */
    uintptr_t starts[COPIES];
    alignas(void *) char copies[COPIES][COPY_BYTES];
};

/* Where to read a field of the thread's state or of a frame. One that is gone reads as 0. */
static const char *see(struct view *view, const char *field)
{
    if (!view->copies_from)
        return field;
    uintptr_t offset = (uintptr_t)field % COPY_BYTES, start = (uintptr_t)field - offset;
    size_t i = start / COPY_BYTES % COPIES;
    if (view->starts[i] != start) {
        struct iovec to = {view->copies[i], COPY_BYTES}, from = {(void *)start, COPY_BYTES};
        if (process_vm_readv(view->copies_from, &to, 1, &from, 1, 0) < 0 || !python.is_running())
            memset(view->copies[i], 0, COPY_BYTES);
        view->starts[i] = start;
    }
    return view->copies[i] + offset;
}
#define SEEN(type, object, offset) FIELD(type, see(view, (object) + (offset)), 0)

static void put_frame(struct kt_pen *pen, struct view *view, const char *frame)
{
    const struct layout *layout = python.layout;
    if (layout->owner && SEEN(uint8_t, frame, layout->owner) >= layout->first_hidden_owner)
        return;
    const uintptr_t tag_bits = 3;
    const char *code = (const char *)(SEEN(uintptr_t, frame, layout->code) & ~tag_bits);
    if (!code || POINTER(code, OBJECT_TYPE) != python.code_type)
        return;
    uintptr_t offset =
        layout->counts_instructions
            ? (uintptr_t)SEEN(int, frame, layout->instruction) * INSTRUCTION_BYTES
            : SEEN(uintptr_t, frame, layout->instruction) - (uintptr_t)(code + layout->code_size);
    int line = offset <= INT_MAX ? python.line_of(code, (int)offset) : 0;
    if (line <= 0)
        return;
    char *start = pen->at;
    kt_pen_bytes(pen, "p\t", 2);
    kt_pen_decimal(pen, (uint32_t)line);
    kt_pen_bytes(pen, "\t", 1);
    put_string(pen, POINTER(code, layout->function), '\t');
    put_string(pen, POINTER(code, layout->file), '\n');
    if (pen->is_full)
        pen->at = start;
}

static void put_frames(struct kt_pen *pen, struct view *view, const char *thread)
{
    const struct layout *layout = python.layout;
    const char *holder = layout->c_frame ? SEEN(const char *, thread, layout->c_frame) : thread;
    const char *frame = holder ? SEEN(const char *, holder, layout->innermost) : nullptr;
    for (int depth = 0; frame && depth < MAX_FRAMES; depth++) {
        put_frame(pen, view, frame);
        frame = SEEN(const char *, frame, layout->caller);
    }
}

uintptr_t kt_python_frames(struct kt_pen *pen)
{
    const char *thread = python.layout && python.is_running() ? python.this_thread() : nullptr;
    if (!thread)
        return 0;
    struct view view;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    view.copies_from = tid == getpid() ? 0 : tid;
    memset(view.starts, 0xff, sizeof view.starts);
    const char *start = pen->at;
    put_frames(pen, &view, thread);
    return pen->at == start ? 0 : python.evaluator;
}
