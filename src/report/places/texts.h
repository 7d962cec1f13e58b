#ifndef KT_TEXTS_H
#define KT_TEXTS_H

#include "analysis/must.h"
#include "base/catalog.h"

/* A copy that is valid UTF-8, and has one address for equal texts. *texts starts as nullptr, and is
 * destroyed as a catalog. */
static inline const char *kt_texts_keep(struct kt_catalog **texts, const char *text, size_t length)
{
    if (!*texts)
        *texts = kt_catalog_create();
    kt_must(*texts != nullptr);
    uint32_t index = kt_catalog_add_name(*texts, text, length);
    kt_must(index != KT_UNKNOWN);
    return kt_catalog_borrow_trace(*texts)->names[index];
}

#endif /* KT_TEXTS_H */
