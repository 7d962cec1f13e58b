#include "fit.h"

#include <stdatomic.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbols.h"

enum { SLOT_BITS = 14, PROBES = 8, ANSWER_MASK = 0xff, LEAST_REGISTERS = 16, REGISTER_UNIT = 8 };

/* Two hash tables that only fill. A slot holds a key's upper bits above its answer. */
typedef _Atomic uint64_t table[1 << SLOT_BITS];
static table asked;   /* By the function's handle, which is all that a launch can afford. */
static table answers; /* By what a kernel's record says of it. */

static typeof(cuOccupancyMaxActiveBlocksPerMultiprocessor) *count_blocks;
static typeof(cuFuncGetAttribute) *get_attribute;
static typeof(cuKernelGetFunction) *get_function;

[[gnu::tls_model("initial-exec")]] thread_local bool kt_fit_is_asking;

struct shape {
    uint32_t context, threads, dynamic_shared_bytes, static_shared_bytes, registers;
};

void kt_fit_start(void)
{
    void *driver = count_blocks ? nullptr : kt_open_loaded("/libcuda.so");
    if (!driver)
        return;
    get_attribute = kt_find_symbol(driver, "cuFuncGetAttribute");
    get_function = kt_find_symbol(driver, "cuKernelGetFunction");
    if (get_attribute && get_function)
        count_blocks = kt_find_symbol(driver, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
}

/* The slot that has the key, or else a free one, or else nullptr. */
static _Atomic uint64_t *find(table slots, uint64_t key)
{
    for (uint64_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *slot = &slots[((key >> (64 - SLOT_BITS)) + i) % (1 << SLOT_BITS)];
        uint64_t held = *slot;
        if (!held || (held ^ key) <= ANSWER_MASK)
            return slot;
    }
    return nullptr;
}

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* What a launch call tells of the shape, as one number. */
static uint64_t launch_bits(struct shape shape)
{
    return (uint64_t)shape.context << 40 | (uint64_t)shape.dynamic_shared_bytes << 12 |
           shape.threads;
}

/* A record gives the registers that are allocated, and the driver those that are used. */
static uint64_t key_of(const char *name, struct shape shape)
{
    uint64_t registers = roundup(MAX(shape.registers, LEAST_REGISTERS), REGISTER_UNIT);
    uint64_t seed =
        launch_bits(shape) * GOLDEN_RATIO + (registers << 32 | shape.static_shared_bytes);
    return (XXH3_64bits(name, strlen(name)) + seed) * GOLDEN_RATIO;
}

static void ask_driver(CUfunction function, const char *name, struct shape shape)
{
    int registers, shared_bytes, blocks;
    /* The runtime launches a CUkernel, which stands for one function in each context. */
    if (get_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function) &&
        (get_function(&function, (CUkernel)function) ||
         get_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function)))
        return;
    if (get_attribute(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function) ||
        count_blocks(&blocks, function, (int)shape.threads, shape.dynamic_shared_bytes) ||
        blocks < 1 || blocks > ANSWER_MASK)
        return;
    shape.registers = (uint32_t)registers;
    shape.static_shared_bytes = (uint32_t)shared_bytes;
    uint64_t key = key_of(name, shape);
    _Atomic uint64_t *slot = find(answers, key);
    if (slot)
        *slot = (key & ~(uint64_t)ANSWER_MASK) | (uint64_t)blocks;
}

#define SHAPE(launch)                                                                              \
    ((struct shape){.threads = (launch)->blockDimX * (launch)->blockDimY * (launch)->blockDimZ,    \
                    .dynamic_shared_bytes = (launch)->sharedMemBytes})

static_assert(offsetof(cuLaunchKernel_params, sharedMemBytes) ==
                  offsetof(cuLaunchCooperativeKernel_params, sharedMemBytes),
              "the two start alike");

void kt_fit_note_launch(bool has_config, const CUpti_CallbackData *data)
{
    if (*(const CUresult *)data->functionReturnValue != CUDA_SUCCESS)
        return;
    const cuLaunchKernel_params *plain = data->functionParams;
    const cuLaunchKernelEx_params *configured = data->functionParams;
    CUfunction function = has_config ? configured->f : plain->f;
    struct shape shape = has_config ? SHAPE(configured->config) : SHAPE(plain);
    shape.context = data->contextUid;

    uint64_t key = ((uintptr_t)function * GOLDEN_RATIO + launch_bits(shape)) * GOLDEN_RATIO;
    _Atomic uint64_t *slot = find(asked, key);
    if (!slot || *slot)
        return;
    *slot = key | 1;
    kt_fit_is_asking = true;
    if (count_blocks && data->symbolName)
        ask_driver(function, data->symbolName, shape);
    kt_fit_is_asking = false;
}

uint32_t kt_fit_of(const struct kt_event *kernel, const char *name)
{
    const struct shape shape = {
        kernel->context,
        kernel->block[0] * kernel->block[1] * kernel->block[2],
        kernel->dynamic_shared_bytes,
        kernel->static_shared_bytes,
        kernel->registers,
    };
    _Atomic uint64_t *slot = name ? find(answers, key_of(name, shape)) : nullptr;
    uint32_t blocks = slot ? *slot & ANSWER_MASK : 0;
    return blocks ? blocks : KT_UNKNOWN;
}
