#ifndef KT_CUBINS_H
#define KT_CUBINS_H

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <limits.h>

/* The GPU modules that the program has loaded, known by their checksum. From any thread. */

void kt_cubins_load(const CUpti_ModuleResourceData *loaded);

/* It is kept a while, for the samples that are still on their way. */
void kt_cubins_unload(const CUpti_ModuleResourceData *unloaded);

/* A sample's `detail`, as docs/format.md has it, and its line or 0. */
struct kt_location {
    char detail[4 * PATH_MAX];
    uint32_t line;
};

/* False if the module is not known. The location is then empty. */
bool kt_cubins_locate(const CUpti_PCSamplingPCData *instruction, struct kt_location *location);

#endif /* KT_CUBINS_H */
