#ifndef KT_TEXT_H
#define KT_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* snprintf that says whether the text fitted. If not, errno is ENAMETOOLONG. */
[[gnu::format(printf, 3, 4)]] bool kt_format(char *out, size_t size, const char *format, ...);
#define KT_FORMAT(array, ...) kt_format(array, sizeof(array), __VA_ARGS__)

/* Reads the start of a file, such as one in /proc, and ends it with a NUL. Returns its length. */
size_t kt_read_text(const char *path, char *out, size_t size);

bool kt_starts_with(const char *text, const char *prefix);
uint64_t kt_hash_text(const char *text, uint64_t seed);

#endif /* KT_TEXT_H */
