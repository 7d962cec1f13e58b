#ifndef KT_IMAGE_H
#define KT_IMAGE_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* The libraries of a running 64-bit process. All is read from its memory, so their versions, and
 * whether their files can be seen from here or still exist, make no difference. */

struct kt_image {
    pid_t pid;
    int memory;
    uint64_t first_object; /* In the loader's list. */
};

/* On failure, sets errno: to ENOEXEC if the loader is not glibc's, or is not ready. */
bool kt_image_open(struct kt_image *image, pid_t pid);
void kt_image_close(struct kt_image *image);

bool kt_image_read(const struct kt_image *image, uint64_t address, void *out, size_t length);

/* Code can be written too, while the process is under ptrace. */
bool kt_image_write(const struct kt_image *image, uint64_t address, const void *in, size_t length);

/* The definition that the program's own calls would reach, or 0. Unless `library` is nullptr, it
 * gets the name under which the defining object was loaded, which is empty for the program itself.
 */
uint64_t kt_image_find_symbol(const struct kt_image *image, const char *name,
                              char library[PATH_MAX]);

/* Executable room for `length` bytes in the padding after some object's code, or 0. The room is
 * either blank, or starts with the first `known_length` bytes of `code` already. */
uint64_t kt_image_find_padding(const struct kt_image *image, const void *code, size_t known_length,
                               size_t length);

#endif /* KT_IMAGE_H */
