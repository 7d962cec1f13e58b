#include "stacks.h"

#include <pthread.h>
#include <sys/param.h>

#include "drops.h"
#include "modules.h"
#include "pool.h"
#include "python.h"

enum { STACKS = 512, TEXT_BYTES = 32768, PYTHON_BYTES = 20480 };

/* A call this long always gets its stack. Shorter ones share a 400th of their thread's time. */
constexpr int64_t LONG_BLOCK_NS = KT_MILLISECOND;
constexpr int64_t MOST_CREDIT_NS = KT_MILLISECOND;
enum { TIME_PER_CREDIT = 400 };

/* The text is made on the spot: by the time that the worker comes, a library may be unloaded and a
 * code object freed. Few of these pages are ever touched. */
static char texts[STACKS][TEXT_BYTES];
static atomic_bool is_taken[STACKS];

void kt_stacks_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, kt_modules_start);
    kt_python_start();
}

static uint32_t roll(struct kt_stack_taker *taker)
{
    taker->dice = taker->dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(taker->dice >> 32);
}

/* The less credit, the less likely. A fixed threshold would fall in step with a loop, and could
 * always pick the same one of its calls. */
static bool can_afford(struct kt_stack_taker *taker, int64_t now_ns)
{
    int64_t earned_ns = (now_ns - taker->credited_at_ns) / TIME_PER_CREDIT;
    taker->credit_ns = MIN(taker->credit_ns + earned_ns, MOST_CREDIT_NS);
    taker->credited_at_ns = now_ns;
    return roll(taker) % (MOST_CREDIT_NS / 2) < taker->credit_ns;
}

static void write_stack(struct kt_walks *walks, char *text)
{
    struct kt_pen pen = {.at = text, .end = text + PYTHON_BYTES};
    uintptr_t interpreter = kt_python_frames(&pen);
    pen = (struct kt_pen){.at = pen.at, .end = text + TEXT_BYTES - 1};
    if (kt_modules_begin_searches()) {
        kt_native_frames(walks, interpreter, &pen);
        kt_modules_end_searches();
    }
    *pen.at = '\0';
}

uint16_t kt_stack_take(struct kt_stack_taker *taker, int64_t start_ns, int64_t end_ns)
{
    bool is_long = end_ns - start_ns >= LONG_BLOCK_NS;
    if (!is_long && !can_afford(taker, end_ns))
        return 0;
    size_t index = kt_pool_take(is_taken, STACKS);
    if (index == STACKS) {
        if (!kt_requests.stop)
            kt_count_drops(KT_DROP_STACKS_BEHIND, 1);
        return 0;
    }
    write_stack(&taker->walks, texts[index]);
    if (!is_long) /* A thread that lost its CPU meanwhile is not in debt for long. */
        taker->credit_ns -= MIN(kt_now() - end_ns, MOST_CREDIT_NS / 2);
    return (uint16_t)(index + 1);
}

const char *kt_stack_borrow_text(uint16_t stack)
{
    return stack ? texts[stack - 1] : nullptr;
}

void kt_stack_release(uint16_t stack)
{
    if (stack)
        is_taken[stack - 1] = false;
}
