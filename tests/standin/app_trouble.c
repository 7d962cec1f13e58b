/* The test program's steps that start another profiler or make trouble, and the system functions
 * that it replaces to do so. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "app.h"
#include "standin.h"

enum { MAX_DESCRIPTORS = 1024 };

static void *profiler;
static _Atomic long long wall_step_s, free_mib = 1 << 20;
static _Atomic enum { WORKING, ABOUT_TO_STALL, STALLED } disk_state;

static void *find(void *library, const char *name)
{
    void *symbol = library ? dlsym(library, name) : nullptr;
    REQUIRE(symbol);
    return symbol;
}

/* profiler=LIBRARY,subscribe|buffers[,CUPTI]: with a CUPTI, it goes through dlsym. */
static void start_profiler(char **words)
{
    profiler = dlopen(words[0], RTLD_LAZY | RTLD_LOCAL);
    void *cupti = *words[2] ? dlopen(words[2], RTLD_LAZY | RTLD_LOCAL) : nullptr;
    REQUIRE(cupti || !*words[2]);
    ((void (*)(void *, bool))find(profiler, "profiler_start"))(cupti, *words[1] == 's');
}

static void report_profile(char **)
{
    ((void (*)(void))find(profiler, "profiler_report"))();
}

static void load_library(char **words)
{
    REQUIRE(dlopen(words[0], RTLD_LAZY | RTLD_LOCAL));
}

const struct step profiler_steps[] = {
    {"dlopen", load_library}, {"profile", report_profile}, {"profiler", start_profiler}, {}};

int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Atomic(typeof(clock_gettime) *) next;
    if (!next)
        next = (typeof(clock_gettime) *)dlsym(RTLD_NEXT, "clock_gettime");
    int result = next(clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += wall_step_s;
    return result;
}

int uname(struct utsname *names)
{
    int result = (int)syscall(SYS_uname, names);
    const char *host = getenv("STANDIN_HOST");
    if (host)
        snprintf(names->nodename, sizeof names->nodename, "%s", host);
    return result;
}

/* The tracer asks before each write, so this is also where the disk stalls. */
int fstatvfs(int, struct statvfs *disk)
{
    if (disk_state == ABOUT_TO_STALL)
        disk_state = STALLED;
    while (disk_state == STALLED)
        sleep_ms(1);
    *disk = (struct statvfs){.f_frsize = 1 << 20, .f_blocks = 1 << 20, .f_bavail = free_mib};
    return 0;
}

int link(const char *from, const char *to)
{
    if (!getenv("STANDIN_NO_LINKS"))
        return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
    errno = EPERM;
    return -1;
}

static void step_clock(char **words)
{
    wall_step_s += number(words[0]);
}

static void set_free_space(char **words)
{
    free_mib = number(words[0]);
}

/* Returns once the tracer is stuck in it. */
static void stall_disk(char **)
{
    disk_state = ABOUT_TO_STALL;
    cuEventRecord(nullptr, nullptr); /* So that there is something to write. */
    while (disk_state != STALLED)
        sleep_ms(1);
}

static void free_disk(char **)
{
    disk_state = WORKING;
    sleep_ms(1000); /* For the tracer to catch up. */
}

static void limit_file_size(char **words)
{
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){number(words[0]), RLIM_INFINITY}) == 0);
}

/* limit-memory=MIB: beyond what is mapped now. */
static void limit_memory(char **words)
{
    char pages[64];
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(pages, sizeof pages, file) && fclose(file) == 0);
    rlim_t bytes = number(pages) * getpagesize() + (number(words[0]) << 20);
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, RLIM_INFINITY}) == 0);
}

/* reuse-descriptors=FIRST,FILE: closes all from that one up, and gives each number to the file. */
static void reuse_descriptors(char **words)
{
    int file = open(words[1], O_WRONLY | O_CREAT, 0600);
    REQUIRE(file >= 0);
    for (int fd = (int)number(words[0]); fd < MAX_DESCRIPTORS; fd++)
        dup2(file, fd);
    for (int fd = MAX_DESCRIPTORS - 20; fd < MAX_DESCRIPTORS; fd++)
        close(fd);
}

static void fail_cupti(char **words)
{
    ((void (*)(void))find(dlopen(words[0], RTLD_LAZY), "standin_fail_fatally"))();
}

const struct step trouble_steps[] = {
    {"fail-cupti", fail_cupti},
    {"free-disk", free_disk},
    {"free-mib", set_free_space},
    {"limit-file-size", limit_file_size},
    {"limit-memory", limit_memory},
    {"reuse-descriptors", reuse_descriptors},
    {"stall-disk", stall_disk},
    {"step-clock", step_clock},
    {},
};
