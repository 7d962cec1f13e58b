/* Preloaded, it takes away what glibc has had since 2.35. */

int _dl_find_object(void *address, void *result);
int _dl_find_object(void *, void *)
{
    return -1;
}
