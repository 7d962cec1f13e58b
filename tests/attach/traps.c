/* Keeps a thread inside the loader, when opened with TRAP set, or inside the allocator, when
 * preloaded. SIGUSR1 lets it go. */

#include <stdlib.h>
#include <unistd.h>

enum { TRAP_BYTES = 123457 };

void *__libc_malloc(size_t bytes);

static void say_ready(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        abort();
}

[[gnu::constructor]] static void trap_in_loader(void)
{
    if (getenv("TRAP")) {
        say_ready();
        pause();
    }
}

volatile int *trap_release;

void *malloc(size_t bytes)
{
    if (bytes == TRAP_BYTES && trap_release) {
        say_ready();
        while (!*trap_release)
            continue;
    }
    return __libc_malloc(bytes);
}
