/* A library binds to the newest version of each function, and then loads only where glibc is as
 * new as where it was built. But the process that `ktrace attach` enters may be in an older
 * container. So the linker's --wrap sends these calls to versions that glibc 2.17 had, which behave
 * alike for the tracer's purposes. tests/attach checks that the list is whole. */

#include <sys/syscall.h>

.macro wrapper name
    .globl __wrap_\name
    .hidden __wrap_\name
    .type __wrap_\name, @function
__wrap_\name:
    endbr64
.endm

.macro jump function, version
    .symver old_\function, \function@\version
    jmp old_\function@PLT
.endm

.macro pin name, function, version=GLIBC_2.2.5
    wrapper \name
    .cfi_startproc
    jump \function, \version
    .cfi_endproc
.endm

/* These took the version of struct stat first. */
.macro pin_stat name, function
    wrapper \name
    .cfi_startproc
    mov %rsi, %rdx
    mov %rdi, %rsi
    mov $1, %edi
    jump \function, GLIBC_2.2.5
    .cfi_endproc
.endm

    .text
.irp name, dladdr, dlclose, dlerror, dlopen, dlvsym, glob64, pthread_create, pthread_detach
    pin \name, \name
.endr
.irp name, pthread_join, pthread_key_create, pthread_mutex_trylock, pthread_once
    pin \name, \name
.endr
.irp name, pthread_getspecific, pthread_setspecific, pthread_sigmask
    pin \name, \name
.endr
.irp name, strtol, strtoll, strtoul, strtoull
    pin __isoc23_\name, \name
.endr
    pin pthread_setname_np, pthread_setname_np, GLIBC_2.12
    pin __pthread_key_create, pthread_key_create
    pin fcntl64, fcntl
    pin_stat stat64, __xstat64
    pin_stat fstat64, __fxstat64
    pin_stat lstat64, __lxstat64

    wrapper getrandom
    .cfi_startproc
    mov %rdx, %rcx
    mov %rsi, %rdx
    mov %rdi, %rsi
    mov $SYS_getrandom, %edi
    jump syscall, GLIBC_2.2.5
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
