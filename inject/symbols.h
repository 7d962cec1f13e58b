#ifndef KT_SYMBOLS_H
#define KT_SYMBOLS_H

#include <limits.h>

typedef void *kt_dlsym_function(void *handle, const char *name);

/* The dlsym that the program would have without ktrace, which interposes its own. */
kt_dlsym_function *kt_next_dlsym(void);

/* Looks a name up for ktrace's own use. RTLD_NEXT searches the objects after libktrace.so. */
void *kt_find_symbol(void *handle, const char *name);

/* Finds the first loaded object whose path holds `part`. */
bool kt_find_loaded(const char *part, char path[PATH_MAX]);

/* A handle on the first loaded object whose path holds `part`, or nullptr. It stays loaded. */
void *kt_open_loaded(const char *part);

#endif /* KT_SYMBOLS_H */
