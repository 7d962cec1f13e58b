#ifndef KT_NAMES_H
#define KT_NAMES_H

#include "analysis/result.h"
#include "base/array.h"
#include "base/map.h"

/* A trace's names as people read them, made when first asked for. Start with only `trace` set. */
struct kt_names {
    const struct kt_trace *trace;
    KT_ARRAY(struct kt_name *) made;
    struct kt_map thread_labels, stream_labels; /* By process and id. */
};

struct kt_name {
    char *full;  /* Demangled. */
    char *brief; /* Without its return type, parameters and namespaces. */
};

/* For a symbol that is not among the trace's names. */
struct kt_name *kt_name_create(const char *symbol);

/* Accepts nullptr. */
void kt_name_destroy(struct kt_name *name);

/* nullptr for an unknown name. */
const struct kt_name *kt_names_borrow(struct kt_names *names, uint32_t name);

/* Takes each KT_LABEL event. */
void kt_names_add_label(struct kt_names *names, const struct kt_event *label);

/* The name that the program last gave it, as far as the trace has been read; or nullptr. The text
 * lasts as long as the trace. */
const char *kt_names_of_thread(const struct kt_names *names, uint32_t process, uint32_t tid);
const char *kt_names_of_stream(const struct kt_names *names, uint32_t process, uint32_t stream);

void kt_names_release(struct kt_names *names);

/* For a sentence: a kernel's or a call's name, cut to a sensible length, or "a copy". */
struct kt_phrase {
    char text[256];
};
struct kt_phrase kt_names_describe(struct kt_names *names, const struct kt_work *work);

/* "rank 3 (pid 1234 on node7)", as far as it is known. */
struct kt_phrase kt_names_describe_process(const struct kt_names *names, uint32_t process);

#endif /* KT_NAMES_H */
