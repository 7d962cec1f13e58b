#include "labels.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "clock.h"
#include "drops.h"
#include "text.h"

enum { LABELS = 1024 };

/* Once it is full, each new label takes the place of the oldest. */
static struct table {
    _Atomic size_t added;
    _Atomic uintptr_t keys[LABELS]; /* A thread's id or a stream's handle; 0 for none. */
    struct label {
        _Atomic uint32_t id; /* In this recording; unknown for a stream that it has not seen. */
        _Atomic int64_t due_since_ns; /* 0 once it is written. */
        char name[KT_LABEL_BYTES];
    } labels[LABELS];
} threads, streams;

static _Atomic uint64_t drops;

/* Guards the names and the adding of labels. Nothing is waited for under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t count_of(const struct table *table)
{
    size_t added = table->added;
    return MIN(added, LABELS);
}

/* LABELS if there is none. */
static size_t find(const struct table *table, uintptr_t key)
{
    for (size_t i = 0, count = count_of(table); i < count; i++)
        if (table->keys[i] == key)
            return i;
    return LABELS;
}

static void set(struct table *table, uintptr_t key, uint32_t id, const char *name)
{
    pthread_mutex_lock(&lock);
    size_t index = find(table, key);
    if (index == LABELS) {
        index = table->added++ % LABELS;
        drops += table->keys[index] && table->labels[index].due_since_ns;
        table->labels[index].id = id;
        table->keys[index] = key;
    }
    KT_FORMAT(table->labels[index].name, "%s", name);
    table->labels[index].due_since_ns = kt_now();
    pthread_mutex_unlock(&lock);
}

void kt_label_thread(uint32_t tid, const char *name)
{
    set(&threads, tid, tid, name);
}

void kt_label_backward_thread(uint32_t tid)
{
    static const char prefix[] = "pt_autograd_";
    char name[16];
    if (prctl(PR_GET_NAME, name) == 0 && strncmp(name, prefix, sizeof prefix - 1) == 0)
        kt_label_thread(tid, name);
}

void kt_label_stream(const void *handle, const char *name)
{
    set(&streams, (uintptr_t)handle, KT_UNKNOWN, name);
}

void kt_labels_note_stream(const void *handle, uint32_t id)
{
    size_t index = id == KT_UNKNOWN ? LABELS : find(&streams, (uintptr_t)handle);
    if (index < LABELS && atomic_exchange(&streams.labels[index].id, id) != id)
        streams.labels[index].due_since_ns = kt_now();
}

/* The name stays, for the worker to give to the id that it has. */
void kt_labels_forget_stream(const void *handle)
{
    size_t index = find(&streams, (uintptr_t)handle);
    if (index < LABELS)
        atomic_compare_exchange_strong(&streams.keys[index], &(uintptr_t){(uintptr_t)handle}, 0);
}

static void restate(struct table *table)
{
    int64_t now_ns = kt_now();
    for (size_t i = 0; i < count_of(table); i++)
        atomic_compare_exchange_strong(&table->labels[i].due_since_ns, &(int64_t){}, now_ns);
}

void kt_labels_restate(void)
{
    restate(&threads);
    restate(&streams);
}

void kt_labels_start(void)
{
    for (size_t i = 0; i < count_of(&streams); i++)
        streams.labels[i].id = KT_UNKNOWN;
    kt_labels_restate();
}

void kt_labels_forget_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < count_of(&threads); i++)
        threads.keys[i] = 0;
    threads.added = 0;
    drops = 0;
}

static void drain(struct kt_writer *writer, struct table *table, int64_t since_ns)
{
    for (struct label *label = table->labels; label < table->labels + count_of(table); label++) {
        if (!label->due_since_ns || label->id == KT_UNKNOWN)
            continue;
        char name[KT_LABEL_BYTES];
        struct kt_event event = kt_unknown_event;
        pthread_mutex_lock(&lock);
        int64_t due_since_ns = atomic_exchange(&label->due_since_ns, 0);
        *(table == &streams ? &event.stream : &event.tid) = label->id;
        KT_FORMAT(name, "%s", label->name);
        pthread_mutex_unlock(&lock);
        event.kind = KT_LABEL;
        event.start_ns = event.end_ns = MAX(due_since_ns, since_ns);
        kt_writer_add(writer, &event, name);
    }
}

void kt_labels_drain(struct kt_writer *writer, int64_t since_ns)
{
    drain(writer, &threads, since_ns);
    drain(writer, &streams, since_ns);
    kt_count_drops(KT_DROP_LABELS_TOO_MANY, atomic_exchange(&drops, 0));
}
