#ifndef KT_PLACES_CELLS_H
#define KT_PLACES_CELLS_H

#include "report/places/stacks.h"
#include "report/table.h"

/* Four cells for a site, which may be NULL. `title` is that of the first. */
#define KT_SITE_CELLS(title, site)                                                                 \
    kt_text_cell("site", title, (site) ? (site)->text : NULL),                                     \
        kt_text_cell("file", NULL, (site) ? (site)->frame.file : NULL),                            \
        kt_id_cell("line", NULL, (site) && (site)->frame.line ? (site)->frame.line : KT_UNKNOWN),  \
        kt_text_cell("function", NULL, (site) ? (site)->frame.function : NULL)

#endif /* KT_PLACES_CELLS_H */
