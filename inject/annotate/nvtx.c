/* NVTX's injection interface. Each library that uses NVTX has its own table of functions, and on
 * its first call has the library in NVTX_INJECTION64_PATH fill it. */

#define NVTX_NO_IMPL
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include "labels.h"
#include "pen.h"
#include "preload/export.h"
#include "ranges.h"
#include "registry.h"
#include "streams.h"

/* A text in any of NVTX's forms. */
struct message {
    int type;
    nvtxMessageValue_t value;
};

static struct message message_A(const char *text)
{
    return (struct message){NVTX_MESSAGE_TYPE_ASCII, {.ascii = text}};
}

static struct message message_W(const wchar_t *text)
{
    return (struct message){NVTX_MESSAGE_TYPE_UNICODE, {.unicode = text}};
}

/* Every version of the structure has these fields, so its `size`, which may be unset, is ignored.
 */
static struct message message_Ex(const nvtxEventAttributes_t *attributes)
{
    return attributes ? (struct message){attributes->messageType, attributes->message}
                      : message_A(nullptr);
}

/* Returns the length of what fitted. */
static size_t spell(struct message message, char *out, size_t size)
{
    struct kt_pen pen = {.at = out, .end = out + size - 1};
    if (message.type == NVTX_MESSAGE_TYPE_UNICODE) {
        for (const wchar_t *at = message.value.unicode; at && *at && !pen.is_full; at++)
            kt_pen_character(&pen, (uint32_t)*at);
    } else if ((message.type == NVTX_MESSAGE_TYPE_ASCII && message.value.ascii) ||
               (message.type == NVTX_MESSAGE_TYPE_REGISTERED &&
                kt_registry_has(message.value.registered))) {
        kt_pen_text(&pen, message.value.ascii);
    }
    *pen.at = '\0';
    return (size_t)(pen.at - out);
}

static const char *domain_name(nvtxDomainHandle_t domain)
{
    return domain && kt_registry_has(domain) ? (const char *)domain : nullptr;
}

static struct kt_remark *fill(struct kt_remark *remark, nvtxDomainHandle_t domain,
                              struct message message)
{
    remark->domain = domain_name(domain);
    remark->name_length = (uint16_t)spell(message, remark->name, sizeof remark->name);
    return remark;
}

static void mark(nvtxDomainHandle_t domain, struct message message)
{
    struct kt_remark remark;
    kt_mark(fill(&remark, domain, message));
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, struct message message)
{
    struct kt_remark remark;
    return kt_range_start(fill(&remark, domain, message));
}

static int push(nvtxDomainHandle_t domain, struct message message)
{
    struct kt_remark remark;
    return kt_range_push(fill(&remark, domain, message));
}

static void *register_text(struct message message)
{
    char text[KT_REMARK_NAME_BYTES];
    spell(message, text, sizeof text);
    return (void *)kt_registry_add(text);
}

/* Programs also pass pthread_self(). */
static void name_thread(uint32_t tid, struct message message)
{
    char name[KT_LABEL_BYTES];
    spell(message, name, sizeof name);
    kt_label_thread(tid == (uint32_t)pthread_self() ? kt_own_tid() : tid, name);
}

static void name_stream(CUstream stream, struct message message)
{
    char name[KT_LABEL_BYTES];
    spell(message, name, sizeof name);
    kt_label_stream(kt_stream_resolve(stream, false), name);
    kt_streams_forget_handles();
}

#define DEFINE_EVENTS(form, type)                                                                  \
    static void Mark##form(const type *text)                                                       \
    {                                                                                              \
        mark(nullptr, message_##form(text));                                                       \
    }                                                                                              \
    static nvtxRangeId_t RangeStart##form(const type *text)                                        \
    {                                                                                              \
        return start(nullptr, message_##form(text));                                               \
    }                                                                                              \
    static int RangePush##form(const type *text)                                                   \
    {                                                                                              \
        return push(nullptr, message_##form(text));                                                \
    }
DEFINE_EVENTS(A, char)
DEFINE_EVENTS(W, wchar_t)
DEFINE_EVENTS(Ex, nvtxEventAttributes_t)

#define DEFINE_NAMING(form, type)                                                                  \
    static void NameOsThread##form(uint32_t tid, const type *text)                                 \
    {                                                                                              \
        name_thread(tid, message_##form(text));                                                    \
    }                                                                                              \
    static void NameCuStream##form(CUstream stream, const type *text)                              \
    {                                                                                              \
        name_stream(stream, message_##form(text));                                                 \
    }                                                                                              \
    static nvtxDomainHandle_t DomainCreate##form(const type *text)                                 \
    {                                                                                              \
        return register_text(message_##form(text));                                                \
    }                                                                                              \
    static nvtxStringHandle_t DomainRegisterString##form(nvtxDomainHandle_t, const type *text)     \
    {                                                                                              \
        return register_text(message_##form(text));                                                \
    }
DEFINE_NAMING(A, char)
DEFINE_NAMING(W, wchar_t)

static int RangePop(void)
{
    return kt_range_pop(nullptr);
}

static void DomainMarkEx(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    mark(domain, message_Ex(attributes));
}

static nvtxRangeId_t DomainRangeStartEx(nvtxDomainHandle_t domain,
                                        const nvtxEventAttributes_t *attributes)
{
    return start(domain, message_Ex(attributes));
}

static void DomainRangeEnd(nvtxDomainHandle_t, nvtxRangeId_t id)
{
    kt_range_end(id);
}

static int DomainRangePushEx(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    return push(domain, message_Ex(attributes));
}

static int DomainRangePop(nvtxDomainHandle_t domain)
{
    return kt_range_pop(domain_name(domain));
}

#define HOOK_AS(module, name, function)                                                            \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function)}
#define HOOK(module, name) HOOK_AS(module, name, name)
#define HOOKS(module, name) HOOK(module, name##A), HOOK(module, name##W)

/* NVTX makes the other functions do nothing. */
static const struct hook {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} hooks[] = {
    HOOKS(CORE, Mark),
    HOOK(CORE, MarkEx),
    HOOKS(CORE, RangeStart),
    HOOK(CORE, RangeStartEx),
    HOOK_AS(CORE, RangeEnd, kt_range_end),
    HOOKS(CORE, RangePush),
    HOOK(CORE, RangePushEx),
    HOOK(CORE, RangePop),
    HOOKS(CORE, NameOsThread),
    HOOK(CORE2, DomainMarkEx),
    HOOK(CORE2, DomainRangeStartEx),
    HOOK(CORE2, DomainRangeEnd),
    HOOK(CORE2, DomainRangePushEx),
    HOOK(CORE2, DomainRangePop),
    HOOKS(CORE2, DomainRegisterString),
    HOOKS(CORE2, DomainCreate),
    HOOKS(CUDA, NameCuStream),
    HOOK_AS(CUDART, NameCudaStreamA, NameCuStreamA),
    HOOK_AS(CUDART, NameCudaStreamW, NameCuStreamW),
};

KT_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    int saved_errno = errno;
    kt_ranges_prepare();
    errno = saved_errno;
    for (const struct hook *hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks; hook++) {
        NvtxFunctionTable table;
        unsigned size; /* Tables have one more entry than this, which is nullptr. */
        if (callbacks->GetModuleFunctionTable(hook->module, &table, &size) && hook->id <= size &&
            table[hook->id])
            *table[hook->id] = hook->function;
    }
    return 1;
}
