#ifndef KT_CATALOG_H
#define KT_CATALOG_H

#include "ktrace/trace.h"

/* Longer texts are cut to this many bytes. */
#define KT_MAX_TEXT_BYTES 65536

/* Builds the kt_trace that all of a reader's files share. It copies every text that it is given.
 * Times given to it are Unix nanoseconds. When memory runs out, a function returns KT_UNKNOWN,
 * nullptr or false. */
struct kt_catalog;

struct kt_catalog *kt_catalog_create(void);
void kt_catalog_destroy(struct kt_catalog *catalog);
const struct kt_trace *kt_catalog_borrow_trace(const struct kt_catalog *catalog);

/* Has `wait`, unless it is nullptr, called before a GPU or a loss is added. Nothing else changes
 * while the events of finished files are read. */
void kt_catalog_guard(struct kt_catalog *catalog, void (*wait)(void *context), void *context);

/* Equal texts get one index. Bytes that are not UTF-8 become '?'. */
uint32_t kt_catalog_add_name(struct kt_catalog *catalog, const char *text, size_t length);

uint32_t kt_catalog_add_process(struct kt_catalog *catalog, const struct kt_process *process);
bool kt_catalog_update_process(struct kt_catalog *catalog, uint32_t index,
                               const struct kt_process *process);

/* GPUs with one uuid get one index; one with no uuid is always new. */
uint32_t kt_catalog_add_gpu(struct kt_catalog *catalog, const struct kt_gpu *gpu);

/* A loss with no time or process. */
static inline struct kt_loss kt_loss_of(const char *kind, uint64_t count, const char *what,
                                        const char *why)
{
    return (struct kt_loss){kind, what, why, count, KT_NO_TIME, KT_NO_TIME, KT_UNKNOWN};
}

bool kt_catalog_add_loss(struct kt_catalog *catalog, const struct kt_loss *loss);

/* Makes the times of processes and losses count from `start_unix_ns`. Call it once. */
void kt_catalog_set_start(struct kt_catalog *catalog, int64_t start_unix_ns);

#endif /* KT_CATALOG_H */
