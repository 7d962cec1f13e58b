#ifndef KT_PLACES_CELLS_H
#define KT_PLACES_CELLS_H

#include "report/places/stacks.h"
#include "report/table.h"

/* Four cells for a site, which may be nullptr. `title` is that of the first. */
#define KT_SITE_CELLS(title, site)                                                                 \
    kt_text_cell("site", title, (site) ? (site)->text : nullptr),                                  \
        kt_text_cell("file", nullptr, (site) ? (site)->frame.file : nullptr),                      \
        kt_id_cell("line", nullptr,                                                                \
                   (site) && (site)->frame.line ? (site)->frame.line : KT_UNKNOWN),                \
        kt_text_cell("function", nullptr, (site) ? (site)->frame.function : nullptr)

#endif /* KT_PLACES_CELLS_H */
