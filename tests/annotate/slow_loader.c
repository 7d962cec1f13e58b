/* Preloaded, it has each search hold the loader's lock for so long that a fork comes in between. */

#include <dlfcn.h>
#include <link.h>
#include <time.h>

static int dawdle(struct dl_phdr_info *, size_t, void *)
{
    nanosleep(&(struct timespec){.tv_nsec = 500000}, nullptr);
    return 1;
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    static typeof(dl_iterate_phdr) *next;
    if (!next)
        next = (typeof(next))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    next(dawdle, nullptr);
    return next(visit, data);
}
