#ifndef KT_EXPORT_H
#define KT_EXPORT_H

/* libktrace.map must list the symbol too. */
#define KT_EXPORT [[gnu::visibility("default")]]

#endif /* KT_EXPORT_H */
