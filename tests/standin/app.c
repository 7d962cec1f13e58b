/* The test program's main, and the steps that concern its process. */

#include "app.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_WORDS = 6, HANDLER_STATUS = 9 };

static char **arguments, **next_step;

long long number(const char *word)
{
    return strtoll(word, nullptr, 10);
}

void sleep_ms(long long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static void run_step(char *text)
{
    char *words[MAX_WORDS];
    const char *name = strsep(&text, "=");
    for (size_t i = 0; i < MAX_WORDS; i++)
        words[i] = text ? strsep(&text, ",") : "";
    const struct step *tables[] = {cuda_steps, process_steps, profiler_steps, sampling_steps,
                                   trouble_steps};
    for (size_t i = 0; i < sizeof tables / sizeof(struct step *); i++) {
        for (const struct step *step = tables[i]; step->name; step++) {
            if (strcmp(step->name, name) == 0) {
                step->run(words);
                return;
            }
        }
    }
    REQUIRE(!"there is such a step");
}

void run_remaining_steps(void)
{
    while (*next_step && strcmp(*next_step, "end") != 0)
        run_step(*next_step++);
}

void skip_remaining_steps(void)
{
    while (*next_step && strcmp(*next_step++, "end") != 0)
        continue;
}

static void await_child(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* fork STEP... end */
static void fork_child(char **)
{
    pid_t child = fork();
    if (child == 0) {
        run_remaining_steps();
        exit(EXIT_SUCCESS);
    }
    skip_remaining_steps();
    await_child(child);
}

static void vfork_child(char **)
{
    char *command[] = {arguments[0], nullptr};
    // NOLINTNEXTLINE(*.vfork,bugprone-unsafe-functions,cert-msc*): Python does.
    pid_t child = vfork();
    if (child == 0) {
        execv(command[0], command);
        _exit(EXIT_FAILURE);
    }
    await_child(child);
}

/* exec=FUNCTION[,PROGRAM]: the program, by default this one, gets the next argument. */
static void exec_program(char **words)
{
    char *path = *words[1] ? words[1] : arguments[0];
    char *command[] = {path, *next_step, nullptr};
    if (strcmp(words[0], "execv") == 0)
        execv(path, command);
    else if (strcmp(words[0], "execvp") == 0)
        execvp(path, command);
    else if (strcmp(words[0], "execlp") == 0)
        execlp(path, path, command[1], nullptr);
    else if (strcmp(words[0], "execle") == 0)
        execle(path, path, command[1], nullptr, environ);
    else
        fexecve(open(path, O_RDONLY), command, environ);
    printf("%s\n", strerror(errno));
}

static void end_by_exit(char **words)
{
    exit((int)number(words[0]));
}

static void end_at_once(char **words)
{
    _exit((int)number(words[0]));
}

static void end_quickly(char **words)
{
    quick_exit((int)number(words[0]));
}

static void send_signal(char **words)
{
    signal((int)number(words[0]), SIG_DFL);
    kill(getpid(), (int)number(words[0]));
    pause();
}

static void end_in_handler(int)
{
    _exit(HANDLER_STATUS);
}

static void end_in_own_handler(char **)
{
    signal(SIGTERM, end_in_handler);
    kill(getpid(), SIGTERM);
    pause();
}

/* A signal that this thread blocks goes to any other thread that does not. */
static void take_blocked_signal(char **)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    kill(getpid(), SIGUSR1);
    sleep_ms(50);
    REQUIRE(sigwaitinfo(&set, nullptr) == SIGUSR1);
}

/* status=FIELD: its line of /proc/self/status. */
static void show_status(char **words)
{
    FILE *file = fopen("/proc/self/status", "r");
    REQUIRE(file);
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, words[0], strlen(words[0])) == 0)
            fputs(line, stdout);
    fclose(file);
}

/* mapped=PART: the mappings whose line holds it. */
static void show_mapped(char **words)
{
    FILE *file = fopen("/proc/self/maps", "r");
    REQUIRE(file);
    for (char line[4096]; fgets(line, sizeof line, file);)
        if (strstr(line, words[0]))
            fputs(strchr(line, '/'), stdout);
    fclose(file);
}

static void say(char **words)
{
    puts(words[0]);
}

static void nap(char **words)
{
    sleep_ms(number(words[0]));
}

static void await_input(char **)
{
    getchar();
}

static void change_folder(char **words)
{
    REQUIRE(chdir(words[0]) == 0);
}

/* RTLD_NEXT is relative to the caller: it finds this from here, but not from libktrace.so. */
static void look_up_next(char **)
{
    Dl_info object;
    REQUIRE(dladdr(dlsym(RTLD_NEXT, "InitializeInjection"), &object) && !dlerror());
    REQUIRE(!dlsym(RTLD_DEFAULT, "cuptiNoSuchFunction") && dlerror());
    puts(object.dli_fname);
}

const struct step process_steps[] = {
    {"_exit", end_at_once},
    {"blocked-signal", take_blocked_signal},
    {"chdir", change_folder},
    {"exec", exec_program},
    {"exit", end_by_exit},
    {"fork", fork_child},
    {"handler", end_in_own_handler},
    {"mapped", show_mapped},
    {"next", look_up_next},
    {"quick_exit", end_quickly},
    {"read", await_input},
    {"say", say},
    {"signal", send_signal},
    {"sleep", nap},
    {"status", show_status},
    {"vfork", vfork_child},
    {},
};

int main(int, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    arguments = argv;
    next_step = argv + 1;
    run_remaining_steps();
    return EXIT_SUCCESS;
}
