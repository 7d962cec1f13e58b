#include "base/relay.h"

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>

/* Waking a thread is dear, so each side sleeps until there are several batches for it. */
enum { WAKING_BATCHES = KT_RELAY_BATCHES / 2 };

struct kt_relay {
    void (*work)(void *context, void *batch);
    void *context;
    char *batches;
    size_t batch_bytes;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock; /* Guards the rest, though the caller, who sets `given`, may read it. */
    pthread_cond_t wakes_caller, wakes_thread;
    uint64_t given, done;
    uint64_t awaited; /* The caller sleeps until so many are done. */
    bool is_closed;
};

static void *batch_at(const struct kt_relay *relay, uint64_t position)
{
    return relay->batches + position % KT_RELAY_BATCHES * relay->batch_bytes;
}

static void *run(void *argument)
{
    struct kt_relay *relay = argument;
    pthread_mutex_lock(&relay->lock);
    while (!relay->is_closed) {
        if (relay->done == relay->given) {
            pthread_cond_wait(&relay->wakes_thread, &relay->lock);
            continue;
        }
        void *batch = batch_at(relay, relay->done);
        pthread_mutex_unlock(&relay->lock);
        relay->work(relay->context, batch);
        pthread_mutex_lock(&relay->lock);
        if (++relay->done == relay->awaited)
            pthread_cond_signal(&relay->wakes_caller);
    }
    pthread_mutex_unlock(&relay->lock);
    return nullptr;
}

struct kt_relay *kt_relay_create(size_t batch_bytes, void (*work)(void *context, void *batch),
                                 void *context)
{
    struct kt_relay *relay = malloc(sizeof *relay);
    char *batches = calloc(KT_RELAY_BATCHES, batch_bytes);
    if (!relay || !batches) {
        free(relay);
        free(batches);
        return nullptr;
    }
    *relay = (struct kt_relay){
        .work = work,
        .context = context,
        .batches = batches,
        .batch_bytes = batch_bytes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wakes_caller = PTHREAD_COND_INITIALIZER,
        .wakes_thread = PTHREAD_COND_INITIALIZER,
    };
    cpu_set_t cpus;
    bool has_one_cpu = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
    relay->has_thread = !has_one_cpu && pthread_create(&relay->thread, nullptr, run, relay) == 0;
    return relay;
}

void kt_relay_destroy(struct kt_relay *relay, void (*release)(void *batch))
{
    kt_relay_finish(relay);
    if (relay->has_thread) {
        pthread_mutex_lock(&relay->lock);
        relay->is_closed = true;
        pthread_cond_signal(&relay->wakes_thread);
        pthread_mutex_unlock(&relay->lock);
        pthread_join(relay->thread, nullptr);
    }
    for (size_t i = 0; release && i < KT_RELAY_BATCHES; i++)
        release(batch_at(relay, i));
    free(relay->batches);
    free(relay);
}

void *kt_relay_borrow_batch(const struct kt_relay *relay)
{
    return batch_at(relay, relay->given);
}

/* With the lock held. */
static void await_work(struct kt_relay *relay, uint64_t count)
{
    relay->awaited = count;
    pthread_cond_signal(&relay->wakes_thread);
    while (relay->done < count) {
        if (relay->has_thread)
            pthread_cond_wait(&relay->wakes_caller, &relay->lock);
        else
            relay->work(relay->context, batch_at(relay, relay->done++));
    }
}

void *kt_relay_pass(struct kt_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    const uint64_t pending = ++relay->given - relay->done;
    if (pending == KT_RELAY_BATCHES)
        await_work(relay, relay->done + WAKING_BATCHES);
    else if (pending == WAKING_BATCHES)
        pthread_cond_signal(&relay->wakes_thread);
    pthread_mutex_unlock(&relay->lock);
    return kt_relay_borrow_batch(relay);
}

void kt_relay_finish(struct kt_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    await_work(relay, relay->given);
    pthread_mutex_unlock(&relay->lock);
}

void kt_relay_await_caller(struct kt_relay *relay)
{
    if (!relay->has_thread)
        return;
    pthread_mutex_lock(&relay->lock);
    while (relay->awaited <= relay->done)
        pthread_cond_wait(&relay->wakes_thread, &relay->lock);
    pthread_mutex_unlock(&relay->lock);
}
