#ifndef KT_MODULES_H
#define KT_MODULES_H

#include <link.h>

#include "pen.h"

/* Finds the loaded ELF file that holds an address. */

struct kt_module {
    uintptr_t start, end;
    uintptr_t bias; /* Added to an address in the file, gives that in memory. */
    const char *name;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    const void *frame_index; /* Its .eh_frame_hdr, or nullptr. */
};

/* Call it before the rest. It takes the loader's lock. */
void kt_modules_start(void);

/* Searches go between these two. False, with no need to end, if they would be unsafe just now. */
bool kt_modules_begin_searches(void);
void kt_modules_end_searches(void);

/* The answer holds while the module stays loaded, as one that is on the caller's stack does. */
bool kt_module_find(uintptr_t address, struct kt_module *module);

/* Writes the last two fields of a native frame: the build id and the path. */
void kt_module_describe(const struct kt_module *module, struct kt_pen *pen);

#endif /* KT_MODULES_H */
