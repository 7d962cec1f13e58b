#include "analysis/stock.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "analysis/must.h"

enum { SLAB_BYTES = 2 << 20, CACHE_LINE_BYTES = 64 };

void *kt_stock_take_fresh(struct kt_stock *stock, size_t bytes)
{
    bytes = roundup(bytes, CACHE_LINE_BYTES);
    if (!stock->slabs || (size_t)(stock->end - stock->fresh) < bytes) {
        struct kt_stock_link *slab = aligned_alloc(SLAB_BYTES, SLAB_BYTES);
        kt_must(slab != nullptr);
        if (stock->slabs) /* Most traces touch only the start of the first. */
            madvise(slab, SLAB_BYTES, MADV_HUGEPAGE);
        slab->next = stock->slabs;
        stock->slabs = slab;
        stock->fresh = (char *)slab + CACHE_LINE_BYTES;
        stock->end = (char *)slab + SLAB_BYTES;
    }
    stock->fresh += bytes;
    return stock->fresh - bytes;
}

void kt_stock_release(struct kt_stock *stock)
{
    for (struct kt_stock_link *slab; (slab = stock->slabs); free(slab))
        stock->slabs = slab->next;
}
