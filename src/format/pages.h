#ifndef KT_PAGES_H
#define KT_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

/* Zeroed memory that costs only what is touched, and all goes back. From a second recording on,
 * calloc would touch all of it and keep it in the program's heap. nullptr if there is none. */
static inline void *kt_pages_create(size_t bytes)
{
    void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? nullptr : pages;
}

static inline void kt_pages_destroy(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}

#endif /* KT_PAGES_H */
