/* Blocks in known places. Tests find each line by its comment. */

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

#define APART [[gnu::noinline]]

static thread_local int64_t nap_ns = LONG_NS;

/* The stand-in driver naps while it waits. This makes that one nap, of a chosen length. */
int usleep(useconds_t)
{
    for (int64_t end_ns = standin_now() + nap_ns; standin_now() < end_ns;)
        continue;
    return 0;
}

static void keep_busy(void)
{
    launch_on(nullptr, nap_ns * 9 / 10);
}

APART static void synchronise(void)
{
    keep_busy();
    errno = EDOM;
    cuCtxSynchronize(); /* the sync */
    REQUIRE(errno == EDOM);
}

APART static void release(void)
{
    keep_busy();
    cuMemFree(1); /* the free */
}

static void set_nap(long microseconds)
{
    nap_ns = microseconds * 1000;
}

/* Both stacks are equally deep, and differ in one frame. */
static void alternate(long rounds)
{
    while (rounds--) {
        synchronise(); /* the first */
        synchronise(); /* the second */
    }
}

static void free_often(long rounds)
{
    while (rounds--)
        release(); /* the loop of frees */
}

static void launch(long count)
{
    while (count--)
        launch_on(nullptr, 1);
}

// NOLINTNEXTLINE(misc-no-recursion)
APART static void descend(long depth)
{
    volatile char *room = alloca((size_t)depth + 1);
    *room = 0;
    if (depth)
        descend(depth - 1); /* the descent */
    else
        synchronise();
}

static void block_in_library(long)
{
    void *library = dlopen("./libblock.so", RTLD_NOW);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "block"))(); /* the call of the library */
    dlclose(library);
}

static void on_signal(int)
{
    synchronise();
}

static void block_in_handler(long rounds)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, nullptr);
    while (rounds--)
        raise(SIGUSR1); /* the signal */
}

/* As a JIT compiler's, this code is in no file. Where the CPU can, it is also unreadable. */
static void block_in_made_code(long)
{
    static const unsigned char calls_argument[] = {0x50, 0xff, 0xd7, 0x58, 0xc3}; /* x86-64 */
    void *code = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, calls_argument, sizeof calls_argument);
    REQUIRE(mprotect(code, 4096, PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))code)(synchronise);
}

static void *alternate_on_thread(void *rounds)
{
    alternate((long)rounds);
    return nullptr;
}

static void block_on_threads(long rounds)
{
    pthread_t other = start_thread(alternate_on_thread, (void *)rounds);
    alternate(rounds);
    pthread_join(other, nullptr);
}

static void fork_while_blocking(long forks)
{
    start_thread(alternate_on_thread, (void *)1000000);
    while (forks--) {
        usleep(0);
        if (fork() == 0) {
            alarm(10);
            _exit(!dlopen("libm.so.6", RTLD_NOW));
        }
        int status;
        REQUIRE(wait(&status) > 0 && status == 0);
    }
}

int main(int, char **argv)
{
    static const struct scenario scenarios[] = {
        {"nap", set_nap},
        {"alternate", alternate},
        {"free", free_often},
        {"launch", launch},
        {"descend", descend},
        {"library", block_in_library},
        {"handler", block_in_handler},
        {"made", block_in_made_code},
        {"threads", block_on_threads},
        {"fork", fork_while_blocking},
        {nullptr, nullptr},
    };
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    return run_scenarios(argv, scenarios);
}
