#include "python.h"

#include <dlfcn.h>
#include <string.h>

#include "symbols.h"
#include "text.h"

enum { MAX_FRAMES = 128, INSTRUCTION_BYTES = 2 };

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
        return NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (kt_starts_with(version, layouts[i].version) &&
            FIELD(size_t, python.code_type, TYPE_SIZE) == layouts[i].code_size)
            return &layouts[i];
    return NULL;
}

void kt_python_start(void)
{
    void *library = RTLD_DEFAULT;
    if (python.is_running || (!kt_find_symbol(library, "Py_IsInitialized") &&
                              !(library = kt_open_loaded("/libpython3"))))
        return;
#define FIND(variable, name) ((variable) = (__typeof__(variable))kt_find_symbol(library, name))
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

static void put_frame(struct kt_pen *pen, const char *frame)
{
    const struct layout *layout = python.layout;
    if (layout->owner && FIELD(uint8_t, frame, layout->owner) >= layout->first_hidden_owner)
        return;
    const uintptr_t tag_bits = 3;
    const char *code = (const char *)(FIELD(uintptr_t, frame, layout->code) & ~tag_bits);
    if (!code || POINTER(code, OBJECT_TYPE) != python.code_type)
        return;
    int offset = layout->counts_instructions
                     ? FIELD(int, frame, layout->instruction) * INSTRUCTION_BYTES
                     : (int)(POINTER(frame, layout->instruction) - (code + layout->code_size));
    int line = python.line_of(code, offset);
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

/* An interpreter that ends says so first, and then frees the frames of its daemon threads. */
uintptr_t kt_python_frames(struct kt_pen *pen)
{
    const struct layout *layout = python.layout;
    const char *holder = layout && python.is_running() ? python.this_thread() : NULL;
    if (holder && layout->c_frame)
        holder = POINTER(holder, layout->c_frame);
    const char *frame = holder ? POINTER(holder, layout->innermost) : NULL;
    const char *start = pen->at;
    for (int depth = 0; frame && depth < MAX_FRAMES && python.is_running(); depth++) {
        const char *caller = POINTER(frame, layout->caller);
        put_frame(pen, frame);
        frame = caller;
    }
    return pen->at == start ? 0 : python.evaluator;
}
