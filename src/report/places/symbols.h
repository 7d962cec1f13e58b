#ifndef KT_PLACES_SYMBOLS_H
#define KT_PLACES_SYMBOLS_H

#include "base/array.h"
#include "base/map.h"
#include "report/places/frame.h"

/* Turns return addresses into frames. A binary is opened when it is first needed. All zeros is an
 * empty one, and all that it gives lasts until it is released. */
struct kt_symbols {
    struct kt_catalog *texts; /* For kt_texts_keep. */
    struct kt_map modules;    /* By build id and path. */
    struct kt_map addresses;
    size_t open_modules;
};

struct kt_frames {
    KT_ARRAY(struct kt_frame) list;
};

/* What was inlined at a frame's address, innermost first, and then the function itself. The
 * frame's texts must be among the symbols' own. */
const struct kt_frames *kt_symbols_resolve(struct kt_symbols *symbols, struct kt_frame frame,
                                           int64_t traced_unix_ns);

void kt_symbols_release(struct kt_symbols *symbols);

#endif /* KT_PLACES_SYMBOLS_H */
