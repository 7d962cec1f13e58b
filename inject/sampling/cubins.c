#include "cubins.h"

#include <pthread.h>
#include <stdlib.h>

#include "../clock.h"
#include "../cuda_library.h"
#include "../text.h"
#include "cubin.h"

constexpr int64_t LINGERING_NS = 2 * KT_SECOND;

enum { BUCKETS = 1024, MOST_BYTES = 256 << 20 };

struct module {
    struct module *next;
    struct kt_cubin *cubin;
    uint64_t checksum;
    size_t loads;
    int64_t unloaded_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* No other is taken under it. */
static struct module *buckets[BUCKETS];
static size_t held_bytes;

static uint64_t checksum_of(const CUpti_ModuleResourceData *module)
{
    CUpti_GetCubinCrcParams params = {CUpti_GetCubinCrcParamsSize, module->cubinSize,
                                      module->pCubin, 0};
    kt_cuda.cuptiGetCubinCrc(&params);
    return params.cubinCrc;
}

static struct module *find(uint64_t checksum)
{
    struct module *module = buckets[checksum % BUCKETS];
    while (module && module->checksum != checksum)
        module = module->next;
    return module;
}

static void forget_unloaded(void)
{
    static int64_t next_ns;
    int64_t now_ns = kt_now();
    if (now_ns < next_ns)
        return;
    next_ns = now_ns + LINGERING_NS / 8;
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct module **link = &buckets[i], *module; (module = *link);) {
            if (module->loads || now_ns - module->unloaded_ns < LINGERING_NS) {
                link = &module->next;
                continue;
            }
            *link = module->next;
            held_bytes -= kt_cubin_bytes(module->cubin);
            kt_cubin_destroy(module->cubin);
            free(module);
        }
    }
}

static struct module *add(const CUpti_ModuleResourceData *loaded, uint64_t checksum)
{
    forget_unloaded();
    struct module *module = held_bytes < MOST_BYTES ? calloc(1, sizeof *module) : nullptr;
    if (!module || !(module->cubin = kt_cubin_create(loaded->pCubin, loaded->cubinSize))) {
        free(module);
        return nullptr;
    }
    held_bytes += kt_cubin_bytes(module->cubin);
    module->checksum = checksum;
    module->next = buckets[checksum % BUCKETS];
    return buckets[checksum % BUCKETS] = module;
}

void kt_cubins_load(const CUpti_ModuleResourceData *loaded)
{
    uint64_t checksum = checksum_of(loaded);
    pthread_mutex_lock(&lock);
    struct module *module = find(checksum);
    if (module || (module = add(loaded, checksum)))
        module->loads++;
    pthread_mutex_unlock(&lock);
}

void kt_cubins_unload(const CUpti_ModuleResourceData *unloaded)
{
    uint64_t checksum = checksum_of(unloaded);
    pthread_mutex_lock(&lock);
    struct module *module = find(checksum);
    if (module && module->loads && --module->loads == 0)
        module->unloaded_ns = kt_now();
    pthread_mutex_unlock(&lock);
}

bool kt_cubins_locate(const CUpti_PCSamplingPCData *instruction, struct kt_location *location)
{
    struct kt_place place = {"", "", "", 0};
    bool is_known = false;
    pthread_mutex_lock(&lock);
    struct module *module = find(instruction->cubinCrc);
    if (module) {
        held_bytes -= kt_cubin_bytes(module->cubin);
        is_known = kt_cubin_locate(module->cubin, instruction->functionIndex,
                                   instruction->functionName, instruction->pcOffset, &place);
        held_bytes += kt_cubin_bytes(module->cubin);
    }
    KT_FORMAT(location->detail, "%.*s%s%s%s%s", 2 * PATH_MAX, place.function,
              place.line ? "\t" : "", place.folder, *place.folder ? "/" : "", place.file);
    pthread_mutex_unlock(&lock);
    location->line = place.line;
    return is_known;
}
