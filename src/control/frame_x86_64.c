#include "frame.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "proc.h"
#include "stub.h"

/* What an interrupted call returns inside the kernel. */
enum { RESTART_SYS = 512, RESTART_NO_INTR, RESTART_NO_HANDLER, RESTART_BLOCK = 516 };

enum {
    SYSCALL_BYTES = 2,
    RED_ZONE = 128,
    STUB_STACK = 32 << 10, /* pthread_create may bind lazily, which saves the vector state again. */
    DIRECTION_FLAG = 0x400,
    FRAME_FLAGS = 7, /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */
    XSAVE_LEAF = 0xd,
    XSAVE_ALIGNMENT = 64,
    XSAVE_NOTE_OFFSET = 464,
    XSAVE_IN_USE_OFFSET = 512,
    XSAVE_LEAST_BYTES = 576,
    XSAVE_MOST_BYTES = 32 << 10,
    TILE_DATA = 18,
};

static_assert(offsetof(ucontext_t, uc_link) == KT_FRAME_SCRATCH, "stub.h");
static_assert(offsetof(ucontext_t, uc_stack) == KT_FRAME_ALTERNATE_STACK, "stub.h");
static_assert(offsetof(ucontext_t, uc_mcontext.gregs[REG_RAX]) == KT_FRAME_RAX, "stub.h");
static_assert(offsetof(ucontext_t, uc_sigmask) == KT_FRAME_SIGNAL_MASK, "stub.h");

/* No writes, which a stop can cut short. Of the futex waits, only those of conditions, semaphores
 * and joins: the allocators' locks use the plain one. */
bool kt_frame_is_known_wait(long call, uint64_t second_argument)
{
    static const long waits[] = {
        SYS_accept,          SYS_accept4, SYS_clock_nanosleep, SYS_epoll_pwait,
        SYS_epoll_wait,      SYS_pause,   SYS_nanosleep,       SYS_poll,
        SYS_ppoll,           SYS_read,    SYS_pselect6,        SYS_restart_syscall,
        SYS_rt_sigsuspend,   SYS_select,  SYS_wait4,           SYS_waitid,
        SYS_rt_sigtimedwait,
    };
    for (size_t i = 0; i < KT_COUNT(waits); i++)
        if (call == waits[i])
            return true;
    return call == SYS_futex && ((int)second_argument & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

static long error_of_call(const struct user_regs_struct *registers)
{
    return (long)registers->orig_rax < 0 ? 0 : (long)-registers->rax;
}

static bool will_restart(const struct user_regs_struct *registers)
{
    long error = error_of_call(registers);
    return (error >= RESTART_SYS && error <= RESTART_NO_HANDLER) || error == RESTART_BLOCK;
}

bool kt_frame_is_waiting(const struct user_regs_struct *registers)
{
    return will_restart(registers) &&
           kt_frame_is_known_wait((long)registers->orig_rax, registers->rsi);
}

void kt_frame_hide_stop(pid_t thread, struct user_regs_struct *registers)
{
    if (error_of_call(registers) != EINTR || registers->orig_rax == SYS_close ||
        registers->orig_rax == SYS_restart_syscall)
        return;
    registers->rax = (uint64_t)-RESTART_NO_HANDLER;
    ptrace(PTRACE_SETREGS, thread, nullptr, registers);
}

/* Whether making the call anew would lose the time that it has waited. */
static bool has_hidden_deadline(const struct user_regs_struct *registers)
{
    bool is_endless_poll = registers->orig_rax == SYS_poll && (int)registers->rdx < 0;
    bool is_absolute = registers->orig_rax == SYS_futex && kt_frame_is_waiting(registers);
    return error_of_call(registers) == RESTART_BLOCK && !is_endless_poll && !is_absolute;
}

static size_t size_of_features(uint64_t features)
{
    size_t bytes = XSAVE_LEAST_BYTES;
    for (unsigned feature = 2, size, offset, unused; feature < 64; feature++)
        if ((features >> feature & 1) &&
            __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused))
            bytes = MAX(bytes, offset + size);
    return bytes;
}

/* Turns what ptrace gives into what rt_sigreturn takes, and returns its length or 0. Unless the
 * sizes and marks are right, the kernel silently restores no more than the SSE registers. */
static size_t read_vector_state(pid_t thread, unsigned char state[XSAVE_MOST_BYTES])
{
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    struct iovec whole = {state, XSAVE_MOST_BYTES};
    if (ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &whole) != 0)
        return 0;
    uint64_t features, in_use;
    memcpy(&features, state + XSAVE_NOTE_OFFSET, sizeof features);
    memcpy(&in_use, state + XSAVE_IN_USE_OFFSET, sizeof in_use);
    features |= in_use;

    /* Only threads that have used AMX have room for its tiles, and whether this one has cannot be
     * told once they are released. So the end is marked for both sizes. */
    size_t most_bytes = MAX(size_of_features(features), whole.iov_len);
    if (!(in_use >> TILE_DATA & 1))
        features &= ~(1ULL << TILE_DATA);
    size_t bytes = size_of_features(features);
    if (most_bytes + sizeof end_mark > XSAVE_MOST_BYTES)
        return 0;
    struct _fpx_sw_bytes note = {
        .magic1 = FP_XSTATE_MAGIC1,
        .extended_size = (uint32_t)(bytes + sizeof end_mark),
        .xstate_bv = features,
        .xstate_size = (uint32_t)bytes,
    };
    memcpy(state + XSAVE_NOTE_OFFSET, &note, sizeof note);
    memcpy(state + bytes, &end_mark, sizeof end_mark);
    memcpy(state + most_bytes, &end_mark, sizeof end_mark);
    return most_bytes + sizeof end_mark;
}

/* The stub fills in the signal mask and the alternate stack. */
static ucontext_t describe(const struct user_regs_struct *from, uint64_t vector_state)
{
    ucontext_t frame = {.uc_flags = FRAME_FLAGS};
    const uint64_t saved[NGREG] = {
        [REG_R8] = from->r8,      [REG_R9] = from->r9,   [REG_R10] = from->r10,
        [REG_R11] = from->r11,    [REG_R12] = from->r12, [REG_R13] = from->r13,
        [REG_R14] = from->r14,    [REG_R15] = from->r15, [REG_RDI] = from->rdi,
        [REG_RSI] = from->rsi,    [REG_RBP] = from->rbp, [REG_RBX] = from->rbx,
        [REG_RDX] = from->rdx,    [REG_RAX] = from->rax, [REG_RCX] = from->rcx,
        [REG_RSP] = from->rsp,    [REG_RIP] = from->rip, [REG_CSGSFS] = from->cs | from->ss << 48,
        [REG_EFL] = from->eflags,
    };
    memcpy(frame.uc_mcontext.gregs, saved, sizeof saved);
    frame.uc_mcontext.fpregs = (fpregset_t)vector_state;
    if (will_restart(from) && !has_hidden_deadline(from)) {
        frame.uc_mcontext.gregs[REG_RAX] = (greg_t)from->orig_rax;
        frame.uc_mcontext.gregs[REG_RIP] -= SYSCALL_BYTES;
    }
    return frame;
}

/* The main thread's stack grows on demand; others end at a guard, which /proc/PID/mem ignores. */
static bool has_stack_down_to(pid_t pid, uint64_t top, uint64_t bottom)
{
    char probe;
    struct iovec local = {&probe, 1};
    for (uint64_t address = top; address + PAGE_SIZE > bottom; address -= PAGE_SIZE)
        if (process_vm_readv(pid, &local, 1, &(struct iovec){(void *)address, 1}, 1, 0) != 1)
            return false;
    return true;
}

bool kt_frame_divert(const struct kt_image *image, pid_t thread,
                     const struct user_regs_struct *registers, uint64_t stub)
{
    /* It may be about to resume a timed wait, of which rt_sigreturn would make an EINTR. */
    if (registers->rax == SYS_restart_syscall)
        return false;
    unsigned char state[XSAVE_MOST_BYTES] = {};
    size_t state_bytes = read_vector_state(thread, state);
    uint64_t state_at = (registers->rsp - RED_ZONE - state_bytes) & -(uint64_t)XSAVE_ALIGNMENT;
    ucontext_t frame = describe(registers, state_at);
    uint64_t frame_at = (state_at - sizeof frame) & -(uint64_t)XSAVE_ALIGNMENT;

    struct user_regs_struct diverted = *registers;
    diverted.rip = stub;
    diverted.rsp = frame_at;
    diverted.r12 = has_hidden_deadline(registers);
    diverted.orig_rax = (uint64_t)-1; /* Or the kernel would restart the call at the stub. */
    diverted.eflags &= ~(uint64_t)DIRECTION_FLAG;

    /* Reading this way makes the main thread's stack grow. */
    if (thread == image->pid)
        kt_image_read(image, frame_at - STUB_STACK - PAGE_SIZE, &(char){}, 1);
    return state_bytes && has_stack_down_to(image->pid, registers->rsp, frame_at - STUB_STACK) &&
           kt_image_write(image, state_at, state, state_bytes) &&
           kt_image_write(image, frame_at, &frame, sizeof frame) &&
           ptrace(PTRACE_SETREGS, thread, nullptr, &diverted) == 0;
}
