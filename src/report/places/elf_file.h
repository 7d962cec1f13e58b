#ifndef KT_ELF_FILE_H
#define KT_ELF_FILE_H

#include <elfutils/libdw.h>

/* Finds, on this machine's disks alone, the very binary that was traced, and its debug info. */

struct kt_elf_file {
    Elf *binary, *debug, *shared; /* Any may be nullptr. `shared` is what dwz split off. */
    Dwarf *dwarf, *shared_dwarf;
    bool is_replaced; /* Another build is at its path. */
};

/* `build_id` is in hex, or empty; then the file at `path` counts only if it is older than the
 * trace. Both can hold anything. */
void kt_elf_file_open(struct kt_elf_file *file, const char *path, const char *build_id,
                      int64_t traced_unix_ns);
void kt_elf_file_close(struct kt_elf_file *file);

#endif /* KT_ELF_FILE_H */
