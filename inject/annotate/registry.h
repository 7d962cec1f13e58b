#ifndef KT_REGISTRY_H
#define KT_REGISTRY_H

/* NVTX's registered strings and the names of its domains, whose handles are valid for ever. Nothing
 * here takes a lock. */

/* Gives a lasting copy, the same one for equal texts. When memory is used up, that of a new text
 * says only so. */
const char *kt_registry_add(const char *text);

bool kt_registry_has(const void *handle);

#endif /* KT_REGISTRY_H */
