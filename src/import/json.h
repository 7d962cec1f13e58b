#ifndef KT_JSON_H
#define KT_JSON_H

#include <stdint.h>

#include "import/import.h"
#include "import/words.h"

#define KT_MAX_JSON_DEPTH 256
#define KT_MAX_JSON_TOKEN_MIB 16

/* Gets a JSON text piece by piece. `depth` counts the containers around the piece. Each callback
 * that returns int returns 0, or -1 with the error filled. */
struct kt_json_handler {
    int (*open)(void *context, int depth, bool is_array);
    int (*close)(void *context, int depth);
    void (*key)(void *context, int depth, struct kt_word key);
    /* A string, or a number as it is spelled; null, true and false are empty. */
    int (*scalar)(void *context, int depth, struct kt_word value);
    /* After bad syntax, reading can go on at the next object whose first key is "ph". Returns the
     * text that reopens the array of such objects, or nullptr to give up. */
    const char *(*resume)(void *context);
};

struct kt_json_outcome {
    bool cut;               /* The text stops before its end. */
    uint64_t damaged_spots; /* Places where reading had to resume. */
};

/* Streams a plain or gzipped file through `handler`. Returns 0, or -1 with *err filled. */
int kt_json_read(const struct kt_import *import, const struct kt_json_handler *handler,
                 void *context, struct kt_json_outcome *outcome, struct kt_error *err);

#endif /* KT_JSON_H */
