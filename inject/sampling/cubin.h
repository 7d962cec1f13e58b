#ifndef KT_CUBIN_H
#define KT_CUBIN_H

#include "line_table.h"

/* The symbols and lines of a GPU module, without its code. One thread at a time. */
struct kt_cubin;

/* Copies what it needs. An image that makes no sense has no symbols. nullptr if memory ran out. */
struct kt_cubin *kt_cubin_create(const void *image, size_t size);
void kt_cubin_destroy(struct kt_cubin *cubin);

/* The memory that it holds, which grows as kernels are looked into. */
size_t kt_cubin_bytes(const struct kt_cubin *cubin);

/* The texts last as long as the cubin, and are empty if unknown. */
struct kt_place {
    const char *function; /* Mangled; empty for the symbol's own code. */
    const char *folder, *file;
    uint32_t line; /* Or 0. */
};

/* Finds the instruction that lies `offset` bytes after the symbol of that index and name. False if
 * there is no such symbol, or memory ran out. */
bool kt_cubin_locate(struct kt_cubin *cubin, uint32_t symbol, const char *name, uint64_t offset,
                     struct kt_place *place);

#endif /* KT_CUBIN_H */
