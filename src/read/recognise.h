#ifndef KT_RECOGNISE_H
#define KT_RECOGNISE_H

#include <stdint.h>

enum kt_content {
    KT_CONTENT_UNREADABLE, /* errno says why. */
    KT_CONTENT_EMPTY,
    KT_CONTENT_OTHER, /* Possibly a ktrace file whose start is damaged. */
    KT_CONTENT_KTRACE,
    KT_CONTENT_SQLITE,
    KT_CONTENT_JSON, /* Or gzip. */
    KT_CONTENT_NSYS_REPORT,
    KT_CONTENT_COMPRESSED, /* By xz, zstd, bzip2 or zip. */
};

struct kt_recognition {
    enum kt_content content;
    bool has_job;
    uint64_t job;
};

/* Tells what a regular file holds from its first bytes. */
struct kt_recognition kt_recognise(int fd);

#endif /* KT_RECOGNISE_H */
