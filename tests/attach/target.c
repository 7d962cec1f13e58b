/* target MODE...: a program to attach to. In each mode it says "ready" and keeps at one thing until
 * SIGUSR1. Then it checks that nothing was disturbed, runs 10 kernels and says "done". */

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "app.h"
#include "standin.h"

constexpr int64_t SECOND = 1'000'000'000;

enum { KERNELS = 10, THREADS = 8, TRAP_BYTES = 123457, LONG_SECONDS = 1000 };

atomic_int is_poked;

static void note_poke(int)
{
    is_poked = 1;
}

static void say_ready(void)
{
    puts("ready");
}

static void launch(const char *name, CUstream stream)
{
    struct CUfunc_st kernel = {.name = name, .duration_ns = 100};
    for (int i = 0; i < KERNELS; i++)
        REQUIRE(cuLaunchKernel(&kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr) ==
                CUDA_SUCCESS);
    REQUIRE(cuStreamSynchronize(stream) == CUDA_SUCCESS);
}

/* The call must end for the signal, and for nothing else. */
#define DEFINE_WAIT(name, call)                                                                    \
    static void name(void)                                                                         \
    {                                                                                              \
        say_ready();                                                                               \
        REQUIRE((call) == -1 && errno == EINTR && is_poked);                                       \
    }

static sem_t never_posted;
static sigset_t no_signals;
static int no_events;

DEFINE_WAIT(wait_in_read, read(STDIN_FILENO, &(char){}, 1))
DEFINE_WAIT(wait_in_poll, poll(nullptr, 0, -1))
DEFINE_WAIT(wait_in_timed_poll, poll(nullptr, 0, LONG_SECONDS * 1000))
DEFINE_WAIT(wait_in_epoll, epoll_wait(no_events, &(struct epoll_event){}, 1, -1))
DEFINE_WAIT(wait_with_other_mask, sigsuspend(&no_signals))
DEFINE_WAIT(wait_for_semaphore,
            sem_timedwait(&never_posted,
                          &(struct timespec){.tv_sec = time(nullptr) + LONG_SECONDS}))

/* Says by how much the deadline has moved. */
static void sleep_long(void)
{
    struct timespec left;
    say_ready();
    int64_t start_ns = standin_now();
    REQUIRE(nanosleep(&(struct timespec){.tv_sec = LONG_SECONDS}, &left) == -1 && is_poked);
    printf("%lld\n",
           standin_now() - start_ns + (left.tv_sec - LONG_SECONDS) * SECOND + left.tv_nsec);
}

static void take_naps(void)
{
    for (say_ready(); !is_poked;) {
        int64_t start_ns = standin_now();
        REQUIRE((usleep(20000) == 0 && standin_now() - start_ns >= 20000000) || is_poked);
    }
}

static void spin(void)
{
    say_ready();
    for (errno = EDOM; !is_poked;)
        REQUIRE(*(volatile int *)&errno == EDOM);
}

/* Says how long it was held up at most. */
static void time_stops(void)
{
    say_ready();
    int64_t longest_ns = 0;
    for (int64_t last_ns = standin_now(), now_ns; !is_poked; last_ns = now_ns) {
        for (volatile int i = 0; i < 1000; i++)
            continue;
        now_ns = standin_now();
        longest_ns = MAX(longest_ns, now_ns - last_ns);
    }
    printf("%lld\n", (long long)longest_ns);
}

struct registers {
    uint64_t general[14], red_zone, direction_flag;
    unsigned char vectors[32][64], masks[64], tile[64];
};
void hold_registers(const struct registers *in, struct registers *out, long level);

static void hold_up_to(long level)
{
    static struct registers in, out;
    for (size_t i = 0; i < sizeof in; i++)
        ((unsigned char *)&in)[i] = (unsigned char)(i % 251 + 1);
    in.direction_flag = 0x400;
    out = in;
    say_ready();
    hold_registers(&in, &out, level);
    REQUIRE(memcmp(&in, &out, sizeof in) == 0);
}

static long find_vector_level(void)
{
    return __builtin_cpu_supports("avx512f") ? 2 : __builtin_cpu_supports("avx") != 0;
}

static void hold_vectors(void)
{
    hold_up_to(find_vector_level());
}

static void hold_tiles(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    hold_up_to(syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) ? find_vector_level() : 3);
}

static void release_tiles(void)
{
    if (syscall(SYS_arch_prctl, 0x1023, 18) == 0)
        __asm__ volatile(".byte 0xc4, 0xe2, 0x78, 0x49, 0xc0"); /* tilerelease */
    hold_vectors();
}

/* Each block holds its own address, so that one handed out twice is noticed. */
static void churn(void **blocks, size_t count, unsigned *seed)
{
    void **block = &blocks[(unsigned)rand_r(seed) % count];
    REQUIRE(!*block || *(void **)*block == block);
    free(*block);
    *block = malloc(sizeof block + (unsigned)rand_r(seed) % 4000);
    REQUIRE(*block);
    *(void **)*block = block;
}

static void allocate(void)
{
    static void *blocks[512];
    unsigned seed = 1;
    for (say_ready(); !is_poked;)
        churn(blocks, sizeof blocks / sizeof *blocks, &seed);
}

static void open_traps(void)
{
    void *library = dlopen(getenv("TRAPS"), RTLD_NOW);
    REQUIRE(library && dlclose(library) == 0);
}

static void load_and_unload(void)
{
    for (say_ready(); !is_poked;) {
        open_traps();
        for (volatile int i = 0; i < 5000; i++)
            continue;
    }
}

static void stay_in_loader(void)
{
    setenv("TRAP", "1", 1);
    open_traps();
}

static void stay_in_allocator(void)
{
    *(atomic_int **)dlsym(RTLD_DEFAULT, "trap_release") = &is_poked;
    void *volatile block = malloc(TRAP_BYTES);
    free(block);
}

static void spin_in_handler(int)
{
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (!is_poked)
        continue;
}

static void stay_in_handler(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = spin_in_handler}, nullptr);
    raise(SIGALRM);
}

static double compute(void)
{
    volatile double start = 1;
    double sum = start;
    for (int i = 1; i < 2000; i++)
        sum += 1 / (sum + i);
    return sum;
}

static void *work(void *unused)
{
    void *blocks[16] = {};
    unsigned seed = 1;
    CUstream stream;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    for (double expected = compute(); !is_poked; usleep(2000)) {
        launch("busy", stream);
        churn(blocks, sizeof blocks / sizeof *blocks, &seed);
        REQUIRE(compute() == expected);
    }
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
    return unused;
}

static void work_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], nullptr, work, nullptr) == 0);
    say_ready();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
}

static void close_descriptors(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    take_naps();
}

/* Every thread has to answer a signal of glibc's. */
static void change_user(void)
{
    REQUIRE(setuid(getuid()) == 0);
    take_naps();
}

static void keep_a_fork(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(EXIT_FAILURE);
    }
    printf("%d\n", child);
    take_naps();
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
}

static void hide(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    take_naps();
}

static void make_context(void)
{
    standin_make_last_context(say_ready);
    while (!is_poked)
        usleep(1000);
}

static void profile(void)
{
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW);
    REQUIRE(cupti);
    typeof(cuptiSubscribe) *subscribe = dlsym(cupti, "cuptiSubscribe");
    REQUIRE(subscribe(&(CUpti_SubscriberHandle){}, (CUpti_CallbackFunc)(void *)getpid, nullptr) ==
            0);
    take_naps();
}

static const struct {
    const char *name;
    void (*run)(void);
} modes[] = {
    {"allocate", allocate},
    {"busy", work_in_threads},
    {"close", close_descriptors},
    {"context", make_context},
    {"dlopen", load_and_unload},
    {"epoll", wait_in_epoll},
    {"fork", keep_a_fork},
    {"hide", hide},
    {"in-allocator", stay_in_allocator},
    {"in-handler", stay_in_handler},
    {"in-loader", stay_in_loader},
    {"naps", take_naps},
    {"poll", wait_in_poll},
    {"profile", profile},
    {"read", wait_in_read},
    {"released-tiles", release_tiles},
    {"semaphore", wait_for_semaphore},
    {"setuid", change_user},
    {"sigsuspend", wait_with_other_mask},
    {"sleep", sleep_long},
    {"spin", spin},
    {"stops", time_stops},
    {"tiles", hold_tiles},
    {"timed-poll", wait_in_timed_poll},
    {"vectors", hold_vectors},
};

static void run_mode(const char *name)
{
    static char alternate[1 << 16];
    sigset_t mask = no_signals;
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate}, first_stack;
    sigaltstack(&stack, &first_stack);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    is_poked = 0;

    size_t index = 0;
    while (strcmp(modes[index].name, name) != 0)
        REQUIRE(++index < sizeof modes / sizeof *modes);
    modes[index].run();

    sigprocmask(SIG_SETMASK, nullptr, &mask);
    sigaltstack(&first_stack, &stack);
    REQUIRE(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM));
    REQUIRE(stack.ss_sp == alternate && _MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
    REQUIRE(getenv("KTRACE_STANDBY") || getenv("KTRACE_QUIET") || !getenv("KTRACE_JOB"));
    launch("after", nullptr);
    puts("done");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    /* Under Yama, so that the tests can attach without being root. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_poke}, nullptr);
    sigemptyset(&no_signals);
    sem_init(&never_posted, 0, 0);
    no_events = epoll_create1(0);
    REQUIRE(cuInit(0) == CUDA_SUCCESS);
    launch("before", nullptr);
    for (int i = 1; i < argc; i++)
        run_mode(argv[i]);
    return EXIT_SUCCESS;
}
