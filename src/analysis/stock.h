#ifndef KT_ANALYSIS_STOCK_H
#define KT_ANALYSIS_STOCK_H

#include <stddef.h>

/* Objects of one size, side by side in huge pages: a deep queue keeps so many calls waiting that
 * each visit to one would otherwise miss the TLB. All zeros is an empty one. */
struct kt_stock {
    struct kt_stock_link {
        struct kt_stock_link *next;
    } *unused, *slabs;
    char *fresh, *end;
};

void *kt_stock_take_fresh(struct kt_stock *stock, size_t bytes);

/* It is not cleared. */
static inline void *kt_stock_take(struct kt_stock *stock, size_t bytes)
{
    struct kt_stock_link *object = stock->unused;
    if (!object)
        return kt_stock_take_fresh(stock, bytes);
    stock->unused = object->next;
    return object;
}

static inline void kt_stock_give_back(struct kt_stock *stock, void *object)
{
    struct kt_stock_link *link = object;
    link->next = stock->unused;
    stock->unused = link;
}

void kt_stock_release(struct kt_stock *stock);

#endif /* KT_ANALYSIS_STOCK_H */
