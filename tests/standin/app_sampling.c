/* The test program's steps for sampling. */

#include <dlfcn.h>
#include <string.h>

#include "app.h"
#include "standin.h"

enum { INSTRUCTION_BYTES = 16 };

static char cubin[1 << 20];
static size_t cubin_size;

#define IN_CUPTI(function)                                                                         \
    ((typeof(function) *)dlsym(dlopen(getenv("KTRACE_CUPTI"), RTLD_LAZY), #function))

/* module=CUBIN: later samples fall in it. */
static void load_module(char **words)
{
    FILE *file = fopen(words[0], "rb");
    REQUIRE(file);
    cubin_size = fread(cubin, 1, sizeof cubin, file);
    fclose(file);
    standin_tell_of_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, cubin, cubin_size);
}

static void unload_module(char **)
{
    standin_tell_of_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, cubin, cubin_size);
    memset(cubin, 0, cubin_size);
}

/* samples=KERNEL,SYMBOL,OFFSET,REASON,COUNT[,INSTRUCTIONS] */
static void add_samples(char **words)
{
    typeof(standin_add_samples) *add = IN_CUPTI(standin_add_samples);
    struct standin_samples samples = {words[0], (uint32_t)number(words[1]),
                                      (uint32_t)number(words[2]), words[3],
                                      (uint32_t)number(words[4])};
    for (long long left = *words[5] ? number(words[5]) : 1; left > 0; left--) {
        add(&samples);
        samples.offset += INSTRUCTION_BYTES;
    }
}

/* fail-sampling=RESULT: of the next request for samples. */
static void fail_sampling(char **words)
{
    IN_CUPTI(standin_fail_sampling)((CUptiResult)number(words[0]));
}

/* context=1|2 */
static void choose_context(char **words)
{
    standin_choose_context(number(words[0]) == 2);
}

const struct step sampling_steps[] = {
    {"context", choose_context}, {"fail-sampling", fail_sampling}, {"module", load_module},
    {"samples", add_samples},    {"unload", unload_module},        {},
};
