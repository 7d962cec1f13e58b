#include "symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "text.h"

void *kt_find_symbol(void *handle, const char *name)
{
    void *symbol = kt_next_dlsym()(handle, name);
    if (!symbol)
        dlerror(); /* Or the program would take the error for its own. */
    return symbol;
}

struct search {
    const char *part;
    char *path;
};

static int match_object(struct dl_phdr_info *object, size_t, void *data)
{
    const struct search *search = data;
    return strstr(object->dlpi_name, search->part) &&
           kt_format(search->path, PATH_MAX, "%s", object->dlpi_name);
}

bool kt_find_loaded(const char *part, char path[PATH_MAX])
{
    path[0] = '\0';
    return dl_iterate_phdr(match_object, &(struct search){part, path});
}

void *kt_open_loaded(const char *part)
{
    char path[PATH_MAX];
    return kt_find_loaded(part, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}
